//! Finds a vendor's debugger, and reads from its files what it needs. Nothing here runs it.

use std::sync::Arc;

use super::{installs, start_up};
use crate::formats::elf::{Defect, Elf};
use crate::formats::script;
use crate::formats::source::until_zero;
use crate::fs::root::Root;
use crate::loader::{Files, Library, Miss, PROGRAM, Request};
use crate::snapshot::{Dbgapi, Debugger, Env, Failure, Fault, Found, Via};
use crate::text::{base_name, dir_name, join};
use crate::vendors::amd::{self, Era};
use crate::vendors::{Family, Vendor, major_minor, nvidia};

const MOST_WRAPPERS: usize = 4;

/// The place and the variables that a debugger is judged with.
#[derive(Clone, Copy)]
pub struct Finder<'a> {
    pub root: &'a Root,
    pub env: &'a Env,
    pub cwd: &'a str,
}

/// The name spares reading every program; the contents decide.
pub fn is_gdb(root: &Root, path: &str) -> bool {
    base_name(path).contains("gdb") && root.library(path).is_ok_and(|program| holds(root, &program, "GNU gdb"))
}

fn holds(root: &Root, library: &Library, text: &str) -> bool {
    with_elf(root, library, |elf| elf.holds(text)) == Some(true)
}

fn with_elf<T>(root: &Root, library: &Library, read: impl FnOnce(&Elf) -> T) -> Option<T> {
    Some(read(&Elf::parse(&*root.contents(library)?).ok()?))
}

