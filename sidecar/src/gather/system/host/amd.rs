//! AMD's kernel driver and GPUs.

use std::os::fd::AsRawFd;

use super::{device, is_on_pci_bus, line, number};
use crate::formats::topology::property;
use crate::fs::node::NodeKind;
use crate::fs::root::Root;
use crate::loader::Files;
use crate::snapshot::{AmdGpu, AmdHost, Fact};
use crate::vendors::amd;

const KFD: &str = "/dev/kfd";
const TOPOLOGIES: [&str; 2] = ["/sys/class/kfd/kfd/topology/nodes", "/sys/devices/virtual/kfd/kfd/topology/nodes"];

nix::ioctl_read!(kfd_get_version, b'K', 0x01, [u32; 2]);

pub fn read(root: &Root) -> AmdHost {
    let modules = root
        .glob("/lib/modules/*/updates/dkms/amdgpu.ko*")
        .into_iter()
        .chain(root.glob("/lib/modules/*/extra/amdgpu.ko*"));
    let built = modules
        .map(|path| (path, 3))
        .chain(root.glob("/var/lib/dkms/amdgpu/*/*/*/module").into_iter().map(|path| (path, 6)));
    let mut dkms_kernels: Vec<_> =
        built.filter_map(|(path, part)| path.split('/').nth(part).map(str::to_owned)).collect();
    dkms_kernels.sort();
    dkms_kernels.dedup();
    let (gpus, withheld_nodes) = gpus(root);
    AmdHost {
        on_pci_bus: is_on_pci_bus(root, amd::PCI_VENDOR),
        kfd: device::node(root, KFD),
        kfd_interface: interface(root),
        vendor_driver: line(root, "/sys/module/amdgpu/version"),
        dkms_kernels,
        sched_policy: number(root, "/sys/module/amdgpu/parameters/sched_policy"),
        gpus,
        withheld_nodes,
    }
}

fn interface(root: &Root) -> Fact<(u32, u32)> {
    if !root.is_this_machine() || !root.resolve(KFD).is_ok_and(|(_, node)| node.kind == NodeKind::Device) {
        return Fact::Absent;
    }
    let ask = || -> std::io::Result<(u32, u32)> {
        let (kfd, mut version) = (std::fs::File::options().read(true).write(true).open(KFD)?, [0; 2]);
        // SAFETY: the descriptor is open, and the call writes the two words that `version` has.
        unsafe { kfd_get_version(kfd.as_raw_fd(), &mut version) }?;
        Ok(version.into())
    };
    ask().map_or_else(|error| Fact::Unreadable(format!("{KFD} does not answer: {error}")), Fact::Known)
}

fn gpus(root: &Root) -> (Fact<Vec<AmdGpu>>, usize) {
    let Some(dir) = TOPOLOGIES.iter().find(|dir| root.is_dir(dir)) else { return (Fact::Absent, 0) };
    let mut nodes: Vec<u32> = root.names_in(dir).iter().filter_map(|name| name.parse().ok()).collect();
    nodes.sort_unstable();
    let (mut gpus, mut withheld) = (Vec::new(), 0);
    for node in nodes {
        let Fact::Known(properties) = root.text(&format!("{dir}/{node}/properties")) else {
            withheld += 1;
            continue;
        };
        let nonzero = |name| property(&properties, name).filter(|value| *value != 0);
        if nonzero("simd_count").is_some() {
            let render_node =
                nonzero("drm_render_minor").map(|minor| device::node(root, &format!("/dev/dri/renderD{minor}")));
            gpus.push(AmdGpu {
                node,
                target: nonzero("gfx_target_version").and_then(|target| target.try_into().ok()),
                capability: property(&properties, "capability").unwrap_or(0),
                render_node: render_node.unwrap_or(Fact::Unreadable("the topology names no render node".into())),
                uuid: nonzero("unique_id").map(|id| format!("GPU-{id:016x}")),
            });
        }
    }
    (Fact::Known(gpus), withheld)
}
