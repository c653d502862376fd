//! Plays a process's requests through the loader model again, as they would go after a change.
//!
//! Only the requests that the process made are known. What a library that it never got would ask for is not.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::formats::source::Source;
use crate::fs::disk::Disk;
use crate::fs::root::Root;
use crate::fs::{Node, NodeKind, Tree};
use crate::gather::system::start_up;
use crate::gather::trace::load_list::LoadList;
use crate::gather::trace::setup;
use crate::loader::{Files, PROGRAM, Request, Resolution, Step, preload_names};
use crate::snapshot::fix::Change;
use crate::snapshot::start::{RuntimeStart, StartResult};
use crate::snapshot::{Basis, Failure, How, Load, LoadId, Process, Setup};
use crate::text::{base_name, dir_name, join};

/// Each request costs a copy of the link map, and a finding may take several trials.
const MOST_LOADS: usize = 5_000;

pub struct Rerun {
    pub process: Process,
    pub setups: Vec<Setup>,
    /// The requests of the real process that are met.
    pub met: HashSet<LoadId>,
}

/// With no `change`, it gives what the model makes of the process as it was. `None` where the model cannot tell.
pub fn rerun(root: &Root, real: &Process, change: Option<&Change>) -> Option<Rerun> {
    let is_traced = matches!(real.basis, Basis::Traced | Basis::Predicted);
    if !is_traced || real.forked || real.files_unseen || real.loads.len() > MOST_LOADS {
        return None;
    }
    let mut process = without_loads(real);
    if let Some(change) = change {
        change.apply_to(&mut process.env);
    }
    let program = root.library(&real.exe).ok()?;
    let (linker, start) =
        start_up::with_started(root, &program, &process.env, &real.cwd, |linker, start| (linker.clone(), start))?;
    let steps = match start {
        Ok(steps) => steps,
        Err(failure) => return Some(dead_at_start(process, failure)),
    };
    let preloads = process.env.get("LD_PRELOAD").cloned().unwrap_or_default();
    let mut list = LoadList::new(linker, process, 0);
    list.record_start_up(&preload_names(&preloads), &steps);

    let files = real.mappings().map(|mapping| mapping.found.file.real_path.as_str()).collect();
    let mut player = Player { real, change, files, list, new_ids: HashMap::new() };
    let mut met = player.play();
    if real.basis == Basis::Predicted {
        met.insert(LoadId(0));
    }
    let (process, setups) = setup::finish(root, player.list);
    Some(Rerun { process, setups, met })
}

fn without_loads(real: &Process) -> Process {
    let mut process = Process {
        pid: real.pid,
        ppid: real.ppid,
        argv: real.argv.clone(),
        exe: real.exe.clone(),
        cwd: real.cwd.clone(),
        role: real.role,
        ending: real.ending,
        env: real.env.clone(),
        starts: real.starts.as_ref().map(|_| Vec::new()),
        ..Process::default()
    };
    process.start_context.unmeasured.clone_from(&real.start_context.unmeasured);
    process
}

fn dead_at_start(mut process: Process, failure: Box<Failure>) -> Rerun {
    let (requested, caller) = (failure.name.clone(), failure.chain.last().cloned());
    process.basis = Basis::Predicted;
    process.loads.push(Load { requested, caller, ok: Some(false), failure: Some(failure), ..Load::default() });
    Rerun { process, setups: Vec::new(), met: HashSet::new() }
}

struct Player<'a> {
    real: &'a Process,
    change: Option<&'a Change>,
    /// The real paths of the files that the real process mapped.
    files: HashSet<&'a str>,
    list: LoadList,
    /// The load that each `dlopen` of the real process has become.
    new_ids: HashMap<LoadId, LoadId>,
}

