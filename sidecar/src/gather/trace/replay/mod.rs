//! Plays one shim log through the model of the loader, and so turns events into explained loads.
//!
//! The shim is gone before the loader runs, so no event says what a request got. A log has only this:
//!
//! ```text
//! request  seq 1, "libplugin.so"
//! object   /app/libplugin.so
//! object   /usr/lib/libcuda.so.1
//! request  seq 2, "libcuda.so"
//! returned seq 2
//! ```
//!
//! A request is *pending* until its outcome is known, and objects wait as *arrivals* until an event of another kind
//! shows that no more belong with them. Then the model goes through the pending requests, the innermost first, since
//! a constructor can make one too. It finds that the first object answers request 1, and the second a `DT_NEEDED` of
//! the first. Request 2 returns with no object: either it reopened a loaded library, or it failed, and the model says
//! which. An arrival that no request explains was loaded by libc for itself.
//!
//! A [`Replay`] is fed one event at a time, and an event costs no more for the events that came before it.

mod beginning;
mod cursor;
mod message;
mod starts;

use std::collections::HashMap;

pub use self::beginning::{FindFile, read_from};
pub use self::cursor::Cursor;
pub use self::starts::Starts;
use super::load_list::LoadList;
use crate::catalogue::Family;
use crate::catalogue::libraries::classify;
use crate::formats::shim_log::{self, Event, Log, Object, Restricted, Role, Sign, Start, Watch};
use crate::fs::root::Root;
use crate::loader::{PROGRAM, Request, Seen, preload_names};
use crate::snapshot::{Basis, Ending, Failure, How, Load, LoadId, OpenRequest};

/// The namespace of a `dlmopen` that makes a new one, until its number is seen.
const NEW_NAMESPACE: i64 = -1;

pub struct Replay {
    pub load_list: LoadList,
    pub starts: Starts,
    read: FindFile,
    /// The objects that have arrived since the last event of another kind.
    arrivals: Vec<Seen>,
    /// The outermost first.
    pending: Vec<Pending>,
    /// The requests that are not known to have returned, though their objects may have arrived. The outermost first.
    running: Vec<OpenRequest>,
    calls: HashMap<u64, Call>,
    /// The load that a thread's next `dlerror` is about.
    last_load_of_thread: HashMap<u32, LoadId>,
    /// A library whose `dlopen` stands between every caller and the loader.
    wrapper: Option<usize>,
}

/// What the program did in the event of some `seq`.
#[derive(Clone, Copy)]
pub enum Call {
    Open(LoadId),
    /// With the object's index in the link map.
    Close(usize),
}

/// A request whose outcome is still open.
struct Pending {
    seq: u64,
    load: LoadId,
    name: String,
    caller: usize,
    namespace: i64,
}

impl Replay {
    /// The state after the last event of a log that the shim wrote. Requests that are still open are left so.
    pub fn of(root: &Root, log: &Log) -> Self {
        let (mut replay, later_events) = Self::at_start_of(root, log);
        replay.feed(later_events);
        replay
    }

