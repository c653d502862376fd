//! A running process that has no shim, told as the log that the shim would have begun with.

mod address_space;

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Machine;
use super::live::address_space::AddressSpace;
use super::system::procfs::Running;
use super::system::{debugger, own_process};
use super::trace::load_list::LoadList;
use super::trace::{self, replay};
use crate::formats::link_map::Entry;
use crate::formats::maps::Region;
use crate::formats::shim_log::{self, Event, Log, Object, Start};
use crate::fs::root::Root;
use crate::loader::{Library, PROGRAM, Request};
use crate::snapshot::LoadId;
use crate::snapshot::{Basis, Fact, Live, Nature, Process, Role, Setup, Snapshot, Via};
use crate::vendors::{Family, nvidia};

/// One entry of the link map, with its file.
struct Loaded<'a> {
    entry: Entry,
    region: &'a Region,
    library: Option<Arc<Library>>,
}

/// Also gives the machine as the process sees it.
pub fn inspect(machine: &Machine, pid: u32) -> Result<(Snapshot, Machine)> {
    let leader = Running { pid };
    ensure!(leader.status("Pid").is_some(), "there is no process {pid}");
    // A process lives on after its first thread has ended, and that thread then shows nothing.
    let process = leader.threads().find(|it| leader.status("VmSize").is_none() && it.has_files()).unwrap_or(leader);
    let inside = process.own_root().map_or_else(|| machine.afresh(), |root| machine.within(root));
    let mut snapshot = Snapshot { origin: own_process::origin(), ..Snapshot::default() };
    let start = Start { pid, ..start(&process) };
    let (mut judged, setups) = match process.regions() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => (hidden(start), Vec::new()),
        regions => {
            let regions = regions.with_context(|| format!("cannot read {}", process.path("maps")))?;
            let space = AddressSpace { process: &process, root: &inside.local, regions, memory: process.memory() };
            let replayed = replayed(&space, start, &mut snapshot.gaps);
            let is_there = !space.regions.is_empty() && process.has_files();
            ensure!(is_there, "pid {pid} runs no program: it has ended, or is a kernel thread");
            replayed
        }
    };
    let tracer = process.status("TracerPid").filter(|pid| *pid != 0).map(|pid| Running { pid });
    judged.live.get_or_insert_default().tracer = tracer.as_ref().map(|tracer| (tracer.pid, tracer.name()));
    trace::add(&mut snapshot, (judged, setups));

    // The debugger that holds it is the one to judge against.
    snapshot.processes.extend(tracer.and_then(|tracer| as_debugger(&tracer)));
    machine.add_debuggers(&mut snapshot, true);
    snapshot.processes.truncate(1);
    inside.add_host(&mut snapshot);
    let owner = process.status("Uid").filter(|uid| *uid != nix::unistd::getuid().as_raw() && snapshot.host.is_some());
    snapshot.gaps.extend(owner.map(|uid| {
        format!("what user {uid}, who runs it, may open: access to devices and folders was judged for this user")
    }));
    Ok((snapshot, inside))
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

fn as_debugger(tracer: &Running) -> Option<Process> {
    let Start { exe, env, cwd, .. } = start(tracer);
    debugger::is_gdb(&Root::this_machine(), &exe).then(|| Process {
        exe,
        env,
        cwd,
        role: Role::Debugger,
        ..Process::default()
    })
}

