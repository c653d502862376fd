//! The names of libraries: which lead nowhere, which are missing, and which lead to different files.

use std::collections::HashSet;

use super::installed::{Binary, Installed, is_library_name};
use super::manifest::inside_root;
use crate::fs::node::NodeKind;
use crate::loader::{Files, Linker, Miss, PROGRAM, Request};
use crate::snapshot::package::{BrokenLink, LinkFault, Split};
use crate::snapshot::{Found, Via};
use crate::text::{base_name, dir_name, join};
use crate::vendors::Family;
use crate::vendors::families::stem;

pub fn broken(tree: &Installed) -> Vec<BrokenLink> {
    let link = |path: &String, fault| BrokenLink { path: path.clone(), fault };
    let escapes = tree.escapes.iter().map(|(path, _)| link(path, LinkFault::PathLeavesRoot));
    let leaving = tree.links.iter().filter(|(path, target)| leaves_root(tree, path, target));
    let leaving = leaving.map(|(path, target)| link(path, LinkFault::LinkLeavesRoot { target: target.clone() }));
    let dead = tree.library_names.iter().filter_map(|path| Some(link(path, dead_end(tree, path)?)));
    let mut seen = HashSet::new();
    let all = escapes.chain(leaving).chain(without_soname_link(tree)).chain(dead);
    all.filter(|link| seen.insert(place_of_break(link))).collect()
}

/// The names of one library form a chain, and one break in it is one fault.
fn place_of_break(BrokenLink { path, fault }: &BrokenLink) -> String {
    match fault {
        LinkFault::Dangling { target: name } | LinkFault::NoSonameLink { soname: name, .. } => {
            join(dir_name(path), name)
        }
        LinkFault::Loop => join(dir_name(path), stem(path)),
        LinkFault::Empty { file } => file.clone(),
        LinkFault::LinkLeavesRoot { .. } | LinkFault::PathLeavesRoot => path.clone(),
    }
}

/// In a whole system `..` stops at the top, and some links rely on that.
fn leaves_root(tree: &Installed, path: &str, target: &str) -> bool {
    let in_package = path.strip_prefix(tree.prefix_of(path)).unwrap_or(path);
    let still_works = || tree.is_whole_system && tree.root.exists(path);
    inside_root(&join(dir_name(in_package), target)).is_none() && !still_works()
}

fn dead_end(tree: &Installed, path: &str) -> Option<LinkFault> {
    match tree.root.resolve(path) {
        Ok((file, node)) if node.size == 0 && node.kind == NodeKind::File => Some(LinkFault::Empty { file }),
        Err(Miss::Loop) => Some(LinkFault::Loop),
        Err(Miss::Dangling(_)) => {
            let target = tree.root.link_target(path).filter(|target| !leaves_root(tree, path, target))?;
            let next = inside_root(&join(dir_name(path), &target))?;
            tree.library_names.binary_search(&next).is_err().then_some(LinkFault::Dangling { target })
        }
        _ => None,
    }
}

fn without_soname_link(tree: &Installed) -> impl Iterator<Item = BrokenLink> {
    let wished = tree.binaries.iter().flat_map(|binary| &binary.survey.wishes).flat_map(|wish| &wish.names);
    let needed = tree.binaries.iter().flat_map(|binary| &binary.survey.library.linkage.needed);
    let asked_for: HashSet<&String> = needed.chain(wished).collect();
    tree.binaries.iter().filter_map(move |binary| {
        let file = &binary.survey.library.file;
        let soname =
            file.soname.as_ref().filter(|soname| *soname != base_name(&binary.path) && is_library_name(soname))?;
        let is_asked_for = asked_for.contains(soname);
        // A plug-in's SONAME is often unlike its file's name, and nobody asks for it.
        let needs_link = is_asked_for || base_name(&binary.path).starts_with(&format!("{soname}."));
        let has_link = || {
            let beside = join(dir_name(&binary.path), soname);
            tree.root.exists(&beside)
                || tree.namesakes(soname).iter().any(|other| base_name(other) == soname)
                || by_search(tree, binary, soname).is_some()
        };
        let is_candidate = needs_link && !file.is_stub() && tree.library_names.binary_search(&binary.path).is_ok();
        let fault = || LinkFault::NoSonameLink { soname: soname.clone(), is_asked_for };
        (is_candidate && !has_link()).then(|| BrokenLink { path: binary.path.clone(), fault: fault() })
    })
}

/// Each unversioned name whose file is not the one that the library's SONAME leads to.
pub fn splits(tree: &Installed) -> Vec<Split> {
    let found = |path: &str| {
        let library = tree.root.library(path).ok().filter(|library| library.defect.is_none())?;
        Some(Found { path: path.to_owned(), file: library.file.clone(), via: Via::Path })
    };
    let split = |path: &String| {
        let unversioned = found(path).filter(|it| !it.file.is_stub())?;
        let versioned = match unversioned.file.soname.as_deref().filter(|soname| *soname != base_name(path)) {
            Some(soname) if !soname.starts_with(base_name(path)) => return None,
            Some(soname) => found(&join(dir_name(path), soname)).or_else(|| elsewhere(tree, &unversioned, soname))?,
            None => {
                let is_version = |other: &&String| other.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'));
                let versions: Vec<_> =
                    tree.namesakes(path).iter().filter(is_version).filter_map(|it| found(it)).collect();
                versions.iter().find(|it| it.file.is_same(&unversioned.file)).or(versions.first())?.clone()
            }
        };
        (!versioned.file.is_same(&unversioned.file)).then_some(Split { unversioned, versioned })
    };
    tree.library_names.iter().filter(|path| path.ends_with(".so")).filter_map(split).collect()
}

/// What the SONAME gets from another folder, if a search for the unversioned name gets this file.
fn elsewhere(tree: &Installed, unversioned: &Found, soname: &str) -> Option<Found> {
    Family::named(soname)?;
    let binary = tree.binaries.iter().find(|binary| binary.path == unversioned.file.real_path)?;
    by_search(tree, binary, base_name(&unversioned.path)).filter(|found| found.file.is_same(&unversioned.file))?;
    by_search(tree, binary, soname)
}

/// What a search for `name` finds on the system that `binary` is for.
fn by_search(tree: &Installed, binary: &Binary, name: &str) -> Option<Found> {
    let first_copy = |linker: &mut Linker| linker.copies(Request::dlopen(name, PROGRAM)).first().map(|hit| hit.found());
    tree.linker(binary, first_copy)?
}

/// The stubs that the system's own search path leads to.
pub fn exposed_stubs(tree: &Installed) -> Vec<Found> {
    let stubs = tree.binaries.iter().filter(|binary| binary.survey.library.file.is_stub());
    let exposed = |stub: &Binary| {
        let file = &stub.survey.library.file;
        let mut names = file.soname.as_deref().into_iter().chain([base_name(&stub.path)]);
        names.find_map(|name| by_search(tree, stub, name).filter(|found| found.file.is_same(file)))
    };
    stubs.filter_map(exposed).collect()
}
