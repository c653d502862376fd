//! What debuggers print, and what it means.
//!
//! Sources. AMD: the release tags of ROCm/ROCdbgapi and ROCm/ROCgdb. NVIDIA: the strings and the output of cuda-gdb
//! 12.4 to 13.1, and of `libcuda` and `libcudadebugger` 575 to 590. The rest: gdb 13 and 14.

use super::Vendor;
use super::stages::{DONE_MARK, SOURCE_MARK, STARTED_MARK, Stage};
use crate::rules::Code;

/// In a text, it stands for anything on the same line.
pub const GAP: char = '…';

pub struct Message {
    /// Recordings hold it, so it never changes.
    pub id: &'static str,
    /// Any of these, anywhere in a line. One that ends in a digit ends a number.
    pub texts: &'static [&'static str],
    pub vendor: Option<Vendor>,
    pub meaning: Meaning,
    /// How far the debugger has come when it is printed.
    pub proves: Option<Stage>,
}

pub enum Meaning {
    Fault(Fault),
    /// It alarms people, and this is why it need not.
    Harmless(&'static str),
    /// It matters only as progress, or in a sequence.
    Sign,
}

pub struct Fault {
    pub code: Code,
    /// Whether it ends all debugging, and not only some.
    pub is_fatal: bool,
    pub summary: &'static str,
    pub fix: &'static str,
    /// The codes of other faults that make a debugger print it.
    pub causes: &'static [Code],
}

type Texts = &'static [&'static str];

const fn sign(id: &'static str, texts: Texts) -> Message {
    Message { id, texts, vendor: None, meaning: Meaning::Sign, proves: None }
}

const fn nvidia(id: &'static str, texts: Texts) -> Message {
    Message { vendor: Some(Vendor::Nvidia), ..sign(id, texts) }
}

const fn amd(id: &'static str, texts: Texts) -> Message {
    Message { vendor: Some(Vendor::Amd), ..sign(id, texts) }
}

impl Message {
    const fn error(self, code: Code, summary: &'static str, fix: &'static str) -> Self {
        Self { meaning: Meaning::Fault(Fault { code, is_fatal: true, summary, fix, causes: &[] }), ..self }
    }

    const fn warning(self, code: Code, summary: &'static str, fix: &'static str) -> Self {
        Self { meaning: Meaning::Fault(Fault { code, is_fatal: false, summary, fix, causes: &[] }), ..self }
    }

    const fn or_caused_by(mut self, causes: &'static [Code]) -> Self {
        if let Meaning::Fault(fault) = &mut self.meaning {
            fault.causes = causes;
        }
        self
    }

    const fn harmless(self, why: &'static str) -> Self {
        Self { meaning: Meaning::Harmless(why), ..self }
    }

    const fn proves(self, stage: Stage) -> Self {
        Self { proves: Some(stage), ..self }
    }

    pub fn named(id: &str) -> Option<&'static Self> {
        TABLE.iter().find(|message| message.id == id)
    }

    pub fn is_fatal(&self) -> bool {
        self.fault().is_some_and(|fault| fault.is_fatal)
    }

    pub fn fault(&self) -> Option<&Fault> {
        if let Meaning::Fault(fault) = &self.meaning { Some(fault) } else { None }
    }
}

pub const NOTIFY_REQUEST: &str = "notify-request";
pub const RUNTIME_NOTICED: &str = "runtime-noticed";
pub const RUNTIME_LOADED: &str = "runtime-loaded";
pub const AGENTS: &str = "agents";
pub const UNSUPPORTED_AGENT: &str = "unsupported-agent";
pub const NO_AGENTS: &str = "no-agents";
pub const NO_CUDA_DEVICES: &str = "no-cuda-devices";
pub const NO_CODE_YET: &str = "no-code-yet";
pub const STOPPED_IN_MAIN: &str = "stopped-in-main";
pub const PROGRAM_ENDED: &str = "program-ended";
pub const PROBE_DONE: &str = "probe-done";
pub const SOURCE_ASKED_FOR: &str = "source-asked-for";
pub const SOURCE_NAMED: &str = "source-named";
pub const SOURCE_READ: &str = "source-read";

