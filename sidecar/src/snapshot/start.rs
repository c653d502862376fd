//! The start of a GPU runtime in a process, and what came of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Basis, Env, LoadId, NOT_RECORDED, Process, ProcessId, Snapshot};
use crate::catalogue::Vendor;

/// Why a start is not measured under `--root`.
pub const UNDER_OTHER_ROOT: &str = "the devices under --root are not those that the program met";

/// One `cuInit` or `hsa_init` that started a runtime. One that failed and was tried again counts once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum StartResult {
    Held,
    Failed,
    /// The trace ends where the start may still have been under way.
    Unfinished,
}

/// What else bears on the starts in one process.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct StartContext {
    /// Why the signs of a start's result mean nothing here.
    pub unmeasured: Option<String>,
    /// Its HSA runtime reads no variables, which is what every known release does first.
    pub has_mute_runtime: bool,
    pub has_address_sanitizer: bool,
    /// The pid of its tracer when it last started a runtime, or 0 if it had none.
    pub tracer: Option<u32>,
    /// It ran as another user than gpuwhy, or in a sandbox, so gpuwhy must not load its libraries.
    pub has_other_rights: bool,
    /// The pid and the signal of each child that it forked while ROCr ran, and that died of a bad address.
    pub crashed_forks: Vec<(u32, i32)>,
    /// For a running process, seen from outside: the vendors whose GPUs it holds.
    pub holds: Option<Vec<Vendor>>,
    /// The load of the HIP that called `hsa_init`, and whether HIP itself then took a GPU.
    pub hip_start: Option<(LoadId, StartResult)>,
    /// Whether ROCr made a queue, without which no kernel runs. `None` where that would not have been seen.
    pub has_made_queue: Option<bool>,
    /// The `errno` of a runtime's last attempt to open each device node, or 0.
    pub node_attempts: BTreeMap<String, i32>,
    /// It was forked after the CUDA driver had started, and then called the driver, though not `cuInit`.
    pub has_used_inherited_driver: bool,
}

/// What a runtime did in a child of gpuwhy that only loaded and started it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Started {
        gpus: usize,
        /// The compute capability of each NVIDIA GPU.
        architectures: Vec<(u32, u32)>,
    },
    /// With the status of `cuInit` or `hsa_init`, and the library's own words for it.
    Refused { status: i32, words: Option<String> },
    /// It started, and has no device open. So it reaches its GPU in a way that gives none of the known signs.
    StartedUnseen,
    /// It crashed, hung or did not load, or it was not safe to load it.
    Silent(String),
}

/// How far a process got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum GpuUse {
    /// It loaded no runtime.
    Unused,
    /// It loaded a runtime, and never started it.
    Loaded,
    Unknown,
    /// It started a runtime, which got no GPU.
    Failed,
    Held,
}

impl Process {
    pub fn starts_of(&self, vendor: Vendor) -> impl DoubleEndedIterator<Item = &RuntimeStart> {
        self.starts.iter().flatten().filter(move |start| start.vendor == vendor)
    }

    /// Whether a runtime with no entry in `starts` is sure not to have started.
    pub fn are_starts_seen(&self) -> bool {
        self.starts.is_some() && !self.start_context.has_mute_runtime
    }

    /// The furthest that it got with any vendor.
    pub fn gpu_use(&self) -> GpuUse {
        Vendor::ALL.into_iter().map(|vendor| self.gpu_use_of(vendor)).fold(GpuUse::Unused, GpuUse::max)
    }

    pub fn gpu_use_of(&self, vendor: Vendor) -> GpuUse {
        if self.why_hidden().is_some() {
            return GpuUse::Unknown;
        }
        if !self.runtimes().any(|family| family.vendor() == vendor) {
            return GpuUse::Unused;
        }
        let is_measured = self.start_context.unmeasured.is_none();
        if let Some(holds) = &self.start_context.holds {
            return if is_measured && holds.contains(&vendor) { GpuUse::Held } else { GpuUse::Unknown };
        }
        if self.starts.is_none() {
            let may_have_started = self.basis != Basis::Traced || self.copies_of(vendor.runtime()).next().is_some();
            return if may_have_started { GpuUse::Unknown } else { GpuUse::Loaded };
        }
        match self.deciding_start(vendor).map(|start| start.result) {
            None => GpuUse::Loaded,
            Some(StartResult::Held) if is_measured => match self.hip_without_gpu(vendor) {
                None => GpuUse::Held,
                Some((_, StartResult::Failed)) => GpuUse::Failed,
                Some(_) => GpuUse::Unknown,
            },
            Some(StartResult::Failed) if is_measured => GpuUse::Failed,
            Some(_) => GpuUse::Unknown,
        }
    }

    /// HIP's start, if that took no GPU and the process did no work through ROCr either.
    pub fn hip_without_gpu(&self, vendor: Vendor) -> Option<(LoadId, StartResult)> {
        if vendor != Vendor::Amd || self.start_context.has_made_queue == Some(true) {
            return None;
        }
        self.start_context.hip_start.filter(|(_, result)| *result != StartResult::Held)
    }

    /// The last start, unless that failed beside another copy which has a GPU.
    pub fn deciding_start(&self, vendor: Vendor) -> Option<&RuntimeStart> {
        let last = self.starts_of(vendor).next_back()?;
        let is_still_there = |start: &RuntimeStart| self.load(start.copy).is_some_and(|it| it.unloaded_after.is_none());
        let mut others = self.starts_of(vendor).filter(|start| start.copy != last.copy && is_still_there(start));
        others.find(|start| start.result == StartResult::Held).or(Some(last))
    }

    /// Whether a start may still be under way, in a place where its result would show.
    pub fn is_starting(&self) -> bool {
        let of_hip = self.hip_without_gpu(Vendor::Amd).map(|(_, result)| result);
        let mut results = self.starts.iter().flatten().map(|start| start.result).chain(of_hip);
        self.start_context.unmeasured.is_none() && results.any(|result| result == StartResult::Unfinished)
    }

    /// Why its `gpu_use` may be unknown.
    pub fn why_start_is_unseen(&self) -> Option<&str> {
        if let Some(why) = self.why_hidden().or(self.start_context.unmeasured.as_deref()) {
            return Some(why);
        }
        match self.basis {
            Basis::Traced if self.starts.is_some() => None,
            Basis::Traced => Some(NOT_RECORDED),
            Basis::Predicted => Some("the program ended before it could be traced"),
            Basis::LinkMap | Basis::Maps => Some("only a trace shows a start that failed; use gpuwhy run"),
        }
    }
}

impl Snapshot {
    /// The user's processes that were seen to get one of the vendor's GPUs.
    pub fn holders(&self, vendor: Vendor) -> impl Iterator<Item = (ProcessId, &Process)> {
        self.numbered_programs().filter(move |(_, process)| process.gpu_use_of(vendor) == GpuUse::Held)
    }

    pub fn has_holder(&self) -> bool {
        self.programs().any(|process| process.gpu_use() == GpuUse::Held)
    }
}
