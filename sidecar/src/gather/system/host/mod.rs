//! Reads the machine. Nothing is written, and no GPU is woken.

mod amd;
mod device;
mod nvidia;
mod ptrace;

use crate::fs::root::Root;
use crate::loader::Files;
use crate::snapshot::{Container, Env, Fact, Host};

pub fn read(root: &Root, env: &Env) -> Host {
    let kernel_release = line(root, "/proc/sys/kernel/osrelease");
    let wsl =
        root.exists("/dev/dxg") || kernel_release.known().is_some_and(|it| it.to_lowercase().contains("microsoft"));
    let jetson = root.exists("/etc/nv_tegra_release");
    let markers = [
        ("/.singularity.d", Container::Apptainer),
        ("/.dockerenv", Container::Docker),
        ("/run/.containerenv", Container::Docker),
    ];
    let in_pod = || root.exists("/var/run/secrets/kubernetes.io").then_some(Container::Docker);
    Host {
        container: markers.iter().find(|(path, _)| root.exists(path)).map(|(_, container)| *container).or_else(in_pod),
        ptrace: ptrace::read(root),
        amd: amd::read(root),
        nvidia: nvidia::read(root, env, wsl, jetson),
        kernel_release,
        wsl,
        jetson,
    }
}

fn line(root: &Root, path: &str) -> Fact<String> {
    root.text(path).map(|text| text.trim().to_owned())
}

fn number(root: &Root, path: &str) -> Fact<u32> {
    line(root, path)
        .and_then(|text| text.parse().map_or_else(|_| Fact::Unreadable(format!("{path} holds no number")), Fact::Known))
}

/// Whether the PCI bus has a display controller or an accelerator of this vendor.
fn is_on_pci_bus(root: &Root, vendor_id: &str) -> bool {
    let devices = root.names_in("/sys/bus/pci/devices");
    devices.iter().any(|device| {
        let field = |name| root.text_or_empty(&format!("/sys/bus/pci/devices/{device}/{name}"));
        field("vendor").trim() == vendor_id && ["0x03", "0x12"].iter().any(|class| field("class").starts_with(class))
    })
}
