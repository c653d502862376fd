//! The parts that programs make their messages of: something of the GPU stack, and a word for what is wrong with it.

use super::Texts;
use crate::catalogue::Vendor::{self, Amd, Nvidia};
use crate::catalogue::statuses::Api;

/// A line with none of these is not about a GPU. They are short, so that each stands for many words.
#[rustfmt::skip]
pub const GPU_MARKS: Texts = &[
    "cud", "CUD", "Cud", "gpu", "GPU", "Gpu", "hip", "HIP", "hsa", "HSA", "ROC", "gfx", "ptx", "PTX", "kfd", ".so",
    "cuI", "cuD", "cuM", "cuC", "cuL", "cuB", "cuS", "cuF", "CUB", "CUF", "CUP", "CUS", "NVI", "NVM", "NVR", "NCC",
    "==E", "==W", ":1:", ":0:", "sm_", "gdb", "AMD", "amd", "MIO", "RCC", "CUE", "lld", "OPTIX", "OptiX",
    "rocm", "rocB", "rocb", "rocp", "nvid", "Nvid", "nvml", "nvrtc", "NvRm", "nvcc", "NVVM", "nccl", "miop",
    "compute_", "libdevice", "bitcode", "cublas", "cufft", "cupti", "curand", "cusolver", "cusparse", "nvjit", "nvvm",
    "optix", "rocfft", "rocsparse", "rccl", "rsmi", "cuew",
];

/// What else a traced program's output is searched for: the words of the few messages that have no GPU mark.
#[rustfmt::skip]
pub const OTHER_MARKS: Texts = &[
    "kernel", "invalid dev", "illegal ", "launch", "device-side", "Traceback", "========= E", "/dev/dri",
    "RESOURCE_EX", "CommandLine", "torchvision:", "an engine", "==PROF", "device type", "DNN lib", "OutOfMemory",
    "cache blocks", "Execution",
];

/// What a message is about.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// By its file's name or its title.
    Library,
    /// One of [`TOOLS`].
    Tool,
    Debugger,
    /// As `sm_90` or `gfx90a`.
    Target,
    DeviceNode,
    /// One that names an install, as `CUDA_HOME`.
    InstallVariable,
    VisibilityVariable,
    /// The word "driver" after a vendor's word.
    Driver,
    /// The word "GPU", or "device" after a vendor's word.
    Gpu,
    /// A word for a vendor's stack, as "CUDA" or "ROCm".
    Stack,
    /// A function that starts a runtime.
    StartCall,
    /// Any other function of an API.
    Call,
}

/// What is wrong with it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    Missing,
    NotLoaded,
    Denied,
    Unsupported,
    NotBuilt,
    NotStarted,
    Unset,
    Mismatch,
    TooOld,
    OutOfMemory,
    FallsBack,
    Failed,
}

/// Words that say a trouble alone. A space stands between two words.
#[rustfmt::skip]
pub const TROUBLE_WORDS: &[(Trouble, Texts)] = &[
    (Trouble::Missing, &["missing", "unavailable", "no such"]),
    (Trouble::Denied, &["denied", "insufficient permissions", "eacces", "eperm"]),
    (Trouble::Unsupported, &["unsupported", "incompatible", "ignoring", "invalid", "unknown", "only supported on"]),
    (Trouble::NotBuilt, &["compiled without", "built without", "cpu-only", "not enabled in this build"]),
    (Trouble::Mismatch, &["mismatch", "mismatches", "incompatibility", "incompatible", "inconsistent"]),
    (Trouble::TooOld, &["too old", "outdated", "insufficient"]),
    (Trouble::OutOfMemory, &["out of memory"]),
    (Trouble::FallsBack, &[
        "back to cpu", "back to the cpu", "fallback to cpu", "defaulting to cpu", "switching to cpu", "cpu instead",
    ]),
    (Trouble::Failed, &["error", "failed", "fails", "failure", "fatal"]),
];

/// Verbs that say a trouble after one of [`NEGATIONS`], or just before "failed" or "error".
#[rustfmt::skip]
pub const NEGATED_WORDS: &[(Trouble, Texts)] = &[
    (Trouble::Missing, &[
        "find", "finding", "found", "locate", "detect", "detected", "discovered", "available", "installed", "exist",
        "present", "visible", "access", "functional",
    ]),
    (Trouble::NotLoaded, &["load", "loaded", "loading", "open", "opening", "dlopen", "preload", "invoke"]),
    (Trouble::Denied, &["permitted", "allowed"]),
    (Trouble::Unsupported, &["supported", "support", "compatible", "defined", "recognized"]),
    (Trouble::NotBuilt, &["compiled", "built", "linked"]),
    (Trouble::NotStarted, &["init", "initialize", "initialise", "initializing", "initialization", "initialisation"]),
    (Trouble::Unset, &["set"]),
    (Trouble::Mismatch, &["match"]),
];

