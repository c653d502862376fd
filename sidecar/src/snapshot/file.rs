//! Library files, and how the loader came to one.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::catalogue::families::version_suffix;
use crate::catalogue::libraries::{Library, classify};
use crate::catalogue::{Family, numbers};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct File {
    pub real_path: String,
    pub device: u64,
    pub inode: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub build_id: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub soname: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub gpu: Option<Box<Gpu>>,
}

/// What a GPU library is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Gpu {
    pub family: Family,
    #[serde(default)]
    pub nature: Nature,
    pub version: Option<String>,
    /// The HSA runtime's debugger interface.
    pub r_version: Option<u32>,
    /// The kernel module branches that a forward-compatible CUDA driver accepts.
    #[serde(default)]
    pub kernel_branches: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Nature {
    #[default]
    Real,
    /// Made to link against; it drives no GPU.
    Stub,
    /// Offers the driver's calls without its debugger interface, as translation layers do.
    Layer,
    /// The file could not be read, so only its name speaks for it.
    Unread,
}

impl Gpu {
    pub fn new(family: Family, nature: Nature) -> Self {
        Self { family, nature, version: None, r_version: None, kernel_branches: Vec::new() }
    }
}

impl File {
    pub fn is_same(&self, other: &Self) -> bool {
        (self.device, self.inode) == (other.device, other.inode)
            && (self.inode != 0 || self.real_path == other.real_path)
    }

    /// The same file, or a copy of it.
    pub fn is_same_build(&self, other: &Self) -> bool {
        self.is_same(other) || (self.build_id.is_some() && self.build_id == other.build_id)
    }

    /// Whether no SONAME says that code built for one cannot use the other.
    pub fn is_interchangeable_with(&self, other: &Self) -> bool {
        let major = |file: &Self| numbers(version_suffix(file.soname.as_ref()?)?).first().copied();
        major(self).zip(major(other)).is_none_or(|(own, others)| own == others)
    }

    pub fn family(&self) -> Option<Family> {
        self.gpu.as_ref().map(|gpu| gpu.family)
    }

    /// Its row in the catalogue. One that has exports is known by those alone, and any other by its SONAME.
    pub fn library(&self) -> Option<&'static Library> {
        if let Some(family) = self.family() {
            return Some(family.library());
        }
        classify(self.soname.as_ref().unwrap_or(&self.real_path)).library().filter(|row| row.exports.is_none())
    }

    /// Its version, where the file tells more than the SONAME's number.
    pub fn release(&self) -> Option<&str> {
        self.version().or(version_suffix(&self.real_path)).filter(|version| numbers(version).len() > 1)
    }

    pub fn title(&self) -> Option<&'static str> {
        self.family().map(|family| if self.is_stub() { "CUDA link stub" } else { family.title() })
    }

    pub fn nature(&self) -> Option<Nature> {
        self.gpu.as_ref().map(|gpu| gpu.nature)
    }

    pub fn is_stub(&self) -> bool {
        self.nature() == Some(Nature::Stub)
    }

    pub fn version(&self) -> Option<&str> {
        self.gpu.as_ref()?.version.as_deref()
    }
}

/// A line of `ld.so.conf`, or of a file that it includes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ConfEntry {
    pub dir: String,
    pub file: String,
}

/// What led the loader to a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Path,
    LibraryPath {
        entry: String,
    },
    Rpath {
        of: String,
        entry: String,
    },
    Runpath {
        of: String,
        entry: String,
    },
    Cache {
        conf: Option<ConfEntry>,
    },
    PathFile {
        file: String,
        entry: String,
    },
    DefaultDir {
        dir: String,
    },
    AlreadyLoaded {
        name: String,
    },
    /// The loader's own file.
    Interpreter,
    /// Seen, but not where the model of the loader looks.
    #[default]
    Unknown,
}

impl Via {
    /// Whether the system supplies the file, as against the program or its environment.
    pub fn is_the_systems(&self) -> bool {
        matches!(self, Self::Cache { .. } | Self::PathFile { .. } | Self::DefaultDir { .. } | Self::Interpreter)
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::LibraryPath { .. } => "LD_LIBRARY_PATH",
            Self::Rpath { .. } => "RPATH",
            Self::Runpath { .. } => "RUNPATH",
            Self::Cache { .. } => "ld.so.cache",
            Self::PathFile { .. } => "musl path file",
            Self::DefaultDir { .. } => "default folder",
            Self::AlreadyLoaded { .. } => "already loaded",
            Self::Interpreter => "program interpreter",
            Self::Unknown => "unknown",
        }
    }
}

impl fmt::Display for Via {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind = self.kind();
        match self {
            Self::LibraryPath { entry } if entry.is_empty() => {
                write!(out, "an empty {kind} entry (the working directory)")
            }
            Self::LibraryPath { entry } => write!(out, "{kind} entry {entry}"),
            Self::Rpath { of, entry } | Self::Runpath { of, entry } => write!(out, "{kind} entry {entry} of {of}"),
            Self::Cache { conf: Some(conf) } => write!(out, "{kind} ({} in {})", conf.dir, conf.file),
            Self::PathFile { file, entry } => write!(out, "entry {entry} of {file}"),
            Self::DefaultDir { dir } => write!(out, "{kind} {dir}"),
            Self::AlreadyLoaded { name } => write!(out, "{kind} as {name}"),
            Self::Path => out.write_str("its path"),
            Self::Unknown => out.write_str("an unknown route"),
            Self::Cache { conf: None } | Self::Interpreter => out.write_str(kind),
        }
    }
}

/// A file under the name that the link map has, or would have, for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Found {
    pub path: String,
    pub file: File,
    pub via: Via,
}

impl Found {
    /// Whether its caller ships it under this very name, as PyTorch's wheels ship ROCm. No other build is meant then.
    pub fn is_bundled(&self) -> bool {
        let is_own_name = crate::text::base_name(&self.path) == crate::text::base_name(&self.file.real_path);
        let is_beside_caller = matches!(self.via, Via::Path | Via::Rpath { .. } | Via::Runpath { .. });
        is_own_name && is_beside_caller && self.file.family() != Some(Family::CudaDriver)
    }
}
