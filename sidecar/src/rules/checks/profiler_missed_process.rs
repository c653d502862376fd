use std::collections::{HashMap, HashSet};

use crate::rules::common::process::each_program;
use crate::rules::{Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::profiler::{Profiling, Untraced};
use crate::snapshot::{Process, ProcessId, Role, Snapshot};
use crate::text::base_name;

pub const RULE: Rule =
    Rule { layer: Layer::Injection, page: include_str!("profiler_missed_process.md"), checks: &[check], causes: &[] };

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for tool in snapshot.profilers.iter().filter(|tool| !tool.profiler.is_in_process()) {
        // Where the tool saw some of the work, what it missed may be meant to be left out.
        let saw_some = snapshot.programs().any(|it| uses_gpu(it, tool) && it.profiled_by(tool.profiler).is_some());
        let severity = if saw_some { Severity::Warning } else { Severity::Error };
        let beside = if saw_some { started_beside(snapshot, tool) } else { HashSet::new() };
        for outcome in each_program(snapshot, |process| judge(process, tool, severity)) {
            if !matches!(&outcome, Outcome::Fault(finding) if finding.process.is_some_and(|id| beside.contains(&id))) {
                outcomes.push(outcome);
            }
        }
        if !saw_some {
            outcomes.extend(snapshot.untraced.iter().map(|program| unseen(program, tool).into()));
        }
    }
    outcomes
}

fn uses_gpu(process: &Process, tool: &Profiling) -> bool {
    process.has_started(tool.profiler.row().vendor) && !process.launches_no_kernel()
}

/// The processes that the tool is no ancestor of, as when a script runs a program alone and then profiles it.
fn started_beside(snapshot: &Snapshot, tool: &Profiling) -> HashSet<ProcessId> {
    let mut beside = HashSet::new();
    let mut latest_images = HashMap::new();
    for (index, process) in snapshot.processes.iter().enumerate() {
        let forerunner = latest_images.get(&process.pid).max(latest_images.get(&process.ppid));
        let has_tool = process.role == Role::Profiler || process.profiled_by(tool.profiler).is_some();
        if !has_tool && forerunner.map_or(index == 0, |earlier| beside.contains(&ProcessId(*earlier))) {
            beside.insert(ProcessId(index));
        }
        latest_images.insert(process.pid, index);
    }
    beside
}

fn judge(process: &Process, tool: &Profiling, severity: Severity) -> Option<Outcome> {
    let row = tool.profiler.row();
    if !uses_gpu(process, tool) {
        return None;
    }
    let runtime = process.copy_in_use(row.vendor.runtime())?;
    let finding = if process.profiled_by(tool.profiler).is_none() {
        without_the_tool(process, tool, severity)
    } else if let Some(option) = row.fork_option
        && process.forked
        && tool.follows_forks != Some(true)
    {
        Finding::warning(format!("{} forked and did not exec, so {} may not follow it", process.label(), row.name))
            .fix(format!("give {} {option}", row.name))
    } else {
        return Some(Outcome::Pass);
    };
    Some(finding.load(runtime.id, "").file(&process.exe).vendor(row.vendor).into())
}

fn without_the_tool(process: &Process, tool: &Profiling, severity: Severity) -> Finding {
    let row = tool.profiler.row();
    let finding = Finding::new(severity, format!("{} used the GPU, and {} was not in it", process.label(), row.name));
    let has_its_variables = process.env.keys().any(|name| row.variables.iter().any(|start| name.starts_with(start)));
    match (has_its_variables, row.follow_option) {
        (true, Some(option)) => finding
            .evidence(format!("it has the variables of {}, and not its library: the tool did not follow it", row.name))
            .fix(format!("give {} {option}", row.name)),
        (true, None) => finding
            .evidence(format!("it has the variables of {}, and not its library: LD_PRELOAD was replaced", row.name))
            .fix("make its parent add to LD_PRELOAD, and not replace it"),
        (false, _) => finding.evidence(format!("it lacks the variables of {} too", row.name)).fix(keep_variables(tool)),
    }
}

fn keep_variables(tool: &Profiling) -> String {
    let row = tool.profiler.row();
    let follow = row.follow_option.map(|option| format!(" (with {option})")).unwrap_or_default();
    format!("pass the environment on to it{follow}, or start {} after whatever clears it", row.name)
}

/// It could have loaded a GPU library, and no process that was seen did the work.
fn unseen(program: &Untraced, tool: &Profiling) -> Finding {
    let program_name = base_name(&program.path);
    let tool_name = tool.profiler.name();
    let finding = if program.lost_its_variables {
        Finding::warning(format!("{program_name} was started with a cleared environment, which {tool_name} needs"))
            .fix(keep_variables(tool))
    } else {
        Finding::warning(format!("{program_name} ignores preloads, so {tool_name} cannot get into it"))
            .fix("link it dynamically, and run it without set-uid")
    };
    finding.evidence("no process that has the tool started a GPU runtime").file(&program.path)
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::catalogue::profilers::Profiler;
    use crate::rules::Code::ProfilerMissedProcess;
    use crate::rules::testing::{Answer, ERROR, WARNING, answer, healthy, library};
    use crate::snapshot::profiler::Profiling;

    #[test]
    fn the_process_that_starts_the_runtime_has_to_have_the_tool() {
        let mut run = healthy(Vendor::Nvidia);
        run.profilers = vec![Profiling::of(Profiler::Nsys)];
        assert_eq!(answer(ProfilerMissedProcess, &run), ERROR);
        run.processes[0].opens("libToolsInjection64.so", library("/opt/nsys/libToolsInjection64.so"));
        assert_eq!(answer(ProfilerMissedProcess, &run), Answer::Passed);

        run.processes[0].forked = true;
        assert_eq!(answer(ProfilerMissedProcess, &run), WARNING);
        run.profilers[0].follows_forks = Some(true);
        assert_eq!(answer(ProfilerMissedProcess, &run), Answer::Passed);
    }
}
