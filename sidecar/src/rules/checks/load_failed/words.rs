//! The findings for the requests that count. Libraries that one install or one search path would bring share one.

use super::requests::Attempt;
use crate::catalogue::libraries::{classify, install};
use crate::rules::common::failure;
use crate::rules::{Change, Code, Finding, Severity, Subject};
use crate::snapshot::{Cause, Failure, File, Mapping, Process, Snapshot};
use crate::text::{base_name, count};

/// A runtime that gets no GPU for one of these reasons has tried its usual extras too.
const PLAIN_REASONS: &[Code] =
    &[Code::DeviceMissing, Code::DeviceAccessDenied, Code::DeviceHidden, Code::DriverMismatch];

pub struct Fault<'a> {
    pub severity: Severity,
    /// The attempt that tells most.
    pub attempt: Attempt<'a>,
    pub spellings: usize,
}

#[derive(PartialEq)]
enum Cure {
    Install,
    ExtendPath,
}

impl Fault<'_> {
    fn cure(&self) -> Option<Cure> {
        let failure = self.attempt.failure;
        let is_separate_package = self.attempt.missing_library().is_some_and(|library| !library.comes_with_driver());
        match failure.cause {
            _ if failure.name.contains('/') || !is_separate_package => None,
            Cause::Absent => Some(Cure::Install),
            Cause::OffPath { .. } => Some(Cure::ExtendPath),
            _ => None,
        }
    }

    fn shares_cure_with(&self, other: &Self) -> bool {
        self.attempt.vendor == other.attempt.vendor && self.cure().is_some() && self.cure() == other.cure()
    }
}

/// `faults` come gravest first.
pub fn findings(snapshot: &Snapshot, process: &Process, mut faults: Vec<Fault>) -> Vec<Finding> {
    let mut findings = Vec::new();
    while !faults.is_empty() {
        let first = faults.remove(0);
        let others: Vec<_> =
            faults.extract_if(.., |other| first.shares_cure_with(other)).map(|it| it.attempt).collect();
        findings.push(with_fix(describe(snapshot, &first, &others), process, &first.attempt, &others));
    }
    findings
}

fn describe(snapshot: &Snapshot, fault: &Fault, others: &[Attempt]) -> Finding {
    let Attempt { id, load, failure, vendor, caller } = fault.attempt;
    let title = match classify(fault.attempt.wanted()).library() {
        Some(library) if library.stem == fault.attempt.wanted() => library.title,
        _ => base_name(load.name()),
    };
    let what = match others.len() {
        0 => format!("{title} did not load"),
        1 => format!("{title} and one more GPU library did not load"),
        more => format!("{title} and {more} more GPU libraries did not load"),
    };
    let mut finding = Finding::new(fault.severity, failure::summary(&what, failure)).load(id, "").vendor(vendor);
    finding = finding.about(Subject::Name(failure.name.clone()));
    if !others.is_empty() {
        let names: Vec<_> = others.iter().map(|other| other.failure.name.as_str()).collect();
        finding = finding.detail(format!("for the same reason: {}", names.join(", ")));
    }
    for other in others {
        finding = finding.load(other.id, "").about(Subject::Name(other.failure.name.clone()));
    }
    if let Some(provider) = failure.cause.provider() {
        finding = finding.any_evidence(release_and_package(snapshot, &provider.found.file));
    }
    if caller.is_some() && failure.vendor().is_none() {
        finding = finding.caused_by(PLAIN_REASONS);
    }
    finding = failure::explain(finding, failure);
    if let Some(message) = &load.error {
        finding = finding.evidence(format!("the loader said: {message}"));
    }
    if fault.spellings > 1 {
        finding = finding.evidence(format!("the program tried {} of it", count(fault.spellings, "spelling")));
    }
    finding
}

/// Improves on the fix for the cause alone, where the request or the catalogue tells more.
fn with_fix(finding: Finding, process: &Process, attempt: &Attempt, others: &[Attempt]) -> Finding {
    let failure = attempt.failure;
    let failures: Vec<_> = [failure].into_iter().chain(others.iter().map(|other| other.failure)).collect();
    let is_asked_for_directly = failure.chain.is_empty();
    let has_a_package = !failure.name.contains('/') && attempt.missing_library().is_some();
    match &failure.cause {
        Cause::OnlyVersioned { path } if is_asked_for_directly => {
            finding.or_fix(Change::ask_for(attempt.id, base_name(path)))
        }
        Cause::PathSetTooLate { path } => finding.or_fix(Change::ask_for(attempt.id, path)),
        Cause::OtherVersion { path } if is_asked_for_directly && failure.name.ends_with(".so") => {
            finding.fix(format!("open {path} by that path; only development packages have {}", failure.name))
        }
        Cause::OffPath { .. } if !others.is_empty() => finding.fix(failure::extend_path(failures)),
        cause if cause.is_not_installed() && has_a_package => {
            let next = failure.needed_next.join(", ");
            let next = (!next.is_empty()).then(|| format!("after it, the same file needs {next}"));
            finding.any_evidence(next).fix(how_to_install(process, &failures))
        }
        _ => finding,
    }
}

fn how_to_install(process: &Process, failures: &[&Failure]) -> String {
    let mut missing = Vec::new();
    let mut wanted = Vec::new();
    for failure in failures {
        missing.extend([&failure.name].into_iter().chain(&failure.also_absent).map(String::as_str));
        wanted.extend([&failure.name].into_iter().chain(&failure.needed_next).map(String::as_str));
    }
    let loaded = process.mappings().filter_map(|mapping| mapping.found.file.soname.as_deref());
    install::how_to(&missing, install::cuda_release_of(wanted.into_iter().chain(loaded)))
}

pub fn missing_function(snapshot: &Snapshot, severity: Severity, mapping: &Mapping, symbol: &str) -> Finding {
    let path = &mapping.found.path;
    let name = base_name(path);
    let finding = Finding::new(severity, format!("{name} lacks {symbol}, which was looked up in it with dlsym"))
        .mapping(mapping, "")
        .about(Subject::Name(path.clone()))
        .any_evidence(release_and_package(snapshot, &mapping.found.file))
        .fix(format!("use a release of {name} that has {symbol}: the one that its caller was built for"));
    Finding { vendor: finding.vendor.or(classify(path).vendor()), ..finding }
}

/// Which release a library is of, and which package has it, as far as either is known.
fn release_and_package(snapshot: &Snapshot, file: &File) -> Option<String> {
    let path = &file.real_path;
    if let Some(wheel) = snapshot.software.wheel_of(path) {
        return Some(format!("{path} is from {wheel}"));
    }
    let library = file.library()?;
    let release = file.release().map_or(String::new(), |release| format!(" {release}"));
    let packages = library.where_to_get(file.soname.as_ref().unwrap_or(path), None);
    Some(format!("{path} is {}{release}; {packages}", library.title))
}
