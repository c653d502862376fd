//! One program image, and every library that it asked for.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::stack::Stack;
use super::start::{RuntimeStart, StartContext};
use super::upgrade::DriverStart;
use super::{Env, Fact, Failure, File, Found, LoadId, Lookup, Nature, ProcessId, Snapshot, is_default};
use crate::catalogue::libraries::classify;
use crate::catalogue::{Family, Vendor, launchers};
use crate::text::base_name;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Process {
    pub pid: u32,
    pub ppid: u32,
    pub host: String,
    pub pid_ns: Option<u64>,
    pub argv: Vec<String>,
    pub exe: String,
    pub cwd: String,
    pub role: Role,
    pub basis: Basis,
    /// It began by `fork`, with its parent's libraries.
    pub forked: bool,
    /// It is a framework's compiler. Its arguments say so, and redaction removes those.
    #[serde(skip_serializing_if = "is_default")]
    pub only_compiles: bool,
    /// It called `prctl(PR_SET_DUMPABLE, 0)`, and did not take that back.
    #[serde(skip_serializing_if = "is_default")]
    pub is_undumpable: bool,
    pub ending: Ending,
    /// The real path of the file whose code raised the fatal signal, where the kernel's log says.
    #[serde(skip_serializing_if = "is_default")]
    pub crashed_in: Option<String>,
    /// As it was at `exec`, which is when the loader reads it.
    pub env: Env,
    /// Later sets of variables, each with the number of loads that came before it.
    pub env_changes: Vec<(LoadId, Env)>,
    pub loads: Vec<Load>,
    /// Only for [`super::upgrade`].
    #[serde(rename = "driver_start", skip_serializing)]
    pub old_driver_start: Option<DriverStart>,
    /// `None` where starts could not be seen.
    pub starts: Option<Vec<RuntimeStart>>,
    #[serde(rename = "circumstances", skip_serializing_if = "is_default")]
    pub start_context: StartContext,
    pub open_request: Option<OpenRequest>,
    /// The loads that mapped a copy of LLVM. They are looked for only in a process that crashed.
    pub llvm_copies: Vec<LoadId>,
    /// A function that the process needs and no library has. Lazy binding kills it at the first call.
    pub unbound: Option<Failure>,
    /// Other GPU libraries in the directories of those that it loaded.
    pub neighbours: Vec<File>,
    /// Its files cannot be read from where it was judged.
    pub files_unseen: bool,
    /// The tools that its first variables name, and that are not there.
    #[serde(skip_serializing_if = "is_default")]
    pub missing_tools: Vec<String>,
    /// Whether its HSA runtime links rocprofiler-register. It is looked at only for a user of the ROCprofiler SDK.
    pub runtime_registers: Option<bool>,
    pub live: Option<Live>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// What the user, or the debugger, started.
    #[default]
    Program,
    Child,
    /// A forked child that did nothing with the GPU that its parent had not done.
    #[serde(rename = "echo")]
    IdleFork,
    Debugger,
    /// The program that the CUDA debugger's back end starts.
    Helper,
    /// A profiler's own program.
    Profiler,
}

/// Where the list of loads comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    #[default]
    Traced,
    /// The link map of a live process: what is loaded now, in order, but not what failed or left.
    LinkMap,
    /// Its memory maps alone: real paths, in no useful order.
    Maps,
    /// The model alone, for a program that died before the shim started.
    Predicted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It may still be running.
    #[default]
    Unknown,
    /// It called `exit` or `exec`.
    Orderly,
    /// It is gone, and called neither.
    Abrupt,
    Status(i32),
    Signal(i32),
}

impl Ending {
    pub fn status(self) -> Option<i32> {
        if let Self::Status(status) = self { Some(status) } else { None }
    }

    pub fn signal(self) -> Option<i32> {
        if let Self::Signal(signal) = self { Some(signal) } else { None }
    }
}

/// The innermost request that had not been seen to return when the log ended.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OpenRequest {
    pub load: LoadId,
    /// The last library of that request whose constructors were seen to begin. Those of the library that was asked
    /// for run last, so any other shows that the request never returned.
    pub initialising: Option<LoadId>,
}

