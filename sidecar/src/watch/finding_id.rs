//! What makes a finding the same one when its log is judged again, by a later watch or with fewer files in sight.

use super::marks::SHARED;
use crate::rules::{Judged, Layer};
use crate::snapshot::Snapshot;

/// The marks that remember a finding in `log`, and its id. A fault of the machine is one for all programs.
pub fn of_finding<'a>(log: &'a str, snapshot: &Snapshot, judged: &Judged) -> (&'a str, u64) {
    let Judged { code, finding, also_in, .. } = judged;
    let is_of_program = matches!(judged.layer(), Layer::Loader | Layer::Injection);
    let (owner, process) = match is_of_program {
        true => (log, finding.process.and_then(|index| snapshot.process(index))),
        false => (SHARED, None),
    };
    let family = process.zip(finding.loads().next()).and_then(|(process, (load, _))| process.load(load)?.family());
    let subject = family
        .map_or(format!("{} {:?}", finding.summary, Vec::from_iter(finding.paths())), |it| it.traits().stem.to_owned());
    // Programs that died at their start come newest first, and the oldest stays while more of them follow.
    let oldest = process.and(also_in.iter().copied().chain(finding.process).max());
    let pid = oldest.and_then(|index| snapshot.process(index)).map_or(0, |process| process.pid);
    (owner, of_text(&format!("{owner} {pid} {code} {subject}")))
}

/// FNV-1a, because the standard library's hash may change between releases.
pub fn of_text(text: &str) -> u64 {
    text.bytes().fold(0xCBF2_9CE4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3))
}
