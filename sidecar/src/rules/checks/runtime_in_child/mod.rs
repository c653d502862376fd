use crate::rules::common::process::each_program;
use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::{Basis, Mapping, Process, Role, Snapshot};
use crate::vendors::Vendor;

pub const RULE: Rule =
    Rule { layer: Layer::Loader, page: include_str!("page.md"), checks: &[check], messages: &[], explains: &[] };

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let judge_for = |vendor: Vendor| {
        // A program that reaches the GPU itself can be debugged, whatever its workers do.
        let reaches_gpu = |process: &Process| {
            vendor.pick(process.copies_of(vendor.runtime()).next().is_some(), process.driver_start.is_some())
        };
        let program_does = snapshot.programs().any(|process| process.role == Role::Program && reaches_gpu(process));
        each_program(snapshot, |process| {
            let runtime = process.copies_of(vendor.runtime()).next().filter(|_| process.basis == Basis::Traced)?;
            let is_hidden = process.role == Role::Child && !program_does;
            Some(is_hidden.then(|| in_child(process, &runtime, vendor)).into())
        })
    };
    Vendor::ALL.into_iter().flat_map(judge_for).collect()
}

fn in_child(process: &Process, runtime: &Mapping, vendor: Vendor) -> Finding {
    let (title, child, debugger) = (vendor.runtime().title(), process.label(), vendor.debugger());
    let finding =
        Finding::note(format!("the {title} runs in a child process, {child}; {debugger} stays with the parent"));
    let follow = "`set follow-fork-mode child`";
    match (process.forked, runtime.load.unwitnessed) {
        (true, true) => finding
            .evidence(format!(
                "pid {} loaded it and forked; cuda-gdb hangs when the child then calls cuInit",
                process.ppid
            ))
            .fix(format!("load it after the fork, and use {follow} in the debugger")),
        (true, false) => finding.fix(format!("use {follow} in the debugger")),
        (false, _) => finding.fix(format!("use {follow} in the debugger, or debug {} itself", process.exe)),
    }
    .mapping(runtime, "")
}
