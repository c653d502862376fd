//! Why a search found nothing: where the library really is, and what kept the loader from looking there.

use super::{Libc, Linker, Place, Request, musl, same_file};
use crate::snapshot::{Cause, Failure, Found, Via};
use crate::text::{base_name, dir_name, join};
use crate::vendors::Family;
use crate::vendors::families::{stem, version_suffix};

/// What is known about a process that its loader does not know.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// `LD_LIBRARY_PATH` as the program has set it since `exec`.
    pub late_library_path: String,
    /// When a wrapper of `dlopen` stands in as the caller: the object that really called.
    pub wrapped_caller: Option<usize>,
    /// Where GPU libraries are usually installed.
    pub install_dirs: Vec<String>,
}

impl Linker<'_> {
    pub(super) fn search_failure(&self, request: Request, cause: Cause) -> Box<Failure> {
        let mut failure = self.failure(request.name, request.is_dependency.then_some(request.caller), cause);
        // Programs probe for dozens of things that do not concern us.
        if failure.family.is_none() && !request.is_dependency {
            return failure;
        }
        let places = if request.name.contains('/') { Vec::new() } else { self.places(request.caller) };
        if failure.cause == Cause::Absent {
            failure.cause = self.explain_absence(request, &places);
        }
        let culprit = failure.cause.path().and_then(|path| self.library(path).ok());
        let others =
            self.copies(request).into_iter().filter(|copy| culprit.as_ref().is_none_or(|it| !same_file(copy, it)));
        failure.copies = others.map(|copy| copy.found()).filter(|copy| !copy.file.is_stub()).collect();
        failure.searched = places.into_iter().map(|place| place.via).collect();
        failure
    }

    /// Sound files called `name` in any folder that this process has to do with.
    pub(super) fn copies_anywhere(&self, request: Request) -> Vec<Found> {
        let name = base_name(request.name);
        let elsewhere = self.known_dirs().into_iter().filter_map(|dir| {
            let path = join(&dir, name);
            Some(Found { file: self.sound(&path)?.file.clone(), path, via: Via::Unknown })
        });
        self.copies(request).iter().map(|copy| copy.found()).chain(elsewhere).collect()
    }

    fn explain_absence(&self, request: Request, places: &[Place]) -> Cause {
        let name = base_name(request.name);
        let copy_in =
            |dir: &str| Some(join(dir, name)).filter(|path| self.sound(path).is_some_and(|it| !it.file.is_stub()));
        let copy_on = |places: Vec<Place>| places.iter().find_map(|place| copy_in(place.dir.as_ref()?));
        let path_of = |index: usize| self.objects[index].hit.path.clone();
        let uses_cache = places.iter().any(|place| place.dir.is_none());

        if !places.is_empty() {
            if let Some(path) = self
                .hints
                .wrapped_caller
                .filter(|_| !request.is_dependency)
                .and_then(|caller| copy_on(self.places(caller)))
            {
                return Cause::WrapperIsCaller { path, wrapper: path_of(request.caller) };
            }
            if let Some(path) = self.hints.late_library_path.split(':').filter(|dir| !dir.is_empty()).find_map(copy_in)
            {
                return Cause::PathSetTooLate { path };
            }
            for index in std::iter::successors(Some(request.caller), |index| self.objects[*index].requested_by) {
                if let Some(path) = copy_on(self.own_path(index)) {
                    return Cause::RunpathNotInherited { path, of: path_of(index) };
                }
            }
            let listed = self.system.conf.iter().find_map(|conf| Some((copy_in(&conf.dir)?, conf.clone())));
            match (listed, &self.system.libc) {
                (Some((path, conf)), Libc::Glibc(_)) if uses_cache => return Cause::StaleCache { path, conf },
                (Some((path, conf)), Libc::Musl(musl)) => {
                    return Cause::MuslIgnoresConf { path, conf, path_file: musl.path_file.clone() };
                }
                _ => {}
            }
        }

        let cached_dirs = self.system.conf.iter().filter(|_| uses_cache).map(|conf| conf.dir.clone());
        let searched: Vec<String> = match places {
            [] => vec![dir_name(request.name).to_owned()],
            _ => places.iter().filter_map(|place| place.dir.clone()).chain(cached_dirs).collect(),
        };
        let known = self.known_dirs();
        let relative = |dirs: &[String]| dirs.iter().find_map(|dir| self.other_name_in(dir, name));
        let versioned = |path: String| match version_suffix(name) {
            // "libx.so.1" is missing and "libx.so.1.5.0" is there: only the link is gone.
            Some(_) if !base_name(&path).starts_with(&format!("{name}.")) => Cause::OtherVersion { path },
            _ => Cause::OnlyVersioned { path },
        };
        match relative(&searched).map(versioned) {
            Some(cause @ Cause::OnlyVersioned { .. }) => cause,
            nearby => (known.iter().find_map(|dir| copy_in(dir)).map(|path| Cause::OffPath { path }))
                .or(nearby)
                .or_else(|| relative(&known).map(versioned))
                .unwrap_or(Cause::Absent),
        }
    }

    /// The library that `name` means, under a name with another version.
    fn other_name_in(&self, dir: &str, name: &str) -> Option<String> {
        let (all, wanted) = (self.files.library_names_in(&join(&self.cwd, dir)), stem(name));
        let is_namesake = |other: &&String| other.starts_with(wanted) && stem(other) == wanted && *other != name;
        let mut names: Vec<_> = all.iter().filter(is_namesake).filter(|it| version_suffix(it).is_some()).collect();
        names.sort_by_key(|other| (!other.starts_with(name), other.len()));
        let is_real = |path: &String| {
            self.sound(path).is_some_and(|it| !it.file.is_stub() && it.file.family() == Family::named(name))
        };
        names.iter().map(|other| join(dir, other)).find(is_real)
    }

    fn own_path(&self, index: usize) -> Vec<Place> {
        match &self.system.libc {
            Libc::Glibc(glibc) => glibc.runpath(&self.objects[index]),
            Libc::Musl(_) => musl::own_path(&self.objects[index]),
        }
    }

    fn known_dirs(&self) -> Vec<String> {
        let beside =
            self.objects.iter().rev().flat_map(|object| [dir_name(&object.hit.library.file.real_path), &object.origin]);
        let listed = self.system.conf.iter().map(|conf| conf.dir.as_str());
        let mut dirs: Vec<String> = Vec::new();
        for dir in beside.chain(listed).chain(self.hints.install_dirs.iter().map(String::as_str)) {
            if !dirs.iter().any(|known| known == dir) {
                dirs.push(dir.to_owned());
            }
        }
        dirs
    }
}
