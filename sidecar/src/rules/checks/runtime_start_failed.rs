pub mod answer;
mod difference;

use std::collections::HashMap;

use nix::sys::signal::Signal;

use crate::catalogue::{Family, Vendor};
use crate::rules::common::host::failed_attempts;
use crate::rules::{Code, Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::start::{Answer, GpuUse, RuntimeStart, StartResult};
use crate::snapshot::{LoadId, Process, Setup, Snapshot};

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("runtime_start_failed.md"),
    checks: &[in_programs, on_machine],
    causes: &[
        Code::DeviceAccessDenied,
        Code::DeviceHidden,
        Code::DeviceMissing,
        Code::DriverMismatch,
        Code::GpuUnsupported,
        Code::RuntimeLoadedTwice,
    ],
};

/// One vendor's runtime in one process.
struct Case<'a> {
    snapshot: &'a Snapshot,
    process: &'a Process,
    setup: Option<&'a Setup>,
    vendor: Vendor,
    /// Whether any process of the program got a GPU of this vendor, and of any.
    has_own_holder: bool,
    has_any_holder: bool,
}

fn in_programs(snapshot: &Snapshot) -> Vec<Outcome> {
    let has_any_holder = snapshot.has_holder();
    let mut outcomes = Vec::new();
    for vendor in Vendor::ALL {
        let has_own_holder = snapshot.holders(vendor).next().is_some();
        let setups: HashMap<_, _> = snapshot.setups_of(vendor).map(|setup| (setup.process, setup)).collect();
        for (id, process) in snapshot.numbered_programs() {
            if process.copies_of(vendor.runtime()).next().is_some() {
                let setup = setups.get(&Some(id)).copied();
                let outcome = judge(&Case { snapshot, process, setup, vendor, has_own_holder, has_any_holder });
                outcomes.push(outcome.map(|finding| Finding { process: Some(id), ..finding.vendor(vendor) }));
            }
        }
    }
    outcomes
}

fn judge(case: &Case) -> Outcome {
    let Case { process, vendor, .. } = *case;
    let gpu_use = process.gpu_use_of(vendor);
    if gpu_use != GpuUse::Held
        && let Some(why) = process.why_start_is_unseen()
    {
        return foreseen(process, vendor).map_or_else(|| Outcome::not_checked(why), Outcome::from);
    }
    match process.starts_of(vendor).next_back() {
        Some(start) if start.result == StartResult::Failed => failed(case, start).into(),
        Some(start) if start.result == StartResult::Unfinished => {
            Outcome::not_checked(format!("the trace ends while the {} starts", vendor.runtime().title()))
        }
        None if vendor == Vendor::Amd && process.start_context.has_mute_runtime => {
            Outcome::not_checked("this HSA runtime reads no variables, so a start of it may go unseen")
        }
        _ => match process.hip_without_gpu(vendor) {
            Some((hip, StartResult::Failed)) => hip_failed(case, hip).into(),
            Some(_) => Outcome::not_checked("HIP was started, and was not seen to take a GPU or to give up"),
            None => crashed_fork(process, vendor).into(),
        },
    }
}

fn hip_failed(case: &Case, hip: LoadId) -> Finding {
    let severity = if case.has_any_holder { Severity::Note } else { Severity::Error };
    Finding::new(severity, "the HIP runtime was started and got no GPU, although ROCr has one")
        .evidence("HIP has a mask and a table of targets of its own, and takes no GPU without a working comgr")
        .fix("run it with AMD_LOG_LEVEL=1, and HIP says why; HIP, comgr and ROCr have to be of one release")
        .load(hip, "started")
        .caused_by(&[Code::LoadFailed, Code::MixedInstalls])
}

/// The finding names no file, so that it folds under any cause of its vendor.
fn failed(case: &Case, start: &RuntimeStart) -> Option<Finding> {
    // MPI and the like try every vendor's runtime, and go on with the one that has a GPU.
    if case.has_any_holder && !case.has_own_holder && !has_hardware(case) {
        return None;
    }
    // A forked child that only frees what it inherited makes the same first call as one that needs the GPU.
    if case.process.start_context.has_used_inherited_driver && !case.process.has_failed() {
        return None;
    }
    let answer = case.setup.and_then(|setup| setup.answer.as_ref());
    let difference = difference::of(case.process, start, answer);
    let is_never_meant = difference.as_ref().is_some_and(|difference| difference.is_certain);
    let is_held_elsewhere = case.has_any_holder && case.process.gpu_use_of(case.vendor) != GpuUse::Held;
    let severity = match (is_held_elsewhere, is_never_meant) {
        (true, false) => Severity::Note,
        _ => Severity::Error,
    };

    let what = format!("the {} was started and got no GPU", case.vendor.runtime().title());
    let asked = answer.map(|answer| answer::evidence(case.vendor, answer));
    let finding = match difference {
        Some(difference) => difference.finding(severity, &what),
        None if severity == Severity::Note => Finding::note(format!("{what}; the program got one elsewhere")),
        None => Finding::error(answer::summary(&what, case.vendor, answer)).fix(answer::fix(case.vendor, answer)),
    };
    let refusals = failed_attempts(case.process, case.vendor).into_iter();
    let refusals = refusals.map(|(path, errno)| format!("when it opened {path}, it got {errno}"));
    Some(finding.any_evidence(refusals).any_evidence(asked).load(start.copy, "started"))
}

fn has_hardware(case: &Case) -> bool {
    case.snapshot.host.as_ref().is_some_and(|host| host.has_hardware(case.vendor))
}

