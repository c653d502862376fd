//! Says of each load of a snapshot whether `--fix` would have changed it, by putting the shim's questions again.

use std::collections::{HashMap, HashSet};

use super::choice::{Action, Corrector, preload_for};
use crate::formats::shim_log::{Event, Exec, Log};
use crate::fs::root::Root;
use crate::gather::Machine;
use crate::gather::trace::replay::{Call, Replay};
use crate::gather::trace::sees_program;
use crate::parallel;
use crate::snapshot::{Basis, How, Load, LoadId, Process, ProcessId, Role, Setup, Snapshot};

/// `logs` are those that the snapshot's processes come from, in the same order.
pub fn mark(machine: &Machine, logs: &[Log], snapshot: &mut Snapshot) {
    let corrector = Corrector::new(machine);
    let preloads_driver = would_preload_driver(&machine.local, snapshot);
    let mut logs = logs.iter();
    let shadow_of = |setup: &Setup| Some((setup.process?, setup.shadow.known()?.load?));
    let shadows: HashMap<_, _> = snapshot.setups.iter().filter_map(shadow_of).collect();
    let next_log = |process: &Process| if process.basis == Basis::Predicted { None } else { logs.next() };
    let logs: Vec<_> = snapshot.processes.iter().map(next_log).collect();
    let all_actions = parallel::map_if_many(logs.len(), 0..logs.len(), |index| {
        let process = &snapshot.processes[index];
        if let Some(log) = logs[index]
            && process.asks_for_gpu()
            && let Some(root) = machine.roots().into_iter().find(|root| sees_program(root, log))
        {
            return actions_for(&corrector, root, log, process, shadows.get(&ProcessId(index)).copied());
        }
        HashMap::new()
    });
    for (index, (process, actions)) in snapshot.processes.iter_mut().zip(all_actions).enumerate() {
        let shadow = shadows.get(&ProcessId(index)).copied();
        for id in (0..process.loads.len()).map(LoadId) {
            let load = &process.loads[id];
            if load.family().is_none() && !load.is_at_run_time() && Some(id) != shadow {
                continue;
            }
            let is_changed = match request_behind(process, id) {
                Some(request) if Some(id) == shadow => actions.contains_key(&request),
                Some(request) => is_changed_by(load, actions.get(&request), actions.get(&id)),
                None => preloads_driver && is_stub(load),
            };
            process.loads[id].correctable = Some(is_changed);
        }
    }
}

/// `--fix` preloads only for the command that it is given; the children of that inherit it.
fn would_preload_driver(root: &Root, snapshot: &Snapshot) -> bool {
    let command = snapshot.processes.iter().find(|process| matches!(process.role, Role::Program | Role::Debugger));
    let Some(command) = command.filter(|process| process.loads.iter().any(is_stub)) else { return false };
    let exec =
        Exec { path: command.exe.clone(), env: command.env.clone(), cwd: command.cwd.clone(), ..Exec::default() };
    preload_for(root, &exec).is_some()
}

/// What would be done about each request, and about each load of a driver that is closed too early.
fn actions_for(
    corrector: &Corrector,
    root: &Root,
    log: &Log,
    process: &Process,
    shadow: Option<LoadId>,
) -> HashMap<LoadId, Action> {
    let of_gpu = process.numbered_loads().filter(|(_, load)| load.family().is_some());
    let ids = of_gpu.map(|(id, _)| id).chain(shadow);
    let worth_asking: HashSet<_> = ids.filter_map(|id| request_behind(process, id)).collect();
    let mut actions = HashMap::new();
    let (mut replay, events) = Replay::at_start_of(root, log);
    for up_to_question in events.split_inclusive(|event| question_in(event).is_some()) {
        replay.feed(up_to_question);
        let Some(seq) = up_to_question.last().and_then(question_in) else { continue };
        let request = match replay.call(seq) {
            Some(Call::Open(load)) if !worth_asking.contains(&load) => continue,
            Some(Call::Open(load)) => Some(load),
            _ => None,
        };
        let for_shadow = || shadow.and_then(|_| Corrector::for_shadow(root, &replay, seq));
        let Some(correction) = corrector.for_call(root, &replay, seq).or_else(for_shadow) else { continue };
        let load = match correction.action {
            Action::KeepOpen(driver) => replay.load_list.load_of(driver),
            Action::Redirect | Action::OpenFirst => request,
        };
        if let Some(load) = load {
            actions.entry(load).or_insert(correction.action);
        }
    }
    actions
}

/// The `seq` of an event that the shim asks about under `--fix`.
fn question_in(event: &Event) -> Option<u64> {
    match event {
        Event::Request(request) if !request.fix => Some(request.seq),
        Event::Close { seq, .. } => Some(*seq),
        _ => None,
    }
}

/// The `dlopen` that a load is, or that brought it as a dependency. `None` for one made at start-up.
fn request_behind(process: &Process, mut id: LoadId) -> Option<LoadId> {
    while process.loads[id].how == How::Needed {
        id = process.loads[id].caller_load.filter(|caller| *caller < id)?;
    }
    process.loads[id].is_at_run_time().then_some(id)
}

fn is_changed_by(load: &Load, of_request: Option<&Action>, of_load: Option<&Action>) -> bool {
    match (of_request, of_load) {
        (Some(Action::Redirect), _) | (_, Some(Action::KeepOpen(_))) => true,
        // It leaves the rest of a request that worked as it was.
        (Some(Action::OpenFirst), _) => is_stub(load) || load.ok != Some(true),
        _ => false,
    }
}

fn is_stub(load: &Load) -> bool {
    load.found.as_ref().is_some_and(|found| found.file.is_stub())
}
