//! How glibc's `ld.so` turns a name into a file.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Hit, Linker, Miss, Object, PROGRAM, Place, Request, Resolution, cause_of, remember, unusable};
use crate::formats::elf::Kind;
use crate::formats::ld_cache;
use crate::snapshot::{Cause, Via};
use crate::text::{dir_name, join};

#[derive(Default)]
pub struct Glibc {
    pub default_dirs: Vec<String>,
    /// By name, in the cache's order.
    pub cache: HashMap<String, Vec<ld_cache::Entry>>,
    /// What `$LIB` and `$PLATFORM` stand for.
    pub lib: String,
    pub platform: String,
    /// The folders that are tried below each folder, best first, as in `glibc-hwcaps/x86-64-v3`.
    pub subdirs: Vec<String>,
    /// The `N` of release 2.N.
    pub minor: Option<u32>,
    /// Those of `subdirs` that exist, by folder. The real loader remembers this too.
    pub existing_subdirs: Mutex<HashMap<String, Arc<[String]>>>,
}

impl Glibc {
    pub(super) fn resolve(&self, linker: &Linker, request: Request) -> Resolution {
        let expand = |name: &str| self.expand(name, &linker.objects[request.caller]);
        let name = if request.is_dependency { expand(request.name) } else { request.name.to_owned() };

        // A loaded object answers to its path, to every name that it was asked for by, and to its SONAME.
        let answers = |object: &Object| {
            object.hit.path == name
                || object.names.contains(&name)
                || object.hit.library.linkage.soname.as_ref() == Some(&name)
        };
        if let Some((index, _)) = linker.mapped(request.namespace).find(|(_, object)| answers(object)) {
            return Resolution::Loaded(index);
        }

        let mut near_miss = Cause::Absent;
        if name.contains('/') {
            let tried = try_file(linker, request, expand(&name), Via::Path, &mut near_miss);
            return tried.unwrap_or(Resolution::Failed(near_miss));
        }
        for search_path in self.search_paths(linker, request.caller) {
            for place in &search_path {
                for (path, via) in self.candidates(linker, place, &name) {
                    if let Some(resolution) = try_file(linker, request, path, via, &mut near_miss) {
                        return resolution;
                    }
                }
                // An error other than "no such file" or "denied" abandons the rest of this one list.
                if place.dir.as_ref().is_some_and(|dir| matches!(linker.library(&join(dir, &name)), Err(Miss::Loop))) {
                    break;
                }
            }
        }
        Resolution::Failed(near_miss)
    }

    /// The lists that a bare name is looked for in, in order.
    pub(super) fn search_paths(&self, linker: &Linker, caller: usize) -> Vec<Vec<Place>> {
        let (objects, mut lists) = (&linker.objects, Vec::new());
        let linkage = |index: usize| &objects[index].hit.library.linkage;

        // 1. Unless the caller has a RUNPATH: its RPATH, those of the libraries that needed it, and the program's.
        //    `dlopen` breaks that chain, and an object's RUNPATH cancels its RPATH.
        if linkage(caller).runpath.is_none() {
            let needer = |index: &usize| objects[*index].requested_by.filter(|_| objects[*index].is_dependency);
            let chain = std::iter::successors(Some(caller), needer).filter(|index| *index != PROGRAM).chain([PROGRAM]);
            for index in chain.filter(|index| linkage(*index).runpath.is_none()) {
                let via = |entry| Via::Rpath { of: objects[index].hit.path.clone(), entry };
                lists.extend(linkage(index).rpath.as_ref().map(|rpath| self.list(rpath, &[':'], &objects[index], via)));
            }
        }

        // 2. LD_LIBRARY_PATH, as it was at `exec`.
        lists.push(self.list(&linker.library_path, &[':', ';'], &objects[PROGRAM], |entry| Via::LibraryPath { entry }));

        // 3. The caller's own RUNPATH, which nobody inherits.
        lists.push(self.runpath(&objects[caller]));

        // 4. The cache, then 5. the folders built into the loader.
        if !linkage(caller).skips_default_dirs {
            lists.push(vec![Place { via: Via::Cache { conf: None }, dir: None }]);
            let place = |dir: &String| Place { via: Via::DefaultDir { dir: dir.clone() }, dir: Some(dir.clone()) };
            lists.push(self.default_dirs.iter().map(place).collect());
        }
        lists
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
        let ours = |entry: &&ld_cache::Entry| {
            linker.library(&entry.path).map_or(true, |it| it.defect.is_some() || it.linkage.arch == linker.system.arch)
        };
        let ranked = self.cache.get(name)?.iter().filter(ours).filter_map(|entry| {
            let dir = dir_name(&entry.path);
            if !entry.for_some_processors {
                return Some((usize::MAX, dir, entry));
            }
            let below =
                |(rank, subdir): (usize, &String)| Some((rank, dir.strip_suffix(subdir)?.strip_suffix('/')?, entry));
            self.subdirs.iter().enumerate().find_map(below)
        });
        let (_, dir, entry) = ranked.min_by_key(|(rank, ..)| *rank)?;
        let conf = linker.system.conf.iter().find(|conf| conf.dir == dir).cloned();
        Some((entry.path.clone(), Via::Cache { conf }))
    }

