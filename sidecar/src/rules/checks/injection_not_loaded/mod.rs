mod log;
mod named;
mod rocprofiler;
#[cfg(test)]
mod tests;

use crate::rules::{Code, Finding, Layer, Outcome, Rule};
use crate::snapshot::{Basis, Env, LoadId, Process, Setup, Snapshot};
use crate::vendors::profilers::Profiler;
use crate::vendors::tracers::{HOOKS, Hook};

pub const RULE: Rule = Rule {
    layer: Layer::Injection,
    page: include_str!("page.md"),
    checks: &[named::check, changed_values, with_no_runtime, rocprofiler::check],
    messages: log::MESSAGES,
    explains: &[Code::LoadFailed],
};

/// The tools that were named at some time, but not when it counted.
fn changed_values(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for setup in &snapshot.setups {
        let Some(process) = snapshot.process_of(setup) else { continue };
        for hook in HOOKS.iter().filter(|hook| hook.vendor == setup.vendor) {
            outcomes.extend(changed_value(snapshot, process, setup, hook).map(Outcome::from));
        }
    }
    outcomes
}

fn changed_value(snapshot: &Snapshot, process: &Process, setup: &Setup, hook: &Hook) -> Option<Finding> {
    let variable = hook.variable;
    let counted = hook.names(&setup.env);
    let lost_from = |env: &Env| {
        hook.names(env).into_iter().find(|name| !counted.contains(name) && !named::is_engaged(snapshot, name))
    };
    // A program may also mend a value that it was given, with a name that works.
    let was_mended = |name: &String| {
        let is_broken = process.missing_tools.contains(name);
        is_broken && counted.iter().any(|name| named::is_engaged(snapshot, name))
    };
    let finding = if let Some(name) = lost_from(&process.env).filter(|name| !was_mended(name)) {
        Finding::error(format!("the program overwrote {variable}, so {name} was never loaded"))
            .fix(format!("make the program leave {variable} alone, or add to it"))
            .file(&name)
    } else {
        let name = lost_from(process.env_at(LoadId::END))?;
        Finding::error(format!("{variable} was set too late, so {name} was never loaded"))
            .fix(format!("set it before the program starts, or before {}", hook.read_in))
            .file(&name)
    };
    let value = setup.env.get(variable).map_or("unset".to_owned(), |value| format!("\"{value}\""));
    let evidence = format!("when the {} started, it was {value}", hook.vendor.runtime().title());
    Some(finding.evidence(evidence).variable(variable).vendor(hook.vendor))
}

fn with_no_runtime(snapshot: &Snapshot) -> Vec<Outcome> {
    let program = snapshot.programs().find(|process| process.basis == Basis::Traced);
    let Some(program) = program.filter(|_| snapshot.setups.is_empty()) else { return Vec::new() };
    let mut outcomes = Vec::new();
    for hook in &HOOKS {
        // A profiler sets the variable for any program that it is given.
        let Some(name) = hook.names(&program.env).into_iter().find(|name| Profiler::of_library(name).is_none()) else {
            continue;
        };
        let title = hook.vendor.runtime().title();
        let finding = Finding::warning(format!("{} names {name}, but the {title} never started", hook.variable))
            .fix(format!("trace a run that reaches {}", hook.read_in));
        outcomes.push(finding.variable(hook.variable).vendor(hook.vendor).into());
    }
    outcomes
}
