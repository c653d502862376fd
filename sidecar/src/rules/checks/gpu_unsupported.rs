use crate::catalogue::masks::overrides;
use crate::catalogue::{Family, Vendor, nvidia, targets};
use crate::rules::common::layers::{Knowledge, Part, Stack, Tier, release_name};
use crate::rules::{Change, Finding, Layer, Outcome, Rule, Severity, Subject};
use crate::snapshot::gpus::Device;
use crate::snapshot::start::{GpuUse, StartResult};
use crate::snapshot::{Process, Setup, Snapshot};

pub const RULE: Rule =
    Rule { layer: Layer::Host, page: include_str!("gpu_unsupported.md"), checks: &[check], causes: &[] };

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let has_program_failed = snapshot.program_failed();
    let mut outcomes = Vec::new();
    for setup in &snapshot.setups {
        let gpus = snapshot.gpus(setup);
        if gpus.is_empty() {
            continue;
        }
        let stack = Stack::of(snapshot, setup);
        for gpu in gpus.iter().filter(|gpu| gpu.hidden_by.is_none()) {
            let process = snapshot.process_of(setup);
            let outcome = judge(&Case { setup, process, stack: &stack, gpus: &gpus, gpu, has_program_failed });
            outcomes.push(outcome.map(|finding| Finding { process: setup.process, ..finding.vendor(setup.vendor) }));
        }
    }
    outcomes
}

/// One GPU of one program.
struct Case<'a> {
    setup: &'a Setup,
    process: Option<&'a Process>,
    stack: &'a Stack<'a>,
    gpus: &'a [Device],
    gpu: &'a Device,
    has_program_failed: bool,
}

/// The lowest layer that refuses is the one to name.
fn judge(case: &Case) -> Outcome {
    let Some(target) = case.gpu.architecture() else {
        return Outcome::not_checked(format!("the architecture of the {} GPU is not known", case.setup.vendor.name()));
    };
    let mut outcome = Outcome::Pass;
    for part in case.stack.parts.iter().filter(|part| part.tier <= Tier::Compiler) {
        match case.stack.knows(part, target) {
            Some(false) => {
                if let Some(severity) = severity(case, part, target) {
                    return finding(case, part, target, severity).into();
                }
            }
            None if part.tier < Tier::Compiler => {
                outcome = Outcome::not_checked(format!("whether this {} knows {target} is not known", part.name));
            }
            _ => {}
        }
    }
    outcome
}

/// `None` where the refusal does no harm, or the run contradicts it.
fn severity(case: &Case, part: &Part, target: &str) -> Option<Severity> {
    let Case { setup, process, gpus, gpu, .. } = *case;
    let gpu_use = process.map(|process| process.gpu_use_of(setup.vendor));
    let are_others_known = gpus.iter().any(|other| {
        other.index.is_some() && other.target.as_ref().is_some_and(|other| case.stack.knows(part, other) != Some(false))
    });
    if part.tier == Tier::Driver || setup.vendor == Vendor::Amd {
        // An override that names no target at all is `device-hidden`.
        let is_invented = gpu.overridden.is_some() && targets::architecture(target).is_none();
        let of_hip = process.and_then(|process| process.start_context.hip_start);
        let has_hip_taken_it = of_hip.is_some_and(|(_, result)| result == StartResult::Held);
        let is_unused_hip = part.tier == Tier::Runtime
            && gpu_use == Some(GpuUse::Held)
            && process.is_some_and(|process| !process.has_failed())
            && of_hip.is_none();
        return match gpu_use {
            _ if is_invented => None,
            _ if are_others_known || is_unused_hip => Some(Severity::Note),
            Some(GpuUse::Held) if part.tier == Tier::Driver || has_hip_taken_it => None,
            _ => Some(Severity::Error),
        };
    }
    let is_failed_compiler = case.stack.is_failed_compiler(part);
    if !is_failed_compiler && !is_dropped(part, target) {
        return None;
    }
    // A program that brings its own code needs no compiler, and the CUDA runtime still serves it.
    let has_code = case.stack.code().any(|(code, _)| case.stack.knows(code, target) == Some(true));
    Some(match process {
        _ if are_others_known && gpu.index != Some(0) => Severity::Note,
        None => Severity::Warning,
        Some(_) if is_failed_compiler && case.has_program_failed => Severity::Error,
        Some(_) if is_failed_compiler => Severity::Warning,
        Some(process) if process.has_failed() && !has_code => Severity::Error,
        Some(_) => Severity::Note,
    })
}

fn is_dropped(part: &Part, target: &str) -> bool {
    let dropped = targets::architecture(target).and_then(|row| row.releases?.dropped);
    match (&part.knowledge, dropped) {
        (Knowledge::Releases(releases), Some(dropped)) => *releases.start() >= dropped,
        (Knowledge::UntilDropped(_), Some(_)) => true,
        _ => false,
    }
}