/// Where the result cannot be seen, one difference is enough to foresee it.
fn foreseen(process: &Process, vendor: Vendor) -> Option<Finding> {
    if vendor != Vendor::Nvidia {
        return None;
    }
    let driver = process.copy_in_use(Family::CudaDriver)?;
    let start = process.starts_of(vendor).next_back();
    let has_tried = start.map_or(process.has_failed(), |start| start.result != StartResult::Held);
    if !has_tried {
        return None;
    }
    let difference = difference::sanitizer(process)?;
    Some(difference.finding(Severity::Warning, "cuInit is likely to fail").load(driver.id, ""))
}

fn crashed_fork(process: &Process, vendor: Vendor) -> Option<Finding> {
    // A child forked after `hsa_init` inherits ROCr's pointers but not its GPU mappings, so it faults on first use.
    if vendor != Vendor::Amd {
        return None;
    }
    let &(pid, signal) = process.start_context.crashed_forks.first()?;
    let start = process.starts_of(vendor).next_back()?;
    let signal = Signal::try_from(signal).ok()?;
    let finding = Finding::warning(format!("a child that was forked after hsa_init died of {signal}"))
        .evidence(format!("pid {pid} had the runtime's state without its memory, which a fork does not pass on"))
        .fix(difference::START_WORKERS_AFRESH);
    Some(finding.load(start.copy, "started before the fork"))
}

/// For `doctor --ask`.
fn on_machine(snapshot: &Snapshot) -> Vec<Outcome> {
    snapshot.setups.iter().filter(|setup| setup.process.is_none()).filter_map(judge_answer).collect()
}

fn judge_answer(setup: &Setup) -> Option<Outcome> {
    let answer = setup.answer.as_ref()?;
    let evidence = answer::evidence(setup.vendor, answer);
    Some(match answer {
        Answer::Started { gpus: 1.., .. } => Outcome::Pass,
        Answer::StartedUnseen | Answer::Silent(_) => Outcome::not_checked(evidence),
        Answer::Started { .. } | Answer::Refused { .. } => {
            let what = format!("the {} gets no GPU on this machine", setup.vendor.runtime().title());
            let finding = Finding::error(answer::summary(&what, setup.vendor, Some(answer))).evidence(evidence);
            finding.fix(answer::fix(setup.vendor, Some(answer))).vendor(setup.vendor).into()
        }
    })
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::RuntimeStartFailed;
    use crate::rules::testing::{
        self, DRIVER, ERROR, HSA, NOTE, answer, env, finding, healthy, library, program, with_gpu,
    };
    use crate::snapshot::start::{Answer, StartResult};
    use crate::snapshot::{Process, Snapshot};

    fn started(vendor: Vendor, result: StartResult) -> Process {
        let mut app = program();
        let copy = app.opens(vendor.runtime_name(), library(vendor.pick(HSA, DRIVER)));
        app.starts_runtime(vendor, copy, result);
        app
    }

    fn on_h100(processes: impl Into<Vec<Process>>) -> Snapshot {
        Snapshot { processes: processes.into(), ..healthy(Vendor::Nvidia) }
    }

    #[test]
    fn a_failed_start_is_a_note_beside_a_process_that_got_a_gpu() {
        let failed = started(Vendor::Nvidia, StartResult::Failed);
        let held = started(Vendor::Nvidia, StartResult::Held);
        assert_eq!(answer(RuntimeStartFailed, &with_gpu(Vendor::Nvidia)), testing::Answer::Passed);
        assert_eq!(answer(RuntimeStartFailed, &on_h100([failed.clone()])), ERROR);
        assert_eq!(answer(RuntimeStartFailed, &on_h100([failed, held])), NOTE);
    }

    #[test]
    fn a_vendor_with_no_hardware_may_fail_when_the_other_works() {
        let tried = started(Vendor::Amd, StartResult::Failed);
        let held = started(Vendor::Nvidia, StartResult::Held);
        assert_eq!(answer(RuntimeStartFailed, &on_h100([held, tried.clone()])), testing::Answer::Passed);
        assert_eq!(answer(RuntimeStartFailed, &on_h100([tried])), ERROR);
    }

    #[test]
    fn a_start_that_was_cut_short_or_not_recorded_is_not_checked() {
        let cut_short = started(Vendor::Nvidia, StartResult::Unfinished);
        let not_recorded = Process { starts: None, ..cut_short.clone() };
        for process in [cut_short, not_recorded] {
            assert_eq!(answer(RuntimeStartFailed, &on_h100([process])), testing::Answer::NotChecked);
        }
    }

    #[test]
    fn the_sanitizer_is_blamed_only_while_it_guards_the_gap_and_a_fresh_process_starts() {
        let is_blamed = |options, reply| {
            let mut app = started(Vendor::Nvidia, StartResult::Failed);
            app.start_context.has_address_sanitizer = true;
            app.env = env(&[("ASAN_OPTIONS", options)]);
            let mut snapshot = on_h100([app]);
            snapshot.setups[0].answer = Some(reply);
            finding(RuntimeStartFailed, &snapshot).unwrap().fix.contains("protect_shadow_gap=0")
        };
        let works = || Answer::Started { gpus: 1, architectures: Vec::new() };
        assert!(is_blamed("", works()));
        assert!(is_blamed("protect_shadow_gap=0:protect_shadow_gap=1", works()));
        assert!(!is_blamed("detect_leaks=0,protect_shadow_gap=false", works()));
        assert!(!is_blamed("", Answer::Refused { status: 802, words: None }));
    }
}
