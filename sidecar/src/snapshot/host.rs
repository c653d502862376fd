//! The machine: its kernel, devices and limits.

pub mod gpus;

use serde::{Deserialize, Serialize};

use super::{Fact, Process, Setup};
use crate::catalogue::masks::{self, MaskParser, Step, Uuid, overrides};
use crate::catalogue::platforms::Platform;
use crate::catalogue::{Family, Vendor, amd, major_minor, targets};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Host {
    pub kernel_release: Fact<String>,
    pub wsl: bool,
    pub jetson: bool,
    pub container: Option<Platform>,
    pub slurm: bool,
    pub ptrace: Ptrace,
    /// Either of these two capabilities lets a user profile where the driver allows only administrators.
    pub has_cap_sys_admin: Fact<bool>,
    pub has_cap_perfmon: Fact<bool>,
    /// Capabilities mean nothing to a driver there.
    pub is_in_user_namespace: bool,
    pub amd: AmdHost,
    pub nvidia: NvidiaHost,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Ptrace {
    pub yama_scope: Fact<u32>,
    pub has_capability: bool,
    /// Whether the system call itself is refused, as a seccomp filter does.
    pub refused: Fact<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DeviceNode {
    pub path: String,
    pub mode: u32,
    /// The group's name, or its number.
    pub group: String,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Granted,
    /// The node's mode does not let this user in.
    DeniedByMode,
    /// The mode does, and the kernel still refuses: a device cgroup or a security module.
    DeniedByPolicy,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
    pub cwsr_enable: Fact<u32>,
    pub gpus: Fact<Vec<AmdGpu>>,
    /// Topology nodes that a cgroup keeps from being read.
    pub withheld_nodes: usize,
    /// The numbers of those nodes.
    pub withheld_numbers: Vec<u32>,
    /// The module has `noretry=0`, which turns `xnack` on for every process.
    pub retries_faults: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct AmdGpu {
    pub node: u32,
    /// `gfx_target_version`; kernels before 5.15 do not give it.
    pub target: Option<u32>,
    pub capability: u64,
    pub render_node: Fact<DeviceNode>,
    pub uuid: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct NvidiaHost {
    pub on_pci_bus: bool,
    pub kernel_module: Fact<String>,
    /// `/dev/nvidiactl`, or its like on WSL and Jetson.
    pub control: Fact<DeviceNode>,
    pub gpu_nodes: Vec<DeviceNode>,
    pub uuids: Vec<String>,
    /// The names of the GPUs, in the order of the bus.
    pub models: Vec<String>,
    /// The node that debugging needs on Jetson.
    pub debug_node: Fact<DeviceNode>,
    /// How many GPUs have a monitor attached.
    pub displays: usize,
    /// The compute capability of each GPU, where the driver or the GPU's name says it.
    pub architectures: Option<Vec<(u32, u32)>>,
    /// The control pipe of a running MPS daemon.
    pub mps: Option<String>,
    /// `/dev/nvidia-uvm`. It is absent until the first program needs it, and only known to be so on this machine.
    pub uvm: Fact<DeviceNode>,
    /// That node does not lead to the module that is loaded now, whose device number is new at each load.
    pub uvm_is_stale: Fact<bool>,
    /// The module's `RmProfilingAdminOnly`.
    pub profiling_admin_only: Fact<bool>,
    /// The node of the `profiler-device` capability.
    pub may_read_profiler_node: bool,
    /// Absent on a machine with no NVSwitch.
    pub fabric: Fact<Fabric>,
}

/// NVSwitches, and the daemon that has to set them up before any GPU starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Fabric {
    pub switches: usize,
    pub manager_runs: Fact<bool>,
    /// Of its installed package. It is looked for only when the daemon does not run.
    pub manager_version: Option<String>,
}

impl AmdGpu {
    pub fn target_name(&self) -> Option<String> {
        self.target.map(targets::of_kernel_number)
    }

    /// The runtime passes over a GPU whose render node it cannot open, as if the machine did not have it.
    pub fn is_in_reach(&self) -> bool {
        match &self.render_node {
            Fact::Known(node) => node.access == Access::Granted,
            other => !other.is_absent(),
        }
    }
}

impl Host {
    /// The innermost thing that decides what a program gets. `None` is a plain machine.
    pub fn platform(&self) -> Option<Platform> {
        self.container.or(self.wsl.then_some(Platform::Wsl)).or(self.slurm.then_some(Platform::Slurm))
    }

    pub fn amd_gpus_in_reach(&self) -> Vec<&AmdGpu> {
        self.amd.gpus.known().into_iter().flatten().filter(|gpu| gpu.is_in_reach()).collect()
    }

    /// Those that the variables of `setup` leave to its `process`.
    pub fn amd_gpus_left(&self, setup: &Setup, process: Option<&Process>) -> Vec<&AmdGpu> {
        let gpus = self.amd_gpus_in_reach();
        let left = masks::left_after(&self.mask_steps(setup, process), gpus.len());
        let is_lost = |gpu: &AmdGpu| self.amd_override(gpu, setup).is_some_and(|it| amd::bad_override(it.1).is_some());
        left.into_iter().map(|index| gpus[index]).filter(|gpu| !is_lost(gpu)).collect()
    }

    /// The variable that presents a GPU as another, and its value. That of its own node wins.
    pub fn amd_override<'a>(&self, gpu: &AmdGpu, setup: &'a Setup) -> Option<(&'a str, &'a str)> {
        let of_node = self.amd_node_override(gpu, setup).and_then(|name| setup.env.get_key_value(&name));
        let (name, value) = of_node.or_else(|| setup.env.get_key_value(amd::OVERRIDE_VARIABLE))?;
        Some((name, value))
    }

    /// The override for one GPU alone, if this ROCr has such variables. It numbers only the nodes that it can use.
    pub fn amd_node_override(&self, gpu: &AmdGpu, setup: &Setup) -> Option<String> {
        let runtime = setup.runtime.as_ref().map(|runtime| &runtime.file);
        let releases = runtime.and_then(|file| amd::releases(Family::Hsa, file.version(), &file.real_path));
        if releases.is_some_and(|releases| *releases.end() < overrides::FIRST_RELEASE_WITH_NODE_VARIABLES) {
            return None;
        }
        let out_of_reach = self.amd.gpus.known()?.iter().filter(|other| !other.is_in_reach()).map(|other| &other.node);
        let skipped = out_of_reach.chain(&self.amd.withheld_numbers).filter(|node| **node < gpu.node).count();
        Some(format!("{}_{}", amd::OVERRIDE_VARIABLE, (gpu.node as usize).saturating_sub(skipped)))
    }

    /// What each mask of `setup` does to this machine's GPUs.
    pub fn mask_steps<'a>(&self, setup: &'a Setup, process: Option<&Process>) -> Vec<Step<'a>> {
        match setup.vendor {
            Vendor::Amd => {
                let uuids: Vec<_> = self.amd_gpus_in_reach().iter().map(|gpu| gpu.uuid.as_deref()).collect();
                masks::apply(&amd_mask_readers(process), &setup.env, &uuids)
            }
            Vendor::Nvidia => masks::apply(&[MaskParser::Cuda], &setup.env, &self.nvidia_uuids()),
        }
    }

    /// CUDA counts only the GPUs that it can open. `/proc` lists the others too, and then nothing says which is which.
    fn nvidia_uuids(&self) -> Vec<Uuid<'_>> {
        let NvidiaHost { gpu_nodes, uuids, .. } = &self.nvidia;
        let in_reach = gpu_nodes.iter().filter(|node| node.access == Access::Granted).count();
        if uuids.len() == in_reach {
            uuids.iter().map(|uuid| Some(uuid.as_str())).collect()
        } else {
            vec![None; in_reach]
        }
    }

    /// Whether KFD has the debug interface of mainline Linux: by its own answer, or else by the driver's release.
    pub fn has_mainline_debugging(&self) -> Option<bool> {
        match (&self.amd.kfd_interface, &self.amd.vendor_driver) {
            (Fact::Known(interface), _) => Some(*interface >= amd::KFD_WITH_DEBUGGING),
            (_, Fact::Known(version)) => Some(major_minor(version)? >= amd::VENDOR_DRIVER_WITH_DEBUGGING),
            _ => Some(major_minor(self.kernel_release.known()?)? >= amd::LINUX_WITH_DEBUGGING),
        }
    }

    /// The bits of an older kernel mean something else.
    pub fn lacks_capability(&self, gpu: &AmdGpu, bit: u64) -> bool {
        self.has_mainline_debugging() == Some(true) && gpu.capability != 0 && gpu.capability & bit == 0
    }

    /// What to do, if it is the platform that keeps the vendor's device from the program.
    pub fn how_to_pass_gpu(&self, vendor: Vendor) -> Option<&'static str> {
        let Self { amd, nvidia, .. } = self;
        let (has_nodes, on_pci_bus, has_driver) = match vendor {
            // On WSL both vendors go through /dev/dxg.
            _ if self.wsl => (!nvidia.control.is_absent(), false, false),
            Vendor::Amd => {
                let has_render_node = amd
                    .gpus
                    .known()
                    .is_none_or(|gpus| gpus.is_empty() || gpus.iter().any(|gpu| !gpu.render_node.is_absent()));
                (!amd.kfd.is_absent() && has_render_node, amd.on_pci_bus, !amd.gpus.is_absent())
            }
            Vendor::Nvidia => {
                let has_nodes = !nvidia.control.is_absent() && (self.jetson || !nvidia.gpu_nodes.is_empty());
                (has_nodes, nvidia.on_pci_bus, !nvidia.kernel_module.is_absent())
            }
        };
        match self.platform()? {
            _ if has_nodes => None,
            // Slurm denies the nodes of other jobs' GPUs, and never hides them.
            Platform::Slurm if on_pci_bus || has_driver => None,
            _ if on_pci_bus && !has_driver => {
                Some("the GPU has no driver: load that on the host, and start this again")
            }
            platform if self.wsl && platform.is_oci() && vendor == Vendor::Amd => {
                Some("give the container the device /dev/dxg and the directory /usr/lib/wsl/lib")
            }
            platform => Some(platform.pass_gpu(vendor)),
        }
    }

    pub fn control_node(&self, vendor: Vendor) -> &Fact<DeviceNode> {
        vendor.pick(&self.amd.kfd, &self.nvidia.control)
    }

    pub fn has_hardware(&self, vendor: Vendor) -> bool {
        let Self { amd, nvidia, .. } = self;
        vendor.pick(
            amd.on_pci_bus || !amd.kfd.is_absent() || amd.gpus.known().is_some_and(|gpus| !gpus.is_empty()),
            nvidia.on_pci_bus || !nvidia.kernel_module.is_absent() || !nvidia.gpu_nodes.is_empty() || self.jetson,
        )
    }
}

/// With no process, as under `doctor`, the next program is taken to use HIP.
fn amd_mask_readers(process: Option<&Process>) -> Vec<MaskParser> {
    let Some(process) = process else { return vec![MaskParser::Rocr, MaskParser::Hip(None)] };
    match process.copies_of(Family::Hip).next() {
        Some(hip) => vec![MaskParser::Rocr, MaskParser::Hip(hip.found.file.version().and_then(major_minor))],
        None => vec![MaskParser::Rocr],
    }
}
