//! The machine: its kernel, devices and limits.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Fact;
use crate::vendors::{Vendor, amd, major_minor};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Host {
    pub kernel_release: Fact<String>,
    pub wsl: bool,
    pub jetson: bool,
    pub container: Option<Container>,
    pub ptrace: Ptrace,
    pub amd: AmdHost,
    pub nvidia: NvidiaHost,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Container {
    /// Docker, Podman and Kubernetes.
    Docker,
    Apptainer,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ptrace {
    pub yama_scope: Fact<u32>,
    pub has_capability: bool,
    /// Whether the system call itself is refused, as a seccomp filter does.
    pub refused: Fact<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DeviceNode {
    pub path: String,
    pub mode: u32,
    /// The group's name, or its number.
    pub group: String,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Granted,
    /// The node's mode does not let this user in.
    DeniedByMode,
    /// The mode does, and the kernel still refuses: a device cgroup or a security module.
    DeniedByPolicy,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AmdHost {
    pub on_pci_bus: bool,
    pub kfd: Fact<DeviceNode>,
    /// The answer to `AMDKFD_IOC_GET_VERSION`.
    pub kfd_interface: Fact<(u32, u32)>,
    /// The version of the loaded `amdgpu` module. Only AMD's own driver has one.
    pub vendor_driver: Fact<String>,
    /// The kernels that DKMS has built AMD's own driver for.
    pub dkms_kernels: Vec<String>,
    pub sched_policy: Fact<u32>,
    pub gpus: Fact<Vec<AmdGpu>>,
    /// Topology nodes that a cgroup keeps from being read.
    pub withheld_nodes: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AmdGpu {
    pub node: u32,
    /// `gfx_target_version`; kernels before 5.15 do not give it.
    pub target: Option<u32>,
    pub capability: u64,
    pub render_node: Fact<DeviceNode>,
    pub uuid: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NvidiaHost {
    pub on_pci_bus: bool,
    pub kernel_module: Fact<String>,
    /// `/dev/nvidiactl`, or its like on WSL and Jetson.
    pub control: Fact<DeviceNode>,
    pub gpu_nodes: Vec<DeviceNode>,
    pub uuids: Vec<String>,
    /// The node that debugging needs on Jetson.
    pub debug_node: Fact<DeviceNode>,
    /// How many GPUs have a monitor attached.
    pub displays: usize,
    /// The compute capability of each GPU, where the driver or the GPU's name says it.
    pub architectures: Option<Vec<(u32, u32)>>,
    /// The control pipe of a running MPS daemon.
    pub mps: Option<String>,
}

impl Host {
    /// Whether KFD has the debug interface of mainline Linux: by its own answer, or else by the driver's release.
    pub fn has_mainline_debugging(&self) -> Option<bool> {
        match (&self.amd.kfd_interface, &self.amd.vendor_driver) {
            (Fact::Known(interface), _) => Some(*interface >= amd::KFD_WITH_DEBUGGING),
            (_, Fact::Known(version)) => Some(major_minor(version)? >= amd::VENDOR_DRIVER_WITH_DEBUGGING),
            _ => Some(major_minor(self.kernel_release.known()?)? >= amd::LINUX_WITH_DEBUGGING),
        }
    }

    pub fn has_hardware(&self, vendor: Vendor) -> bool {
        let (amd, nvidia) = (&self.amd, &self.nvidia);
        vendor.pick(
            amd.on_pci_bus || !amd.kfd.is_absent() || amd.gpus.known().is_some_and(|gpus| !gpus.is_empty()),
            nvidia.on_pci_bus || !nvidia.kernel_module.is_absent() || !nvidia.gpu_nodes.is_empty() || self.jetson,
        )
    }
}
