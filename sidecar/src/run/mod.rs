//! Runs a program under the shim, and gathers what it did.

pub mod capture;
pub mod child;
mod descriptors;
pub mod files;
mod keeper;
pub mod logs;
pub mod rank;
mod survivors;

use anyhow::{Context, Result};

use self::capture::{Captured, Redirection};
pub use self::child::{NotStarted, end_like};
use self::files::{Contents, Files};
use self::keeper::{Duties, Keeper, Progress};
use self::logs::Logs;
use self::survivors::Survivors;
use crate::fix;
use crate::fix::keep::FixedRun;
use crate::fix::server::FixServer;
use crate::formats::shim_log::{Exec, Log};
use crate::gather::Machine;
use crate::gather::trace::Launch;
pub use crate::gather::trace::now;
use crate::launch::shim_file;
use crate::snapshot::{Ending, Snapshot};
use crate::stacks::{self, StackServer};

/// What a run does besides tracing.
#[derive(Clone, Copy, Default)]
pub struct Extras {
    pub fix: bool,
    pub stacks: bool,
    pub follow: bool,
}

/// Where the results of `gpuwhy run` go.
pub struct Results<'a> {
    pub files: &'a Files,
    /// Makes the files' contents, when the keeper has to. It must start no process.
    pub render: &'a (dyn Fn(Snapshot) -> Result<Contents> + Sync),
    /// The report goes to standard output, so gpuwhy keeps that.
    pub uses_standard_output: bool,
}

/// Until this is dropped, the keeper saves the results if gpuwhy dies.
pub struct Unsaved {
    _keeper: Option<Keeper>,
    _logs: Logs,
}

/// For a program of gpuwhy's own, which is deleted before its report is read. A `keep:` line would be of no use.
pub fn traced(machine: &Machine, command: &[String], fix: bool) -> Result<(Snapshot, Ending)> {
    let (snapshot, ending, _) = traced_with(machine, command, Extras { fix, ..Extras::default() }, None)?;
    Ok((Snapshot { keep: None, ..snapshot }, ending))
}

/// Runs `command` under the shim, and gathers what it did. With `results`, the program gets gpuwhy's descriptors for
/// itself, and its output is read.
pub fn traced_with(
    machine: &Machine,
    command: &[String],
    extras: Extras,
    results: Option<&Results>,
) -> Result<(Snapshot, Ending, Unsaved)> {
    let held = child::HeldSignals::all()?;
    let shim = shim_file::for_one_run()?;
    let logs = Logs::new()?;
    let exec = first_exec(machine, command);
    // It comes before the sockets and threads below, none of which it may have.
    let (keeper, redirections) = results.and_then(|results| start_keeper(machine, &logs, &exec, results)).unzip();
    let fixer = extras.fix.then(|| FixServer::bind(&logs)).transpose().context("cannot set up --fix")?;
    let reader = extras.stacks.then(|| StackServer::bind(&logs.dir())).transpose().context("cannot set up --stacks")?;
    let preloaded = if extras.fix { fix::preload_for(&machine.local, &exec) } else { None };
    let driver = preloaded.as_ref().map(|correction| correction.target.as_str());
    let mut variables = vec![("LD_PRELOAD", preload_list(machine, [shim.path.as_str()].into_iter().chain(driver)))];
    variables.extend(logs.variables());
    variables.extend(fixer.iter().map(|server| ("GPUWHY_FIX", server.path.clone())));
    variables.extend(reader.iter().map(|server| ("GPUWHY_STACKS", server.path.clone())));
    variables.extend(extras.follow.then(|| ("GPUWHY_FOLLOW", "1".to_owned())));

    let child = child::spawn(command, &variables, redirections.unwrap_or_default(), held)?;
    let mut progress = Progress { pid: child.pid(), ..Progress::default() };
    keeper.iter().for_each(|keeper| keeper.tell(progress));
    if let Some(results) = results {
        let last_kept = if results.uses_standard_output { libc::STDOUT_FILENO } else { libc::STDERR_FILENO };
        let mut given = descriptors::inherited();
        if descriptors::may_belong_to_a_tool() {
            given.retain(|descriptor| *descriptor <= libc::STDERR_FILENO);
        }
        // SAFETY: gpuwhy has opened all that it is going to write to.
        unsafe { descriptors::release(given, &[libc::STDERR_FILENO, last_kept]) };
    }
    if let Some(reader) = &reader {
        reader.start();
    }
    let (waited, made) = match fixer {
        Some(server) => server.serve_during(machine, || child.wait()),
        None => (child.wait(), Vec::new()),
    };
    progress.ending = waited.context("cannot wait for the program")?;
    let asked_to_end = child::was_asked_to_end();
    keeper.iter().for_each(|keeper| keeper.tell(progress));
    // The keeper would die with the first process of a container.
    if results.is_some_and(|results| std::process::id() != 1 || !results.files.has_recording()) {
        child::end_on_interrupt(held);
    }

    let survivors = Survivors::after_a_moment(&logs.dir());
    let captured = match results {
        Some(_) => keeper.as_ref().and_then(Keeper::flush).unwrap_or_else(Captured::lost),
        None => Captured::default(),
    };
    let (mut read, lost) = logs.read_all();
    if let Some(reader) = reader {
        reader.finish(&mut read);
    }
    let mut snapshot = of_run(machine, (read, lost), &exec, progress, captured);
    snapshot.asked_to_end = asked_to_end;
    survivors.add_to(&mut snapshot);
    if extras.stacks {
        stacks::mark_missing(&mut snapshot, &shim.path);
    }
    // No variable reaches a child that `--follow` has to bring back.
    if extras.fix && !extras.follow {
        let root = &machine.local.afresh();
        let launch = &Exec { pid: progress.pid, ..exec };
        snapshot.keep = FixedRun { root, snapshot: &snapshot, launch, shim: &shim.path, preloaded: driver }.keep();
    }
    if extras.fix {
        snapshot.corrections = Some(preloaded.map(|correction| correction.sentence).into_iter().chain(made).collect());
    }
    Ok((snapshot, progress.ending, Unsaved { _keeper: keeper, _logs: logs }))
}

