use nix::errno::Errno;

use crate::catalogue::{Vendor, nvidia};
use crate::rules::common::debugger::got_gpu;
use crate::rules::common::host::{each_node_met_otherwise, each_setup};
use crate::rules::{Code, Finding, Layer, Outcome, Rule};
use crate::snapshot::{Fact, Host, NOT_RECORDED, Process, Setup, Snapshot};

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("device_missing.md"),
    checks: &[check, as_met],
    causes: &[Code::DeviceHidden, Code::DriverMismatch],
};

fn as_met(snapshot: &Snapshot) -> Vec<Outcome> {
    each_node_met_otherwise(snapshot, &[Errno::ENOENT], |process, node, _| {
        Finding::error(format!("{} did not exist when {} looked for it", node.path, process.name()))
            .evidence("gpuwhy finds it now, so it was made later, or the process has a /dev of its own")
            .fix("start the program once the driver has made its nodes, or pass them into its sandbox")
    })
}

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let wants_debugger = snapshot.wants_debugger();
    each_setup(snapshot, &Vendor::ALL, |host, setup| {
        let control = host.control_node(setup.vendor);
        match (control.why_unknown(), setup.vendor) {
            _ if got_gpu(snapshot, setup) => Outcome::Pass,
            _ if is_wrong_build_for_wsl(snapshot, host, setup) => linux_build(setup).into(),
            (Some(why), _) => Outcome::not_checked(why),
            (None, Vendor::Amd) => on_amd(host, setup).map(|finding| with_symptom(wants_debugger, finding)),
            (None, Vendor::Nvidia) => on_nvidia(host, setup, snapshot.process_of(setup)),
        }
    })
}

/// MPI and the like load every vendor's runtime, so one that cannot work is no fault beside one that can.
fn is_wrong_build_for_wsl(snapshot: &Snapshot, host: &Host, setup: &Setup) -> bool {
    let has_dxg = host.wsl && !host.nvidia.control.is_absent();
    let has_other_way = || snapshot.setups.iter().any(|other| other.vendor != setup.vendor && !other.is_linux_build);
    setup.is_linux_build && has_dxg && host.amd.kfd.is_absent() && !has_other_way()
}

fn linux_build(setup: &Setup) -> Option<Finding> {
    let path = &setup.runtime.as_ref()?.file.real_path;
    let fix = match setup.vendor {
        Vendor::Amd => "install ROCm's runtime for WSL, and replace this file with its libhsa-runtime64.so.1",
        Vendor::Nvidia => {
            "remove the Linux driver's packages, so that the program gets WSL's own /usr/lib/wsl/lib/libcuda.so.1"
        }
    };
    let node = setup.vendor.control_device();
    let finding = Finding::error(format!("on WSL no GPU can be reached through {path}: it is a build for plain Linux"))
        .evidence(format!("it knows only {node}, and WSL has /dev/dxg in its place"));
    Some(finding.fix(fix).file(path))
}

/// Only someone who debugs has a use for what a debugger would do.
fn with_symptom(wants_debugger: bool, finding: Finding) -> Finding {
    let symptom = "a recent rocgdb would attach without a word, and list no agents";
    if wants_debugger { finding.evidence(symptom) } else { finding }
}

fn on_amd(host: &Host, setup: &Setup) -> Outcome {
    let kfd = Vendor::Amd.control_device();
    if host.amd.kfd.is_absent() && host.wsl && !host.nvidia.control.is_absent() {
        return Outcome::not_checked("WSL reaches a GPU through /dev/dxg, which only the newest rocgdb can use");
    }
    if host.amd.kfd.is_absent() {
        return missing_node(host, setup, kfd).into();
    }
    let Some(gpus) = host.amd.gpus.known() else { return Outcome::Pass };
    if gpus.is_empty() && host.amd.withheld_nodes == 0 {
        return Finding::error("the amdgpu driver is loaded, and has no GPU for computing")
            .evidence("no node of the KFD topology has a simd_count")
            .fix("read the kernel's reason: dmesg | grep -E 'amdgpu|kfd'")
            .device(kfd)
            .into();
    }
    if !gpus.is_empty() && gpus.iter().all(|gpu| gpu.render_node.is_absent()) {
        return missing_node(host, setup, "/dev/dri/renderD*").into();
    }
    Outcome::Pass
}

