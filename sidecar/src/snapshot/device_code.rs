//! The code that files carry for a GPU, and what a debugger needs in order to show it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::vendors::Vendor;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DeviceCode {
    pub carriers: Vec<Carrier>,
    /// The version of the CUDA driver that is to load the code.
    pub cuda_driver: Option<String>,
}

/// A file with device code in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Carrier {
    pub path: String,
    /// It is part of a package, which is not expected to bring its sources along.
    pub is_packaged: bool,
    /// The distinct kinds of image in it.
    pub images: Vec<Image>,
    /// The files that its line tables name.
    pub sources: Vec<SourceFile>,
    /// Why some of its device code was not read; it completes a sentence that begins with the path.
    pub unread: Option<String>,
}

/// Kernels compiled for one target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SourceFile {
    pub path: String,
    pub whereabouts: Whereabouts,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
