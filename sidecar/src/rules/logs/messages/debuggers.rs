//! What debuggers and their back ends print. Of two messages of one code in a log, the earlier here leads.

use crate::catalogue::Vendor;
use crate::catalogue::messages::{
    AGENTS, NO_AGENTS, NO_CODE_YET, NO_CUDA_DEVICES, NOTIFY_REQUEST, OWN_BACKTRACE, PROGRAM_ENDED, PROGRAM_LEFT,
    PROGRAM_STOPPED, RUNTIME_LOADED, RUNTIME_NOTICED, SOURCE_ASKED_FOR, SOURCE_NAMED, SOURCE_READ, STOPPED_IN_MAIN,
    UNSUPPORTED_AGENT, amd, any, nvidia,
};
use crate::catalogue::stages::Stage;
use crate::rules::Code::{self, *};
use crate::rules::symptom::{OBSCURE_CAUSES, Seen, Symptom, sign};
use crate::rules::{Finding, Severity};

const ASK_PROBE: &str = "the message names no cause; `gpuwhy probe -- PROGRAM` looks for one in the files";

/// Faults that keep rocdbgapi from a process. The line before its refusal often names one.
#[rustfmt::skip]
const ATTACH_CAUSES: &[Code] = &[
    DebuggerVersionMismatch, KernelDebugUnsupported, GpuNotDebuggable, DeviceMissing, DeviceAccessDenied, DeviceBusy,
    ProfilerConflict,
];

