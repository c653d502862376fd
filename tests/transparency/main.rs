//! Runs each program in `fixtures/transparency` with and without the shim, and checks the log that it leaves.

mod build;
mod case;
mod check;
#[path = "../../shim/compile.rs"]
mod compile;
#[path = "../common/dependencies.rs"]
mod dependencies;
mod events;
mod files;
mod mock_sidecar;
mod platform;
mod run;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Trial};

use case::Case;
use platform::Platform;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn trial(name: String, test: impl FnOnce() -> anyhow::Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
}

fn main() -> anyhow::Result<ExitCode> {
    let mut trials = Vec::new();
    for platform in [Platform::HostGlibc, Platform::Aarch64] {
        trials.push(trial(format!("{}::shim-file", platform.name()), move || files::check_shim(platform)));
    }
    for platform in [Platform::HostGlibc, Platform::OldGlibc, Platform::Musl] {
        trials.push(trial(format!("{}::embedded-files", platform.name()), move || files::check_embedded(platform)));
    }
    for case in Case::load_all()?.into_iter().map(Arc::new) {
        for platform in Platform::ALL.into_iter().filter(|platform| !case.skipped.contains(platform)) {
            let case = case.clone();
            trials.push(trial(format!("{}::{}", platform.name(), case.name), move || check::case(&case, platform)));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
