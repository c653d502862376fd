//! A request together with all that its file needs, in the order that the loaders take them.

use std::sync::Arc;

use super::link_map::PROGRAM;
use super::linker::{Linker, Request, Resolution};
use crate::snapshot::{Cause, Failure, Lookup};

/// One request that was met.
#[derive(Clone, Debug)]
pub struct Step {
    pub name: String,
    pub caller: usize,
    pub object: usize,
    pub is_new: bool,
}

impl Linker {
    /// Predicts the start of the program. A preload that is not found is skipped, as the loaders do.
    pub fn start(&mut self, preloads: &[&str], bind_now: bool) -> Result<Vec<Step>, Box<Failure>> {
        let mut requests: Vec<_> = preloads.iter().map(|name| Request::needed(name, PROGRAM)).collect();
        requests.retain(|request| !matches!(self.resolve(*request), Resolution::Failed(_)));
        let steps = self.predict(&requests, PROGRAM)?;
        self.objects.make_all_global();
        self.check_binding(PROGRAM, bind_now, false)?;
        Ok(steps)
    }

    /// Predicts a `dlopen`, and keeps what it brings in the link map.
    pub fn open(&mut self, request: Request, flags: i32) -> Result<Vec<Step>, Box<Failure>> {
        let first_new = self.objects.len();
        let outcome = self.find_and_bind(request, flags);
        match &outcome {
            Ok(steps) if flags & libc::RTLD_GLOBAL != 0 => self.make_global(steps[0].object),
            Ok(_) => {}
            Err(_) => self.objects.truncate(first_new),
        }
        outcome
    }

    /// The searches of a `dlopen`, with no symbol bound. What they find stays in the link map.
    pub fn find_all(&mut self, request: Request) -> Result<Vec<Step>, Box<Failure>> {
        self.predict(&[request], self.objects.len())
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
        let mut trial = self.clone();
        let steps = trial.find_all(request)?;
        Ok(trial.objects[steps[0].object].hit.found())
    }

    /// Maps what `requests`, and the needs of every object from `first` on, can be met with. A part of a system lacks
    /// most libraries, so a failure is passed over.
    pub fn map_what_is_found(&mut self, requests: &[Request], first: usize) {
        let _ = self.walk(requests, first, |linker, request| {
            let _ = linker.apply(request, linker.resolve(request), None);
            Ok(())
        });
    }

    fn find_and_bind(&mut self, request: Request, flags: i32) -> Result<Vec<Step>, Box<Failure>> {
        let first_new = self.objects.len();
        let steps = self.find_all(request)?;
        self.check_binding(first_new, flags & libc::RTLD_NOW != 0, true)?;
        Ok(steps)
    }

    fn predict(&mut self, requests: &[Request], first: usize) -> Result<Vec<Step>, Box<Failure>> {
        let mut steps = Vec::new();
        self.walk(requests, first, |linker, request| {
            match linker.apply(request, linker.resolve(request), None) {
                Ok(step) => steps.push(step),
                Err(cause) => return Err(linker.search_failure(request, *cause)),
            }
            Ok(())
        })?;
        Ok(steps)
    }

    /// Both loaders go breadth first: the requests, then the needs of each object from `first` on, in the order of
    /// arrival. `meet` adds to the link map, and so to the work.
    pub(super) fn walk(
        &mut self,
        requests: &[Request],
        first: usize,
        mut meet: impl FnMut(&mut Self, Request) -> Result<(), Box<Failure>>,
    ) -> Result<(), Box<Failure>> {
        for request in requests {
            meet(self, *request)?;
        }
        let mut caller = first;
        while caller < self.objects.len() {
            let library = Arc::clone(&self.objects[caller].hit.library);
            let namespace = self.objects[caller].namespace;
            for name in &library.linkage.needed {
                meet(self, Request { namespace, ..Request::needed(name, caller) })?;
            }
            caller += 1;
        }
        Ok(())
    }

    /// Puts the answer to one request into the link map.
    pub(super) fn apply(&mut self, request: Request, answer: Resolution, tag: Option<u64>) -> Result<Step, Box<Cause>> {
        let is_new = matches!(answer, Resolution::New(_));
        let index = match answer {
            Resolution::Failed(cause) => return Err(Box::new(cause)),
            Resolution::Loaded(index) => index,
            Resolution::New(hit) => self.map(hit, request.namespace, tag),
        };
        if is_new {
            self.objects[index].requested_by = Some(request.caller);
            self.objects[index].is_dependency = request.is_dependency;
        }
        if !self.objects[index].names.iter().any(|name| name == request.name) {
            self.objects[index].names.push(request.name.to_owned());
        }
        if request.is_dependency {
            self.objects[request.caller].dependencies.push(index);
        }
        Ok(Step { name: request.name.to_owned(), caller: request.caller, object: index, is_new })
    }
}

/// The names in `LD_PRELOAD` or `/etc/ld.so.preload`.
pub fn preload_names(list: &str) -> Vec<&str> {
    list.split([':', ' ', '\t', '\n']).filter(|name| !name.is_empty()).collect()
}
