//! NVIDIA's kernel module and GPUs.

use super::{device, is_on_pci_bus, line};
use crate::fs::root::Root;
use crate::snapshot::{Env, Fact, NvidiaHost};
use crate::text::join;
use crate::vendors::{major_minor, nvidia};

const VERSION_FILE: &str = "/proc/driver/nvidia/version";

pub fn read(root: &Root, env: &Env, wsl: bool, jetson: bool) -> NvidiaHost {
    let first_of = |paths: &[&str]| {
        paths.iter().map(|path| device::node(root, path)).find(|node| !node.is_absent()).unwrap_or(Fact::Absent)
    };
    let control: &[&str] = match () {
        () if wsl => &["/dev/dxg"],
        () if jetson => &["/dev/nvhost-ctrl-gpu", "/dev/nvgpu/igpu0/ctrl", "/dev/nvidiactl"],
        () => &["/dev/nvidiactl"],
    };
    let uuid = |path: &String| {
        Some(root.text_or_empty(path).lines().find_map(|it| it.strip_prefix("GPU UUID:"))?.trim().to_owned())
    };
    let pipes = env.get("CUDA_MPS_PIPE_DIRECTORY").map_or("/tmp/nvidia-mps", String::as_str);
    NvidiaHost {
        on_pci_bus: is_on_pci_bus(root, nvidia::PCI_VENDOR),
        kernel_module: kernel_module(root),
        control: first_of(control),
        gpu_nodes: root
            .glob("/dev/nvidia[0-9]*")
            .iter()
            .filter_map(|path| device::node(root, path).known().cloned())
            .collect(),
        uuids: root.glob("/proc/driver/nvidia/gpus/*/information").iter().filter_map(uuid).collect(),
        debug_node: first_of(&["/dev/nvhost-dbg-gpu", "/dev/nvgpu/igpu0/dbg"]),
        displays: root.glob("/sys/class/drm/card[0-9]").iter().filter(|card| drives_display(root, card)).count(),
        architectures: None,
        mps: Some(join(pipes, "control")).filter(|pipe| root.exists(pipe)),
    }
}

fn kernel_module(root: &Root) -> Fact<String> {
    match root.text(VERSION_FILE) {
        Fact::Absent => line(root, "/sys/module/nvidia/version"),
        text => text.and_then(|text| {
            let mut words = text.lines().next().unwrap_or("").split_whitespace();
            let version = words.find(|word| major_minor(word).is_some()).map(str::to_owned);
            version.map_or_else(|| Fact::Unreadable(format!("{VERSION_FILE} holds no version")), Fact::Known)
        }),
    }
}

fn drives_display(root: &Root, card: &str) -> bool {
    root.text_or_empty(&join(card, "device/vendor")).trim() == nvidia::PCI_VENDOR
        && root.glob(&format!("{card}-*/status")).iter().any(|status| root.text_or_empty(status).trim() == "connected")
}
