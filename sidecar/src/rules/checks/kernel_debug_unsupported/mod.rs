mod log;

use crate::rules::Code;
use crate::rules::common::host::{each_setup, no_device};
use crate::rules::{Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::NOT_RECORDED;
use crate::snapshot::{Dbgapi, Fact, Host, Snapshot};
use crate::vendors::amd::{self, Era};
use crate::vendors::{Vendor, major_minor, nvidia};

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("page.md"),
    checks: &[on_amd, on_wsl],
    messages: log::MESSAGES,
    explains: &[Code::GpuNotDebuggable],
};

const NO_HARDWARE_SCHEDULER: u32 = 2;

fn on_amd(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &[Vendor::Amd], |host, _| match (snapshot.dbgapi(), &host.amd.vendor_driver) {
        _ if host.amd.kfd.is_absent() => no_device(Vendor::Amd),
        _ if host.amd.sched_policy == Fact::Known(NO_HARDWARE_SCHEDULER) => {
            Finding::error("amdgpu.sched_policy=2 turns off the hardware scheduler, which debugging needs")
                .fix("remove that parameter from the kernel's command line or modprobe.d, and reboot")
                .into()
        }
        (Some(dbgapi), _) if dbgapi.era != Era::MainlineKernel => vendor_interface(host, dbgapi),
        (Some(_), _) => mainline_interface(host),
        // Every dbgapi needs one interface or the other.
        (None, Fact::Absent) if host.has_mainline_debugging() == Some(false) => mainline_interface(host),
        (None, _) => Outcome::not_checked("no rocgdb was found, and what the kernel must offer depends on its release"),
    })
}

fn vendor_interface(host: &Host, dbgapi: &Dbgapi) -> Outcome {
    let needs = format!(
        "dbgapi {} needs the debug interface of AMD's own amdgpu driver",
        dbgapi.version().unwrap_or("before ROCm 5.7")
    );
    let finding = match &host.amd.vendor_driver {
        Fact::Unreadable(why) => return Outcome::not_checked(why),
        Fact::NotRecorded => return Outcome::not_checked(NOT_RECORDED),
        Fact::Known(version) if major_minor(version) >= Some(amd::VENDOR_DRIVER_WITH_DEBUGGING) => {
            Finding::warning(format!("{needs} as it was before ROCm 5.7, and driver {version} is later"))
                .fix("use rocgdb from ROCm 5.7 or later")
        }
        Fact::Known(_) => return Outcome::Pass,
        Fact::Absent => Finding::error(format!("{needs}, and the kernel's own is loaded"))
            .evidence("/sys/module/amdgpu/version does not exist, and only AMD's driver has it")
            .evidence("rocgdb says \"Could not attach to process (rc=-2)\", even as root")
            .fix("install amdgpu-dkms for the running kernel, or use ROCm 5.7 or later on Linux 6.5 or later"),
    };
    with_dkms(host, finding).file(&dbgapi.found.file.real_path).into()
}

fn mainline_interface(host: &Host) -> Outcome {
    let (major, minor) = amd::KFD_WITH_DEBUGGING;
    let needs = format!("debugging needs KFD interface {major}.{minor}");
    let release = host.kernel_release.known().map_or("", String::as_str);
    let finding = match (host.has_mainline_debugging(), host.amd.kfd_interface.known()) {
        (None, _) => return Outcome::not_checked("neither the KFD interface nor the kernel's release can be read"),
        (Some(true), _) => return Outcome::Pass,
        (Some(false), Some((major, minor))) => Finding::error(format!("{needs}, and this kernel has {major}.{minor}")),
        (Some(false), None) => {
            let backports =
                host.amd.vendor_driver.is_absent() && amd::ENTERPRISE_KERNELS.iter().any(|it| release.contains(it));
            let source =
                host.amd.vendor_driver.known().map_or(format!("Linux {release}"), |it| format!("amdgpu driver {it}"));
            Finding::new(
                if backports { Severity::Warning } else { Severity::Error },
                format!("{needs}, which {source} lacks"),
            )
            .evidence("inferred from that release, because /dev/kfd could not be asked; enterprise kernels backport")
        }
    };
    with_dkms(host, finding.fix("boot Linux 6.5 or later, or install the amdgpu-dkms of ROCm 5.7 or later")).into()
}

/// AMD's driver may be installed, but not for the kernel that runs.
fn with_dkms(host: &Host, finding: Finding) -> Finding {
    let (built_for, running) = (&host.amd.dkms_kernels, host.kernel_release.known());
    match running.filter(|it| !built_for.is_empty() && !built_for.contains(it) && host.amd.vendor_driver.is_absent()) {
        Some(running) => finding
            .evidence(format!(
                "DKMS built AMD's driver for {}, and the running kernel is {running}",
                built_for.join(", ")
            ))
            .fix(format!("build it for this kernel (dkms autoinstall -k {running}) and reboot, or boot the other")),
        None => finding,
    }
}

fn on_wsl(snapshot: &Snapshot) -> Vec<Outcome> {
    let applies = snapshot.uses(Vendor::Nvidia) && snapshot.host.as_ref().is_some_and(|host| host.wsl);
    applies.then(|| Outcome::not_checked(nvidia::WSL_HINT)).into_iter().collect()
}
