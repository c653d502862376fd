//! What one program gets from one vendor. `doctor` fills it in for a program that would start now.

use serde::{Deserialize, Serialize};

use super::start::Answer;
use super::{Env, Fact, File, Found, LoadId, Lookup, ProcessId};
use crate::catalogue::Vendor;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Setup {
    pub vendor: Vendor,
    pub process: Option<ProcessId>,
    /// The variables when the runtime started.
    pub env: Env,
    /// The HSA runtime or the CUDA driver in use.
    pub runtime: Option<Found>,
    /// The CUDA runtime library in use.
    pub toolkit: Option<File>,
    /// What the CUDA driver will get when a debugger makes it open the back end.
    pub backend: Option<Lookup>,
    /// What the back end's helper program will get when it opens the driver by its SONAME.
    pub helper_driver: Option<Lookup>,
    #[serde(default)]
    pub temp_dir: Fact<Directory>,
    /// Where that one cannot hold a program: one that can.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub better_temp_dir: Option<String>,
    /// The directories that a tracer's settings name, by variable.
    #[serde(default)]
    pub output_dirs: Vec<(String, Fact<Directory>)>,
    #[serde(default)]
    pub injections: Vec<Injection>,
    /// What the runtime did when a child of gpuwhy started it.
    pub answer: Option<Answer>,
    /// On WSL: the runtime knows only the Linux driver's device.
    #[serde(default)]
    pub is_linux_build: bool,
    /// It is looked for only where there is a cuda-gdb.
    #[serde(default)]
    pub shadow: Fact<Shadow>,
}

/// A file that cuda-gdb takes for the CUDA driver, because it defines the driver's debugger symbol and came first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Shadow {
    pub path: String,
    /// `None` for the program's own file.
    pub load: Option<LoadId>,
}

impl Setup {
    /// One of which nothing is known but the variables.
    pub fn new(vendor: Vendor, env: Env) -> Self {
        Self {
            vendor,
            process: None,
            env,
            runtime: None,
            toolkit: None,
            backend: None,
            helper_driver: None,
            temp_dir: Fact::Absent,
            better_temp_dir: None,
            output_dirs: Vec::new(),
            injections: Vec::new(),
            answer: None,
            shadow: Fact::NotRecorded,
            is_linux_build: false,
        }
    }
}

/// A directory that something is going to write to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Directory {
    pub path: String,
    pub exists: bool,
    /// Why nothing can be made in it or, when it does not exist, in the nearest directory above.
    pub unwritable: Option<String>,
    pub noexec: bool,
}

impl Directory {
    pub fn can_hold_a_program(&self) -> bool {
        self.exists && self.unwritable.is_none() && !self.noexec
    }
}

/// One library that a variable tells the runtime to load.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Injection {
    pub variable: String,
    pub name: String,
    /// `None` when the program's files cannot be read.
    pub lookup: Option<Lookup>,
    pub has_entry_point: bool,
}
