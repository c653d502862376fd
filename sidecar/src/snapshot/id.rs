//! Typed indices, so that the number of a load cannot be taken for that of a process.

use serde::{Deserialize, Serialize};

/// A position in a snapshot's `processes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(inline))]
pub struct ProcessId(pub usize);

/// A position in a process's `loads`. It also serves as a moment: just before that load, which need not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(test, schemars(inline))]
pub struct LoadId(pub usize);

impl LoadId {
    /// The moment after every load.
    pub const END: Self = Self(usize::MAX);
}
