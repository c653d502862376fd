use crate::rules::Code::RuntimeInChild;
use crate::rules::testing::{Answer, NOTE, WARNING, answer, env, finding, healthy};
use crate::snapshot::{Process, Role, Snapshot};
use crate::vendors::Vendor;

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
    let only_loads = with_child(|child| (child.driver_start, child.starts) = (None, Some(Vec::new())));
    assert_eq!(answer(RuntimeInChild, &only_loads), Answer::Passed);
    let mut only_lists = with_child(|child| child.exe = "/usr/bin/nvidia-smi".to_owned());
    assert_eq!(answer(RuntimeInChild, &only_lists), Answer::Passed);
    (only_lists.processes[0].driver_start, only_lists.processes[0].starts) = (None, Some(Vec::new()));
    assert_eq!(answer(RuntimeInChild, &only_lists), Answer::Passed);
    assert_eq!(answer(RuntimeInChild, &with_child(|child| child.only_compiles = true)), Answer::Passed);
}