#[rustfmt::skip]
pub const MESSAGES: &[Symptom] = &[
    sign(NOTIFY_REQUEST)
        .error(RuntimeNameMismatch, "", "")
        .checked_by(never_noticed),
    any("debugger-lacks-library", &[
        ": error while loading shared libraries", ": symbol lookup error", ": version `…not found",
    ])
        .only_if(|line| line.is_about_debugger())
        .error(DebuggerBroken, "the debugger cannot start: the loader rejects it",
            "install the library that the line names; `gpuwhy doctor` shows where it was looked for")
        .or_caused_by(&[DebuggerVersionMismatch]),
    nvidia("not-cuda-gdb", &["Undefined info command: …cuda", "No symbol \"cuda\" in current context"])
        .error(DebuggerBroken, "this gdb is not cuda-gdb: it has no cuda commands",
            "start cuda-gdb, from the CUDA toolkit"),
    nvidia("bad-debugger-injection", &["pointed by CUDBG_INJECTION_PATH"])
        .error(DebuggerBroken, "the library that CUDBG_INJECTION_PATH names cannot be loaded",
            "unset CUDBG_INJECTION_PATH, or correct it"),
    nvidia("back-end-failed", &[
        "CUDBG_ERROR_", "Debugger backend has encountered an error", "The CUDA driver has hit an internal error",
    ])
        .proves(Stage::DriverHooked)
        .error(DebuggerBroken, "cuda-gdb's back end failed", ASK_PROBE)
        .or_caused_by(OBSCURE_CAUSES),
    amd("not-rocgdb", &["Undefined info command: …agents"])
        .error(DebuggerBroken, "this gdb is not rocgdb: it has no `info agents`",
            "install AMD's rocgdb, and put it first on PATH")
        .checked_by(unless_it_has_dbgapi),
    any("debugger-crashed", &[
        "A fatal error internal to GDB has been detected", "A problem internal to GDB has been detected",
    ])
        .error(DebuggerBroken, "the debugger crashed", ASK_PROBE)
        .or_caused_by(OBSCURE_CAUSES),
    amd("no-working-rocgdb", &["Could not find any working rocgdb executables"])
        .error(DebuggerBroken, "the rocgdb script could start none of its programs, and hides why",
            "run `rocgdb-pynone --version`, from the same directory, to see the reason; `gpuwhy doctor` looks for it")
        .or_caused_by(&[DebuggerVersionMismatch]),
    amd("restriction", &["unable to enable GPU debugging due to a restriction error"])
        .error(DebuggerBroken, "GPU debugging could not be switched on for this process",
            "`gpuwhy probe -- PROGRAM` tells the causes apart")
        .usually(&[
            "another debugger, or the ROCr debug agent in HSA_TOOLS_LIB, holds the process or the GPU",
            "/dev/kfd is missing, or this user may not open it",
            "the HSA runtime and the debugger are from different ROCm releases",
        ])
        .or_caused_by(ATTACH_CAUSES),
    amd("no-gpu-debugging", &["GPU debugging will not be available"])
        .error(DebuggerBroken, "rocgdb could not attach to the GPU, and debugs only the CPU",
            "`gpuwhy doctor` compares the kernel, the devices and the debugger")
        .usually(&[
            "the kernel lacks the debug interface that this rocgdb needs",
            "/dev/kfd is missing, or this user may not open it",
            "another debugger holds the process",
        ])
        .or_caused_by(ATTACH_CAUSES),
    amd("debug-agent-failed", &["amd_dbgapi_process_attach…failed"])
        .error(DebuggerBroken, "the ROCr debug agent, or another client of rocdbgapi, could not attach",
            "use either rocgdb or the debug agent; `gpuwhy run -- PROGRAM` checks the kernel")
        .usually(&["rocgdb holds the process already", "the kernel's debug interface is too old"])
        .or_caused_by(ATTACH_CAUSES),
    any("not-executable", &["not in executable format: file format not recognized"])
        .error(DebuggerBroken, "the debugger was given a script, and has no program to run",
            "give it the interpreter, as in `--args python3 SCRIPT`, or start the debugger inside the script"),
    amd("no-runtime-breakpoint", &["Could not insert breakpoint at …STATUS_ERROR"])
        .error(DebuggerBroken, "rocgdb could not set its breakpoint in the HSA runtime, and will see no code object",
            ASK_PROBE)
        .usually(&[
            "the runtime was unloaded, or there are two copies", "the debugger may not write the process's memory",
        ])
        .or_caused_by(&[RuntimeLoadedTwice, RuntimeReloaded, PtraceDenied]),
    nvidia("incompatible-api", &["CUDBG_ERROR_INCOMPATIBLE_API", "Incompatible CUDA driver version"])
        .proves(Stage::DriverHooked)
        .error(DebuggerVersionMismatch,
            "cuda-gdb and the CUDA driver do not agree on a version, or two copies of the driver are loaded",
            "`gpuwhy run -- PROGRAM` shows a second copy; if there is none, use the cuda-gdb of the driver's release")
        .or_caused_by(&[RuntimeLoadedTwice, StubLoaded]),
    nvidia("cubin-note-missing", &[".note.nv.cuver…is missing"])
        .error(DebuggerVersionMismatch,
            "the debugger back end cannot read the device code, which is from a newer toolkit",
            "upgrade the driver, or build with the toolkit of the driver's release")
        .or_caused_by(&[CodeTooNew]),
    amd("other-dbgapi", &["dbgapi library version mismatch", ": version `AMD_DBGAPI_…not found"])
        .error(DebuggerVersionMismatch, "rocgdb got another librocm-dbgapi than it was built for",
            "take the other one off rocgdb's search path; `gpuwhy doctor` names it"),
    amd("r-version", &["r_debug::r_version …not supported", "_amdgpu_r_debug.r_version …not "])
        .error(DebuggerVersionMismatch, "the HSA runtime and the debugger are from different ROCm releases",
            "use the rocgdb from the same ROCm release as the runtime"),
    nvidia("no-back-end", &["Could not find CUDA Debugger back-end"])
        .proves(Stage::DriverHooked)
        .error(DebuggerBackendMissing,
            "the CUDA driver found no debugger back end: libcudadebugger.so.1 is missing, off the search path, or \
            newer than the driver",
            "put the libcudadebugger.so.1 of the driver's own version on the search path; `gpuwhy doctor` says which \
            case it is")
        .or_caused_by(&[LoadFailed]),
    nvidia("helper-silent", &["Debug Agent failed to initialize"])
        .proves(Stage::DriverHooked)
        .error(DebuggerBackendMissing, "the debugger back end's helper program did not start",
            "it needs the real libcuda.so.1 on the search path, and a TMPDIR that is not mounted noexec; `gpuwhy \
            doctor` checks both"),
    any("ptrace-refused", &["ptrace: Operation not permitted", "Could not trace the inferior process"])
        .error(PtraceDenied, "the debugger may not trace the program",
            "in a container, add --cap-add SYS_PTRACE; elsewhere lower kernel.yama.ptrace_scope, or let the debugger \
            start the program")
        .checked_by(unless_after_abort),
    nvidia("no-session-directory", &[
        "Error creating temporary directory", "Unable to create temporary directory…cuda-dbg",
        "Failed to create session directory", "A stale CUDA session directory was found",
    ])
        .error(TmpdirUnusable, "cuda-gdb cannot make its session directory in TMPDIR",
            "point TMPDIR at a directory that exists, can be written and is not mounted noexec"),
    nvidia("no-device", &["CUDBG_ERROR_NO_DEVICE_AVAILABLE", "No CUDA capable device was found"])
        .proves(Stage::BackEndUp)
        .error(DeviceMissing, "cuda-gdb and its back end work, and find no GPU (error 39)",
            "check CUDA_VISIBLE_DEVICES and the container's devices; `gpuwhy doctor` says which is at fault")
        .or_caused_by(&[DeviceAccessDenied]),
    amd("kfd-missing", &["Could not open the KFD device"])
        .error(DeviceMissing, "the debugger cannot open /dev/kfd",
            "load the amdgpu driver, or start the container with --device /dev/kfd --device /dev/dri")
        .or_caused_by(&[DeviceAccessDenied]),
    sign(NO_AGENTS)
        .error(DeviceMissing, "rocgdb listed no GPU while the program ran, so it did not reach the driver",
            "`gpuwhy doctor` tells the causes apart")
        .usually(&["/dev/kfd is missing, or this user may not open it", "the kernel lacks rocgdb's debug interface"])
        .or_caused_by(&[
            DeviceAccessDenied, KernelDebugUnsupported, DebuggerVersionMismatch, DebuggerBroken,
            GpuNotDebuggable, DeviceBusy, RuntimeNameMismatch, PtraceDenied,
        ])
        .checked_by(while_program_ran),
    nvidia("debug-node-denied", &["Device node does not allow debugging"])
        .error(DeviceAccessDenied, "this user may not open the GPU's debug node",
            "on Jetson, join the group `debug`, and log in again"),
    amd("kfd-denied", &[
        "Could not open the KFD device: Permission denied", "Could not open the KFD device: Operation not permitted",
    ])
        .error(DeviceAccessDenied, "the debugger may not open /dev/kfd",
            "join the group that owns /dev/kfd, or give the container the device; `gpuwhy doctor` says which"),
    nvidia("interface-off", &["Debug interface is not enabled"])
        .error(KernelDebugUnsupported, "the driver's debug interface is switched off",
            crate::catalogue::nvidia::WSL_HINT),
    amd("no-debug-interface", &["KFD_IOC_DBG_TRAP_GET_VERSION failed"])
        .error(KernelDebugUnsupported,
            "the kernel lacks the debug interface that this rocgdb needs; being root does not help",
            "use ROCm 5.7 or later with Linux 6.5 or later, or install AMD's own amdgpu driver for this kernel"),
    amd("old-debug-interface", &[
        "AMD GPU driver's version …not supported", "AMD GPU driver version …does not match",
        "AMD GPU driver's debug support version …not ",
        "version of the kernel driver does not match the version required by the ROCm debugger",
    ])
        .error(KernelDebugUnsupported, "the kernel's debug interface is not the version that this rocgdb needs",
            "upgrade the kernel, or install the amdgpu driver from rocgdb's ROCm release"),
    amd("attach-failed", &["could not attach to process …(rc=-2)"])
        .error(KernelDebugUnsupported,
            "rocdbgapi could not attach, most often because the kernel lacks its debug interface",
            "`gpuwhy doctor` compares the kernel with the debugger")
        .or_caused_by(&[DeviceMissing, DeviceAccessDenied, DebuggerVersionMismatch]),
    amd("debug-refused", &["enable_debug failed"])
        .error(KernelDebugUnsupported, "the kernel refused to debug this process",
            "`gpuwhy doctor` checks the GPUs and the driver's parameters")
        .usually(&[
            "a GPU is older than gfx9",
            "amdgpu was loaded with sched_policy=2",
            "the process has a cooperative queue already; start it under the debugger",
        ])
        .or_caused_by(&[GpuNotDebuggable, DeviceBusy, ProfilerConflict]),
    nvidia("confidential", &[
        "Confidential compute mode detected", "Confidential computing mode prevents debugging",
        "CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED",
    ])
        .error(KernelDebugUnsupported,
            "the GPU is in confidential computing mode, which shuts out debuggers and profilers",
            "switch the GPU to devtools mode"),
    nvidia("vgpu-debugging-off", &["Debugging is not enabled"])
        .error(KernelDebugUnsupported, "debugging is not enabled for this GPU, as is the default for a vGPU",
            "on the hypervisor, set enable_debugging=1 for this virtual machine"),
    nvidia("unsupported-device", &["CUDA devices cannot be used for debugging"])
        .error(GpuNotDebuggable, "this cuda-gdb does not support one of the GPUs",
            "hide that GPU with CUDA_VISIBLE_DEVICES, or use a release that supports it"),
    amd(UNSUPPORTED_AGENT, &[
        "os_agent_id …architecture…not supported", "architecture gfx…not supported", "U AMDGPU Agent",
    ])
        .warning(GpuNotDebuggable, "this rocgdb does not support one of the GPUs; others are not affected",
            "run on a supported GPU, chosen with ROCR_VISIBLE_DEVICES, or upgrade ROCm")
        .checked_by(when_it_is_the_only_one),
    amd("still-pending", &["breakpoint keep y <PENDING>"])
        .warning(KernelNotFound, "a breakpoint stayed pending, and the program ended with no code object in sight",
            "`gpuwhy probe --kernel NAME -- PROGRAM` says why")
        .or_caused_by(&[GpuNotDebuggable, RuntimeLoadedTwice, RuntimeStartFailed, PtraceDenied, DeviceHidden])
        .checked_by(when_no_code_came),
    amd("old-firmware", &["'s firmware version …not supported", "os_agent_id …firmware version …not "])
        .error(GpuNotDebuggable,
            "one GPU's firmware does not support debugging, and that blocks every GPU if the program can open that one",
            "upgrade the amdgpu firmware, or keep that GPU's render node from the program; ROCR_VISIBLE_DEVICES does \
            not help")
        .checked_by(unless_runtime_loaded),
    nvidia("mining-card", &[
        "not supported on NVIDIA CMP devices", "Cryptocurrency Mining Processors", "ERR_NVCMPGPU",
        "CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED",
    ])
        .error(GpuNotDebuggable, "this GPU is a mining card (CMP), on which no debugger or profiler works",
            "use another GPU"),
    nvidia("sanitizer-unsupported", &[
        "Device not supported. Please refer to", "===== Error: Device not supported",
        "GPU debugging features are disabled",
    ])
        .error(GpuNotDebuggable,
            "the GPU's debugging features are off or unsupported, so the tool checks nothing on it",
            "use a GPU that this release of the tool supports, or a newer release")
        .or_caused_by(&[KernelDebugUnsupported]),
    nvidia("used-for-display", &[
        "All CUDA devices are used for display", "may already be in use for graphics",
        "CUDBG_ERROR_ALL_DEVICES_WATCHDOGGED", "X is running on all devices",
    ])
        .error(DeviceBusy, "cuda-gdb will not stop a GPU that drives a display",
            "use another GPU or stop the display server; in old releases, `set cuda gpu_busy_check off`"),
    nvidia("some-used-for-display", &[
        "unavailable to the application because they are used for display", "CUDBG_ERROR_SOME_DEVICES_WATCHDOGGED",
    ])
        .warning(DeviceBusy, "cuda-gdb hides the GPUs that drive a display",
            "choose another GPU with CUDA_VISIBLE_DEVICES"),
    nvidia("other-tool", &["Debugging is unsupported when using other developer tools"])
        .error(DeviceBusy, "a profiler or sanitizer holds the CUDA driver, so cuda-gdb cannot",
            "debug without the other tool; look for it in CUDA_INJECTION64_PATH and LD_PRELOAD"),
    amd("agent-busy", &["At least one agent is busy"])
        .error(DeviceBusy, "another debugger holds the GPU",
            "end the other session, or give each its own GPU with ROCR_VISIBLE_DEVICES"),
    sign(NO_CODE_YET)
        .note(AskedTooEarly,
            "a breakpoint has no code yet, which is no fault: GPU code is loaded while the program runs",
            "make it a pending breakpoint: answer y, or `set breakpoint pending on` before `break`"),
    sign(NO_AGENTS)
        .note(AskedTooEarly,
            "rocgdb listed no GPU, and may have been asked with no process: it lists them from attach to exit",
            "ask while the program runs: `start`, `info agents`; none then is a fault, and `gpuwhy doctor` finds it")
        .checked_by(unless_listed),
    sign(NO_CUDA_DEVICES)
        .note(AskedTooEarly,
            "cuda-gdb listed no GPU, and may have been asked too early or too late: it lists them from the \
            first kernel",
            "ask again: `set cuda break_on_launch application`, `run`, `info cuda devices`; if there is still none, \
            `gpuwhy probe -- PROGRAM` finds the cause")
        .checked_by(unless_listed),
    sign(SOURCE_ASKED_FOR)
        .warning(NoDebugInfo, "cuda-gdb stopped in a kernel that has no line information",
            "build the device code with -G")
        .checked_by(no_file_named),
    sign(SOURCE_NAMED)
        .warning(SourceMissing, "cuda-gdb stopped in a kernel, and cannot read its source file",
            "put the file back, or point `directory` or `set substitute-path` at it")
        .checked_by(named_and_not_read),
];

