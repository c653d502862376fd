//! What gpuwhy tells the user, as data. The JSON format is these types, so a field keeps its name and meaning.

pub mod audit;
mod caller;
pub mod cluster;
mod comparison;
mod difference;
mod finding;
mod live;
mod log;
mod machine;
pub mod notice;
mod probe;
mod process;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::comparison::Comparison;
pub use self::difference::Difference;
pub use self::finding::{Finding, Link};
pub use self::log::Log;
pub use self::machine::Machine;
pub use self::probe::Probe;
use self::process::Process;
use crate::rules::{Code, Judgement, Severity};
use crate::snapshot::Snapshot;

const SCHEMA: u32 = 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// Nothing could be judged; `reason` says why.
    #[default]
    Unknown,
    Warning,
    Error,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Report {
    /// The version of this format.
    pub schema: u32,
    pub verdict: Verdict,
    /// Why the verdict is `unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For many recordings: which are alike. `processes` then holds the first run of each group, and `runtimes` and
    /// `machine` are those of the largest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<cluster::Cluster>,
    /// Root cause first.
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    /// The codes that were checked and found nothing.
    #[schemars(with = "Vec<String>")]
    pub passed: Vec<Code>,
    /// How many findings `--ignore` and `--baseline` left out.
    pub ignored: usize,
    /// What could not be traced or read.
    pub gaps: Vec<String>,
    /// Each runtime: what was requested, what the program got and what the debugger expects.
    pub runtimes: Vec<Comparison>,
    pub machine: Machine,
    /// What `--fix` changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrections: Option<Vec<String>>,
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
    /// From `audit`.
    #[serde(flatten)]
    pub audit: Option<audit::Audit>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct NotChecked {
    #[schemars(with = "String")]
    pub code: Code,
    pub why: String,
}

impl Report {
    pub fn new(snapshot: &Snapshot, judgement: &Judgement) -> Self {
        let findings: Vec<_> = judgement.findings.iter().map(|judged| Finding::new(snapshot, judged)).collect();
        let unseen: BTreeSet<_> = snapshot.programs().filter_map(|it| it.why_files_are_unseen()).collect();
        let reason = why_unknown(snapshot, judgement).or_else(|| snapshot.lost.first().cloned());
        let verdict = match findings.iter().map(|finding| finding.severity).max() {
            Some(Severity::Error) => Verdict::Error,
            Some(Severity::Warning) => Verdict::Warning,
            _ if reason.is_some() => Verdict::Unknown,
            _ => Verdict::Ok,
        };
        Self {
            schema: SCHEMA,
            verdict,
            reason: reason.filter(|_| verdict == Verdict::Unknown),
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
            machine: Machine::new(snapshot),
            corrections: snapshot.corrections.clone(),
            differences: None,
            corrected: None,
            logs: snapshot.transcripts.iter().map(Log::new).collect(),
            probe: Probe::new(snapshot, judgement),
            processes: snapshot.processes.iter().map(|process| Process::new(process, snapshot.origin.rank)).collect(),
            audit: audit::Audit::new(snapshot),
            ignored: judgement.ignored,
        }
    }

    pub fn of_change(good: (&Snapshot, &Judgement), (bad, mut judgement): (&Snapshot, Judgement)) -> Self {
        let shared = difference::set_shared_findings_aside(&mut judgement, good.1);
        let mut report = Self { differences: Some(difference::all(good.0, bad)), ..Self::new(bad, &judgement) };
        report.machine.remarks.extend(shared);
        report
    }
}

fn why_unknown(snapshot: &Snapshot, judgement: &Judgement) -> Option<String> {
    const UNTRACED_CHILDREN: &str =
        "a child that is static, set-uid or started with a cleared environment is not traced";
    if !snapshot.transcripts.is_empty() {
        return crate::rules::progress::why_gpu_not_seen(snapshot);
    }
    if snapshot.installed.is_some() {
        return snapshot.setups.is_empty().then(|| "there is no AMD or NVIDIA hardware or software here".to_owned());
    }
    if snapshot.processes.is_empty() {
        let first_gap =
            snapshot.lost.first().or(snapshot.gaps.first()).map_or("there was nothing to judge", String::as_str);
        return (judgement.passed.is_empty() && judgement.findings.is_empty()).then(|| first_gap.to_owned());
    }
    if let Some(process) = snapshot.programs().find(|it| it.live.is_some() && it.runtimes().next().is_none()) {
        let not_yet = format!("{} has no GPU runtime loaded; only gpuwhy run shows one that failed", process.label());
        return Some(process.why_hidden().map_or(not_yet, str::to_owned));
    }
    let sought =
        snapshot.programs().flat_map(|it| &it.loads).filter_map(|load| load.family()).any(|it| it.is_runtime());
    match snapshot.programs().any(|process| process.runtimes().next().is_some()) {
        true => None,
        false if sought => Some("the program looked for a GPU runtime, and loaded none".to_owned()),
        false => Some(format!("no traced process asked for a GPU runtime; {UNTRACED_CHILDREN}")),
    }
}
