//! Runs each file in `fixtures/scenarios` against the built program. `docs/contributing.md` describes the format.

#[path = "../common/dependencies.rs"]
mod dependencies;
mod expectation;
mod scenario;
mod shell;

use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

fn main() -> anyhow::Result<ExitCode> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/scenarios");
    let mut trials = Vec::new();
    for path in glob::glob(&format!("{}/**/*.scenario", glob::Pattern::escape(&folder.to_string_lossy())))? {
        let path = path?;
        let name = path.strip_prefix(&folder)?.with_extension("").display().to_string();
        let needs_gpu = name.starts_with("gpu/");
        let trial = Trial::test(name, move || scenario::run(&path).map_err(|error| format!("{error:#}").into()));
        trials.push(trial.with_ignored_flag(needs_gpu));
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
