//! Where the device nodes of a process do not show that it got a GPU.

use crate::catalogue::Vendor;
use crate::snapshot::Snapshot;
use crate::snapshot::start::StartContext;
use crate::snapshot::start::UNDER_OTHER_ROOT;

/// For a snapshot whose host has just been read.
pub fn mark(snapshot: &mut Snapshot, is_other_root: bool) {
    let why = match &snapshot.host {
        _ if is_other_root => Some(UNDER_OTHER_ROOT),
        Some(host) if host.wsl => Some("on WSL, nothing is known to show whether a runtime got a GPU"),
        Some(host) if host.jetson => Some("on Jetson, nothing is known to show whether a runtime got a GPU"),
        _ => None,
    };
    for process in snapshot.processes.iter_mut().filter(|process| process.runtimes().next().is_some()) {
        let unmeasured = &mut process.start_context.unmeasured;
        *unmeasured = why.map(str::to_owned).or(unmeasured.take());
    }
    forget_hidden_amd_gpus(snapshot);
}

/// ROCr keeps the nodes of the GPUs that a mask hides from it.
fn forget_hidden_amd_gpus(snapshot: &mut Snapshot) {
    let Some(host) = &snapshot.host else { return };
    for setup in snapshot.setups.iter().filter(|setup| setup.vendor == Vendor::Amd) {
        let Some(process) = setup.process.and_then(|id| snapshot.processes.get_mut(id.0)) else { continue };
        let is_masked = host.mask_steps(setup, None).first().is_some_and(|step| step.left.is_empty());
        if let StartContext { holds: Some(vendors), .. } = &mut process.start_context {
            vendors.retain(|vendor| *vendor != Vendor::Amd || !is_masked);
        }
    }
}
