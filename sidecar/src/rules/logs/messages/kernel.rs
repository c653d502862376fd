//! What the GPUs' drivers say in the kernel's log. Sources: NVIDIA's list of Xids, and public reports.

use crate::catalogue::messages::line::Line;
use crate::catalogue::messages::{KERNEL_ERROR, amd, nvidia};
use crate::rules::Code::{self, *};
use crate::rules::Finding;
use crate::rules::logs::causes::{self, ANY_CAUSE};
use crate::rules::symptom::{Seen, Symptom, sign};

const CHECK_HARDWARE: &str = "reboot; if it comes back, check the GPU's power, cooling and slot";

#[rustfmt::skip]
pub const MESSAGES: &[Symptom] = &[
    nvidia("open-modules", &[
        "requires use of the NVIDIA open kernel modules", "is not supported by open", "Open nvidia.ko is only ready for",
    ])
        .error(GpuUnsupported, "this GPU needs the other kind of NVIDIA kernel module",
            "use the open modules for Blackwell and later, and the proprietary ones before Turing"),
    nvidia("driver-lacks-gpu", &[
        "is not supported by the …NVIDIA", "installed in this system is not supported",
        "supported through the NVIDIA…Legacy",
    ])
        .only_if(|line| line.before.contains("NVRM"))
        .error(GpuUnsupported, "this NVIDIA driver does not support the GPU", "install the driver branch that has it"),
    nvidia("other-module", &[
        "NVIDIA probe routine was not called", "is already bound to nouveau", "is already bound to vfio",
    ])
        .error(DeviceMissing, "another kernel module, such as nouveau or vfio-pci, holds the GPU",
            "blacklist that module, rebuild the initramfs, and reboot"),
    nvidia("module-refused", &[
        "could not insert 'nvidia…Key was rejected", "could not insert 'nvidia…Required key",
        "Module nvidia not found in",
    ])
        .error(DeviceMissing, "the kernel has no nvidia module that it accepts",
            "build it for this kernel (dkms autoinstall); under Secure Boot, sign it and enrol the key"),
    nvidia("off-the-bus", &["fallen off the bus"])
        .error(DeviceMissing, "the GPU has fallen off the bus", CHECK_HARDWARE),
    nvidia("adapter-failed", &["RmInitAdapter failed", "rm_init_adapter failed", "NVIDIA probe routine failed"])
        .error(DeviceMissing, "NVIDIA's kernel driver could not start the GPU",
            "try another driver release, and Above 4G Decoding in the firmware; else the GPU is at fault")
        .or_caused_by(&[GpuUnsupported]),
    nvidia("xid", &["NVRM: Xid ("]).reading(xid_number).error(GpuCallFailed, "", "").completed_by(xid),

    amd("kfd-skipped", &["not supported in kfd", "NOT added due to errors", "kgd2kfd_probe failed"])
        .error(GpuUnsupported, "the kernel's compute driver (KFD) did not take this GPU",
            "use a newer kernel, or AMD's amdgpu-dkms; a GPU older than gfx7 has no support"),
    amd("amdgpu-failed", &[
        "Fatal error during GPU init", "amdgpu_device_ip_init failed", "Direct firmware load for amdgpu/…failed",
    ])
        .error(DeviceMissing, "the amdgpu driver could not start the GPU", "upgrade linux-firmware and the kernel"),
    amd("page-fault", &["] page fault (src_id", "retry page fault (src_id", "VM_L2_PROTECTION_FAULT_STATUS"])
        .error(GpuCallFailed, "a kernel used a bad address",
            "run the program under rocgdb to find the kernel and the line")
        .usually(causes::KERNEL_FAULT)
        .or_caused_by(&[CodeWrongArch, GpuUnsupported]),
    amd("gpu-reset", &["GPU reset begin", "ERROR* ring …timeout", "amdgpu: ring …timeout,",
        "MES failed to respond", "queue preemption time out"])
        .error(GpuCallFailed, "the GPU hung, and its driver had to reset it",
            "upgrade linux-firmware and the kernel; shorten kernels on a GPU that drives a display")
        .or_caused_by(&[CodeWrongArch, GpuUnsupported]),

    sign(KERNEL_ERROR.id)
        .warning(GpuCallFailed, "the GPU's kernel driver logged an error", "")
        .or_caused_by(ANY_CAUSE)
        .survivable(),
];

const FIND_KERNEL: &str = "run the program under compute-sanitizer to find the kernel and the line";

#[rustfmt::skip]
const XIDS: &[(&[u32], Code, &str, &str)] = &[
    (&[13, 31], GpuCallFailed, "a kernel used a bad address or instruction", FIND_KERNEL),
    (&[43], GpuCallFailed, "a program's kernel failed, and was stopped", FIND_KERNEL),
    (&[8, 109], GpuCallFailed, "a kernel hung", "shorten the kernel, or try another driver release"),
    (&[48, 63, 64, 92, 94, 95, 140], GpuCallFailed, "the GPU's memory has failed",
        "reset the GPU, and see `nvidia-smi -q -d ECC,ROW_REMAPPER`"),
    (&[74], GpuCallFailed, "an NVLink has failed", CHECK_HARDWARE),
    (&[79], DeviceMissing, "the GPU has fallen off the bus", CHECK_HARDWARE),
    (&[119, 120], DeviceMissing, "the GPU's firmware (GSP) does not answer", "reboot, and try another driver release"),
];

/// Of `NVRM: Xid (PCI:0000:00:06): 31, pid=…`. Xid 45 only follows the end of a process, as by Ctrl-C.
fn xid_number(line: &Line) -> Option<String> {
    let number: u32 = line.after.split_once("): ")?.1.split(',').next()?.trim().parse().ok()?;
    (number != 45).then(|| number.to_string())
}

fn xid(seen: &Seen, finding: Finding) -> Option<(Code, Finding)> {
    let number: u32 = seen.sighting.subject.as_deref()?.parse().ok()?;
    let other = (&[][..], GpuCallFailed, "the GPU reported an error", "look the number up in NVIDIA's list of Xids");
    let (_, code, meaning, fix) = XIDS.iter().copied().find(|row| row.0.contains(&number)).unwrap_or(other);
    Some((code, Finding { summary: format!("{meaning} (Xid {number})"), ..finding }.fix(fix)))
}
