//! Chooses the smallest safe change to one request, for `run --fix`.

use crate::formats::shim_log::{Event, Exec, Log};
use crate::fs::root::Root;
use crate::gather::system::debugger::is_gdb;
use crate::gather::system::start_up;
use crate::gather::trace::replay;
use crate::loader::{Hit, Linker, PROGRAM, Request, Resolution, Step};
use crate::snapshot::{File, Found, Nature};
use crate::text::{base_name, dir_name, join};
use crate::vendors::families::version_suffix;
use crate::vendors::{Family, Vendor};

pub struct Correction {
    /// What to ask the loader for instead.
    pub name: Option<String>,
    /// A path to open beforehand, and the flags for it.
    pub open_first: Option<(String, i32)>,
    pub sentence: String,
}

impl Correction {
    fn redirect(request: Request, name: &str, why: &str) -> Self {
        let sentence = format!("opened \"{name}\" in place of \"{}\", {why}", request.name);
        Self { name: Some(name.to_owned()), open_first: None, sentence }
    }

    fn open_first(request: Request, path: &str, why: &str) -> Self {
        let sentence = format!("opened {path} ahead of \"{}\", {why}", request.name);
        Self { name: None, open_first: Some((path.to_owned(), libc::RTLD_LAZY)), sentence }
    }
}

/// `watched` is the name that the AMD debugger waits for, if it waits for one.
pub fn for_event(root: &Root, log: &Log, seq: u64, watched: Option<&str>) -> Option<Correction> {
    if is_gdb(root, &log.start.exe) {
        return None;
    }
    replay::traced(root, log, |replay| {
        let (linker, process) = (&replay.load_list.linker, &replay.load_list.process);
        let has_started = process.driver_start.is_some();
        match replay.request(seq) {
            Some((load, _)) if process.loads[load].has_flag(libc::RTLD_NOLOAD) => None,
            Some((_, request)) => for_request(linker, request?, has_started, watched),
            None => {
                let closed = log.events.iter().rev().find_map(|event| match event {
                    Event::Close { seq: own, id } if *own == seq => replay.load_list.object_of((*id)?),
                    _ => None,
                });
                keep_driver(linker, closed.filter(|_| !has_started)?)
            }
        }
    })
}

/// A stub that the program needs is there before the shim, so only a preload gets ahead of it.
pub fn at_start_up(root: &Root, exec: &Exec) -> Option<(String, String)> {
    let program = start_up::program_of(root, exec)?;
    let path = start_up::with_started(root, &program, &exec.env, &exec.cwd, |linker, steps| {
        driver_for_stub(linker, &steps.ok()?)
    })??;
    let sentence = format!("preloaded {path}, because the program would get CUDA's link stub");
    (!path.contains([' ', ':'])).then_some((path, sentence))
}

fn for_request(linker: &Linker, request: Request, has_started: bool, watched: Option<&str>) -> Option<Correction> {
    let direct = match linker.resolve(request) {
        Resolution::Loaded(_) => return None,
        Resolution::New(hit) => for_gpu_library(linker, request, &hit, has_started, watched),
        Resolution::Failed(_) => None,
    };
    direct.or_else(|| for_what_follows(linker, request))
}

fn for_gpu_library(
    linker: &Linker,
    request: Request,
    hit: &Hit,
    has_started: bool,
    watched: Option<&str>,
) -> Option<Correction> {
    let file = &hit.library.file;
    let family = file.family()?;
    if file.is_stub() {
        return Some(Correction::redirect(request, &real_driver(linker, request)?, "which is CUDA's link stub"));
    }
    if let Some(first) = loaded_copy(linker, family, request.namespace) {
        let is_harmless = !family.allows_one_copy() || (family == Family::CudaDriver && has_started);
        let why = format!("which is a second copy of the {}", family.title());
        return (!is_harmless && first.is_interchangeable_with(file))
            .then(|| Correction::redirect(request, &first.real_path, &why));
    }
    let under_name = |name: &str| -> Option<(String, Found)> {
        let name = if request.name.contains('/') { join(dir_name(request.name), name) } else { name.to_owned() };
        let found = linker.lookup(Request { name: &name, ..request }).ok()?;
        (found.file.family() == Some(family) && !found.file.is_stub()).then_some((name, found))
    };
    if let Some(watched) = watched.filter(|watched| family == Family::Hsa && base_name(&hit.path) != *watched) {
        let beside = join(dir_name(&file.real_path), watched);
        let mut names = [under_name(watched), under_name(&beside)].into_iter().flatten();
        if let Some((name, _)) = names.find(|(_, found)| found.file.is_same(file)) {
            return Some(Correction::redirect(
                request,
                &name,
                "the same file under the name that the debugger watches for",
            ));
        }
    }
    let soname = file.soname.as_deref().filter(|_| family.is_runtime() && version_suffix(request.name).is_none())?;
    let (name, _) =
        under_name(soname).filter(|(_, found)| request.name.ends_with(".so") && !found.file.is_same_build(file))?;
    Some(Correction::redirect(request, &name, "which is another build than the SONAME's"))
}

/// Corrects a request that would fail, or would bring a stub with it.
fn for_what_follows(linker: &Linker, request: Request) -> Option<Correction> {
    let mut trial = linker.clone();
    match trial.find_all(request) {
        Ok(steps) => Some(Correction::open_first(
            request,
            &driver_for_stub(&trial, &steps)?,
            "which would bring CUDA's link stub",
        )),
        Err(failure) => {
            let path = failure.cause.intended_copy().filter(|_| Family::named(&failure.name).is_some())?;
            Some(match failure.chain.is_empty() {
                true => Correction::redirect(request, path, "which the loader would not find"),
                false => Correction::open_first(request, path, "which needs it and would not find it"),
            })
        }
    }
}

fn keep_driver(linker: &Linker, closed: usize) -> Option<Correction> {
    let hits = linker.closure(closed).into_iter().map(|index| &linker.objects[index].hit);
    let path = &hits.map(|hit| &hit.library.file).find(|file| is_real(file, Family::CudaDriver))?.real_path;
    Some(Correction {
        name: None,
        open_first: Some((path.clone(), libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE)),
        sentence: format!("kept {path} loaded when the program closed it before cuInit"),
    })
}

fn driver_for_stub(linker: &Linker, steps: &[Step]) -> Option<String> {
    let step = steps.iter().find(|step| step.is_new && linker.objects[step.object].hit.library.file.is_stub())?;
    real_driver(linker, Request { is_dependency: step.caller != PROGRAM, ..Request::dlopen(&step.name, step.caller) })
}

/// The driver that is loaded or else the first that the search path holds.
fn real_driver(linker: &Linker, request: Request) -> Option<String> {
    let copies = linker.copies(Request { name: Vendor::Nvidia.runtime_name(), ..request });
    let on_path = || {
        copies
            .iter()
            .find(|copy| is_real(&copy.library.file, Family::CudaDriver))
            .map(|copy| join(&linker.cwd, &copy.path))
    };
    loaded_copy(linker, Family::CudaDriver, request.namespace).map(|file| file.real_path.clone()).or_else(on_path)
}

fn loaded_copy<'a>(linker: &'a Linker, family: Family, namespace: i64) -> Option<&'a File> {
    let loaded = linker.objects.iter().filter(|object| !object.unloaded && object.namespace == namespace);
    loaded.map(|object| &object.hit.library.file).find(|file| is_real(file, family))
}

fn is_real(file: &File, family: Family) -> bool {
    file.family() == Some(family) && file.nature() == Some(Nature::Real)
}
