//! What the first lines of a log say of a process, and which files its objects are.

use std::sync::Arc;

use crate::formats::elf::Arch;
use crate::formats::shim_log::{Object, Role, Start};
use crate::fs::identify;
use crate::fs::root::Root;
use crate::gather::system::own_process;
use crate::gather::trace::load_list::LoadList;
use crate::loader::{Files, Library};
use crate::snapshot::{Basis, File, Process};
use crate::text::join;

/// Finds the file behind an object that was seen in a process whose working directory is the second argument.
pub type FindFile = Box<dyn Fn(&Object, &str) -> Option<Arc<Library>>>;

/// The file at an object's path, provided that it is still the one that was loaded.
pub fn read_from(root: &Root, object: &Object, cwd: &str) -> Option<Arc<Library>> {
    let library = root.library(&join(cwd, &object.path)).ok()?;
    let is_same = match &object.build_id {
        Some(_) => library.file.build_id == object.build_id,
        None => library.file.inode == object.ino,
    };
    (is_same && library.defect.is_none()).then_some(library)
}

/// The object's file, or else what the shim recorded of it.
pub fn library_of(read: &FindFile, object: &Object, cwd: &str) -> Arc<Library> {
    if let Some(library) = read(object, cwd) {
        return library;
    }
    Arc::new(identify::unread(File {
        real_path: join(cwd, &object.path),
        device: object.dev,
        inode: object.ino,
        build_id: object.build_id.clone(),
        soname: object.soname.clone(),
        gpu: None,
    }))
}

/// A process with no loads yet, and only its program in the link map. `objects` are those that it started with.
pub fn with_program(root: &Root, start: &Start, objects: &[Object], read: &FindFile, basis: Basis) -> LoadList {
    let loader = objects.iter().find(|object| object.role == Some(Role::Loader));
    let mut program = objects.iter().find(|object| object.role == Some(Role::Program)).cloned().unwrap_or_default();
    program.path = path_of_program(start, loader, read);
    let process = Process {
        pid: start.pid,
        ppid: start.ppid,
        host: start.host.clone(),
        pid_ns: start.pid_ns,
        argv: start.argv.clone(),
        exe: program.path.clone(),
        cwd: start.cwd.clone(),
        basis,
        forked: start.forked_from.is_some(),
        env: start.env.clone(),
        files_unseen: read(&program, &start.cwd).is_none() && ran_among_other_files(start, objects, read),
        ..Process::default()
    };

    let library = library_of(read, &program, &start.cwd);
    let interpreter = match loader {
        Some(loader) => join(&start.cwd, &loader.path),
        None => library.linkage.interpreter.clone().unwrap_or_else(|| root.native_interpreter()),
    };
    let system = root.system(&interpreter, Arch::NATIVE);
    LoadList::new(root.linker(&system, library, &start.env, &start.cwd), process, program.id)
}

/// When the loader is run as a command, it is the `exe`, and has made the program the first argument.
fn path_of_program(start: &Start, loader: Option<&Object>, read: &FindFile) -> String {
    if let Some(loader) = loader
        && let Some(first) = start.argv.first()
        && read(&Object { path: start.exe.clone(), ..loader.clone() }, "").is_some()
    {
        return join(&start.cwd, first.strip_prefix("./").unwrap_or(first));
    }
    start.exe.clone()
}

/// A program that is gone while all its libraries are here has only been deleted or rebuilt.
fn ran_among_other_files(start: &Start, objects: &[Object], read: &FindFile) -> bool {
    let mut libraries = objects.iter().filter(|object| object.role.is_none());
    start.host != own_process::host_name() || libraries.any(|library| read(library, &start.cwd).is_none())
}
