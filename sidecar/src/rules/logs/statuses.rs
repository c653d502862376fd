//! What a status in a log means, given the call that returned it.

use super::causes::{self, ANY_CAUSE, START_CAUSES};
use super::symptom::Seen;
use crate::catalogue::messages::line::Tone;
use crate::catalogue::messages::parts::START_CALLS;
use crate::catalogue::messages::runtime_logs::loses_work;
use crate::catalogue::messages::{LOGGED_STATUS, Texts};
use crate::catalogue::statuses::{self, Api, Status};
use crate::rules::Code::{self, *};
use crate::rules::{Finding, Severity};
use crate::snapshot::{Sighting, Source};

/// The usual causes of statuses that do not name theirs, likeliest first. Those of a start are for a start only.
#[rustfmt::skip]
const USUALLY: &[(Code, &str, Texts)] = &[
    (RuntimeStartFailed, "CUDA_ERROR_OUT_OF_MEMORY", &[
        "the program is built with AddressSanitizer; set ASAN_OPTIONS=protect_shadow_gap=0",
        "`ulimit -v` limits the address space, of which CUDA reserves much; the GPU need not be full",
    ]),
    (RuntimeStartFailed, "CUDA_ERROR_NOT_INITIALIZED", &[
        "the process was forked after its parent had started CUDA",
        "the kernel driver is not fully up, or does not fit the library",
    ]),
    (RuntimeStartFailed, "CUDA_ERROR_INVALID_DEVICE", &[
        "CUDA_VISIBLE_DEVICES names a GPU twice", "one of the GPUs has failed",
    ]),
    (RuntimeStartFailed, "CUDA_ERROR_OPERATING_SYSTEM", &[
        "a sandbox or a seccomp filter denies the call", "/proc, /sys or a device node is out of reach",
    ]),
    (RuntimeStartFailed, "CUDA_ERROR_SYSTEM_NOT_READY", &[
        "Fabric Manager does not run, and this machine's NVSwitches need it",
        "Fabric Manager is not of the driver's version",
    ]),
    (RuntimeStartFailed, "CUDA_ERROR_UNKNOWN", &[
        "/dev/nvidia-uvm is missing or unusable; reload the nvidia_uvm module, or give the container the node",
        "the GPU has failed, as after a suspend; the kernel's log has an Xid",
    ]),
    (RuntimeStartFailed, "NVML_ERROR_UNKNOWN", &[
        "the container's cgroup denies /dev/nvidia*, as after `systemctl daemon-reload` or with no-cgroups = true; \
        restart it, and pass the nodes with --device or CDI",
    ]),
    (RuntimeStartFailed, "HSA_STATUS_ERROR_OUT_OF_RESOURCES", &[
        "/dev/kfd is missing, as in a container that was not given it, or this user may not open it",
        "another copy of the HSA runtime has started in this process, or this one was unloaded and loaded again",
        "HSA_OVERRIDE_GFX_VERSION is not of the form 10.3.0",
    ]),
    (DriverMismatch, "cudaErrorInsufficientDriver", &[
        "the driver is older than the program's CUDA runtime",
        "libcuda.so.1 was not found at all, as in a container that was given no GPU",
        "a stub or an old compat libcuda.so.1 comes first on the search path",
    ]),
    (DriverMismatch, "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE", &[
        "a container's cuda/compat directory is on the search path",
        "the driver was upgraded, and the machine has not been rebooted",
    ]),
    (DeviceBusy, "CUDA_ERROR_DEVICE_UNAVAILABLE", &[
        "another process holds a GPU that is in exclusive mode", "the GPU is being reset, or has failed",
    ]),
    (CodeWrongArch, "hipErrorInvalidImage", &[
        "with ROCm's wheels, this GPU's rocm-sdk-device package is not installed",
    ]),
    (GpuCallFailed, "CUDA_ERROR_INVALID_IMAGE", INVALID_IMAGE),
    (GpuCallFailed, "CUDA_ERROR_INVALID_SOURCE", INVALID_IMAGE),
    (GpuCallFailed, "CUBLAS_STATUS_NOT_INITIALIZED", LIBRARY_DID_NOT_START),
    (GpuCallFailed, "CUDNN_STATUS_NOT_INITIALIZED", LIBRARY_DID_NOT_START),
    (GpuCallFailed, "hipErrorIllegalAddress", causes::KERNEL_FAULT),
    (GpuCallFailed, "hipErrorInvalidDevice", &[
        "HIP has no GPU: this user may not open /dev/kfd, or a visibility variable hides them all",
        "the program asks for a GPU by a number that is too high",
    ]),
    (GpuCallFailed, "HIPRTC_ERROR_COMPILATION", &[
        "the C++ library's headers, such as libstdc++-12-dev, are not installed",
        "this ROCm release does not support the GPU",
    ]),
];

const INVALID_IMAGE: Texts =
    &["the code was built with a newer toolkit or ptxas than the driver knows", "it was not built for this GPU"];
const LIBRARY_DID_NOT_START: Texts = &[
    "the GPU's memory is full",
    "the library is of another release than its parts or the program, or too new for the driver",
];

