use crate::catalogue::tracers::DEBUGGER_HOOK;
use crate::catalogue::{Vendor, nvidia};
use crate::rules::common::debugger::{asks_for_legacy_backend, has_legacy_backend, not_found, offer_alternative};
use crate::rules::common::failure;
use crate::rules::{Change, Finding, Layer, Outcome, Rule};
use crate::snapshot::{Debugger, Fault, Setup, Snapshot};

pub const RULE: Rule =
    Rule { layer: Layer::Debugger, page: include_str!("debugger_broken.md"), checks: &[files, settings], causes: &[] };

fn files(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for vendor in Vendor::ALL {
        if let Some(debugger) = snapshot.debugger(vendor) {
            let outcome = judge(debugger).map(|finding| offer_alternative(finding, snapshot, debugger));
            outcomes.push(outcome.map(|finding| finding.vendor(vendor).file(&debugger.path)));
        } else if snapshot.uses(vendor) {
            outcomes.push(Outcome::not_checked(not_found(vendor)));
        }
    }
    outcomes
}

fn judge(debugger: &Debugger) -> Outcome {
    let name = debugger.vendor.debugger();
    let own_path = &debugger.path;
    let cannot_start =
        |why: String| Finding::error(format!("{name} cannot start: {why}")).fix(format!("reinstall {name}"));
    match &debugger.fault {
        None if debugger.program.is_none() => Outcome::not_checked(format!("{own_path} is only {name}'s library")),
        None => Outcome::Pass,
        // That is `debugger-version-mismatch`.
        Some(_) if debugger.dbgapi_failure().is_some() => Outcome::Pass,
        Some(Fault::Opaque) => {
            Outcome::not_checked(format!("{own_path} is a script that only a shell can follow; try gpuwhy probe"))
        }
        Some(Fault::DanglingLink { path, target }) => {
            cannot_start(format!("{path} is a dangling link to {target}")).into()
        }
        Some(Fault::TargetGone { script, target }) => {
            cannot_start(format!("the script {script} runs {target}, which is gone")).into()
        }
        Some(Fault::CannotRun { path, why }) => cannot_start(format!("{path} {why}")).into(),
        Some(Fault::WillNotLoad(why)) => failure::error(&format!("{name} cannot start"), why).into(),
        Some(Fault::PlainGdb) => plain_gdb(debugger).into(),
    }
}

fn plain_gdb(Debugger { vendor, path, .. }: &Debugger) -> Finding {
    let name = vendor.debugger();
    Finding::error(format!("{path} is not {name}: it has no support for {} GPUs", vendor.name()))
        .evidence(vendor.facts().what_plain_gdb_lacks)
        .evidence("it can debug the host's code, and never stops in a kernel")
        .fix(format!("install the vendor's {name}, and use that"))
}

fn settings(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut findings = Vec::new();
    for setup in snapshot.setups_of(Vendor::Nvidia) {
        findings.extend(missing_injection(setup));
        findings.extend(missing_legacy_backend(snapshot, setup));
    }
    findings.into_iter().map(|finding| finding.vendor(Vendor::Nvidia).into()).collect()
}

fn missing_injection(setup: &Setup) -> Option<Finding> {
    let variable = DEBUGGER_HOOK.variable;
    let why = setup.injections.iter().find(|it| it.variable == variable)?.lookup.as_ref()?.as_ref().err()?;
    let finding = failure::error(&format!("cuda-gdb would fail on the library that {variable} names"), why);
    Some(finding.fix(Change::unset(variable)).variable(variable))
}

fn missing_legacy_backend(snapshot: &Snapshot, setup: &Setup) -> Option<Finding> {
    let variable = nvidia::LEGACY_VARIABLE;
    (asks_for_legacy_backend(setup) && !has_legacy_backend(snapshot, setup)).then(|| {
        Finding::error(format!("{variable}=1 asks for a back end that CUDA 13 has dropped, and cuda-gdb would hang"))
            .fix(Change::unset(variable))
            .variable(variable)
    })
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::DebuggerBroken;
    use crate::rules::testing::{Answer, ERROR, answer, env, healthy};
    use crate::snapshot::Fault;

    #[test]
    fn a_plain_gdb_is_a_fault_and_a_script_that_cannot_be_followed_is_not() {
        for (fault, expected) in
            [(Some(Fault::PlainGdb), ERROR), (Some(Fault::Opaque), Answer::NotChecked), (None, Answer::Passed)]
        {
            let mut snapshot = healthy(Vendor::Amd);
            snapshot.debuggers[0].fault = fault;
            assert_eq!(answer(DebuggerBroken, &snapshot), expected);
        }
    }

    #[test]
    fn the_legacy_back_end_went_with_cuda_13() {
        let mut snapshot = healthy(Vendor::Nvidia);
        snapshot.setups[0].env = env(&[("CUDBG_USE_LEGACY_DEBUGGER", "1")]);
        assert_eq!(answer(DebuggerBroken, &snapshot), ERROR);
        snapshot.debuggers[0].version = Some("12.9".to_owned());
        assert_eq!(answer(DebuggerBroken, &snapshot), Answer::Passed);
    }
}
