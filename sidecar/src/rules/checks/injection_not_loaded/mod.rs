mod log;

use crate::rules::Code;
use crate::rules::common::failure;
use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::LoadId;
use crate::snapshot::{Basis, Cause, Env, Failure, Injection, Process, Setup, Snapshot};
use crate::text::base_name;
use crate::vendors::Vendor;
use crate::vendors::tracers::{self, HOOKS, Hook};

pub const RULE: Rule = Rule {
    layer: Layer::Injection,
    page: include_str!("page.md"),
    checks: &[named_tools, changed_values, with_no_runtime],
    messages: log::MESSAGES,
    explains: &[Code::LoadFailed],
};

/// Launchers pass the variable on, so it is enough that one process loads the tool.
fn is_engaged(snapshot: &Snapshot, name: &str) -> bool {
    let mut loads = snapshot.programs().flat_map(|process| &process.loads);
    loads.any(|load| load.found.as_ref().is_some_and(|found| load.requested == name || found.path == name))
}

fn process_of<'a>(snapshot: &'a Snapshot, setup: &Setup) -> Option<&'a Process> {
    snapshot.process(setup.process?)
}

/// The tools that were named when the runtime started.
fn named_tools(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for setup in &snapshot.setups {
        for (hook, tool) in setup.injections.iter().filter_map(|tool| Some((tracers::hook(&tool.variable)?, tool))) {
            let outcome = judge(snapshot, process_of(snapshot, setup), hook, tool);
            outcomes.push(outcome.map(|finding| finding.vendor(setup.vendor).file(&tool.name)));
        }
    }
    outcomes
}

fn judge(snapshot: &Snapshot, process: Option<&Process>, hook: &Hook, tool: &Injection) -> Outcome {
    let (name, variable, engaged) = (&tool.name, hook.variable, is_engaged(snapshot, &tool.name));
    let finding = match (&tool.lookup, process) {
        (Some(Err(why)), _) if !engaged => unloadable(hook, name, why),
        (Some(Ok(_)), _) if !tool.has_entry_point => Finding::warning(format!(
            "{name} has no entry point {}, so only its constructors run",
            hook.entry_points.join(" or ")
        ))
        .fix(format!("export it as extern \"C\", or check that {variable} names the right library")),
        (None, _) if !engaged => return Outcome::not_checked(format!("{name} cannot be read from here")),
        (_, Some(process)) if !engaged && process.basis == Basis::Traced => never_requested(process, hook, name),
        (_, Some(_)) if !engaged => {
            return Outcome::not_checked(format!(
                "{name} is not loaded, and only a trace shows whether {} ran",
                hook.read_in
            ));
        }
        _ => return Outcome::Pass,
    };
    finding.into()
}

fn unloadable(hook: &Hook, name: &str, why: &Failure) -> Finding {
    let variable = hook.variable;
    let finding = Finding::error(format!("the tool that {variable} names cannot load, and nothing says so"));
    let misread = |reason: &str| Finding { summary: format!("{}: {reason}", finding.summary), ..finding.clone() };
    match &why.cause {
        Cause::Absent if name.starts_with('~') => {
            misread(&format!("nothing expands the ~ in {name}")).fix("write $HOME in place of ~")
        }
        Cause::Absent if why.chain.is_empty() && name.contains([':', ',', ' ', ';']) => {
            let fix = match hook.separator {
                Some(separator) => format!("separate the tools with '{separator}'"),
                None => "name one library".to_owned(),
            };
            misread(&format!("the list \"{name}\" is opened as one file name")).fix(fix)
        }
        cause if why.chain.is_empty() && cause.is_not_found() => {
            failure::explain(finding, why).fix(format!("set {variable} to the full path of the tool"))
        }
        _ => failure::explain(finding, why),
    }
}

fn never_requested(process: &Process, hook: &Hook, name: &str) -> Finding {
    let (variable, title, call) = (hook.variable, hook.vendor.runtime().title(), hook.read_in);
    let what = format!("{variable} names {}, which the {title} never requested", base_name(name));
    match hook.vendor {
        Vendor::Nvidia if process.driver_start.is_none() => {
            Finding::warning(format!("{what}: the driver never started"))
                .fix(format!("trace a run that reaches {call}"))
        }
        _ => Finding::error(what)
            .evidence(format!("the {title} reads the variable in {call}, once it has found a GPU"))
            .fix(format!("check that {call} runs and succeeds, and that this release still reads {variable}")),
    }
}

/// The tools that were named at some time, but not when it counted.
fn changed_values(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut findings = Vec::new();
    for (setup, process) in snapshot.setups.iter().filter_map(|setup| Some((setup, process_of(snapshot, setup)?))) {
        for hook in HOOKS.iter().filter(|hook| hook.vendor == setup.vendor) {
            let (variable, title) = (hook.variable, hook.vendor.runtime().title());
            let lost = |env: &'_ Env| {
                let counted: Vec<_> = hook.names(&setup.env).collect();
                hook.names(env).find(|name| !counted.contains(name) && !is_engaged(snapshot, name)).map(str::to_owned)
            };
            let value = setup.env.get(variable).map_or("unset".to_owned(), |value| format!("\"{value}\""));
            let finding = match (lost(&process.env), lost(process.env_at(LoadId::END))) {
                (Some(name), _) => {
                    Finding::error(format!("the program overwrote {variable}, so {name} was never loaded"))
                        .fix(format!("make the program leave {variable} alone, or add to it"))
                        .file(&name)
                }
                (None, Some(name)) => {
                    Finding::error(format!("{variable} was set too late, so {name} was never loaded"))
                        .fix(format!("set it before the program starts, or before {}", hook.read_in))
                        .file(&name)
                }
                (None, None) => continue,
            };
            findings
                .push(finding.evidence(format!("when the {title} started, it was {value}")).vendor(hook.vendor).into());
        }
    }
    findings
}

fn with_no_runtime(snapshot: &Snapshot) -> Vec<Outcome> {
    let program =
        snapshot.programs().find(|process| process.basis == Basis::Traced).filter(|_| snapshot.setups.is_empty());
    let named = program
        .into_iter()
        .flat_map(|process| HOOKS.iter().filter_map(|hook| Some((hook, hook.names(&process.env).next()?))));
    let finding = |(hook, name): (&Hook, &str)| {
        let title = hook.vendor.runtime().title();
        Finding::warning(format!("{} names {name}, but the {title} never started", hook.variable))
            .fix(format!("trace a run that reaches {}", hook.read_in))
            .vendor(hook.vendor)
            .into()
    };
    named.map(finding).collect()
}
