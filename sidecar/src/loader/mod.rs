//! A model of the dynamic loaders: which file a request gets and through what, or why it gets none.
//!
//! [`glibc`] and [`musl`] each hold one search policy. This file holds what they share: the link map, and the
//! breadth-first walk through dependencies. It reads files only through [`Files`].

mod absence;
#[cfg(test)]
mod agreement;
mod binding;
mod files;
pub mod glibc;
pub mod musl;
mod observed;

use std::sync::Arc;

pub use self::absence::Hints;
pub use self::files::{Files, Library, Miss};
pub use self::observed::Seen;
use crate::formats::elf::{Arch, Kind};
use crate::snapshot::{Cause, ConfEntry, Failure, Found, Lookup, Via};
use crate::text::{base_name, dir_name, join};
use crate::vendors::Family;

/// The index of the main program in the link map.
pub const PROGRAM: usize = 0;

/// One loader and its configuration.
pub struct System {
    pub arch: Arch,
    /// The folders that `ld.so.conf` lists. musl does not read them, which is worth saying when a load fails.
    pub conf: Vec<ConfEntry>,
    pub libc: Libc,
}

pub enum Libc {
    Glibc(glibc::Glibc),
    Musl(musl::Musl),
}

/// A file under the name that the link map has, or would have, for it.
#[derive(Clone, Debug)]
pub struct Hit {
    pub path: String,
    pub library: Arc<Library>,
    pub via: Via,
}

impl Hit {
    pub fn found(&self) -> Found {
        Found { path: self.path.clone(), file: self.library.file.clone(), via: self.via.clone() }
    }
}

/// An entry of the link map.
#[derive(Clone, Debug)]
pub struct Object {
    pub hit: Hit,
    pub namespace: i64,
    /// Its symbols serve every later library.
    pub global: bool,
    pub unloaded: bool,
    /// The number that an observer gave it.
    pub tag: Option<u64>,
    /// The names that it has been asked for by.
    names: Vec<String>,
    /// What `$ORIGIN` stands for.
    origin: String,
    requested_by: Option<usize>,
    /// It came through `DT_NEEDED` and not through `dlopen`.
    is_dependency: bool,
    dependencies: Vec<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub name: &'a str,
    pub caller: usize,
    pub namespace: i64,
    pub is_dependency: bool,
}

impl<'a> Request<'a> {
    pub fn dlopen(name: &'a str, caller: usize) -> Self {
        Self { name, caller, namespace: 0, is_dependency: false }
    }
}

#[derive(Debug)]
pub enum Resolution {
    Loaded(usize),
    New(Hit),
    Failed(Cause),
}

/// One request that was met.
#[derive(Clone, Debug)]
pub struct Step {
    pub name: String,
    pub caller: usize,
    pub object: usize,
    pub is_new: bool,
}

/// One folder of a search path, or the cache.
#[derive(Clone, Debug)]
struct Place {
    via: Via,
    /// With its tokens expanded. The cache has none.
    dir: Option<String>,
}

/// The loader of one process.
#[derive(Clone)]
pub struct Linker<'a> {
    files: &'a dyn Files,
    pub system: &'a System,
    library_path: String,
    pub cwd: String,
    pub objects: Vec<Object>,
    pub hints: Hints,
    /// The index of the loader's own entry.
    interpreter: Option<usize>,
}

impl<'a> Linker<'a> {
    /// A process that has its program mapped, and nothing else yet.
    pub fn new(files: &'a dyn Files, system: &'a System, program: Hit, library_path: &str, cwd: &str) -> Self {
        let (library_path, cwd) = (library_path.to_owned(), cwd.to_owned());
        let mut linker =
            Self { files, system, library_path, cwd, objects: Vec::new(), hints: Hints::default(), interpreter: None };
        linker.map(program, 0, None);
        linker.objects[PROGRAM].global = true;
        linker
    }

    pub fn map_interpreter(&mut self, path: &str, library: Arc<Library>) -> usize {
        let index = self.map(Hit { path: path.to_owned(), library, via: Via::Interpreter }, 0, None);
        self.objects[index].global = true;
        *self.interpreter.insert(index)
    }

    /// Adds an entry to the link map without a search.
    pub fn map(&mut self, hit: Hit, namespace: i64, tag: Option<u64>) -> usize {
        let origin = dir_name(&join(&self.cwd, &hit.path)).to_owned();
        self.objects.push(Object {
            hit,
            namespace,
            global: false,
            unloaded: false,
            tag,
            names: Vec::new(),
            origin,
            requested_by: None,
            is_dependency: false,
            dependencies: Vec::new(),
        });
        self.objects.len() - 1
    }

    /// What one request gets, leaving its dependencies aside.
    pub fn resolve(&self, request: Request) -> Resolution {
        match &self.system.libc {
            Libc::Glibc(glibc) => glibc.resolve(self, request),
            Libc::Musl(musl) => musl.resolve(self, request),
        }
    }

