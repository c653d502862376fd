//! Looks further into what went wrong in a trace than the loader's model does. It costs nothing where nothing did.

use std::collections::{BTreeSet, HashMap};

use super::system::{environments, setup, start_up};
use crate::catalogue::families::{stem, version_suffix};
use crate::catalogue::libraries;
use crate::catalogue::libraries::classify;
use crate::catalogue::tracers::HOOKS;
use crate::formats::elf::{Arch, Elf};
use crate::formats::shim_log::Exec;
use crate::formats::source::until_zero;
use crate::fs::root::Root;
use crate::loader::{Files, Library, Linker, PROGRAM, Request};
use crate::snapshot::{Cause, Ending, Env, Failure, LoadId, Process, Snapshot, StaticProgram};
use crate::sorting::Sort;
use crate::text::join;

/// What `dlerror` gives in a static musl program. The linker keeps it only in one that calls `dlopen`.
const NO_DLOPEN: &str = "Dynamic loading not supported";
/// Every LLVM registers its command-line options in a constructor, and aborts if another's are there already.
const LLVM_EXPORTS: [&str; 2] = ["LLVMContextCreate", "LLVMParseCommandLineOptions"];

pub fn explain(snapshot: &mut Snapshot, root: &Root) {
    let mut search = Search { root, dirs: HashMap::new() };
    for process in snapshot.processes.iter_mut().filter(|process| process.is_judged() && !process.files_unseen) {
        let place = program_path(root, process);
        for load in &mut process.loads {
            let Some(failure) = load.failure.as_deref_mut() else { continue };
            let askers = failure.chain.first().into_iter().chain([&place]).chain(&load.caller);
            let askers: Vec<_> = askers.map(|path| join(&process.cwd, path)).collect();
            search.explain(failure, &process.env, &askers, &process.cwd);
        }
        process.missing_tools = missing_tools(root, process);
        if process.open_request.is_some() && matches!(process.ending, Ending::Signal(_) | Ending::Abrupt) {
            process.llvm_copies = llvm_copies(root, process);
        }
    }
}

/// `exe` is the interpreter that a virtual environment links to, and so lies outside it.
fn program_path(root: &Root, process: &Process) -> String {
    let started_as = process.argv.first().and_then(|name| start_up::which(root, name, &process.env, &process.cwd));
    started_as.unwrap_or(process.exe.clone())
}

struct Search<'a> {
    root: &'a Root,
    /// The environments' library directories, by the files that led to them.
    dirs: HashMap<Vec<String>, Vec<String>>,
}

