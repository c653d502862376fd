use crate::catalogue::Vendor;
use crate::catalogue::amd::{self, BadOverride};
use crate::catalogue::masks::{self, MaskParser, Refusal, Step};
use crate::rules::common::debugger::got_gpu;
use crate::rules::common::host::each_setup;
use crate::rules::{Change, Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::{Setup, Snapshot};
use crate::text::count;

pub const RULE: Rule =
    Rule { layer: Layer::Host, page: include_str!("device_hidden.md"), checks: &[by_masks, by_override], causes: &[] };

fn by_masks(snapshot: &Snapshot) -> Vec<Outcome> {
    let in_use = vendors_in_use(snapshot);
    each_setup(snapshot, &Vendor::ALL, |host, setup| {
        let steps = host.mask_steps(setup, snapshot.process_of(setup));
        // HIP's mask hides GPUs that ROCr, below it, does hold.
        let ends_at_hip = steps.last().is_some_and(|step| matches!(step.reader, MaskParser::Hip(_)));
        if got_gpu(snapshot, setup) && !ends_at_hip {
            return Outcome::Pass;
        }
        let outcome = judge(&steps);
        if in_use.contains(&setup.vendor) { outcome.map(as_intended) } else { outcome }
    })
}

/// Those of which some process got a GPU that no mask hides from it.
fn vendors_in_use(snapshot: &Snapshot) -> Vec<Vendor> {
    let Some(host) = &snapshot.host else { return Vec::new() };
    let has_a_gpu = |setup: &Setup| {
        got_gpu(snapshot, setup)
            && host.mask_steps(setup, snapshot.process_of(setup)).last().is_none_or(|step| !step.left.is_empty())
    };
    Vendor::ALL.into_iter().filter(|vendor| snapshot.setups_of(*vendor).any(has_a_gpu)).collect()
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
    let is_early_hip =
        matches!(last.reader, MaskParser::Hip(Some(release)) if release < masks::FIRST_HIP_WITH_EMPTY_MASK);
    let severity = if is_early_hip && last.value.is_empty() { Severity::Warning } else { Severity::Error };
    let fix = match steps {
        [first, _] => format!("unset {variable}: it counts from 0 among the GPUs that {} leaves", first.variable),
        _ => format!("unset {variable}, or give it the index of a GPU, counted from 0"),
    };
    Finding::new(severity, format!("{variable} hides every GPU"))
        .any_evidence(steps.iter().map(effect))
        .evidence(grammar(last))
        .fix(Change::unset(variable))
        .or_fix(fix)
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
        (_, MaskParser::Rocr) => "ROCr stops at the first entry that is no index, and begins the UUID of no single GPU",
        (_, MaskParser::Hip(_)) => "HIP stops at the first entry that is no plain decimal index, or UUID in lower case",
        (_, MaskParser::Cuda) => "CUDA stops at the first entry that is no index, and begins the UUID of no GPU",
    }
}

fn by_override(snapshot: &Snapshot) -> Vec<Outcome> {
    let findings = snapshot.setups_of(Vendor::Amd).filter_map(|setup| bad_override(snapshot, setup));
    findings.map(Outcome::from).collect()
}

/// A value that is no version spoils the start. One that names no target loses only the GPUs that it applies to.
fn fatal_override<'a>(snapshot: &Snapshot, setup: &'a Setup) -> Option<(&'a str, &'a str)> {
    let mut of_each_gpu = Vec::new();
    if let Some(host) = &snapshot.host {
        of_each_gpu.extend(host.amd_gpus_in_reach().iter().map(|gpu| host.amd_override(gpu, setup)));
    }
    if of_each_gpu.is_empty() {
        return Some((amd::OVERRIDE_VARIABLE, setup.env.get(amd::OVERRIDE_VARIABLE)?));
    }
    let fault = |setting: &Option<(&str, &str)>| amd::bad_override(setting.as_ref()?.1);
    if of_each_gpu.iter().all(|setting| fault(setting).is_some()) {
        return of_each_gpu[0];
    }
    of_each_gpu.into_iter().find(|setting| fault(setting) == Some(BadOverride::NoVersion))?
}

