//! Finds a vendor's debugger, and reads from its files what it needs. Nothing here runs it.

mod wrapper;

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use glob::Pattern;

use self::wrapper::Follower;
use super::{installs, start_up};
use crate::catalogue::amd::{self, Era};
use crate::catalogue::libraries::classify;
use crate::catalogue::{Family, Vendor, major_minor, numbers, nvidia};
use crate::formats::elf::Elf;
use crate::formats::source::until_zero;
use crate::fs::root::Root;
use crate::loader::{Files, Hit, Library, PROGRAM, Request};
use crate::snapshot::{Dbgapi, Debugger, Env, Failure, Fault, Found, Via};
use crate::sorting::Sort;
use crate::text::{base_name, dir_name, join};

/// The place and the variables that a debugger is judged with.
#[derive(Clone, Copy)]
pub struct Finder<'a> {
    pub root: &'a Root,
    pub env: &'a Env,
    pub cwd: &'a str,
}

/// Its name, or that it links dbgapi, spares reading every program; the contents decide.
pub fn is_gdb(root: &Root, path: &str) -> bool {
    let Ok(program) = root.library(path) else { return false };
    let is_likely = base_name(path).contains("gdb") || dbgapi_needed_by(&program).is_some();
    is_likely && holds(root, &program, "GNU gdb")
}

fn holds(root: &Root, library: &Library, text: &str) -> bool {
    root.with_elf(library, |elf| elf.holds(text)) == Some(true)
}

impl Finder<'_> {
    /// The first on `PATH`, in an install that a variable names, or in a usual prefix.
    pub fn find(self, vendor: Vendor) -> Option<Debugger> {
        self.first_in(&self.directories(vendor, self.usual_prefixes(vendor)), vendor)
    }

    pub fn find_by_variables(self, vendor: Vendor) -> Option<Debugger> {
        self.first_in(&self.directories(vendor, Vec::new()), vendor)
    }

    /// Every other debugger of the same vendor that would start. One in `likeliest_prefix` comes first.
    pub fn alternatives_to(self, debugger: &Debugger, likeliest_prefix: Option<&str>) -> Vec<Debugger> {
        let vendor = debugger.vendor;
        let mut dirs = Vec::from_iter(likeliest_prefix.map(|prefix| join(prefix, "bin")));
        dirs.extend(self.directories(vendor, self.usual_prefixes(vendor)));
        let mut paths: Vec<_> = dirs.iter().map(|dir| join(dir, vendor.debugger())).collect();
        if debugger.fault.is_some() {
            paths.extend(self.renamed_in(&dirs, vendor));
        }
        let real_path = |path: &str| self.root.resolve(path).ok().map(|(real_path, _)| real_path);
        let mut seen = HashSet::from([None, real_path(&debugger.path), debugger.program.clone()]);
        paths.retain(|path| seen.insert(real_path(path)));
        let found = paths.iter().filter_map(|path| self.examine(path, Some(vendor)));
        found.filter(|other| other.vendor == vendor && other.fault.is_none()).collect()
    }

    /// The newest release first.
    fn usual_prefixes(self, vendor: Vendor) -> Vec<String> {
        let mut prefixes = Vec::new();
        for pattern in vendor.prefixes() {
            let mut releases = self.root.glob(pattern);
            releases.order_by(|prefix| Reverse(prefix.rsplit_once('-').map(|(_, release)| numbers(release))));
            prefixes.extend(releases);
        }
        prefixes.push("/usr".to_owned());
        prefixes
    }

    fn directories(self, vendor: Vendor, more_prefixes: Vec<String>) -> Vec<String> {
        let on_path = self.env.get("PATH").into_iter().flat_map(|dirs| dirs.split(':')).map(|dir| join(self.cwd, dir));
        let named = vendor.prefix_variables().iter().filter_map(|name| self.env.get(*name)).cloned();
        on_path.chain(named.chain(more_prefixes).map(|prefix| join(&prefix, "bin"))).collect()
    }

    fn first_in(self, dirs: &[String], vendor: Vendor) -> Option<Debugger> {
        let paths: Vec<_> = dirs.iter().map(|dir| join(dir, vendor.debugger())).collect();
        let existing = paths.iter().find(|path| self.root.exists(path)).cloned();
        let path = existing
            .or_else(|| self.renamed_in(dirs, vendor).into_iter().next())
            // The shell passes over a dangling link, so one matters only when there is nothing else.
            .or_else(|| paths.into_iter().find(|path| self.root.link_target(path).is_some()))?;
        Some(Debugger { is_chosen: Some(false), ..self.examine(&path, Some(vendor))? })
    }

    /// Upstream gdb debugs AMD GPUs too when it is built with dbgapi, and distributions call that `gdb`.
    fn renamed_in(self, dirs: &[String], vendor: Vendor) -> Vec<String> {
        if vendor != Vendor::Amd {
            return Vec::new();
        }
        let mut paths = Vec::new();
        let mut listed = HashSet::new();
        for dir in dirs {
            // `/bin` is usually `/usr/bin`, which is long.
            if self.root.resolve(dir).is_ok_and(|(real_dir, _)| listed.insert(real_dir)) {
                paths.extend(self.root.glob(&join(&Pattern::escape(dir), "*gdb*")));
            }
        }
        paths.retain(|path| self.root.library(path).is_ok_and(|program| dbgapi_needed_by(&program).is_some()));
        paths
    }

    /// A dbgapi with no debugger around it.
    fn bare_dbgapi(self, path: &str) -> Option<Debugger> {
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
        let mut follower = Follower { root: self.root, cwd: self.cwd, env: self.env.clone() };
        let program = match follower.program_behind(path) {
            Ok(program) => program,
            Err(fault) => return Some(Debugger { fault: Some(fault), ..blank(named.or(expected)?, path) }),
        };
        let able = self.vendor_supported_by(&program);
        let vendor = able.or(named).or(expected)?;
        let mut debugger = Debugger { program: Some(program.file.real_path.clone()), ..blank(vendor, path) };
        Finder { env: &follower.env, ..self }.start(&program, &mut debugger);
        if able.is_none() && debugger.dbgapi.is_none() {
            debugger.fault.get_or_insert(Fault::PlainGdb);
        }
        if debugger.dbgapi.is_some() {
            debugger.gdb_targets = self.root.with_elf(&program, gdb_targets).unwrap_or_default();
        }
        debugger.version = match vendor {
            Vendor::Amd => debugger.dbgapi.as_ref().and_then(|dbgapi| Some(format!("dbgapi {}", dbgapi.version()?))),
            Vendor::Nvidia => self.toolkit_release(&program.file.real_path),
        };
        Some(debugger)
    }

    fn vendor_supported_by(self, program: &Library) -> Option<Vendor> {
        if dbgapi_needed_by(program).is_some() {
            return Some(Vendor::Amd);
        }
        holds(self.root, program, nvidia::HOOK_SYMBOL).then_some(Vendor::Nvidia)
    }

    /// Predicts the start of the debugger, for its faults and for the dbgapi that it gets.
    fn start(self, program: &Arc<Library>, debugger: &mut Debugger) {
        let started = start_up::with_started(self.root, program, self.env, self.cwd, |linker, outcome| {
            let is_dbgapi = |hit: &Hit| hit.file().family() == Some(Family::Dbgapi);
            let dbgapi = linker.objects.numbered().find(|(_, object)| is_dbgapi(&object.hit));
            for needed in dbgapi.iter().flat_map(|(index, _)| linker.objects.closure(*index)) {
                let found = linker.objects[needed].hit.found();
                let dir = dir_name(&found.path).to_owned();
                if !found.via.is_the_systems() && found.via != Via::Interpreter && !debugger.dbgapi_dirs.contains(&dir)
                {
                    debugger.dbgapi_dirs.push(dir);
                }
            }
            (dbgapi.map(|(_, object)| object.hit.found()), outcome.err())
        });
        let (found, failure) = started.unwrap_or_else(|| self.start_without_loader(program, debugger));
        debugger.fault = debugger.fault.take().or(failure.map(Fault::WillNotLoad));
        debugger.own_dbgapi = found.as_ref().and_then(|found| self.passed_over_dbgapi(program, found));
        debugger.dbgapi = found.map(|found| dbgapi(self.root, found));
    }

    /// The dbgapi in the program's own install, if the loader gives it another.
    fn passed_over_dbgapi(self, program: &Library, got: &Found) -> Option<Found> {
        let prefix = dir_name(dir_name(&program.file.real_path));
        let beside = ["lib", "lib64"].iter().flat_map(|dir| installs::gpu_libraries_in(self.root, &join(prefix, dir)));
        let own: Vec<_> = beside.filter(|file| file.family() == Some(Family::Dbgapi)).collect();
        if own.iter().any(|file| file.is_same_build(&got.file)) {
            return None;
        }
        let file = own.into_iter().next()?;
        Some(Found { path: file.real_path.clone(), file, via: Via::Path })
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
        let request = |name| Request { is_dependency: true, ..Request::dlopen(name, PROGRAM) };
        match dbgapi_needed_by(program).map(|name| linker.lookup(request(name))) {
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
        let from_directory = || major_minor(base_name(prefix).strip_prefix("cuda-")?);
        from_json.or(from_conda).or_else(from_directory).map(|(major, minor)| format!("{major}.{minor}"))
    }
}