/// A first-era dbgapi asks to be told of the runtime, and looks up a symbol in it when it is.
fn never_noticed(seen: &Seen, finding: Finding) -> Option<Finding> {
    let session = seen.session;
    if !session.has_after_all(NOTIFY_REQUEST, RUNTIME_NOTICED) || session.shows_gpu() {
        return None;
    }
    let watched = seen.snapshot.dbgapi().and_then(|it| it.watches.as_deref()).unwrap_or(Vendor::Amd.runtime_name());
    let summary = format!("the debugger waits for a library named {watched}, and never sees one loaded");
    let finding = Finding { summary, ..finding }
        .evidence(format!("no get_symbol_address or insert_breakpoint follows line {}", seen.sighting.last_line))
        .fix(format!("make the program ask for \"{watched}\"; `gpuwhy run -- PROGRAM` shows who asks for what"));

    let later_events = [NOTIFY_REQUEST, PROGRAM_ENDED];
    if later_events.iter().all(|event| session.has_after_all(STOPPED_IN_MAIN, event)) {
        let finding = finding.evidence("the program is stopped in main, and may load it later");
        return Some(Finding { severity: Severity::Note, ..finding });
    }
    let cause = "a program that uses the GPU has then loaded the runtime by another name, such as libhsa-runtime64.so";
    Some(finding.evidence(cause))
}

