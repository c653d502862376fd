//! How glibc's `ld.so` turns a name into a file.

use std::sync::{Arc, PoisonError};

use super::files::Miss;
use super::link_map::{Hit, Object, PROGRAM};
use super::linker::{Linker, Place, Request, Resolution, cause_of, keep_first, unusable};
use super::system::Glibc;
use crate::formats::elf::Kind;
use crate::formats::ld_cache;
use crate::snapshot::{Cause, Via};
use crate::text::{dir_name, join};

impl Glibc {
    pub(super) fn resolve(&self, linker: &Linker, request: Request) -> Resolution {
        let caller = &linker.objects[request.caller];
        let name = if request.is_dependency { self.expand(request.name, caller) } else { request.name.to_owned() };
        for (index, object) in linker.visible_in(request.namespace) {
            if answers_to(object, &name) {
                return Resolution::Loaded(index);
            }
        }

        let mut near_miss = Cause::Absent;
        let found = if name.contains('/') {
            try_file(linker, request, self.expand(&name, caller), Via::Path, &mut near_miss)
        } else {
            self.search(linker, Request { name: &name, ..request }, &mut near_miss)
        };
        found.unwrap_or(Resolution::Failed(near_miss))
    }

    fn search(&self, linker: &Linker, request: Request, near_miss: &mut Cause) -> Option<Resolution> {
        for search_path in self.search_paths(linker, request.caller) {
            for place in &search_path {
                for (path, via) in self.candidates(linker, place, request.name) {
                    if let Some(resolution) = try_file(linker, request, path, via, near_miss) {
                        return Some(resolution);
                    }
                }
                // An error other than "no such file" or "denied" abandons the rest of this one list.
                if let Some(dir) = &place.dir
                    && matches!(linker.library(&join(dir, request.name)), Err(Miss::Loop))
                {
                    break;
                }
            }
        }
        None
    }

    /// The lists that a bare name is looked for in, in order.
    pub(super) fn search_paths(&self, linker: &Linker, caller: usize) -> Vec<Vec<Place>> {
        let objects = &linker.objects;
        let linkage = &objects[caller].hit.library.linkage;
        let mut lists = Vec::new();

        // 1. Unless the caller has a RUNPATH: its RPATH, those of the libraries that needed it, and the program's.
        //    `dlopen` breaks that chain, and an object's RUNPATH cancels its RPATH.
        if linkage.runpath.is_none() {
            let needers = std::iter::successors(Some(caller), |index| objects[*index].needed_by());
            for index in needers.filter(|index| *index != PROGRAM).chain([PROGRAM]) {
                lists.push(self.rpath(&objects[index]));
            }
        }

        // 2. LD_LIBRARY_PATH, as it was at `exec`.
        lists.push(self.list(&linker.library_path, &[':', ';'], &objects[PROGRAM], |entry| Via::LibraryPath { entry }));

        // 3. The caller's own RUNPATH, which nobody inherits.
        lists.push(self.runpath(&objects[caller]));

        // 4. The cache, then 5. the directories built into the loader.
        if !linkage.skips_default_dirs {
            lists.push(vec![Place { via: Via::Cache { conf: None }, dir: None }]);
            let place = |dir: &String| Place { via: Via::DefaultDir { dir: dir.clone() }, dir: Some(dir.clone()) };
            lists.push(self.default_dirs.iter().map(place).collect());
        }
        lists
    }

    fn rpath(&self, object: &Object) -> Vec<Place> {
        let linkage = &object.hit.library.linkage;
        let list = if linkage.runpath.is_none() { linkage.rpath.as_deref() } else { None };
        self.list(list.unwrap_or(""), &[':'], object, |entry| Via::Rpath { of: object.hit.path.clone(), entry })
    }

    pub(super) fn runpath(&self, object: &Object) -> Vec<Place> {
        let via = |entry| Via::Runpath { of: object.hit.path.clone(), entry };
        self.list(object.hit.library.linkage.runpath.as_deref().unwrap_or(""), &[':'], object, via)
    }

    /// The paths that one place offers for `name`.
    pub(super) fn candidates(&self, linker: &Linker, place: &Place, name: &str) -> Vec<(String, Via)> {
        let Some(dir) = &place.dir else { return self.cached(linker, name).into_iter().collect() };
        let subdirs = self.subdirs_of(linker, dir);
        let below = subdirs.iter().map(|subdir| join(&join(dir, subdir), name));
        below.chain([join(dir, name)]).map(|path| (path, place.via.clone())).collect()
    }

