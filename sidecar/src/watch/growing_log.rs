//! One shim log on its own, while its process may still be writing it.

use std::collections::{HashSet, VecDeque};

use crate::formats::shim_log::{Event, Log, Object, Start};
use crate::fs::root::Root;
use crate::gather::Machine;
use crate::gather::system::procfs::Running;
use crate::gather::trace::replay::Replay;
use crate::gather::trace::{self, Started};
use crate::loader::Hit;
use crate::snapshot::Snapshot;
use crate::text;

/// Where an `exec`'s log is forgotten, the model of the loader has to say whether the program could start.
const MOST_STARTS: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Life {
    /// It runs here, so its end can be waited for.
    Local,
    /// It is in another pid namespace or on another host, and has not said that it is ending.
    Remote,
    Over,
}

/// The first lines of the latest logs. They answer the `exec` events in other logs.
#[derive(Default)]
pub struct Starts(VecDeque<Log>);

impl Starts {
    pub fn add(&mut self, log: &Log) {
        let start = Start { env: Default::default(), ..log.start.clone() };
        self.0.push_back(Log::new(start, Vec::new()));
    }

    pub fn forget_oldest(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(MOST_STARTS));
        self.0.shrink_to(2 * MOST_STARTS);
    }

    pub fn index(&mut self) -> Started<'_> {
        Started::new(self.0.make_contiguous())
    }
}

pub fn size(path: &str) -> Option<u64> {
    std::fs::metadata(text::to_path(path)).ok().map(|it| it.len())
}

/// Whether a log holds all that it ever will.
pub fn life(log: &Log, started: &Started) -> Life {
    let is_replaced = match log.events.last() {
        // An `exec` can fail, so where the new program's log can be recognised, it has to be there.
        Some(Event::Exec(exec)) => exec.replaces(log.start.pid) && (!trace::is_local(log) || started.has(exec, log)),
        _ => false,
    };
    if is_replaced || log.events.iter().any(|event| matches!(event, Event::Exit)) {
        Life::Over
    } else if !trace::is_local(log) {
        Life::Remote
    } else if (Running { pid: log.start.pid }).has_ended() {
        Life::Over
    } else {
        Life::Local
    }
}

/// The positions of the `exec` events from `first` on whose programs have no log yet.
pub fn unanswered(log: &Log, first: usize, started: &Started) -> Vec<usize> {
    let mut positions = Vec::new();
    for event in &log.events {
        if let Event::Exec(exec) = event
            && exec.position >= first
            && !started.has(exec, log)
        {
            positions.push(exec.position);
        }
    }
    positions
}

/// Takes out every `exec` event but those at `positions`, which are sorted, and the endings of those programs.
pub fn keep_execs(log: &mut Log, positions: &[usize]) {
    let mut children = HashSet::new();
    for event in &mut log.events {
        *event = match &*event {
            Event::Exec(exec) if positions.binary_search(&exec.position).is_ok() => continue,
            Event::Exec(exec) if exec.replaces(log.start.pid) => Event::Exit,
            Event::Exec(exec) => {
                children.extend(Some(exec.pid).filter(|pid| *pid != log.start.pid));
                Event::Unknown
            }
            Event::Ended(ended) if children.contains(&ended.pid) => Event::Unknown,
            _ => continue,
        };
    }
}

/// The log's process comes first, then any that it failed to start. Also gives the machine as the process sees it,
/// when that is not gpuwhy's own view.
pub fn snapshot(machine: &Machine, log: &Log) -> (Snapshot, Option<Machine>) {
    let process = Running { pid: log.start.pid };
    let own_root = if trace::is_local(log) { process.own_root() } else { None };
    if let Some(root) = own_root.filter(|root| trace::sees_program(root, log)) {
        let inside = machine.within(root);
        let snapshot = machine.traced_on(Some(&inside), &with_unannounced(&inside.local, log), None);
        // Had it ended meanwhile, its files would have seemed to be missing.
        if process.has_files() {
            return (snapshot, Some(inside));
        }
    }
    (machine.traced(&with_unannounced(&machine.local, log), None), None)
}

fn with_unannounced(root: &Root, log: &Log) -> [Log; 1] {
    let mut log = log.clone();
    log.events.extend(unannounced(root, &log).into_iter().flatten().map(Event::Object));
    [log]
}

/// The shim sees a library that has no `_init` only at the program's next call, which may be far off. Until then the
/// model says what the open request brings, and the process's maps must agree.
fn unannounced(root: &Root, log: &Log) -> Option<Vec<Object>> {
    if !trace::is_local(log) {
        return None;
    }
    let Event::Request(open) = log.events.last()? else { return None };
    let regions = Running { pid: log.start.pid }.regions().ok()?;
    let replay = Replay::of(root, log);
    let request = replay.pending_request(open.seq)?;
    let mut trial = replay.load_list.linker.clone();
    let mut objects = Vec::new();
    for step in trial.find_all(request).ok()?.iter().filter(|step| step.is_new) {
        let hit = &trial.objects[step.object].hit;
        if !regions.iter().any(|region| region.inode == hit.file().inode) {
            return None;
        }
        // No id of the shim's is this large.
        objects.push(as_object(hit, u64::MAX - step.object as u64, request.namespace));
    }
    Some(objects)
}

fn as_object(hit: &Hit, id: u64, ns: i64) -> Object {
    let file = hit.file();
    Object {
        id,
        path: hit.path.clone(),
        dev: file.device,
        ino: file.inode,
        build_id: file.build_id.clone(),
        soname: file.soname.clone(),
        ns,
        ..Object::default()
    }
}
