//! Why a search found nothing: where the library really is, and what kept the loader from looking there.

use std::collections::HashSet;

use super::linker::{Linker, Place, Request};
use super::system::Libc;
use crate::catalogue::families::{stem, version_suffix};
use crate::catalogue::libraries::classify;
use crate::snapshot::{Cause, Failure, Found, Via};
use crate::sorting::Sort;
use crate::text::{base_name, dir_name, join};

impl Linker {
    pub(super) fn search_failure(&self, request: Request, cause: Cause) -> Box<Failure> {
        let mut failure = self.failure(request.name, request.is_dependency.then_some(request.caller), cause);
        // Programs probe for dozens of things that do not concern us.
        if failure.family.is_none() && !request.is_dependency && classify(request.name).vendor().is_none() {
            return failure;
        }
        let places = if request.name.contains('/') { Vec::new() } else { self.places(request.caller) };
        if failure.cause == Cause::Absent {
            failure.cause = self.explain_absence(request, &places);
        }
        let culprit = failure.cause.path().and_then(|path| self.library(path).ok());
        for copy in self.copies(request) {
            let is_culprit = culprit.as_ref().is_some_and(|culprit| culprit.file.is_same(copy.file()));
            if !is_culprit && !copy.file().is_stub() {
                failure.copies.push(copy.found());
            }
        }
        failure.searched = places.into_iter().map(|place| place.via).collect();
        failure
    }

    /// Sound files of the request's name in any directory that this process has to do with.
    pub(super) fn copies_anywhere(&self, request: Request) -> Vec<Found> {
        let mut copies: Vec<_> = self.copies(request).iter().map(|copy| copy.found()).collect();
        for dir in self.known_dirs() {
            let path = join(dir, base_name(request.name));
            if let Some(library) = self.loadable(&path) {
                copies.push(Found { file: library.file.clone(), path, via: Via::Unknown });
            }
        }
        copies
    }

    /// `places` is empty for a request by path. The most telling explanation comes first.
    fn explain_absence(&self, request: Request, places: &[Place]) -> Cause {
        let name = base_name(request.name);
        if let Some(cause) = self.path_that_was_meant(request, places) {
            return cause;
        }
        let on_search_path = self.under_other_name(&self.searched_dirs(request, places), name);
        if let Some(cause @ Cause::OnlyVersioned { .. }) = on_search_path {
            return cause;
        }
        let known_dirs = self.known_dirs();
        if let Some(path) = known_dirs.iter().find_map(|dir| self.real_copy_in(dir, name)) {
            return Cause::OffPath { path };
        }
        on_search_path.or_else(|| self.under_other_name(&known_dirs, name)).unwrap_or(Cause::Absent)
    }

    /// A copy in a directory that somebody took to be on the search path.
    fn path_that_was_meant(&self, request: Request, places: &[Place]) -> Option<Cause> {
        if places.is_empty() {
            return None;
        }
        let name = base_name(request.name);
        if !request.is_dependency
            && let Some(caller) = self.hints.wrapped_caller
            && let Some(path) = self.real_copy_on(&self.places(caller), name)
        {
            return Some(Cause::WrapperIsCaller { path, wrapper: self.objects[request.caller].hit.path.clone() });
        }
        for dir in self.hints.late_library_path.split(':').filter(|dir| !dir.is_empty()) {
            if let Some(path) = self.real_copy_in(dir, name) {
                return Some(Cause::PathSetTooLate { path });
            }
        }
        for index in std::iter::successors(Some(request.caller), |index| self.objects[*index].requested_by) {
            if let Some(path) = self.real_copy_on(&self.own_places(index), name) {
                return Some(Cause::RunpathNotInherited { path, of: self.objects[index].hit.path.clone() });
            }
        }
        self.listed_in_conf(name, places)
    }

    fn listed_in_conf(&self, name: &str, places: &[Place]) -> Option<Cause> {
        for conf in &self.system.conf {
            let Some(path) = self.real_copy_in(&conf.dir, name) else { continue };
            let conf = conf.clone();
            return match &self.system.libc {
                Libc::Glibc(_) => has_cache(places).then_some(Cause::StaleCache { path, conf }),
                Libc::Musl(musl) => Some(Cause::MuslIgnoresConf { path, conf, path_file: musl.path_file.clone() }),
            };
        }
        None
    }

    fn searched_dirs<'a>(&'a self, request: Request<'a>, places: &'a [Place]) -> Vec<&'a str> {
        if places.is_empty() {
            return vec![dir_name(request.name)];
        }
        let mut dirs: Vec<_> = places.iter().filter_map(|place| place.dir.as_deref()).collect();
        if has_cache(places) {
            dirs.extend(self.system.conf.iter().map(|conf| conf.dir.as_str()));
        }
        dirs
    }

    /// Those of its libraries, those that `ld.so.conf` lists, and those of the usual installs.
    fn known_dirs(&self) -> Vec<&str> {
        let listed = self.system.conf.iter().map(|conf| conf.dir.as_str());
        let installed = self.hints.install_dirs.iter().map(String::as_str);
        let mut seen = HashSet::new();
        self.objects.dirs().chain(listed).chain(installed).filter(|dir| seen.insert(*dir)).collect()
    }

    fn real_copy_on(&self, places: &[Place], name: &str) -> Option<String> {
        places.iter().find_map(|place| self.real_copy_in(place.dir.as_ref()?, name))
    }

    fn real_copy_in(&self, dir: &str, name: &str) -> Option<String> {
        let path = join(dir, name);
        let is_stub = self.loadable(&path)?.file.is_stub();
        (!is_stub).then_some(path)
    }

    /// The library that `name` means, under a name with another version.
    fn under_other_name(&self, dirs: &[&str], name: &str) -> Option<Cause> {
        let path = dirs.iter().find_map(|dir| self.namesake_in(dir, name))?;
        // "libx.so.1" is missing and "libx.so.1.5.0" is there: only the link is gone.
        let fits = version_suffix(name).is_none() || base_name(&path).starts_with(&format!("{name}."));
        Some(if fits { Cause::OnlyVersioned { path } } else { Cause::OtherVersion { path } })
    }

    fn namesake_in(&self, dir: &str, name: &str) -> Option<String> {
        let wanted = stem(name);
        let listing = self.files.library_names_in(&join(&self.cwd, dir));
        let mut namesakes = Vec::new();
        let first = listing.partition_point(|other| other.as_str() < wanted);
        for other in listing[first..].iter().take_while(|other| other.starts_with(wanted)) {
            if stem(other) == wanted && other != name && version_suffix(other).is_some() {
                namesakes.push(other);
            }
        }
        namesakes.order_by(|other| (!other.starts_with(name), other.len()));
        for other in namesakes {
            let path = join(dir, other);
            let Some(library) = self.loadable(&path) else { continue };
            if !library.file.is_stub() && library.file.family() == classify(name).family() {
                return Some(path);
            }
        }
        None
    }
}

fn has_cache(places: &[Place]) -> bool {
    places.iter().any(|place| place.dir.is_none())
}
