//! What profilers and sanitizers print. Of two messages of one code in a log, the earlier here leads.

use crate::catalogue::messages::line::{Line, Tone};
use crate::catalogue::messages::{NO_KERNELS_PROFILED, amd, nvidia};
use crate::catalogue::statuses::{ALLOW_COUNTERS, ONE_PROFILER};
use crate::rules::Code::{self, *};
use crate::rules::symptom::Symptom;

const NO_KERNEL: &str = "the program launched no kernel, as when it finds no GPU and falls back to the CPU";
const SECOND_COPY: &str = "the program loaded a second copy of the CUDA driver, and the tool watches only the first";
const CLEARED: &str =
    "a launcher cleared the environment (env -i, sudo), or the program is static, so no tool was in it";

/// Why a tool records nothing.
#[rustfmt::skip]
const CAUSES: &[Code] = &[
    ProfilerDenied, ProfilerConflict, InjectionNotLoaded, InjectionSettingInvalid, RuntimeLoadedTwice,
    RuntimeStartFailed, StubLoaded, LoadFailed, DriverMismatch, GpuNotDebuggable, KernelDebugUnsupported,
    TmpdirUnusable, CodeWrongArch, DeviceBusy, DeviceHidden, DeviceMissing, GpuCallFailed,
];

#[rustfmt::skip]
pub const MESSAGES: &[Symptom] = &[
    nvidia("ncu-against-driver", &["Cuda driver is not compatible with Nsight Compute"])
        .error(DriverMismatch, "the CUDA driver does not fit this Nsight Compute",
            "use the ncu of the driver's CUDA release"),
    nvidia("nsys-against-driver", &["Installed CUDA driver version …is not supported by this build"])
        .warning(DriverMismatch,
            "the CUDA driver is newer than Nsight Systems, which falls back to an older CUPTI and may miss work",
            "upgrade Nsight Systems"),
    nvidia("no-lock-file", &["Failed to open lock file", "InterprocessLockFailed"])
        .only_if(is_from_ncu)
        .error(TmpdirUnusable, "Nsight Compute cannot take its lock file in TMPDIR, which may be another user's",
            "point TMPDIR at a directory of your own, or remove nsight-compute-lock or nvidia/nsight_compute there"),
    amd("hsa-tool-failed", &["Tool lib …failed to load", "LoadLib(…) failed"])
        .error(InjectionNotLoaded, "the HSA runtime could not load a tool in HSA_TOOLS_LIB, and went on without it",
            "correct the name; spaces separate names, and colons do not. `gpuwhy run -- PROGRAM` says why it fails"),
    amd("rocp-tool-failed", &["[ROCP_TOOL_LIBRARIES] error dlopening"])
        .error(InjectionNotLoaded, "a tool in ROCP_TOOL_LIBRARIES could not be loaded, and the program was aborted",
            "correct the name; `gpuwhy run -- PROGRAM` says why it fails"),
    amd("rocp-no-tool", &["did not contain rocprofiler_configure symbol"])
        // At level `info` the SDK says this of every library that it looks into.
        .only_if(|line| line.tone() != Tone::Aside)
        .warning(InjectionNotLoaded,
            "a file that was named as a rocprofiler tool is none: it lacks rocprofiler_configure",
            "name the tool's own library in ROCP_TOOL_LIBRARIES"),
    amd("attach-not-prepared", &["rocprofiler-attach library was never loaded"])
        .error(InjectionNotLoaded, "the profiler cannot attach: the process was not prepared for that",
            "start the program with ROCP_TOOL_ATTACH=1"),
    amd("attach-library-missing", &["Proxy queues for attachment are enabled, but"])
        .error(InjectionNotLoaded, "ROCP_TOOL_ATTACH is set, and librocprofiler-sdk-attach.so did not load",
            "install the ROCprofiler SDK of the runtime's release; `gpuwhy run -- PROGRAM` says where it was \
            looked for"),
    nvidia("sanitizer-library-missing", &["Unable to find injection library"])
        .error(InjectionNotLoaded, "compute-sanitizer does not find its own libraries",
            "run it from its own directory in the toolkit, or name that directory with --injection-path"),
    nvidia("nsys-injection-failed", &["CUDA injection initialization failed"])
        .error(InjectionNotLoaded, "Nsight Systems could not start its CUDA trace",
            "`gpuwhy run -- nsys profile PROGRAM` looks for the cause")
        .usually(&["the driver is newer than this Nsight Systems", "another user of CUPTI came first"])
        .or_caused_by(&[ProfilerConflict, DriverMismatch, StubLoaded, ProfilerDenied]),
    nvidia("nsys-no-importer", &["importer binary and its dependencies were not found"])
        .warning(InjectionNotLoaded,
            "Nsight Systems recorded, and made no report: its importer is missing or cannot start",
            "`gpuwhy run -- nsys profile PROGRAM` names a missing library, such as libdw.so.1; QdstrmImporter can \
            convert the .qdstrm file later"),
    nvidia("ncu-no-driver", &["failed to connect to the CUDA driver"])
        .error(InjectionNotLoaded, "Nsight Compute found no real CUDA driver",
            "`gpuwhy run -- ncu PROGRAM` shows which file it got")
        .usually(&[
            "a stub libcuda.so comes first on the search path",
            "there is no libcuda.so.1, as in a container that was given no GPU",
        ])
        .or_caused_by(&[StubLoaded, LoadFailed, DriverMismatch]),
    nvidia("cupti-not-started", &["CUPTI_ERROR_NOT_INITIALIZED", "CUPTI initialization failed"])
        .error(InjectionNotLoaded, "CUPTI did not start, so the profile has no GPU work",
            "`gpuwhy run -- PROGRAM` looks for the cause")
        .usually(&["CUPTI is newer than the driver", "another profiler is in the process", "there is no GPU"])
        .or_caused_by(&[
            ProfilerConflict, ProfilerDenied, DriverMismatch, StubLoaded, LoadFailed,
            GpuNotDebuggable, KernelDebugUnsupported, RuntimeStartFailed,
        ]),
    amd("nothing-to-trace", &["No tracing options were enabled"])
        .warning(InjectionSettingInvalid, "rocprofv3 was not told what to trace",
            "add an option such as --kernel-trace or --sys-trace"),
    amd("counters-missing", &["Unable to find all counters for agent"])
        .warning(InjectionSettingInvalid, "this GPU lacks some of the counters that were asked for",
            "leave out those after `Missing:`; `rocprofv3 --list-avail` shows what it has"),
    nvidia("cutracer-setting", &["FATAL: …CUTRACER_", "FATAL: …TRACE_FORMAT"])
        .error(InjectionSettingInvalid, "CUTracer refused one of its settings",
            "correct the variable that the line names; `gpuwhy run -- PROGRAM` checks them all"),
    nvidia("cupti-taken", &["already subscribed to CUPTI"])
        .error(ProfilerConflict, "two profilers are in one process, and CUPTI takes only one subscriber", ONE_PROFILER),
    nvidia("injection-taken", &["Another tool/injection might be loaded"])
        .error(ProfilerConflict, "Nsight Compute refuses to run while CUDA_INJECTION64_PATH names another tool",
            "unset CUDA_INJECTION64_PATH"),
    nvidia("counters-taken", &["a driver resource was unavailable", "CUPTI_ERROR_HARDWARE_BUSY"])
        .error(ProfilerConflict, "the profiler could not get the GPU's performance counters",
            "stop the other tool, as with `dcgmi profile --pause`; `gpuwhy run -- COMMAND` checks the permission")
        .usually(&[
            "another tool, such as DCGM or a second profiler, holds them",
            "the driver keeps them for administrators (NVreg_RestrictProfilingToAdminUsers)",
        ])
        .or_caused_by(&[ProfilerDenied]),
    nvidia("counters-denied", &["ERR_NVGPUCTRPERM"])
        .error(ProfilerDenied, "the driver keeps the GPU's performance counters for administrators", ALLOW_COUNTERS),
    amd("counters-locked", &["could not be locked for profiling due to lack of permissions"])
        .warning(ProfilerDenied, "this user may not lock the GPU for its counters, so they may be wrong or missing",
            "profile with CAP_PERFMON: as root, or in a container with --cap-add PERFMON"),
    nvidia("profiling-unsupported", &[
        "Profiling is not supported on", "Profiling is not supported with Multi-Process Server",
        "Profiling is not supported for this driver mode", "CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED",
        "CUPTI_ERROR_WSL_DEVICE_NOT_SUPPORTED", "CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED",
    ])
        .error(ProfilerDenied, "the profiler does not support this GPU, or the mode that it is in",
            "leave the mode that the line names (MPS, SLI, MIG, WSL, a vGPU), or use a release that `ncu --list-chips` \
            shows to know the GPU")
        .or_caused_by(&[GpuNotDebuggable, DeviceBusy]),
    nvidia("filter-matched-none", &["Available Kernels:"])
        .warning(ProfilerMissedProcess, "Nsight Compute saw kernels, and the name filter matched none of them",
            "give -k one of the names that follow this line, or a pattern as in -k regex:NAME"),
    nvidia("cuda-before-tool", &["Cuda is initialized before the tool", "CUDA initialized before the Sanitizer"])
        .error(ProfilerMissedProcess, "CUDA was started before the tool, which therefore sees nothing",
            "make no CUDA call from a static initialiser or a library's constructor"),
    nvidia("kernel-not-profiled", &["Failed to prepare kernel for profiling", "==ERROR== Unknown Error on device"])
        .error(ProfilerMissedProcess, "Nsight Compute saw a kernel, and could not profile it",
            "`gpuwhy run -- ncu PROGRAM` looks for a cause")
        .usually(&[
            "this Nsight Compute does not fit the driver",
            "access to the counters is off, as by default on WSL",
        ])
        .or_caused_by(CAUSES),
    nvidia(NO_KERNELS_PROFILED, &["No kernels were profiled"])
        .warning(ProfilerMissedProcess, "Nsight Compute recorded no kernel",
            "`gpuwhy run -- ncu … PROGRAM` tells the causes apart")
        .usually(&[
            "the kernels ran in a child or worker process that was not followed, as with --target-processes \
            application-only; use --target-processes all",
            "a filter matched none: -k (--kernel-name), --launch-skip, an NVTX range or --profile-from-start off",
            NO_KERNEL,
            SECOND_COPY,
            CLEARED,
        ])
        .or_caused_by(CAUSES),
    nvidia("no-api-call", &["terminated before first instrumented", "No attachable process found"])
        .warning(ProfilerMissedProcess, "compute-sanitizer saw no CUDA call, and checked nothing",
            "`gpuwhy run -- compute-sanitizer PROGRAM` tells the causes apart")
        .usually(&[
            "the program ended before it used CUDA, or could not start it, as with no driver or only a stub",
            "CUDA is used in a child or worker process that was not followed; use --target-processes all",
            CLEARED,
            SECOND_COPY,
            "the program starts more slowly than --launch-timeout allows",
        ])
        .or_caused_by(CAUSES),
    nvidia("no-kernel-data", &["does not contain CUDA kernel data", "does not contain CUDA trace data"])
        .warning(ProfilerMissedProcess, "Nsight Systems recorded no kernel",
            "`gpuwhy run -- nsys profile PROGRAM` tells the causes apart")
        .usually(&[
            "the kernels ran in a child that was forked without exec; use --trace-fork-before-exec=true",
            "they ran outside the capture range, or --trace leaves out cuda",
            "the driver is newer than this Nsight Systems",
            NO_KERNEL,
            CLEARED,
        ])
        .or_caused_by(CAUSES),
    nvidia("died-under-ncu", &["The application returned an error code (#"])
        .warning(ProfilerMissedProcess, "the program failed under Nsight Compute",
            "run it alone, and then with `gpuwhy run -- ncu PROGRAM`")
        .usually(&[
            "it fails without the profiler too; 11 is SIGSEGV, 9 is SIGKILL and 6 is SIGABRT",
            "a cleared environment, as with env -i, took away the profiler's variables, which gives SIGSEGV (11)",
        ])
        .or_caused_by(CAUSES),
    nvidia("died-under-sanitizer", &["Error: process didn't terminate successfully"])
        .warning(ProfilerMissedProcess, "the program died under compute-sanitizer",
            "run it alone, and then with `gpuwhy run -- compute-sanitizer PROGRAM`")
        .usually(&[
            "it crashed by itself, as on an error that the sanitizer reports above this line",
            "there is no CUDA driver, or only a stub, and it died before main; the advice on Unified Memory misleads",
        ])
        .or_caused_by(CAUSES),
];

/// Many programs have lock files.
fn is_from_ncu(line: &Line) -> bool {
    line.words.starts_with("Interprocess") || line.before.contains("==ERROR==") || line.after.contains("nsight")
}