fn bad_override(snapshot: &Snapshot, setup: &Setup) -> Option<Finding> {
    let (variable, value) = fatal_override(snapshot, setup)?;
    let why = match amd::bad_override(value)? {
        BadOverride::NoVersion => "is not three numbers, which makes hsa_init fail".to_owned(),
        BadOverride::NoSuchTarget(target) => format!("names {target}, and there is no such target"),
    };
    let finding = Finding::error(format!("{variable} leaves the HSA runtime with no GPU"))
        .evidence(format!("{variable}=\"{value}\" {why}"))
        .fix(Change::unset(variable))
        .or_fix(format!("give {variable} a version: gfx90a is 9.0.10, and gfx1030 is 10.3.0"));
    Some(finding.variable(variable).vendor(Vendor::Amd))
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::DeviceHidden;
    use crate::rules::testing::{Answer, ERROR, NOTE, WARNING, answer, env, healthy, library, node};
    use crate::snapshot::start::StartResult;
    use crate::snapshot::{Access, DeviceNode, LoadId, ProcessId, Setup};

    fn with(vendor: Vendor, variable: &str, value: &str) -> Answer {
        let mut snapshot = healthy(vendor);
        snapshot.setups[0].env = env(&[(variable, value)]);
        answer(DeviceHidden, &snapshot)
    }

    #[test]
    fn one_mask_hides_all_from_one_vendor_and_not_from_the_other() {
        assert_eq!(with(Vendor::Amd, "ROCR_VISIBLE_DEVICES", "0x"), ERROR);
        assert_eq!(with(Vendor::Nvidia, "CUDA_VISIBLE_DEVICES", "0x"), Answer::Passed);
        assert_eq!(with(Vendor::Amd, "ROCR_VISIBLE_DEVICES", "0,0"), Answer::Passed);
        assert_eq!(with(Vendor::Nvidia, "CUDA_VISIBLE_DEVICES", "0,0"), ERROR);
    }

    #[test]
    fn hips_mask_counts_only_in_a_program_that_has_hip() {
        let with_hip = |file: Option<&str>| {
            let mut snapshot = healthy(Vendor::Amd);
            snapshot.setups[0].env = env(&[("HIP_VISIBLE_DEVICES", "")]);
            if let Some(file) = file {
                snapshot.processes[0].opens(file, library(file));
            }
            answer(DeviceHidden, &snapshot)
        };
        assert_eq!(with_hip(None), Answer::Passed);
        assert_eq!(with_hip(Some("/usr/lib/libamdhip64.so.6.2.41133")), ERROR);
        assert_eq!(with_hip(Some("/usr/lib/libamdhip64.so.5.2.21153")), WARNING);
    }

    #[test]
    fn an_override_has_to_be_the_version_of_a_target() {
        for value in ["gfx90a", "", "9.0", "9.9.9"] {
            assert_eq!(with(Vendor::Amd, "HSA_OVERRIDE_GFX_VERSION", value), ERROR, "{value}");
        }
        assert_eq!(with(Vendor::Amd, "HSA_OVERRIDE_GFX_VERSION", "9.0.10"), Answer::Passed);
    }

    #[test]
    fn cuda_does_not_count_the_gpus_of_other_jobs() {
        for (access, expected) in [(Access::DeniedByPolicy, ERROR), (Access::Granted, Answer::Passed)] {
            let mut snapshot = healthy(Vendor::Nvidia);
            snapshot.setups[0].env = env(&[("CUDA_VISIBLE_DEVICES", "1")]);
            snapshot.host.as_mut().unwrap().nvidia.gpu_nodes.push(DeviceNode { access, ..node("/dev/nvidia1") });
            assert_eq!(answer(DeviceHidden, &snapshot), expected);
        }
    }

    #[test]
    fn a_masked_worker_is_a_note_once_its_parent_has_a_gpu() {
        for (result, expected) in [(StartResult::Held, NOTE), (StartResult::Failed, ERROR)] {
            let mut snapshot = healthy(Vendor::Nvidia);
            let mask = env(&[("CUDA_VISIBLE_DEVICES", "")]);
            snapshot.processes.push(snapshot.processes[0].clone());
            snapshot.setups.push(Setup { process: Some(ProcessId(1)), env: mask, ..snapshot.setups[0].clone() });
            snapshot.processes[0].starts = None;
            snapshot.processes[0].starts_runtime(Vendor::Nvidia, LoadId(0), result);
            snapshot.processes[0].start_context.unmeasured = None;
            assert_eq!(answer(DeviceHidden, &snapshot), expected);
        }
    }
}
