//! Keeps a process's list of loads in step with the model's link map.

use std::collections::HashMap;
use std::sync::Arc;

use crate::formats::shim_log;
use crate::loader::{Hit, Library, Linker, PROGRAM, Request, Seen, Step};
use crate::snapshot::LoadId;
use crate::snapshot::{Env, Found, How, Load, Lookup, Nature, Process, Via};
use crate::text::{base_name, dir_name, join};
use crate::vendors::families::version_suffix;

pub struct LoadList<'a> {
    pub linker: Linker<'a>,
    pub process: Process,
    /// The load that mapped each object.
    loads: HashMap<usize, LoadId>,
    /// The device and inode that the shim saw for each of its ids.
    identities: HashMap<u64, (u64, u64)>,
    interpreter: Option<usize>,
}

impl<'a> LoadList<'a> {
    pub fn new(linker: Linker<'a>, process: Process) -> Self {
        Self { linker, process, loads: HashMap::new(), identities: HashMap::new(), interpreter: None }
    }

    pub fn object_of(&self, id: u64) -> Option<usize> {
        self.linker.objects.iter().rposition(|object| object.tag == Some(id))
    }

    pub fn load_of(&self, object: usize) -> Option<LoadId> {
        self.loads.get(&object).copied()
    }

    pub fn object_mapped_by(&self, load: LoadId) -> Option<usize> {
        self.loads.iter().find(|(_, own)| **own == load).map(|(object, _)| *object)
    }

    pub fn note_identity(&mut self, object: &shim_log::Object) {
        if object.ino != 0 {
            self.identities.insert(object.id, (object.dev, object.ino));
        }
    }

    pub fn map_interpreter(&mut self, path: &str, library: Arc<Library>, id: u64) {
        let object = self.linker.map_interpreter(path, library);
        (self.linker.objects[object].tag, self.interpreter) = (Some(id), Some(object));
    }

    pub fn change_env(&mut self, env: &Env) {
        self.linker.hints.late_library_path = env.get("LD_LIBRARY_PATH").cloned().unwrap_or_default();
        self.process.env_changes.push((self.process.next_load(), env.clone()));
    }

    pub fn close(&mut self, id: u64) {
        if let Some(load) = self.object_of(id).and_then(|object| self.load_of(object)) {
            self.process.loads[load].closed = true;
        }
    }

    pub fn unload(&mut self, id: u64) {
        let Some(object) = self.object_of(id) else { return };
        self.linker.objects[object].unloaded = true;
        if let Some(load) = self.load_of(object) {
            self.process.loads[load].unloaded_after = Some(self.process.next_load());
        }
    }

    pub fn record_start_up(&mut self, preloads: &[&str], steps: &[Step]) {
        let is_preload = |step: &Step| step.caller == PROGRAM && preloads.contains(&step.name.as_str());
        for step in steps {
            self.record_dependency(step, if is_preload(step) && step.is_new { How::Preload } else { How::Needed });
        }
        if let Some(object) = self.interpreter {
            let name = self.linker.objects[object].hit.path.clone();
            self.record_dependency(&Step { name, caller: PROGRAM, object, is_new: true }, How::Needed);
        }
        for name in preloads.iter().filter(|name| !steps.iter().any(|step| step.name == **name)) {
            if let (Err(failure), false) =
                (self.linker.lookup(Request::dlopen(name, PROGRAM)), self.process.files_unseen)
            {
                let (requested, failure) = ((*name).to_owned(), Some(failure));
                self.process.loads.push(Load {
                    requested,
                    how: How::Preload,
                    ok: Some(false),
                    failure,
                    ..Load::default()
                });
            }
        }
        self.linker.objects.iter_mut().for_each(|object| object.global = true);
    }

    /// `steps` begins with the request itself.
    pub fn record_success(&mut self, load: LoadId, request: Request, steps: &[Step]) {
        self.fill(load, request, &steps[0]);
        steps[1..].iter().for_each(|step| self.record_dependency(step, How::Needed));
        if self.process.loads[load].has_flag(libc::RTLD_GLOBAL) {
            self.linker.make_global(steps[0].object);
        }
    }

    /// A library that nobody was seen to ask for, and those of `others` that it needs.
    pub fn record_unrequested(&mut self, seen: Seen, others: &mut Vec<Seen>) {
        let (name, namespace) = (seen.path.clone(), seen.namespace);
        let object = self.linker.map(
            Hit { path: seen.path, library: seen.library, via: Via::Unknown },
            namespace,
            Some(seen.tag),
        );
        self.linker.objects[object].global = true;
        let how = if namespace == 0 { How::Dlopen } else { How::Dlmopen };
        self.process.loads.push(Load { requested: name.clone(), how, unwitnessed: true, ..Load::default() });
        let step = Step { name, caller: PROGRAM, object, is_new: true };
        self.fill(LoadId(self.process.loads.len() - 1), Request::dlopen(&step.name, PROGRAM), &step);
        for step in self.linker.account(&[], object, others) {
            self.record_dependency(&step, How::Needed);
        }
    }

    /// A need that a loaded library meets is worth a line only for a GPU library.
    fn record_dependency(&mut self, step: &Step, how: How) {
        let (object, caller) = (&self.linker.objects[step.object], &self.linker.objects[step.caller]);
        if step.is_new || object.hit.library.file.gpu.is_some() {
            let request =
                Request { name: &step.name, caller: step.caller, namespace: object.namespace, is_dependency: true };
            let (caller, caller_load) =
                (Some(caller.hit.path.clone()).filter(|_| how != How::Preload), self.load_of(step.caller));
            self.process.loads.push(Load { requested: step.name.clone(), how, caller, caller_load, ..Load::default() });
            self.fill(LoadId(self.process.loads.len() - 1), request, step);
        }
    }

    fn fill(&mut self, index: LoadId, request: Request, step: &Step) {
        let object = &self.linker.objects[step.object];
        let mut found = object.hit.found();
        // Where the file is gone, today's search says nothing about the one that found it.
        let is_gpu = found.file.nature().is_some_and(|nature| nature != Nature::Unread);
        let lost = if is_gpu { self.lost_copies(request, &found) } else { Vec::new() };
        let by_soname = found.file.soname.as_deref().filter(|_| is_gpu && step.is_new).and_then(|soname| {
            let is_unversioned = version_suffix(request.name).is_none() && version_suffix(soname).is_some();
            is_unversioned.then(|| Box::new(self.search_afresh(request, soname)))
        });
        if let Some(identity) = object.tag.and_then(|id| self.identities.get(&id)) {
            (found.file.device, found.file.inode) = *identity;
        }
        if step.is_new {
            self.loads.insert(step.object, index);
        } else {
            found.via = Via::AlreadyLoaded { name: base_name(&found.path).to_owned() };
        }
        let mapping = self.load_of(step.object);
        let load = &mut self.process.loads[index];
        (load.ok, load.found, load.mapping, load.lost, load.by_soname) =
            (Some(true), Some(found), mapping, lost, by_soname);
    }

    fn lost_copies(&self, request: Request, winner: &Found) -> Vec<Found> {
        let copies = self.linker.copies(request).into_iter().filter(|copy| !copy.library.file.is_same(&winner.file));
        copies.map(|copy| copy.found()).collect()
    }

    /// What `name` would get in the place of `request`, were nothing loaded.
    fn search_afresh(&self, request: Request, name: &str) -> Lookup {
        let beside = join(dir_name(request.name), name);
        let name = if request.name.contains('/') { &beside } else { name };
        self.linker.with_nothing_loaded().lookup(Request { name, ..request })
    }
}