    /// The cache gives one answer: its best entry for this processor.
    fn cached(&self, linker: &Linker, name: &str) -> Option<(String, Via)> {
        let mut ranked = Vec::new();
        for entry in self.cache.get(name)? {
            let is_foreign = linker
                .library(&entry.path)
                .is_ok_and(|library| library.defect.is_none() && library.linkage.arch != linker.system.arch);
            if !is_foreign && let Some((rank, dir)) = self.rank_and_dir(entry) {
                ranked.push((rank, dir, entry));
            }
        }
        let (_, dir, entry) = ranked.into_iter().min_by_key(|(rank, ..)| *rank)?;
        let conf = linker.system.conf.iter().find(|conf| conf.dir == dir).cloned();
        Some((entry.path.clone(), Via::Cache { conf }))
    }

    /// The lower the better, with the directory that `ldconfig` was given. `None` if it is for other processors.
    fn rank_and_dir<'a>(&self, entry: &'a ld_cache::CacheEntry) -> Option<(usize, &'a str)> {
        let dir = dir_name(&entry.path);
        if !entry.for_some_processors {
            return Some((usize::MAX, dir));
        }
        for (rank, subdir) in self.subdirs.iter().enumerate() {
            if let Some(above) = dir.strip_suffix(subdir).and_then(|above| above.strip_suffix('/')) {
                return Some((rank, above));
            }
        }
        None
    }

    fn subdirs_of(&self, linker: &Linker, dir: &str) -> Arc<[String]> {
        let dir = join(&linker.cwd, dir);
        let mut known = self.existing_subdirs.lock().unwrap_or_else(PoisonError::into_inner);
        let existing =
            |dir: &String| self.subdirs.iter().filter(|it| linker.files.is_dir(&join(dir, it))).cloned().collect();
        Arc::clone(known.entry(dir).or_insert_with_key(existing))
    }

    /// An empty list is no list, but an empty entry is the working directory.
    fn list(&self, list: &str, separators: &[char], owner: &Object, via: impl Fn(String) -> Via) -> Vec<Place> {
        if list.is_empty() {
            return Vec::new();
        }
        let entries = list.split(separators);
        entries.map(|entry| Place { via: via(entry.to_owned()), dir: Some(self.expand(entry, owner)) }).collect()
    }

    /// Replaces `$ORIGIN`, `$LIB` and `$PLATFORM`, with or without braces.
    fn expand(&self, text: &str, owner: &Object) -> String {
        let mut pieces = text.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            if let Some(rest) = after_token(piece, "ORIGIN") {
                expanded.extend([&owner.origin, rest]);
            } else if let Some(rest) = after_token(piece, "LIB") {
                expanded.extend([&self.lib, rest]);
            } else if let Some(rest) = after_token(piece, "PLATFORM") {
                expanded.extend([&self.platform, rest]);
            } else {
                expanded.extend(["$", piece]);
            }
        }
        expanded
    }
}

/// The rest of `text`, if it begins with `TOKEN` as a whole word or with `{TOKEN}`.
fn after_token<'a>(text: &'a str, token: &str) -> Option<&'a str> {
    if let Some(inside) = text.strip_prefix('{') {
        return inside.strip_prefix(token)?.strip_prefix('}');
    }
    let rest = text.strip_prefix(token)?;
    let goes_on = rest.starts_with(|next: char| next.is_alphanumeric() || next == '_');
    (!goes_on).then_some(rest)
}

/// A loaded object answers to its path, to every name that it was asked for by, and to its SONAME.
fn answers_to(object: &Object, name: &str) -> bool {
    object.hit.path == name
        || object.names.iter().any(|own| own == name)
        || object.hit.library.linkage.soname.as_deref() == Some(name)
}

/// `None` lets the search go on. A file that is there and is no library ends it.
fn try_file(linker: &Linker, request: Request, path: String, via: Via, near_miss: &mut Cause) -> Option<Resolution> {
    let library = match linker.library(&path) {
        Ok(library) => library,
        Err(Miss::NotAFile) => return Some(Resolution::Failed(cause_of(Miss::NotAFile, &path, &via))),
        Err(miss) => {
            keep_first(near_miss, cause_of(miss, &path, &via));
            return None;
        }
    };
    Some(match library.defect {
        Some(defect) => Resolution::Failed(unusable(&path, &via, defect)),
        None if library.linkage.arch != linker.system.arch => {
            keep_first(near_miss, linker.wrong_arch(&path, &library));
            return None;
        }
        None if library.linkage.kind != Kind::Library => {
            Resolution::Failed(unusable(&path, &via, "is not a shared library"))
        }
        None => linker.accept(Hit { path, library, via }, request.namespace),
    })
}
