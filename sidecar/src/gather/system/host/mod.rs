//! Reads the machine. Nothing is written, and no GPU is woken.

mod amd;
mod device;
mod fabric;
mod nvidia;
mod privileges;
mod sysfs;

use self::privileges::{CAP_PERFMON, CAP_SYS_ADMIN, Privileges};
use crate::fs::root::Root;
use crate::snapshot::{Container, Env, Host};

const CONTAINER_MARKS: [(&str, Container); 4] = [
    ("/.singularity.d", Container::Apptainer),
    ("/.dockerenv", Container::Docker),
    ("/run/.containerenv", Container::Docker),
    ("/var/run/secrets/kubernetes.io", Container::Docker),
];

pub fn read(root: &Root, env: &Env) -> Host {
    let kernel_release = sysfs::line(root, "/proc/sys/kernel/osrelease");
    let is_microsofts = kernel_release.known().is_some_and(|release| release.to_lowercase().contains("microsoft"));
    let wsl = is_microsofts || root.exists("/dev/dxg");
    let jetson = root.exists("/etc/nv_tegra_release");
    let privileges = Privileges::own();
    Host {
        container: CONTAINER_MARKS.iter().find(|(path, _)| root.exists(path)).map(|(_, container)| *container),
        ptrace: privileges.ptrace(root),
        has_cap_sys_admin: privileges.has(CAP_SYS_ADMIN),
        has_cap_perfmon: privileges.has(CAP_PERFMON),
        amd: amd::read(root),
        nvidia: nvidia::read(root, env, wsl, jetson),
        kernel_release,
        wsl,
        jetson,
    }
}
