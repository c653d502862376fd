mod subscribers;

use crate::catalogue::Vendor;
use crate::catalogue::profilers::Profiler;
use crate::rules::{Change, Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::{Injection, Snapshot};

pub const RULE: Rule = Rule {
    layer: Layer::Injection,
    page: include_str!("profiler_conflict.md"),
    checks: &[subscribers::check, debug_agent_and_rocgdb],
    causes: &[],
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
        let fix = match setup.injections.iter().filter(|it| it.variable == *variable).count() {
            1 => Change::unset(variable),
            _ => format!("take the agent out of {variable} while you use rocgdb").into(),
        };
        let finding = Finding::new(severity, "the ROCr debug agent and rocgdb exclude each other")
            .evidence(format!("{variable} names {name}"))
            .evidence("a program that rocgdb starts would abort in hsa_init, and a later attach would be refused")
            .fix(fix);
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

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::ProfilerConflict;
    use crate::rules::testing::{Answer, ERROR, NOTE, answer, found, healthy, library};
    use crate::snapshot::{Injection, Snapshot};

    fn with_tool(path: &str, is_chosen: bool) -> Snapshot {
        let mut snapshot = healthy(Vendor::Amd);
        let lookup = Some(Ok(found(library(path))));
        let variable = "HSA_TOOLS_LIB".to_owned();
        snapshot.setups[0].injections.push(Injection {
            variable,
            name: path.to_owned(),
            lookup,
            has_entry_point: true,
        });
        snapshot.debuggers[0].is_chosen = Some(is_chosen);
        snapshot
    }

    #[test]
    fn the_debug_agent_conflicts_with_rocgdb_and_with_nothing_else() {
        let agent = "/opt/rocm/lib/librocm-debug-agent.so.2";
        assert_eq!(answer(ProfilerConflict, &with_tool(agent, true)), ERROR);
        assert_eq!(answer(ProfilerConflict, &with_tool(agent, false)), NOTE);
        assert_eq!(answer(ProfilerConflict, &with_tool("/opt/rocm/lib/libroctracer64.so.4", true)), Answer::Silent);
        let no_rocgdb = Snapshot { debuggers: Vec::new(), ..with_tool(agent, true) };
        assert_eq!(answer(ProfilerConflict, &no_rocgdb), Answer::Silent);
    }
}