/// What only a running process shows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Live {
    /// The pid and name of whoever traces it.
    pub tracer: Option<(u32, String)>,
    /// The load that mapped the copy of the CUDA driver which cuda-gdb has armed.
    pub armed: Fact<LoadId>,
    /// The GPU libraries whose files were deleted or replaced after they were loaded.
    pub deleted: Vec<String>,
    /// Why not even its libraries can be seen.
    pub hidden: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum How {
    #[default]
    Needed,
    Preload,
    Dlopen,
    Dlmopen,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Load {
    pub requested: String,
    pub how: How,
    #[serde(skip_serializing_if = "is_default")]
    pub flags: i64,
    pub caller: Option<String>,
    /// The load that mapped the caller.
    #[serde(skip_serializing_if = "is_default")]
    pub caller_load: Option<LoadId>,
    /// `None` when the outcome was never seen.
    pub ok: Option<bool>,
    pub found: Option<Found>,
    /// The load that mapped the file: this one, or an earlier one.
    pub mapping: Option<LoadId>,
    /// What `dlerror` told the program.
    #[serde(skip_serializing_if = "is_default")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<Box<Failure>>,
    /// For a GPU library: what `dlsym` did not find in it, where the program read `dlerror` then.
    #[serde(skip_serializing_if = "is_default")]
    pub missing_symbols: Vec<String>,
    /// For a GPU library: where each link from its name to its file leads.
    #[serde(skip_serializing_if = "is_default")]
    pub links: Vec<String>,
    /// Other copies that the same search would have reached.
    #[serde(skip_serializing_if = "is_default")]
    pub lost: Vec<Found>,
    /// For a request by an unversioned name: what the library's SONAME would have got.
    #[serde(skip_serializing_if = "is_default")]
    pub by_soname: Option<Box<Lookup>>,
    /// The name that `--fix` passed to the loader instead.
    #[serde(skip_serializing_if = "is_default")]
    pub redirected: Option<String>,
    /// How many more times the same request was made.
    #[serde(skip_serializing_if = "is_default")]
    pub repeats: u64,
    /// It was there at `fork`, or when the process was inspected: nobody saw the request.
    #[serde(skip_serializing_if = "is_default")]
    pub unwitnessed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub closed: bool,
    /// How many loads came before the mapping went away.
    #[serde(skip_serializing_if = "is_default")]
    pub unloaded_after: Option<LoadId>,
    /// Whether `--fix` would have changed this load. `None` for a load that it never looks at.
    #[serde(skip_serializing_if = "is_default")]
    pub correctable: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub stack: Option<Box<Stack>>,
    /// The number of its request in the log, or 0. Unlike its place, that stays when repeated cycles are left out.
    #[serde(skip)]
    pub seq: u64,
}

impl Load {
    /// The name that the loader was given.
    pub fn name(&self) -> &str {
        self.redirected.as_ref().unwrap_or(&self.requested)
    }

    /// What it got, or else what its name asks for.
    pub fn family(&self) -> Option<Family> {
        match &self.found {
            Some(found) => found.file.family(),
            None => {
                self.failure.as_ref().and_then(|failure| failure.family).or_else(|| classify(&self.requested).family())
            }
        }
    }

    /// The vendor of the GPU library that it got, or that it failed to get.
    pub fn vendor(&self) -> Option<Vendor> {
        self.family().map(Family::vendor).or_else(|| self.failure.as_ref()?.vendor())
    }

    /// For a request by an unversioned name: the file that the SONAME would have got.
    pub fn found_by_soname(&self) -> Option<&Found> {
        self.by_soname.as_deref()?.as_ref().ok()
    }

    pub fn has_flag(&self, flag: i32) -> bool {
        self.flags & i64::from(flag) != 0
    }

    pub fn is_at_run_time(&self) -> bool {
        matches!(self.how, How::Dlopen | How::Dlmopen)
    }
}

/// A load that brought a file into the process.
#[derive(Clone, Copy)]
pub struct Mapping<'a> {
    pub id: LoadId,
    pub load: &'a Load,
    pub found: &'a Found,
}

impl Mapping<'_> {
    pub fn is_mapped_at(&self, moment: LoadId) -> bool {
        self.id <= moment && self.load.unloaded_after.is_none_or(|gone| moment < gone)
    }
}

impl Process {
    pub fn name(&self) -> &str {
        // A title that a program gave itself may hold its arguments.
        let is_title = |name: &str| name.contains(' ');
        base_name(self.argv.first().filter(|name| !name.is_empty() && !is_title(name)).unwrap_or(&self.exe))
    }

    pub fn label(&self) -> String {
        format!("{} (pid {})", self.name(), self.pid)
    }

    pub fn load(&self, id: LoadId) -> Option<&Load> {
        self.loads.get(id.0)
    }

    pub fn numbered_loads(&self) -> impl DoubleEndedIterator<Item = (LoadId, &Load)> {
        self.loads.iter().enumerate().map(|(index, load)| (LoadId(index), load))
    }

    /// The present moment, while loads are still being added.
    pub fn next_load(&self) -> LoadId {
        LoadId(self.loads.len())
    }

