//! The start of a GPU runtime in a process, and what came of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::LoadId;
use crate::vendors::Vendor;

/// One `cuInit` or `hsa_init` that started a runtime.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RuntimeStart {
    pub vendor: Vendor,
    /// The load that mapped the copy.
    pub copy: LoadId,
    pub after: LoadId,
}