#[rustfmt::skip]
pub const NEGATIONS: Texts = &[
    "no", "not", "cannot", "can't", "couldn't", "doesn't", "isn't", "wasn't", "unable", "failed", "failure", "error",
];

/// A family of functions and statuses, by how their names begin.
pub struct ApiFamily {
    /// In lower case. It is also the word that messages call it by.
    pub prefix: &'static str,
    pub vendor: Vendor,
    /// Its numbering, if the catalogue has that.
    pub api: Option<Api>,
    /// Its word means the vendor's whole stack.
    pub is_stack: bool,
}

const fn stack(prefix: &'static str, vendor: Vendor, api: Option<Api>) -> ApiFamily {
    ApiFamily { prefix, vendor, api, is_stack: true }
}

const fn library(prefix: &'static str, vendor: Vendor, api: Option<Api>) -> ApiFamily {
    ApiFamily { prefix, vendor, api, is_stack: false }
}

/// One whose prefix begins with another's comes first.
#[rustfmt::skip]
pub const API_FAMILIES: &[ApiFamily] = &[
    library("cublas", Nvidia, Some(Api::Cublas)), library("cudnn", Nvidia, Some(Api::Cudnn)),
    library("nvml", Nvidia, Some(Api::Nvml)), library("nccl", Nvidia, Some(Api::Nccl)),
    library("nvrtc", Nvidia, Some(Api::Nvrtc)), library("cufft", Nvidia, None), library("curand", Nvidia, None),
    library("cusolver", Nvidia, None), library("cusparse", Nvidia, None), library("optix", Nvidia, None),
    library("cupti", Nvidia, Some(Api::Cupti)), library("nvjitlink", Nvidia, None), library("nvvm", Nvidia, None),
    stack("cudart", Nvidia, Some(Api::Cuda)), stack("cuda", Nvidia, Some(Api::Cuda)), stack("cuew", Nvidia, None),
    stack("nvidia", Nvidia, None), library("cu", Nvidia, Some(Api::Cuda)),

    library("hipblaslt", Amd, None), library("hipblas", Amd, None), library("hiprtc", Amd, None),
    library("hipfft", Amd, None), library("hipsparse", Amd, None), library("rocblas", Amd, None),
    library("rocsparse", Amd, None), library("rocfft", Amd, None), library("miopen", Amd, None),
    library("rccl", Amd, Some(Api::Nccl)), library("amdsmi", Amd, None), library("rsmi", Amd, None),
    stack("hipew", Amd, None), stack("hip", Amd, Some(Api::Hip)), stack("rocm", Amd, Some(Api::Hip)),
    stack("hsa", Amd, Some(Api::Hsa)), stack("amd", Amd, None),
];

#[rustfmt::skip]
pub const START_CALLS: Texts = &[
    "cuInit", "cuDeviceGetCount", "cudaGetDeviceCount", "nvmlInit", "nvmlInit_v2", "hsa_init", "hipInit",
    "hipGetDeviceCount", "amdsmi_init", "rsmi_init",
];

/// What frameworks need to compile a kernel while they run.
#[rustfmt::skip]
pub const TOOLS: &[(&str, Vendor)] = &[
    ("ptxas", Nvidia), ("nvcc", Nvidia), ("nvlink", Nvidia), ("cuobjdump", Nvidia), ("nvdisasm", Nvidia),
    ("libdevice", Nvidia), ("cuda.h", Nvidia), ("cuda_runtime.h", Nvidia), ("cuda_fp16.h", Nvidia),
    ("hipcc", Amd), ("ld.lld", Amd), ("rocminfo", Amd), ("rocm_agent_enumerator", Amd), ("amdgpu-arch", Amd),
    ("offload-arch", Amd), ("hip_runtime.h", Amd),
];

/// The nodes that a runtime cannot start without, by how their paths begin.
#[rustfmt::skip]
pub const DEVICE_NODES: &[(&str, Vendor)] = &[
    ("/dev/kfd", Amd), ("/dev/dri/renderD", Amd), ("/dev/nvidiactl", Nvidia), ("/dev/nvidia-uvm", Nvidia),
    ("/dev/nvidia0", Nvidia), ("/dev/nvhost", Nvidia), ("/dev/nvmap", Nvidia), ("NvRmMemInitNvmap", Nvidia),
];
