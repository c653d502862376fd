//! Rules about the code that a file carries for the GPU.

use crate::rules::Outcome;
use crate::snapshot::Snapshot;
use crate::snapshot::device_code::{Carrier, Image};

/// A file in which nothing could be read is not checked.
pub fn each_carrier<O>(snapshot: &Snapshot, judge: impl Fn(&Carrier) -> O) -> Vec<Outcome>
where
    O: IntoIterator<Item = Outcome>,
{
    let mut outcomes = Vec::new();
    for carrier in snapshot.device_code.iter().flat_map(|code| &code.carriers) {
        let Some(image) = carrier.images.first() else {
            outcomes.extend(unread(carrier));
            continue;
        };
        for outcome in judge(carrier) {
            outcomes.push(outcome.map(|finding| finding.file(&carrier.path).vendor(image.vendor)));
        }
    }
    outcomes
}

pub fn unread(carrier: &Carrier) -> Option<Outcome> {
    carrier.unread.as_ref().map(|why| Outcome::not_checked(format!("{} {why}", carrier.path)))
}

/// "sm_80, sm_90".
pub fn targets<'a>(images: impl IntoIterator<Item = &'a Image>) -> String {
    let mut targets: Vec<_> = images.into_iter().map(|image| image.target.as_str()).collect();
    targets.dedup();
    targets.join(", ")
}
