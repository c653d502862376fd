use crate::catalogue::Vendor;
use crate::catalogue::launchers::{self, Launcher};
use crate::rules::common::process::each_program;
use crate::rules::{Code, Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::{Basis, Mapping, Process, ProcessTree, Role, Snapshot};
use crate::text::base_name;

pub const RULE: Rule = Rule {
    layer: Layer::Loader,
    page: include_str!("runtime_in_child.md"),
    checks: &[check],
    causes: &[Code::LoadFailed],
};

const FOLLOW: &str = "`set follow-fork-mode child`";

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let tree = ProcessTree::of(snapshot);
    let mut outcomes = Vec::new();
    for vendor in Vendor::ALL {
        let program_uses_gpu = snapshot.programs().any(|it| it.role == Role::Program && uses_gpu(it, vendor));
        outcomes.extend(each_program(snapshot, |process| judge(snapshot, &tree, process, vendor, program_uses_gpu)));
    }
    outcomes
}

/// Where the start of ROCr was not recorded, loading it has to count.
fn uses_gpu(process: &Process, vendor: Vendor) -> bool {
    let is_unrecorded = vendor == Vendor::Amd && process.starts.is_none();
    process.has_started(vendor) || (is_unrecorded && process.copies_of(vendor.runtime()).next().is_some())
}

fn judge(
    snapshot: &Snapshot,
    tree: &ProcessTree,
    process: &Process,
    vendor: Vendor,
    program_uses_gpu: bool,
) -> Option<Outcome> {
    if process.basis != Basis::Traced {
        return None;
    }
    let runtime = process.copy_in_use(vendor.runtime())?;
    // `None` if it never started the runtime, or in a log that does not say.
    let is_traced = process.deciding_start(vendor).and(process.start_context.tracer).map(|pid| pid != 0);
    let hangs_cuda_gdb = vendor == Vendor::Nvidia && process.forked && runtime.load.unwitnessed;
    if process.launches_no_kernel() || (is_traced == Some(true) && !hangs_cuda_gdb) {
        return Some(Outcome::Pass);
    }
    if process.role != Role::Child {
        let was_left = is_traced == Some(false) && tree.debugger_of(process).is_some();
        return Some(was_left.then(|| left_by_debugger(process, &runtime, vendor)).into());
    }
    if program_uses_gpu && !process.has_started(vendor) {
        return Some(Outcome::Pass);
    }

    let is_debugged = snapshot.debugger(vendor).is_some_and(|debugger| debugger.is_chosen == Some(true));
    let may_be_followed = is_traced.is_none() && snapshot.follows_children;
    let is_missed = is_debugged && uses_gpu(process, vendor) && !may_be_followed;
    let severity = if is_missed { Severity::Warning } else { Severity::Note };
    // gdb follows the first child that is forked, and so reaches no other.
    let is_first_child = tree.is_first_child(process);
    let went_elsewhere = snapshot.follows_children && is_traced == Some(false);
    let debugger = vendor.debugger();
    let effect = if went_elsewhere || !is_first_child { "does not trace it" } else { "stays with the parent" };
    let title = vendor.runtime().title();
    let summary = format!("the {title} runs in a child process, {}; {debugger} {effect}", process.label());
    let mut finding = Finding::new(severity, summary).mapping(&runtime, "");
    if went_elsewhere {
        finding = finding.evidence("it was told to follow children, and left with an earlier one");
    }
    if program_uses_gpu {
        finding =
            finding.evidence("the parent started the runtime too, but a debugger there sees only its own kernels");
    }
    if hangs_cuda_gdb {
        let why = format!("pid {} loaded it and forked, and cuda-gdb cannot follow it from there", process.ppid);
        return Some(
            finding.evidence(why).fix(format!("load it after the fork, and use {FOLLOW} in the debugger")).into(),
        );
    }
    Some(finding.fix(advice(process, tree.parent_of(process), debugger, is_first_child && !went_elsewhere)).into())
}

fn left_by_debugger(process: &Process, runtime: &Mapping, vendor: Vendor) -> Finding {
    let summary = format!("{} no longer traced {} when it started the runtime", vendor.debugger(), process.label());
    Finding::warning(summary)
        .mapping(runtime, "")
        .evidence("gdb leaves the program when it follows a child of it, or at `detach`")
        .fix("use `set follow-fork-mode parent` in the debugger")
}

fn advice(process: &Process, parent: Option<&Process>, debugger: &str, can_follow: bool) -> String {
    if process.forked && can_follow {
        return format!("use {FOLLOW} in the debugger");
    }
    if process.forked {
        return format!("let the child wait before it uses the GPU, and attach: {debugger} -p PID");
    }
    let spawns_itself = parent.is_some_and(|parent| parent.exe == process.exe);
    if let Some(launcher) = Launcher::of(&process.env, base_name(&process.exe), spawns_itself) {
        return launcher.advice(debugger);
    }
    // A script forks for each `$(...)`, and such a child leaves no trace.
    if let Some(script) = parent.and_then(|parent| launchers::shell_script(&parent.exe, &parent.argv)) {
        return format!("in {script}, put `{debugger} --args` before {}, and run the script itself", process.name());
    }
    if can_follow {
        format!("use {FOLLOW} in the debugger, or debug {} itself", process.exe)
    } else {
        format!("debug {} itself: put `{debugger} --args` before it where it is started", process.exe)
    }
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::RuntimeInChild;
    use crate::rules::testing::{Answer, NOTE, WARNING, answer, env, finding, healthy};
    use crate::snapshot::{Process, Role, Snapshot};

    fn with_child(change: impl FnOnce(&mut Process)) -> Snapshot {
        let mut run = healthy(Vendor::Nvidia);
        let mut child = Process { pid: 101, ppid: 100, role: Role::Child, ..run.processes[0].clone() };
        change(&mut child);
        run.processes.push(child);
        run
    }

    #[test]
    fn a_worker_is_named_though_its_parent_started_the_runtime_too() {
        let mut run = with_child(|worker| worker.env = env(&[("TORCHELASTIC_RUN_ID", "none")]));
        assert_eq!(answer(RuntimeInChild, &run), NOTE);
        assert!(finding(RuntimeInChild, &run).unwrap().fix.contains("WORLD_SIZE=1"));
        run.debuggers[0].is_chosen = Some(true);
        assert_eq!(answer(RuntimeInChild, &run), WARNING);
    }

    #[test]
    fn a_child_that_runs_no_kernel_is_no_worker() {
        let only_loads = with_child(|child| child.starts = Some(Vec::new()));
        assert_eq!(answer(RuntimeInChild, &only_loads), Answer::Passed);
        let mut only_lists = with_child(|child| child.exe = "/usr/bin/nvidia-smi".to_owned());
        assert_eq!(answer(RuntimeInChild, &only_lists), Answer::Passed);
        only_lists.processes[0].starts = Some(Vec::new());
        assert_eq!(answer(RuntimeInChild, &only_lists), Answer::Passed);
        assert_eq!(answer(RuntimeInChild, &with_child(|child| child.only_compiles = true)), Answer::Passed);
    }
}
