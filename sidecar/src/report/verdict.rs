//! The verdict. A finding sets it; with none, `ok` has to be earned.

use schemars::JsonSchema;
use serde::Serialize;

use crate::rules::{Judgement, Severity};
use crate::snapshot::Snapshot;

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

/// Also gives the reason for `unknown`.
pub fn of(snapshot: &Snapshot, judgement: &Judgement) -> (Verdict, Option<String>) {
    match judgement.findings.iter().map(|judged| judged.finding.severity).max() {
        Some(Severity::Error) => (Verdict::Error, None),
        Some(Severity::Warning) => (Verdict::Warning, None),
        Some(Severity::Note) | None => match why_unknown(snapshot, judgement).or(snapshot.lost.first().cloned()) {
            Some(reason) => (Verdict::Unknown, Some(reason)),
            None => (Verdict::Ok, None),
        },
    }
}

/// How far a program that was run or inspected got, as the last line of its report says it.
pub fn reached(_snapshot: &Snapshot) -> Option<String> {
    None
}

fn why_unknown(snapshot: &Snapshot, judgement: &Judgement) -> Option<String> {
    const UNTRACED_CHILDREN: &str =
        "a child that is static, set-uid or started with a cleared environment is not traced";
    if snapshot.probe.is_none() && !snapshot.transcripts.is_empty() {
        return super::log::why_unknown(snapshot);
    }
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
