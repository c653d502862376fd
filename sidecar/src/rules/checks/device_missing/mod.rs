mod log;

use crate::rules::common::host::each_setup;
use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::NOT_RECORDED;
use crate::snapshot::{Container, Fact, Host, Setup, Snapshot};
use crate::vendors::Vendor;

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &Vendor::ALL, |host, setup| {
        let vendor = setup.vendor;
        let missing = match vendor.pick(&host.amd.kfd, &host.nvidia.control) {
            Fact::Unreadable(why) => return Outcome::not_checked(why),
            Fact::NotRecorded => return Outcome::not_checked(NOT_RECORDED),
            Fact::Absent if host.wsl && vendor == Vendor::Nvidia => Some("/dev/dxg"),
            Fact::Absent => Some(vendor.control_device()),
            Fact::Known(_) => missing_gpu_node(host, vendor),
        };
        let no_gpu =
            vendor == Vendor::Amd && host.amd.gpus.known().is_some_and(Vec::is_empty) && host.amd.withheld_nodes == 0;
        match missing {
            Some(path) => missing_node(host, setup, path).into(),
            None if no_gpu => Finding::error("the amdgpu driver is loaded, and has no GPU for computing")
                .evidence("no node of the KFD topology has a simd_count")
                .fix("read the kernel's reason: dmesg | grep -E 'amdgpu|kfd'")
                .device(vendor.control_device())
                .into(),
            None => Outcome::Pass,
        }
    })
}

fn missing_gpu_node(host: &Host, vendor: Vendor) -> Option<&'static str> {
    let amd_gpus = host.amd.gpus.known().filter(|gpus| !gpus.is_empty());
    vendor.pick(
        amd_gpus.is_some_and(|gpus| gpus.iter().all(|gpu| gpu.render_node.is_absent())).then_some("/dev/dri/renderD*"),
        (host.nvidia.gpu_nodes.is_empty() && !host.wsl && !host.jetson).then_some("/dev/nvidia0"),
    )
}

fn missing_node(host: &Host, setup: &Setup, path: &str) -> Finding {
    let vendor = setup.vendor;
    let fix = match host.container {
        _ if host.wsl && vendor == Vendor::Amd => "WSL has no KFD, which rocgdb needs: debug on Linux itself",
        _ if host.wsl => "install the Windows driver with WSL support, and use WSL 2",
        Some(Container::Apptainer) => vendor.pick("start Apptainer with --rocm", "start Apptainer with --nv"),
        Some(Container::Docker) => vendor.pick(
            "start the Docker container with --device /dev/kfd --device /dev/dri",
            "start the Docker container with --gpus all",
        ),
        None if vendor == Vendor::Nvidia && !host.nvidia.kernel_module.is_absent() => {
            "make the nodes: nvidia-modprobe -c 0"
        }
        None if host.has_hardware(vendor) => {
            vendor.pick("load the driver: modprobe amdgpu", "load the driver: modprobe nvidia")
        }
        None => "run on a machine that has such a GPU, with its kernel driver loaded",
    };
    let granted = setup.env.get("NVIDIA_VISIBLE_DEVICES").filter(|_| vendor == Vendor::Nvidia);
    Finding::error(format!("no {} GPU can be reached: {path} does not exist", vendor.name()))
        .evidence(vendor.pick("recent releases of rocgdb attach silently, with no agents", "cuda-gdb reports error 39"))
        .any_evidence(granted.map(|value| format!("NVIDIA_VISIBLE_DEVICES={value}")))
        .fix(fix)
        .device(path)
}
