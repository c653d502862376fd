//! Plain data: everything that the rules need, and nothing that touches the machine.
//!
//! A recording is a snapshot on disk. So a field keeps its name and meaning, and a new one has a default that
//! says "not recorded": `None`, or [`Fact::NotRecorded`].

mod debugger;
pub mod device_code;
mod fact;
mod failure;
mod file;
pub mod fix;
mod host;
mod id;
pub mod package;
mod process;
pub mod profiler;
mod setup;
pub mod software;
pub mod stack;
pub mod start;
mod transcript;
pub mod upgrade;
pub mod which;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::debugger::*;
pub use self::fact::*;
pub use self::failure::*;
pub use self::file::*;
pub use self::host::*;
pub use self::id::*;
pub use self::process::*;
pub use self::setup::*;
pub use self::transcript::*;
use crate::catalogue::Vendor;

/// Who took a snapshot, and where.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Origin {
    pub host: String,
    pub user: String,
    pub home: String,
    /// Other paths of that directory, or of the one that the user database gives.
    pub home_aliases: Vec<String>,
    pub rank: Option<Rank>,
}

/// What a bug report should say of a machine, and no rule reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Description {
    pub distribution: Option<String>,
    pub kernel: Option<String>,
    pub c_library: String,
    pub nvidia_models: Vec<String>,
    /// The packages of the GPU libraries in use, each with its manager and version.
    pub packages: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rank {
    pub number: u32,
    /// How many ranks the launcher started.
    pub of: Option<u32>,
}

/// The command that gathered a snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Command {
    /// Also `report` and `watch`, which read the same shim logs.
    #[default]
    Run,
    Probe,
    Inspect,
    Doctor,
    Log,
    Audit,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Snapshot {
    pub command: Command,
    pub origin: Origin,
    pub processes: Vec<Process>,
    /// What could not be traced or read, as sentences.
    pub gaps: Vec<String>,
    /// The same, for parts of the trace in which a GPU library could have been loaded. Any of them rules out `ok`.
    pub lost: Vec<String>,
    /// The programs among those, by why they were not traced.
    pub untraced: Vec<profiler::Untraced>,
    /// Shortly before the program ended, gpuwhy got a signal by which a user or a scheduler ends a job.
    pub asked_to_end: bool,
    pub profilers: Vec<profiler::Profiling>,
    pub static_programs: Vec<StaticProgram>,
    pub setups: Vec<Setup>,
    pub debuggers: Vec<Debugger>,
    /// The running debugger was told, on its command line, to follow children.
    pub follows_children: bool,
    pub host: Option<Host>,
    /// Only a recording or a Markdown report has one.
    pub description: Option<Description>,
    /// The GPU libraries on the machine, when it was searched for them.
    pub installed: Option<Vec<File>>,
    #[serde(skip_serializing_if = "is_default")]
    pub software: software::Software,
    pub transcripts: Vec<Transcript>,
    pub probe: Option<Probe>,
    pub device_code: Option<device_code::DeviceCode>,
    pub packages: Option<package::Packages>,
    /// What `--fix` changed, when it was asked for.
    pub corrections: Option<Vec<String>>,
    /// The flags of `run` that a second run needs to see the same, with their values.
    pub flags_to_repeat: Vec<String>,
    pub keep: Option<fix::Keep>,
    /// The fixes that were tried on the models.
    pub trials: Vec<fix::Trial>,
    /// The package that installed a file, by its real path.
    pub owners: BTreeMap<String, String>,
    /// The callers in findings that were written in Rust.
    pub rust_callers: Vec<String>,
}

impl Snapshot {
    pub fn programs(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(|process| process.is_judged())
    }

    pub fn numbered_programs(&self) -> impl Iterator<Item = (ProcessId, &Process)> {
        let numbered = self.processes.iter().enumerate().map(|(index, process)| (ProcessId(index), process));
        numbered.filter(|(_, process)| process.is_judged())
    }

    pub fn process(&self, id: ProcessId) -> Option<&Process> {
        self.processes.get(id.0)
    }

    pub fn process_of(&self, setup: &Setup) -> Option<&Process> {
        self.process(setup.process?)
    }

    /// Its own origin, then each other host that a process ran on.
    pub fn origins(&self) -> Vec<Origin> {
        let hosts: BTreeSet<_> =
            self.processes.iter().map(|it| &it.host).filter(|it| **it != self.origin.host).collect();
        let others = hosts.into_iter().map(|host| Origin { host: host.clone(), ..Origin::default() });
        [self.origin.clone()].into_iter().chain(others).collect()
    }

    pub fn debugger(&self, vendor: Vendor) -> Option<&Debugger> {
        self.debuggers.iter().find(|debugger| debugger.vendor == vendor)
    }

    pub fn dbgapi(&self) -> Option<&Dbgapi> {
        self.debugger(Vendor::Amd)?.dbgapi.as_ref()
    }

    pub fn nvidia_architectures(&self) -> Option<Vec<(u32, u32)>> {
        self.host.as_ref()?.nvidia.architectures.clone()
    }

    /// Whether the program is judged for a profiler, and not for a debugger.
    pub fn is_profiled(&self) -> bool {
        let was_started_by_one = self.profilers.iter().any(|tool| !tool.profiler.is_in_process());
        !self.profilers.is_empty() && !self.is_under_debugger() && (was_started_by_one || !self.wants_debugger())
    }

    /// Whether a debugger is in use or was named, and not just found.
    pub fn wants_debugger(&self) -> bool {
        self.is_under_debugger() || self.debuggers.iter().any(|debugger| debugger.is_chosen == Some(true))
    }

    pub fn is_under_debugger(&self) -> bool {
        let is_held = |process: &Process| process.live.as_ref().is_some_and(|live| live.armed.known().is_some());
        self.probe.is_some() || self.processes.iter().any(|process| process.role == Role::Debugger || is_held(process))
    }

    /// The name of the tool that has to find the vendor's runtime.
    pub fn observer(&self, vendor: Vendor) -> &'static str {
        let tool = self.profilers.iter().find(|tool| tool.profiler.row().vendor == vendor && self.is_profiled());
        tool.map_or(vendor.debugger(), |tool| tool.profiler.name())
    }

    pub fn setups_of(&self, vendor: Vendor) -> impl Iterator<Item = &Setup> {
        self.setups.iter().filter(move |setup| setup.vendor == vendor)
    }

    pub fn uses(&self, vendor: Vendor) -> bool {
        self.setups_of(vendor).next().is_some()
    }
}
