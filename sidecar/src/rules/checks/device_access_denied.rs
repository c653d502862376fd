use nix::errno::Errno;

use crate::catalogue::Vendor;
use crate::rules::common::debugger::got_gpu;
use crate::rules::common::host::{each_node_met_otherwise, each_setup, no_device};
use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::{Access, DeviceNode, Fact, Host, NOT_RECORDED, Snapshot};

pub const RULE: Rule =
    Rule { layer: Layer::Host, page: include_str!("device_access_denied.md"), checks: &[check, as_met], causes: &[] };

const GROUP_READ_WRITE: u32 = 0o060;
const CGROUP_FIX: &str = "ask the scheduler for a GPU, or pass the device to the container again and restart it";

fn as_met(snapshot: &Snapshot) -> Vec<Outcome> {
    each_node_met_otherwise(snapshot, &[Errno::EACCES, Errno::EPERM], |process, node, errno| {
        let DeviceNode { path, mode, group, .. } = node;
        Finding::error(format!("{} was refused {path} ({errno:?}), which gpuwhy may open", process.name()))
            .evidence(format!("{path} has mode {mode:04o} and group {group} now"))
            .evidence("so the process ran as another user or in a sandbox, or the node was changed after its attempt")
            .fix(format!("let the process keep group {group}, and let its sandbox allow {path}"))
    })
}

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(
        snapshot,
        &Vendor::ALL,
        |host, setup| {
            if got_gpu(snapshot, setup) { Outcome::Pass } else { judge(host, setup.vendor) }
        },
    )
}

fn judge(host: &Host, vendor: Vendor) -> Outcome {
    let control = host.control_node(vendor);
    if let Some(why) = control.why_unknown() {
        return Outcome::not_checked(why);
    }
    let Some(control) = control.known() else { return no_device(vendor) };
    let mut needed = vec![control];
    needed.extend(likeliest_gpu(host, vendor));
    if vendor == Vendor::Nvidia {
        needed.extend(host.nvidia.uvm.known());
        needed.extend(host.nvidia.debug_node.known());
    }
    if let Some(node) = needed.into_iter().find(|node| node.access != Access::Granted) {
        return denial(host, node).into();
    }
    match vendor {
        Vendor::Amd if host.amd.withheld_nodes > 0 && host.amd.gpus.known().is_some_and(Vec::is_empty) => {
            Finding::error("a device cgroup withholds every AMD GPU").fix(CGROUP_FIX).device(&control.path).into()
        }
        Vendor::Nvidia if matches!(host.nvidia.uvm, Fact::NotRecorded) => Outcome::not_checked(NOT_RECORDED),
        _ => Outcome::Pass,
    }
}

/// On a cluster, other jobs' GPUs are denied as a matter of course. So one that is granted speaks for all.
fn likeliest_gpu(host: &Host, vendor: Vendor) -> Option<&DeviceNode> {
    let render_nodes = host.amd.gpus.known().into_iter().flatten().filter_map(|gpu| gpu.render_node.known());
    let nodes: Vec<_> = vendor.pick(render_nodes.collect(), host.nvidia.gpu_nodes.iter().collect());
    nodes.into_iter().min_by_key(|node| node.access != Access::Granted)
}

fn denial(host: &Host, node: &DeviceNode) -> Finding {
    let DeviceNode { path, mode, group, access } = node;
    let finding = if *access == Access::DeniedByPolicy {
        Finding::error(format!("{path} gives EPERM although its mode allows access: a device cgroup denies it"))
            .fix(CGROUP_FIX)
    } else {
        Finding::error(format!("this user may not open {path}, which belongs to group {group}")).fix(way_in(host, node))
    };
    finding.evidence(format!("{path} has mode {mode:04o} and group {group}")).device(path)
}

fn way_in(host: &Host, DeviceNode { path, mode, group, .. }: &DeviceNode) -> String {
    if mode & GROUP_READ_WRITE != GROUP_READ_WRITE || group == "root" {
        format!("give {path} mode 0660 and a group that the user is in, with a udev rule")
    } else if let Some(advice) = host.platform().and_then(|platform| platform.add_group(group)) {
        advice
    } else {
        format!("sudo usermod -aG {group} \"$USER\", then log in again")
    }
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::DeviceAccessDenied;
    use crate::rules::testing::{Answer, ERROR, answer, healthy, node};
    use crate::snapshot::{Access, DeviceNode, Fact, Host};

    fn with(change: impl FnOnce(&mut Host)) -> Answer {
        let mut snapshot = healthy(Vendor::Nvidia);
        let host = snapshot.host.as_mut().unwrap();
        host.nvidia.uvm = Fact::Absent;
        change(host);
        answer(DeviceAccessDenied, &snapshot)
    }

    fn denied(path: &str) -> DeviceNode {
        DeviceNode { access: Access::DeniedByPolicy, ..node(path) }
    }

    #[test]
    fn a_denied_gpu_is_a_fault_only_when_no_other_is_granted() {
        assert_eq!(with(|host| host.nvidia.gpu_nodes = vec![denied("/dev/nvidia0")]), ERROR);
        assert_eq!(with(|host| host.nvidia.gpu_nodes.insert(0, denied("/dev/nvidia1"))), Answer::Passed);
    }

    #[test]
    fn the_uvm_node_has_to_be_usable_too() {
        assert_eq!(with(|host| host.nvidia.uvm = Fact::Known(denied("/dev/nvidia-uvm"))), ERROR);
        assert_eq!(with(|host| host.nvidia.uvm = Fact::Known(node("/dev/nvidia-uvm"))), Answer::Passed);
        assert_eq!(with(|host| host.nvidia.uvm = Fact::NotRecorded), Answer::NotChecked);
    }
}
