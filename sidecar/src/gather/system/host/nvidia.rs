//! NVIDIA's kernel module and GPUs.

use std::path::PathBuf;

use nix::sys::stat::{major, stat};
use nix::unistd::{AccessFlags, access};

use super::sysfs::{field, is_gpu_class, line, pci_classes};
use super::{device, fabric};
use crate::catalogue::{major_minor, nvidia, targets};
use crate::fs::root::Root;
use crate::snapshot::{Access, DeviceNode, Env, Fact, NvidiaHost};
use crate::text::join;

const VERSION_FILE: &str = "/proc/driver/nvidia/version";
const GPU_INFORMATION: &str = "/proc/driver/nvidia/gpus/*/information";

pub fn read(root: &Root, env: &Env, wsl: bool, jetson: bool) -> NvidiaHost {
    let classes = pci_classes(root, nvidia::PCI_VENDOR);
    let pipes = env.get("CUDA_MPS_PIPE_DIRECTORY").map_or("/tmp/nvidia-mps", String::as_str);
    let parameters = root.text("/proc/driver/nvidia/params");
    let gpu_nodes = gpu_nodes(root);
    let gpus = gpu_information(root, &gpu_nodes);
    let of_each_gpu = |name| gpus.iter().filter_map(|text| field(text, name)).map(str::to_owned).collect::<Vec<_>>();
    let models = of_each_gpu("Model:");
    NvidiaHost {
        on_pci_bus: classes.iter().any(|class| is_gpu_class(class)),
        kernel_module: kernel_module(root),
        control: first_node(root, control_paths(wsl, jetson)),
        gpu_nodes,
        uuids: of_each_gpu("GPU UUID:"),
        debug_node: first_node(root, &["/dev/nvhost-dbg-gpu", "/dev/nvgpu/igpu0/dbg"]),
        displays: root.glob("/sys/class/drm/card[0-9]").iter().filter(|card| drives_display(root, card)).count(),
        architectures: architectures(&models),
        models,
        mps: Some(join(pipes, "control")).filter(|pipe| root.exists(pipe)),
        uvm: uvm(root),
        uvm_is_stale: uvm_is_stale(root).map_or(Fact::Absent, Fact::Known),
        profiling_admin_only: parameters.and_then(|parameters| profiling_admin_only(&parameters)),
        may_read_profiler_node: profiler_node(root).is_some_and(|node| access(&node, AccessFlags::R_OK).is_ok()),
        fabric: fabric::read(root, &classes),
    }
}

fn control_paths(wsl: bool, jetson: bool) -> &'static [&'static str] {
    if wsl {
        &["/dev/dxg"]
    } else if jetson {
        &["/dev/nvhost-ctrl-gpu", "/dev/nvgpu/igpu0/ctrl", "/dev/nvidiactl"]
    } else {
        &["/dev/nvidiactl"]
    }
}

fn first_node(root: &Root, paths: &[&str]) -> Fact<DeviceNode> {
    paths.iter().map(|path| device::node(root, path)).find(|node| !node.is_absent()).unwrap_or(Fact::Absent)
}

fn gpu_nodes(root: &Root) -> Vec<DeviceNode> {
    root.glob("/dev/nvidia[0-9]*").iter().filter_map(|path| device::node(root, path).known().cloned()).collect()
}

/// What the module says of each GPU. It lists those of other containers and jobs too, which CUDA does not count.
fn gpu_information(root: &Root, nodes: &[DeviceNode]) -> Vec<String> {
    let is_granted = |minor: &str| {
        let path = format!("/dev/nvidia{minor}");
        nodes.iter().any(|node| node.path == path && node.access == Access::Granted)
    };
    let all: Vec<_> = root.glob(GPU_INFORMATION).iter().map(|path| root.text_or_empty(path)).collect();
    let mut granted = all.clone();
    granted.retain(|text| field(text, "Device Minor:").is_some_and(is_granted));
    if granted.is_empty() { all } else { granted }
}

/// `None` unless every GPU's name is known.
fn architectures(models: &[String]) -> Option<Vec<(u32, u32)>> {
    let mut capabilities = Vec::new();
    for model in models {
        let number = targets::capability(targets::of_nvidia_model(model)?.name)?;
        capabilities.push((number / 10, number % 10));
    }
    Some(capabilities).filter(|capabilities| !capabilities.is_empty())
}

fn uvm(root: &Root) -> Fact<DeviceNode> {
    match device::node(root, nvidia::UVM_DEVICE) {
        Fact::Absent if !root.is_this_machine() => {
            Fact::Unreadable("no program has run under --root to make it".into())
        }
        node => node,
    }
}

/// `None` unless there are both a node and a module to compare.
fn uvm_is_stale(root: &Root) -> Option<bool> {
    if !root.is_this_machine() {
        return None;
    }
    let node = stat(nvidia::UVM_DEVICE).ok()?;
    let devices = root.text_or_empty("/proc/devices");
    let number: u64 = devices.lines().find_map(|line| line.strip_suffix(" nvidia-uvm"))?.trim().parse().ok()?;
    Some(major(node.st_rdev) != number)
}

fn profiler_node(root: &Root) -> Option<PathBuf> {
    let capability = root.text_or_empty("/proc/driver/nvidia/capabilities/profiler-device");
    root.on_this_machine(&format!("/dev/nvidia-caps/nvidia-cap{}", field(&capability, "DeviceFileMinor:")?))
}

fn profiling_admin_only(parameters: &str) -> Fact<bool> {
    field(parameters, "RmProfilingAdminOnly:").map_or(Fact::Absent, |value| Fact::Known(value != "0"))
}

fn kernel_module(root: &Root) -> Fact<String> {
    let banner = root.text(VERSION_FILE);
    if banner.is_absent() {
        return line(root, "/sys/module/nvidia/version");
    }
    banner.and_then(|banner| {
        let mut words = banner.lines().next().unwrap_or("").split_whitespace();
        match words.find(|word| major_minor(word).is_some()) {
            Some(version) => Fact::Known(version.to_owned()),
            None => Fact::Unreadable(format!("{VERSION_FILE} holds no version")),
        }
    })
}

fn drives_display(root: &Root, card: &str) -> bool {
    root.text_or_empty(&join(card, "device/vendor")).trim() == nvidia::PCI_VENDOR
        && root.glob(&format!("{card}-*/status")).iter().any(|status| root.text_or_empty(status).trim() == "connected")
}
