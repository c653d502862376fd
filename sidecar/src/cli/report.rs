use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use clap::{Args, ValueHint};
use rayon::prelude::*;

use super::options::{Options, any_text};
use super::output::{self, Output, Stream};
use crate::gather::stored::{self, Stored};
use crate::gather::{Machine, trace};
use crate::report::{self, cluster::Census};
use crate::snapshot::Snapshot;

/// Enough to keep every core busy, and few enough to hold in memory.
const RECORDINGS_AT_ONCE: usize = 128;

/// Judge recordings or shim log folders, from any machine; merge many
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
        let (machine, stored) = (self.options.machine()?, stored::find(&self.paths)?);
        let is_one_run = match stored.recordings.as_slice() {
            [] => true,
            // When a folder holds one rank, the others are missing.
            [path] => stored.logs.is_empty() && (self.paths.contains(path) || stored::rank_in_name(path).is_none()),
            _ => false,
        };
        let report = match is_one_run {
            true => output::judge(&one_run(&machine, &stored, &self.paths)?),
            false => merged(&machine, &stored, &self.paths)?,
        };
        Output::open(&self.options, Stream::Output, verbose)?.report(&report)
    }
}

/// One recording, or any number of shim logs.
pub fn one_snapshot(machine: &Machine, paths: &[String]) -> Result<Snapshot> {
    one_run(machine, &stored::find(paths)?, paths)
}

fn one_run(machine: &Machine, stored: &Stored, paths: &[String]) -> Result<Snapshot> {
    match (stored.recordings.as_slice(), stored.logs.as_slice()) {
        ([path], []) => recorded(machine, path),
        ([], logs) => logged(machine, logs),
        _ => bail!("{} holds more than one run; name one recording", paths.join(" ")),
    }
}

/// All shim logs count as one run. Of the files that cannot be read, only one that is `named` and no rank's is fatal.
fn merged(machine: &Machine, stored: &Stored, named: &[String]) -> Result<report::Report> {
    let (mut census, mut first_failure) = (Census::default(), None);
    for paths in stored.recordings.chunks(RECORDINGS_AT_ONCE) {
        let examine = |path: &String| anyhow::Ok(census.examine(path, recorded(machine, path)?));
        for (path, run) in paths.iter().zip(paths.par_iter().map(examine).collect::<Vec<_>>()) {
            match (run, stored::rank_in_name(path)) {
                (Ok(run), _) => census.add(run),
                (Err(error), None) if named.contains(path) => return Err(error),
                (Err(error), rank) => {
                    census.add_unreadable(rank, format!("{error:#}"));
                    first_failure.get_or_insert(error);
                }
            }
        }
    }
    if !stored.logs.is_empty() {
        census.add(census.examine("the shim logs", logged(machine, &stored.logs)?));
    }
    census.report().ok_or_else(|| first_failure.unwrap_or(anyhow!("there is no recording")))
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