/// BFD names each architecture that it knows, as in "amdgcn:gfx90a".
fn gdb_targets(gdb: &Elf) -> Vec<String> {
    const MOST_TARGETS: usize = 256;
    let constants = gdb.sections().into_iter().flatten().find(|section| section.name == ".rodata");
    let bytes = constants.and_then(|section| gdb.section_bytes(&section)).unwrap_or_default();
    let places = memchr::memmem::find_iter(&bytes, "amdgcn:gfx").take(MOST_TARGETS);
    places.map(|place| until_zero(&bytes[place + "amdgcn:".len()..])).collect()
}

fn dbgapi_needed_by(program: &Library) -> Option<&String> {
    program.linkage.needed.iter().find(|name| classify(name).family() == Some(Family::Dbgapi))
}

pub fn dbgapi(root: &Root, found: Found) -> Dbgapi {
    let read = |elf: &Elf| match era(elf) {
        Era::WatchesName => {
            let watches = elf.scan(Family::Hsa.library().stem, |_, name| Some(until_zero(name)));
            (Era::WatchesName, watches.or(Some(Vendor::Amd.runtime_name().to_owned())))
        }
        later => (later, None),
    };
    let library = root.library(&found.file.real_path).ok();
    let (era, watches) = library.and_then(|it| root.with_elf(&it, read)).unwrap_or((Era::MainlineKernel, None));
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

/// A gdb that is in use, and has no support for `vendor`.
pub fn without_support(vendor: Vendor, path: &str) -> Debugger {
    Debugger { program: Some(path.to_owned()), fault: Some(Fault::PlainGdb), ..blank(vendor, path) }
}

fn blank(vendor: Vendor, path: &str) -> Debugger {
    Debugger {
        vendor,
        path: path.to_owned(),
        program: None,
        version: None,
        dbgapi: None,
        own_dbgapi: None,
        dbgapi_dirs: Vec::new(),
        gdb_targets: Vec::new(),
        fault: None,
        is_chosen: Some(true),
        alternatives: Vec::new(),
    }
}
