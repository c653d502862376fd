//! The parts of a trace that are missing: the end of a log, or a whole program.

use std::collections::{HashMap, HashSet};

use super::reach;
use crate::formats::shim_log::{Event, Exec, Log, MOST_EVENTS, Restrict, Restricted};
use crate::fs::root::Root;
use crate::gather::system::own_process;
use crate::gather::system::start_up::{self, Unstarted};
use crate::snapshot::profiler::Untraced;
use crate::snapshot::{Env, Snapshot};
use crate::sorting::Sort;
use crate::text::{self, base_name};

/// The program images that the shim started in, by their own pid and by their parent's.
pub struct Started<'a>(HashMap<u32, Vec<&'a Log>>);

impl<'a> Started<'a> {
    pub fn new(logs: &'a [Log]) -> Self {
        let mut images: HashMap<u32, Vec<&Log>> = HashMap::new();
        for log in logs.iter().filter(|log| log.start.forked_from.is_none()) {
            images.entry(log.start.pid).or_default().push(log);
            images.entry(log.start.ppid).or_default().push(log);
        }
        for logs in images.values_mut() {
            logs.order_by(|log| log.start.time);
        }
        Self(images)
    }

    fn after(&self, exec: &Exec) -> &[&'a Log] {
        let logs = self.0.get(&exec.pid).map_or(&[][..], Vec::as_slice);
        &logs[logs.partition_point(|log| log.start.time < exec.time)..]
    }

    pub fn has(&self, exec: &Exec, parent: &Log) -> bool {
        let answers = |log: &Log| if exec.is_spawn() { is_spawned_by(log, exec) } else { log.start.pid == exec.pid };
        self.after(exec).iter().any(|log| log.start.host == parent.start.host && answers(log))
    }

    /// A static program can start traced children, so a log with its pid as the parent proves nothing.
    pub fn has_image(&self, exec: &Exec, root: &Root) -> bool {
        self.after(exec).iter().any(|log| log.start.pid == exec.pid) && !start_up::ignores_preloads(root, exec)
    }
}

/// For a script, the kernel puts the interpreter in front of the arguments.
fn is_spawned_by(log: &Log, spawn: &Exec) -> bool {
    let start = &log.start;
    let names = [spawn.argv.first(), Some(&spawn.path)].map(|name| name.map(|name| base_name(name)));
    // The same command may be run twice, once without the shim.
    spawn.traced
        && start.ppid == spawn.pid
        && start.argv.ends_with(spawn.argv.get(1..).unwrap_or_default())
        && start.argv.iter().chain([&start.exe]).any(|word| names.contains(&Some(base_name(word))))
}

fn execs(log: &Log) -> impl DoubleEndedIterator<Item = &Exec> {
    log.events.iter().filter_map(|event| if let Event::Exec(exec) = event { Some(exec) } else { None })
}

fn restrictions(log: &Log) -> impl Iterator<Item = &Restrict> {
    log.events.iter().filter_map(|event| if let Event::Restrict(it) = event { Some(it) } else { None })
}

fn add_once(sentences: &mut Vec<String>, sentence: String) {
    if !sentences.contains(&sentence) {
        sentences.push(sentence);
    }
}

/// Accounts for the programs that the process of `log` started, and that left no log.
pub fn add_children(snapshot: &mut Snapshot, root: &Root, log: &Log, started: &Started) {
    let with_other_root: HashSet<_> =
        restrictions(log).filter(|it| it.what == Restricted::Root).map(|it| it.pid).collect();
    let new_users: HashMap<_, _> = restrictions(log).filter_map(|it| Some((it.pid, it.uid?))).collect();
    let mut pids = HashSet::new();
    let mut commands = HashSet::new();
    // Shells try every directory of `PATH` in turn, so only a process's last `exec` counts. Every spawn does.
    for exec in execs(log).rev().filter(|exec| exec.is_spawn() || pids.insert(exec.pid)) {
        if started.has(exec, log) {
            continue;
        }
        let located = Exec { path: path_of(root, exec, log), ..exec.clone() };
        let has_other_root = with_other_root.contains(&exec.pid) || with_other_root.contains(&log.start.pid);
        if has_other_root && start_up::program_of(root, &located).is_none() {
            add_once(
                &mut snapshot.lost,
                format!("{} was not traced: it was started in another root directory", exec.path),
            );
        } else if commands.insert((&exec.path, &exec.argv, &exec.cwd, &exec.env)) {
            let new_user = new_users.get(&exec.pid).or(new_users.get(&log.start.pid)).copied();
            add_unstarted(snapshot, root, &located, Some(log), new_user);
        }
    }
}

