//! Messages that are no fault by themselves: harmless ones, progress, and the parts of sequences.

use super::{Message, Turn, amd, any, nvidia};
use crate::catalogue::stages::{DONE_MARK, SOURCE_MARK, STARTED_MARK, Stage};

pub const NOTIFY_REQUEST: &str = "notify-request";
pub const RUNTIME_NOTICED: &str = "runtime-noticed";
pub const RUNTIME_LOADED: &str = "runtime-loaded";
pub const AGENTS: &str = "agents";
pub const UNSUPPORTED_AGENT: &str = "unsupported-agent";
pub const NO_AGENTS: &str = "no-agents";
pub const NO_CUDA_DEVICES: &str = "no-cuda-devices";
pub const NO_CODE_YET: &str = "no-code-yet";
pub const STOPPED_IN_MAIN: &str = "stopped-in-main";
pub const PROGRAM_STOPPED: &str = "program-stopped";
pub const PROGRAM_CHANGED: &str = "program-changed";
pub const PROGRAM_ENDED: &str = "program-ended";
pub const PROGRAM_LEFT: &str = "program-left";
pub const PROBE_DONE: &str = "probe-done";
pub const SOURCE_ASKED_FOR: &str = "source-asked-for";
pub const SOURCE_NAMED: &str = "source-named";
pub const SOURCE_READ: &str = "source-read";
pub const KERNEL_PROFILED: &str = "kernel-profiled";
pub const NO_KERNELS_PROFILED: &str = "no-kernels";
pub const OWN_BACKTRACE: &str = "own-backtrace";
pub const TRACEBACK: &str = "traceback";
pub const SETTING: &str = "setting";
pub const ON_WSL: &str = "on-wsl";
pub const IN_CONTAINER: &str = "in-container";
pub const DRIVER_WORKS: &str = "driver-works";
pub const DRIVER_CUDA: &str = "driver-cuda";
pub const AMD_GPU: &str = "amd-gpu";
pub const TORCH_BUILD: &str = "torch-build";
pub const PACKAGE: &str = "package";

// These are found by their form, and not by their words.
/// A status by its name, number or text.
pub const STATUS: Message = any("status", &[]);
/// One that a runtime's own log says it returned. The program may have expected it.
pub const LOGGED_STATUS: Message = any("logged-status", &[]);
/// Any other error in the log of the CUDA driver or of HIP.
pub const LOGGED_ERROR: Message = any("logged-error", &[]);
/// An error or a fatal error that a GPU library wrote through glog.
pub const GLOG_ERROR: Message = any("glog-error", &[]);
/// A failure in the kernel's log, from a GPU's driver.
pub const KERNEL_ERROR: Message = any("kernel-error", &[]);

