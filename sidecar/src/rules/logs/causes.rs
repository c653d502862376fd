//! What a message that names no cause usually comes from, and what the rest of the paste makes of that.

use super::Said;
use super::symptom::Seen;
use crate::catalogue::masks::{self, MaskParser};
use crate::catalogue::messages::line::Line;
use crate::catalogue::messages::{
    AMD_GPU, DRIVER_CUDA, DRIVER_WORKS, IN_CONTAINER, ON_WSL, PACKAGE, SETTING, TORCH_BUILD, Texts,
};
use crate::catalogue::{Vendor, numbers, targets};
use crate::rules::Code::{self, *};
use crate::rules::{Change, Finding, Severity};
use crate::snapshot::{Env, Sighting, Transcript};
use crate::sorting::Sort;

/// Faults after which a program finds no GPU. The driver starts the debugger's back end from inside `cuInit`.
#[rustfmt::skip]
pub const START_CAUSES: &[Code] = &[
    StubLoaded, LoadFailed, DriverMismatch, DeviceMissing, DeviceAccessDenied, DeviceHidden, DeviceBusy, GpuUnsupported,
    CpuBuild, PackageConflict, DebuggerBackendMissing,
];

/// For a message that could follow from any of them.
#[rustfmt::skip]
pub const ANY_CAUSE: &[Code] = &[
    StubLoaded, LoadFailed, DriverMismatch, DeviceMissing, DeviceAccessDenied, DeviceHidden, DeviceBusy, GpuUnsupported,
    CpuBuild, PackageConflict, DebuggerBackendMissing, RuntimeStartFailed, RuntimeLoadedTwice, MixedInstalls,
    CodeWrongArch, CodeTooNew, GpuCallFailed,
];

pub const GPU_BUILD: &str = "install its build for this GPU's vendor, or rebuild it with CUDA or HIP switched on";

pub const NO_DRIVER: Texts = &[
    "the container was given no GPU, and so has no libcuda.so.1",
    "no driver is installed, or libcuda.so.1 is off the search path",
    "the GPU is AMD's, and this is a build for NVIDIA's",
];

pub const KERNEL_FAULT: Texts = &[
    "a bug in a kernel",
    "HSA_OVERRIDE_GFX_VERSION presents the GPU as one whose code it cannot run",
    "this ROCm release does not support the GPU, or the kernel's amdgpu or the firmware is too old for it",
];

/// When a usual cause can apply.
#[derive(Clone, Copy, PartialEq)]
enum Only {
    Always,
    OnWsl,
    NotOnWsl,
    /// Not on WSL, and not where `nvidia-smi` or `rocminfo` has shown the GPU.
    NoDriverSeen,
    /// It leads where the paste shows a container.
    Container,
}

#[rustfmt::skip]
const NO_GPU: &[(Vendor, Only, &str)] = &[
    (Vendor::Nvidia, Only::OnWsl,
        "a Linux NVIDIA driver is installed inside WSL, and its libcuda.so.1 hides the one in /usr/lib/wsl/lib"),
    (Vendor::Nvidia, Only::Always, "CUDA_VISIBLE_DEVICES is empty, or names no GPU"),
    (Vendor::Nvidia, Only::Container, "the container or the job was given no GPU, so /dev/nvidia* is missing"),
    (Vendor::Nvidia, Only::NotOnWsl, "this user may not open /dev/nvidia*"),
    (Vendor::Nvidia, Only::NoDriverSeen, "the kernel driver is not loaded"),
    (Vendor::Amd, Only::OnWsl, "the program has its own libhsa-runtime64, which does not know WSL's /dev/dxg"),
    (Vendor::Amd, Only::NoDriverSeen, "/dev/kfd or /dev/dri/renderD* is missing, or this user may not open it"),
    (Vendor::Amd, Only::Container, "the container was not given /dev/kfd and /dev/dri"),
    (Vendor::Amd, Only::Always, "ROCR_VISIBLE_DEVICES, HIP_VISIBLE_DEVICES or CUDA_VISIBLE_DEVICES leaves no GPU"),
    (Vendor::Amd, Only::Always, "this ROCm release does not support the GPU"),
];

