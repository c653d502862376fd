//! Chooses the smallest safe change to one call.

use std::sync::Arc;
use std::sync::OnceLock;

use super::safety::may_load;
use crate::catalogue::families::version_suffix;
use crate::catalogue::libraries::classify;
use crate::catalogue::{Family, Vendor, nvidia};
use crate::formats::elf::Elf;
use crate::formats::shim_log::Exec;
use crate::fs::root::Root;
use crate::gather::Machine;
use crate::gather::system::debugger::is_gdb;
use crate::gather::system::start_up;
use crate::gather::trace::replay::{Call, Replay};
use crate::loader::{Hit, Library, Linker, PROGRAM, Request, Resolution, Step};
use crate::snapshot::{File, Nature};
use crate::text::{base_name, dir_name, in_place_of, join};

pub struct Correction {
    pub action: Action,
    /// A path; for a redirect it may be a bare name.
    pub target: String,
    pub sentence: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// Ask the loader for the target instead.
    Redirect,
    /// Load the target beforehand, so that it answers a dependency.
    OpenFirst,
    /// Keep the target, which is this object of the link map, from being unloaded.
    KeepOpen(usize),
}

/// Chooses the corrections of one run.
pub struct Corrector<'a> {
    machine: &'a Machine,
    /// Found only when a program asks for the HSA runtime.
    watched_name: OnceLock<Option<String>>,
}

/// A request that is about to be made, and the process that makes it.
struct Question<'a> {
    root: &'a Root,
    linker: &'a Linker,
    request: Request<'a>,
    has_started_driver: bool,
}

impl<'a> Corrector<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self { machine, watched_name: OnceLock::new() }
    }

    /// For the call `seq`, which `replay` has been fed, and not yet its outcome. `root` has the process's files.
    pub fn for_call(&self, root: &Root, replay: &Replay, seq: u64) -> Option<Correction> {
        let linker = &replay.load_list.linker;
        let process = &replay.load_list.process;
        if process.files_unseen {
            return None;
        }
        let has_started_driver = process.driver_start().is_some();
        let correction = match replay.call(seq)? {
            Call::Open(load) if process.loads[load].has_flag(libc::RTLD_NOLOAD) => None,
            Call::Open(_) => {
                self.for_request(&Question { root, linker, request: replay.pending_request(seq)?, has_started_driver })
            }
            Call::Close(_) if has_started_driver => None,
            Call::Close(object) => keep_driver(linker, object),
        };
        // A debugger loads GPU libraries for reasons of its own.
        if correction.is_some() && is_gdb(root, &process.exe) {
            return None;
        }
        correction
    }

    /// Loads the driver ahead of a file that cuda-gdb would take for it. This reads the symbol table of each new library.
    pub fn for_shadow(root: &Root, replay: &Replay, seq: u64) -> Option<Correction> {
        let linker = &replay.load_list.linker;
        let request = replay.pending_request(seq)?;
        let is_programs = !replay.load_list.process.files_unseen && !is_gdb(root, &replay.load_list.process.exe);
        if !is_programs || loaded_copy(linker, Family::CudaDriver, request.namespace).is_some() {
            return None;
        }
        let driver = real_driver(root, linker, request).filter(|driver| may_load(root, linker, request, driver))?;
        let mut trial = linker.clone();
        let steps = trial.find_all(request).ok()?;
        let shadow = shadow_among(root, &trial, &steps)?;
        let sentence = format!("opened {driver} ahead of {shadow}, which cuda-gdb would take for the driver");
        Some(Correction { action: Action::OpenFirst, target: driver, sentence })
    }

    fn for_request(&self, question: &Question) -> Option<Correction> {
        let direct = match question.linker.resolve(question.request) {
            Resolution::Loaded(_) => return None,
            Resolution::New(hit) => self.for_gpu_library(question, &hit),
            Resolution::Failed(_) => None,
        };
        direct.or_else(|| question.for_what_follows())
    }

    /// `hit` is what the request would get.
    fn for_gpu_library(&self, question: &Question, hit: &Hit) -> Option<Correction> {
        let family = hit.file().family()?;
        if hit.file().is_stub() {
            let driver = real_driver(question.root, question.linker, question.request)?;
            return question.redirect(&driver, "which is CUDA's link stub");
        }
        if let Some(first) = loaded_copy(question.linker, family, question.request.namespace) {
            return question.to_first_copy(family, first, hit.file());
        }
        if family == Family::Hsa
            && let Some(watched) = self.watched_name()
            && let Some(correction) = question.to_watched_name(hit, watched)
        {
            return Some(correction);
        }
        if family.is_runtime() && !hit.found().is_bundled() { question.to_soname(hit.file()) } else { None }
    }

    /// The name that the AMD debugger waits for, if it waits for one. With no debugger, that of the earliest.
    fn watched_name(&self) -> Option<&str> {
        let look_up = || {
            let named = self.machine.named_debugger(None).filter(|debugger| debugger.vendor == Vendor::Amd);
            let debugger = named.or_else(|| self.machine.find_debugger(Vendor::Amd));
            match debugger.and_then(|debugger| debugger.dbgapi) {
                Some(dbgapi) => dbgapi.watches,
                None => Some(Vendor::Amd.runtime_name().to_owned()),
            }
        };
        self.watched_name.get_or_init(look_up).as_deref()
    }
}

