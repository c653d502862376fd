//! The search for one name, under whichever policy the process has.

use super::link_map::Hit;
use super::linker::{Linker, Place, Request, Resolution};
use super::musl;
use super::system::Libc;
use crate::snapshot::Via;
use crate::text::base_name;

impl Linker {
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
        for (path, via) in self.candidate_paths(request) {
            let Some(library) = self.loadable(&path) else { continue };
            if !copies.iter().any(|known| known.file().is_same(&library.file)) {
                copies.push(Hit { path, library, via });
            }
        }
        copies
    }

    /// Every path that a search for the last part of the request's name would try, were no file there.
    pub fn candidate_paths(&self, request: Request) -> Vec<(String, Via)> {
        let name = base_name(request.name);
        let mut paths = Vec::new();
        for place in self.places(request.caller) {
            match &self.system.libc {
                Libc::Glibc(glibc) => paths.extend(glibc.candidates(self, &place, name)),
                Libc::Musl(_) => paths.push((musl::candidate(&place, name), place.via)),
            }
        }
        paths
    }

    pub(super) fn places(&self, caller: usize) -> Vec<Place> {
        match &self.system.libc {
            Libc::Glibc(glibc) => glibc.search_paths(self, caller).concat(),
            Libc::Musl(musl) => musl.search_path(self, caller),
        }
    }

    /// The RUNPATH of one object.
    pub(super) fn own_places(&self, index: usize) -> Vec<Place> {
        match &self.system.libc {
            Libc::Glibc(glibc) => glibc.runpath(&self.objects[index]),
            Libc::Musl(_) => musl::own_path(&self.objects[index]),
        }
    }
}
