//! Follows the whole tree of dependencies of each GPU library, and of each file that uses one.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::installed::{Binary, Installed, loader_path};
use super::requests;
use super::symbols::Bindings;
use crate::catalogue::families::stem;
use crate::catalogue::libraries::classify;
use crate::catalogue::packaging;
use crate::formats::elf::{Elf, Kind};
use crate::loader::{self, Files, Linker, PROGRAM, Resolution, musl};
use crate::parallel;
use crate::snapshot::package::{Format, Request, UnmetNeed, is_python_extension};
use crate::snapshot::{Cause, Failure};
use crate::sorting::Sort;
use crate::text::{base_name, dir_name};

#[derive(Default)]
pub struct Dependencies {
    pub unmet: Vec<UnmetNeed>,
    /// Why some were not followed to the end, as sentences.
    pub unchecked: Vec<String>,
}

/// What became of one user's link map.
#[derive(Default)]
struct LinkMap {
    unmet: Vec<UnmetNeed>,
    /// The real paths of its files.
    files: Vec<String>,
    /// A file whose symbols could not be compared.
    unreadable: Option<String>,
}

pub fn follow(tree: &Installed, requests: &[Request]) -> Dependencies {
    let opens = requests::by_caller(requests);
    let bindings = Bindings::default();
    let of_user = |user: &Binary| {
        let opened = opens.get(user.path.as_str()).map_or(&[][..], Vec::as_slice);
        tree.linker(user, |linker| link(tree, linker, user, opened, &bindings))
    };
    let maps = parallel::flat_map(users(tree, &opens), of_user);

    let mut dependencies = Dependencies { unmet: distinct_needs(tree, &maps), unchecked: Vec::new() };
    leave_symbols_to_hosts(tree, &mut dependencies);
    let mut seen = HashSet::new();
    dependencies.unmet.retain(|need| seen.insert((need.needer.clone(), need.failure.name.clone())));

    let mut preloads = HashMap::new();
    for need in &mut dependencies.unmet {
        let Some((package, copy)) = tree.input_of(&need.user).zip(need.failure.cause.missed_copy()) else { continue };
        if tree.root.library(&need.user).is_ok_and(|user| user.linkage.interpreter.is_some()) {
            continue;
        }
        need.is_preloaded =
            *preloads.entry((package, copy.to_owned())).or_insert_with(|| is_preloaded(tree, package, copy));
    }
    if let Some(path) = maps.iter().find_map(|map| map.unreadable.as_ref()) {
        dependencies.unchecked.push(format!("the symbols of {path}, or of a library that it needs, could not be read"));
    }
    dependencies
}

/// Whether the library at `copy` is in memory before the files of a wheel are loaded. That is how wheels get by
/// without a RUNPATH: Python code opens the library by its path, or imports a package that links against it.
pub fn is_preloaded(tree: &Installed, package: usize, copy: &str) -> bool {
    let name = base_name(copy);
    let wheel = &tree.packages[package];
    if wheel.format != Format::Wheel {
        return false;
    }
    let provider = tree.input_of(copy).unwrap_or(package);
    let is_it = |known: &String| known.strip_suffix('*').map_or(known == stem(name), |start| name.starts_with(start));
    let is_opened = [package, provider].iter().filter_map(|index| tree.loaded_stems.get(index)).flatten().any(is_it);
    let mut frameworks = wheel.depends.iter().flatten().filter(|name| packaging::is_framework(name));
    let mut modules = tree.binaries.iter().filter(|it| it.package == provider && is_python_extension(&it.path));
    is_opened
        || frameworks.any(|framework| packaging::provides(framework, name))
        || (provider != package && modules.any(|it| it.library().linkage.needed.iter().any(|own| own == name)))
}

/// The GPU libraries, the files that need or open one or hold device code, and whatever needs those in turn. In a
/// wheel, also those that need a library which `auditwheel` has renamed.
fn users<'a>(tree: &'a Installed, opens: &HashMap<&str, Vec<loader::Request>>) -> Vec<&'a Binary> {
    let is_direct_user = |binary: &Binary| {
        let library = binary.library();
        let mut names = library.linkage.needed.iter().chain(&library.file.soname);
        let is_in_wheel = tree.packages[binary.package].format == Format::Wheel;
        library.file.gpu.is_some()
            || binary.scan.device_code.is_some()
            || opens.contains_key(binary.path.as_str())
            || names.any(|name| {
                classify(name).vendor().is_some() || (is_in_wheel && packaging::is_renamed_by_a_repair(name))
            })
    };
    let (mut users, others): (Vec<_>, Vec<_>) = tree.binaries.iter().partition(|binary| is_direct_user(binary));
    let mut needers: HashMap<&str, Vec<&Binary>> = HashMap::new();
    for binary in others {
        for name in &binary.library().linkage.needed {
            needers.entry(base_name(name)).or_default().push(binary);
        }
    }
    let mut added = HashSet::new();
    let mut next = 0;
    while let Some(user) = users.get(next).copied() {
        for name in user.library().file.soname.as_deref().into_iter().chain([base_name(&user.path)]) {
            users.extend(needers.remove(name).into_iter().flatten().filter(|needer| added.insert(&needer.path)));
        }
        next += 1;
    }
    users.retain(|user| is_meant_to_load_here(tree, user));
    users.extend(&tree.scripts);
    users
}

