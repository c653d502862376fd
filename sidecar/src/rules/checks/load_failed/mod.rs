mod log;
mod package;

use crate::rules::Code;
use crate::rules::common::failure;
use crate::rules::common::process::each_program;
use crate::rules::{Finding, Layer, Outcome, Remedy, Rule, Severity};
use crate::snapshot::LoadId;
use crate::snapshot::{Basis, Cause, Ending, Failure, Load, Lookup, Process, Snapshot};
use crate::text::{base_name, count};
use crate::vendors::families::stem;
use crate::vendors::{Family, Vendor};

pub const RULE: Rule = Rule {
    layer: Layer::Loader,
    page: include_str!("page.md"),
    checks: &[in_programs, of_the_driver, package::check],
    messages: log::MESSAGES,
    explains: &[Code::MixedInstalls, Code::UnversionedName, Code::RuntimeInChild],
};

#[derive(Clone, Copy)]
struct Attempt<'a> {
    index: LoadId,
    load: &'a Load,
    failure: &'a Failure,
}

fn in_programs(snapshot: &Snapshot) -> Vec<Outcome> {
    let working: Vec<Family> = snapshot.programs().flat_map(Process::runtimes).collect();
    // Only the first process's status is known, and launchers pass their child's on.
    let ends_as_the_loader_does = snapshot.programs().any(|process| process.ending == Ending::Status(127));
    each_program(snapshot, |process| {
        let failed = process.numbered_loads();
        let failed =
            failed.filter_map(|(index, load)| Some(Attempt { index, load, failure: load.failure.as_deref()? }));
        let attempts: Vec<_> = failed.collect();
        let mut findings: Vec<_> =
            attempts.iter().filter(|it| killed(process, it)).map(|it| fatal(process, it)).collect();
        if findings.is_empty() {
            findings = by_family(process, &attempts, &working);
        }
        findings.extend(process.unbound.as_ref().map(|unbound| {
            let name = process.name();
            let finding = match ends_as_the_loader_does {
                true => Finding::error(format!("{name} died at its first call of a missing function")),
                false => {
                    Finding::warning(format!("{name} ended abruptly, and would die if it called a missing function"))
                }
            };
            failure::explain(finding, unbound)
        }));
        match process.basis {
            _ if !findings.is_empty() => Outcome::all(findings),
            _ if !process.asks_for_gpu() => Vec::new(),
            Basis::LinkMap | Basis::Maps => {
                vec![Outcome::not_checked("only a trace shows failed loads; use gpuwhy run")]
            }
            _ => match process.loads.iter().find(|it| it.ok.is_none() && it.failure.is_none() && it.family().is_some())
            {
                Some(open) => {
                    vec![Outcome::not_checked(format!("the outcome of opening {} was not seen", open.requested))]
                }
                None => vec![Outcome::Pass],
            },
        }
    })
}

/// Mapping a file that is cut short raises `SIGBUS` inside the loader.
fn killed(process: &Process, attempt: &Attempt) -> bool {
    let in_mapping = attempt.load.ok.is_none() && matches!(attempt.failure.cause, Cause::Unusable { .. });
    process.basis == Basis::Predicted || (in_mapping && process.ending == Ending::Signal(libc::SIGBUS))
}

fn fatal(process: &Process, attempt: &Attempt) -> Finding {
    let finding = Finding::error(format!("{} died in the loader", process.name())).load(attempt.index, "");
    let predicted = (process.basis == Basis::Predicted).then_some("predicted from the files: the shim had not started");
    let vendor = attempt.failure.family.map(Family::vendor);
    Finding { vendor, ..failure::explain(finding, attempt.failure) }.any_evidence(predicted.map(str::to_owned))
}

