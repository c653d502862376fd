//! What an audit found in the packages, apart from any fault.

mod baseline;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use serde::Serialize;

pub use self::baseline::Baseline;
use super::{Finding, Report};
use crate::snapshot::Snapshot;
use crate::snapshot::device_code::Targets;
use crate::snapshot::package::Standing;
use crate::sorting::Sort;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Audit {
    /// From `audit`: the packages that were audited, and those of an image or a root that hold device code.
    pub packages: Vec<Package>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Package {
    /// What it calls itself, or else the path that it was given by.
    pub name: String,
    /// Where several builds of it were audited: the path that this one was given by.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    /// The GPUs that it has code for, such as `gfx90a` and `sm_90`. PTX is listed as `compute_90`.
    pub targets: Vec<String>,
    /// False if it also has device code whose target could not be told.
    pub targets_complete: bool,
}

impl Audit {
    pub fn new(snapshot: &Snapshot) -> Option<Self> {
        let audited = snapshot.packages.as_ref()?;
        let carriers = audited.carriers(snapshot.device_code.as_ref());
        let mut packages = Vec::new();
        for (index, package) in audited.packages.iter().enumerate() {
            let own = carriers.get(&index).map_or(&[][..], Vec::as_slice);
            if package.standing == Standing::Audited || !own.is_empty() {
                let all = Targets::of_all(own);
                let targets = all.in_order().into_iter().map(str::to_owned).collect();
                let (name, build) = (package.name.clone(), package.build.clone());
                packages.push(Package { name, build, targets, targets_complete: all.is_complete });
            }
        }
        Some(Self { packages })
    }
}

/// One report of those on builds that were judged apart. What several of them say is said once.
pub fn joined(mut reports: Vec<Report>) -> Report {
    if reports.len() == 1 {
        return reports.remove(0);
    }
    let gravest = reports.iter().min_by_key(|report| Reverse(report.verdict)).cloned().unwrap_or_default();
    let mut all = Report { findings: vec![], not_checked: vec![], passed: vec![], gaps: vec![], ignored: 0, ..gravest };
    let mut packages = Vec::new();
    for report in reports {
        all.findings.extend(report.findings);
        all.not_checked.extend(report.not_checked);
        all.passed.extend(report.passed);
        all.gaps.extend(report.gaps);
        all.ignored += report.ignored;
        packages.extend(report.audit.into_iter().flat_map(|audit| audit.packages));
    }
    all.findings = without_repeats(all.findings);
    all.findings.order_by(|finding| (Reverse(finding.severity), finding.code));
    keep_first(&mut all.not_checked, |it| (it.code, it.why.clone()));
    all.not_checked.order_by(|it| it.code);
    keep_first(&mut all.gaps, String::clone);
    keep_first(&mut packages, Package::clone);
    all.audit = Some(Audit { packages });

    let findings = all.findings.iter().flat_map(|finding| finding.consequences.iter().chain([finding]));
    let mut listed: HashSet<_> = findings.map(|it| it.code).chain(all.not_checked.iter().map(|it| it.code)).collect();
    all.passed.retain(|code| listed.insert(*code));
    all
}

/// The evidence of a finding that several builds share names each of them.
fn without_repeats(findings: Vec<Finding>) -> Vec<Finding> {
    let mut kept: Vec<Finding> = Vec::new();
    let mut positions = HashMap::new();
    for finding in findings {
        let key = (finding.identity.clone(), finding.severity);
        let position = *positions.entry(key).or_insert(kept.len());
        match kept.get_mut(position) {
            Some(first) => first.evidence.extend(finding.evidence),
            None => kept.push(finding),
        }
    }
    for finding in &mut kept {
        keep_first(&mut finding.evidence, String::clone);
    }
    kept
}

fn keep_first<T, K: Eq + std::hash::Hash>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    let mut seen = HashSet::new();
    items.retain(|item| seen.insert(key(item)));
}
