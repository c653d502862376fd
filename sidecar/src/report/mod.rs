//! What gpuwhy tells the user, as data. The JSON format is these types, so a field keeps its name and meaning.

pub mod audit;
mod caller;
pub mod cluster;
mod comparison;
mod difference;
mod finding;
mod fix;
pub mod gpus;
mod keep;
mod live;
mod log;
mod machine;
pub mod notice;
mod probe;
mod process;
pub mod trace;
mod verdict;
pub mod which;

use std::collections::BTreeSet;

use serde::Serialize;

pub use self::comparison::Comparison;
pub use self::difference::Difference;
pub use self::finding::{Finding, Link};
pub use self::log::Log;
pub use self::machine::Machine;
pub use self::probe::Probe;
use self::process::Process;
pub use self::verdict::Verdict;
use crate::rules::{Code, Judgement};
use crate::snapshot::{Snapshot, Source};

const SCHEMA: u32 = 1;

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Report {
    /// The version of this format.
    pub schema: u32,
    pub verdict: Verdict,
    /// Why the verdict is `unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How far the program got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reached: Option<String>,
    /// For many recordings: which are alike. `processes` then holds the first run of each group, and `runtimes` and
    /// `machine` are those of the largest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<cluster::Cluster>,
    /// Root cause first.
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    /// The codes that were checked and found nothing.
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub passed: Vec<Code>,
    /// How many findings `--ignore` and `--baseline` left out.
    pub ignored: usize,
    /// What could not be traced or read.
    pub gaps: Vec<String>,
    /// Each runtime: what was requested, what the program got and what the debugger expects.
    pub runtimes: Vec<Comparison>,
    /// Each GPU as the program numbers it, and for each layer whether it knows that target.
    pub gpus: Vec<gpus::Gpu>,
    pub machine: Machine,
    /// What `--fix` changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrections: Option<Vec<String>>,
    /// After a `--fix` that helped: a shell command that has the same effect with no gpuwhy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep: Option<String>,
    /// From `diff`: the loads that differ, in order, then the settings. `findings` are those of the bad run alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub differences: Option<Vec<Difference>>,
    /// From `demo`: the report of the second run, with `--fix`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrected: Option<Box<Report>>,
    /// From `log` and `probe`: each debugger log that was read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<Log>,
    /// From `probe`: how far the debugger got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,
    pub processes: Vec<Process>,
    #[serde(skip)]
    pub trace: Vec<trace::Trace>,
    /// It is to stand alone in an issue tracker, so it leaves nothing out.
    #[serde(skip)]
    pub is_bug_report: bool,
    #[serde(skip)]
    pub wants_debugger: bool,
    /// From `audit`.
    #[serde(flatten)]
    pub audit: Option<audit::Audit>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct NotChecked {
    #[cfg_attr(test, schemars(with = "String"))]
    pub code: Code,
    pub why: String,
}

impl Report {
    pub fn new(snapshot: &Snapshot, judgement: &Judgement) -> Self {
        let findings: Vec<_> = judgement.findings.iter().map(|judged| Finding::new(snapshot, judged)).collect();
        let unseen: BTreeSet<_> = snapshot.programs().filter_map(|it| it.why_files_are_unseen()).collect();
        let gravest = findings.iter().map(|finding| finding.severity).max();
        let (verdict, reason) = Verdict::of(gravest, verdict::why_unknown(snapshot, judgement));
        ::log::debug!("verdict {verdict:?}, from the gravest finding {gravest:?} and the reason {reason:?}");
        Self {
            schema: SCHEMA,
            verdict,
            reason,
            reached: verdict::reached(snapshot),
            cluster: None,
            findings,
            not_checked: judgement
                .not_checked
                .iter()
                .map(|(code, why)| NotChecked { code: *code, why: why.clone() })
                .collect(),
            passed: judgement.passed.clone(),
            gaps: snapshot.lost.iter().chain(&snapshot.gaps).cloned().chain(unseen).collect(),
            runtimes: comparison::all(snapshot),
            gpus: gpus::all(snapshot, judgement),
            machine: Machine::new(snapshot),
            corrections: snapshot.corrections.clone(),
            keep: snapshot.keep.as_ref().and_then(|keep| keep::command(keep, snapshot, judgement)),
            trace: Vec::new(),
            is_bug_report: false,
            wants_debugger: snapshot.wants_debugger(),
            differences: None,
            corrected: None,
            logs: snapshot.transcripts.iter().filter(|it| it.source == Source::Log).map(Log::new).collect(),
            probe: Probe::new(snapshot, judgement),
            processes: snapshot.processes.iter().map(|process| Process::new(process, snapshot.origin.rank)).collect(),
            audit: audit::Audit::new(snapshot),
            ignored: judgement.ignored,
        }
    }

    pub fn of_change(good: (&Snapshot, &Judgement), (bad, mut judgement): (&Snapshot, Judgement)) -> Self {
        let shared = difference::set_shared_findings_aside(good, bad, &mut judgement);
        let mut report = Self { differences: Some(difference::all(good.0, bad)), ..Self::new(bad, &judgement) };
        report.machine.remarks.extend(shared);
        report
    }
}
