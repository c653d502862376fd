//! The code that files carry for a GPU, and what a debugger needs in order to show it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::catalogue::Vendor;
use crate::catalogue::targets::{self, Release};
use crate::sorting::Sort;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct DeviceCode {
    /// The user's own programs and libraries, or the files of a package.
    pub carriers: Vec<Carrier>,
    /// The libraries of vendors, frameworks and package indexes. Only their headers were read, and only until each GPU
    /// had code.
    pub libraries: Vec<Carrier>,
    /// The GPUs that each copy of ROCr and HIP names in its own table, by its real path.
    pub runtimes: BTreeMap<String, BTreeSet<String>>,
    /// The CUDA release of each compiler that was run and failed, by its path.
    pub compilers: BTreeMap<String, Release>,
    /// The same for those that compiled something.
    pub successful_compilers: BTreeMap<String, Release>,
    /// The version of the CUDA driver that is to load the code.
    pub cuda_driver: Option<String>,
}

/// A file with device code in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Carrier {
    pub path: String,
    /// It is part of a package, which is not expected to bring its sources along.
    pub is_packaged: bool,
    /// Its targets are those of the files that it reads from this directory.
    pub data_directory: Option<String>,
    /// The distinct kinds of image in it.
    pub images: Vec<Image>,
    /// `None` in recordings that do not say.
    pub targets: Option<Targets>,
    /// The files that its line tables name.
    pub sources: Vec<SourceFile>,
    /// Why some of its device code was not read; it completes a sentence that begins with the path.
    pub unread: Option<String>,
}

/// The targets of all images, including those that were not opened.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Targets {
    /// With their suffixes and features: `sm_90a`, `gfx90a:xnack-`.
    pub names: BTreeSet<String>,
    /// Otherwise there is code whose target could not be told.
    pub is_complete: bool,
}

impl Targets {
    pub fn of_all(carriers: &[&Carrier]) -> Self {
        let mut all = Self { names: BTreeSet::new(), is_complete: true };
        for targets in carriers.iter().map(|carrier| carrier.targets.as_ref()) {
            all.names.extend(targets.iter().flat_map(|targets| targets.names.iter().cloned()));
            all.is_complete &= targets.is_some_and(|targets| targets.is_complete);
        }
        all
    }

    /// Without features, and in the order of their numbers: gfx803, gfx90a, gfx1030.
    pub fn in_order(&self) -> Vec<&str> {
        let distinct: BTreeSet<_> = self.names.iter().map(|name| targets::without_features(name)).collect();
        let mut names = Vec::from_iter(distinct);
        names.order_by(|name| (name.split(char::is_numeric).next(), targets::capability(name), name.len()));
        names
    }
}

/// Kernels compiled for one target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Image {
    pub vendor: Vendor,
    /// Such as `sm_90`, `compute_90` or `gfx90a`.
    pub target: String,
    /// PTX, which the driver has to compile.
    pub is_ptx: bool,
    pub has_lines: bool,
    /// The CUDA release that made it.
    pub toolkit: Option<(u32, u32)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SourceFile {
    pub path: String,
    pub whereabouts: Whereabouts,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Whereabouts {
    /// Where a debugger looks.
    Present,
    /// The tree that was at `from` is now at `to`.
    Moved {
        from: String,
        to: String,
    },
    Missing,
    /// It was no file even when it was compiled.
    NeverOnDisk,
}
