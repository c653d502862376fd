//! A folder of shim logs as a family of processes.

pub mod load_list;
pub mod replay;
pub mod roles;
pub mod setup;

use std::collections::{HashMap, HashSet};
use std::io::BufReader;

use super::system::procfs::Running;
use super::system::{own_process, start_up};
use crate::formats::shim_log::{self, Event, Exec, Log};
use crate::fs::disk;
use crate::fs::root::Root;
use crate::loader::Files;
use crate::snapshot::{Ending, Process, ProcessId, Setup, Snapshot};
use crate::text::{self, base_name, join};

/// How gpuwhy itself started a program.
pub struct Launch {
    pub exec: Exec,
    pub ending: Ending,
}

/// Reads one log.
pub fn read_log(path: &str) -> Result<Log, shim_log::Error> {
    shim_log::parse(BufReader::new(disk::open_regular(&text::to_path(path))?.0))
}

/// The paths of the logs in a folder.
pub fn log_paths(dir: &str) -> Vec<String> {
    let dir = join(&own_process::cwd(), dir);
    let names = Root::this_machine().names_in(&dir).into_iter().filter(|name| shim_log::is_log_name(name));
    names.map(|name| join(&dir, &name)).collect()
}

/// The logs that can be read, oldest first, and a sentence on each that cannot.
pub fn read_logs(paths: &[String]) -> (Vec<Log>, Vec<String>) {
    let (mut logs, mut gaps) = (Vec::new(), Vec::new());
    for path in paths {
        match read_log(path) {
            Ok(log) => logs.push(log),
            Err(error) => gaps.push(format!("{path} was left out: {error}")),
        }
    }
    logs.sort_by_key(|log| log.start.time);
    (logs, gaps)
}

/// Adds the processes of `logs`, and those that they tried to start, to a snapshot. `roots` are the file systems
/// that a process may have seen, the likeliest first.
pub fn add_processes(snapshot: &mut Snapshot, logs: &[Log], launch: Option<&Launch>, roots: &[&Root]) {
    let launched = launch.map(|launch| launch.exec.pid);
    let last_of_launched = logs.iter().rposition(|log| Some(log.start.pid) == launched);
    let started = Started::new(logs);
    for (index, log) in logs.iter().enumerate() {
        let own_root = root_of_process(log, roots);
        let root = roots.iter().copied().find(|root| sees_program(root, log)).or(own_root.as_ref()).unwrap_or(roots[0]);
        let ending = launch.filter(|_| Some(index) == last_of_launched).map(|launch| launch.ending);
        add(snapshot, replayed(root, log, ending));
        if log.damaged_lines > 0 {
            let (lines, pid) = (text::count(log.damaged_lines, "line"), log.start.pid);
            snapshot.gaps.push(format!("the log of pid {pid} is partial: {lines} of it cannot be read"));
        }
        if !snapshot.processes.last().is_some_and(|process| process.files_unseen) {
            for exec in last_attempts(log).filter(|exec| !started.has(exec, log)) {
                add_unstarted(snapshot, root, exec, Some(log));
            }
        }
    }
    if let Some(launch) = launch.filter(|launch| !started.has_image(&launch.exec, roots[0])) {
        add_unstarted(snapshot, roots[0], &launch.exec, None);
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
    replay::traced(root, log, |replay| {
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
        setup::finish(root, load_list)
    })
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

/// Shells try every folder of `PATH` in turn, so only a process's last `exec` counts. Every spawn does.
fn last_attempts(log: &Log) -> impl Iterator<Item = &Exec> {
    let mut pids = HashSet::new();
    let execs =
        log.events.iter().rev().filter_map(|event| if let Event::Exec(exec) = event { Some(exec) } else { None });
    execs.filter(move |exec| exec.is_spawn() || pids.insert(exec.pid))
}

/// The program images that the shim started in, by their own pid and by their parent's.
pub struct Started<'a>(HashMap<u32, Vec<&'a Log>>);

impl<'a> Started<'a> {
    pub fn new(logs: &'a [Log]) -> Self {
        let mut images: HashMap<u32, Vec<&Log>> = HashMap::new();
        for log in logs.iter().filter(|log| log.start.forked_from.is_none()) {
            [log.start.pid, log.start.ppid].into_iter().for_each(|pid| images.entry(pid).or_default().push(log));
        }
        Self(images)
    }

    fn after(&self, exec: &Exec) -> impl Iterator<Item = &&'a Log> {
        self.0.get(&exec.pid).into_iter().flatten().filter(|log| log.start.time >= exec.time)
    }

    pub fn has(&self, exec: &Exec, parent: &Log) -> bool {
        let answers = |log: &Log| if exec.is_spawn() { is_spawned_by(log, exec) } else { log.start.pid == exec.pid };
        self.after(exec).any(|log| log.start.host == parent.start.host && answers(log))
    }

    /// A static program can start traced children, so a log with its pid as the parent proves nothing.
    fn has_image(&self, exec: &Exec, root: &Root) -> bool {
        self.after(exec).any(|log| log.start.pid == exec.pid) && !start_up::ignores_preloads(root, exec)
    }
}

/// For a script, the kernel puts the interpreter in front of the arguments.
fn is_spawned_by(log: &Log, spawn: &Exec) -> bool {
    let start = &log.start;
    let names = [spawn.argv.first(), Some(&spawn.path)].map(|name| name.map(|name| base_name(name)));
    start.ppid == spawn.pid
        && start.argv.ends_with(spawn.argv.get(1..).unwrap_or_default())
        && start.argv.iter().chain([&start.exe]).any(|word| names.contains(&Some(base_name(word))))
}

fn add_unstarted(snapshot: &mut Snapshot, root: &Root, exec: &Exec, parent: Option<&Log>) {
    match start_up::explain(root, exec) {
        start_up::Unstarted::Died(mut process) => {
            if let Some(parent) = parent.map(|log| &log.start) {
                (process.host, process.pid_ns) = (parent.host.clone(), parent.pid_ns);
                process.ppid = if exec.replaces(parent.pid) { parent.ppid } else { parent.pid };
            }
            snapshot.processes.push(*process);
        }
        start_up::Unstarted::Untraced(why) if !snapshot.gaps.contains(&why) => snapshot.gaps.push(why),
        start_up::Unstarted::Untraced(_) | start_up::Unstarted::NoSuchProgram => {}
    }
}