#[rustfmt::skip]
pub const SIGNS: &[Message] = &[
    STATUS, LOGGED_STATUS, LOGGED_ERROR, GLOG_ERROR, KERNEL_ERROR,

    // Alarming and harmless.
    any("randomization", &["Error disabling address space randomization"])
        .harmless("only addresses change between runs; tracing is allowed"),
    any("detaching", &["Detaching after fork from", "Detaching after vfork from"])
        .harmless("normal, unless that child is the one that uses the GPU; the CUDA debugger forks a helper")
        .proves(Stage::Attached),
    any("thread-db", &["Using host libthread_db library"])
        .harmless("gdb says this of every program")
        .proves(Stage::Attached)
        .turn(Turn::OncePerProgram),
    any("no-python", &[
        "Python integration disabled", "Python scripting is not supported",
        "Unable to determine python3 interpreter version",
    ])
        .harmless("GPU debugging needs no Python"),
    nvidia("api-error", &["Cuda Driver error detected", "Cuda API error detected", "Cuda Runtime API error detected"])
        .harmless("a call of the program's own failed, as probing ones do; the debugger works"),
    nvidia("child-hint", &["launched by child processes requires the --target-processes all option"])
        .harmless("only a hint; it does not say that there was a child"),
    nvidia("factory-twice", &[
        "Unable to register cu…factory", "Delay kernel timed out", "TF-TRT Warning: Could not find TensorRT",
    ])
        .harmless("TensorFlow and JAX say this on healthy machines too"),
    any("other-back-end", &["Unable to initialize backend 'tpu'", "has no attribute 'GpuAllocatorConfig'"])
        .harmless("JAX tries every back end"),
    any("other-platform", &["ROCm platform is not available because", "CUDA platform is not available because"])
        .harmless("vLLM tries every platform, and says so when none is left"),
    any("slower-way", &[
        "Attempting to use hipBLASLt on an unsupported", "not built with CUDA kernel binaries compatible",
        "Ignoring visible gpu device…with core count",
    ])
        .harmless("the framework goes on, with other kernels or its other GPUs"),
    any("builds-with-no-gpu", &[
        "No CUDA runtime is found, using CUDA_HOME", "No ROCm runtime is found, using ROCM_HOME",
    ])
        .harmless("PyTorch says this when it builds an extension where there is no GPU"),
    amd("no-amdgpu-version", &["amdgpu version file missing"]).harmless("the kernel's own amdgpu has no such file"),
    amd("ids-file", &["amdgpu.ids"]).harmless("the file only holds the GPUs' marketing names"),
    amd("debugging-enabled", &["debugging is enabled for", "debugging is disabled for"])
        .harmless("rocdbgapi says this with or without a GPU"),
    amd("result-file", &["Opened result file:"]).harmless("rocprofv3 wrote its results, and logs that as an error"),

    // Any gdb.
    any("banner", &["GNU gdb ("]).turn(Turn::DebuggerStarts),
    any("started", &[STARTED_MARK]).proves(Stage::Started).turn(Turn::DebuggerStarts),
    any(PROBE_DONE, &[DONE_MARK]),
    any("program-starts", &["Starting program: ", "Attaching to process #", "Attaching to program: "])
        .proves(Stage::Started)
        .turn(Turn::ProgramStarts),
    any(PROGRAM_CHANGED, &["is executing new program: ", "[Attaching after ", "[New inferior #"])
        .turn(Turn::ProgramChanges),
    any(STOPPED_IN_MAIN, &["breakpoint #, main (", "breakpoint #, 0x… in main ("]).proves(Stage::Attached),
    any(PROGRAM_STOPPED, &["breakpoint #, ", "SIGINT, Interrupt.", "SIGTRAP, Trace/breakpoint trap."]),
    any(PROGRAM_ENDED, &["[Inferior …) exited", "Program terminated with signal"])
        .proves(Stage::Attached)
        .turn(Turn::ProgramEnds),
    // It ends a batch run, and a user may continue.
    any(PROGRAM_ENDED, &["received signal SIG…, "]).proves(Stage::Attached),
    any(PROGRAM_LEFT, &["[Inferior …) killed]", "[Inferior …) detached]"]).turn(Turn::ProgramEnds),
    any(NO_CODE_YET, &["No compiled code for line", "Make breakpoint pending on future shared library load"]),
    any(SOURCE_ASKED_FOR, &[SOURCE_MARK]),
    any(SOURCE_NAMED, &["Current source file is "]),
    any(SOURCE_READ, &["Contains # line"]),

    nvidia(KERNEL_PROFILED, &["==PROF== Profiling \""]),

    // cuda-gdb.
    nvidia(NO_CUDA_DEVICES, &["No CUDA devices."]),
    nvidia("cuda-devices", &["PCI Bus/Dev ID"]).proves(Stage::DeviceSeen),
    nvidia("cuda-stop", &["[Switching focus to CUDA kernel", "CUDA thread hit ", "kernel entry function breakpoint"])
        .proves(Stage::StoppedInKernel),

    // rocgdb. It lists agents from the moment of attach, even to a program with no runtime, so they prove nothing.
    amd(NOTIFY_REQUEST, &["enable_notify_shared_library ("]).turn(Turn::OncePerProgram),
    amd(RUNTIME_NOTICED, &["get_symbol_address (", "insert_breakpoint ("]).proves(Stage::DriverHooked),
    amd(NO_AGENTS, &["No agents are currently active"]),
    amd("agents-table", &["Id State Target Id"]),
    amd(AGENTS, &["AMDGPU Agent ("]),
    amd(RUNTIME_LOADED, &["EVENT_KIND_RUNTIME…state=…LOADED_SUCCESS"]).proves(Stage::DeviceSeen),
    // dbgapi's log, and the rows of `info sharedlibrary`.
    amd("code-object", &[
        "created code_object_#", "Yes file://…&size=", "Yes memory://…&size=", "Yes (*) file://…&size=",
        "Yes (*) memory://…&size=", "unloaded shared library \"file://…&size=",
        "unloaded shared library \"memory://…&size=",
    ])
        .proves(Stage::DeviceSeen),
    amd("wave", &["AMDGPU Wave #", "AMDGPU Lane #", "AMDGPU Thread #"]).proves(Stage::StoppedInKernel),
];

