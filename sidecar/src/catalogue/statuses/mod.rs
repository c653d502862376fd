//! The error statuses of the vendors' APIs. `run` and `log` both read this one table.

mod rows;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use self::rows::STATUSES;
use super::Vendor;
use crate::rules::Code;

/// A numbering of statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// The driver and cudart, which have shared their numbers since CUDA 10.1.
    Cuda,
    Hip,
    Hsa,
    Nvml,
    Cublas,
    /// In the numbers of cuDNN 9.
    Cudnn,
    /// RCCL uses the same statuses.
    Nccl,
    Nvrtc,
    Cupti,
}

pub struct Status {
    pub api: Api,
    pub number: u32,
    /// Its constants in the headers. For [`Api::Cuda`], the driver's comes before cudart's.
    pub names: &'static [&'static str],
    /// The vendor's own error string, or its start. Empty where that is only the name.
    pub text: &'static str,
    /// What it means to a user. Where there is nothing to add, this is `text`.
    pub meaning: &'static str,
    pub fix: Option<&'static str>,
    /// The fault that it shows, whichever call returns it. With `None`, it only shows that the call failed.
    pub code: Option<Code>,
}

const READ_NVIDIA_LOG: &str = "see whether nvidia-smi works, and what `dmesg | grep NVRM` says";
const READ_AMD_LOG: &str = "see whether rocminfo lists the GPU, and what `dmesg | grep -E 'amdgpu|kfd'` says";
pub const ALLOW_COUNTERS: &str = "load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0, or profile with \
    CAP_SYS_ADMIN: as root, or in a container with --cap-add SYS_ADMIN";
pub const ONE_PROFILER: &str = "use one profiler at a time: under nsys, ncu or compute-sanitizer, switch off the \
    program's own, such as torch.profiler";

const fn row(api: Api, number: u32, names: &'static [&'static str], text: &'static str) -> Status {
    let meaning = if text.is_empty() { names[0] } else { text };
    Status { api, number, names, text, meaning, fix: None, code: None }
}

impl Status {
    const fn means(self, meaning: &'static str, fix: &'static str) -> Self {
        Self { meaning, fix: Some(fix), ..self }
    }

    const fn shows(self, code: Code) -> Self {
        Self { code: Some(code), ..self }
    }

    /// Whether its text says "GPU" by itself, as "out of memory" and "unknown error" do not.
    pub fn has_unmistakable_text(&self) -> bool {
        let is_common = self.text == "out of memory" || self.api == Api::Hsa;
        self.fix.is_some() && self.text.split(' ').count() >= 3 && !is_common
    }
}

impl Api {
    /// The API of `cuInit` or `hsa_init`.
    pub fn of_runtime(vendor: Vendor) -> Self {
        match vendor {
            Vendor::Amd => Self::Hsa,
            Vendor::Nvidia => Self::Cuda,
        }
    }

    pub fn vendor(self) -> Vendor {
        if matches!(self, Self::Hip | Self::Hsa) { Vendor::Amd } else { Vendor::Nvidia }
    }

    pub fn status(self, number: u32) -> Option<&'static Status> {
        STATUSES.iter().find(|status| status.api == self && status.number == number)
    }
}

/// Bindings respell the constants: `HIP_ERROR_NoDevice` is `hipErrorNoDevice`.
pub fn named(name: &str) -> Option<&'static Status> {
    fn plain(name: &str) -> String {
        name.replace('_', "").to_ascii_lowercase()
    }
    static BY_NAME: LazyLock<HashMap<String, &Status>> =
        LazyLock::new(|| STATUSES.iter().flat_map(|it| it.names.iter().map(move |name| (plain(name), it))).collect());
    BY_NAME.get(&plain(name)).copied()
}

/// What to do about a runtime that fails with no status, or with one that has no fix of its own.
pub fn general_fix(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Amd => READ_AMD_LOG,
        Vendor::Nvidia => READ_NVIDIA_LOG,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_number_or_name_is_listed_twice() {
        let mut names = HashSet::new();
        for status in STATUSES {
            assert_eq!(status.api.status(status.number).map(|first| first.names), Some(status.names));
            assert!(status.names.iter().all(|name| names.insert(name)), "{:?}", status.names);
            assert!(status.code.is_none() || status.fix.is_some(), "{:?}", status.names);
            assert!(!status.meaning.is_empty() && !status.text.ends_with('.'), "{:?}", status.names);
        }
    }
}
