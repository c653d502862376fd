//! The one place where the stages are joined: a snapshot is judged, redacted if that is asked for, and made a report.

pub mod runs;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use glob::Pattern;
use log::debug;

use crate::gather::Machine;
use crate::launch::ask_runtime;
use crate::redaction::Redactor;
use crate::report::Report;
use crate::report::trace::{self, Detail};
use crate::rules::{self, Code, Filter, Ignore, Judgement, Severity};
use crate::snapshot::{Process, Snapshot};

#[derive(Default)]
pub struct Pipeline {
    pub filter: Filter,
    pub trace: Option<Detail>,
    /// The report is to stand alone in an issue tracker.
    pub is_bug_report: bool,
    redactor: Option<Mutex<Redactor>>,
}

/// A snapshot as the user is to see it, and what the rules make of that.
pub struct Shown<'a> {
    pub snapshot: Cow<'a, Snapshot>,
    pub judgement: Judgement,
}

impl Pipeline {
    pub fn new(ignores: Vec<Ignore>, redactor: Option<Redactor>) -> Self {
        Self { filter: Filter { ignores, baseline: None }, redactor: redactor.map(Mutex::new), ..Self::default() }
    }

    pub fn judge(&self, snapshot: &Snapshot) -> Judgement {
        log_facts(snapshot);
        judge(snapshot, &self.filter)
    }

    /// For a program that has just ended. Where its runtime failed and no rule can say why, that is asked.
    pub fn judge_run(&self, machine: &Machine, snapshot: &mut Snapshot) -> Judgement {
        let judgement = self.judge(snapshot);
        if ask_runtime::after_program(machine, snapshot, &judgement) { self.judge(snapshot) } else { judgement }
    }

    /// The report on a snapshot that was just taken of `machine`.
    pub fn fresh(&self, machine: &Machine, snapshot: &mut Snapshot) -> Result<Report> {
        let judgement = self.judge(snapshot);
        self.complete(machine, snapshot, &judgement);
        self.report(snapshot, judgement)
    }

    /// Adds to a judged snapshot what only its report needs.
    pub fn complete(&self, machine: &Machine, snapshot: &mut Snapshot, judgement: &Judgement) {
        follow_up(machine, snapshot, judgement);
        if self.is_bug_report {
            machine.describe(snapshot);
        }
    }

    /// The report on a snapshot that needs nothing more from any machine.
    pub fn stored(&self, snapshot: &Snapshot) -> Result<Report> {
        self.report(snapshot, self.judge(snapshot))
    }

    pub fn report(&self, snapshot: &Snapshot, judgement: Judgement) -> Result<Report> {
        Ok(self.report_on(&self.shown(snapshot, judgement)?))
    }

    pub fn report_on(&self, Shown { snapshot, judgement }: &Shown) -> Report {
        let mut report = Report::new(snapshot, judgement);
        if let Some(detail) = self.trace.or(self.is_bug_report.then_some(Detail::Gpu)) {
            report.trace = trace::all(snapshot, detail);
        }
        if self.is_bug_report {
            report.is_bug_report = true;
            report.machine.describe(snapshot);
        }
        report
    }

    /// `judgement` is that of `snapshot`. Its sentences hold the real names, so under redaction they are made again.
    pub fn shown<'a>(&self, snapshot: &'a Snapshot, judgement: Judgement) -> Result<Shown<'a>> {
        let Some(mut redactor) = self.redactor() else {
            return Ok(Shown { snapshot: Cow::Borrowed(snapshot), judgement });
        };
        let redacted = redactor.snapshot(snapshot).context("cannot redact the report")?;
        let ignores = self.filter.ignores.iter().map(|ignore| redacted_ignore(ignore, &mut redactor)).collect();
        let filter = Filter { ignores, baseline: self.filter.baseline.clone() };
        let again = judge(&redacted, &filter);
        ensure!(
            outline(&again) == outline(&judgement),
            "cannot redact: a user or host name is also a word that the findings rest on; use --no-redact"
        );
        Ok(Shown { snapshot: Cow::Owned(redacted), judgement: again })
    }

    /// A text that reaches the user beside a snapshot, such as the path of a recording.
    pub fn shown_text(&self, text: &str) -> String {
        self.redactor().map_or_else(|| text.to_owned(), |mut redactor| redactor.text(text))
    }

    /// `None` when nothing is to be hidden.
    pub fn redactor(&self) -> Option<MutexGuard<'_, Redactor>> {
        Some(self.redactor.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

fn judge(snapshot: &Snapshot, filter: &Filter) -> Judgement {
    let mut judgement = rules::judge(snapshot, filter);
    rules::drop_idle_notes(snapshot, &mut judgement);
    judgement
}

/// Adds what takes too long to find for anything but a finding: its files' packages, and a fix that cures it.
pub fn follow_up(machine: &Machine, snapshot: &mut Snapshot, judgement: &Judgement) {
    let mut files = Vec::new();
    let mut callers = Vec::new();
    for judged in &judgement.findings {
        files.extend(judged.finding.paths().map(str::to_owned));
        let Some(process) = judged.finding.process.and_then(|id| snapshot.process(id)) else { continue };
        callers.extend(judged.finding.loads().filter_map(|(id, _)| process.load(id)?.caller.clone()));
    }
    callers.sort();
    callers.dedup();
    machine.attribute(snapshot, &files, &callers);
    crate::fix::try_fixes(machine, snapshot, judgement);
}

/// For `-vv`: the facts that the rules go by. Arguments are left out, since they may hold secrets.
fn log_facts(snapshot: &Snapshot) {
    if !log::log_enabled!(log::Level::Debug) {
        return;
    }
    for process in &snapshot.processes {
        let Process { pid, ppid, exe, role, ending, .. } = process;
        debug!("pid {pid}, child of {ppid}: {exe}, {role:?}, GPU {:?}, ending {ending:?}", process.gpu_use());
        for (id, load) in process.numbered_loads().filter(|(_, load)| load.vendor().is_some() || load.ok != Some(true))
        {
            let (name, caller) = (load.name(), &load.caller);
            debug!("pid {pid}: load {}: {name} for {caller:?} got {:?}, failure {:?}", id.0, load.found, load.failure);
        }
        for start in process.starts.iter().flatten() {
            debug!("pid {pid}: {start:?}");
        }
    }
    debug!("host: {:?}", snapshot.host);
    debug!("debuggers: {:?}; profilers: {:?}", snapshot.debuggers, snapshot.profilers);
    for transcript in &snapshot.transcripts {
        debug!("{}: {:?}", transcript.name, Vec::from_iter(transcript.sightings.iter().map(|it| &it.message)));
    }
}

/// A glob that names a home directory has to find it under its placeholder.
fn redacted_ignore(ignore: &Ignore, redactor: &mut Redactor) -> Ignore {
    let glob = ignore.glob.as_ref().map(|glob| Pattern::new(&redactor.text(glob.as_str())).unwrap_or(glob.clone()));
    Ignore { code: ignore.code, glob }
}

fn outline(judgement: &Judgement) -> Vec<(Code, Severity)> {
    judgement.findings.iter().map(|judged| (judged.code, judged.finding.severity)).collect()
}
