//! Rules about the kernel, the devices and the limits of the machine.

use std::borrow::Cow;

use nix::errno::Errno;

use crate::catalogue::{Vendor, nvidia};
use crate::rules::{Finding, Outcome, Severity};
use crate::snapshot::start::GpuUse;
use crate::snapshot::{Access, DeviceNode, Fact, Host, Process, Setup, Snapshot};

/// Judges the machine once for each use of one of `vendors`.
pub fn each_setup(snapshot: &Snapshot, vendors: &[Vendor], judge: impl Fn(&Host, &Setup) -> Outcome) -> Vec<Outcome> {
    let outcome = |setup: &Setup| match &snapshot.host {
        Some(host) => {
            judge(&as_met(host, snapshot.process_of(setup)), setup).map(|finding| finding.vendor(setup.vendor))
        }
        None => Outcome::not_checked("the machine that ran the program was not examined"),
    };
    snapshot.setups.iter().filter(|setup| vendors.contains(&setup.vendor)).map(outcome).collect()
}

pub fn no_device(vendor: Vendor) -> Outcome {
    Outcome::not_checked(format!("{} does not exist", vendor.control_device()))
}

/// The machine is examined when the program has ended. A node that its runtime opened was there and open to it, whatever
/// has become of it since.
fn as_met<'a>(host: &'a Host, process: Option<&Process>) -> Cow<'a, Host> {
    let mut host = Cow::Borrowed(host);
    for (path, _) in attempts(process).filter(|(_, errno)| *errno == 0) {
        if node_now(&host, path).is_some_and(|node| node.access == Access::Granted) {
            continue;
        }
        let node = DeviceNode { path: path.to_owned(), mode: 0, group: String::new(), access: Access::Granted };
        let Host { amd, nvidia, .. } = host.to_mut();
        if path == Vendor::Amd.control_device() {
            amd.kfd = Fact::Known(node);
        } else if path == Vendor::Nvidia.control_device() {
            nvidia.control = Fact::Known(node);
        } else if path == nvidia::UVM_DEVICE {
            nvidia.uvm = Fact::Known(node);
        } else if vendor_of(path) == Vendor::Nvidia {
            nvidia.gpu_nodes.retain(|other| other.path != path);
            nvidia.gpu_nodes.push(node);
        } else if let Fact::Known(gpus) = &mut amd.gpus
            && let Some(gpu) = gpus.iter_mut().find(|gpu| gpu.render_node.known().is_none_or(|it| it.path == path))
        {
            gpu.render_node = Fact::Known(node);
        }
    }
    host
}

fn attempts(process: Option<&Process>) -> impl Iterator<Item = (&str, i32)> {
    let seen = process.map(|process| &process.start_context).filter(|seen| seen.unmeasured.is_none());
    seen.into_iter().flat_map(|seen| &seen.node_attempts).map(|(path, errno)| (path.as_str(), *errno))
}

fn vendor_of(node: &str) -> Vendor {
    if node.starts_with("/dev/nvidia") { Vendor::Nvidia } else { Vendor::Amd }
}

fn node_now<'a>(Host { amd, nvidia, .. }: &'a Host, path: &str) -> Option<&'a DeviceNode> {
    let render_nodes = amd.gpus.known().into_iter().flatten().map(|gpu| &gpu.render_node);
    let nodes = [&amd.kfd, &nvidia.control, &nvidia.uvm].into_iter().chain(render_nodes).filter_map(Fact::known);
    nodes.chain(&nvidia.gpu_nodes).find(|node| node.path == path)
}

/// The nodes that a runtime needed and could not open. On a cluster other jobs' GPUs are denied as a matter of course, so
/// those count only if it opened none.
pub fn failed_attempts(process: &Process, vendor: Vendor) -> Vec<(&str, Errno)> {
    let is_gpu = |path: &str| path != vendor.control_device() && path != nvidia::UVM_DEVICE;
    let own = || attempts(Some(process)).filter(|(path, _)| vendor_of(path) == vendor);
    let has_opened_a_gpu = own().any(|(path, errno)| is_gpu(path) && errno == 0);
    let failed = own().filter(|(path, errno)| *errno != 0 && !(has_opened_a_gpu && is_gpu(path)));
    failed.map(|(path, errno)| (path, Errno::from_raw(errno))).collect()
}

/// A node that gave a process one of `errors` and so kept it from its GPU, although gpuwhy may open it now.
pub fn each_node_met_otherwise(
    snapshot: &Snapshot,
    errors: &[Errno],
    describe: impl Fn(&Process, &DeviceNode, Errno) -> Finding,
) -> Vec<Outcome> {
    let has_holder = snapshot.has_holder();
    let mut outcomes = Vec::new();
    for setup in &snapshot.setups {
        let (Some(host), Some(process)) = (&snapshot.host, snapshot.process_of(setup)) else { continue };
        if process.gpu_use_of(setup.vendor) != GpuUse::Failed {
            continue;
        }
        let mut failed = failed_attempts(process, setup.vendor).into_iter().filter(|(_, errno)| errors.contains(errno));
        let usable_now = |path| node_now(host, path).filter(|node| node.access == Access::Granted);
        if let Some((node, errno)) = failed.find_map(|(path, errno)| Some((usable_now(path)?, errno))) {
            let finding = describe(process, node, errno).device(&node.path).vendor(setup.vendor);
            // A sandboxed helper may try the GPU and do without.
            let severity = if has_holder && !process.has_failed() { Severity::Note } else { finding.severity };
            outcomes.push(Finding { severity, process: setup.process, ..finding }.into());
        }
    }
    outcomes
}
