//! The CUDA driver reports to one subscriber in a process, and loads one injected tool.

use crate::catalogue::profilers::{self, Profiler};
use crate::catalogue::{Family, Vendor, numbers, nvidia};
use crate::rules::common::process::{caller_name, each_program};
use crate::rules::{Change, Finding, Outcome, Severity};
use crate::snapshot::profiler::Profiling;
use crate::snapshot::{How, Mapping, Process, Snapshot};
use crate::text::base_name;

const INJECTION: &str = "CUDA_INJECTION64_PATH";

pub fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut outcomes = each_program(snapshot, |process| judge(snapshot, process));
    outcomes.extend(snapshot.profilers.iter().filter_map(displaced_injection).map(Outcome::from));
    outcomes
}

struct Subscriber<'a> {
    profiler: Profiler,
    library: Mapping<'a>,
}

impl Subscriber<'_> {
    fn name(&self) -> String {
        match self.profiler {
            Profiler::Cupti if caller_name(&self.library).starts_with("_ctypes") => {
                "the Python code's CUPTI".to_owned()
            }
            Profiler::Cupti => format!("the CUPTI of {}", caller_name(&self.library)),
            tool => tool.name().to_owned(),
        }
    }

    fn origin(&self) -> String {
        let path = &self.library.found.path;
        match self.library.load.how {
            How::Preload => format!("{path} was preloaded by {}", self.profiler.name()),
            _ => format!("{path} was brought by {}", caller_name(&self.library)),
        }
    }
}

fn subscribers<'a>(snapshot: &Snapshot, process: &'a Process) -> Vec<Subscriber<'a>> {
    let mut subscribers = Vec::new();
    for profiler in snapshot.profilers.iter().map(|tool| tool.profiler).filter(|it| it.row().subscribes) {
        let libraries = match profiler {
            Profiler::Cupti => process.own_cuptis(),
            _ => Vec::from_iter(process.profiled_by(profiler)),
        };
        subscribers.extend(libraries.into_iter().map(|library| Subscriber { profiler, library }));
    }
    subscribers
}

fn judge(snapshot: &Snapshot, process: &Process) -> Option<Outcome> {
    match subscribers(snapshot, process).as_slice() {
        [] => None,
        [only] => Some(against_debugger(snapshot, only).into()),
        [first, second, ..] => Some(against_each_other(process, first, second).into()),
    }
}

/// A call into CUPTI is seen, and not which call, so that the program subscribed is only likely.
fn against_each_other(process: &Process, first: &Subscriber, second: &Subscriber) -> Finding {
    let (winner, loser) = (first.name(), second.name());
    let finding = if second.profiler != Profiler::Cupti {
        Finding::error(format!("{winner} and {loser} both profile; CUPTI takes one subscriber, and refuses {loser}"))
    } else if may_share(process, &second.library) {
        Finding::note(format!("{winner} and {loser} both profile, which works only if both use CUPTI's v2 calls"))
    } else {
        Finding::warning(format!(
            "{winner} and {loser} both profile: {winner} works, and the program's own profile stays empty"
        ))
    };
    finding
        .mapping(&first.library, "subscribes first")
        .mapping(&second.library, "subscribes second")
        .evidence("the second subscriber gets CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED")
        .evidence(first.origin())
        .evidence(second.origin())
        .fix("use one profiler at a time: switch off the program's own, such as torch.profiler, or drop the tool")
        .vendor(Vendor::Nvidia)
}

fn may_share(process: &Process, cupti: &Mapping) -> bool {
    let driver = process.copy_in_use(Family::CudaDriver);
    let branch = driver.and_then(|driver| nvidia::branch(driver.found.file.version()?));
    let version = numbers(cupti.found.file.version().unwrap_or_default());
    branch.is_some_and(|branch| profilers::may_take_several_subscribers(&version, branch))
}

fn against_debugger(snapshot: &Snapshot, tool: &Subscriber) -> Option<Finding> {
    let debugger = snapshot.debugger(Vendor::Nvidia).filter(|debugger| debugger.is_chosen == Some(true));
    let severity = match (snapshot.is_under_debugger(), tool.profiler) {
        (false, _) => debugger.map(|_| Severity::Note)?,
        (true, Profiler::Cupti) => Severity::Warning,
        (true, _) => Severity::Error,
    };
    let finding = Finding::new(severity, format!("cuda-gdb and {} exclude each other", tool.name()))
        .mapping(&tool.library, "")
        .evidence(tool.origin())
        .any_evidence(debugger.map(|debugger| format!("the debugger is {}", debugger.path)))
        .fix(format!("debug without {}", tool.name()));
    Some(finding.vendor(Vendor::Nvidia))
}

/// compute-sanitizer leaves the variable alone.
fn displaced_injection(tool: &Profiling) -> Option<Finding> {
    let other = tool.env.as_ref()?.get(INJECTION).filter(|name| !name.is_empty())?;
    let name = base_name(other);
    let finding = match tool.profiler {
        _ if Profiler::of_library(other) == Some(tool.profiler) => return None,
        Profiler::Ncu => Finding::error(format!("ncu refuses to run while {INJECTION} names another tool, {name}")),
        Profiler::Nsys => Finding::warning(format!("nsys replaces {INJECTION}, so {name} is never loaded")),
        _ => return None,
    };
    let finding = finding.evidence(format!("{} was started with {INJECTION}={other}", tool.path));
    Some(finding.fix(Change::unset(INJECTION)).variable(INJECTION).vendor(Vendor::Nvidia))
}
