//! Puts each finding that follows from another under that one, so that the report names one cause.

use std::collections::HashMap;

use crate::rules::{Code, Judged};

/// `findings` come gravest first. Going from the back lets a chain end up flat: if a stub explains a missing back
/// end, and that explains a failed start, both are consequences of the stub.
pub fn under_causes(findings: Vec<Judged>) -> Vec<Judged> {
    let mut positions: HashMap<Code, Vec<usize>> = HashMap::new();
    for (position, judged) in findings.iter().enumerate() {
        positions.entry(judged.code).or_default().push(position);
    }
    let mut slots: Vec<_> = findings.into_iter().map(Some).collect();
    for position in (0..slots.len()).rev() {
        let Some(mut finding) = slots[position].take() else { continue };
        let candidates = positions.iter().filter(|(code, _)| finding.may_follow_from(**code)).flat_map(|(_, at)| at);
        let cause = candidates.filter(|at| slots[**at].as_ref().is_some_and(|cause| explains(cause, &finding))).min();
        match cause.and_then(|at| slots[*at].as_mut()) {
            Some(cause) => {
                log::debug!("{} folds under {}", finding.code, cause.code);
                let further = std::mem::take(&mut finding.consequences);
                cause.consequences.splice(..0, [finding].into_iter().chain(further));
            }
            None => slots[position] = Some(finding),
        }
    }
    slots.into_iter().flatten().collect()
}

fn explains(cause: &Judged, other: &Judged) -> bool {
    if cause.finding.severity < other.finding.severity {
        return false;
    }
    // A finding that names no file, as one read from a debugger's log, is about its vendor.
    if other.finding.paths().next().is_none() {
        return other.finding.vendor.is_some() && cause.finding.vendor == other.finding.vendor;
    }
    other.finding.paths().any(|path| cause.finding.paths().any(|own| own == path))
}