/// "CUDA is not available", but not "cuDNN is not available", which is about a library.
pub fn is_about_whole_stack(line: &Line) -> bool {
    ["cuda", "rocm", "hip"].iter().any(|name| line.words.to_ascii_lowercase().contains(name))
}

/// "unsupported HIP runtime version", but not "invalid CUDA stream".
pub fn is_about_version(line: &Line) -> bool {
    line.words.contains("version") || line.after.split(' ').take(3).any(|word| word == "version")
}

/// Adds the usual causes of "no GPU" that the paste leaves, the likeliest first.
pub fn of_no_gpu(seen: &Seen, mut finding: Finding) -> Option<Finding> {
    let log = seen.session;
    let is_wsl = log.has(ON_WSL);
    let has_driver = log.has(DRIVER_WORKS) || log.has(AMD_GPU);
    let vendor = finding.vendor.or(log.has(AMD_GPU).then_some(Vendor::Amd));
    let mut causes = Vec::new();
    for &(of, only, cause) in NO_GPU {
        let applies = match only {
            Only::Always | Only::Container => true,
            Only::OnWsl => is_wsl,
            Only::NotOnWsl => !is_wsl,
            Only::NoDriverSeen => !is_wsl && !has_driver,
        };
        if applies && vendor.is_none_or(|vendor| vendor == of) {
            let leads = only == Only::OnWsl || only == Only::Container && log.has(IN_CONTAINER);
            causes.push((!leads, cause));
        }
    }
    causes.order_by(|(follows, _)| *follows);
    if is_wsl && vendor != Some(Vendor::Amd) {
        finding =
            finding.fix(seen.advice("on WSL, put /usr/lib/wsl/lib first on LD_LIBRARY_PATH; `gpuwhy run` checks it"));
    }
    Some(finding.usually(causes.into_iter().map(|(_, cause)| cause)))
}

/// An override is advised only where the GPU is known to run the other target's code.
pub fn with_override(seen: &Seen, finding: Finding) -> Option<Finding> {
    let target = seen.sighting.subject.as_deref().unwrap_or_default();
    let Some(other) = targets::architecture(target).and_then(|it| it.stands_for) else { return Some(finding) };
    let digits = other.trim_start_matches("gfx");
    let (major, rest) = digits.split_at(digits.len() - 2);
    let version = format!("{major}.{}.{}", &rest[..1], u8::from_str_radix(&rest[1..], 16).ok()?);
    Some(
        finding.fix(format!(
            "use a build that has {target}, or run it as {other} with HSA_OVERRIDE_GFX_VERSION={version}"
        )),
    )
}

/// The causes that the paste's own facts show. A fact is no fault, so each needs a failure that it would explain.
pub fn shown_by_facts(log: &Transcript, said: &[Said]) -> Vec<Said> {
    let mut shown = Vec::new();
    for fact in &log.sightings {
        let Some((code, finding)) = fault_in(log, fact) else { continue };
        let explained = said.iter().filter(|it| it.judged.may_follow_from(code) || it.judged.code == code);
        let Some(severity) = explained.map(|it| it.judged.finding.severity).max() else { continue };
        if severity > Severity::Note {
            let finding = finding.evidence(format!("{}, {}: {}", log.name, fact.place(), fact.text));
            shown.push(Said::new(code, Finding { severity, ..finding }));
        }
    }
    shown
}

fn fault_in(log: &Transcript, fact: &Sighting) -> Option<(Code, Finding)> {
    let value = fact.subject.as_deref()?;
    match fact.message.as_str() {
        SETTING => of_second_mask(log, fact).or_else(|| of_setting(log, value)),
        TORCH_BUILD => of_torch_build(log, value),
        PACKAGE => of_package(log, value),
        _ => None,
    }
}

fn values<'a>(log: &'a Transcript, message: &'a str) -> impl Iterator<Item = &'a str> {
    log.sightings.iter().filter(move |it| it.message == message).filter_map(|it| it.subject.as_deref())
}