/// A file for glibc on musl has a finding of its own. A library for another processor is there to be linked against.
fn is_meant_to_load_here(tree: &Installed, binary: &Binary) -> bool {
    let linkage = &binary.library().linkage;
    let is_musl = tree.meets_musl(binary);
    let loader = loader_path(is_musl, linkage.arch);
    let has_loader = tree.root.exists(&loader) || !tree.namesakes(&loader).is_empty();
    linkage.kind != Kind::Other
        && !binary.library().file.is_stub()
        && !(is_musl && musl::is_its_own(linkage) == Some(false))
        && (has_loader || !tree.is_whole_system || binary.is_program())
}

fn link(
    tree: &Installed,
    linker: &mut Linker,
    user: &Binary,
    opened: &[loader::Request],
    bindings: &Bindings,
) -> LinkMap {
    let loader = loader_path(tree.meets_musl(user), linker.system.arch);
    if let Some(library) = tree.root.library(&loader).ok().filter(|library| library.defect.is_none()) {
        linker.map_interpreter(&loader, library);
    }
    linker.map_what_is_found(&[], PROGRAM);
    linker.map_what_is_found(opened, linker.objects.len());

    let mut map = LinkMap::default();
    map.unmet.extend(missing_loader(tree, user).map(|failure| unmet(linker, user, PROGRAM, failure)));
    let mut has_all_files = true;
    let unloaded = linker.with_nothing_loaded();
    for index in 0..linker.objects.len() {
        map.files.push(linker.objects[index].hit.library.file.real_path.clone());
        for failure in missing_files(linker, &unloaded, index) {
            if tree.is_whole_system || !packaging::is_base_library(&failure.name) {
                map.unmet.push(unmet(linker, user, index, with_copy_elsewhere(tree, user, failure)));
                has_all_files = false;
            }
        }
    }
    // A missing file takes many symbols with it, and each would be a false lead.
    if has_all_files {
        bind(tree, linker, user, bindings, &mut map);
    }
    map
}

fn missing_loader(tree: &Installed, user: &Binary) -> Option<Failure> {
    let loader = user.library().linkage.interpreter.as_ref()?;
    if !tree.is_whole_system || !(tree.has_base || tree.audits_a_system()) || tree.root.exists(loader) {
        return None;
    }
    Some(Failure { name: loader.clone(), chain: vec![user.path.clone()], cause: Cause::Absent, ..Failure::default() })
}

/// `unloaded` has the same search paths, and nothing in memory to answer with.
fn missing_files(linker: &Linker, unloaded: &Linker, needer: usize) -> Vec<Failure> {
    let mut failures = Vec::new();
    for name in &linker.objects[needer].hit.library.linkage.needed {
        let request = loader::Request::needed(name, needer);
        let is_from_driver = packaging::comes_with_driver(name) && !packaging::is_renamed_by_a_repair(name);
        if is_from_driver || !matches!(unloaded.resolve(request), Resolution::Failed(_)) {
            continue;
        }
        // A library that is in the map by now serves only if it was there when this one asked.
        if matches!(linker.resolve(request), Resolution::Loaded(index) if linker.objects.closure(needer).contains(&index))
        {
            continue;
        }
        failures.extend(unloaded.lookup(request).err().map(|failure| *failure));
    }
    failures
}

/// The model looks for a missed copy only in the usual places, and the audit knows every file.
fn with_copy_elsewhere(tree: &Installed, user: &Binary, mut failure: Failure) -> Failure {
    let name = base_name(&failure.name);
    let is_real = |path: &&String| tree.root.library(path).is_ok_and(|it| it.defect.is_none() && !it.file.is_stub());
    let copies = tree.namesakes(name).iter().filter(|path| base_name(path) == name).filter(is_real);
    // A wheel means the copy in another wheel, and not the system's.
    let prefix = &tree.packages[user.package].prefix;
    if (failure.cause.is_not_installed() || (matches!(failure.cause, Cause::OffPath { .. }) && !prefix.is_empty()))
        && let Some(path) = copies.min_by_key(|path| !path.starts_with(prefix))
    {
        failure.cause = Cause::OffPath { path: path.clone() };
    }
    failure
}

fn bind(tree: &Installed, linker: &Linker, user: &Binary, bindings: &Bindings, map: &mut LinkMap) {
    // A script stands where the program would, and has no symbols.
    for index in usize::from(user.library().defect.is_some())..linker.objects.len() {
        let Some(failures) = bindings.failures(linker, index) else {
            map.unreadable = Some(linker.objects[index].hit.path.clone());
            continue;
        };
        // Without the C library at hand, only a symbol that is known to be another library's can be missed.
        let known = failures.into_iter().filter(|failure| tree.is_whole_system || failure.cause.provider().is_some());
        map.unmet.extend(known.map(|failure| unmet(linker, user, index, failure)));
    }
}

