//! Puts the groups in order, and their reports into one.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Alike, Census, Cluster, Group, fingerprint, names};
use crate::report::{Finding, Report, Verdict};
use crate::rules::Severity;
use crate::sorting::Sort;

impl Census {
    /// `None` when no recording could be read.
    pub fn report(mut self) -> Option<Report> {
        let missing = self.account_for_ranks();
        let usual = self.put_odd_groups_first()?;
        let groups: Vec<_> = self.groups.iter().map(|group| group.describe(&self.groups[usual])).collect();

        let Report { schema, machine, runtimes, gpus, reason, .. } = self.groups[usual].sample.report.clone();
        // A rank that needs no GPU says nothing against the others. One that failed, or was not seen, is not fine.
        let judged = groups.iter().zip(&self.groups);
        let judged = judged.filter(|(group, alike)| group.verdict != Verdict::Unknown || !alike.sample.needs_no_gpu);
        let worst = judged.map(|(group, _)| group).max_by_key(|group| group.verdict);
        let unseen = (!missing.is_empty() || !self.cut_off.is_empty()).then_some(Verdict::Warning);
        let verdict = worst.map(|group| group.verdict).max(unseen).unwrap_or(Verdict::Unknown);
        let reason = worst.and_then(|group| Some(format!("{}: {}", group.name, group.reason.as_ref()?))).or(reason);
        let mut report = Report {
            schema,
            verdict,
            reason: if verdict == Verdict::Unknown { reason } else { None },
            findings: findings(&self.groups, &groups),
            gaps: self.gaps,
            runtimes,
            gpus,
            machine,
            ..Report::default()
        };
        for (alike, group) in self.groups.into_iter().zip(&groups) {
            absorb(&mut report, alike.sample.report, group);
        }
        tidy_checks(&mut report);
        report.cluster = Some(Cluster { groups, missing, cut_off: self.cut_off });
        Some(report)
    }

    /// Gives the ranks that left nothing, and notes signs that the recordings are of several jobs.
    fn account_for_ranks(&mut self) -> Vec<u32> {
        self.cut_off.sort_unstable();
        for group in &mut self.groups {
            group.ranks.sort_unstable();
        }
        let mut seen = BTreeSet::new();
        let ranks = self.groups.iter().flat_map(|group| &group.ranks).chain(&self.cut_off).copied();
        let repeated: BTreeSet<_> = ranks.filter(|rank| !seen.insert(*rank)).collect();
        if !repeated.is_empty() || self.sizes.len() > 1 {
            self.gaps.push("which job each rank belongs to: the recordings are of more than one".to_owned());
        }
        let size = self.sizes.last().max(seen.last()).copied().unwrap_or(0);
        (0..size).filter(|rank| !seen.contains(rank)).collect()
    }

    /// Gives the position of the largest group, which is the last.
    fn put_odd_groups_first(&mut self) -> Option<usize> {
        self.groups.reverse();
        self.groups.order_by(|group| (group.size(), Reverse(group.sample.report.verdict)));
        let usual = self.groups.len().checked_sub(1)?;
        let order = |group: &Alike| (Reverse(group.sample.report.verdict), group.size(), group.ranks.first().copied());
        self.groups[..usual].order_by(order);
        Some(usual)
    }
}

impl Alike {
    fn size(&self) -> usize {
        self.ranks.len() + self.recordings.len()
    }

    fn describe(&self, usual: &Self) -> Group {
        let report = &self.sample.report;
        let hosts = Vec::from_iter(self.hosts.iter().cloned());
        let place = if hosts.is_empty() { String::new() } else { format!(" on {}", names::few(&hosts, "host")) };
        let mut codes: Vec<_> =
            report.findings.iter().filter(|it| it.severity > Severity::Note).map(|it| it.code).collect();
        codes.dedup();
        Group {
            name: names::members(&self.ranks, &self.recordings) + &place,
            ranks: self.ranks.clone(),
            recordings: self.recordings.clone(),
            hosts,
            verdict: report.verdict,
            reason: report.reason.clone(),
            codes,
            signal: self.fingerprint.signal,
            status: self.fingerprint.status,
            differences: fingerprint::differences(&self.sample.parts, &usual.sample.parts),
        }
    }
}

/// A finding that several groups have is given once, with all their ranks.
fn findings(samples: &[Alike], groups: &[Group]) -> Vec<Finding> {
    let mut merged: Vec<Finding> = Vec::new();
    let mut positions = HashMap::new();
    for (alike, group) in samples.iter().zip(groups) {
        for finding in &alike.sample.report.findings {
            let key = (&finding.identity, finding.severity);
            let position = *positions.entry(key).or_insert(merged.len());
            if position == merged.len() {
                merged.push(finding.clone());
            }
            merged[position].ranks.extend(&group.ranks);
            merged[position].recordings.extend_from_slice(&group.recordings);
        }
    }
    for finding in &mut merged {
        finding.ranks.sort_unstable();
        let members = names::members(&finding.ranks, &finding.recordings);
        let such_as = if finding.ranks.len() + finding.recordings.len() > 1 { ", such as" } else { ":" };
        finding.process =
            Some(finding.process.as_ref().map_or(members.clone(), |it| format!("{members}{such_as} {it}")));
    }
    merged.order_by(|finding| Reverse(finding.severity));
    merged
}

fn absorb(report: &mut Report, mut sample: Report, group: &Group) {
    report.not_checked.append(&mut sample.not_checked);
    report.passed.append(&mut sample.passed);
    report.gaps.extend(sample.gaps.iter().map(|gap| format!("{}: {gap}", group.name)));
    report.ignored += sample.ignored;
    for mut trace in sample.trace {
        trace.process = format!("{}: {}", group.name, trace.process);
        report.trace.push(trace);
    }
    report.processes.append(&mut sample.processes);
    for change in sample.corrections.into_iter().flatten() {
        report.corrections.get_or_insert_default().push(format!("{change} ({})", group.name));
    }
}

/// A check has passed only if it did wherever it applied.
fn tidy_checks(report: &mut Report) {
    let mut said = HashSet::new();
    report.not_checked.retain(|it| said.insert((it.code, it.why.clone())));
    report.not_checked.order_by(|it| it.code.name());
    let found = report.findings.iter().flat_map(|it| it.consequences.iter().chain([it])).map(|it| it.code);
    let mut taken: HashSet<_> = found.chain(report.not_checked.iter().map(|it| it.code)).collect();
    report.passed.retain(|code| taken.insert(*code));
}
