//! On a machine with NVSwitches, `cuInit` gives error 802 until Fabric Manager has set them up. That daemon refuses
//! to start beside a driver of another version, which is what an upgrade of one package alone leaves behind.

use crate::rules::common::host::each_setup;
use crate::rules::{Finding, Outcome};
use crate::snapshot::{Fabric, Host, Snapshot};
use crate::text::count;
use crate::vendors::nvidia::{FABRIC_MANAGER, FABRIC_MANAGER_PACKAGE};
use crate::vendors::{Vendor, numbers};

pub fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut outcomes = each_setup(snapshot, &[Vendor::Nvidia], |host, _| judge(host));
    // The rule's pass is the driver's to earn.
    outcomes.retain(|outcome| !matches!(outcome, Outcome::Pass));
    outcomes
}

fn judge(host: &Host) -> Outcome {
    let Some(fabric) = host.nvidia.fabric.known() else {
        return host.nvidia.fabric.why_unknown().map_or(Outcome::Pass, Outcome::not_checked);
    };
    match fabric.manager_runs.known() {
        Some(true) => Outcome::Pass,
        _ if host.container.is_some() => Outcome::not_checked("a container cannot see the host's Fabric Manager"),
        Some(false) => not_running(fabric, host.nvidia.kernel_module.known()).into(),
        None => Outcome::not_checked(fabric.manager_runs.why_unknown().unwrap_or_default()),
    }
}

fn not_running(fabric: &Fabric, module: Option<&String>) -> Finding {
    let start = format!("sudo systemctl start {FABRIC_MANAGER_PACKAGE}");
    let finding = match (&fabric.manager_version, module) {
        (Some(own), Some(module)) if numbers(own) != numbers(module) => {
            Finding::error(format!("Fabric Manager does not run: it is version {own}, and the driver is {module}"))
                .fix(format!("install {FABRIC_MANAGER_PACKAGE} {module}, then: {start}"))
        }
        _ => Finding::warning("Fabric Manager does not seem to run, and GPUs behind an NVSwitch need it")
            .fix(format!("install it in the driver's version, then: {start}")),
    };
    finding
        .evidence(format!("the machine has {}", count(fabric.switches, "NVSwitch chip")))
        .evidence(format!("no process is named {FABRIC_MANAGER}, and without one cuInit gives error 802"))
}