impl Search<'_> {
    /// `askers` are the files in whose own installs the missing library may be.
    fn explain(&mut self, failure: &mut Failure, env: &Env, askers: &[String], cwd: &str) {
        let needs_of = |path: Option<&String>| {
            let library = self.root.library(&join(cwd, path?)).ok()?;
            Some(library.linkage.needed.clone())
        };
        let asked_needs = needs_of(failure.chain.first()).unwrap_or_default();
        failure.plug_in_for = asked_needs.iter().find_map(|name| classify(name).vendor());
        if !failure.cause.is_not_installed() || failure.vendor().is_none() || failure.name.contains('/') {
            return;
        }
        // The loader stops at the first library that it misses, and a user would have to try once for each.
        let siblings = needs_of(failure.chain.last()).unwrap_or_default();
        let later = siblings.into_iter().skip_while(|name| *name != failure.name).skip(1);
        failure.needed_next = later.filter(|name| classify(name).is_library()).collect();

        let mut later = failure.needed_next.clone();
        later.retain(|name| setup::with_plain_program(self.root, env, cwd, |linker| is_missing(linker, name)));
        for name in later {
            match self.find(&name, env, askers) {
                Some(path) => failure.also_off_path.push(path),
                None if classify(&name).library().is_some_and(|it| it.comes_with_driver()) => {}
                None => failure.also_absent.push(name),
            }
        }
        if let Some(path) = self.find(&failure.name, env, askers) {
            failure.cause = Cause::OffPath { path };
        } else if failure.cause == Cause::Absent
            && let Some(path) = self.other_version(&failure.name, env, askers)
        {
            failure.cause = Cause::OtherVersion { path };
        }
    }

    fn dirs(&mut self, env: &Env, askers: &[String]) -> &[String] {
        let of_each = || askers.iter().flat_map(|path| environments::library_dirs(self.root, env, path)).collect();
        self.dirs.entry(askers.to_vec()).or_insert_with(of_each)
    }

    fn other_version(&mut self, name: &str, env: &Env, askers: &[String]) -> Option<String> {
        let root = self.root;
        let mut others = Vec::new();
        for dir in self.dirs(env, askers) {
            let names = root.library_names_in(dir);
            others.extend(names.iter().filter(|it| stem(it) == stem(name) && version_suffix(it).is_some()).cloned());
        }
        others.order_by(String::len);
        others.iter().find_map(|other| self.find(other, env, askers))
    }

    fn find(&mut self, name: &str, env: &Env, askers: &[String]) -> Option<String> {
        let root = self.root;
        let dirs = self.dirs(env, askers);
        let serves = |library: &Library| {
            library.defect.is_none() && library.linkage.arch == Arch::NATIVE && !library.file.is_stub()
        };
        dirs.iter().map(|dir| join(dir, name)).find(|path| root.library(path).is_ok_and(|library| serves(&library)))
    }
}

fn is_missing(linker: &mut Linker, name: &str) -> bool {
    linker.lookup(Request::dlopen(name, PROGRAM)).is_err()
}

fn missing_tools(root: &Root, process: &Process) -> Vec<String> {
    let mut names: Vec<_> = HOOKS.iter().flat_map(|hook| hook.names(&process.env)).collect();
    names.retain(|name| setup::with_plain_program(root, &process.env, &process.cwd, |it| is_missing(it, name)));
    names
}

fn llvm_copies(root: &Root, process: &Process) -> Vec<LoadId> {
    let exports_llvm = |elf: &Elf| LLVM_EXPORTS.iter().any(|name| elf.exports(name));
    let mut copies = Vec::new();
    for mapping in process.mappings().filter(|mapping| mapping.load.unloaded_after.is_none()) {
        let file = &mapping.found.file;
        let is_named_so = file.soname.as_deref().is_some_and(|soname| soname.starts_with("libLLVM"));
        if is_named_so || root.with_elf_at(&file.real_path, exports_llvm) == Some(true) {
            copies.push(mapping.id);
        }
    }
    copies
}

/// Those of the programs in `execs` that are static, use musl, call `dlopen` and hold the name of a GPU library.
pub fn static_programs<'a>(root: &Root, execs: impl Iterator<Item = &'a Exec>) -> Vec<StaticProgram> {
    let mut tried = BTreeSet::new();
    let programs = execs.filter(|exec| tried.insert(&exec.path)).filter_map(|exec| start_up::program_of(root, exec));
    let mut found = Vec::new();
    for program in programs.filter(|program| program.linkage.interpreter.is_none()) {
        let path = &program.file.real_path;
        let names = root.with_elf_at(path, names_it_cannot_open).unwrap_or_default();
        if !names.is_empty() {
            found.push(StaticProgram { path: path.clone(), names });
        }
    }
    found
}

fn names_it_cannot_open(elf: &Elf) -> Vec<String> {
    if !elf.holds(NO_DLOPEN) {
        return Vec::new();
    }
    // Rust and Go do not end their strings with a zero, so the name is cut where a version can no longer go on.
    let name_at = |stem: &str| {
        let start = format!("{stem}.so");
        elf.scan(&start, |_, rest| {
            let text = until_zero(rest);
            let version = text.get(start.len()..)?.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
            Some(format!("{start}{}", version.trim_end_matches('.')))
        })
    };
    libraries::entry_points().filter_map(name_at).collect()
}
