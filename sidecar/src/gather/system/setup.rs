//! What a program gets from each vendor, with the requests that only a debugger or a tracer would provoke.

use std::sync::Arc;

use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{AccessFlags, access};

use crate::catalogue::{Vendor, nvidia, tracers};
use crate::formats::elf::Arch;
use crate::fs::NodeKind;
use crate::fs::identify;
use crate::fs::root::Root;
use crate::loader::{Files, Hit, Linker, PROGRAM, Request};
use crate::snapshot::{Directory, Env, Fact, File, Found, Injection, Lookup, Setup};
use crate::text::{dir_name, join};

/// The setup of a program with no search path of its own, if it started now. `fallback` stands in for a runtime
/// that is off the search path, as ROCm's usually is.
pub fn of_machine(root: &Root, vendor: Vendor, env: &Env, cwd: &str, fallback: Option<&File>) -> Setup {
    let mut setup = blank(vendor, env);
    with_plain_program(root, env, cwd, |linker| {
        setup.runtime = runtime_of(linker, vendor, fallback);
        let object = setup.runtime.as_ref().and_then(|runtime| load(root, linker, runtime));
        predict(root, &mut setup, linker, object);
    });
    read_directories(&mut setup, &[&Root::this_machine(), root], cwd);
    setup
}

fn runtime_of(linker: &Linker, vendor: Vendor, fallback: Option<&File>) -> Option<Found> {
    let names = [Some(vendor.runtime_name()), fallback.map(|file| file.real_path.as_str())];
    let found = names.iter().flatten().find_map(|name| linker.lookup(Request::dlopen(name, PROGRAM)).ok())?;
    (found.file.family() == Some(vendor.runtime()) && !found.file.is_stub()).then_some(found)
}

/// Gives the runtime's place in the link map.
fn load(root: &Root, linker: &mut Linker, runtime: &Found) -> Option<usize> {
    let library = root.library(&join(&linker.cwd, &runtime.path)).ok()?;
    // A failed `open` only means that the root lacks the system's own libraries.
    let _ = linker.open(Request::dlopen(&runtime.path, PROGRAM), 0);
    Some(linker.map(Hit { path: runtime.path.clone(), library, via: runtime.via.clone() }, 0, None))
}

/// The loader of a program that has no RPATH and needs nothing.
pub fn with_plain_program<T>(root: &Root, env: &Env, cwd: &str, work: impl FnOnce(&mut Linker) -> T) -> T {
    let interpreter = root.native_interpreter();
    let system = root.system(&interpreter, Arch::NATIVE);
    let program = identify::unread(File { real_path: "a program".to_owned(), ..File::default() });
    let mut linker = root.linker(&system, Arc::new(program), env, cwd);
    if let Ok(library) = root.library(&interpreter) {
        linker.map_interpreter(&interpreter, library);
    }
    work(&mut linker)
}

pub fn blank(vendor: Vendor, env: &Env) -> Setup {
    let injected = tracers::injections(vendor, env).map(|(hook, name)| Injection {
        variable: hook.variable.to_owned(),
        name: name.to_owned(),
        lookup: None,
        has_entry_point: false,
    });
    Setup { injections: injected.collect(), ..Setup::new(vendor, env.clone()) }
}

pub fn predict(root: &Root, setup: &mut Setup, linker: &Linker, runtime: Option<usize>) {
    let caller = runtime.unwrap_or(PROGRAM);
    let namespace = linker.objects[caller].namespace;
    let request = |name| Request { namespace, ..Request::dlopen(name, caller) };
    let is_whole_system = root.exists(&root.native_interpreter());
    if setup.vendor == Vendor::Nvidia {
        let lookup = if is_whole_system { Linker::lookup_with_needs } else { Linker::lookup };
        setup.backend = runtime.map(|_| lookup(linker, request(nvidia::BACKEND_NAME)));
        let as_helper = |helper: &mut Linker| helper.lookup(Request::dlopen(Vendor::Nvidia.runtime_name(), PROGRAM));
        setup.helper_driver = Some(with_plain_program(root, &setup.env, &linker.cwd, as_helper));
    }
    for injection in &mut setup.injections {
        let request = Request { namespace, ..Request::dlopen(&injection.name, caller) };
        let lookup = if is_whole_system { try_to_open(linker, request) } else { linker.lookup(request) };
        injection.has_entry_point =
            lookup.as_ref().map_or(true, |tool| may_have_entry(root, tool, &injection.variable));
        injection.lookup = Some(lookup);
    }
}

fn try_to_open(linker: &Linker, request: Request) -> Lookup {
    let mut trial = linker.clone();
    let steps = trial.open(request, libc::RTLD_LAZY)?;
    Ok(trial.objects[steps[0].object].hit.found())
}

fn may_have_entry(root: &Root, tool: &Found, variable: &str) -> bool {
    let entry_points = tracers::hook(variable).map_or(&[][..], |hook| hook.entry_points);
    root.with_elf_at(&tool.file.real_path, |elf| entry_points.iter().any(|name| elf.exports(name))).unwrap_or(true)
}

/// Each directory is read from the first of `roots` that has it.
pub fn read_directories(setup: &mut Setup, roots: &[&Root], cwd: &str) {
    let read = |path: &str| {
        let path = join(cwd, path);
        directory(roots.iter().find(|root| root.exists(&path)).unwrap_or(&roots[0]), &path)
    };
    if setup.vendor == Vendor::Nvidia {
        setup.temp_dir = read(setup.env.get("TMPDIR").filter(|dir| !dir.is_empty()).map_or("/tmp", String::as_str));
        if setup.temp_dir.known().is_some_and(|dir| !dir.can_hold_a_program()) {
            let is_usable = |path: &&str| read(path).known().is_some_and(Directory::can_hold_a_program);
            setup.better_temp_dir = ["/tmp", "/var/tmp", "/dev/shm"].into_iter().find(is_usable).map(str::to_owned);
        }
    }
    let named = tracers::directory_settings()
        .filter_map(|name| Some((name, setup.env.get(name).filter(|dir| !dir.is_empty())?)));
    setup.output_dirs = named.map(|(name, dir)| (name.to_owned(), read(dir))).collect();
}

fn directory(root: &Root, path: &str) -> Fact<Directory> {
    let mut upwards = std::iter::successors(Some(path), |path| Some(dir_name(path)).filter(|parent| parent != path));
    let nearest = upwards.find_map(|dir| Some((dir, root.resolve(dir).ok()?.1, root.on_this_machine(dir)?)));
    let Some((dir, node, local)) = nearest else { return Fact::Unreadable(format!("{path} cannot be examined")) };
    let unwritable = match access(&local, AccessFlags::W_OK | AccessFlags::X_OK) {
        _ if node.kind != NodeKind::Dir => Some(format!("{dir} is not a directory")),
        Err(errno) => Some(format!("{dir}: {}", errno.desc().to_lowercase())),
        Ok(()) => None,
    };
    let noexec = statvfs(&local).is_ok_and(|mount| mount.flags().contains(FsFlags::ST_NOEXEC));
    Fact::Known(Directory { path: path.to_owned(), exists: dir == path, unwritable, noexec })
}