/// Whether a healthy program may have met it, and gone on.
pub fn is_survivable(sighting: &Sighting) -> bool {
    let Some(status) = sighting.subject.as_deref().and_then(statuses::named) else { return true };
    let is_runtime = matches!(status.api, Api::Cuda | Api::Hip);
    let is_kernel_fault = status.api == Api::Hsa && matches!(status.number, 41..=43 | 0x1016);
    let is_lost = is_runtime && loses_work(status.number, sighting.call.as_deref().unwrap_or_default());
    code_of(Some(status), sighting) == GpuCallFailed && !is_lost && !is_kernel_fault
}

fn code_of(status: Option<&Status>, sighting: &Sighting) -> Code {
    let call = sighting.call.as_deref();
    let is_start = call.is_some_and(|call| call == "init" || START_CALLS.contains(&call));
    // A runtime starts in its first call, so most statuses of a start can come from any. These say nothing of one.
    let is_general = status.is_some_and(|status| matches!(status.number, 304 | 999 | 0x1000 | 0x1008));
    match status.and_then(|status| status.code) {
        Some(RuntimeStartFailed) if is_general && call.is_some() && !is_start => GpuCallFailed,
        Some(code) => code,
        None if is_start => RuntimeStartFailed,
        None => GpuCallFailed,
    }
}

pub fn finding(seen: &Seen, mut finding: Finding) -> Option<(Code, Finding)> {
    let sighting = seen.sighting;
    let name = sighting.subject.as_deref()?;
    let status = statuses::named(name);
    let code = code_of(status, sighting);
    finding.vendor = finding.vendor.or(status.map(|status| status.api.vendor()));
    finding.summary = summary(code, status, name, sighting.call.as_deref());
    finding.evidence.extend(sighting.reason.iter().map(|reason| format!("the driver's reason: {reason}")));
    finding.causes = causes_of(code, status);
    let advice = status.and_then(|status| status.fix).unwrap_or("look the status up in the manual of that call");
    finding = finding.fix(seen.advice(&format!("{advice}; `gpuwhy run -- PROGRAM` looks for the cause")));

    if is_survivable(sighting) {
        // A pasted log of a runtime does not say how its program ended.
        let is_in_passing = sighting.message == LOGGED_STATUS.id && seen.session.source == Source::Log;
        let most = match sighting.tone {
            _ if is_in_passing => Severity::Note,
            Some(Tone::Aside) => Severity::Note,
            Some(Tone::Warning) => Severity::Warning,
            _ => Severity::Error,
        };
        finding.severity = finding.severity.min(most);
    }
    let finding = match USUALLY.iter().find(|row| (row.0, row.1) == (code, name)) {
        Some((.., causes)) => finding.usually(causes.iter().copied()),
        None if code == RuntimeStartFailed && status.is_none_or(is_no_gpu) => causes::of_no_gpu(seen, finding)?,
        None => finding,
    };
    Some((code, finding))
}

fn is_no_gpu(status: &Status) -> bool {
    status.number == 100 || matches!(status.api, Api::Hip | Api::Hsa)
}

fn summary(code: Code, status: Option<&Status>, name: &str, call: Option<&str>) -> String {
    let what = match status {
        Some(status) if status.api == Api::Hsa => format!("{} (error {:#x})", status.meaning, status.number),
        Some(status) if status.meaning == name => name.to_owned(),
        Some(status) if matches!(status.api, Api::Cuda | Api::Hip) => {
            format!("{} (error {})", status.meaning, status.number)
        }
        Some(status) => format!("{} ({name})", status.meaning),
        None => name.to_owned(),
    };
    let runtime = match status.map(|status| status.api) {
        Some(Api::Cuda) => "CUDA",
        Some(Api::Hip) => "HIP",
        Some(Api::Hsa) => "the HSA runtime",
        Some(Api::Nvml) => "NVML",
        Some(Api::Cublas) => "cuBLAS",
        Some(Api::Cudnn) => "cuDNN",
        Some(Api::Nccl) => "NCCL",
        Some(Api::Nvrtc) => "NVRTC",
        Some(Api::Cupti) => "CUPTI",
        None => "a GPU library",
    };
    match (code, call) {
        (RuntimeStartFailed, _) => format!("{runtime} did not start: {what}"),
        (GpuCallFailed, Some(call)) => format!("{call} failed: {what}"),
        (GpuCallFailed, None) => format!("a call to {runtime} failed: {what}"),
        _ => what,
    }
}

fn causes_of(code: Code, status: Option<&Status>) -> &'static [Code] {
    match (code, status) {
        (RuntimeStartFailed, _) => START_CAUSES,
        (DriverMismatch, Some(Status { number: 35 | 36, .. })) => &[LoadFailed, StubLoaded, DeviceMissing],
        (CodeWrongArch, _) => &[GpuUnsupported],
        (GpuCallFailed, Some(Status { api: Api::Hip | Api::Hsa, number: 41..=43 | 700 | 719, .. })) => &[CodeWrongArch],
        (GpuCallFailed, Some(Status { api: Api::Cuda | Api::Hip, number: 101, .. })) => &[DeviceHidden],
        // Such a status says what the program did wrong, and no set-up is to blame.
        (GpuCallFailed, Some(Status { api: Api::Cuda | Api::Hip, fix: Some(_), number: 2..218 | 700..999, .. })) => &[],
        (GpuCallFailed, _) => ANY_CAUSE,
        _ => &[],
    }
}
