mod log;

use crate::rules::common::host::{each_setup, no_device};
use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::NOT_RECORDED;
use crate::snapshot::{Access, Container, DeviceNode, Fact, Host, Snapshot};
use crate::vendors::Vendor;

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[],
};

const GROUP_READ_WRITE: u32 = 0o060;
const CGROUP_FIX: &str = "ask the scheduler for a GPU, or pass the device to the container again and restart it";

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &Vendor::ALL, |host, setup| {
        let vendor = setup.vendor;
        let control = match vendor.pick(&host.amd.kfd, &host.nvidia.control) {
            Fact::Known(node) => node,
            Fact::Absent => return no_device(vendor),
            Fact::Unreadable(why) => return Outcome::not_checked(why),
            Fact::NotRecorded => return Outcome::not_checked(NOT_RECORDED),
        };
        let render_nodes = host.amd.gpus.known().into_iter().flatten().filter_map(|gpu| gpu.render_node.known());
        let gpus: Vec<_> = vendor.pick(render_nodes.collect(), host.nvidia.gpu_nodes.iter().collect());
        let debug_node = host.nvidia.debug_node.known().filter(|_| vendor == Vendor::Nvidia);
        // On a cluster, other jobs' GPUs are denied as a matter of course.
        let any_gpu = gpus.iter().copied().min_by_key(|node| node.access != Access::Granted);
        let denied =
            [Some(control), any_gpu, debug_node].into_iter().flatten().find(|node| node.access != Access::Granted);
        let all_withheld =
            vendor == Vendor::Amd && host.amd.withheld_nodes > 0 && host.amd.gpus.known().is_some_and(Vec::is_empty);
        let withheld =
            || Finding::error("a device cgroup withholds every AMD GPU").fix(CGROUP_FIX).device(&control.path);
        denied.map(|node| denial(host, node)).or(all_withheld.then(withheld)).into()
    })
}

fn denial(host: &Host, node: &DeviceNode) -> Finding {
    let DeviceNode { path, mode, group, access } = node;
    let finding = match access {
        Access::DeniedByPolicy => {
            Finding::error(format!("{path} gives EPERM although its mode allows access: a device cgroup denies it"))
                .fix(CGROUP_FIX)
        }
        _ => Finding::error(format!("this user may not open {path}, which belongs to group {group}")).fix(
            match host.container {
                _ if mode & GROUP_READ_WRITE != GROUP_READ_WRITE || group == "root" => {
                    format!("give {path} mode 0660 and a group that the user is in, with a udev rule")
                }
                Some(Container::Docker) => {
                    format!("start the container with --group-add and the number of group {group}")
                }
                _ => format!("sudo usermod -aG {group} \"$USER\", then log in again"),
            },
        ),
    };
    finding.evidence(format!("{path} has mode {mode:04o} and group {group}")).device(path)
}
