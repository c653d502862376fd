//! Plays one shim log through the model of the loader, and so turns events into explained loads.

use std::collections::HashMap;
use std::sync::Arc;

use super::load_list::LoadList;
use crate::formats::elf::Arch;
use crate::formats::shim_log::{self, Event, Log, Object, Role};
use crate::fs::identify;
use crate::fs::root::Root;
use crate::gather::system::own_process;
use crate::loader::{Files, Hit, Library, PROGRAM, Request, Seen, preload_names};
use crate::snapshot::LoadId;
use crate::snapshot::{Basis, Cause, DriverStart, Ending, Failure, File, How, Load, Nature, Process, Via};
use crate::text::{base_name, join};
use crate::vendors::Family;

/// The namespace of a `dlmopen` that makes a new one, until its number is seen.
const NEW_NAMESPACE: i64 = -1;

/// Finds the file behind an object that was seen in a process whose working folder is the second argument.
pub type Reader<'a> = &'a dyn Fn(&Object, &str) -> Option<Arc<Library>>;

/// A request whose outcome is still open.
struct Pending {
    seq: u64,
    tid: u32,
    load: LoadId,
    name: String,
    caller: usize,
    namespace: i64,
}

pub struct Replay<'a> {
    pub load_list: LoadList<'a>,
    read: Reader<'a>,
    /// The objects that have arrived since the last event of another kind.
    arrivals: Vec<Seen>,
    pending: Vec<Pending>,
    load_of_seq: HashMap<u64, LoadId>,
    last_load_of_thread: HashMap<u32, LoadId>,
    /// A library whose `dlopen` stands between every caller and the loader.
    wrapper: Option<usize>,
}

/// The file at an object's path, provided that it is still the one that was loaded.
pub fn read_from(root: &Root, object: &Object, cwd: &str) -> Option<Arc<Library>> {
    let library = root.library(&join(cwd, &object.path)).ok()?;
    let same = match &object.build_id {
        Some(_) => library.file.build_id == object.build_id,
        None => library.file.inode == object.ino,
    };
    (same && library.defect.is_none()).then_some(library)
}

/// [`replay`] for a log that the shim wrote, with its files read from `root`.
pub fn traced<T>(root: &Root, log: &Log, finish: impl FnOnce(Replay) -> T) -> T {
    replay(root, log, &|object, cwd| read_from(root, object, cwd), Basis::Traced, finish)
}

/// Calls `finish` with the state after the last event. Requests that are still open are left so.
pub fn replay<T>(root: &Root, log: &Log, read: Reader, basis: Basis, finish: impl FnOnce(Replay) -> T) -> T {
    let start = &log.start;
    let start_up = log.events.iter().position(|event| !matches!(event, Event::Object(_))).unwrap_or(log.events.len());
    let objects =
        || log.events[..start_up].iter().filter_map(|it| if let Event::Object(it) = it { Some(it) } else { None });
    let with_role = |role| objects().find(|object| object.role == Some(role));

    let mut program = with_role(Role::Program).cloned().unwrap_or_default();
    let loader = with_role(Role::Loader);
    // When the loader is run as a command, it is the `exe`, and has made the program the first argument.
    let exe_is_loader =
        loader.is_some_and(|loader| read(&Object { path: start.exe.clone(), ..loader.clone() }, "").is_some());
    program.path = match start.argv.first().filter(|_| exe_is_loader) {
        Some(first) => join(&start.cwd, first.strip_prefix("./").unwrap_or(first)),
        None => start.exe.clone(),
    };
    let unread = objects().filter(|object| object.role.is_none() && read(object, &start.cwd).is_none()).count();
    let process = Process {
        pid: start.pid,
        ppid: start.ppid,
        host: start.host.clone(),
        pid_ns: start.pid_ns,
        argv: start.argv.clone(),
        exe: program.path.clone(),
        cwd: start.cwd.clone(),
        basis,
        forked: start.forked_from.is_some(),
        env: start.env.clone(),
        files_unseen: read(&program, &start.cwd).is_none() && (unread > 0 || start.host != own_process::host_name()),
        ..Process::default()
    };

    let library = library_of(read, &program, &start.cwd);
    let interpreter = loader.map(|loader| join(&start.cwd, &loader.path)).or(library.linkage.interpreter.clone());
    let system = root.system(&interpreter.unwrap_or_else(|| root.native_interpreter()), Arch::NATIVE);
    let mut linker = root.linker(&system, library, &start.env, &start.cwd);
    linker.objects[PROGRAM].tag = Some(program.id);
    let mut replay = Replay {
        load_list: LoadList::new(linker, process),
        read,
        arrivals: Vec::new(),
        pending: Vec::new(),
        load_of_seq: HashMap::new(),
        last_load_of_thread: HashMap::new(),
        wrapper: None,
    };
    objects().filter(|object| object.role != Some(Role::Program)).for_each(|object| replay.arrive(object));
    replay.start_up(&root.text_or_empty("/etc/ld.so.preload"));
    replay.wrapper = replay.load_list.linker.objects.iter().position(|it| Some(&it.hit.path) == start.wrapper.as_ref());
    log.events[start_up..].iter().for_each(|event| replay.feed(event));
    replay.explain_arrivals();
    finish(replay)
}