impl Question<'_> {
    fn to_first_copy(&self, family: Family, first: &Hit, second: &File) -> Option<Correction> {
        let is_harmless = !family.allows_one_copy() || (family == Family::CudaDriver && self.has_started_driver);
        if is_harmless || !first.file().is_interchangeable_with(second) {
            return None;
        }
        let name = name_of_loaded(self.root, self.linker, self.request, first);
        self.redirect(name, &format!("which is a second copy of the {}", family.title()))
    }

    fn to_watched_name(&self, hit: &Hit, watched: &str) -> Option<Correction> {
        if base_name(&hit.path) == watched {
            return None;
        }
        let beside_real_file = join(dir_name(&hit.file().real_path), watched);
        for name in [in_place_of(self.request.name, watched), beside_real_file] {
            if self.file_for(&name).is_some_and(|file| file.is_same(hit.file())) {
                return self.redirect(&name, "the same file under the name that the debugger watches for");
            }
        }
        None
    }

    fn to_soname(&self, file: &File) -> Option<Correction> {
        if !self.request.name.ends_with(".so") || version_suffix(self.request.name).is_some() {
            return None;
        }
        let name = in_place_of(self.request.name, file.soname.as_deref()?);
        let other = self.file_for(&name)?;
        if other.family() != file.family() || other.is_stub() || other.is_same_build(file) {
            return None;
        }
        self.redirect(&name, "which is another build than the SONAME's")
    }

    /// Corrects a request that would fail, or would bring a stub with it.
    fn for_what_follows(&self) -> Option<Correction> {
        let mut trial = self.linker.clone();
        let failure = match trial.find_all(self.request) {
            Ok(steps) => {
                let driver = driver_for_stub(self.root, &trial, &steps)?;
                return Some(self.open_first(&driver, "which would bring CUDA's link stub"));
            }
            Err(failure) => failure,
        };
        classify(&failure.name).library()?;
        let path = failure.cause.intended_copy()?;
        if failure.chain.is_empty() {
            return self.redirect(path, "which the loader would not find");
        }
        let is_safe = may_load(self.root, self.linker, self.request, path);
        is_safe.then(|| self.open_first(path, "which needs it and would not find it"))
    }

    fn file_for(&self, name: &str) -> Option<File> {
        Some(self.linker.lookup(Request { name, ..self.request }).ok()?.file)
    }

    /// `None` when that is not safe.
    fn redirect(&self, name: &str, why: &str) -> Option<Correction> {
        let sentence = format!("opened \"{name}\" in place of \"{}\", {why}", self.request.name);
        let correction = Correction { action: Action::Redirect, target: name.to_owned(), sentence };
        may_load(self.root, self.linker, self.request, name).then_some(correction)
    }

    fn open_first(&self, path: &str, why: &str) -> Correction {
        let sentence = format!("opened {path} ahead of \"{}\", {why}", self.request.name);
        Correction { action: Action::OpenFirst, target: path.to_owned(), sentence }
    }
}

