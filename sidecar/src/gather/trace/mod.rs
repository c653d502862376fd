//! A directory of shim logs as a family of processes.

mod endings;
pub mod load_list;
pub mod logs;
mod loss;
mod reach;
pub mod replay;
pub mod roles;
pub mod setup;
pub mod unmeasured;

use std::time::{SystemTime, UNIX_EPOCH};

use self::endings::Endings;
pub use self::logs::{log_paths, read_log, read_logs};
pub use self::loss::Started;
use super::system::own_process;
use super::system::procfs::Running;
use crate::formats::shim_log::{self, Event, Exec, Log};
use crate::fs::root::Root;
use crate::parallel;
use crate::snapshot::{Ending, Process, ProcessId, Setup, Snapshot};

/// How gpuwhy itself started a program.
pub struct Launch {
    pub exec: Exec,
    pub ending: Ending,
}

/// Adds the processes of `logs`, and those that they tried to start, to a snapshot. `roots` are the file systems
/// that a process may have seen, the likeliest first.
pub fn add_processes(snapshot: &mut Snapshot, logs: &[Log], launch: Option<&Launch>, roots: &[&Root]) {
    let launched = launch.map(|launch| launch.exec.pid);
    let last_of_launched = logs.iter().rposition(|log| Some(log.start.pid) == launched);
    let started = Started::new(logs);
    let endings = Endings::new(logs);
    let replays = parallel::map_if_many(logs.len(), logs.iter().enumerate(), |(index, log)| {
        let own_root = root_of_process(log, roots);
        let root = roots.iter().copied().find(|root| sees_program(root, log)).cloned().or(own_root);
        let root = root.unwrap_or_else(|| roots[0].clone());
        let ending = if Some(index) == last_of_launched { launch.map(|launch| launch.ending) } else { None };
        (replayed(&root, log, ending.or(endings.of(index))), root)
    });
    for (index, ((mut process, setups), root)) in replays.into_iter().enumerate() {
        let (log, root) = (&logs[index], &root);
        process.start_context.crashed_forks = endings.crashed_forks(log);
        add(snapshot, (process, setups));
        loss::add_cut(snapshot, root, log, &logs[index + 1..]);
        if !snapshot.processes.last().is_some_and(|process| process.files_unseen) {
            loss::add_children(snapshot, root, log, &started);
        }
    }
    if let Some(launch) = launch.filter(|launch| !started.has_image(&launch.exec, roots[0])) {
        loss::add_unstarted(snapshot, roots[0], &launch.exec, None, None);
    }
    roles::assign(&mut snapshot.processes, launched, roots[0]);
    let Snapshot { processes, setups, .. } = snapshot;
    setups.retain(|setup| setup.process.is_some_and(|index| processes[index].is_judged()));
}

pub fn add(snapshot: &mut Snapshot, (process, setups): (Process, Vec<Setup>)) {
    let index = Some(ProcessId(snapshot.processes.len()));
    snapshot.processes.push(process);
    snapshot.setups.extend(setups.into_iter().map(|setup| Setup { process: index, ..setup }));
}

fn replayed(root: &Root, log: &Log, ending: Option<Ending>) -> (Process, Vec<Setup>) {
    let mut replay = replay::Replay::of(root, log);
    let starts = std::mem::take(&mut replay.starts);
    let mut load_list = replay.close();
    let was_orderly = load_list.process.ending == Ending::Orderly;
    let is_gone = || is_local(log) && Running { pid: log.start.pid }.has_ended();
    load_list.process.ending = match ending {
        Some(ending) => ending,
        None if !was_orderly && is_gone() => Ending::Abrupt,
        None => load_list.process.ending,
    };
    // The loader ends a process with `_exit(127)`.
    if !was_orderly && matches!(load_list.process.ending, Ending::Abrupt | Ending::Status(127)) {
        load_list.process.unbound = load_list.linker.unbound_call().map(|failure| *failure);
    }
    starts.settle(&mut load_list.process, now());
    setup::finish(root, load_list)
}

/// In the unit of the shim's log.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_micros() as u64)
}

pub fn is_local(log: &Log) -> bool {
    log.start.host == own_process::host_name() && log.start.pid_ns == own_process::pid_namespace()
}

pub fn sees_program(root: &Root, log: &Log) -> bool {
    let program = log.events.iter().find_map(|event| match event {
        Event::Object(object) if object.role == Some(shim_log::Role::Program) => Some(object),
        _ => None,
    });
    let at_exe = |program: &shim_log::Object| shim_log::Object { path: log.start.exe.clone(), ..program.clone() };
    program.is_some_and(|program| replay::read_from(root, &at_exe(program), "").is_some())
}

/// The files of a live process in another mount namespace.
fn root_of_process(log: &Log, tried: &[&Root]) -> Option<Root> {
    let worth_trying =
        log.start.pid_ns == own_process::pid_namespace() && !tried.iter().any(|root| sees_program(root, log));
    worth_trying.then(|| Root::at(&format!("/proc/{}/root", log.start.pid))).filter(|root| sees_program(root, log))
}
