//! What sets a process apart from a fresh one, in which the same runtime would start.

use super::answer::CUDA_OUT_OF_MEMORY;
use crate::catalogue::Vendor;
use crate::rules::{Change, Finding, Severity};
use crate::snapshot::Process;
use crate::snapshot::start::{Answer, RuntimeStart, StartResult};

pub const START_WORKERS_AFRESH: &str =
    "fork before the runtime starts, or start workers afresh: in Python, multiprocessing.set_start_method(\"spawn\")";

const ASAN_OPTIONS: &str = "ASAN_OPTIONS";
const SHADOW_GAP_OPTION: &str = "protect_shadow_gap=";

pub struct Difference {
    /// It completes "got no GPU: ".
    what: String,
    why: &'static str,
    fix: Change,
    variable: Option<&'static str>,
    /// The start fails on every machine, so nobody meant it.
    pub is_certain: bool,
}

impl Difference {
    fn new(what: impl Into<String>, why: &'static str, fix: impl Into<Change>) -> Self {
        Self { what: what.into(), why, fix: fix.into(), variable: None, is_certain: false }
    }

    pub fn finding(self, severity: Severity, effect: &str) -> Finding {
        let finding = Finding::new(severity, format!("{effect}: {}", self.what)).evidence(self.why).fix(self.fix);
        self.variable.into_iter().fold(finding, Finding::variable)
    }
}

pub fn of(process: &Process, start: &RuntimeStart, answer: Option<&Answer>) -> Option<Difference> {
    if let Some(difference) = after_fork(start).or_else(|| after_earlier_start(process, start)) {
        return Some(Difference { is_certain: true, ..difference });
    }
    // A limit that the shell set binds gpuwhy's child too, which then runs out of memory itself.
    let has_cause_outside = match answer {
        Some(Answer::Started { gpus, .. }) => *gpus == 0,
        Some(Answer::Refused { status, .. }) => start.vendor == Vendor::Nvidia && *status != CUDA_OUT_OF_MEMORY,
        Some(Answer::StartedUnseen | Answer::Silent(_)) | None => false,
    };
    if has_cause_outside {
        return None;
    }
    if start.vendor == Vendor::Nvidia
        && let Some(difference) = sanitizer(process)
    {
        return Some(difference);
    }
    address_space_limit(start)
}

fn after_fork(start: &RuntimeStart) -> Option<Difference> {
    let why = "a child inherits a driver that it cannot use, and each call gives it error 3";
    start.is_after_fork.then(|| Difference::new("the process was forked after cuInit", why, START_WORKERS_AFRESH))
}

fn after_earlier_start(process: &Process, start: &RuntimeStart) -> Option<Difference> {
    let mut others = process.starts_of(start.vendor).filter(|other| other.copy != start.copy);
    let earlier = others.rfind(|other| other.result == StartResult::Held)?;
    let why = "the kernel's driver stays with the first runtime that a process starts, even after a shutdown";
    if process.load(earlier.copy)?.unloaded_after.is_none() {
        return Some(Difference::new("another copy has the GPU", why, "load one copy of the runtime"));
    }
    let fix = "keep the first handle open, or open it with RTLD_NODELETE";
    Some(Difference::new("it was closed and reopened after an earlier start", why, fix))
}

pub fn sanitizer(process: &Process) -> Option<Difference> {
    // The sanitizer reads its options at `exec`, and the last setting counts.
    let options = process.env.get(ASAN_OPTIONS).map_or("", String::as_str);
    let setting = options.split([':', ',', ' ']).rev().find_map(|option| option.strip_prefix(SHADOW_GAP_OPTION));
    if !process.start_context.has_address_sanitizer || matches!(setting, Some("0" | "false" | "no")) {
        return None;
    }
    let why = "the driver reserves addresses in the sanitizer's shadow gap, and gives error 2 if it cannot";
    let fix = Change::set(ASAN_OPTIONS, format!("{options}:{SHADOW_GAP_OPTION}0").trim_start_matches(':'));
    let difference = Difference::new("AddressSanitizer guards addresses that it needs", why, fix);
    Some(Difference { variable: Some(ASAN_OPTIONS), ..difference })
}

fn address_space_limit(start: &RuntimeStart) -> Option<Difference> {
    let what = format!("the address space is limited to {} MiB", start.address_space_limit? >> 20);
    let why = "a runtime reserves many gigabytes of addresses when it starts, and uses no memory for them";
    Some(Difference::new(what, why, "lift the limit (RLIMIT_AS): ulimit -v unlimited"))
}
