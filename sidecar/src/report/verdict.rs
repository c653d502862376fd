//! The verdict. A finding sets it; with none, `ok` has to be earned.

use nix::sys::signal::Signal;
use serde::Serialize;

use crate::catalogue::libraries::classify;
use crate::catalogue::{Family, Vendor, nvidia};
use crate::rules::{Judgement, Severity, progress};
use crate::snapshot::start::GpuUse;
use crate::snapshot::{Command, Ending, Process, Role, Snapshot};
use crate::text::{base_name, count};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// Nothing could be judged; `reason` says why.
    #[default]
    Unknown,
    Warning,
    Error,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Unknown => "unknown",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }

    /// `gravest` is the severity of the gravest finding. Also gives the reason, if the verdict is `unknown`.
    pub fn of(gravest: Option<Severity>, why_unknown: Option<String>) -> (Self, Option<String>) {
        match gravest {
            Some(Severity::Error) => (Self::Error, None),
            Some(Severity::Warning) => (Self::Warning, None),
            _ if why_unknown.is_some() => (Self::Unknown, why_unknown),
            _ => (Self::Ok, None),
        }
    }
}

/// What keeps the verdict from `ok`, apart from the findings.
pub fn why_unknown(snapshot: &Snapshot, judgement: &Judgement) -> Option<String> {
    let why = match snapshot.command {
        Command::Probe => progress::why_gpu_not_seen(snapshot),
        Command::Log => super::log::why_unknown(snapshot),
        Command::Doctor => {
            snapshot.setups.is_empty().then(|| "there is no AMD or NVIDIA hardware or software here".to_owned())
        }
        _ if snapshot.processes.is_empty() => {
            let first_gap = snapshot.lost.first().or(snapshot.gaps.first());
            let reason = first_gap.map_or("there was nothing to judge", String::as_str);
            (judgement.passed.is_empty() && judgement.findings.is_empty()).then(|| reason.to_owned())
        }
        Command::Run | Command::Inspect | Command::Audit => Progress::of(snapshot).why_unknown(),
    };
    why.or(snapshot.lost.first().cloned())
}

/// How far some processes got. `watch` adds one process's to another's, and so comes to the verdict of `report`.
#[derive(Clone, Default)]
pub struct Progress {
    has_gpu: bool,
    has_runtime: bool,
    /// Each of these is the first reason of its kind. This one counts only if no process has a runtime,
    no_runtime: Option<String>,
    /// this one only if none has a GPU,
    no_gpu: Option<String>,
    /// and this one always.
    failure: Option<String>,
}

impl Progress {
    pub fn of(snapshot: &Snapshot) -> Self {
        let no_runtime = why_no_runtime_came(snapshot);
        let has_gpu = snapshot.has_holder();
        let mut inspected = snapshot.programs().filter(|process| process.live.is_some());
        let no_gpu = inspected
            .find_map(why_inspection_is_unknown)
            .or_else(|| no_runtime.clone())
            .or_else(|| early_end(snapshot))
            .or_else(|| why_only_a_tool_asked(snapshot))
            .or_else(|| snapshot.programs().find_map(unfinished_start))
            .or_else(|| why_wsl_may_be_blind(snapshot));
        let failure = if has_gpu { failure_after_gpu(snapshot) } else { None };
        match no_runtime {
            Some(_) => Self { no_runtime: no_gpu, ..Self::default() },
            None => Self { has_gpu, has_runtime: true, no_runtime: None, no_gpu, failure },
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            has_gpu: self.has_gpu || other.has_gpu,
            has_runtime: self.has_runtime || other.has_runtime,
            no_runtime: self.no_runtime.or(other.no_runtime),
            no_gpu: self.no_gpu.or(other.no_gpu),
            failure: self.failure.or(other.failure),
        }
    }

    pub fn why_unknown(self) -> Option<String> {
        if self.has_gpu {
            self.failure
        } else if self.has_runtime {
            self.no_gpu
        } else {
            Some(self.no_runtime.unwrap_or_else(|| NO_REQUEST.to_owned()))
        }
    }
}

const NO_REQUEST: &str = "no traced process asked for a GPU runtime";

/// The program, or a process with a GPU, failed, and no rule knows why.
fn failure_after_gpu(snapshot: &Snapshot) -> Option<String> {
    let (process, mut failure) = first_ending(snapshot, |process| !snapshot.was_asked_to_end(process))?;
    if process.ending.status().is_none()
        && process.crashed_in.is_none()
        && let Some(act) = last_act(process)
    {
        failure += &format!(", at a place that was not seen, {act}");
    }
    let mut watched = vec!["its loads", "the runtime's start"];
    watched.extend(snapshot.transcripts.iter().map(|transcript| transcript.name.as_str()));
    watched[2..].sort_unstable();
    watched.dedup();
    Some(format!(
        "{} got a GPU, then {} {failure}; nothing on the GPU's side was seen to fail (watched: {})",
        snapshot.programs().find(|it| it.gpu_use() == GpuUse::Held)?.name(),
        process.name(),
        watched.join(", ")
    ))
}

