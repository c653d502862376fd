//! What `dlerror` told the program. The loader's own message beats the model's prediction.

use crate::catalogue::libraries::classify;
use crate::snapshot::{Cause, Failure, Load};
use crate::text::base_name;

/// `message` is the first that the thread read after it made `load`.
pub fn apply_dlerror(load: &mut Load, message: &str) {
    // After a load that worked, the message is about something else, such as `dlsym`.
    if load.ok == Some(true) {
        return;
    }
    load.ok = Some(false);
    load.error = Some(message.to_owned());
    if load.has_flag(libc::RTLD_NOLOAD) {
        return;
    }
    let unexplained = Failure { name: load.requested.clone(), ..Failure::default() };
    let failure = load.failure.get_or_insert(Box::new(unexplained));
    if message.contains("static TLS") || message.contains("initial-exec TLS") {
        failure.cause = Cause::StaticTls;
    } else if message.contains("executable stack") {
        failure.cause = Cause::ExecutableStack;
    } else if !agrees(failure, message) {
        failure.cause = Cause::Unexplained;
    }
    if failure.family.is_none() {
        failure.family = message.split([' ', ':', ')']).find_map(|word| classify(word).family());
    }
}

fn agrees(failure: &Failure, message: &str) -> bool {
    match &failure.cause {
        Cause::MissingSymbol { .. } => message.contains("symbol"),
        Cause::MissingVersion { .. } => message.contains("version"),
        cause => {
            let blamed = [Some(failure.name.as_str()), cause.path(), failure.chain.last().map(String::as_str)];
            blamed.into_iter().flatten().any(|name| message.contains(base_name(name)))
        }
    }
}
