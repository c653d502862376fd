//! What differs between the two vendors, as one record for each.

use serde::{Deserialize, Serialize};

use super::Family;
use super::stages::Stage::{
    self, Attached, BackEndUp, CodeSeen, DeviceSeen, DriverHooked, SourceListed, Started, StoppedInKernel,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    Amd,
    Nvidia,
}

pub struct Facts {
    name: &'static str,
    debugger: &'static str,
    runtime: Family,
    runtime_name: &'static str,
    control_device: &'static str,
    /// A GPU's own node, up to its number.
    pub gpu_device: &'static str,
    prefix_variables: &'static [&'static str],
    prefixes: &'static [&'static str],
    /// The stages that a batch run of the debugger can show.
    pub stages: &'static [Stage],
    /// The stage that counts as having reached the GPU.
    pub goal: Stage,
    /// What a breakpoint does when it finds its kernel.
    pub breakpoint_outcome: &'static str,
    /// What a program has done with a kernel by the time that the debugger knows it.
    pub kernel_known_once: &'static str,
    pub what_plain_gdb_lacks: &'static str,
    pub debug_info_advice: &'static str,
}

const AMD: Facts = Facts {
    name: "AMD",
    debugger: "rocgdb",
    runtime: Family::Hsa,
    runtime_name: "libhsa-runtime64.so.1",
    control_device: "/dev/kfd",
    gpu_device: "/dev/dri/renderD",
    prefix_variables: &["ROCM_PATH", "ROCM_HOME", "HIP_PATH"],
    prefixes: &["/opt/rocm", "/opt/rocm/core-*", "/opt/rocm-*", "/usr/lib/rocm"],
    // rocgdb cannot stop at a kernel whose name it is not told.
    stages: &[Started, Attached, DriverHooked, DeviceSeen, CodeSeen],
    goal: DeviceSeen,
    breakpoint_outcome: "resolves",
    kernel_known_once: "loaded",
    what_plain_gdb_lacks: "it does not load librocm-dbgapi",
    debug_info_advice: "compile the kernels with -g (and -O0, to see their variables)",
};

const NVIDIA: Facts = Facts {
    name: "NVIDIA",
    debugger: "cuda-gdb",
    runtime: Family::CudaDriver,
    runtime_name: "libcuda.so.1",
    control_device: "/dev/nvidiactl",
    gpu_device: "/dev/nvidia",
    prefix_variables: &["CUDA_HOME", "CUDA_PATH"],
    prefixes: &["/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda"],
    stages: &[Started, Attached, DriverHooked, BackEndUp, DeviceSeen, StoppedInKernel, SourceListed],
    goal: StoppedInKernel,
    breakpoint_outcome: "is hit",
    kernel_known_once: "launched",
    what_plain_gdb_lacks: "it does not know the CUDA driver's symbols",
    debug_info_advice: "compile the kernels with -G, or with -lineinfo to keep them optimised; -g covers only host code",
};

impl Vendor {
    pub const ALL: [Self; 2] = [Self::Amd, Self::Nvidia];

    pub fn facts(self) -> &'static Facts {
        self.pick(&AMD, &NVIDIA)
    }

    pub fn name(self) -> &'static str {
        self.facts().name
    }

    pub fn debugger(self) -> &'static str {
        self.facts().debugger
    }

    /// The library that the vendor's debugger attaches to.
    pub fn runtime(self) -> Family {
        self.facts().runtime
    }

    /// The runtime's SONAME.
    pub fn runtime_name(self) -> &'static str {
        self.facts().runtime_name
    }

    /// The device node that every use of a GPU goes through.
    pub fn control_device(self) -> &'static str {
        self.facts().control_device
    }

    /// Variables that name an install.
    pub fn prefix_variables(self) -> &'static [&'static str] {
        self.facts().prefix_variables
    }

    /// Where installs usually are, as patterns.
    pub fn prefixes(self) -> &'static [&'static str] {
        self.facts().prefixes
    }

    /// For two values that the caller has at hand. What is known of a vendor belongs in [`Facts`].
    pub fn pick<T>(self, amd: T, nvidia: T) -> T {
        match self {
            Self::Amd => amd,
            Self::Nvidia => nvidia,
        }
    }
}
