//! Whether this user may open a device node.

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

use crate::fs::root::Root;
use crate::gather::system::own_process;
use crate::loader::Miss;
use crate::snapshot::{Access, DeviceNode, Fact};

/// Asks with `access`, which follows groups, ACLs and device cgroups as `open` does, and does not wake the GPU.
pub fn node(root: &Root, path: &str) -> Fact<DeviceNode> {
    let node = match root.resolve(path) {
        Ok((_, node)) => node,
        Err(Miss::Denied) => return Fact::Unreadable(format!("{path} cannot be examined: permission denied")),
        Err(_) => return Fact::Absent,
    };
    let access = match root.on_this_machine(path).map(|local| access(&local, AccessFlags::R_OK | AccessFlags::W_OK)) {
        Some(Err(Errno::EACCES)) => Access::DeniedByMode,
        Some(Err(Errno::EPERM)) => Access::DeniedByPolicy,
        _ => Access::Granted,
    };
    let group = own_process::name_of(root, "/etc/group", node.gid).unwrap_or_else(|| node.gid.to_string());
    Fact::Known(DeviceNode { path: path.to_owned(), mode: node.mode, group, access })
}
