//! What makes a finding the same one when its log is judged again, by a later watch or with fewer files in sight.

use super::marks::SHARED;
use crate::rules::{Judged, Layer};
use crate::snapshot::{Load, Snapshot};

/// The marks that remember a finding in `log`, and its id. A fault of the machine is one for all programs.
pub fn of_finding<'a>(log: &'a str, snapshot: &Snapshot, judged: &Judged) -> (&'a str, u64) {
    let finding = &judged.finding;
    let is_of_program = matches!(judged.layer(), Layer::Loader | Layer::Injection);
    let owner = if is_of_program { log } else { SHARED };
    let process = if is_of_program { finding.process.and_then(|id| snapshot.process(id)) } else { None };
    let first_load = process.zip(finding.loads().next()).and_then(|(process, (id, _))| process.load(id));
    let subject = match first_load.and_then(Load::family) {
        Some(family) => family.library().stem.to_owned(),
        None => format!("{:?} {:?}", finding.vendor, judged.identity(snapshot).subjects),
    };
    // Programs that died at their start come newest first, and the oldest stays while more of them follow.
    let oldest = process.and(judged.also_in.iter().copied().chain(finding.process).max());
    let pid = oldest.and_then(|id| snapshot.process(id)).map_or(0, |process| process.pid);
    (owner, of_text(&format!("{owner} {pid} {} {subject}", judged.code)))
}

/// FNV-1a, because the standard library's hash may change between releases.
pub fn of_text(text: &str) -> u64 {
    text.bytes().fold(0xCBF2_9CE4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3))
}
