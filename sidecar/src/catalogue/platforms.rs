//! Where a program can run, and how each such place is given a GPU, a capability or a group.

use serde::{Deserialize, Serialize};

use super::Vendor;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Platform {
    /// In recordings of release 0.1, also Podman and Kubernetes.
    Docker,
    Apptainer,
    Podman,
    Kubernetes,
    Flatpak,
    /// One that left no mark: the kernel has a GPU, and this `/dev` does not show it.
    Sandbox,
    Slurm,
    Wsl,
}

/// Each piece of advice is a whole clause.
pub struct Row {
    pub platform: Platform,
    pub name: &'static str,
    /// Files that only such a container has, each with a text that it must hold.
    pub marks: &'static [(&'static str, &'static str)],
    pass_amd: &'static str,
    pass_nvidia: &'static str,
    /// `{}` stands for the capability, or for the group's name.
    add_capability: Option<&'static str>,
    add_group: Option<&'static str>,
    pub allow_ptrace: Option<&'static str>,
}

const SANDBOX: Row = Row {
    platform: Platform::Sandbox,
    name: "a sandbox",
    marks: &[],
    pass_amd: "the driver is loaded, so a sandbox or container hides its nodes: give that /dev/kfd and /dev/dri",
    pass_nvidia: "the driver is loaded, so a sandbox or container hides its nodes: give that /dev/nvidia*",
    add_capability: None,
    add_group: None,
    allow_ptrace: None,
};

/// The innermost first: Apptainer and Flatpak show some files of what is around them, and a pod has its engine's mark.
pub const PLATFORMS: [Row; 8] = [
    Row {
        platform: Platform::Flatpak,
        name: "Flatpak",
        marks: &[("/.flatpak-info", "")],
        pass_amd: "let the Flatpak use the devices: flatpak override --user --device=all APP-ID",
        pass_nvidia: "run flatpak update to get the driver's GL extension, and flatpak override --user --device=dri \
            APP-ID",
        allow_ptrace: Some("start the Flatpak with flatpak run --devel"),
        ..SANDBOX
    },
    Row {
        platform: Platform::Apptainer,
        name: "Apptainer",
        marks: &[("/.singularity.d", "")],
        pass_amd: "start Apptainer with --rocm",
        pass_nvidia: "start Apptainer with --nv",
        ..SANDBOX
    },
    Row {
        platform: Platform::Kubernetes,
        name: "Kubernetes",
        marks: &[
            ("/var/run/secrets/kubernetes.io", ""),
            ("/run/secrets/kubernetes.io", ""),
            ("/etc/hosts", "# Kubernetes-managed hosts file"),
        ],
        pass_amd: "give the pod's container a GPU: resources: {limits: {amd.com/gpu: 1}}",
        pass_nvidia: "give the pod's container a GPU: resources: {limits: {nvidia.com/gpu: 1}}",
        add_capability: Some("give the pod's container securityContext: {capabilities: {add: [{}]}}"),
        add_group: Some("add the number of group {} to the pod's securityContext.supplementalGroups"),
        allow_ptrace: Some("give the pod's container the capability SYS_PTRACE and seccompProfile: {type: Unconfined}"),
    },
    Row {
        platform: Platform::Podman,
        name: "Podman",
        marks: &[("/run/.containerenv", "")],
        pass_amd: "start the Podman container with --device /dev/kfd --device /dev/dri --group-add keep-groups",
        pass_nvidia: "start the Podman container with --device nvidia.com/gpu=all",
        add_group: Some("be in group {} on the host, and start the container with --group-add keep-groups"),
        ..DOCKER
    },
    DOCKER,
    SANDBOX,
    Row {
        platform: Platform::Slurm,
        name: "Slurm",
        pass_amd: "ask Slurm for a GPU, with --gres=gpu:1 on sbatch, salloc or srun",
        pass_nvidia: "ask Slurm for a GPU, with --gres=gpu:1 on sbatch, salloc or srun",
        add_group: Some("ask the cluster's administrator to put you in group {}"),
        ..SANDBOX
    },
    Row {
        platform: Platform::Wsl,
        name: "WSL",
        pass_amd: "install the Windows driver with WSL support, and use WSL 2",
        pass_nvidia: "install the Windows driver with WSL support, and use WSL 2",
        ..SANDBOX
    },
];

const DOCKER: Row = Row {
    platform: Platform::Docker,
    name: "Docker",
    marks: &[("/.dockerenv", "")],
    pass_amd: "start the Docker container with --device /dev/kfd --device /dev/dri",
    pass_nvidia: "start the Docker container with --gpus all",
    add_capability: Some("start the container with --cap-add {}"),
    add_group: Some("start the container with --group-add and the number of group {}"),
    allow_ptrace: Some("start the container with --cap-add SYS_PTRACE --security-opt seccomp=unconfined"),
};

impl Platform {
    pub fn row(self) -> &'static Row {
        PLATFORMS.iter().find(|row| row.platform == self).unwrap_or(&SANDBOX)
    }

    pub fn pass_gpu(self, vendor: Vendor) -> &'static str {
        match vendor {
            Vendor::Amd => self.row().pass_amd,
            Vendor::Nvidia => self.row().pass_nvidia,
        }
    }

    /// `capability` is given without `CAP_`. `None` where it is done as on any machine.
    pub fn add_capability(self, capability: &str) -> Option<String> {
        Some(self.row().add_capability?.replace("{}", capability))
    }

    pub fn add_group(self, group: &str) -> Option<String> {
        Some(self.row().add_group?.replace("{}", group))
    }

    /// Docker and its like, which get NVIDIA's libraries from the NVIDIA Container Toolkit.
    pub fn is_oci(self) -> bool {
        matches!(self, Self::Docker | Self::Podman | Self::Kubernetes)
    }
}