    /// The sound files that a search for `request` can reach, in order, whatever is loaded already.
    pub fn copies(&self, request: Request) -> Vec<Hit> {
        let mut copies: Vec<Hit> = Vec::new();
        for place in self.places(request.caller) {
            for (path, via) in self.candidates(&place, base_name(request.name)) {
                if let Some(library) = self.sound(&path).filter(|new| !copies.iter().any(|old| same_file(old, new))) {
                    copies.push(Hit { path, library, via });
                }
            }
        }
        copies
    }

    /// Predicts a `dlopen`, and keeps what it brings in the link map.
    pub fn open(&mut self, request: Request, flags: i32) -> Result<Vec<Step>, Box<Failure>> {
        let first_new = self.objects.len();
        let loaded = self.predict(&[request], first_new).and_then(|steps| {
            self.check_binding(first_new, flags & libc::RTLD_NOW != 0, true)?;
            Ok(steps)
        });
        match &loaded {
            Ok(steps) if flags & libc::RTLD_GLOBAL != 0 => self.make_global(steps[0].object),
            Ok(_) => {}
            Err(_) => self.objects.truncate(first_new),
        }
        loaded
    }

    /// The file that a request gets, or why it gets none, leaving its dependencies aside.
    pub fn lookup(&self, request: Request) -> Lookup {
        match self.resolve(request) {
            Resolution::Loaded(index) => Ok(self.objects[index].hit.found()),
            Resolution::New(hit) => Ok(hit.found()),
            Resolution::Failed(cause) => Err(self.search_failure(request, cause)),
        }
    }

    /// Like `lookup`, but all that the file needs must be found too.
    pub fn lookup_with_needs(&self, request: Request) -> Lookup {
        let mut copy = self.clone();
        let steps = copy.find_all(request)?;
        Ok(copy.objects[steps[0].object].hit.found())
    }

    /// The searches of a `dlopen`, with no symbol bound. What they find stays in the link map.
    pub fn find_all(&mut self, request: Request) -> Result<Vec<Step>, Box<Failure>> {
        self.predict(&[request], self.objects.len())
    }

    /// The same search paths, and no loaded library to answer a request.
    pub fn with_nothing_loaded(&self) -> Self {
        let mut copy = self.clone();
        let libraries = copy.objects.iter_mut().enumerate().filter(|(index, _)| Some(*index) != self.interpreter);
        libraries.for_each(|(_, object)| object.unloaded = true);
        copy
    }

    /// Predicts the start of the program. A preload that is not found is skipped, as the loaders do.
    pub fn start(&mut self, preloads: &[&str], bind_now: bool) -> Result<Vec<Step>, Box<Failure>> {
        let requests = preloads.iter().map(|name| Request { is_dependency: true, ..Request::dlopen(name, PROGRAM) });
        let found: Vec<_> =
            requests.filter(|request| !matches!(self.resolve(*request), Resolution::Failed(_))).collect();
        let steps = self.predict(&found, PROGRAM)?;
        self.objects.iter_mut().for_each(|object| object.global = true);
        self.check_binding(PROGRAM, bind_now, false)?;
        Ok(steps)
    }

    /// Gives an object and all that it needs to every later library, as `RTLD_GLOBAL` does.
    pub fn make_global(&mut self, object: usize) {
        for index in self.closure(object) {
            self.objects[index].global = true;
        }
    }

    /// `object`, and everything that it needs.
    pub fn closure(&self, object: usize) -> Vec<usize> {
        let mut closure = vec![object];
        let mut next = 0;
        while let Some(&index) = closure.get(next) {
            for dependency in &self.objects[index].dependencies {
                if !closure.contains(dependency) && *dependency < self.objects.len() {
                    closure.push(*dependency);
                }
            }
            next += 1;
        }
        closure
    }

    fn predict(&mut self, requests: &[Request], first: usize) -> Result<Vec<Step>, Box<Failure>> {
        let mut steps = Vec::new();
        self.walk(requests, first, |linker, request| {
            let step = linker.apply(request, linker.resolve(request), None);
            steps.push(step.map_err(|cause| linker.search_failure(request, *cause))?);
            Ok(())
        })?;
        Ok(steps)
    }

    /// Both loaders go breadth first: the requests, then the needs of each new object in the order of arrival.
    fn walk(
        &mut self,
        requests: &[Request],
        first: usize,
        mut meet: impl FnMut(&mut Self, Request) -> Result<(), Box<Failure>>,
    ) -> Result<(), Box<Failure>> {
        for request in requests {
            meet(self, *request)?;
        }
        let mut caller = first;
        while let Some(object) = self.objects.get(caller) {
            let (library, namespace) = (Arc::clone(&object.hit.library), object.namespace);
            for name in &library.linkage.needed {
                meet(self, Request { name, caller, namespace, is_dependency: true })?;
            }
            caller += 1;
        }
        Ok(())
    }