/// What the program needs is there before the shim, so only a preload gets ahead of it.
pub fn preload_for(root: &Root, exec: &Exec) -> Option<Correction> {
    let command = start_up::program_of(root, exec)?;
    let is_debugged = exec.argv.iter().take(2).any(|word| base_name(word).contains("gdb"));
    let program = if is_debugged { debugged_program(root, exec).unwrap_or(command) } else { command };
    let (path, why) = start_up::with_started(root, &program, &exec.env, &exec.cwd, |linker, steps| {
        let steps = steps.ok()?;
        if let Some(driver) = driver_for_stub(root, linker, &steps) {
            return Some((driver, "the program would get CUDA's link stub".to_owned()));
        }
        let request = Request::dlopen(Vendor::Nvidia.runtime_name(), PROGRAM);
        let shadow = if is_debugged { shadow_among(root, linker, &steps)? } else { return None };
        let driver = real_driver(root, linker, request).filter(|driver| may_load(root, linker, request, driver))?;
        Some((driver, format!("cuda-gdb would take {shadow} for the driver")))
    })??;
    // `LD_PRELOAD` has no way to quote its separators.
    if path.contains([' ', ':']) {
        return None;
    }
    Some(Correction { action: Action::OpenFirst, sentence: format!("preloaded {path}, because {why}"), target: path })
}

/// The program on a debugger's command line: the word after `--args`, or else the last that names one.
fn debugged_program(root: &Root, exec: &Exec) -> Option<Arc<Library>> {
    let program_at = |word: &String| start_up::program_of(root, &Exec { path: word.clone(), ..exec.clone() });
    let by_path = |word: &String| program_at(&join(&exec.cwd, word)).or_else(|| program_at(word));
    match exec.argv.iter().position(|word| word == "--args") {
        Some(at) => by_path(exec.argv.get(at + 1)?),
        None => exec.argv.iter().skip(1).rev().find_map(by_path),
    }
}

/// The first file that `steps` bring which defines cuda-gdb's symbol, unless a driver comes before it.
fn shadow_among(root: &Root, linker: &Linker, steps: &[Step]) -> Option<String> {
    let new = steps.iter().filter(|step| step.is_new).map(|step| &linker.objects[step.object].hit.library);
    let mut before_driver = new.take_while(|library| library.file.family() != Some(Family::CudaDriver));
    let defines_symbol = |elf: &Elf| elf.binding_of(nvidia::HOOK_SYMBOL).is_some();
    let shadow = before_driver.find(|library| root.with_elf(library, defines_symbol) == Some(true))?;
    Some(shadow.file.real_path.clone())
}

/// This one loads nothing: the shim opens the path with `RTLD_NOLOAD`.
fn keep_driver(linker: &Linker, closed: usize) -> Option<Correction> {
    let mut closure = linker.objects.closure(closed).into_iter();
    let driver = closure.find(|index| is_real(linker.objects[*index].hit.file(), Family::CudaDriver))?;
    let path = &linker.objects[driver].hit.file().real_path;
    let sentence = format!("kept {path} loaded when the program closed it before cuInit");
    Some(Correction { action: Action::KeepOpen(driver), target: path.clone(), sentence })
}

/// The real driver that is safe to load, if one of `steps` brings a stub.
fn driver_for_stub(root: &Root, linker: &Linker, steps: &[Step]) -> Option<String> {
    let step = steps.iter().find(|step| step.is_new && linker.objects[step.object].hit.file().is_stub())?;
    let request = Request { is_dependency: step.caller != PROGRAM, ..Request::dlopen(&step.name, step.caller) };
    real_driver(root, linker, request).filter(|driver| may_load(root, linker, request, driver))
}

/// The driver that is loaded, or else the first that the search path holds.
fn real_driver(root: &Root, linker: &Linker, request: Request) -> Option<String> {
    if let Some(loaded) = loaded_copy(linker, Family::CudaDriver, request.namespace) {
        return Some(name_of_loaded(root, linker, request, loaded).to_owned());
    }
    let copies = linker.copies(Request { name: Vendor::Nvidia.runtime_name(), ..request });
    let driver = copies.iter().find(|copy| is_real(copy.file(), Family::CudaDriver))?;
    Some(join(&linker.cwd, &driver.path))
}

/// Its real path, or the name that it has in the link map where somebody else could replace that path.
fn name_of_loaded<'a>(root: &Root, linker: &Linker, request: Request, loaded: &'a Hit) -> &'a str {
    let real_path = &loaded.file().real_path;
    if may_load(root, linker, request, real_path) { real_path } else { &loaded.path }
}

fn loaded_copy(linker: &Linker, family: Family, namespace: i64) -> Option<&Hit> {
    let loaded = linker.objects.iter().filter(|object| object.namespace == namespace);
    loaded.map(|object| &object.hit).find(|hit| is_real(hit.file(), family))
}

fn is_real(file: &File, family: Family) -> bool {
    file.family() == Some(family) && file.nature() == Some(Nature::Real)
}
