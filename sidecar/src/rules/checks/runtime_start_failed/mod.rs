mod answer;
mod difference;
mod log;
#[cfg(test)]
mod tests;

use nix::sys::signal::Signal;

use crate::rules::{Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::start::{Answer, GpuUse, RuntimeStart, StartResult};
use crate::snapshot::{Process, ProcessId, Setup, Snapshot};
use crate::vendors::{Family, Vendor};

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("page.md"),
    checks: &[in_programs, on_machine],
    messages: log::MESSAGES,
    explains: &[],
};

/// One vendor's runtime in one process.
struct Case<'a> {
    snapshot: &'a Snapshot,
    id: ProcessId,
    process: &'a Process,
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
        for (id, process) in snapshot.numbered_programs() {
            if process.copies_of(vendor.runtime()).next().is_some() {
                let outcome = judge(&Case { snapshot, id, process, vendor, has_own_holder, has_any_holder });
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
        None if vendor == Vendor::Amd && process.circumstances.has_mute_runtime => {
            Outcome::not_checked("this HSA runtime reads no variables, so a start of it may go unseen")
        }
        _ => crashed_fork(process, vendor).into(),
    }
}

/// The finding names no file, so that it folds under any cause of its vendor.
fn failed(case: &Case, start: &RuntimeStart) -> Option<Finding> {
    // MPI and the like try every vendor's runtime, and go on with the one that has a GPU.
    if case.has_any_holder && !case.has_own_holder && !has_hardware(case) {
        return None;
    }
    let setup = case.snapshot.setups_of(case.vendor).find(|setup| setup.process == Some(case.id));
    let answer = setup.and_then(|setup| setup.answer.as_ref());
    let difference = difference::of(case.process, start, answer);
    let is_never_meant = difference.as_ref().is_some_and(|difference| difference.is_certain);
    let is_held_elsewhere = case.has_any_holder && case.process.gpu_use_of(case.vendor) != GpuUse::Held;
    let severity = if is_held_elsewhere && !is_never_meant { Severity::Note } else { Severity::Error };

    let what = format!("the {} was started and got no GPU", case.vendor.runtime().title());
    let asked = answer.map(|answer| answer::evidence(case.vendor, answer));
    let finding = match difference {
        Some(difference) => difference.finding(severity, &what),
        None if severity == Severity::Note => Finding::note(format!("{what}; the program got one elsewhere")),
        None => Finding::error(answer::summary(&what, case.vendor, answer)).fix(answer::fix(case.vendor, answer)),
    };
    Some(finding.any_evidence(asked).load(start.copy, "started"))
}

fn has_hardware(case: &Case) -> bool {
    case.snapshot.host.as_ref().is_some_and(|host| host.has_hardware(case.vendor))
}

/// Where the result cannot be seen, one difference is enough to foresee it.
fn foreseen(process: &Process, vendor: Vendor) -> Option<Finding> {
    let driver = process.copy_in_use(Family::CudaDriver).filter(|_| vendor == Vendor::Nvidia)?;
    let start = process.starts_of(vendor).next_back();
    let has_tried = start.map_or(process.has_failed(), |start| start.result != StartResult::Held);
    let difference = difference::sanitizer(process).filter(|_| has_tried)?;
    Some(difference.finding(Severity::Warning, "cuInit is likely to fail").load(driver.id, ""))
}

fn crashed_fork(process: &Process, vendor: Vendor) -> Option<Finding> {
    let &(pid, signal) = process.circumstances.crashed_forks.first().filter(|_| vendor == Vendor::Amd)?;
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