/// The functions that take a new environment search the `PATH` of the old one.
fn path_of(root: &Root, exec: &Exec, log: &Log) -> String {
    if !["posix_spawnp", "execvpe"].contains(&exec.how.as_str()) {
        return exec.path.clone();
    }
    let changed =
        log.events.iter().rev().filter_map(|event| if let Event::Env { env } = event { Some(env) } else { None });
    let found = changed.chain([&log.start.env]).find_map(|env| start_up::which(root, &exec.path, env, &exec.cwd));
    found.unwrap_or_else(|| exec.path.clone())
}

/// With no `parent`, gpuwhy itself started the program.
pub fn add_unstarted(snapshot: &mut Snapshot, root: &Root, exec: &Exec, parent: Option<&Log>, new_user: Option<u32>) {
    let mut unstarted = start_up::explain(root, exec);
    if let (Unstarted::Untraced(why), Some(uid @ 1..)) = (&mut unstarted, new_user)
        && !start_up::ignores_preloads(root, exec)
    {
        let user = own_process::name_of(root, "/etc/passwd", uid).unwrap_or(uid.to_string());
        *why = format!(
            "{} was not traced: it was started as user {user}; put gpuwhy run after the command that changes the user",
            exec.path
        );
    }
    match unstarted {
        Unstarted::Died(mut process) => {
            if let Some(parent) = parent.map(|log| &log.start) {
                process.host.clone_from(&parent.host);
                process.pid_ns = parent.pid_ns;
                process.ppid = if exec.replaces(parent.pid) { parent.ppid } else { parent.pid };
            }
            snapshot.processes.push(*process);
        }
        Unstarted::Untraced(why) if snapshot.lost.contains(&why) => {}
        Unstarted::Untraced(why) if reach::could_load_gpu_library(root, exec) => {
            snapshot.lost.push(why);
            if !exec.traced || start_up::ignores_preloads(root, exec) {
                snapshot.untraced.push(Untraced { path: exec.path.clone(), lost_its_variables: !exec.traced });
            }
        }
        // The user asked about this very program.
        Unstarted::Untraced(why) if parent.is_none() => snapshot.gaps.push(why),
        Unstarted::Untraced(_) | Unstarted::NoSuchProgram => {}
    }
}

/// Accounts for events that are missing from `log` itself. `later` are the logs that began after it.
pub fn add_cut(snapshot: &mut Snapshot, root: &Root, log: &Log, later: &[Log]) {
    let Some(why) = why_cut(log, later) else { return };
    let start = &log.start;
    let as_exec = Exec { path: start.exe.clone(), argv: start.argv.clone(), cwd: start.cwd.clone(), ..Exec::default() };
    let sentence = format!("the log of pid {} is partial: {why}", start.pid);
    let has_asked = log.events.iter().any(|event| matches!(event, Event::Request(_)));
    if has_asked || reach::could_load_gpu_library(root, &Exec { env: without_preloads(log), ..as_exec }) {
        snapshot.lost.push(sentence);
    } else {
        snapshot.gaps.push(sentence);
    }
}

fn without_preloads(log: &Log) -> Env {
    let mut env = log.start.env.clone();
    env.remove("LD_PRELOAD");
    env
}

fn why_cut(log: &Log, later: &[Log]) -> Option<String> {
    if log.events.iter().any(|event| matches!(event, Event::Cut)) {
        return Some("the process could not write to it, for a full disk or a limit".to_owned());
    }
    if log.events.iter().any(|event| matches!(event, Event::TooLong)) {
        return Some(format!("only its first {MOST_EVENTS} events are judged"));
    }
    if log.damaged_lines > 0 {
        return Some(format!("{} of it cannot be read", text::count(log.damaged_lines, "line")));
    }
    let restriction = last_words(log)
        .into_iter()
        .find(|it| !later.iter().any(|log| log.start.pid == it.pid && log.start.forked_from.is_some()))?;
    let change = match restriction.what {
        Restricted::User => "changed its user",
        Restricted::Root => "changed its root directory",
        Restricted::Undumpable | Restricted::Dumpable | Restricted::Other => "restricted its own system calls",
    };
    Some(format!("pid {} {change}, and wrote no more; gpuwhy run can follow such a process", restriction.pid))
}

/// The restrictions that may have cut a process off from the log, and after which it wrote nothing there.
fn last_words(log: &Log) -> Vec<&Restrict> {
    let mut last: Vec<&Restrict> = Vec::new();
    for event in &log.events {
        let writer = match event {
            Event::Exec(exec) => exec.pid,
            Event::Restrict(restriction) => restriction.pid,
            _ => log.start.pid,
        };
        last.retain(|restriction| restriction.pid != writer);
        if let Event::Restrict(restriction @ Restrict { may_cut: true, .. }) = event {
            last.push(restriction);
        }
    }
    last
}
