//! What `watch` says, one JSON line at a time.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Finding, NotChecked, Verdict, verdict};
use crate::rules::{Code, Judged, Judgement, Severity};
use crate::snapshot::Snapshot;

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Notice {
    Finding(Box<Alert>),
    /// Something could not be traced or read.
    Gap {
        why: String,
    },
    /// With `--trace`: the loads of one process since its last such event.
    Trace {
        log: String,
        host: String,
        pid: u32,
        lines: Vec<String>,
    },
    Summary {
        schema: u32,
        verdict: Verdict,
        not_checked: Vec<NotChecked>,
        #[serde(flatten)]
        counts: Summary,
    },
}

#[derive(Serialize)]
pub struct Alert {
    /// The same whenever this finding is given again.
    id: String,
    pub log: String,
    pub host: String,
    pid_ns: Option<u64>,
    pid: u32,
    argv: Vec<String>,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub errors: usize,
    pub warnings: usize,
    pub notes: usize,
}

#[derive(Default, Serialize)]
pub struct Summary {
    /// The program images that this watch was the first to judge.
    pub programs: usize,
    #[serde(flatten)]
    pub reported: Counts,
    /// What earlier watches reported on the logs that are still there.
    pub earlier: Counts,
    /// It was stopped before it had read every log.
    pub incomplete: bool,
    /// The logs that lack a part in which a GPU library could have been loaded.
    pub partial_logs: usize,
    #[serde(skip)]
    has_seen_runtime: bool,
    #[serde(skip)]
    has_seen_gpu: bool,
    /// The first process that failed with a runtime and no GPU, in words.
    #[serde(skip)]
    early_end: Option<String>,
    /// The first reason for each code.
    #[serde(skip)]
    reasons: BTreeMap<Code, String>,
}

impl Notice {
    /// A finding about the machine names the program that brought it up.
    pub fn finding(id: u64, log: &str, snapshot: &Snapshot, judged: &Judged) -> Self {
        let process = snapshot.processes.get(judged.finding.process.map_or(0, |id| id.0)).cloned().unwrap_or_default();
        Self::Finding(Box::new(Alert {
            id: format!("{id:016x}"),
            log: log.to_owned(),
            host: process.host,
            pid_ns: process.pid_ns,
            pid: process.pid,
            argv: process.argv,
            finding: Finding::new(snapshot, judged),
        }))
    }
}

impl Counts {
    fn add(&mut self, severity: Severity) {
        *match severity {
            Severity::Error => &mut self.errors,
            Severity::Warning => &mut self.warnings,
            Severity::Note => &mut self.notes,
        } += 1;
    }
}

impl Summary {
    pub fn count(&mut self, severity: Severity) {
        self.reported.add(severity);
    }

    pub fn count_earlier(&mut self, severity: Severity) {
        self.earlier.add(severity);
    }

    pub fn count_checks(&mut self, snapshot: &Snapshot, judgement: &Judgement) {
        self.has_seen_runtime |= snapshot.programs().any(|process| process.runtimes().next().is_some());
        self.has_seen_gpu |= snapshot.has_holder();
        if self.early_end.is_none() && snapshot.programs().any(|process| process.runtimes().next().is_some()) {
            self.early_end = verdict::early_end(snapshot);
        }
        for (code, why) in &judgement.not_checked {
            self.reasons.entry(*code).or_insert_with(|| why.clone());
        }
    }

    pub fn cut_short(self) -> Self {
        Self { incomplete: true, ..self }
    }

    pub fn early_end(&self) -> Option<&str> {
        self.early_end.as_deref().filter(|_| !self.has_seen_gpu)
    }

    pub fn verdict(&self) -> Verdict {
        match (self.reported.errors + self.earlier.errors, self.reported.warnings + self.earlier.warnings) {
            (1.., _) => Verdict::Error,
            (_, 1..) => Verdict::Warning,
            _ if self.early_end().is_some() => Verdict::Unknown,
            _ if self.has_seen_runtime && !self.incomplete && self.partial_logs == 0 => Verdict::Ok,
            _ => Verdict::Unknown,
        }
    }
}

impl From<Summary> for Notice {
    fn from(counts: Summary) -> Self {
        let not_checked =
            counts.reasons.iter().map(|(code, why)| NotChecked { code: *code, why: why.clone() }).collect();
        Self::Summary { schema: super::SCHEMA, verdict: counts.verdict(), not_checked, counts }
    }
}
