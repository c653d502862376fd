//! A running process that has no shim, read from outside.

mod address_space;
mod devices;
mod libraries;

use std::io;

use anyhow::{Context, Result, ensure};
use nix::unistd::getuid;

use self::address_space::AddressSpace;
use super::Machine;
use super::system::procfs::Running;
use super::system::{debugger, own_process, profilers};
use super::trace;
use crate::fix;
use crate::formats::shim_log::Start;
use crate::fs::root::Root;
use crate::loader::Files;
use crate::snapshot::{Basis, Command, Live, Process, Role, Snapshot};

/// Also gives the machine as the process sees it.
pub fn inspect(machine: &Machine, pid: u32) -> Result<(Snapshot, Machine)> {
    let process = living_thread(pid)?;
    let inside = process.own_root().map_or_else(|| machine.afresh(), |root| machine.within(root));
    let mut snapshot = Snapshot { command: Command::Inspect, origin: own_process::origin(), ..Snapshot::default() };
    add_process(&mut snapshot, &inside, &process, pid)?;

    // The debugger that holds it is the one to judge against.
    if let Some(tracer) = process.status("TracerPid").filter(|pid| *pid != 0).map(|pid| Running { pid }) {
        snapshot.processes[0].live.get_or_insert_default().tracer = Some((tracer.pid, tracer.name()));
        snapshot.processes.extend(as_debugger(&tracer));
    }
    profilers::recognise(&mut snapshot, &inside.local);
    machine.add_debuggers(&mut snapshot, true);
    snapshot.processes.truncate(1);

    inside.add_host(&mut snapshot);
    if let Some(uid) = process.status("Uid")
        && uid != getuid().as_raw()
        && snapshot.host.is_some()
    {
        let why = "access to devices and directories was judged for this user";
        snapshot.gaps.push(format!("what user {uid}, who runs it, may open: {why}"));
    }
    Ok((snapshot, inside))
}

/// A process lives on after its first thread has ended, and that thread then shows nothing.
fn living_thread(pid: u32) -> Result<Running> {
    let leader = Running { pid };
    ensure!(leader.status("Pid").is_some(), "there is no process {pid}");
    if leader.status("VmSize").is_some() {
        return Ok(leader);
    }
    Ok(leader.threads().find(Running::has_files).unwrap_or(leader))
}

fn add_process(snapshot: &mut Snapshot, inside: &Machine, process: &Running, pid: u32) -> Result<()> {
    let start = Start { pid, ..start(process) };
    let regions = match process.regions() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            snapshot.processes.push(hidden(start));
            return Ok(());
        }
        regions => regions.with_context(|| format!("cannot read {}", process.path("maps")))?,
    };
    let space = AddressSpace { process, root: &inside.local, regions, memory: process.memory() };
    let mut inspected = libraries::inspect(&space, start, &mut snapshot.gaps);
    let is_there = !space.regions.is_empty() && process.has_files();
    ensure!(is_there, "pid {pid} runs no program: it has ended, or is a kernel thread");
    inspected.process.start_context.holds = devices::holds(process, &space.regions, &inspected.process);
    trace::add(snapshot, (inspected.process, inspected.setups));
    fix::mark(inside, &[inspected.log], snapshot);
    Ok(())
}

fn start(process: &Running) -> Start {
    Start {
        ppid: process.status("PPid").unwrap_or(0),
        host: own_process::host_name().to_owned(),
        pid_ns: process.pid_namespace(),
        exe: process.place("exe"),
        argv: process.argv(),
        cwd: process.place("cwd"),
        env: process.env(),
        ..Start::default()
    }
}

fn hidden(Start { pid, ppid, host, argv, .. }: Start) -> Process {
    let why = format!("the libraries of pid {pid} are hidden; run gpuwhy as its user, as root or with CAP_SYS_PTRACE");
    let live = Some(Live { hidden: Some(why), ..Live::default() });
    Process { pid, ppid, host, argv, basis: Basis::Maps, files_unseen: true, live, ..Process::default() }
}

/// A running process, if it is a gdb.
pub fn as_debugger(gdb: &Running) -> Option<Process> {
    let Start { ppid, host, exe, argv, env, cwd, .. } = start(gdb);
    let is_debugger = debugger::is_gdb(&Root::this_machine(), &exe);
    let role = Role::Debugger;
    is_debugger.then(|| Process { pid: gdb.pid, ppid, host, exe, argv, env, cwd, role, ..Process::default() })
}

/// The processes that `tracer` holds.
pub fn traced_by(tracer: u32) -> Vec<Running> {
    let pids = Root::this_machine().names_in("/proc").into_iter().filter_map(|name| name.parse().ok());
    pids.map(|pid| Running { pid }).filter(|process| process.status("TracerPid") == Some(tracer)).collect()
}