/// Programs try several spellings of one library, so all of a family's attempts make one finding.
fn by_family(process: &Process, attempts: &[Attempt], working: &[Family]) -> Vec<Finding> {
    let mut families: Vec<Family> = attempts.iter().filter_map(|attempt| attempt.load.family()).collect();
    families.sort_unstable();
    families.dedup();
    // A missing back end is the debugger's fault to have.
    families.retain(|family| *family != Family::CudaBackend);
    let probes_every_vendor = Vendor::ALL.iter().all(|it| families.iter().any(|f| f.is_runtime() && f.vendor() == *it));
    let finding = |family: &Family| {
        let own = attempts.iter().filter(|it| it.load.family() == Some(*family) && !recovered(process, it, *family));
        let own: Vec<_> = own.collect();
        let telling =
            own.iter().min_by_key(|it| (is_not_installed(it, *family), it.failure.cause == Cause::Unexplained))?;
        let severity = match is_not_installed(telling, *family) {
            true if probes_every_vendor && !process.has_failed() => return None,
            true => severity_of_absence(telling, *family, working)?,
            false => severity_of_miss(process, *family, working),
        };
        let tries = (own.len() > 1).then(|| format!("the program tried {} of it", count(own.len(), "spelling")));
        Some(describe(severity, telling, *family).any_evidence(tries))
    };
    families.iter().filter_map(finding).collect()
}

/// Whether the request was for the GPU library itself, and not for something that needs it.
fn is_direct(attempt: &Attempt, family: Family) -> bool {
    attempt.failure.chain.first().is_none_or(|first| Family::named(first) == Some(family))
}

fn recovered(process: &Process, attempt: &Attempt, family: Family) -> bool {
    let serves = |load: &Load| match is_direct(attempt, family) {
        true => load.family() == Some(family),
        false => stem(load.name()) == stem(attempt.load.name()),
    };
    process.loads.iter().any(|load| load.ok == Some(true) && serves(load))
}

fn is_not_installed(attempt: &Attempt, family: Family) -> bool {
    let Attempt { load, failure, .. } = attempt;
    let said_so =
        failure.cause == Cause::Unexplained && load.error.as_ref().is_some_and(|it| it.contains("No such file"));
    (failure.cause.is_not_installed() || said_so) && Family::named(&failure.name) == Some(family)
}

fn severity_of_absence(attempt: &Attempt, family: Family, working: &[Family]) -> Option<Severity> {
    let vendor = family.vendor();
    if !family.is_runtime() || working.iter().any(|other| other.vendor() != vendor) {
        None
    } else if family != vendor.runtime() && working.contains(&vendor.runtime()) {
        (!is_direct(attempt, family)).then_some(Severity::Warning)
    } else {
        Some(Severity::Error)
    }
}

fn severity_of_miss(process: &Process, family: Family, working: &[Family]) -> Severity {
    let does_without =
        working.iter().any(|it| it.vendor() != family.vendor() || (*it == it.vendor().runtime() && *it != family));
    if family.is_runtime() && (!does_without || process.has_failed()) { Severity::Error } else { Severity::Warning }
}

fn describe(severity: Severity, attempt: &Attempt, family: Family) -> Finding {
    let Attempt { index, load, failure } = *attempt;
    let subject = match is_direct(attempt, family) {
        true => format!("the {}", family.title()),
        false => base_name(load.name()).to_owned(),
    };
    let finding = Finding::new(severity, format!("{subject} did not load")).load(index, "").vendor(family.vendor());
    let finding = failure::explain(finding, failure)
        .any_evidence(load.error.iter().map(|message| format!("the loader said: {message}")));
    match &failure.cause {
        Cause::OnlyVersioned { path } if failure.chain.is_empty() => {
            finding.remedy(index, Remedy::AskFor(base_name(path).to_owned()))
        }
        Cause::PathSetTooLate { path } => finding.remedy(index, Remedy::AskFor(path.clone())),
        _ => finding,
    }
}

/// What any program would get, for `doctor`. With no GPU, a driver that is not installed is no news.
fn of_the_driver(snapshot: &Snapshot) -> Vec<Outcome> {
    let has_gpu = snapshot.host.as_ref().is_some_and(|host| host.has_hardware(Vendor::Nvidia));
    let setups = snapshot.setups.iter().filter(|setup| setup.process.is_none());
    let judge = |lookup: &Lookup| match lookup {
        Ok(_) => Some(Outcome::Pass),
        Err(failure) if has_gpu || !failure.cause.is_not_found() => {
            let finding = Finding::error("programs cannot load the CUDA driver").vendor(Vendor::Nvidia);
            Some(failure::explain(finding, failure).into())
        }
        Err(_) => None,
    };
    setups.filter_map(|setup| judge(setup.helper_driver.as_ref()?)).collect()
}