impl Player<'_> {
    fn play(&mut self) -> HashSet<LoadId> {
        let mut met = HashSet::new();
        for (id, load) in self.real.numbered_loads() {
            self.catch_up(id);
            if load.how == How::Dlopen && self.open(id, load) {
                met.insert(id);
            }
        }
        self.catch_up(self.real.next_load());
        met
    }

    /// Does what the real process did just before the load `moment`.
    fn catch_up(&mut self, moment: LoadId) {
        let real = self.real;
        for (_, env) in real.env_changes.iter().filter(|(after, _)| *after == moment) {
            let mut env = env.clone();
            if let Some(change) = self.change {
                change.apply_to(&mut env);
            }
            self.list.change_env(&env);
        }
        for start in real.starts.iter().flatten().filter(|start| start.after == moment) {
            self.start(start);
        }
        for (id, _) in real.numbered_loads().filter(|(_, load)| load.unloaded_after == Some(moment)) {
            self.unload(id);
        }
    }

    /// A start that failed may succeed now, and no model can say whether it does.
    fn start(&mut self, start: &RuntimeStart) {
        let Some(copy) = self.mapping_of(start.copy) else { return };
        let process = &mut self.list.process;
        let result = if start.result == StartResult::Held { StartResult::Held } else { StartResult::Unfinished };
        let mut start = RuntimeStart { copy, after: process.next_load(), result, ..start.clone() };
        if let Some(change) = self.change {
            change.apply_to(&mut start.env);
        }
        process.starts.get_or_insert_default().push(start);
    }

    fn unload(&mut self, id: LoadId) {
        let Some(mapping) = self.mapping_of(id) else { return };
        let is_from_the_start = !self.list.process.ancestry(mapping).any(Load::is_at_run_time);
        if is_from_the_start || self.change == Some(&Change::KeepOpen(id)) {
            return;
        }
        if let Some(object) = self.list.object_mapped_by(mapping) {
            self.list.linker.objects.unload(object);
            self.list.process.loads[mapping].unloaded_after = Some(self.list.process.next_load());
        }
    }

    /// The load that now maps what the real load `id` asked for. A dependency is known by its name.
    fn mapping_of(&self, id: LoadId) -> Option<LoadId> {
        let loads = &self.list.process.loads;
        if let Some(new) = self.new_ids.get(&id) {
            return loads[*new].mapping;
        }
        let real = self.real.load(id)?;
        let real_path = &real.found.as_ref()?.file.real_path;
        let is_same_file = |load: &&Load| load.found.as_ref().is_some_and(|found| found.file.real_path == *real_path);
        let by_name = || loads.iter().rfind(|load| load.requested == real.requested);
        loads.iter().rfind(is_same_file).or_else(by_name)?.mapping
    }

    /// Whether the request is met.
    fn open(&mut self, id: LoadId, real: &Load) -> bool {
        let name = self.name_for(real).to_owned();
        let caller_load = real.caller_load.and_then(|caller| self.mapping_of(caller));
        let caller = caller_load.and_then(|load| self.list.object_mapped_by(load)).unwrap_or(PROGRAM);
        let request = Request::dlopen(&name, caller);
        let new = self.list.push(Load {
            requested: name.clone(),
            how: How::Dlopen,
            flags: real.flags,
            caller: Some(self.list.linker.objects[caller].hit.path.clone()),
            caller_load,
            ok: Some(false),
            ..Load::default()
        });
        self.new_ids.insert(id, new);
        if real.has_flag(libc::RTLD_NOLOAD) && !matches!(self.list.linker.resolve(request), Resolution::Loaded(_)) {
            return false;
        }
        match self.find_and_bind(request, real) {
            Ok(steps) => self.list.record_success(new, request, &steps),
            Err(failure) => self.list.process.loads[new].failure = Some(failure),
        }
        self.list.process.loads[new].ok == Some(true)
    }

    /// One line of source makes each request that has the same name and caller.
    fn name_for<'b>(&'b self, load: &'b Load) -> &'b str {
        if let Some(Change::AskFor { load: changed, name }) = self.change
            && self.real.load(*changed).is_some_and(|it| it.requested == load.requested && it.caller == load.caller)
        {
            return name;
        }
        &load.requested
    }

    /// Binding a framework's symbols takes seconds, so it is left out where the same files were seen to bind.
    fn find_and_bind(&mut self, request: Request, real: &Load) -> Result<Vec<Step>, Box<Failure>> {
        let mut unbound = self.list.linker.clone();
        let steps = unbound.find_all(request)?;
        let is_known = |step: &Step| self.files.contains(unbound.objects[step.object].hit.file().real_path.as_str());
        if real.ok == Some(true) && steps.iter().all(is_known) {
            self.list.linker = unbound;
            return Ok(steps);
        }
        self.list.linker.open(request, real.flags as i32)
    }
}

/// This machine with one more symlink. `None` if `ln -s` would fail.
pub fn with_symlink(root: &Root, link: &str, target: &str) -> Option<Root> {
    if root.exists(link) || root.link_target(link).is_some() {
        return None;
    }
    let link = join(&root.resolve(dir_name(link)).ok()?.0, base_name(link));
    Some(Root::of(Arc::new(WithSymlink { disk: Disk::new("/"), link, target: target.to_owned() })))
}

struct WithSymlink {
    disk: Disk,
    link: String,
    target: String,
}

impl Tree for WithSymlink {
    fn node(&self, real_path: &str) -> io::Result<Node> {
        if real_path != self.link {
            return self.disk.node(real_path);
        }
        Ok(Node { kind: NodeKind::Link(self.target.clone()), ..self.disk.node(dir_name(real_path))? })
    }

    fn names(&self, real_path: &str) -> io::Result<Vec<String>> {
        self.disk.names(real_path)
    }

    fn open(&self, real_path: &str) -> io::Result<Box<dyn Source + '_>> {
        self.disk.open(real_path)
    }

    fn on_this_machine(&self, real_path: &str) -> Option<PathBuf> {
        self.disk.on_this_machine(real_path)
    }
}
