//! Processes that share a fault, as a parent and its workers do, share one finding: the gravest.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::rules::Judged;
use crate::snapshot::Snapshot;
use crate::sorting::Sort;

pub fn merged(snapshot: &Snapshot, mut findings: Vec<Judged>) -> Vec<Judged> {
    if findings.len() < 2 {
        return findings;
    }
    findings.order_by(|judged| Reverse(judged.finding.severity));
    let mut merged: Vec<Judged> = Vec::new();
    let mut positions = HashMap::new();
    for judged in findings {
        let position = *positions.entry(judged.identity(snapshot)).or_insert(merged.len());
        let Some(first) = merged.get_mut(position) else {
            merged.push(judged);
            continue;
        };
        if let Some(process) = judged.finding.process
            && first.finding.process != Some(process)
            && first.also_in.last() != Some(&process)
        {
            first.also_in.push(process);
        }
    }
    merged
}
