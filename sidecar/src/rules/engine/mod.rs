//! Runs every check, merges findings that are one, and folds consequences under their causes.

mod filter;
mod fold;
mod merge;
mod notes;

use std::cmp::Reverse;
use std::collections::HashSet;

pub use self::filter::{Filter, Ignore};
pub use self::notes::drop_idle_notes;
use super::checks::Code;
use super::common::package::alike;
use super::finding::Outcome;
use super::judgement::{Judged, Judgement};
use super::logs;
use crate::parallel;
use crate::snapshot::Snapshot;
use crate::sorting::Sort;

pub fn judge(snapshot: &Snapshot, filter: &Filter) -> Judgement {
    let mut judgement = Judgement::default();
    let codes = Code::all().filter(|code| code.audience().is_that_of(snapshot));
    for of_code in parallel::map_if_many(snapshot.processes.len(), codes, |code| run_checks(code, snapshot)) {
        judgement.findings.extend(of_code.findings);
        judgement.passed.extend(of_code.passed);
        judgement.not_checked.extend(of_code.not_checked);
    }
    logs::weigh(snapshot, &mut judgement);
    // Before folding, so that a finding of another code does not vanish with its cause.
    filter.apply(snapshot, &mut judgement);
    alike::group(snapshot, &mut judgement);
    judgement.findings.order_by(|judged| Reverse(judged.finding.severity));
    judgement.findings = fold::under_causes(judgement.findings);
    judgement
}

fn run_checks(code: Code, snapshot: &Snapshot) -> Judgement {
    let mut judgement = Judgement::default();
    let mut findings = Vec::new();
    let mut reasons = HashSet::new();
    let mut has_passed = false;
    for outcome in code.rule().checks.iter().flat_map(|check| check(snapshot)) {
        match outcome {
            Outcome::Pass => has_passed = true,
            Outcome::Fault(finding) => {
                log::debug!("{code}: from {}: {finding:?}", finding.made_at);
                findings.push(Judged::new(code, *finding));
            }
            Outcome::NotChecked(why) => {
                if reasons.insert(why.clone()) {
                    judgement.not_checked.push((code, why));
                }
            }
        }
    }
    log::debug!("{code}: passed somewhere: {has_passed}; findings: {}; not checked: {reasons:?}", findings.len());
    if has_passed && findings.is_empty() && reasons.is_empty() {
        judgement.passed.push(code);
    }
    Judgement { findings: merge::merged(snapshot, findings), ..judgement }
}