/// Also gives the pipes that the program is to write to. Without a keeper, it writes where it would have.
fn start_keeper(machine: &Machine, logs: &Logs, exec: &Exec, results: &Results) -> Option<(Keeper, Vec<Redirection>)> {
    let render = |progress: Progress, captured| {
        let mut snapshot = of_run(machine, logs.read_all(), exec, progress, captured);
        if progress.ending == Ending::Unknown {
            snapshot
                .lost
                .push("this was recorded while the program ran: it still does, or its whole job was killed".into());
        }
        (results.render)(snapshot)
    };
    let keeper = Keeper::start(&Duties { logs, files: results.files, render: &render });
    keeper.inspect_err(|error| log::debug!("no keeper: {error}")).ok()
}

fn of_run(
    machine: &Machine,
    logs: (Vec<Log>, Vec<String>),
    exec: &Exec,
    progress: Progress,
    captured: Captured,
) -> Snapshot {
    let launch = Launch { exec: Exec { pid: progress.pid, ..exec.clone() }, ending: progress.ending };
    let mut snapshot = gathered(machine, logs, (progress.pid != 0).then_some(&launch));
    captured.add_to(&mut snapshot);
    snapshot
}

/// What a shim in gpuwhy would have logged of the program's start, but for its pid.
fn first_exec(machine: &Machine, command: &[String]) -> Exec {
    Exec {
        time: now(),
        path: command.first().cloned().unwrap_or_default(),
        argv: command.to_vec(),
        cwd: machine.cwd.clone(),
        env: machine.env.clone(),
        traced: true,
        ..Exec::default()
    }
}

/// What some logs show. `lost` has a sentence on each part of the trace that is missing.
pub fn gathered(machine: &Machine, (logs, lost): (Vec<Log>, Vec<String>), launch: Option<&Launch>) -> Snapshot {
    let machine = machine.afresh();
    let mut snapshot = machine.traced(&logs, launch);
    snapshot.lost.extend(lost);
    snapshot
}

/// `first`, then whatever the user preloads.
pub fn preload_list<'a>(machine: &'a Machine, first: impl IntoIterator<Item = &'a str>) -> String {
    let own = machine.env.get("LD_PRELOAD").map(String::as_str).filter(|list| !list.is_empty());
    first.into_iter().chain(own).collect::<Vec<_>>().join(":")
}
