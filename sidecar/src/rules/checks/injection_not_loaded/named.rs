//! The tools that a variable named when the runtime started.

use std::cell::OnceCell;
use std::collections::HashSet;

use crate::catalogue::Vendor;
use crate::catalogue::profilers::{OLD_TOOLS_VARIABLE, Profiler};
use crate::catalogue::tracers::{self, Hook, List};
use crate::rules::common::failure;
use crate::rules::{Change, Finding, Outcome};
use crate::snapshot::{Basis, Cause, Failure, Injection, Process, Setup, Snapshot};
use crate::text::base_name;

pub fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let run = Run::of(snapshot);
    let mut outcomes = Vec::new();
    for setup in &snapshot.setups {
        for tool in &setup.injections {
            let Some(hook) = tracers::hook(&tool.variable) else { continue };
            let about_it = |finding: Finding| finding.vendor(setup.vendor).variable(hook.variable).file(&tool.name);
            outcomes.push(judge(&run, snapshot.process_of(setup), setup, hook, tool).map(about_it));
        }
    }
    outcomes
}

/// Launchers pass the variable on, so it is enough that one process loads the tool, or starts the runtime.
pub struct Run<'a> {
    snapshot: &'a Snapshot,
    /// The names and paths of all that was loaded. Most runs name no tool, and never need them.
    loaded: OnceCell<HashSet<&'a str>>,
    started: Vec<Vendor>,
}

impl<'a> Run<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let has_started = |vendor: &Vendor| snapshot.programs().any(|process| process.has_started(*vendor));
        Self { snapshot, loaded: OnceCell::new(), started: Vendor::ALL.into_iter().filter(has_started).collect() }
    }

    pub fn has_loaded(&self, name: &str) -> bool {
        let collect = || {
            let mut loaded = HashSet::new();
            for load in self.snapshot.programs().flat_map(|process| &process.loads) {
                if let Some(found) = &load.found {
                    loaded.extend([load.requested.as_str(), found.path.as_str()]);
                }
            }
            loaded
        };
        self.loaded.get_or_init(collect).contains(name)
    }
}

fn judge(run: &Run, process: Option<&Process>, setup: &Setup, hook: &Hook, tool: &Injection) -> Outcome {
    let name = &tool.name;
    let is_engaged = run.has_loaded(name);
    if !is_engaged && hook.dropped(&setup.env) == Some(name) {
        return dropped(hook, name, &setup.env[hook.variable]).into();
    }
    match (&tool.lookup, process) {
        (Some(Err(why)), _) if !is_engaged => unloadable(hook, name, why).into(),
        (Some(Ok(_)), _) if !tool.has_entry_point => no_entry_point(hook, name).into(),
        _ if is_engaged => Outcome::Pass,
        (None, _) => Outcome::not_checked(format!("{name} cannot be read from here")),
        (_, None) => Outcome::Pass,
        (_, Some(process)) if process.basis == Basis::Traced => never_requested(run, process, setup, hook, name),
        (_, Some(_)) => {
            Outcome::not_checked(format!("{name} is not loaded, and only a trace shows whether {} ran", hook.read_in))
        }
    }
}

fn dropped(hook: &Hook, name: &str, list: &str) -> Finding {
    Finding::error(format!("{name} is the last entry of {}, which the ROCprofiler SDK drops", hook.variable))
        .evidence("it reads only as far as the last colon")
        .fix(Change::set(hook.variable, &format!("{list}:")))
}

fn no_entry_point(hook: &Hook, name: &str) -> Finding {
    Finding::warning(format!(
        "{name} has no entry point {}, so only its constructors run",
        hook.entry_points.join(" or ")
    ))
    .fix(format!("export it as extern \"C\", or check that {} names the right library", hook.variable))
}

fn unloadable(hook: &Hook, name: &str, why: &Failure) -> Finding {
    let variable = hook.variable;
    let what = format!("the tool that {variable} names cannot load, and {}", hook.on_failure);
    let is_absent = why.cause == Cause::Absent && why.chain.is_empty();
    if is_absent && name.starts_with('~') {
        return Finding::error(format!("{what}: nothing expands the ~ in {name}")).fix("write $HOME in place of ~");
    }
    if is_absent && name.contains([':', ',', ' ', ';']) {
        let fix = match hook.list {
            List::One => "name one library",
            List::Words => "separate the tools with ' '",
            List::Colons => "end each tool with ':'",
        };
        return Finding::error(format!("{what}: the list \"{name}\" is opened as one file name")).fix(fix);
    }
    let finding = failure::error(&what, why);
    if !why.chain.is_empty() || !why.cause.is_not_found() {
        return finding;
    }
    if let Some(path) = why.cause.missed_copy()
        && hook.list == List::One
    {
        return finding.fix(Change::set(variable, path));
    }
    let quoting = if hook.list == List::Words { ", in double quotes if it has a space" } else { "" };
    finding.fix(format!("set {variable} to the full path of the tool{quoting}"))
}

fn never_requested(run: &Run, process: &Process, setup: &Setup, hook: &Hook, name: &str) -> Outcome {
    let Hook { variable, read_in, vendor, .. } = *hook;
    let title = vendor.runtime().title();
    let what = format!("{variable} names {}, which the {title} never requested", base_name(name));
    // Older recordings, and runtimes that read no variable, do not show the start of ROCr.
    let shows_start = vendor == Vendor::Nvidia || (process.starts.is_some() && !process.start_context.has_mute_runtime);
    let is_skipped_for_sdk = hook.list == List::Words
        && process.active_sdk().is_some()
        && setup.env.get(OLD_TOOLS_VARIABLE).is_none_or(|value| value != "1");

    let finding = if shows_start && !run.started.contains(&vendor) {
        if Profiler::of_library(name).is_some() {
            return Outcome::not_checked(format!("the {title} never started"));
        }
        Finding::warning(format!("{what}: it never started")).fix(format!("trace a run that reaches {read_in}"))
    } else if is_skipped_for_sdk {
        Finding::error(format!("{what}: the variable is skipped while the ROCprofiler SDK is active"))
            .fix(Change::set(OLD_TOOLS_VARIABLE, "1"))
    } else {
        Finding::error(what)
            .evidence(format!("the {title} reads the variable in {read_in}, once it has found a GPU"))
            .fix(format!("check that {read_in} succeeds, and that this release still reads {variable}"))
    };
    finding.into()
}