impl Finder<'_> {
    /// The first on `PATH`, in an install that a variable names, or in a usual prefix.
    pub fn find(self, vendor: Vendor) -> Option<Debugger> {
        let usual = vendor.prefixes().iter().flat_map(|pattern| self.root.glob(pattern).into_iter().rev());
        self.find_with(vendor, usual.chain(["/usr".to_owned()]))
    }

    pub fn find_by_variables(self, vendor: Vendor) -> Option<Debugger> {
        self.find_with(vendor, std::iter::empty())
    }

    fn find_with(self, vendor: Vendor, more_prefixes: impl Iterator<Item = String>) -> Option<Debugger> {
        let on_path = self.env.get("PATH").into_iter().flat_map(|dirs| dirs.split(':')).map(|dir| join(self.cwd, dir));
        let named = vendor.prefix_variables().iter().filter_map(|name| self.env.get(*name)).cloned();
        let dirs = on_path.chain(named.chain(more_prefixes).map(|prefix| join(&prefix, "bin")));
        let paths: Vec<_> = dirs.map(|dir| join(&dir, vendor.debugger())).collect();
        // The shell passes over a dangling link, so one matters only when there is nothing else.
        let path = paths
            .iter()
            .find(|path| self.root.exists(path))
            .or(paths.iter().find(|it| self.root.link_target(it).is_some()));
        self.examine(path?, Some(vendor))
    }

    /// A dbgapi with no debugger around it.
    pub fn bare_dbgapi(self, path: &str) -> Option<Debugger> {
        let library = self.root.library(path).ok().filter(|it| it.file.family() == Some(Family::Dbgapi))?;
        let dbgapi = dbgapi(self.root, Found { path: path.to_owned(), file: library.file.clone(), via: Via::Path });
        Some(Debugger {
            version: dbgapi.version().map(str::to_owned),
            dbgapi: Some(dbgapi),
            ..blank(Vendor::Amd, path)
        })
    }

    /// `None` when neither the file nor `expected` says whose debugger it is.
    pub fn examine(self, path: &str, expected: Option<Vendor>) -> Option<Debugger> {
        if let Some(debugger) = self.bare_dbgapi(path) {
            return Some(debugger);
        }
        let named = Vendor::ALL.into_iter().find(|vendor| base_name(path).contains(vendor.debugger()));
        let mut env = self.env.clone();
        let program = match self.unwrap(path, &mut env, 0) {
            Ok(program) => program,
            Err(fault) => return Some(Debugger { fault: Some(fault), ..blank(named.or(expected)?, path) }),
        };
        let links_dbgapi = program.linkage.needed.iter().any(|name| Family::named(name) == Some(Family::Dbgapi));
        let able = match () {
            () if links_dbgapi => Some(Vendor::Amd),
            () if holds(self.root, &program, nvidia::HOOK_SYMBOL) => Some(Vendor::Nvidia),
            () => None,
        };
        let vendor = able.or(named).or(expected)?;
        let mut debugger = Debugger { program: Some(program.file.real_path.clone()), ..blank(vendor, path) };
        Finder { env: &env, ..self }.start(&program, &mut debugger);
        if able.is_none() && debugger.dbgapi.is_none() {
            debugger.fault.get_or_insert(Fault::PlainGdb);
        }
        debugger.version = match vendor {
            Vendor::Amd => debugger.dbgapi.as_ref().and_then(|dbgapi| Some(format!("dbgapi {}", dbgapi.version()?))),
            Vendor::Nvidia => self.toolkit_release(&program.file.real_path),
        };
        Some(debugger)
    }

    /// Follows wrapper scripts to the program.
    fn unwrap(self, path: &str, env: &mut Env, depth: usize) -> Result<Arc<Library>, Fault> {
        let cannot_run = |why: &str| Fault::CannotRun { path: path.to_owned(), why: why.to_owned() };
        let library = self.root.library(path).map_err(|miss| match miss {
            Miss::Dangling(target) => Fault::DanglingLink { path: path.to_owned(), target },
            Miss::Loop => cannot_run("is a loop of links"),
            Miss::Denied => cannot_run("cannot be read"),
            Miss::Absent | Miss::NotAFile => cannot_run("is not a file"),
        })?;
        match library.defect {
            _ if !start_up::is_executable(self.root, path) => return Err(cannot_run("is not executable")),
            None => return Ok(library),
            Some(Defect::NotElf) if depth < MOST_WRAPPERS => {}
            Some(Defect::NotElf) => return Err(Fault::Opaque),
            Some(defect) => return Err(cannot_run(&defect.to_string())),
        }
        let text = self.root.text_or_empty(path);
        let library_path = env.get("LD_LIBRARY_PATH").map_or("", String::as_str);
        let wrapper = script::read_wrapper(&text, &library.file.real_path, library_path);
        env.extend(wrapper.library_path.map(|value| ("LD_LIBRARY_PATH".to_owned(), value)));

        let located = wrapper.targets.iter().flat_map(|target| match target.starts_with('/') {
            true => self.root.glob(target),
            false => start_up::which(self.root, target, env, self.cwd).into_iter().collect(),
        });
        let mut candidates: Vec<String> =
            located.filter(|target| base_name(target).contains("gdb") || wrapper.targets.len() == 1).collect();
        let certain = wrapper.targets.iter().all(|target| !target.contains('*'));
        if !certain || wrapper.targets.is_empty() {
            // Scripts that pick a build by the version of Python keep the builds beside themselves.
            candidates.extend(self.root.glob(&format!("{}[-_]*", glob::Pattern::escape(&library.file.real_path))));
        }
        candidates.retain(|target| self.root.library(target).is_ok_and(|it| !it.file.is_same(&library.file)));
        let starts = |target: &&String| {
            self.root
                .library(target)
                .is_ok_and(|it| start_up::failure_to_start(self.root, &it, env, self.cwd).is_none())
        };
        match (candidates.iter().find(starts).or(candidates.first()), wrapper.targets.last()) {
            (Some(target), _) => self.unwrap(target, env, depth + 1),
            (None, Some(target)) if certain => {
                Err(Fault::TargetGone { script: path.to_owned(), target: target.clone() })
            }
            (None, _) => Err(Fault::Opaque),
        }
    }

    /// Predicts the start of the debugger, for its faults and for the dbgapi that it gets.
    fn start(self, program: &Arc<Library>, debugger: &mut Debugger) {
        let started = start_up::with_started(self.root, program, self.env, self.cwd, |linker, outcome| {
            let dbgapi = linker.objects.iter().find(|object| object.hit.library.file.family() == Some(Family::Dbgapi));
            (dbgapi.map(|object| object.hit.found()), outcome.err())
        });
        let (found, failure) = started.unwrap_or_else(|| self.start_without_loader(program, debugger));
        debugger.fault = debugger.fault.take().or(failure.map(Fault::WillNotLoad));
        let prefix = dir_name(dir_name(&program.file.real_path));
        let beside = ["lib", "lib64"].iter().flat_map(|dir| installs::gpu_libraries_in(self.root, &join(prefix, dir)));
        let own: Vec<_> = beside.filter(|file| file.family() == Some(Family::Dbgapi)).collect();
        let gets_another = found.as_ref().is_some_and(|found| !own.iter().any(|file| file.is_same_build(&found.file)));
        let own = own.into_iter().next().filter(|_| gets_another);
        debugger.own_dbgapi = own.map(|file| Found { path: file.real_path.clone(), file, via: Via::Path });
        debugger.dbgapi = found.map(|found| dbgapi(self.root, found));
    }

    /// A root that holds only part of a machine lacks the loader and libc, so only the dbgapi is looked for.
    fn start_without_loader(
        self,
        program: &Arc<Library>,
        debugger: &mut Debugger,
    ) -> (Option<Found>, Option<Box<Failure>>) {
        let Some(interpreter) = &program.linkage.interpreter else { return (None, None) };
        if self.root.is_this_machine() {
            let why = format!("needs the loader {interpreter}, which does not exist");
            debugger.fault = Some(Fault::CannotRun { path: program.file.real_path.clone(), why });
        }
        let system = self.root.system(interpreter, program.linkage.arch);
        let linker = self.root.linker(&system, Arc::clone(program), self.env, self.cwd);
        let name = program.linkage.needed.iter().find(|name| Family::named(name) == Some(Family::Dbgapi));
        let request = |name| Request { is_dependency: true, ..Request::dlopen(name, PROGRAM) };
        match name.map(|name| linker.lookup(request(name))) {
            Some(Ok(found)) => (Some(found), None),
            Some(Err(failure)) => (None, Some(failure)),
            None => (None, None),
        }
    }

    /// cuda-gdb's own file does not hold its release as text, but its install does.
    fn toolkit_release(self, program: &str) -> Option<String> {
        let prefix = dir_name(dir_name(program));
        let json = serde_json::from_str::<serde_json::Value>(&self.root.text_or_empty(&join(prefix, "version.json")));
        let from_json = json.ok().and_then(|json| major_minor(json["cuda_gdb"]["version"].as_str()?));
        let records = self.root.names_in(&join(prefix, "conda-meta"));
        let from_conda = records.iter().find_map(|name| major_minor(name.strip_prefix("cuda-gdb-")?));
        let from_folder = || major_minor(base_name(prefix).strip_prefix("cuda-")?);
        from_json.or(from_conda).or_else(from_folder).map(|(major, minor)| format!("{major}.{minor}"))
    }
}

pub fn dbgapi(root: &Root, found: Found) -> Dbgapi {
    let read = |elf: &Elf| match era(elf) {
        Era::WatchesName => {
            let watches = elf.scan(Family::Hsa.traits().stem, |_, name| Some(until_zero(name)));
            (Era::WatchesName, watches.or(Some(Vendor::Amd.runtime_name().to_owned())))
        }
        later => (later, None),
    };
    let library = root.library(&found.file.real_path).ok();
    let (era, watches) = library.and_then(|it| with_elf(root, &it, read)).unwrap_or((Era::MainlineKernel, None));
    Dbgapi { found, era, watches, answer: None }
}

pub fn era(dbgapi: &Elf) -> Era {
    if dbgapi.exports(amd::FIRST_ERA_EXPORT) {
        Era::WatchesName
    } else if dbgapi.holds(amd::SECOND_ERA_STRING) {
        Era::VendorKernel
    } else {
        Era::MainlineKernel
    }
}

fn blank(vendor: Vendor, path: &str) -> Debugger {
    Debugger {
        vendor,
        path: path.to_owned(),
        program: None,
        version: None,
        dbgapi: None,
        own_dbgapi: None,
        fault: None,
    }
}