    /// The state when the program had started, and the events that are yet to be fed.
    pub fn at_start_of<'a>(root: &Root, log: &'a Log) -> (Self, &'a [Event]) {
        let mut objects = Vec::new();
        for event in &log.events {
            let Event::Object(object) = event else { break };
            objects.push(object.clone());
        }
        let files = root.clone();
        let read: FindFile = Box::new(move |object, cwd| read_from(&files, object, cwd));
        (Self::new(root, &log.start, &objects, read, Basis::Traced), &log.events[objects.len()..])
    }

    /// A process that has `objects` in its link map, and has not been seen to ask for any.
    pub fn new(root: &Root, start: &Start, objects: &[Object], read: FindFile, basis: Basis) -> Self {
        let mut replay = Self {
            load_list: beginning::with_program(root, start, objects, &read, basis),
            starts: Starts::default(),
            read,
            arrivals: Vec::new(),
            pending: Vec::new(),
            running: Vec::new(),
            calls: HashMap::new(),
            last_load_of_thread: HashMap::new(),
            wrapper: None,
        };
        for object in objects.iter().filter(|object| object.role != Some(Role::Program)) {
            replay.arrive(object);
        }
        replay.explain_start_up(&root.text_or_empty("/etc/ld.so.preload"));
        replay.wrapper = start.wrapper.as_ref().and_then(|path| replay.load_list.object_named(path));
        replay
    }

    /// Goes on with the next events. Objects that arrived together should be fed together.
    pub fn feed(&mut self, events: &[Event]) {
        for event in events {
            if !matches!(event, Event::Object(_)) {
                self.explain_arrivals();
            }
            self.apply(event);
        }
        self.explain_arrivals();
    }

    /// Settles the requests whose outcome the log does not show.
    pub fn close(mut self) -> LoadList {
        let have_returned = self.load_list.process.ending == Ending::Orderly;
        for pending in std::mem::take(&mut self.pending) {
            self.conclude(&pending, have_returned);
        }
        self.load_list.process.open_request = if have_returned { None } else { self.running.pop() };
        self.load_list.linker.hints.wrapped_caller = None;
        self.load_list
    }

    pub fn call(&self, seq: u64) -> Option<Call> {
        self.calls.get(&seq).copied()
    }

    /// Request `seq` as the loader gets it, while it is pending.
    pub fn pending_request(&self, seq: u64) -> Option<Request<'_>> {
        Some(self.pending.iter().rfind(|pending| pending.seq == seq)?.request(self.wrapper))
    }

    fn apply(&mut self, event: &Event) {
        let load_list = &mut self.load_list;
        match event {
            Event::Object(object) => self.arrive(object),
            Event::Request(request) => self.begin(request),
            Event::Returned { seq } => {
                if let Some(Call::Open(load)) = self.call(*seq) {
                    self.returned(load);
                }
            }
            Event::Error { tid, text } => self.failed_with(*tid, text),
            Event::Redirect { seq, name } => self.redirect(*seq, name),
            Event::Repeat { seq, count } => self.repeat(*seq, *count),
            Event::Close { seq, id: Some(id) } => self.close_object(*seq, *id),
            Event::Init { id } => self.initialise(*id),
            Event::Sign(sign) => self.take_sign(sign),
            Event::Unload { id } => load_list.unload(*id),
            Event::Env { env } => load_list.change_env(env),
            Event::Cwd { cwd } => load_list.linker.cwd.clone_from(cwd),
            Event::Exec(exec) if exec.replaces(load_list.process.pid) => load_list.process.ending = Ending::Orderly,
            Event::Restrict(change) if matches!(change.what, Restricted::Undumpable | Restricted::Dumpable) => {
                load_list.process.is_undumpable = change.what == Restricted::Undumpable;
            }
            Event::Exit => load_list.process.ending = Ending::Orderly,
            _ => {}
        }
    }

    fn arrive(&mut self, object: &Object) {
        if object.role == Some(Role::Vdso) {
            return;
        }
        let library = beginning::library_of(&self.read, object, &self.load_list.linker.cwd);
        self.load_list.note_identity(object);
        // A sanitizer may export `hsa_init` too.
        let is_hsa = library.file.family() == Some(Family::Hsa);
        if let Some(watch) = object.watch.filter(|watch| is_hsa || *watch != Watch::Mute) {
            self.starts.watched(&mut self.load_list.process, watch);
        }
        match object.role {
            Some(Role::Loader) if object.ns == 0 => self.load_list.map_interpreter(&object.path, library, object.id),
            Some(Role::Loader) => {}
            Some(Role::Shim) => self.load_list.map_shim(&object.path, library, object.id),
            _ => self.arrivals.push(Seen { path: object.path.clone(), library, namespace: object.ns, tag: object.id }),
        }
    }

    fn explain_start_up(&mut self, preload_file: &str) {
        let load_list = &mut self.load_list;
        let variable = load_list.process.env.get("LD_PRELOAD").cloned().unwrap_or_default();
        let preloads = [preload_names(&variable), preload_names(preload_file)].concat();
        let requests: Vec<_> = preloads.iter().map(|name| Request::needed(name, PROGRAM)).collect();
        let steps = load_list.linker.account(&requests, PROGRAM, &mut self.arrivals);
        load_list.record_start_up(&preloads, &steps);
        self.explain_arrivals();

        let process = &mut self.load_list.process;
        let unwitnessed = process.forked || process.basis != Basis::Traced;
        for load in &mut process.loads {
            load.unwitnessed = unwitnessed;
        }
    }

    fn begin(&mut self, request: &shim_log::Request) {
        let caller = request.caller.and_then(|id| self.load_list.object_of(id));
        let caller_load = caller.and_then(|caller| self.load_list.load_of(caller));
        self.last_load_of_thread.remove(&request.tid);
        // No name asks for the program itself.
        let Some(name) = request.name.clone().filter(|name| !name.is_empty()) else { return };
        if let Some(caller_load) = caller_load {
            self.starts.request(&mut self.load_list.process, caller_load, request.time);
        }

        let load_list = &mut self.load_list;
        let load = load_list.push(Load {
            requested: name.clone(),
            how: if request.how == "dlmopen" { How::Dlmopen } else { How::Dlopen },
            flags: request.flags,
            caller: caller.map(|caller| load_list.linker.objects[caller].hit.path.clone()),
            caller_load,
            stack: request.stack.clone(),
            seq: request.seq,
            ..Load::default()
        });
        let caller = caller.unwrap_or(PROGRAM);
        let namespace = request.ns.unwrap_or(load_list.linker.objects[caller].namespace);
        load_list.linker.hints.wrapped_caller = self.wrapper.map(|_| caller);
        self.calls.insert(request.seq, Call::Open(load));
        self.last_load_of_thread.insert(request.tid, load);
        self.running.push(OpenRequest { load, initialising: None });
        self.pending.push(Pending { seq: request.seq, load, name, caller, namespace });
    }

    fn load_of_id(&self, id: u64) -> Option<LoadId> {
        self.load_list.load_of(self.load_list.object_of(id)?)
    }

    fn take_sign(&mut self, sign: &Sign) {
        if let Some(source) = sign.id.and_then(|id| self.load_of_id(id)) {
            self.starts.sign(&mut self.load_list.process, source, sign);
        }
    }

    /// The constructors of an object begin. It came with the innermost request that was made before it.
    fn initialise(&mut self, id: u64) {
        let Some(load) = self.load_of_id(id) else { return };
        if let Some(request) = self.running.iter_mut().rfind(|request| request.load <= load) {
            request.initialising = Some(load);
        }
    }

    fn redirect(&mut self, seq: u64, name: &str) {
        if let Some(pending) = self.pending.iter_mut().rfind(|pending| pending.seq == seq) {
            name.clone_into(&mut pending.name);
            self.load_list.process.loads[pending.load].redirected = Some(name.to_owned());
        }
    }

    fn repeat(&mut self, seq: u64, count: u64) {
        if let Some(Call::Open(load)) = self.call(seq) {
            self.load_list.process.loads[load].repeats = count.saturating_sub(1);
        }
    }

    fn close_object(&mut self, seq: u64, id: u64) {
        if let Some(object) = self.load_list.object_of(id) {
            self.load_list.close(object);
            self.calls.insert(seq, Call::Close(object));
        }
    }

    /// Gives the new objects to the requests that they answer. libc loads some for itself, with no request.
    fn explain_arrivals(&mut self) {
        for index in (0..self.pending.len()).rev() {
            let Some(first) = self.arrivals.first() else { return };
            let mut pending = self.pending.remove(index);
            let asked = pending.namespace;
            if asked == NEW_NAMESPACE {
                pending.namespace = first.namespace;
            }
            if !self.meet(&pending) {
                self.pending.insert(index, Pending { namespace: asked, ..pending });
            }
        }
        while !self.arrivals.is_empty() {
            let seen = self.arrivals.remove(0);
            self.load_list.record_unrequested(seen, &mut self.arrivals);
        }
    }

    /// Whether the link map, with the arrivals, answers a request.
    fn meet(&mut self, pending: &Pending) -> bool {
        let request = pending.request(self.wrapper);
        let linker = &mut self.load_list.linker;
        let steps = linker.account(&[request], linker.objects.len(), &mut self.arrivals);
        if steps.is_empty() {
            return false;
        }
        self.load_list.record_success(pending.load, request, &steps);
        true
    }

    fn returned(&mut self, load: LoadId) {
        self.running.retain(|running| running.load != load);
        if let Some(index) = self.pending.iter().rposition(|pending| pending.load == load) {
            let pending = self.pending.remove(index);
            self.conclude(&pending, true);
        }
    }

    /// A request that brought nothing either found its library loaded, or failed.
    fn conclude(&mut self, pending: &Pending, has_returned: bool) {
        // Without the files, a request that reopened a library under another name looks like a failure.
        if self.meet(pending) || self.load_list.process.files_unseen {
            return;
        }
        let failure = self.why_nothing_came(pending, has_returned);
        let load = &mut self.load_list.process.loads[pending.load];
        load.ok = has_returned.then_some(false);
        load.failure = failure;
    }

    fn why_nothing_came(&self, pending: &Pending, has_returned: bool) -> Option<Box<Failure>> {
        let load = &self.load_list.process.loads[pending.load];
        if load.has_flag(libc::RTLD_NOLOAD) {
            return None;
        }
        let mut trial = self.load_list.linker.clone();
        trial.hints.wrapped_caller = self.wrapper.map(|_| pending.caller);
        match trial.open(pending.request(self.wrapper), load.flags as i32) {
            Err(failure) => Some(failure),
            Ok(steps) if has_returned => {
                let family = steps.iter().find_map(|step| trial.objects[step.object].hit.file().family());
                Some(Box::new(Failure { name: pending.name.clone(), family, ..Failure::default() }))
            }
            Ok(_) => None,
        }
    }

    fn failed_with(&mut self, tid: u32, text: &str) {
        // A library that is loaded has been bound, so it is `dlsym` that missed a symbol in it.
        if let Some((path, symbol)) = text.split_once(": undefined symbol: ")
            && let Some(load) = self.load_list.object_named(path).and_then(|object| self.load_list.load_of(object))
        {
            let load = &mut self.load_list.process.loads[load];
            if load.vendor().or(classify(path).vendor()).is_some() {
                load.missing_symbols.push(symbol.to_owned());
            }
            return;
        }
        let Some(id) = self.last_load_of_thread.remove(&tid) else { return };
        self.returned(id);
        message::apply_dlerror(&mut self.load_list.process.loads[id], text);
    }
}

impl Pending {
    fn request(&self, wrapper: Option<usize>) -> Request<'_> {
        Request { namespace: self.namespace, ..Request::dlopen(&self.name, wrapper.unwrap_or(self.caller)) }
    }
}
