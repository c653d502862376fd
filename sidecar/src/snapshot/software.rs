//! What the package managers' records say of the frameworks and GPU libraries in use.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::catalogue::Vendor;

/// Those that a program loaded or, for `doctor`, those of the active Python or conda environment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Software {
    pub frameworks: Vec<FrameworkBuild>,
    pub wheel_files: Vec<WheelFile>,
}

/// One install of a framework.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FrameworkBuild {
    pub name: String,
    /// The real path of its core library.
    pub core: String,
    /// Its libraries for GPUs. A CPU build has none.
    pub gpu_libraries: Vec<(Vendor, String)>,
    /// The major release of CUDA that they were built with.
    pub cuda: Option<u32>,
}

/// A GPU library, or a framework's core, that pip installed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct WheelFile {
    pub path: String,
    /// The wheel whose copy is on disk, where the file's size tells.
    pub on_disk: Option<Wheel>,
    /// Each wheel that lists the file. Those with the same contents count as one.
    pub owners: Vec<Wheel>,
    /// Each wheel that requires one exact version of an owner, and what it requires.
    pub pins: Vec<(Wheel, Wheel)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Wheel {
    /// In lower case, with hyphens.
    pub name: String,
    pub version: String,
}

impl fmt::Display for Wheel {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.name, self.version)
    }
}

impl Software {
    /// The wheel that the file at `real_path` came from.
    pub fn wheel_of(&self, real_path: &str) -> Option<&Wheel> {
        self.wheel_files.iter().find(|file| file.path == real_path)?.on_disk.as_ref()
    }
}
