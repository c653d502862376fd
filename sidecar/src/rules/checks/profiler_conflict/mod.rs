mod log;
mod subscribers;
#[cfg(test)]
mod tests;

use crate::rules::{Code, Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::{Injection, Snapshot};
use crate::vendors::Vendor;
use crate::vendors::profilers::Profiler;

pub const RULE: Rule = Rule {
    layer: Layer::Injection,
    page: include_str!("page.md"),
    checks: &[subscribers::check, debug_agent_and_rocgdb],
    messages: log::MESSAGES,
    explains: &[Code::InjectionNotLoaded],
};

/// The kernel gives a process one GPU debugger, and the ROCr debug agent is one.
fn debug_agent_and_rocgdb(snapshot: &Snapshot) -> Vec<Outcome> {
    let Some(rocgdb) = snapshot.debugger(Vendor::Amd) else { return Vec::new() };
    // Someone who uses the agent may have rocgdb installed and no wish to run it.
    let is_wanted = rocgdb.is_chosen == Some(true) || snapshot.probe.is_some();
    let severity = if is_wanted { Severity::Error } else { Severity::Note };
    let mut outcomes = Vec::new();
    for setup in snapshot.setups_of(Vendor::Amd) {
        let Some(Injection { variable, name, .. }) = setup.injections.iter().find(|it| is_debug_agent(it)) else {
            continue;
        };
        let finding = Finding::new(severity, "the ROCr debug agent and rocgdb exclude each other")
            .evidence(format!("{variable} names {name}"))
            .evidence("a program that rocgdb starts would abort in hsa_init, and a later attach would be refused")
            .fix(format!("take the agent out of {variable} while you use rocgdb"));
        outcomes.push(finding.variable(variable).vendor(Vendor::Amd).into());
    }
    outcomes
}

/// By its SONAME. Its name has to do where the file has none, or cannot be read.
fn is_debug_agent(injection: &Injection) -> bool {
    let name = match &injection.lookup {
        Some(Err(_)) => return false,
        Some(Ok(found)) => found.file.soname.as_ref().unwrap_or(&injection.name),
        None => &injection.name,
    };
    Profiler::of_library(name) == Some(Profiler::DebugAgent)
}