fn replayed(space: &AddressSpace, start: Start, gaps: &mut Vec<String>) -> (Process, Vec<Setup>) {
    let (entries, basis) = match space.link_map() {
        Ok(entries) => (entries, Basis::LinkMap),
        Err(why) => {
            gaps.push(format!("the names and the order of the libraries of pid {}: {why}", start.pid));
            (space.files_with_code(), Basis::Maps)
        }
    };
    // The vDSO has no file.
    let with_file = |entry: Entry| {
        let region = space.region_at(entry.dynamic)?;
        Some(Loaded { entry, region, library: space.library(region) })
    };
    let loaded: Vec<_> = entries.into_iter().filter_map(with_file).collect();
    let loader = space.loader().map(Region::file);
    let events = loaded.iter().enumerate().map(|(id, it)| Event::Object(it.object(id, loader))).collect();
    let read = |object: &Object, _: &str| {
        loaded.get(object.id as usize).filter(|it| it.path(object.id as usize) == object.path)?.library.clone()
    };
    // When the loader is run as a command, the kernel takes that for the program.
    let start = Start { exe: loaded.first().map_or(start.exe, |program| program.region.path.clone()), ..start };
    replay::replay(space.root, &Log { start, events, damaged_lines: 0 }, &read, basis, |replay| {
        let mut load_list = replay.close();
        restore_requests(&mut load_list, &loaded);
        let deleted = loaded.iter().filter(|it| it.region.deleted && it.library.as_ref().is_some_and(is_gpu_library));
        let deleted = deleted.map(|it| it.region.path.clone()).collect();
        let armed = armed(space, &load_list, &loaded);
        load_list.process.live = Some(Live { armed, deleted, ..Live::default() });
        trace::setup::finish(space.root, load_list)
    })
}

fn is_gpu_library(library: &Arc<Library>) -> bool {
    library.file.gpu.is_some()
}

impl Loaded<'_> {
    fn path(&self, id: usize) -> &str {
        if id == PROGRAM || self.entry.name.is_empty() { &self.region.path } else { &self.entry.name }
    }

    fn object(&self, id: usize, loader: Option<(u64, u64)>) -> Object {
        let role = match id {
            PROGRAM => Some(shim_log::Role::Program),
            _ => (loader == Some(self.region.file())).then_some(shim_log::Role::Loader),
        };
        let (dev, ino) = self.library.as_ref().map_or(self.region.file(), |it| (it.file.device, it.file.inode));
        Object {
            id: id as u64,
            path: self.path(id).to_owned(),
            dev,
            ino,
            ns: self.entry.namespace,
            role,
            ..Object::default()
        }
    }
}

/// The entry that load `index` mapped.
fn entry_of<'a>(load_list: &LoadList, loaded: &'a [Loaded], index: LoadId) -> Option<&'a Entry> {
    let id = load_list.linker.objects[load_list.object_mapped_by(index)?].tag?;
    Some(&loaded.get(id as usize)?.entry)
}

/// With the name that was asked for, the model can say what led to the file, and which copies lost.
fn restore_requests(load_list: &mut LoadList, loaded: &[Loaded]) {
    let fresh = load_list.linker.with_nothing_loaded();
    for index in (0..load_list.process.loads.len()).map(LoadId) {
        let name = entry_of(load_list, loaded, index).and_then(|entry| entry.requested.as_deref());
        let load = &mut load_list.process.loads[index];
        let (true, Some(name), Some(found)) = (load.is_at_run_time(), name, &mut load.found) else { continue };
        name.clone_into(&mut load.requested);
        let request = Request::dlopen(name, PROGRAM);
        if name.contains('/') {
            found.via = Via::Path;
        } else if let Some(same) = fresh.lookup(request).ok().filter(|it| it.path == found.path) {
            found.via = same.via;
            let copies =
                fresh.copies(request).into_iter().filter(|it| found.file.gpu.is_some() && it.path != found.path);
            load.lost = copies.map(|copy| copy.found()).collect();
        }
    }
}

fn armed(space: &AddressSpace, load_list: &LoadList, loaded: &[Loaded]) -> Fact<LoadId> {
    let drivers = load_list.process.copies_of(Family::CudaDriver);
    for driver in drivers.filter(|driver| driver.found.file.nature() != Some(Nature::Layer)) {
        let entry = entry_of(load_list, loaded, driver.id).filter(|_| load_list.process.basis == Basis::LinkMap);
        match entry.and_then(|entry| nvidia::ARMING_SYMBOLS.iter().filter_map(|name| space.variable(entry, name)).max())
        {
            Some(0) => {}
            Some(_) => return Fact::Known(driver.id),
            None => return Fact::Unreadable(format!("its {} cannot be read", nvidia::HOOK_SYMBOL)),
        }
    }
    Fact::Absent
}
