//! What an audit found in the packages, apart from any fault.

use schemars::JsonSchema;
use serde::Serialize;

use crate::snapshot::Snapshot;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Audit {}

impl Audit {
    pub fn new(snapshot: &Snapshot) -> Option<Self> {
        snapshot.packages.as_ref().map(|_| Self {})
    }
}
