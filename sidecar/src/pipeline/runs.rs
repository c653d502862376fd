//! Runs that were stored earlier, as recordings or shim logs: one alone, or many merged.

use anyhow::{Result, anyhow, bail};

use super::{Pipeline, follow_up};
use crate::gather::stored::{self, Stored};
use crate::gather::{Machine, trace};
use crate::parallel;
use crate::report::Report;
use crate::report::cluster::{Census, Run};
use crate::rules::Judgement;
use crate::snapshot::Snapshot;

/// Enough to keep every core busy, and few enough to hold in memory.
const RECORDINGS_AT_ONCE: usize = 128;

pub struct Runs<'a> {
    machine: &'a Machine,
    pipeline: &'a Pipeline,
    /// The paths as the user gave them.
    named: Vec<String>,
    stored: Stored,
}

impl<'a> Runs<'a> {
    pub fn find(machine: &'a Machine, pipeline: &'a Pipeline, paths: &[String]) -> Result<Self> {
        Ok(Self { machine, pipeline, named: paths.to_vec(), stored: stored::find(paths)? })
    }

    pub fn files(&self) -> Vec<String> {
        [self.stored.recordings.as_slice(), &self.stored.logs].concat()
    }

    pub fn report(&self) -> Result<Report> {
        if !self.is_one_run() {
            return self.merged();
        }
        let (snapshot, judgement) = self.one()?;
        self.pipeline.report(&snapshot, judgement)
    }

    /// One recording, or any number of shim logs.
    pub fn one(&self) -> Result<(Snapshot, Judgement)> {
        match (self.stored.recordings.as_slice(), self.stored.logs.as_slice()) {
            ([path], []) => self.recorded(path),
            ([], _) => self.logged(),
            _ => bail!("{} holds more than one run; name one recording", self.named.join(" ")),
        }
    }

    fn is_one_run(&self) -> bool {
        match self.stored.recordings.as_slice() {
            [] => true,
            // When a directory holds one rank, the others are missing.
            [path] => {
                self.stored.logs.is_empty() && (self.named.contains(path) || stored::rank_in_name(path).is_none())
            }
            _ => false,
        }
    }

    /// All shim logs count as one run. Of the files that cannot be read, only one that is named and no rank's is fatal.
    fn merged(&self) -> Result<Report> {
        let mut census = Census::default();
        let mut first_failure = None;
        for paths in self.stored.recordings.chunks(RECORDINGS_AT_ONCE) {
            for (path, run) in paths.iter().zip(self.examine_all(&census, paths)) {
                match (run, stored::rank_in_name(path)) {
                    (Ok(run), _) => census.add(run),
                    (Err(error), None) if self.named.contains(path) => return Err(error),
                    (Err(error), rank) => {
                        census.add_unreadable(rank, self.pipeline.shown_text(&format!("{error:#}")));
                        first_failure.get_or_insert(error);
                    }
                }
            }
        }
        if !self.stored.logs.is_empty() {
            census.add(self.examine(&census, "the shim logs", self.logged()?)?);
        }
        census.report().ok_or_else(|| first_failure.unwrap_or(anyhow!("there is no recording")))
    }

    fn examine_all(&self, census: &Census, paths: &[String]) -> Vec<Result<Run>> {
        let examine = |path: &String| self.examine(census, path, self.recorded(path)?);
        // Placeholders are numbered as names turn up, and must come out the same each time.
        let keeps_order = self.pipeline.redactor().is_some();
        if keeps_order { paths.iter().map(examine).collect() } else { parallel::map(paths, examine) }
    }

    fn examine(&self, census: &Census, path: &str, (snapshot, judgement): (Snapshot, Judgement)) -> Result<Run> {
        let shown = self.pipeline.shown(&snapshot, judgement)?;
        Ok(census.examine(&self.pipeline.shown_text(path), &shown.snapshot, &shown.judgement, || {
            self.pipeline.report_on(&shown)
        }))
    }

    /// `--debugger` takes the place of the recorded one.
    fn recorded(&self, path: &str) -> Result<(Snapshot, Judgement)> {
        let mut snapshot = stored::recording(path)?;
        if let Some(named) = self.machine.named_debugger(snapshot.setups.first().map(|setup| setup.vendor)) {
            snapshot.debuggers.retain(|debugger| debugger.vendor != named.vendor);
            snapshot.debuggers.push(named);
        }
        let judgement = self.pipeline.judge(&snapshot);
        Ok((snapshot, judgement))
    }

    fn logged(&self) -> Result<(Snapshot, Judgement)> {
        let (logs, lost) = trace::read_logs(&self.stored.logs);
        if let ([], [why, ..]) = (logs.as_slice(), lost.as_slice()) {
            bail!("{why}");
        }
        let mut snapshot = self.machine.traced(&logs, None);
        snapshot.lost.extend(lost);
        let judgement = self.pipeline.judge(&snapshot);
        follow_up(self.machine, &mut snapshot, &judgement);
        Ok((snapshot, judgement))
    }
}
