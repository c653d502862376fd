//! Processes that share a fault, as a parent and its workers do, share one finding: the gravest.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::rules::{Code, Finding, Judged};

/// What makes two findings of one code the same.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    paths: Vec<String>,
    /// Left out where the files of a process say enough, since a summary may name the process.
    summary: Option<String>,
}

impl Key {
    fn of(finding: &Finding) -> Self {
        let paths: Vec<_> = finding.paths().map(str::to_owned).collect();
        let is_known_by_paths = finding.process.is_some() && !paths.is_empty();
        Self { paths, summary: (!is_known_by_paths).then(|| finding.summary.clone()) }
    }
}

pub fn merged(code: Code, mut findings: Vec<Finding>) -> Vec<Judged> {
    findings.sort_by_key(|finding| Reverse(finding.severity));
    let mut merged: Vec<Judged> = Vec::new();
    let mut positions = HashMap::new();
    for finding in findings {
        match positions.entry(Key::of(&finding)) {
            Entry::Vacant(entry) => {
                entry.insert(merged.len());
                merged.push(Judged::new(code, finding));
            }
            Entry::Occupied(entry) => {
                let first = &mut merged[*entry.get()];
                let other = finding.process.filter(|other| first.finding.process != Some(*other));
                first.also_in.extend(other);
            }
        }
    }
    for judged in &mut merged {
        judged.also_in.dedup();
    }
    merged
}
