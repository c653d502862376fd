//! A debugger, as its files describe it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Failure, Found, Process, Role, Snapshot};
use crate::catalogue::amd::{self, Era};
use crate::catalogue::{Family, Vendor, targets};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Debugger {
    pub vendor: Vendor,
    /// What the user would type: a program, a wrapper script, or a dbgapi library.
    pub path: String,
    /// The program behind any wrapper.
    pub program: Option<String>,
    pub version: Option<String>,
    pub dbgapi: Option<Dbgapi>,
    /// The dbgapi in the debugger's own install, when the loader gives it another.
    pub own_dbgapi: Option<Found>,
    /// Where its own search path finds the libraries that dbgapi needs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dbgapi_dirs: Vec<String>,
    /// The AMD targets whose code objects gdb itself can read. Empty where its file does not say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gdb_targets: Vec<String>,
    pub fault: Option<Fault>,
    /// Whether the user named it or ran it, and gpuwhy did not just find it. `None` in recordings that do not say.
    #[serde(default)]
    pub is_chosen: Option<bool>,
    /// The vendor's other debuggers on the machine that would start.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub alternatives: Vec<Debugger>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Dbgapi {
    pub found: Found,
    pub era: Era,
    /// The base name that a first-era dbgapi waits for.
    pub watches: Option<String>,
    /// What the library said when it was asked; this beats the tables.
    pub answer: Option<DbgapiAnswer>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DbgapiAnswer {
    pub version: String,
    /// Each target that it was asked about, and whether it has it.
    pub targets: Vec<(String, bool)>,
    /// It has no target that is not listed. Older recordings asked about a few only.
    #[serde(default)]
    pub lists_every_target: bool,
    /// The runtimes that it accepts. Early releases cannot be asked that.
    #[serde(default)]
    pub r_versions: Option<Vec<u32>>,
}

/// Who started whom. It is made once, so that a question about one process does not go through all the others.
pub struct ProcessTree<'a> {
    /// Each pid's images, in the order of their starts.
    images: HashMap<(&'a str, u32), Vec<&'a Process>>,
    first_children: HashMap<u32, u32>,
    debuggers: HashMap<u32, &'a Process>,
}

impl<'a> ProcessTree<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let mut tree = Self { images: HashMap::new(), first_children: HashMap::new(), debuggers: HashMap::new() };
        for process in &snapshot.processes {
            tree.images.entry((&process.host, process.pid)).or_default().push(process);
            tree.first_children.entry(process.ppid).or_insert(process.pid);
            if process.role == Role::Debugger {
                tree.debuggers.entry(process.pid).or_insert(process);
            }
        }
        tree
    }

    /// The process that started `process`, as it was at that moment.
    pub fn parent_of(&self, process: &'a Process) -> Option<&'a Process> {
        let images = self.images.get(&(process.host.as_str(), process.ppid))?;
        // They lie in one array, in order.
        let earlier = images.partition_point(|image| std::ptr::from_ref(*image) < std::ptr::from_ref(process));
        images.get(earlier.saturating_sub(1)).copied()
    }

    pub fn is_first_child(&self, process: &Process) -> bool {
        self.first_children.get(&process.ppid) == Some(&process.pid)
    }

    /// The running gdb that traces `process`, or below which it was started.
    pub fn debugger_of(&self, process: &'a Process) -> Option<&'a Process> {
        const DEEPEST_FAMILY: usize = 64;
        let live_tracer = process.live.as_ref().and_then(|live| live.tracer.as_ref()).map(|(pid, _)| *pid);
        let tracer = live_tracer.or(process.start_context.tracer).and_then(|pid| self.debuggers.get(&pid).copied());
        let ancestors = std::iter::successors(self.parent_of(process), |child| self.parent_of(child));
        tracer.or_else(|| ancestors.take(DEEPEST_FAMILY).find(|ancestor| ancestor.role == Role::Debugger))
    }
}

impl Dbgapi {
    pub fn version(&self) -> Option<&str> {
        self.answer.as_ref().map(|answer| answer.version.as_str()).or(self.found.file.version())
    }

    /// `None` when neither the library nor the tables say.
    pub fn supports(&self, target: &str) -> Option<bool> {
        let answered = self.answer.as_ref().and_then(|answer| answer.supports(target));
        answered.or_else(|| targets::dbgapi_knows(self.version()?, target))
    }

    /// In rising order. `None` when neither the library nor the tables say.
    pub fn accepted_r_versions(&self) -> Option<Vec<u32>> {
        let answered = self.answer.as_ref().and_then(|answer| answer.r_versions.clone());
        answered.or_else(|| Some(amd::accepted_r_versions(self.version()?, self.era)?.collect()))
    }
}

impl DbgapiAnswer {
    fn supports(&self, target: &str) -> Option<bool> {
        match self.targets.iter().find(|(name, _)| name == target) {
            Some((_, has_it)) => Some(*has_it),
            // A code object whose number gpuwhy cannot name may still be for one of them.
            None => (self.lists_every_target && target.starts_with("gfx")).then_some(false),
        }
    }
}

impl Debugger {
    /// Upstream gdb lags behind the dbgapi that it is built with.
    pub fn cannot_read(&self, target: &str) -> bool {
        !self.gdb_targets.is_empty() && !self.gdb_targets.iter().any(|known| known == target)
    }

    /// Why it will not start, when its dbgapi lacks a function or a version that it was built with.
    pub fn dbgapi_failure(&self) -> Option<&Failure> {
        let Some(Fault::WillNotLoad(failure)) = &self.fault else { return None };
        (failure.cause.provider()?.found.file.family() == Some(Family::Dbgapi)).then_some(failure)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    DanglingLink {
        path: String,
        target: String,
    },
    /// A wrapper script, and the program that it runs.
    TargetGone {
        script: String,
        target: String,
    },
    /// `why` completes a sentence that begins with the path.
    CannotRun {
        path: String,
        why: String,
    },
    WillNotLoad(Box<Failure>),
    /// A gdb that lacks this vendor's support.
    PlainGdb,
    /// A wrapper script whose target cannot be worked out without running it.
    Opaque,
}
