//! The start of a GPU runtime in a process, and what came of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Env, LoadId};
use crate::vendors::Vendor;

/// One `cuInit` or `hsa_init` that started a runtime. One that failed and was tried again counts once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RuntimeStart {
    pub vendor: Vendor,
    /// The load that mapped the copy.
    pub copy: LoadId,
    /// How many loads came before.
    pub after: LoadId,
    pub result: StartResult,
    /// The variables at that moment.
    pub env: Env,
    /// `RLIMIT_AS`, in bytes.
    pub address_space_limit: Option<u64>,
    /// The process was forked from one in which the runtime had a GPU.
    pub is_after_fork: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StartResult {
    Held,
    Failed,
    /// The trace ends where the start may still have been under way.
    Unfinished,
}

/// What else bears on the starts in one process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Circumstances {
    /// Why the signs of a start's result mean nothing here.
    pub unmeasured: Option<String>,
    /// Its HSA runtime reads no variables, which is what every known release does first.
    pub has_mute_runtime: bool,
    pub has_address_sanitizer: bool,
    /// The pid and the signal of each child that it forked while ROCr ran, and that died of a bad address.
    pub crashed_forks: Vec<(u32, i32)>,
    /// For a running process, seen from outside: the vendors whose GPUs it holds.
    pub holds: Option<Vec<Vendor>>,
}

/// What a runtime did in a child of gpuwhy that only loaded and started it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Started {
        gpus: usize,
        /// The compute capability of each NVIDIA GPU.
        architectures: Vec<(u32, u32)>,
    },
    /// With the status of `cuInit` or `hsa_init`, and the library's own words for it.
    Refused { status: i32, words: Option<String> },
    /// It crashed, hung or did not load.
    None(String),
}
