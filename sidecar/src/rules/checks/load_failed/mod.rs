mod crashes;
mod log;
mod package;
mod requests;
#[cfg(test)]
mod tests;

use crate::rules::common::failure;
use crate::rules::common::process::each_program;
use crate::rules::{Code, Finding, Layer, Outcome, Rule};
use crate::snapshot::{Basis, Process, Snapshot, StaticProgram};
use crate::text::base_name;
use crate::vendors::Vendor;

pub const RULE: Rule = Rule {
    layer: Layer::Loader,
    page: include_str!("page.md"),
    checks: &[in_programs, in_static_programs, of_the_driver, package::check],
    messages: log::MESSAGES,
    explains: &[Code::MixedInstalls, Code::UnversionedName, Code::RuntimeInChild],
};

fn in_programs(snapshot: &Snapshot) -> Vec<Outcome> {
    let run = requests::Run::of(snapshot);
    each_program(snapshot, |process| {
        let mut findings = crashes::in_the_loader(process);
        if findings.is_empty() {
            findings = run.unmet_requests(process);
        }
        findings.extend(crashes::in_a_constructor(process));
        findings.extend(crashes::at_a_missing_function(snapshot, process));
        if findings.is_empty() { Vec::from_iter(without_finding(process)) } else { Outcome::all(findings) }
    })
}

fn without_finding(process: &Process) -> Option<Outcome> {
    if !process.asks_for_gpu() {
        return None;
    }
    if matches!(process.basis, Basis::LinkMap | Basis::Maps) {
        return Some(Outcome::not_checked("only a trace shows failed loads; use gpuwhy run"));
    }
    let open = process.loads.iter().find(|load| load.ok.is_none() && load.failure.is_none() && load.family().is_some());
    Some(match open {
        Some(open) => Outcome::not_checked(format!("the outcome of opening {} was not seen", open.requested)),
        None => Outcome::Pass,
    })
}

/// No request of theirs can be seen, so nothing shows that they make one.
fn in_static_programs(snapshot: &Snapshot) -> Vec<Outcome> {
    let finding = |StaticProgram { path, names }: &StaticProgram| {
        Finding::warning(format!(
            "{} is a static musl program, and cannot load {}",
            base_name(path),
            names.join(" or ")
        ))
        .evidence(format!("{path} holds that name and calls dlopen, which always fails in static musl"))
        .fix("use a build that is linked dynamically, with glibc for the vendor's own libraries")
        .file(path)
    };
    snapshot.static_programs.iter().map(|program| finding(program).into()).collect()
}

/// What any program would get, for `doctor`. With no GPU, a driver that is not installed is no news.
fn of_the_driver(snapshot: &Snapshot) -> Vec<Outcome> {
    let has_gpu = snapshot.host.as_ref().is_some_and(|host| host.has_hardware(Vendor::Nvidia));
    let mut outcomes = Vec::new();
    for setup in snapshot.setups.iter().filter(|setup| setup.process.is_none()) {
        match &setup.helper_driver {
            Some(Ok(_)) => outcomes.push(Outcome::Pass),
            Some(Err(why)) if has_gpu || !why.cause.is_not_found() => {
                let finding = Finding::error("programs cannot load the CUDA driver").vendor(Vendor::Nvidia);
                outcomes.push(failure::explain(finding, why).into());
            }
            Some(Err(_)) | None => {}
        }
    }
    outcomes
}