fn unmet(linker: &Linker, user: &Binary, needer: usize, failure: Failure) -> UnmetNeed {
    let needer = &linker.objects[needer].hit.library.file;
    let stands_alone = user.is_program() || user.library().file.gpu.is_some() || needer.gpu.is_some();
    UnmetNeed { user: user.path.clone(), needer: needer.real_path.clone(), stands_alone, is_preloaded: false, failure }
}

/// A library that cannot find a dependency by itself is sound if a program's RPATH, or an earlier library, supplies it.
fn distinct_needs(tree: &Installed, maps: &[LinkMap]) -> Vec<UnmetNeed> {
    let mut times_loaded: HashMap<&str, usize> = HashMap::new();
    let mut times_missed: HashMap<(&str, &str), usize> = HashMap::new();
    for map in maps {
        for file in &map.files {
            *times_loaded.entry(file).or_default() += 1;
        }
        for need in &map.unmet {
            *times_missed.entry((&need.needer, &need.failure.name)).or_default() += 1;
        }
    }
    let is_helped = |need: &&UnmetNeed| {
        // No program opens a library that a package keeps for itself, even if it is a GPU library.
        let is_private = !tree.is_whole_system && need.user == need.needer;
        let is_met_somewhere = times_missed[&(need.needer.as_str(), need.failure.name.as_str())]
            < times_loaded.get(need.needer.as_str()).copied().unwrap_or(0);
        (!need.stands_alone || is_private) && need.failure.cause.is_not_found() && is_met_somewhere
    };
    let mut needs: Vec<_> = maps.iter().flat_map(|map| &map.unmet).filter(|need| !is_helped(need)).collect();
    needs.order_by(|need| (&need.needer, !need.stands_alone, need.failure.chain.len()));
    let mut seen = HashSet::new();
    needs.retain(|need| seen.insert((&need.needer, &need.failure.name, unplaced_symbol(need))));
    needs.into_iter().cloned().collect()
}

/// A missing symbol for which no library is known that should have held it.
fn unplaced_symbol(need: &UnmetNeed) -> Option<&str> {
    match &need.failure.cause {
        Cause::MissingSymbol { symbol, provider: None } => Some(symbol),
        _ => None,
    }
}

/// A plug-in gets symbols from the program that loads it, as a Python extension does. So such a symbol is missing only
/// if no file of the system has it, apart from other copies of the plug-in's own dependencies.
fn leave_symbols_to_hosts(tree: &Installed, dependencies: &mut Dependencies) {
    let mut open: BTreeMap<String, Vec<UnmetNeed>> = BTreeMap::new();
    for need in std::mem::take(&mut dependencies.unmet) {
        match unplaced_symbol(&need) {
            Some(symbol) if !need.stands_alone => open.entry(symbol.to_owned()).or_default().push(need),
            _ => dependencies.unmet.push(need),
        }
    }
    let mut hosts: Vec<_> = tree.binaries.iter().collect();
    hosts.order_by(|host| !host.is_program());
    for host in hosts {
        if open.is_empty() {
            return;
        }
        drop_those_exported(tree, host, &mut open);
    }
    // The program may be in the root below the packages. And a plug-in is often installed without its program.
    let is_judged = |need: &UnmetNeed| tree.audits_a_system() && is_library_dir(dir_name(&need.needer));
    let (judged, others): (Vec<_>, Vec<_>) = open.into_values().flatten().partition(is_judged);
    dependencies.unmet.extend(judged);
    if let Some(need) = others.first() {
        let needer = &need.needer;
        let symbol = unplaced_symbol(need).unwrap_or_default();
        dependencies.unchecked.push(format!("{needer} leaves symbols such as {symbol} to the program that loads it"));
    }
}

/// Plug-ins lie in directories that are named after their programs.
fn is_library_dir(dir: &str) -> bool {
    matches!(base_name(dir), "lib" | "lib64") || base_name(dir).contains("-linux-")
}

fn drop_those_exported(tree: &Installed, host: &Binary, open: &mut BTreeMap<String, Vec<UnmetNeed>>) {
    let Some(contents) = tree.root.library(&host.path).ok().and_then(|library| tree.root.contents(&library)) else {
        return;
    };
    let Ok(elf) = Elf::parse(&*contents) else { return };
    let is_rival_copy = |need: &UnmetNeed| {
        let needer = tree.root.library(&need.needer);
        needer.is_ok_and(|needer| needer.linkage.needed.iter().any(|name| stem(name) == stem(&host.path)))
    };
    open.retain(|symbol, needs| {
        if elf.exports(symbol) {
            needs.retain(is_rival_copy);
        }
        !needs.is_empty()
    });
}