/// The first process that `counts` and did not end with status 0, in words. One with a GPU comes before the program
/// that started it, which often only passes its status on.
fn first_ending(snapshot: &Snapshot, counts: impl Fn(&Process) -> bool) -> Option<(&Process, String)> {
    let holders = snapshot.programs().filter(|process| process.gpu_use() == GpuUse::Held);
    let programs = snapshot.programs().filter(|process| process.role == Role::Program);
    holders
        .chain(programs)
        .filter(|process| counts(process))
        .find_map(|process| Some((process, ending_of(snapshot, process)?)))
}

fn why_inspection_is_unknown(process: &Process) -> Option<String> {
    if let Some(why) = process.why_hidden() {
        return Some(why.to_owned());
    }
    let label = process.label();
    let Some(runtime) = runtime_of(process) else {
        return Some(format!("{label} has no GPU runtime loaded; only gpuwhy run shows one that failed"));
    };
    let is_seen_to_hold_none = process.start_context.holds.is_some() && process.start_context.unmeasured.is_none();
    is_seen_to_hold_none.then(|| {
        format!("{label} holds no GPU: the {} is not started yet, or failed; gpuwhy run tells which", runtime.title())
    })
}

fn why_no_runtime_came(snapshot: &Snapshot) -> Option<String> {
    if snapshot.programs().any(|process| runtime_of(process).is_some()) {
        return None;
    }
    let loads = || snapshot.programs().flat_map(|process| &process.loads);
    let other_library = loads().find(|load| load.family().is_some() || classify(&load.requested).vendor().is_some());
    let what = if loads().any(|load| load.family().is_some_and(Family::is_runtime)) {
        "the program looked for a GPU runtime, and loaded none".to_owned()
    } else if let Some(load) = other_library {
        format!("the program asked for {}, and for no GPU runtime", base_name(&load.requested))
    } else {
        NO_REQUEST.to_owned()
    };
    let how_it_ended = early_end(snapshot).or(snapshot.lost.first().cloned());
    Some(how_it_ended.map_or(what.clone(), |how| format!("{what}; {how}")))
}

/// Some profilers load the driver into every program, even one that has no use for it.
fn why_only_a_tool_asked(snapshot: &Snapshot) -> Option<String> {
    let tool = snapshot.profilers.iter().find(|tool| !tool.profiler.is_in_process())?.profiler.name();
    for process in snapshot.programs() {
        let mut runtimes = process.numbered_loads().filter(|(_, load)| load.family().is_some_and(Family::is_runtime));
        let has_asked = runtimes.any(|(id, _)| !process.is_loaded_by_profiler(id));
        if has_asked || !process.started_copies().is_empty() {
            return None;
        }
    }
    Some(format!("only {tool} asked for a GPU runtime, and the program never started it, so nothing was recorded"))
}

/// A failure before any GPU was held may be the very fault, and nothing shows that it is not.
fn early_end(snapshot: &Snapshot) -> Option<String> {
    let with_runtime = snapshot.programs().filter(|process| runtime_of(process).is_some());
    let programs = snapshot.programs().filter(|process| process.role == Role::Program);
    let (process, failure) =
        with_runtime.chain(programs).find_map(|process| Some((process, ending_of(snapshot, process)?)))?;
    let name = process.name();
    Some(match last_act(process) {
        Some(act) => format!("{name} {failure} before it was seen to get a GPU, {act}"),
        None => format!("{name} {failure}"),
    })
}

/// How a process ended, unless that was with status 0.
fn ending_of(snapshot: &Snapshot, process: &Process) -> Option<String> {
    let is_on_request = snapshot.was_asked_to_end(process);
    Some(match process.ending {
        Ending::Unknown | Ending::Orderly | Ending::Status(0) => return None,
        Ending::Status(status) if is_on_request => format!("was ended on request (status {status})"),
        Ending::Status(status) => format!("ended with status {status}"),
        Ending::Signal(libc::SIGKILL) | Ending::Abrupt if is_on_request && !snapshot.asked_to_end => {
            "was ended by its debugger".to_owned()
        }
        Ending::Signal(number) if is_on_request => format!("was ended on request ({})", signal_name(number)),
        Ending::Signal(number) => {
            let site = process.crashed_in.as_ref().map(|path| format!(" in {path}"));
            format!("died of {}{}", signal_name(number), site.unwrap_or_default())
        }
        // With no runtime, `_exit` leaves the same trace as a crash.
        Ending::Abrupt if runtime_of(process).is_none() => return None,
        Ending::Abrupt => "ended abruptly".to_owned(),
    })
}

