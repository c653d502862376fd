//! The `keep:` line.

use crate::rules::Judgement;
use crate::snapshot::Snapshot;
use crate::snapshot::keep::Keep;

pub fn command(_keep: &Keep, _snapshot: &Snapshot, _judgement: &Judgement) -> Option<String> {
    None
}
