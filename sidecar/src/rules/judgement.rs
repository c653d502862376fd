//! Runs every rule, merges findings that are one, and folds consequences under their causes.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{Finding, Outcome, RULES, Rule};
use crate::snapshot::Snapshot;

pub struct Judged {
    pub rule: &'static Rule,
    pub finding: Finding,
    /// The other processes with the same finding.
    pub also_in: Vec<usize>,
    pub consequences: Vec<Judged>,
}

impl Judged {
    pub fn is_failed_load(&self) -> bool {
        self.rule.code == super::loader::load_failed::RULE.code
    }
}

#[derive(Default)]
pub struct Judgement {
    /// Root cause first.
    pub findings: Vec<Judged>,
    pub passed: Vec<&'static str>,
    /// Codes, each with the reason.
    pub not_checked: Vec<(&'static str, String)>,
}

pub fn judge(snapshot: &Snapshot) -> Judgement {
    let mut judgement = Judgement::default();
    for rule in RULES {
        let outcomes: Vec<_> = rule.checks.iter().flat_map(|check| check(snapshot)).collect();
        tracing::debug!(rule.code, outcomes = outcomes.len(), "checked");
        if !outcomes.is_empty() && outcomes.iter().all(|outcome| matches!(outcome, Outcome::Pass)) {
            judgement.passed.push(rule.code);
        }
        let mut findings = Vec::new();
        for outcome in outcomes {
            match outcome {
                Outcome::Fault(finding) => findings.push(*finding),
                Outcome::NotChecked(why) if !judgement.not_checked.contains(&(rule.code, why.clone())) => {
                    judgement.not_checked.push((rule.code, why));
                }
                Outcome::NotChecked(_) | Outcome::Pass => {}
            }
        }
        judgement.findings.extend(merged(rule, findings));
    }
    super::transcript::weigh(snapshot, &mut judgement);
    judgement.findings.sort_by_key(|judged| Reverse(judged.finding.severity));
    fold(&mut judgement.findings);
    judgement
}

/// Processes that share a fault, as a parent and its workers do, share one finding: the gravest.
fn merged(rule: &'static Rule, mut findings: Vec<Finding>) -> Vec<Judged> {
    findings.sort_by_key(|finding| Reverse(finding.severity));
    let (mut merged, mut known) = (Vec::<Judged>::new(), HashMap::new());
    for finding in findings {
        let by_files = finding.process.is_some() && !finding.files.is_empty();
        let key = (finding.files.clone(), (!by_files).then(|| finding.summary.clone()));
        let position = *known.entry(key).or_insert(merged.len());
        match merged.get_mut(position) {
            Some(first) => first.also_in.extend(finding.process.filter(|other| first.finding.process != Some(*other))),
            None => merged.push(Judged { rule, finding, also_in: Vec::new(), consequences: Vec::new() }),
        }
    }
    merged.iter_mut().for_each(|judged| judged.also_in.dedup());
    merged
}

fn fold(findings: &mut Vec<Judged>) {
    for index in (0..findings.len()).rev() {
        if let Some(cause) = findings.iter().position(|cause| explains(cause, &findings[index])) {
            let mut consequence = findings.remove(index);
            let further = std::mem::take(&mut consequence.consequences);
            let consequences = &mut findings[if cause > index { cause - 1 } else { cause }].consequences;
            consequences.splice(..0, [consequence].into_iter().chain(further));
        }
    }
}

/// A finding that names no file, as one read from a debugger's log, is about its vendor.
fn explains(cause: &Judged, other: &Judged) -> bool {
    let (first, second) = (&cause.finding, &other.finding);
    let related = || match second.files.as_slice() {
        [] => second.vendor.is_some() && first.vendor == second.vendor,
        files => files.iter().any(|file| first.files.contains(file)),
    };
    cause.rule.explains.contains(&other.rule.code) && first.severity >= second.severity && related()
}
