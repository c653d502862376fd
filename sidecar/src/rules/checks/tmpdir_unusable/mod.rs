mod log;
#[cfg(test)]
mod tests;

use crate::rules::common::host::each_setup;
use crate::rules::{Code, Finding, Layer, Outcome, Rule};
use crate::snapshot::{Fact, Folder, Snapshot};
use crate::vendors::Vendor;

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[Code::DebuggerBackendMissing],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &[Vendor::Nvidia], |_, setup| match &setup.temp_dir {
        Fact::Known(folder) => unusable(folder).into(),
        other => Outcome::not_checked(other.why_unknown().unwrap_or("the program's files cannot be read from here")),
    })
}

fn unusable(folder: &Folder) -> Option<Finding> {
    let fault = match folder {
        Folder { exists: false, .. } => "does not exist".to_owned(),
        Folder { unwritable: Some(why), .. } => format!("cannot be written ({why})"),
        Folder { noexec: true, .. } => "is mounted noexec, so its helper program cannot run".to_owned(),
        _ => return None,
    };
    let finding = Finding::error(format!("cuda-gdb keeps its session in TMPDIR, and {} {fault}", folder.path));
    Some(
        finding
            .fix("point TMPDIR at a folder that exists, can be written and is not mounted noexec")
            .file(&folder.path),
    )
}