fn signal_name(number: i32) -> String {
    Signal::try_from(number).map_or_else(|_| format!("signal {number}"), |signal| signal.as_str().to_owned())
}

fn last_act(process: &Process) -> Option<String> {
    if let Some((copy, after)) = process.started_copies().pop()
        && after == process.next_load()
    {
        return Some(format!("while or after it started the {}", process.load(copy)?.family()?.title()));
    }
    if let Some(load) = process.open_request.and_then(|request| process.load(request.load)) {
        return Some(format!("while or just after it opened {}", base_name(&load.requested)));
    }
    let last = process.loads.iter().rfind(|load| load.is_at_run_time() || load.family().is_some())?;
    let verb = if last.ok == Some(false) { "failed to open" } else { "loaded" };
    Some(format!("after it {verb} {}", base_name(&last.requested)))
}

fn unfinished_start(process: &Process) -> Option<String> {
    if !process.is_starting() {
        return None;
    }
    let runtime = runtime_of(process)?;
    Some(format!("the trace of {} ends while the {} starts", process.name(), runtime.title()))
}

fn why_wsl_may_be_blind(snapshot: &Snapshot) -> Option<String> {
    let is_wsl = snapshot.host.as_ref().is_some_and(|host| host.wsl);
    (is_wsl && snapshot.debugger(Vendor::Nvidia).is_some()).then(|| nvidia::WSL_HINT.to_owned())
}

/// The runtime that is nearest to the device.
fn runtime_of(process: &Process) -> Option<Family> {
    process.runtimes().min_by_key(|family| *family != family.vendor().runtime())
}

/// How far a program that was run or inspected got, as the last line of its report says it.
pub fn reached(snapshot: &Snapshot) -> Option<String> {
    if !matches!(snapshot.command, Command::Run | Command::Inspect) {
        return None;
    }
    let mut uses = Vec::new();
    for process in snapshot.programs().filter(|process| runtime_of(process).is_some()) {
        uses.extend(Vendor::ALL.map(|vendor| (process.gpu_use_of(vendor), process, vendor)));
    }
    let furthest = uses.iter().map(|(gpu_use, ..)| *gpu_use).max()?;
    uses.retain(|(gpu_use, ..)| *gpu_use == furthest);
    let &(_, process, vendor) = uses.first()?;

    let mut sentence = progress_of(process, vendor)?;
    let others = uses.iter().filter(|(.., other)| *other == vendor).count() - 1;
    if others > 0 {
        sentence += &format!(", as in {}", count(others, "other process"));
    }
    let is_worth_telling = |process: &Process| furthest == GpuUse::Held || process.ending.signal().is_some();
    if let Some((ended, how)) = first_ending(snapshot, is_worth_telling) {
        sentence += &format!("; then {} {how}", ended.name());
    }
    Some(sentence)
}

fn progress_of(process: &Process, vendor: Vendor) -> Option<String> {
    let own = process.runtimes().filter(|family| family.vendor() == vendor);
    let is_hip_started = vendor == Vendor::Amd && process.start_context.hip_start.is_some();
    let highest_started = if is_hip_started { Family::Hip } else { vendor.runtime() };
    let runtime = own.min_by_key(|family| *family != highest_started)?.title();
    let name = process.name();
    let is_started = process
        .started_copies()
        .iter()
        .any(|(copy, _)| process.load(*copy).and_then(|load| load.family()) == Some(vendor.runtime()));
    Some(match process.gpu_use_of(vendor) {
        GpuUse::Unused => return None,
        GpuUse::Loaded if process.ending == Ending::Unknown => {
            format!("{name} loaded the {runtime}, and has not started it yet")
        }
        GpuUse::Loaded => format!("{name} loaded the {runtime}, and never started it"),
        GpuUse::Unknown if is_started => format!("{name} started the {runtime}; whether it got a GPU was not checked"),
        GpuUse::Unknown => format!("{name} loaded the {runtime}; whether it got a GPU was not checked"),
        GpuUse::Failed => format!("{name} started the {runtime}, and got no GPU"),
        GpuUse::Held if vendor == Vendor::Amd && process.start_context.has_made_queue == Some(false) => {
            format!("{name} started the {runtime}, and got a GPU; it made no queue, so no kernel ran")
        }
        GpuUse::Held => format!("{name} started the {runtime}, and got a GPU"),
    })
}
