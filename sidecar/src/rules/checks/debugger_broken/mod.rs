mod log;

use crate::rules::common::debugger::{asks_for_legacy_backend, has_legacy_backend, not_found};
use crate::rules::common::failure;
use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::{Debugger, Fault, Setup, Snapshot};
use crate::vendors::tracers::DEBUGGER_HOOK;
use crate::vendors::{Vendor, nvidia};

pub const RULE: Rule = Rule {
    layer: Layer::Debugger,
    page: include_str!("page.md"),
    checks: &[files, settings],
    messages: log::MESSAGES,
    explains: &[],
};

fn files(snapshot: &Snapshot) -> Vec<Outcome> {
    let judge = |vendor: Vendor| match snapshot.debugger(vendor) {
        Some(debugger) => Some(judge(debugger).map(|finding| finding.vendor(vendor).file(&debugger.path))),
        None => snapshot.uses(vendor).then(|| Outcome::not_checked(not_found(vendor))),
    };
    Vendor::ALL.into_iter().filter_map(judge).collect()
}

fn judge(debugger: &Debugger) -> Outcome {
    let (name, own_path) = (debugger.vendor.debugger(), &debugger.path);
    let reinstall = format!("reinstall {name}");
    let finding = match &debugger.fault {
        None if debugger.program.is_none() => {
            return Outcome::not_checked(format!("{own_path} is only {name}'s library"));
        }
        None => return Outcome::Pass,
        Some(_) if debugger.dbgapi_failure().is_some() => return Outcome::Pass,
        Some(Fault::Opaque) => {
            return Outcome::not_checked(format!(
                "{own_path} is a script that only a shell can follow; try gpuwhy probe"
            ));
        }
        Some(Fault::DanglingLink { path, target }) => {
            Finding::error(format!("{name} cannot start: {path} is a dangling link to {target}")).fix(reinstall)
        }
        Some(Fault::TargetGone { script, target }) => {
            Finding::error(format!("{name} cannot start: the script {script} runs {target}, which is gone"))
                .fix(reinstall)
        }
        Some(Fault::CannotRun { path, why }) => {
            Finding::error(format!("{name} cannot start: {path} {why}")).fix(reinstall)
        }
        Some(Fault::WillNotLoad(why)) => failure::explain(Finding::error(format!("{name} cannot start")), why),
        Some(Fault::PlainGdb) => {
            Finding::error(format!("{own_path} is not {name}: it has no support for {} GPUs", debugger.vendor.name()))
                .evidence(
                    debugger
                        .vendor
                        .pick("it does not load librocm-dbgapi", "it does not know the CUDA driver's symbols"),
                )
                .fix(format!("install the vendor's {name}, and put it first on PATH"))
        }
    };
    finding.into()
}

fn settings(snapshot: &Snapshot) -> Vec<Outcome> {
    let faults = |setup: &Setup| [missing_injection(setup), missing_legacy_backend(snapshot, setup)];
    let findings = snapshot.setups_of(Vendor::Nvidia).flat_map(faults).flatten();
    findings.map(|finding| finding.vendor(Vendor::Nvidia).into()).collect()
}

fn missing_injection(setup: &Setup) -> Option<Finding> {
    let variable = DEBUGGER_HOOK.variable;
    let why = setup.injections.iter().find(|it| it.variable == variable)?.lookup.as_ref()?.as_ref().err()?;
    let finding = Finding::error(format!("cuda-gdb fails on the library that {variable} names"));
    Some(failure::explain(finding, why).fix(format!("unset {variable}, or correct it")))
}

fn missing_legacy_backend(snapshot: &Snapshot, setup: &Setup) -> Option<Finding> {
    let variable = nvidia::LEGACY_VARIABLE;
    (asks_for_legacy_backend(setup) && !has_legacy_backend(snapshot, setup)).then(|| {
        Finding::error(format!("{variable}=1 asks for a back end that CUDA 13 has dropped, and cuda-gdb hangs"))
            .fix(format!("unset {variable}"))
    })
}