/// HIP counts from 0 among the GPUs that ROCr's variable leaves. Only settings on one line surely go together.
fn of_second_mask(log: &Transcript, fact: &Sighting) -> Option<(Code, Finding)> {
    let setting = fact.subject.as_deref()?;
    let mut env = Env::new();
    for other in log.sightings.iter().filter(|it| it.lines.iter().any(|line| fact.lines.contains(line))) {
        if let Some((name, value)) = other.subject.as_deref().and_then(|it| it.split_once('=')) {
            env.insert(name.to_owned(), value.to_owned());
        }
    }
    let [first, second] = masks::that_leave_none_together(&env)?;
    if setting.split_once('=')? != (second.variable, second.value) {
        return None;
    }
    let finding = Finding::error(format!("{setting} hides every GPU that {}={} leaves", first.variable, first.value));
    Some((DeviceHidden, finding.variable(second.variable).vendor(Vendor::Amd).fix(Change::unset(second.variable))))
}

fn of_setting(log: &Transcript, setting: &str) -> Option<(Code, Finding)> {
    let (name, value) = setting.split_once('=')?;
    if name.ends_with("_VISIBLE_DEVICES") {
        // A placeholder in advice, as `N`, is no value.
        let is_value =
            !value.starts_with(char::is_alphabetic) || ["none", "void", "NoDevFiles", "all"].contains(&value);
        let summary = format!("{setting} hides every GPU");
        let finding = Finding::error(summary).variable(name).fix(Change::unset(name));
        return (is_value && MaskParser::Cuda.leaves_none_anywhere(value)).then_some((DeviceHidden, finding));
    }
    // An override within a generation is the usual way to run a consumer GPU. Across generations it cannot work.
    let [major, minor, _] = numbers(value)[..] else { return None };
    let generation = if major == 9 { "gfx9".to_owned() } else { format!("gfx{major}{minor}") };
    let gpus: Vec<_> = values(log, AMD_GPU).collect();
    let gpu = gpus.first()?;
    let summary = format!("{setting} presents {gpu} as a GPU of another generation, whose code it cannot run");
    let finding = Finding::error(summary).variable(name).vendor(Vendor::Amd).fix(Change::unset(name));
    (!gpus.iter().any(|gpu| gpu.starts_with(&generation[..generation.len().min(5)])))
        .then_some((CodeWrongArch, finding))
}

/// `build` is what follows the `+` of PyTorch's version: `cpu`, `cu128` or `rocm6.2`.
fn of_torch_build(log: &Transcript, build: &str) -> Option<(Code, Finding)> {
    if build.starts_with("cpu") {
        return Some((CpuBuild, Finding::error("this PyTorch is a build for the CPU alone").fix(GPU_BUILD)));
    }
    let digits = build.strip_prefix("cu")?;
    if log.has(AMD_GPU) && !log.has(DRIVER_WORKS) {
        return Some((
            CpuBuild,
            Finding::error("this PyTorch is a build for CUDA, and the GPU is AMD's").fix(GPU_BUILD),
        ));
    }
    let needed: u32 = digits.get(..2)?.parse().ok()?;
    let driver = values(log, DRIVER_CUDA).next()?;
    let summary = format!("this PyTorch is a build for CUDA {needed}, and the driver has only CUDA {driver}");
    let finding = Finding::error(summary).fix("upgrade the driver, or install PyTorch's build for the driver's CUDA");
    (needed > *numbers(driver).first()?).then_some((DriverMismatch, finding.vendor(Vendor::Nvidia)))
}

/// Each group's packages install the same files.
fn of_package(log: &Transcript, package: &str) -> Option<(Code, Finding)> {
    let group = |name: &str| {
        let is_runtime = ["onnxruntime", "onnxruntime-gpu", "onnxruntime-rocm", "onnxruntime-migraphx"].contains(&name);
        ["cupy-", "nvidia-cudnn-", "nvidia-nccl-"]
            .into_iter()
            .find(|it| name.starts_with(it))
            .or(is_runtime.then_some(""))
    };
    let other = values(log, PACKAGE).find(|other| *other > package && group(other) == group(package))?;
    group(package)?;
    let finding = Finding::error(format!("{package} and {other} are both installed, and overwrite each other's files"));
    Some((PackageConflict, finding.fix("uninstall both, and install the one for this GPU and its driver")))
}
