//! What each binary and script asks the loader for, and what it would get.

use std::collections::HashMap;

use super::installed::{Binary, Installed};
use super::scan::Opened;
use crate::catalogue::families::{stem, version_suffix};
use crate::catalogue::libraries::classify;
use crate::loader::{self, Files, Linker, PROGRAM};
use crate::parallel;
use crate::snapshot::package::{Copy, Request, RequestSource, is_format};
use crate::snapshot::{Load, Lookup, Process, Snapshot};
use crate::sorting::Sort;
use crate::text::{base_name, dir_name, join};

/// What recordings show the audited files opening, by their paths.
#[derive(Default)]
pub struct Recorded {
    opens: HashMap<String, Vec<Opened>>,
    /// Which requests were left out, as sentences.
    pub gaps: Vec<String>,
}

pub fn all(tree: &Installed, recorded: &Recorded) -> Vec<Request> {
    let callers = tree.binaries.iter().chain(&tree.scripts);
    parallel::flat_map(callers, |binary| of_binary(tree, binary, recorded))
}

fn of_binary(tree: &Installed, binary: &Binary, recorded: &Recorded) -> Vec<Request> {
    let mut wanted = Vec::new();
    for name in binary.library().linkage.needed.iter().filter(|name| classify(name).is_library()) {
        wanted.push(Opened { names: vec![name.clone()], source: RequestSource::Needed });
    }
    // What was seen to happen beats what the file suggests.
    let seen = recorded.opens.get(&binary.path).map_or(&[][..], Vec::as_slice);
    let is_seen = |name: &String| seen.iter().any(|opened| opened.names.contains(name));
    wanted.extend(binary.scan.opens.iter().filter(|opened| !opened.names.iter().any(is_seen)).cloned());
    wanted.extend_from_slice(seen);
    if wanted.is_empty() {
        return Vec::new();
    }
    let meet_all =
        |linker: &mut Linker| wanted.iter().filter_map(|opened| meet(tree, linker, binary, opened)).collect();
    tree.linker(binary, meet_all).unwrap_or_default()
}

/// The request for the first name that is found, or else for the one that a package is likeliest to supply.
fn meet(tree: &Installed, linker: &Linker, binary: &Binary, opened: &Opened) -> Option<Request> {
    let is_dependency = opened.source == RequestSource::Needed;
    let look_up =
        |name: &str| linker.lookup(loader::Request { is_dependency, ..loader::Request::dlopen(name, PROGRAM) });
    let mut names = opened.names.clone();
    if opened.source.is_a_string() {
        names.order_by(|name| (name.ends_with(".so"), is_format(name), name.contains('/')));
    }
    let mut spelt_out = names.iter().flat_map(|name| spellings(tree, name));
    let name = spelt_out.find(|name| look_up(name).is_ok()).or(names.first().cloned())?;
    let lookup = look_up(&name);
    let linkage = &binary.library().linkage;
    let own_path = linkage.runpath.iter().chain(&linkage.rpath).flat_map(|list| list.split(':'));
    Some(Request {
        caller: binary.path.clone(),
        source: opened.source,
        alternatives: opened.names.iter().filter(|other| **other != name).cloned().collect(),
        copies: copies(tree, &name, &lookup),
        name,
        lookup,
        stub_dirs: own_path.filter(|dir| base_name(dir.trim_end_matches('/')) == "stubs").map(str::to_owned).collect(),
    })
}

/// The names in the tree that a format such as `libcuda.so.%d` can stand for, the shortest first.
fn spellings(tree: &Installed, name: &str) -> Vec<String> {
    let Some((fixed, rest)) = name.split_once('%') else { return vec![name.to_owned()] };
    let of_base = tree.of_base.iter().filter_map(|file| file.soname.as_ref());
    let mut spellings = Vec::new();
    for other in tree.namesakes(name).iter().chain(of_base).map(|path| base_name(path)) {
        let Some(version) = other.strip_prefix(base_name(fixed)) else { continue };
        let fits = rest.contains('s') || version.matches('.').count() == rest.matches('.').count();
        if fits && version_suffix(other).is_some() {
            spellings.push(format!("{fixed}{version}"));
        }
    }
    spellings.order_by(String::len);
    spellings
}

fn copies(tree: &Installed, name: &str, lookup: &Lookup) -> Vec<Copy> {
    let nearest = match lookup {
        Ok(found) => Some(found.path.as_str()),
        Err(failure) => failure.cause.path(),
    };
    let of_base = tree.of_base.iter().map(|file| &file.real_path).filter(|path| stem(path) == stem(name));
    let mut copies: Vec<Copy> = Vec::new();
    for path in nearest.into_iter().chain(tree.namesakes(name).iter().chain(of_base).map(String::as_str)) {
        let Ok(library) = tree.root.library(path) else { continue };
        let Ok((dir, _)) = tree.root.resolve(dir_name(path)) else { continue };
        let path = join(&dir, base_name(path));
        if library.defect.is_none() && !library.file.is_stub() && !copies.iter().any(|copy| copy.path == path) {
            copies.push(Copy { is_link: path != library.file.real_path, path, soname: library.file.soname.clone() });
        }
    }
    copies
}

impl Recorded {
    pub fn of(tree: &Installed, recordings: &[Snapshot]) -> Self {
        let mut recorded = Self::default();
        for process in recordings.iter().flat_map(Snapshot::programs) {
            for load in process.loads.iter().filter(|it| it.is_at_run_time() && classify(&it.requested).is_library()) {
                let name = base_name(&load.requested);
                match audited_caller(tree, process, load) {
                    Some(caller) => recorded.add(&caller.path, name),
                    None => recorded.gaps.push(format!(
                        "{} opened {name} in a recording, but is not among the audited files",
                        process.exe
                    )),
                }
            }
        }
        recorded.gaps.dedup();
        recorded
    }

    fn add(&mut self, caller: &str, name: &str) {
        let opens = self.opens.entry(caller.to_owned()).or_default();
        match opens.iter_mut().find(|opened| stem(&opened.names[0]) == stem(name)) {
            Some(opened) if opened.names.iter().any(|known| known == name) => {}
            Some(opened) => opened.names.push(name.to_owned()),
            None => opens.push(Opened { names: vec![name.to_owned()], source: RequestSource::Recording }),
        }
    }
}

/// The audited file that made a request, known by its build ID or else by its name.
fn audited_caller<'a>(tree: &'a Installed, process: &Process, load: &Load) -> Option<&'a Binary> {
    let mapped = load.caller_load.and_then(|id| process.load(id)?.found.as_ref()).map(|found| &found.file);
    let build_id = mapped.and_then(|file| file.build_id.as_ref());
    let path = mapped.map(|file| &file.real_path).or(load.caller.as_ref()).unwrap_or(&process.exe);
    let same_build = |binary: &&Binary| build_id.is_some() && binary.library().file.build_id.as_ref() == build_id;
    let same_name = |binary: &&Binary| base_name(&binary.path) == base_name(path);
    tree.binaries.iter().find(same_build).or_else(|| tree.binaries.iter().find(same_name))
}

/// The requests that are made at run time, by their callers' paths.
pub fn by_caller(requests: &[Request]) -> HashMap<&str, Vec<loader::Request<'_>>> {
    let mut by_caller: HashMap<_, Vec<_>> = HashMap::new();
    for request in requests.iter().filter(|request| request.source != RequestSource::Needed) {
        by_caller.entry(request.caller.as_str()).or_default().push(loader::Request::dlopen(&request.name, PROGRAM));
    }
    by_caller
}
