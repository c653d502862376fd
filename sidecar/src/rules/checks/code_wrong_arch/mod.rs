mod fit;
mod log;
mod package;
#[cfg(test)]
mod tests;

use crate::rules::common::device_code::unread;
use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::Snapshot;
use crate::snapshot::device_code::{Carrier, Targets};
use crate::text::base_name;
use crate::vendors::amd::{self, OVERRIDE_VARIABLE};
use crate::vendors::{Vendor, numbers};

pub const RULE: Rule = Rule {
    layer: Layer::Code,
    page: include_str!("page.md"),
    checks: &[check, package::check],
    messages: log::MESSAGES,
    explains: &[],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for carrier in snapshot.device_code.iter().flat_map(|code| &code.carriers) {
        for vendor in Vendor::ALL.into_iter().filter(|vendor| snapshot.uses(*vendor)) {
            outcomes.extend(judge(snapshot, carrier, vendor));
        }
    }
    outcomes
}

/// One GPU that can run it is enough, since the program may choose that one.
fn judge(snapshot: &Snapshot, carrier: &Carrier, vendor: Vendor) -> Option<Outcome> {
    let Some(targets) = &carrier.targets else {
        return Some(Outcome::not_checked("this recording does not list the targets of its device code"));
    };
    let mut own = targets.in_order();
    own.retain(|target| fit::vendor(target) == vendor);
    if own.is_empty() {
        return unread(carrier).filter(|_| targets.names.is_empty());
    }
    let gpus = gpus(snapshot, vendor);
    let Some(gpu) = gpus.first() else {
        return Some(Outcome::not_checked(format!("the architecture of the {} GPU is not known", vendor.name())));
    };
    if own.iter().any(|target| gpus.iter().any(|gpu| fit::runs_on(target, gpu))) {
        return Some(Outcome::Pass);
    }
    if !is_fully_known(targets) {
        return Some(Outcome::not_checked(format!("{} has device code whose target could not be told", carrier.path)));
    }
    let summary = format!("{} has code only for {}, and the GPU is {gpu}", base_name(&carrier.path), own.join(", "));
    let finding = Finding::error(summary)
        .evidence("no kernel of it can start, so no debugger or profiler will show one")
        .any_evidence(
            overridden(snapshot)
                .filter(|_| vendor == Vendor::Amd)
                .map(|it| format!("{OVERRIDE_VARIABLE} makes it {it}")),
        )
        .fix(format!("build with {}", fit::flag_for(gpu)));
    Some(finding.file(&carrier.path).vendor(vendor).into())
}

/// An AMD target that is newer than the tables has only a number.
fn is_fully_known(targets: &Targets) -> bool {
    targets.is_complete && !targets.names.iter().any(|name| name.contains(' '))
}

/// Each is named as a target.
fn gpus(snapshot: &Snapshot, vendor: Vendor) -> Vec<String> {
    if vendor == Vendor::Nvidia {
        let architectures = snapshot.nvidia_architectures().unwrap_or_default();
        return architectures.iter().map(|(major, minor)| format!("sm_{major}{minor}")).collect();
    }
    let listed = snapshot.host.iter().filter_map(|host| host.amd.gpus.known()).flatten();
    listed.filter_map(|gpu| overridden(snapshot).or(gpu.target.map(amd::target_name))).collect()
}

/// ROCr presents every GPU as the one that the variable names.
fn overridden(snapshot: &Snapshot) -> Option<String> {
    let value = snapshot.setups_of(Vendor::Amd).find_map(|setup| setup.env.get(OVERRIDE_VARIABLE))?;
    let [major, minor, step] = numbers(value)[..] else { return None };
    Some(format!("gfx{major}{minor:x}{step:x}"))
}
