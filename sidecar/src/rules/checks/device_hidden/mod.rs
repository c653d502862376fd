#[cfg(test)]
mod tests;

use crate::rules::common::debugger::got_gpu;
use crate::rules::common::host::each_setup;
use crate::rules::{Code, Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::{Host, Setup, Snapshot};
use crate::text::count;
use crate::vendors::Vendor;
use crate::vendors::amd::{self, BadOverride};
use crate::vendors::masks::{self, Reader, Refusal, Step};

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("page.md"),
    checks: &[by_masks, by_override],
    messages: &[],
    explains: &[Code::DeviceMissing, Code::RuntimeStartFailed],
};

fn by_masks(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &Vendor::ALL, |host, setup| {
        let steps = host.mask_steps(setup, snapshot.process_of(setup));
        // HIP's mask hides GPUs that ROCr, below it, does hold.
        let ends_at_hip = steps.last().is_some_and(|step| matches!(step.reader, Reader::Hip(_)));
        if got_gpu(snapshot, setup) && !ends_at_hip {
            return Outcome::Pass;
        }
        let outcome = judge(&steps);
        if another_process_has_a_gpu(snapshot, host, setup) { outcome.map(as_intended) } else { outcome }
    })
}

fn another_process_has_a_gpu(snapshot: &Snapshot, host: &Host, setup: &Setup) -> bool {
    let mut others = snapshot.setups_of(setup.vendor).filter(|other| other.process != setup.process);
    others.any(|other| {
        let steps = host.mask_steps(other, snapshot.process_of(other));
        got_gpu(snapshot, other) && steps.last().is_none_or(|step| !step.left.is_empty())
    })
}

fn as_intended(finding: Finding) -> Finding {
    Finding { severity: Severity::Note, ..finding }.evidence("another process got a GPU, so this may be on purpose")
}

fn judge(steps: &[Step]) -> Outcome {
    let Some(last) = steps.last().filter(|step| step.left.is_empty()) else { return Outcome::Pass };
    let variable = last.variable;
    if last.offered == 0 && !last.reader.leaves_none_anywhere(last.value) {
        return Outcome::not_checked(format!("no GPU is known to hold {variable} against"));
    }
    let is_early_hip = matches!(last.reader, Reader::Hip(Some(release)) if release < masks::FIRST_HIP_WITH_EMPTY_MASK);
    let severity = if is_early_hip && last.value.is_empty() { Severity::Warning } else { Severity::Error };
    let fix = match steps {
        [first, _] => format!("unset {variable}: it counts from 0 among the GPUs that {} leaves", first.variable),
        _ => format!("unset {variable}, or give it the index of a GPU, counted from 0"),
    };
    Finding::new(severity, format!("{variable} hides every GPU"))
        .any_evidence(steps.iter().map(effect))
        .evidence(grammar(last))
        .fix(fix)
        .variable(variable)
        .into()
}

fn effect(step: &Step) -> String {
    format!("{}=\"{}\" leaves {} of {}", step.variable, step.value, step.left.len(), count(step.offered, "GPU"))
}

fn grammar(step: &Step) -> &'static str {
    match (step.refusal, step.reader) {
        (Some(Refusal::EmptyEntry), _) => "an empty entry makes hsa_init fail",
        (Some(Refusal::RepeatedEntry), _) => "a GPU that is named twice makes cuInit fail",
        _ if step.value.is_empty() => "an empty mask is not the same as none",
        (_, Reader::Rocr) => "ROCr stops at the first entry that is no index, and begins the UUID of no single GPU",
        (_, Reader::Hip(_)) => "HIP stops at the first entry that is no plain decimal index, or UUID in lower case",
        (_, Reader::Cuda) => "CUDA stops at the first entry that is no index, and begins the UUID of no GPU",
    }
}

fn by_override(snapshot: &Snapshot) -> Vec<Outcome> {
    snapshot.setups_of(Vendor::Amd).filter_map(bad_override).map(Outcome::from).collect()
}

fn bad_override(setup: &Setup) -> Option<Finding> {
    let variable = amd::OVERRIDE_VARIABLE;
    let value = setup.env.get(variable)?;
    let why = match amd::bad_override(value)? {
        BadOverride::NoVersion => "is not three numbers, which makes hsa_init fail".to_owned(),
        BadOverride::NoSuchTarget(target) => format!("names {target}, and there is no such target"),
    };
    let finding = Finding::error(format!("{variable} leaves the HSA runtime with no GPU"))
        .evidence(format!("{variable}=\"{value}\" {why}"))
        .fix(format!("unset {variable}, or give it a version: gfx90a is 9.0.10, and gfx1030 is 10.3.0"));
    Some(finding.variable(variable).vendor(Vendor::Amd))
}