fn on_nvidia(host: &Host, setup: &Setup, process: Option<&Process>) -> Outcome {
    if host.nvidia.control.is_absent() {
        let path = if host.wsl { "/dev/dxg" } else { Vendor::Nvidia.control_device() };
        return missing_node(host, setup, path).into();
    }
    if host.wsl || host.jetson {
        return Outcome::Pass;
    }
    if host.nvidia.gpu_nodes.is_empty() {
        return missing_node(host, setup, "/dev/nvidia0").into();
    }
    uvm(host, process.is_some_and(|process| process.driver_start().is_some()))
}

/// `cuInit` has the node made if it can. So an absent one is a fault only once the driver has been started.
fn uvm(host: &Host, was_started: bool) -> Outcome {
    let path = nvidia::UVM_DEVICE;
    let finding = match (&host.nvidia.uvm, &host.nvidia.uvm_is_stale) {
        (Fact::NotRecorded, _) => return Outcome::not_checked(NOT_RECORDED),
        (Fact::Absent, _) if was_started => {
            Finding::error(format!("CUDA cannot start without {path}, and the driver could not make it"))
        }
        (_, Fact::Known(true)) => Finding::error(format!("CUDA cannot start: {path} does not lead to its module"))
            .evidence("its device number is not the one that /proc/devices gives nvidia-uvm"),
        _ => return Outcome::Pass,
    };
    let fix = if host.container.is_some() {
        "on the host, run nvidia-modprobe -u -c 0; then start the container again"
    } else {
        "load the module and make its node: sudo nvidia-modprobe -u -c 0"
    };
    finding.fix(fix).device(path).into()
}

fn missing_node(host: &Host, setup: &Setup, path: &str) -> Finding {
    let vendor = setup.vendor;
    let mut finding = Finding::error(format!("no {} GPU can be reached: {path} does not exist", vendor.name()));
    if let Some(granted) = setup.env.get("NVIDIA_VISIBLE_DEVICES")
        && vendor == Vendor::Nvidia
    {
        finding = finding.evidence(format!("NVIDIA_VISIBLE_DEVICES={granted}"));
    }
    finding.fix(way_to_a_gpu(host, vendor)).device(path)
}

fn way_to_a_gpu(host: &Host, vendor: Vendor) -> &'static str {
    if let Some(advice) = host.how_to_pass_gpu(vendor) {
        return advice;
    }
    match vendor {
        Vendor::Nvidia if !host.nvidia.kernel_module.is_absent() => "make the nodes: nvidia-modprobe -c 0",
        Vendor::Nvidia if host.has_hardware(vendor) => "load the driver: modprobe nvidia",
        Vendor::Amd if host.has_hardware(vendor) => "load the driver: modprobe amdgpu",
        _ => "run on a machine that has such a GPU, with its kernel driver loaded",
    }
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::DeviceMissing;
    use crate::rules::testing::{Answer, ERROR, answer, healthy, node};
    use crate::snapshot::{Fact, Host};

    fn with(change: impl FnOnce(&mut Host)) -> Answer {
        let mut snapshot = healthy(Vendor::Amd);
        change(snapshot.host.as_mut().unwrap());
        answer(DeviceMissing, &snapshot)
    }

    #[test]
    fn amd_needs_kfd_except_on_wsl() {
        assert_eq!(with(|_| {}), Answer::Passed);
        assert_eq!(with(|host| host.amd.kfd = Fact::Absent), ERROR);
        let on_wsl = |host: &mut Host| {
            host.amd.kfd = Fact::Absent;
            host.wsl = true;
            host.nvidia.control = Fact::Known(node("/dev/dxg"));
        };
        assert_eq!(with(on_wsl), Answer::NotChecked);
    }

    #[test]
    fn an_absent_uvm_node_is_a_fault_only_after_the_driver_was_started() {
        let mut snapshot = healthy(Vendor::Nvidia);
        snapshot.host.as_mut().unwrap().nvidia.uvm = Fact::Absent;
        assert_eq!(answer(DeviceMissing, &snapshot), ERROR);
        snapshot.processes[0].starts = None;
        assert_eq!(answer(DeviceMissing, &snapshot), Answer::Passed);
    }

    #[test]
    fn a_stale_uvm_node_is_a_fault() {
        for (is_stale, expected) in [(true, ERROR), (false, Answer::Passed)] {
            let mut snapshot = healthy(Vendor::Nvidia);
            let nvidia = &mut snapshot.host.as_mut().unwrap().nvidia;
            nvidia.uvm = Fact::Known(node("/dev/nvidia-uvm"));
            nvidia.uvm_is_stale = Fact::Known(is_stale);
            assert_eq!(answer(DeviceMissing, &snapshot), expected);
        }
    }
}
