//! What a debugger, a profiler or a program said.

use serde::{Deserialize, Serialize};

use super::ProcessId;
use crate::catalogue::Vendor;
use crate::catalogue::libraries::classify;
use crate::catalogue::messages::line::Tone;

/// Where a transcript's text came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// A file that was given to `log`, or the debugger under `probe`.
    #[default]
    Log,
    /// What the traced program printed.
    Output,
    /// The error log of the CUDA driver or of HIP, in a traced process.
    Runtime { vendor: Vendor, process: Option<ProcessId> },
}

/// The known messages in one log.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Transcript {
    pub name: String,
    pub source: Source,
    pub lines: u64,
    /// In the order of their first lines.
    pub sightings: Vec<Sighting>,
    /// The same for each debugging session, if the log holds several. Sessions that are alike are one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sessions: Vec<Vec<Sighting>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Sighting {
    /// The `id` of a known message.
    pub message: String,
    /// The first few lines that hold it, counted from 1.
    pub lines: Vec<u64>,
    pub last_line: u64,
    pub count: u64,
    /// The part of the first that matters.
    pub text: String,
    /// For a failed load, the library. Each has a sighting of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    /// What else the line names: a status, a target, a tool, a device node, a symbol or a value. Each has its own too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The function that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// Why, in the words of the runtime's log.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whose words the line has, for a message of no one vendor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vendor: Option<Vendor>,
    /// How the program presented it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tone: Option<Tone>,
}

impl Sighting {
    /// What its lines have in common.
    pub fn key(&self) -> (&str, [Option<&str>; 3], Option<Tone>) {
        (&self.message, [&self.library, &self.subject, &self.call].map(Option::as_deref), self.tone)
    }

    /// That of the library that it names, or else of its words.
    pub fn vendor(&self) -> Option<Vendor> {
        self.library.as_deref().and_then(|name| classify(name).vendor()).or(self.vendor)
    }

    /// "line 7", or "lines 7, 9 and 2 more".
    pub fn place(&self) -> String {
        let numbers = self.lines.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
        match self.count.saturating_sub(self.lines.len() as u64) {
            0 if self.count == 1 => format!("line {numbers}"),
            0 => format!("lines {numbers}"),
            more => format!("lines {numbers} and {more} more"),
        }
    }
}

impl Transcript {
    pub fn sighting(&self, message: &str) -> Option<&Sighting> {
        self.sightings.iter().find(|sighting| sighting.message == message)
    }

    pub fn has(&self, message: &str) -> bool {
        self.sighting(message).is_some()
    }

    /// Whether `message` is there, with no `other` after it.
    pub fn has_after_all(&self, message: &str, other: &str) -> bool {
        let last_line = |message| self.sighting(message).map(|sighting| sighting.last_line);
        last_line(message) > last_line(other)
    }

    /// Each session as a log of its own.
    pub fn split(&self) -> Vec<Self> {
        if self.sessions.is_empty() {
            return vec![self.clone()];
        }
        let alone = |sightings: &Vec<Sighting>| Self {
            name: self.name.clone(),
            source: self.source,
            lines: self.lines,
            sightings: sightings.clone(),
            sessions: Vec::new(),
        };
        self.sessions.iter().map(alone).collect()
    }
}

/// One run of a real debugger. What it said is the snapshot's first transcript.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Probe {
    pub vendor: Vendor,
    /// The debugger's path. With none installed, the program ran alone.
    pub debugger: Option<String>,
    /// Whether a program with no search path of its own would get a real CUDA driver, or ROCm is installed.
    pub machine_has_driver: bool,
    /// The seconds that it was given, when they ran out.
    pub timed_out_after: Option<f64>,
    /// The signal that killed the debugger.
    pub crashed: Option<i32>,
    /// The debugger saw a code object, or a launch, of the program's own.
    #[serde(default)]
    pub has_seen_code: bool,
    /// How the program failed before the probe had its answer, as in "ended with status 1".
    pub program_failure: Option<String>,
    pub kernel: Option<KernelSearch>,
}

/// What became of the breakpoint of `--kernel`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct KernelSearch {
    pub name: String,
    pub breakpoint: Breakpoint,
    /// Of the kernels that were loaded (rocgdb) or launched (cuda-gdb).
    pub nearest: Option<String>,
    pub kernel_count: usize,
    pub first_kernels: Vec<String>,
}

/// The best of a breakpoint's locations. The last two are in a kernel: resolved by rocgdb, or hit under cuda-gdb.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Breakpoint {
    Pending,
    OnHost,
    WithoutLines,
    WithLines,
}

impl Breakpoint {
    pub fn in_kernel(has_lines: bool) -> Self {
        if has_lines { Self::WithLines } else { Self::WithoutLines }
    }

    pub fn is_in_kernel(self) -> bool {
        self >= Self::WithoutLines
    }
}