/// Faults after which cuda-gdb or its back end fails with words that name no cause.
pub const OBSCURE_CAUSES: &[Code] = &[
    Code::RuntimeLoadedTwice,
    Code::StubLoaded,
    Code::DebuggerBroken,
    Code::DebuggerVersionMismatch,
    Code::DebuggerBackendMissing,
    Code::DriverMismatch,
    Code::TmpdirUnusable,
    Code::CodeTooNew,
];
const ASK_PROBE: &str = "the message names no cause; `gpuwhy probe -- PROGRAM` looks for one in the files";

/// A fault comes after those that can cause it.
#[rustfmt::skip]
pub const TABLE: &[Message] = &[
    // Faults: any debugger.
    sign("ptrace-refused", &["ptrace: Operation not permitted", "Could not trace the inferior process"])
        .error(
            Code::PtraceDenied,
            "the debugger may not trace the program",
            "in a container, add --cap-add SYS_PTRACE; elsewhere lower kernel.yama.ptrace_scope, or let the debugger \
            start the program",
        ),
    sign("debugger-lacks-library", &[
        "gdb: error while loading shared libraries", "gdb-python…: error while loading shared libraries",
        "gdb-py_…: error while loading shared libraries", "gdb: symbol lookup error",
        "gdb: …version `GLIBC…not found", "gdb: …version `CXXABI…not found",
    ])
        .error(
            Code::DebuggerBroken,
            "the debugger cannot start: the loader rejects it",
            "install the library that the line names; `gpuwhy doctor` shows where it was looked for",
        )
        .or_caused_by(&[Code::DebuggerVersionMismatch]),

    // Faults: cuda-gdb and the CUDA driver.
    nvidia("not-cuda-gdb", &["Undefined info command: …cuda", "No symbol \"cuda\" in current context"])
        .error(
            Code::DebuggerBroken,
            "this gdb is not cuda-gdb: it has no cuda commands",
            "start cuda-gdb, from the CUDA toolkit",
        ),
    nvidia("stub", &[
        "driver is a stub library", "CUDA_ERROR_STUB_LIBRARY", "cudaErrorStubLibrary", "cuInit…gives 34",
        "cuInit…returned 34", "cuInit…returns 34", "cuInit…error 34", "cuInit…code 34", "cuInit…failed with 34",
        "cuInit…: 34", "cuInit…= 34", "cuInit…=34", "cuInit…> 34", "cuInit…) 34", "cuInit 34",
    ])
        .error(
            Code::StubLoaded,
            "the program got CUDA's link stub in place of the driver (error 34)",
            "take the stubs folder off the search path; `gpuwhy run -- PROGRAM` names the entry",
        ),
    nvidia("no-session-folder", &[
        "Error creating temporary directory", "Unable to create temporary directory…cuda-dbg",
        "Failed to create session directory", "A stale CUDA session directory was found",
    ])
        .error(
            Code::TmpdirUnusable,
            "cuda-gdb cannot make its session folder in TMPDIR",
            "point TMPDIR at a folder that exists, can be written and is not mounted noexec",
        ),
    nvidia("driver-against-module", &[
        "Driver/library version mismatch", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
        "unsupported display driver / cuda driver combination", "CUDBG_ERROR_INCOMPATIBLE_DISPLAY_DRIVER",
    ])
        .error(
            Code::DriverMismatch,
            "the CUDA driver's library does not fit the kernel module",
            "reboot after a driver upgrade; `gpuwhy doctor` shows which library wins",
        ),
    nvidia("no-back-end", &["Could not find CUDA Debugger back-end"])
        .error(
            Code::DebuggerBackendMissing,
            "the CUDA driver found no debugger back end: libcudadebugger.so.1 is missing, off the search path, or \
            newer than the driver",
            "put the libcudadebugger.so.1 of the driver's own version on the search path; `gpuwhy doctor` says which \
            case it is",
        )
        .or_caused_by(&[Code::LoadFailed])
        .proves(Stage::DriverHooked),
    nvidia("helper-silent", &["Debug Agent failed to initialize"])
        .error(
            Code::DebuggerBackendMissing,
            "the debugger back end's helper program did not start",
            "it needs the real libcuda.so.1 on the search path, and a TMPDIR that is not mounted noexec; `gpuwhy \
            doctor` checks both",
        )
        .proves(Stage::DriverHooked),
    nvidia("bad-debugger-injection", &["pointed by CUDBG_INJECTION_PATH"])
        .error(
            Code::DebuggerBroken,
            "the library that CUDBG_INJECTION_PATH names cannot be loaded",
            "unset CUDBG_INJECTION_PATH, or correct it",
        ),
    nvidia("incompatible-api", &["CUDBG_ERROR_INCOMPATIBLE_API", "Incompatible CUDA driver version"])
        .error(
            Code::DebuggerVersionMismatch,
            "cuda-gdb and the CUDA driver do not agree on a version, or two copies of the driver are loaded",
            "`gpuwhy run -- PROGRAM` shows a second copy; if there is none, use the cuda-gdb of the driver's release",
        )
        .or_caused_by(&[Code::RuntimeLoadedTwice, Code::StubLoaded])
        .proves(Stage::DriverHooked),
    nvidia("no-device", &["CUDBG_ERROR_NO_DEVICE_AVAILABLE", "No CUDA capable device was found"])
        .error(
            Code::DeviceMissing,
            "cuda-gdb and its back end work, and find no GPU (error 39)",
            "check CUDA_VISIBLE_DEVICES and the container's devices; `gpuwhy doctor` says which is at fault",
        )
        .or_caused_by(&[Code::DeviceAccessDenied])
        .proves(Stage::BackEndUp),
    nvidia("used-for-display", &[
        "All CUDA devices are used for display", "may already be in use for graphics",
        "CUDBG_ERROR_ALL_DEVICES_WATCHDOGGED", "X is running on all devices",
    ])
        .error(
            Code::DeviceBusy,
            "cuda-gdb will not stop a GPU that drives a display",
            "use another GPU or stop the display server; in old releases, `set cuda gpu_busy_check off`",
        ),
    nvidia("some-used-for-display", &[
        "unavailable to the application because they are used for display", "CUDBG_ERROR_SOME_DEVICES_WATCHDOGGED",
    ])
        .warning(
            Code::DeviceBusy,
            "cuda-gdb hides the GPUs that drive a display",
            "choose another GPU with CUDA_VISIBLE_DEVICES",
        ),
    nvidia("other-tool", &["Debugging is unsupported when using other developer tools"])
        .error(
            Code::DeviceBusy,
            "a profiler or sanitizer holds the CUDA driver, so cuda-gdb cannot",
            "debug without the other tool; look for it in CUDA_INJECTION64_PATH and LD_PRELOAD",
        ),
    nvidia("interface-off", &["Debug interface is not enabled"])
        .error(Code::KernelDebugUnsupported, "the driver's debug interface is switched off", super::nvidia::WSL_HINT),
    nvidia("debug-node-denied", &["Device node does not allow debugging"])
        .error(
            Code::DeviceAccessDenied,
            "this user may not open the GPU's debug node",
            "on Jetson, join the group `debug`, and log in again",
        ),
    nvidia("unsupported-device", &["CUDA devices cannot be used for debugging"])
        .error(
            Code::GpuNotDebuggable,
            "this cuda-gdb does not support one of the GPUs",
            "hide that GPU with CUDA_VISIBLE_DEVICES, or use a release that supports it",
        ),
    nvidia("cubin-note-missing", &[".note.nv.cuver…is missing"])
        .error(
            Code::DebuggerVersionMismatch,
            "the debugger back end cannot read the device code, which is from a newer toolkit",
            "upgrade the driver, or build with the toolkit of the driver's release",
        )
        .or_caused_by(&[Code::CodeTooNew]),
    nvidia("back-end-failed", &[
        "CUDBG_ERROR_", "Debugger backend has encountered an error", "The CUDA driver has hit an internal error",
    ])
        .error(Code::DebuggerBroken, "cuda-gdb's back end failed", ASK_PROBE)
        .or_caused_by(OBSCURE_CAUSES)
        .proves(Stage::DriverHooked),

    // Faults: rocgdb and rocdbgapi. No text may begin with a word that every verbose line has, or the search slows.
    amd("not-rocgdb", &["Undefined info command: …agents"])
        .error(
            Code::DebuggerBroken,
            "this gdb is not rocgdb: it has no `info agents`",
            "install AMD's rocgdb, and put it first on PATH",
        ),
    amd("other-dbgapi", &["dbgapi library version mismatch", "version `AMD_DBGAPI_…not found"])
        .error(
            Code::DebuggerVersionMismatch,
            "rocgdb got another librocm-dbgapi than it was built for",
            "take the other one off rocgdb's search path; `gpuwhy doctor` names it",
        ),
    amd("r-version", &["r_debug::r_version …not supported", "_amdgpu_r_debug.r_version …not "])
        .error(
            Code::DebuggerVersionMismatch,
            "the HSA runtime and the debugger are from different ROCm releases",
            "use the rocgdb from the same ROCm release as the runtime",
        ),
    amd("kfd-denied", &[
        "Could not open the KFD device: Permission denied", "Could not open the KFD device: Operation not permitted",
    ])
        .error(
            Code::DeviceAccessDenied,
            "the debugger may not open /dev/kfd",
            "join the group that owns /dev/kfd, or give the container the device; `gpuwhy doctor` says which",
        ),
    amd("kfd-missing", &["Could not open the KFD device"])
        .error(
            Code::DeviceMissing,
            "the debugger cannot open /dev/kfd",
            "load the amdgpu driver, or start the container with --device /dev/kfd --device /dev/dri",
        )
        .or_caused_by(&[Code::DeviceAccessDenied]),
    amd("no-debug-interface", &["KFD_IOC_DBG_TRAP_GET_VERSION failed"])
        .error(
            Code::KernelDebugUnsupported,
            "the kernel lacks the debug interface that this rocgdb needs; being root does not help",
            "use ROCm 5.7 or later with Linux 6.5 or later, or install AMD's own amdgpu driver for this kernel",
        ),
    amd("old-debug-interface", &[
        "AMD GPU driver's version …not supported", "AMD GPU driver version …does not match",
        "AMD GPU driver's debug support version …not ",
    ])
        .error(
            Code::KernelDebugUnsupported,
            "the kernel's debug interface is not the version that this rocgdb needs",
            "upgrade the kernel, or install the amdgpu driver from rocgdb's ROCm release",
        ),
    amd("attach-failed", &["Could not attach to process …(rc=-2)"])
        .error(
            Code::KernelDebugUnsupported,
            "rocdbgapi could not attach, most often because the kernel lacks its debug interface",
            "`gpuwhy doctor` compares the kernel with the debugger",
        )
        .or_caused_by(&[Code::DeviceMissing, Code::DeviceAccessDenied, Code::DebuggerVersionMismatch]),
    amd("agent-busy", &["At least one agent is busy"])
        .error(
            Code::DeviceBusy,
            "another debugger holds the GPU",
            "end the other session, or give each its own GPU with ROCR_VISIBLE_DEVICES",
        ),
    amd(UNSUPPORTED_AGENT, &[
        "os_agent_id …architecture…not supported", "architecture gfx…not supported", "U     AMDGPU Agent",
    ])
        .warning(
            Code::GpuNotDebuggable,
            "this rocgdb does not support one of the GPUs; others are not affected",
            "run on a supported GPU, chosen with ROCR_VISIBLE_DEVICES, or upgrade ROCm",
        ),
    amd("old-firmware", &["'s firmware version …not supported", "os_agent_id …firmware version …not "])
        .warning(
            Code::GpuNotDebuggable,
            "the firmware of one GPU is too old for debugging",
            "upgrade the amdgpu firmware, and reboot",
        ),
    sign("debugger-crashed", &[
        "A fatal error internal to GDB has been detected", "A problem internal to GDB has been detected",
    ])
        .error(Code::DebuggerBroken, "the debugger crashed", ASK_PROBE)
        .or_caused_by(OBSCURE_CAUSES),

    // Alarming and harmless.
    sign("randomization", &["Error disabling address space randomization"])
        .harmless("only addresses change between runs; tracing is allowed"),
    sign("detaching", &["Detaching after fork from", "Detaching after vfork from"])
        .harmless("normal, unless that child is the one that uses the GPU; the CUDA debugger forks a helper")
        .proves(Stage::Attached),
    sign("thread-db", &["Using host libthread_db library"])
        .harmless("gdb says this of every program")
        .proves(Stage::Attached),
    sign("no-python", &[
        "Python integration disabled", "Python scripting is not supported",
        "Unable to determine python3 interpreter version",
    ])
        .harmless("GPU debugging needs no Python"),
    nvidia("api-error", &["Cuda Driver error detected", "Cuda API error detected", "Cuda Runtime API error detected"])
        .harmless("a call of the program's own failed, as probing ones do; the debugger works"),
    amd("ids-file", &["amdgpu.ids"]).harmless("the file only holds the GPUs' marketing names"),
    amd("debugging-enabled", &["debugging is enabled for", "debugging is disabled for"])
        .harmless("rocdbgapi says this with or without a GPU"),

    // Progress, and the parts of sequences.
    sign("started", &[STARTED_MARK]).proves(Stage::Started),
    sign(PROBE_DONE, &[DONE_MARK]),
    sign("program-starts", &["Starting program: "]).proves(Stage::Started),
    sign(STOPPED_IN_MAIN, &["reakpoint …, main (", "reakpoint … in main ("]).proves(Stage::Attached),
    sign(PROGRAM_ENDED, &["[Inferior …) exited", "Program terminated with signal", " received signal SIG"])
        .proves(Stage::Attached),
    sign(NO_CODE_YET, &["No compiled code for line", "Make breakpoint pending on future shared library load"]),
    sign(SOURCE_ASKED_FOR, &[SOURCE_MARK]),
    sign(SOURCE_NAMED, &["Current source file is "]),
    sign(SOURCE_READ, &["Contains … line"]),
    nvidia(NO_CUDA_DEVICES, &["No CUDA devices."]),
    nvidia("cuda-devices", &["PCI Bus/Dev ID"]).proves(Stage::DeviceSeen),
    nvidia("cuda-stop", &["[Switching focus to CUDA kernel", "CUDA thread hit ", "kernel entry function breakpoint"])
        .proves(Stage::StoppedInKernel),
    amd(NOTIFY_REQUEST, &["enable_notify_shared_library ("]),
    amd(RUNTIME_NOTICED, &["get_symbol_address (", "insert_breakpoint ("]).proves(Stage::DriverHooked),
    amd(NO_AGENTS, &["No agents are currently active"]),
    amd(AGENTS, &["AMDGPU Agent ("]).proves(Stage::DeviceSeen),
    amd(RUNTIME_LOADED, &["EVENT_KIND_RUNTIME state=RUNTIME_STATE_LOADED_SUCCESS"]).proves(Stage::DeviceSeen),
    amd("wave", &["AMDGPU Wave ", "AMDGPU Lane ", "AMDGPU Thread "]).proves(Stage::StoppedInKernel),
];
