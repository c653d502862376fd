//! Which profilers a run had, and which of its processes are theirs.

use crate::fs::root::Root;
use crate::snapshot::Snapshot;

pub fn recognise(_snapshot: &mut Snapshot, _root: &Root) {}

pub fn examine(_snapshot: &mut Snapshot, _root: &Root) {}