/// Upstream gdb debugs a GPU through rocdbgapi, and has no `info agents`.
fn unless_it_has_dbgapi(seen: &Seen, finding: Finding) -> Option<Finding> {
    let signs = [RUNTIME_LOADED, RUNTIME_NOTICED, "debugging-enabled"];
    (!seen.session.shows_gpu() && !signs.iter().any(|sign| seen.session.has(sign))).then_some(finding)
}

/// The table of `info agents` marks each GPU that it does not support with a `U`.
fn when_it_is_the_only_one(seen: &Seen, finding: Finding) -> Option<Finding> {
    // dbgapi says this of a GPU that a mask hides too. Where the machine was read, the rule knows which are left.
    if seen.snapshot.host.as_ref().is_some_and(|host| !host.amd_gpus_in_reach().is_empty())
        && seen.snapshot.dbgapi().is_some_and(|dbgapi| dbgapi.accepted_r_versions().is_some())
        && !seen.snapshot.setups.is_empty()
    {
        return None;
    }
    let session = seen.session;
    let has_table = session.has("agents-table");
    if !has_table || session.has(AGENTS) || session.proven_stage() >= Some(Stage::StoppedInKernel) {
        return Some(finding);
    }
    let summary = "this rocgdb supports none of the GPUs that it lists".to_owned();
    Some(Finding { severity: Severity::Error, summary, ..finding })
}

