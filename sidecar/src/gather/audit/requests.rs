//! What each binary asks the loader for, and what it would get.

use rayon::prelude::*;

use super::installed::{Binary, Installed};
use super::survey::Wish;
use crate::loader::{self, Files, Linker, PROGRAM};
use crate::snapshot::package::{Copy, Request, RequestSource};
use crate::snapshot::{Load, Lookup, Process, Snapshot};
use crate::text::{base_name, dir_name, join};
use crate::vendors::Family;
use crate::vendors::families::stem;

/// With the sentences that say which recorded requests were left out.
pub fn all(tree: &Installed, recordings: &[Snapshot]) -> (Vec<Request>, Vec<String>) {
    let (recorded, gaps) = recorded(tree, recordings);
    let of_binary = |binary: &Binary| {
        let needed = binary.survey.library.linkage.needed.iter().filter(|name| Family::named(name).is_some());
        let mut wishes: Vec<_> =
            needed.map(|name| Wish { names: vec![name.clone()], source: RequestSource::Needed }).collect();
        let seen: Vec<_> = recorded.iter().filter(|(caller, _)| *caller == binary.path).map(|(_, wish)| wish).collect();
        // What was seen to happen beats what the file suggests.
        let is_seen = |wish: &&Wish| seen.iter().any(|it| wish.names.iter().any(|name| it.names.contains(name)));
        wishes.extend(binary.survey.wishes.iter().filter(|wish| !is_seen(wish)).chain(seen.iter().copied()).cloned());
        if wishes.is_empty() {
            return Vec::new();
        }
        let meet_all =
            |linker: &mut Linker| wishes.iter().filter_map(|wish| meet(tree, linker, binary, wish)).collect();
        tree.linker(binary, meet_all).unwrap_or_default()
    };
    (tree.binaries.par_iter().flat_map_iter(of_binary).collect(), gaps)
}

/// The request for the first name that is found, or else for the one that a package is likeliest to supply.
fn meet(tree: &Installed, linker: &Linker, binary: &Binary, wish: &Wish) -> Option<Request> {
    let is_dependency = wish.source == RequestSource::Needed;
    let look_up = |name| linker.lookup(loader::Request { is_dependency, ..loader::Request::dlopen(name, PROGRAM) });
    // A name with a `%` is a format, which says only that a versioned name is tried too.
    let mut names: Vec<_> = wish.names.iter().filter(|name| !name.contains('%')).collect();
    if wish.source == RequestSource::String {
        names.sort_by_key(|name| (name.ends_with(".so"), name.contains('/')));
    }
    let mut lookups: Vec<_> = names.into_iter().map(|name| (name, look_up(name))).collect();
    let found = lookups.iter().position(|(_, lookup)| lookup.is_ok());
    let (name, lookup) = lookups.drain(..).nth(found.unwrap_or(0))?;
    let linkage = &binary.survey.library.linkage;
    let own_path = linkage.runpath.iter().chain(&linkage.rpath).flat_map(|list| list.split(':'));
    Some(Request {
        caller: binary.path.clone(),
        name: name.clone(),
        source: wish.source,
        alternatives: wish.names.iter().filter(|other| *other != name).cloned().collect(),
        copies: copies(tree, name, &lookup),
        lookup,
        stub_dirs: own_path.filter(|dir| base_name(dir.trim_end_matches('/')) == "stubs").map(str::to_owned).collect(),
    })
}

fn copies(tree: &Installed, name: &str, lookup: &Lookup) -> Vec<Copy> {
    let nearest = match lookup {
        Ok(found) => Some(found.path.as_str()),
        Err(failure) => failure.cause.path(),
    };
    let of_base = tree.of_base.iter().map(|file| &file.real_path).filter(|path| stem(path) == stem(name));
    let mut copies: Vec<Copy> = Vec::new();
    for path in nearest.into_iter().chain(tree.namesakes(name).iter().chain(of_base).map(String::as_str)) {
        let (Ok(library), Ok((dir, _))) = (tree.root.library(path), tree.root.resolve(dir_name(path))) else {
            continue;
        };
        let path = join(&dir, base_name(path));
        if library.defect.is_none() && !library.file.is_stub() && !copies.iter().any(|copy| copy.path == path) {
            copies.push(Copy { is_link: path != library.file.real_path, path, soname: library.file.soname.clone() });
        }
    }
    copies
}

/// The wishes that recordings show, each with the path of the audited file that had it.
fn recorded(tree: &Installed, recordings: &[Snapshot]) -> (Vec<(String, Wish)>, Vec<String>) {
    let (mut wishes, mut gaps) = (Vec::<(String, Wish)>::new(), Vec::new());
    for process in recordings.iter().flat_map(Snapshot::programs) {
        let is_gpu_request = |load: &Load| load.is_at_run_time() && Family::named(&load.requested).is_some();
        for (index, load) in process.loads.iter().enumerate().filter(|(_, load)| is_gpu_request(load)) {
            let name = base_name(&load.requested).to_owned();
            let Some(caller) = audited_caller(tree, process, index) else {
                gaps.push(format!("{} opened {name} in a recording, but is not among the audited files", process.exe));
                continue;
            };
            match wishes.iter_mut().find(|(known, wish)| *known == caller.path && stem(&wish.names[0]) == stem(&name)) {
                Some((_, wish)) if wish.names.contains(&name) => {}
                Some((_, wish)) => wish.names.push(name),
                None => {
                    wishes.push((caller.path.clone(), Wish { names: vec![name], source: RequestSource::Recording }))
                }
            }
        }
    }
    gaps.dedup();
    (wishes, gaps)
}

/// The audited file that made a request, known by its build ID or else by its name.
fn audited_caller<'a>(tree: &'a Installed, process: &Process, index: usize) -> Option<&'a Binary> {
    let load = &process.loads[index];
    let mapped = load.caller_load.and_then(|index| process.load(index)?.found.as_ref()).map(|found| &found.file);
    let build_id = mapped.and_then(|file| file.build_id.as_ref());
    let path = mapped.map(|file| &file.real_path).or(load.caller.as_ref()).unwrap_or(&process.exe);
    let same_build = |binary: &&Binary| build_id.is_some() && binary.survey.library.file.build_id.as_ref() == build_id;
    let same_name = |binary: &&Binary| base_name(&binary.path) == base_name(path);
    tree.binaries.iter().find(same_build).or_else(|| tree.binaries.iter().find(same_name))
}