    pub fn mappings(&self) -> impl Iterator<Item = Mapping<'_>> {
        let mapped = self.numbered_loads().filter(|(id, load)| load.mapping == Some(*id));
        mapped.filter_map(|(id, load)| Some(Mapping { id, load, found: load.found.as_ref()? }))
    }

    /// The GPU libraries that it mapped, each once.
    pub fn families(&self) -> BTreeSet<Family> {
        self.mappings().filter_map(|mapping| mapping.found.file.family()).collect()
    }

    pub fn mappings_of(&self, family: Family) -> impl Iterator<Item = Mapping<'_>> {
        self.mappings().filter(move |mapping| mapping.found.file.family() == Some(family))
    }

    /// The copies of a library that are not stubs.
    pub fn copies_of(&self, family: Family) -> impl Iterator<Item = Mapping<'_>> {
        self.mappings_of(family).filter(|mapping| !mapping.found.file.is_stub())
    }

    /// Each start of a runtime that was seen: the copy, and the moment.
    pub fn started_copies(&self) -> Vec<(LoadId, LoadId)> {
        self.starts.iter().flatten().map(|start| (start.copy, start.after)).collect()
    }

    /// The first `cuInit`, which is where cuda-gdb hooks the driver.
    pub fn driver_start(&self) -> Option<&RuntimeStart> {
        self.starts_of(Vendor::Nvidia).next()
    }

    pub fn has_started(&self, vendor: Vendor) -> bool {
        let starts = self.started_copies();
        self.copies_of(vendor.runtime()).any(|copy| starts.iter().any(|(started, _)| *started == copy.id))
    }

    /// The copy that was started, or else the first.
    pub fn copy_in_use(&self, family: Family) -> Option<Mapping<'_>> {
        let started = self.started_copies();
        self.copies_of(family).min_by_key(|copy| started.iter().all(|(id, _)| *id != copy.id))
    }

    /// Whether it loaded a GPU library, or tried to.
    pub fn asks_for_gpu(&self) -> bool {
        self.loads.iter().any(|load| load.vendor().is_some())
    }

    pub fn runtimes(&self) -> impl Iterator<Item = Family> {
        self.mappings().filter_map(|mapping| mapping.found.file.family()).filter(|family| family.is_runtime())
    }

    /// Whether it is known to use a runtime only to ask about the GPUs.
    pub fn launches_no_kernel(&self) -> bool {
        self.only_compiles || launchers::only_lists_gpus(base_name(&self.exe))
    }

    /// A debugger and its helpers load GPU libraries for reasons of their own.
    pub fn is_judged(&self) -> bool {
        matches!(self.role, Role::Program | Role::Child)
    }

    pub fn why_hidden(&self) -> Option<&str> {
        self.live.as_ref()?.hidden.as_deref()
    }

    /// A sentence, if it asked for a GPU and was judged without its files.
    pub fn why_files_are_unseen(&self) -> Option<String> {
        let has_unread = self.mappings().any(|mapping| mapping.found.file.nature() == Some(Nature::Unread));
        (self.basis == Basis::Traced && self.asks_for_gpu() && (self.files_unseen || has_unread)).then(|| {
            format!(
                "the files of {} on {} cannot be read here; it is judged by what the shim recorded",
                self.exe, self.host
            )
        })
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.ending, Ending::Abrupt | Ending::Signal(_) | Ending::Status(1..))
    }

    pub fn env_at(&self, moment: LoadId) -> &Env {
        let change = self.env_changes.iter().rfind(|(after, _)| *after <= moment);
        change.map_or(&self.env, |(_, env)| env)
    }

    /// The load `id`, then the one that mapped its caller, and so on.
    pub fn ancestry(&self, id: LoadId) -> impl Iterator<Item = &Load> {
        let earlier = |id: &LoadId| self.load(*id)?.caller_load.filter(|caller| caller < id);
        std::iter::successors(Some(id), earlier).filter_map(|id| self.load(id))
    }
}

impl Snapshot {
    /// Whether the user's program failed. One that was asked to end has not.
    pub fn program_failed(&self) -> bool {
        self.programs().any(|it| it.role == Role::Program && it.has_failed() && !self.was_asked_to_end(it))
    }

    pub fn was_asked_to_end(&self, process: &Process) -> bool {
        const REQUESTS: [i32; 4] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT];
        match process.ending {
            Ending::Signal(signal) if signal != libc::SIGKILL => REQUESTS.contains(&signal),
            // Launchers answer a request with any status, and kill the workers that are slow to go.
            _ if self.asked_to_end => true,
            // A debugger that quits kills its program.
            Ending::Signal(_) | Ending::Abrupt => {
                self.processes.iter().any(|other| other.role == Role::Debugger && other.pid == process.ppid)
            }
            // A shell gives its child's signal as a status.
            Ending::Status(status) => REQUESTS.iter().any(|signal| {
                status == 128 + signal && self.processes.iter().any(|other| other.ending == Ending::Signal(*signal))
            }),
            Ending::Unknown | Ending::Orderly => false,
        }
    }
}

impl Index<LoadId> for Vec<Load> {
    type Output = Load;

    fn index(&self, id: LoadId) -> &Load {
        &self[id.0]
    }
}

impl IndexMut<LoadId> for Vec<Load> {
    fn index_mut(&mut self, id: LoadId) -> &mut Load {
        &mut self[id.0]
    }
}

impl Index<ProcessId> for Vec<Process> {
    type Output = Process;

    fn index(&self, id: ProcessId) -> &Process {
        &self[id.0]
    }
}

impl IndexMut<ProcessId> for Vec<Process> {
    fn index_mut(&mut self, id: ProcessId) -> &mut Process {
        &mut self[id.0]
    }
}

/// A program that was started, is statically linked with musl, and so cannot open the GPU libraries that it names.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct StaticProgram {
    pub path: String,
    pub names: Vec<String>,
}
