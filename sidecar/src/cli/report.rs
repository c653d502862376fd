use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::options::{Options, any_text};
use super::output::{self, Output, Stream};
use crate::gather::{Machine, stored, trace};
use crate::snapshot::Snapshot;

/// Judge recordings or shim log folders, from any machine
#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    options: Options,
    /// Recordings, shim logs, or folders of either
    #[arg(required = true, value_name = "PATH", value_parser = any_text(), value_hint = ValueHint::AnyPath)]
    paths: Vec<String>,
}

impl Report {
    pub fn execute(self, verbose: bool) -> Result<ExitCode> {
        let report = output::judge(&one_snapshot(&self.options.machine()?, &self.paths)?);
        Output::open(&self.options, Stream::Output, verbose)?.report(&report)
    }
}

/// One recording, or any number of shim logs.
pub fn one_snapshot(machine: &Machine, paths: &[String]) -> Result<Snapshot> {
    let stored = stored::find(paths)?;
    match (stored.recordings.as_slice(), stored.logs.as_slice()) {
        ([path], []) => recorded(machine, path),
        ([], logs) => logged(machine, logs),
        _ => bail!("{} holds more than one run; name one recording", paths.join(" ")),
    }
}

/// `--debugger` takes the place of the recorded one.
fn recorded(machine: &Machine, path: &str) -> Result<Snapshot> {
    let mut snapshot = stored::recording(path)?;
    if let Some(named) = machine.named_debugger(snapshot.setups.first().map(|setup| setup.vendor)) {
        snapshot.debuggers.retain(|debugger| debugger.vendor != named.vendor);
        snapshot.debuggers.push(named);
    }
    Ok(snapshot)
}

fn logged(machine: &Machine, paths: &[String]) -> Result<Snapshot> {
    let (logs, gaps) = trace::read_logs(paths);
    if let (true, Some(why)) = (logs.is_empty(), gaps.first()) {
        bail!("{why}");
    }
    let mut snapshot = machine.traced(&logs, None);
    snapshot.gaps.extend(gaps);
    output::attribute(machine, &mut snapshot);
    Ok(snapshot)
}