/// dbgapi lists the GPUs from the moment of attach. With no process there is nothing to attach to.
/// A breakpoint is pending until its code object is loaded, which HIP does at the first launch.
fn when_no_code_came(seen: &Seen, finding: Finding) -> Option<Finding> {
    let session = seen.session;
    let has_seen_code = session.has("code-object") || session.proven_stage() >= Some(Stage::StoppedInKernel);
    let is_after_start = session.has(RUNTIME_LOADED) && session.has_after_all(&seen.sighting.message, RUNTIME_LOADED);
    let is_only_a_log = seen.snapshot.processes.is_empty();
    (is_only_a_log && is_after_start && session.has(PROGRAM_ENDED) && !has_seen_code).then_some(finding)
}

fn while_program_ran(seen: &Seen, finding: Finding) -> Option<Finding> {
    let stops = lines_of(seen, [STOPPED_IN_MAIN, PROGRAM_STOPPED]);
    let ends = lines_of(seen, [PROGRAM_ENDED, PROGRAM_LEFT]);
    let last_before = |lines: &[u64], asked: u64| lines.iter().copied().filter(|line| *line < asked).max();
    // A stop by a signal is on the line of an end.
    let is_running = |asked: &u64| {
        let stop = last_before(&stops, *asked);
        stop.is_some() && stop >= last_before(&ends, *asked)
    };
    let is_fault = seen.snapshot.probe.is_none() && lines_of(seen, [NO_AGENTS]).iter().any(is_running);
    (is_fault && !seen.session.shows_gpu() && !seen.session.has(AGENTS)).then_some(finding)
}

