//! `stub-loaded` when auditing: a link stub that a search at run time would reach.

use super::WHAT_A_STUB_DOES;
use crate::rules::common::package::{asks, audit};
use crate::rules::{Finding, Outcome, Severity};
use crate::snapshot::package::{Packages, Request};
use crate::snapshot::{Found, Snapshot, Via};
use crate::text::base_name;
use crate::vendors::Family;

const KEEP_OFF_PATH: &str = "keep the stub in a folder of its own, such as stubs/, that is on no search path";

pub fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    audit(snapshot, |packages| {
        let is_requested = |stub: &&Found| {
            packages.requests.iter().any(|it| gets_stub(it).is_some_and(|it| it.file.is_same(&stub.file)))
        };
        let exposed =
            packages.exposed_stubs.iter().filter(|stub| !is_requested(stub)).map(|stub| exposed(packages, stub));
        packages
            .requests
            .iter()
            .filter_map(|request| requested(packages, request))
            .chain(exposed)
            .map(Outcome::from)
            .collect()
    })
}

fn gets_stub(request: &Request) -> Option<&Found> {
    request.lookup.as_ref().ok().filter(|found| found.file.is_stub())
}

fn requested(packages: &Packages, request: &Request) -> Option<Finding> {
    let drop_entry = |entry: &str| format!("take {entry} out of the RPATH or RUNPATH of {}", request.caller);
    let finding = match gets_stub(request) {
        Some(stub) => {
            let fix = match &stub.via {
                Via::Rpath { entry, .. } | Via::Runpath { entry, .. } => drop_entry(entry),
                _ => KEEP_OFF_PATH.to_owned(),
            };
            Finding::error(format!("{}, and gets CUDA's link stub", asks(request)))
                .evidence(format!("{} is found by {}", stub.path, stub.via))
                .shipped(packages, &stub.file.real_path)
                .fix(fix)
        }
        None => {
            let dir = request
                .stub_dirs
                .first()
                .filter(|_| Family::named(&request.name).is_some_and(Family::comes_with_driver))?;
            Finding::warning(format!("{}, and looks in {dir} before the driver's folder", asks(request)))
                .fix(drop_entry(dir))
        }
    };
    Some(finding.requested(packages, request).evidence(WHAT_A_STUB_DOES))
}

/// Most programs ask for the SONAME. Some try the unversioned name first.
fn exposed(packages: &Packages, stub: &Found) -> Finding {
    let name = base_name(&stub.path);
    let severity = if stub.file.soname.as_deref() == Some(name) { Severity::Error } else { Severity::Warning };
    Finding::new(severity, format!("a program that asks for {name} gets CUDA's link stub"))
        .evidence(format!("{} is found by {}", stub.path, stub.via))
        .evidence(WHAT_A_STUB_DOES)
        .shipped(packages, &stub.file.real_path)
        .fix(KEEP_OFF_PATH)
}