    fn subdirs_of(&self, linker: &Linker, dir: &str) -> Arc<[String]> {
        let dir = join(&linker.cwd, dir);
        let mut known = self.existing_subdirs.lock().unwrap_or_else(PoisonError::into_inner);
        let existing =
            |dir: &String| self.subdirs.iter().filter(|it| linker.files.is_dir(&join(dir, it))).cloned().collect();
        Arc::clone(known.entry(dir).or_insert_with_key(existing))
    }

    /// An empty list is no list, but an empty entry is the working folder.
    fn list(&self, list: &str, separators: &[char], owner: &Object, via: impl Fn(String) -> Via) -> Vec<Place> {
        let entries = list.split(separators).filter(|_| !list.is_empty());
        entries.map(|entry| Place { via: via(entry.to_owned()), dir: Some(self.expand(entry, owner)) }).collect()
    }

    /// Replaces `$ORIGIN`, `$LIB` and `$PLATFORM`, with or without braces.
    fn expand(&self, text: &str, owner: &Object) -> String {
        let tokens = [("ORIGIN", &owner.origin), ("LIB", &self.lib), ("PLATFORM", &self.platform)];
        let mut pieces = text.split('$');
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let token = tokens.iter().find_map(|(token, value)| {
                let braced = piece.strip_prefix('{').and_then(|rest| rest.strip_prefix(token)?.strip_prefix('}'));
                let bare = piece
                    .strip_prefix(token)
                    .filter(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'));
                Some((value.as_str(), braced.or(bare)?))
            });
            expanded.extend(<[&str; 2]>::from(token.unwrap_or(("$", piece))));
        }
        expanded
    }
}

/// `None` lets the search go on. A file that is there and is no library ends it.
fn try_file(linker: &Linker, request: Request, path: String, via: Via, near_miss: &mut Cause) -> Option<Resolution> {
    let library = match linker.library(&path) {
        Ok(library) => library,
        Err(Miss::NotAFile) => return Some(Resolution::Failed(cause_of(Miss::NotAFile, &path, &via))),
        Err(miss) => {
            remember(near_miss, cause_of(miss, &path, &via));
            return None;
        }
    };
    Some(match library.defect {
        Some(defect) => Resolution::Failed(unusable(&path, &via, defect)),
        None if library.linkage.arch != linker.system.arch => {
            remember(near_miss, linker.wrong_arch(&path, &library));
            return None;
        }
        None if library.linkage.kind != Kind::Library => {
            Resolution::Failed(unusable(&path, &via, "is not a shared library"))
        }
        None => linker.accept(Hit { path, library, via }, request.namespace),
    })
}