fn lines_of<const N: usize>(seen: &Seen, messages: [&str; N]) -> Vec<u64> {
    let mut lines = Vec::new();
    for sighting in messages.iter().filter_map(|message| seen.session.sighting(message)) {
        lines.extend(&sighting.lines);
        lines.push(sighting.last_line);
    }
    lines
}

/// dbgapi also warns of a GPU whose render node the program lacks. The runtime then loads, and the others work.
fn unless_runtime_loaded(seen: &Seen, finding: Finding) -> Option<Finding> {
    if !seen.session.shows_gpu() {
        return Some(finding);
    }
    let summary = "one GPU's firmware does not support debugging; this program was debugged on the others".to_owned();
    Some(Finding { severity: Severity::Warning, summary, ..finding })
}

fn unless_listed(seen: &Seen, finding: Finding) -> Option<Finding> {
    (!seen.session.shows_gpu() && !seen.session.has(AGENTS)).then_some(finding)
}

/// `probe` asks for the source of the first kernel.
fn no_file_named(seen: &Seen, finding: Finding) -> Option<Finding> {
    let log = seen.session;
    let is_in_kernel = log.proven_stage() == Some(Stage::StoppedInKernel);
    let evidence = vec!["cuda-gdb had no source to list for the first kernel".to_owned()];
    (is_in_kernel && !log.has(SOURCE_NAMED) && !log.has_after_all(SOURCE_READ, SOURCE_ASKED_FOR))
        .then(|| Finding { evidence, ..finding }.vendor(Vendor::Nvidia))
}

/// `probe` asks for the source of the first kernel, and gdb counts the lines of a file that it can read.
fn named_and_not_read(seen: &Seen, finding: Finding) -> Option<Finding> {
    let log = seen.session;
    let is_in_kernel = log.proven_stage() == Some(Stage::StoppedInKernel);
    let is_unread = log.has(SOURCE_ASKED_FOR) && !log.has_after_all(SOURCE_READ, SOURCE_ASKED_FOR);
    (is_in_kernel && is_unread).then(|| finding.vendor(Vendor::Nvidia))
}

/// llama.cpp starts a gdb for a backtrace when it aborts, and nobody asked for that one.
fn unless_after_abort(seen: &Seen, finding: Finding) -> Option<Finding> {
    let abort = seen.session.sighting(OWN_BACKTRACE);
    abort.is_none_or(|abort| abort.lines.first() > seen.sighting.lines.first()).then_some(finding)
}