fn library_of(read: Reader, object: &Object, cwd: &str) -> Arc<Library> {
    read(object, cwd).unwrap_or_else(|| {
        let (build_id, soname) = (object.build_id.clone(), object.soname.clone());
        let real_path = join(cwd, &object.path);
        Arc::new(identify::unread(File {
            real_path,
            device: object.dev,
            inode: object.ino,
            build_id,
            soname,
            gpu: None,
        }))
    })
}

impl<'a> Replay<'a> {
    /// Settles the requests whose outcome the log does not show.
    pub fn close(mut self) -> LoadList<'a> {
        let over = self.load_list.process.ending == Ending::Orderly;
        for pending in std::mem::take(&mut self.pending) {
            self.conclude(&pending, over);
        }
        self.load_list.linker.hints.wrapped_caller = None;
        self.load_list
    }

    /// The load that request `seq` makes, and the request as the loader gets it while it is open.
    pub fn request(&self, seq: u64) -> Option<(LoadId, Option<Request<'_>>)> {
        Some((
            *self.load_of_seq.get(&seq)?,
            self.pending.iter().find(|it| it.seq == seq).map(|it| it.request(self.wrapper)),
        ))
    }

    fn feed(&mut self, event: &Event) {
        if !matches!(event, Event::Object(_)) {
            self.explain_arrivals();
        }
        let load_list = &mut self.load_list;
        match event {
            Event::Object(object) => self.arrive(object),
            Event::Request(request) => self.begin(request),
            Event::Returned { seq } => self.returned(|pending| pending.seq == *seq),
            Event::Error { tid, text } => self.failed_with(*tid, text),
            Event::Redirect { seq, name } => self.redirect(*seq, name),
            Event::Repeat { seq, count } => {
                if let Some(load) = self.load_of_seq.get(seq) {
                    load_list.process.loads[*load].repeats = count.saturating_sub(1);
                }
            }
            Event::Close { id, .. } => id.iter().for_each(|id| load_list.close(*id)),
            Event::Unload { id } => load_list.unload(*id),
            Event::Env { env } => load_list.change_env(env),
            Event::Cwd { cwd } => load_list.linker.cwd.clone_from(cwd),
            Event::Exec(exec) if exec.replaces(load_list.process.pid) => {
                load_list.process.ending = Ending::Orderly;
            }
            Event::Exit => load_list.process.ending = Ending::Orderly,
            Event::Exec(_) | Event::Ready | Event::Unknown => {}
        }
    }

    fn arrive(&mut self, object: &Object) {
        if object.role == Some(Role::Vdso) {
            return;
        }
        let library = library_of(self.read, object, &self.load_list.linker.cwd);
        self.load_list.note_identity(object);
        match object.role {
            Some(Role::Loader) if object.ns == 0 => self.load_list.map_interpreter(&object.path, library, object.id),
            Some(Role::Loader) => {}
            Some(Role::Shim) => {
                _ = self.load_list.linker.map(
                    Hit { path: object.path.clone(), library, via: Via::Path },
                    0,
                    Some(object.id),
                )
            }
            _ => self.arrivals.push(Seen { path: object.path.clone(), library, namespace: object.ns, tag: object.id }),
        }
    }

    fn start_up(&mut self, preload_file: &str) {
        let load_list = &mut self.load_list;
        let preloads = format!("{} {preload_file}", load_list.process.env.get("LD_PRELOAD").map_or("", String::as_str));
        let preloads = preload_names(&preloads);
        let requests: Vec<_> =
            preloads.iter().map(|name| Request { is_dependency: true, ..Request::dlopen(name, PROGRAM) }).collect();
        let steps = load_list.linker.account(&requests, PROGRAM, &mut self.arrivals);
        load_list.record_start_up(&preloads, &steps);
        self.explain_arrivals();
        let process = &mut self.load_list.process;
        let unwitnessed = process.forked || process.basis != Basis::Traced;
        process.loads.iter_mut().for_each(|load| load.unwitnessed = unwitnessed);
    }

    fn begin(&mut self, request: &shim_log::Request) {
        let load_list = &mut self.load_list;
        let caller = request.caller.and_then(|id| load_list.object_of(id));
        let caller_load = caller.and_then(|caller| load_list.load_of(caller));
        let is_driver = |load: &LoadId| {
            let file = load_list.process.loads[*load].found.as_ref().map(|found| &found.file);
            file.is_some_and(|file| file.family() == Some(Family::CudaDriver) && file.nature() != Some(Nature::Stub))
        };
        if let Some(copy) = caller_load.filter(is_driver) {
            load_list.process.driver_start.get_or_insert(DriverStart { copy, after: load_list.process.next_load() });
        }
        self.last_load_of_thread.remove(&request.tid);
        // No name asks for the program itself.
        let Some(name) = request.name.clone().filter(|name| !name.is_empty()) else { return };

        let load = load_list.process.next_load();
        load_list.process.loads.push(Load {
            requested: name.clone(),
            how: if request.how == "dlmopen" { How::Dlmopen } else { How::Dlopen },
            flags: request.flags,
            caller: caller.map(|caller| load_list.linker.objects[caller].hit.path.clone()),
            caller_load,
            ..Load::default()
        });
        let caller = caller.unwrap_or(PROGRAM);
        let namespace = request.ns.unwrap_or(load_list.linker.objects[caller].namespace);
        load_list.linker.hints.wrapped_caller = self.wrapper.map(|_| caller);
        self.load_of_seq.insert(request.seq, load);
        self.last_load_of_thread.insert(request.tid, load);
        self.pending.push(Pending { seq: request.seq, tid: request.tid, load, name, caller, namespace });
    }

    fn redirect(&mut self, seq: u64, name: &str) {
        if let Some(pending) = self.pending.iter_mut().find(|pending| pending.seq == seq) {
            name.clone_into(&mut pending.name);
            self.load_list.process.loads[pending.load].redirected = Some(name.to_owned());
        }
    }

    /// Gives the new objects to the requests that they answer. libc loads some for itself, with no request.
    fn explain_arrivals(&mut self) {
        for index in (0..self.pending.len()).rev() {
            let Some(first) = self.arrivals.first() else { return };
            let mut pending = self.pending.remove(index);
            let asked = pending.namespace;
            pending.namespace = if asked == NEW_NAMESPACE { first.namespace } else { asked };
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
        let (linker, request) = (&mut self.load_list.linker, pending.request(self.wrapper));
        let steps = linker.account(&[request], linker.objects.len(), &mut self.arrivals);
        if !steps.is_empty() {
            self.load_list.record_success(pending.load, request, &steps);
        }
        !steps.is_empty()
    }

    fn returned(&mut self, is_it: impl Fn(&Pending) -> bool) {
        if let Some(index) = self.pending.iter().rposition(is_it) {
            let pending = self.pending.remove(index);
            self.conclude(&pending, true);
        }
    }

    /// A request that brought nothing either found its library loaded, or failed.
    fn conclude(&mut self, pending: &Pending, has_returned: bool) {
        if self.meet(pending) {
            return;
        }
        let LoadList { linker, process, .. } = &mut self.load_list;
        let load = &mut process.loads[pending.load];
        // Without the files, a request that reopened a library under another name looks like a failure.
        load.ok = (has_returned && !process.files_unseen).then_some(false);
        if load.has_flag(libc::RTLD_NOLOAD) || process.files_unseen {
            return;
        }
        let mut trial = linker.clone();
        trial.hints.wrapped_caller = self.wrapper.map(|_| pending.caller);
        load.failure = match trial.open(pending.request(self.wrapper), load.flags as i32) {
            Err(failure) => Some(failure),
            Ok(steps) => has_returned.then(|| {
                let family = steps.iter().find_map(|step| trial.objects[step.object].hit.library.file.family());
                Box::new(Failure { name: pending.name.clone(), family, ..Failure::default() })
            }),
        };
    }

    fn failed_with(&mut self, tid: u32, message: &str) {
        let Some(index) = self.last_load_of_thread.remove(&tid) else { return };
        self.returned(|pending| pending.tid == tid && pending.load == index);
        let load = &mut self.load_list.process.loads[index];
        // After a load that worked, the message is about something else, such as `dlsym`.
        if load.ok == Some(true) {
            return;
        }
        (load.ok, load.error) = (Some(false), Some(message.to_owned()));
        if !load.has_flag(libc::RTLD_NOLOAD) {
            let failure = load
                .failure
                .get_or_insert_with(|| Box::new(Failure { name: load.requested.clone(), ..Failure::default() }));
            heed(failure, message);
        }
    }
}

impl Pending {
    fn request(&self, wrapper: Option<usize>) -> Request<'_> {
        Request { namespace: self.namespace, ..Request::dlopen(&self.name, wrapper.unwrap_or(self.caller)) }
    }
}

/// The loader's own message beats the model's prediction.
fn heed(failure: &mut Failure, message: &str) {
    let names = [Some(failure.name.as_str()), failure.cause.path(), failure.chain.last().map(String::as_str)];
    let agrees = match &failure.cause {
        Cause::MissingSymbol { .. } => message.contains("symbol"),
        Cause::MissingVersion { .. } => message.contains("version"),
        _ => names.iter().flatten().any(|name| message.contains(base_name(name))),
    };
    if message.contains("static TLS") || message.contains("initial-exec TLS") {
        failure.cause = Cause::StaticTls;
    } else if message.contains("executable stack") {
        failure.cause = Cause::ExecutableStack;
    } else if !agrees {
        failure.cause = Cause::Unexplained;
    }
    failure.family = failure.family.or_else(|| message.split([' ', ':', ')']).find_map(Family::named));
}