fn finding(case: &Case, part: &Part, target: &str, severity: Severity) -> Finding {
    let layer = match &part.release {
        Some(release) => format!("{} ({release})", part.name),
        None => part.name.to_owned(),
    };
    let article = if case.stack.is_failed_compiler(part) { "" } else { "the " };
    let row = targets::architecture(target);
    let facts = [case.gpu.name.as_deref(), row.map(|row| row.generation).filter(|it| !it.is_empty())];
    let facts = Vec::from_iter(facts.into_iter().flatten());
    let gpu = if facts.is_empty() { target.to_owned() } else { format!("{target} ({})", facts.join(", ")) };
    let mut finding = Finding::new(severity, format!("{article}{layer} does not know {gpu}"))
        .evidence(consequence(case, part, target))
        .about(Subject::Name(target.to_owned()));
    if let Some(path) = part.path {
        finding = finding.file(path);
    }
    if let Some(overridden) = &case.gpu.overridden {
        let real = overridden.real_target.as_deref().unwrap_or("the GPU");
        finding = finding.evidence(format!("{} presents {real} as {target}", overridden.variable));
        if case.stack.knows(part, real) == Some(true) {
            return finding.variable(&overridden.variable).fix(Change::unset(&overridden.variable));
        }
    }
    finding.fix(other_release(case, part, target)).any_evidence(override_hint(case, target))
}

fn consequence(case: &Case, part: &Part, target: &str) -> String {
    let path = part.path.unwrap_or(part.name);
    match case.gpu.refused_by {
        Some(Family::Hip) => {
            format!("{path} has no {target} among its GPUs, and leaves out this one, which ROCr holds")
        }
        Some(_) => format!("{path} has no {target} among its GPUs, and passes over this one without a word"),
        None if part.tier == Tier::Driver => format!("{path} cannot drive that GPU"),
        None if case.stack.is_failed_compiler(part) => format!("{path} cannot compile for {target}, and it failed"),
        None => format!("{path} is from a release that compiles no code for {target}"),
    }
}

fn other_release(case: &Case, part: &Part, target: &str) -> String {
    let vendor = case.setup.vendor;
    let Some(support) = targets::architecture(target).and_then(|row| row.releases) else {
        return format!("use a release of {} that supports {target}", part.name);
    };
    if part.tier == Tier::Driver && vendor == Vendor::Nvidia {
        let branches = nvidia::branches_for(support);
        return match support.dropped {
            Some(_) => format!("install a driver of branch {} or earlier", branches.end()),
            None => format!("install driver {} or later", branches.start()),
        };
    }
    let since = release_name(vendor, &(support.since..=(u32::MAX, 0)));
    match support.dropped {
        Some((major, _)) if vendor == Vendor::Nvidia => {
            format!("use packages built for CUDA {}: CUDA {major} dropped this GPU", major - 1)
        }
        Some((major, minor)) => format!("use a ROCm before {major}.{minor}, which dropped this GPU"),
        None => format!("use {since}"),
    }
}

fn override_hint(case: &Case, target: &str) -> Option<String> {
    let other = case.stack.stand_in_for(target, &[])?;
    let setting = format!("{}={}", case.gpu.own_override.as_ref()?, overrides::value(other)?);
    Some(format!("{setting} presents it as {other}, which this release knows; that often works, and is not supported"))
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::GpuUnsupported;
    use crate::rules::testing::{Answer, ERROR, HSA, NOTE, answer, env, finding, healthy, library};
    use crate::snapshot::device_code::DeviceCode;
    use crate::snapshot::{Ending, Snapshot};

    fn on_mi210(known_to_rocr: &[&str]) -> Snapshot {
        let names = known_to_rocr.iter().map(|name| (*name).to_owned()).collect();
        let code = DeviceCode { runtimes: [(HSA.to_owned(), names)].into(), ..DeviceCode::default() };
        Snapshot { device_code: Some(code), ..healthy(Vendor::Amd) }
    }

    #[test]
    fn rocr_has_to_name_the_gpu_or_what_an_override_makes_of_it() {
        assert_eq!(answer(GpuUnsupported, &on_mi210(&["gfx90a"])), Answer::Passed);
        assert_eq!(answer(GpuUnsupported, &on_mi210(&["gfx908"])), ERROR);
        assert_eq!(answer(GpuUnsupported, &healthy(Vendor::Amd)), Answer::NotChecked);
        let mut overridden = on_mi210(&["gfx90a"]);
        overridden.setups[0].env = env(&[("HSA_OVERRIDE_GFX_VERSION_1", "9.5.0")]);
        assert!(finding(GpuUnsupported, &overridden).unwrap().fix.contains("unset HSA_OVERRIDE_GFX_VERSION_1"));
    }

    #[test]
    fn a_cuda_that_dropped_the_gpu_is_an_error_only_if_the_program_failed() {
        let with = |nvrtc: &str, architecture, ending| {
            let mut run = healthy(Vendor::Nvidia);
            run.host.as_mut().unwrap().nvidia.architectures = Some(vec![architecture]);
            run.processes[0].opens(nvrtc, library(nvrtc));
            run.processes[0].ending = ending;
            answer(GpuUnsupported, &run)
        };
        assert_eq!(with("/usr/lib/libnvrtc.so.13", (7, 0), Ending::Status(1)), ERROR);
        assert_eq!(with("/usr/lib/libnvrtc.so.13", (7, 0), Ending::Status(0)), NOTE);
        assert_eq!(with("/usr/lib/libnvrtc.so.12", (7, 0), Ending::Status(1)), Answer::Passed);
        assert_eq!(with("/usr/lib/libnvrtc.so.12.4.127", (12, 0), Ending::Status(1)), Answer::Passed);
        assert_eq!(with("/usr/lib/libnvrtc.so.13", (14, 0), Ending::Status(1)), Answer::NotChecked);
    }
}