    fn apply(&mut self, request: Request, resolution: Resolution, tag: Option<u64>) -> Result<Step, Box<Cause>> {
        let (index, is_new) = match resolution {
            Resolution::Failed(cause) => return Err(Box::new(cause)),
            Resolution::Loaded(index) => (index, false),
            Resolution::New(hit) => (self.map(hit, request.namespace, tag), true),
        };
        let object = &mut self.objects[index];
        if is_new {
            (object.requested_by, object.is_dependency) = (Some(request.caller), request.is_dependency);
        }
        if !object.names.iter().any(|name| name == request.name) {
            object.names.push(request.name.to_owned());
        }
        if request.is_dependency {
            self.objects[request.caller].dependencies.push(index);
        }
        Ok(Step { name: request.name.to_owned(), caller: request.caller, object: index, is_new })
    }

    /// A failure of `name`, which `needer` needs, or which was asked for directly.
    fn failure(&self, name: &str, needer: Option<usize>, cause: Cause) -> Box<Failure> {
        let needers = std::iter::successors(needer, |index| {
            self.objects[*index].requested_by.filter(|_| self.objects[*index].is_dependency)
        });
        let mut chain: Vec<_> = needers.map(|index| &self.objects[index].hit).collect();
        chain.reverse();
        let provided = cause.provider().and_then(|provider| provider.found.file.family());
        let family = chain.iter().find_map(|hit| hit.library.file.family()).or(provided).or(Family::named(name));
        let chain = chain.iter().map(|hit| hit.path.clone()).collect();
        Box::new(Failure { name: name.to_owned(), chain, family, cause, ..Failure::default() })
    }

    fn places(&self, caller: usize) -> Vec<Place> {
        match &self.system.libc {
            Libc::Glibc(glibc) => glibc.search_paths(self, caller).concat(),
            Libc::Musl(musl) => musl.search_path(self, caller),
        }
    }

    fn candidates(&self, place: &Place, name: &str) -> Vec<(String, Via)> {
        match &self.system.libc {
            Libc::Glibc(glibc) => glibc.candidates(self, place, name),
            Libc::Musl(_) => vec![(musl::candidate(place, name), place.via.clone())],
        }
    }

    fn library(&self, path: &str) -> Result<Arc<Library>, Miss> {
        self.files.library(&join(&self.cwd, path))
    }

    /// The file at `path`, if this loader could load it.
    fn sound(&self, path: &str) -> Option<Arc<Library>> {
        let library = self.library(path).ok()?;
        (library.defect.is_none() && library.linkage.arch == self.system.arch && library.linkage.kind == Kind::Library)
            .then_some(library)
    }

    fn mapped(&self, namespace: i64) -> impl Iterator<Item = (usize, &Object)> {
        let visible = move |index, object: &Object| object.namespace == namespace || Some(index) == self.interpreter;
        self.objects.iter().enumerate().filter(move |(index, object)| !object.unloaded && visible(*index, object))
    }

    /// Both loaders end alike: a file that is mapped already, under any name, is not mapped again.
    fn accept(&self, hit: Hit, namespace: i64) -> Resolution {
        let twin =
            self.mapped(namespace).find(|(index, object)| *index != PROGRAM && same_file(&object.hit, &hit.library));
        twin.map_or(Resolution::New(hit), |(index, _)| Resolution::Loaded(index))
    }

    fn wrong_arch(&self, path: &str, library: &Library) -> Cause {
        Cause::WrongArch {
            path: path.to_owned(),
            is: library.linkage.arch.to_string(),
            wanted: self.system.arch.to_string(),
        }
    }
}

/// The names in `LD_PRELOAD` or `/etc/ld.so.preload`.
pub fn preload_names(list: &str) -> Vec<&str> {
    list.split([':', ' ', '\t', '\n']).filter(|name| !name.is_empty()).collect()
}

fn same_file(hit: &Hit, library: &Library) -> bool {
    hit.library.file.is_same(&library.file)
}

fn unusable(path: &str, via: &Via, defect: impl ToString) -> Cause {
    Cause::Unusable { path: path.to_owned(), via: via.clone(), defect: defect.to_string() }
}

fn cause_of(miss: Miss, path: &str, via: &Via) -> Cause {
    let owned = path.to_owned();
    match miss {
        Miss::Absent => Cause::Absent,
        Miss::Dangling(target) => Cause::DanglingLink { path: owned, target },
        Miss::Loop => Cause::LinkLoop { path: owned },
        Miss::Denied => Cause::Denied { path: owned },
        Miss::NotAFile => unusable(path, via, "is not a regular file"),
    }
}

/// Keeps the first near miss of a search, to explain it if nothing better turns up.
fn remember(near_miss: &mut Cause, cause: Cause) {
    if *near_miss == Cause::Absent {
        *near_miss = cause;
    }
}
