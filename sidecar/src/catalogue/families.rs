//! The libraries that rules single out, and the parts of a library's name.

use serde::{Deserialize, Serialize};

use super::Vendor;
use super::libraries::{Exports, LIBRARIES, Library};
use crate::text::base_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Family {
    Hsa,
    Hip,
    Comgr,
    Aqlprofile,
    AmdSmi,
    RocmSmi,
    RocprofilerSdk,
    Rocprofiler,
    Dbgapi,
    CudaDriver,
    Cudart,
    Nvrtc,
    NvJitLink,
    Cupti,
    CudaBackend,
    PtxJit,
    Nvml,
    Cublas,
    CublasLt,
}

impl Family {
    pub fn library(self) -> &'static Library {
        LIBRARIES.iter().find(|row| row.family() == Some(self)).expect("every family has a row")
    }

    pub fn exports(self) -> &'static Exports {
        self.library().exports.as_ref().expect("a row has a family only through its exports")
    }

    pub fn vendor(self) -> Vendor {
        self.library().vendor
    }

    pub fn title(self) -> &'static str {
        self.exports().noun
    }

    /// Whether a program needs it to reach a GPU at all.
    pub fn is_runtime(self) -> bool {
        matches!(self, Self::Hsa | Self::Hip | Self::CudaDriver | Self::Cudart)
    }

    /// Whether a second copy in one process does harm, and sending its callers to the first cures that.
    pub fn allows_one_copy(self) -> bool {
        matches!(self, Self::Hsa | Self::Hip | Self::CudaDriver | Self::AmdSmi | Self::RocmSmi)
    }
}

/// "libfoo" of "dir/libfoo.so.1", and of "libfoo-1a2b3c4d.so.1" or "libfoo.1a2b3c4d.so.1" in a wheel.
pub fn stem(name: &str) -> &str {
    let name = base_name(name);
    // The rules ask this of every load, and a search for a string takes longer to set up than a name is long.
    let suffix = memchr::memchr_iter(b'.', name.as_bytes()).find(|dot| name[*dot..].starts_with(".so"));
    let stem = &name[..suffix.unwrap_or(name.len())];
    match stem.as_bytes().last_chunk::<9>() {
        Some([b'-' | b'.', hash @ ..]) if hash.iter().all(u8::is_ascii_hexdigit) => &stem[..stem.len() - 9],
        _ => stem,
    }
}

/// "1.5.0" of "libfoo.so.1.5.0".
pub fn version_suffix(name: &str) -> Option<&str> {
    base_name(name)
        .split_once(".so.")
        .map(|(_, version)| version)
        .filter(|version| version.starts_with(char::is_numeric))
}