/// What else a paste says about the machine and the program.
#[rustfmt::skip]
pub const FACTS: &[Message] = &[
    any(TRACEBACK, &["Traceback (most recent call last)"]),
    any(OWN_BACKTRACE, &["GGML_ASSERT", "ggml-cuda.cu:#: "]),
    any(SETTING, &["CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"])
        .reading(|line| line.setting()),
    any(ON_WSL, &["microsoft-standard", "/mnt/c/", "/usr/lib/wsl", "on WSL2", "in WSL2", "under WSL", "/dev/dxg"]),
    any(IN_CONTAINER, &["docker run ", "podman run ", "/.dockerenv", "/.singularity.d", "apptainer exec"]),
    nvidia(DRIVER_WORKS, &["NVIDIA-SMI #", "Nvidia driver version: #"]),
    nvidia(DRIVER_CUDA, &["Driver Version: # CUDA Version: "]).reading(|line| line.version_after()),
    amd(AMD_GPU, &["Name: gfx", "amdgcn-amd-amdhsa--gfx"]).reading(|line| line.target_at_end()),
    any(TORCH_BUILD, &[
        "torch 1.#+", "torch 2.#+", "torch==#+", "torch-#+", "torch: #+", "torch version: #+", "torch version #+",
    ])
        .reading(|line| line.word_after()),
    any(PACKAGE, &["onnxruntime", "cupy-cuda", "cupy-rocm", "nvidia-cudnn-cu", "nvidia-nccl-cu"])
        .reading(|line| line.listed_package()),
];

/// The frameworks' own words for a status.
#[rustfmt::skip]
pub const STATUS_WORDS: &[Message] = &[
    any(STATUS.id, &[
        "CUDA out of memory", "OutOfMemoryError: Out of memory allocating", "RESOURCE_EXHAUSTED: Out of memory",
        "OOM when allocating tensor…GPU", "Out of GPU memory",
    ])
        .reading(|_| Some("CUDA_ERROR_OUT_OF_MEMORY".to_owned())),
    any(STATUS.id, &["HIP out of memory"]).reading(|_| Some("hipErrorOutOfMemory".to_owned())),
    any(STATUS.id, &["No CUDA GPUs are available"]).reading(|_| Some("CUDA_ERROR_NO_DEVICE".to_owned())),
    any(STATUS.id, &["No HIP GPUs are available", "Could not initialize Tensile host: No devices found"])
        .reading(|_| Some("hipErrorNoDevice".to_owned())),
    any(STATUS.id, &["all CUDA-capable devices are busy"])
        .reading(|_| Some("CUDA_ERROR_DEVICE_UNAVAILABLE".to_owned())),
    any(STATUS.id, &["CUDA driver initialization failed"]).reading(|_| Some("CUDA_ERROR_NOT_INITIALIZED".to_owned())),
    any(STATUS.id, &["CUDA unknown error - this may be due"]).reading(|_| Some("CUDA_ERROR_UNKNOWN".to_owned())),
    any(STATUS.id, &["hsa api call failure at…Call returned 4104"])
        .reading(|_| Some("HSA_STATUS_ERROR_OUT_OF_RESOURCES".to_owned())),
];
