//! The loader as one program or library meets it, with nothing run.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::processor::{musl_interpreter, spelling};
use crate::formats::elf::{Arch, Kind};
use crate::fs::identify;
use crate::fs::root::Root;
use crate::loader::{Files, Hit, Library, Linker, PROGRAM, Request, System, musl, preload_names};
use crate::snapshot::{Env, File, Via};
use crate::text::base_name;

pub struct Asker {
    /// The path by which it is reached, which a library's `$ORIGIN` comes from.
    file: Option<(String, Arc<Library>)>,
    interpreter: String,
    system: Arc<System>,
}

impl Asker {
    /// With no `file`, it is a program that has no search path of its own and needs nothing.
    pub fn new(root: &Root, file: Option<(String, Arc<Library>)>) -> Result<Self> {
        let (interpreter, arch) = match &file {
            Some((path, library)) => (interpreter_for(root, path, library)?, library.linkage.arch),
            None => native_loader(root),
        };
        Ok(Self { system: root.system(&interpreter, arch), interpreter, file })
    }

    pub fn path(&self) -> Option<&str> {
        self.file.as_ref().map(|(path, _)| path.as_str())
    }

    /// The loader once the asker and what it needs are mapped, and the asker's index. A library is taken to be opened
    /// by its path from a plain program. A need that cannot be met is passed over, since it may be the very question.
    pub fn linker(&self, root: &Root, env: &Env, cwd: &str) -> (Linker, usize) {
        let (program, library) = match &self.file {
            Some((_, file)) if is_program(file) => (Arc::clone(file), None),
            library => (plain_program(), library.clone()),
        };
        let mut linker = root.linker(&self.system, program, env, cwd);
        if let Ok(loader) = root.library(&self.interpreter) {
            linker.map_interpreter(&self.interpreter, loader);
        }
        let mut preloads = env.get("LD_PRELOAD").cloned().unwrap_or_default();
        if !is_musl(&self.interpreter) {
            preloads = format!("{preloads} {}", root.text_or_empty("/etc/ld.so.preload"));
        }
        let requests: Vec<_> =
            preload_names(&preloads).into_iter().map(|name| Request::needed(name, PROGRAM)).collect();
        linker.map_what_is_found(&requests, PROGRAM);

        let mut asker = PROGRAM;
        if let Some((path, library)) = library {
            asker = linker.map(Hit { path, library, via: Via::Path }, 0, None);
            linker.map_what_is_found(&[], asker);
        }
        linker.objects.make_all_global();
        (linker, asker)
    }
}

/// Older linkers do not mark a position-independent program, and a few libraries can be run.
fn is_program(file: &Library) -> bool {
    file.linkage.kind == Kind::Program || (file.linkage.interpreter.is_some() && file.linkage.soname.is_none())
}

fn is_musl(interpreter: &str) -> bool {
    base_name(interpreter).starts_with("ld-musl-")
}

fn plain_program() -> Arc<Library> {
    Arc::new(identify::unread(File { real_path: "a program".to_owned(), ..File::default() }))
}

fn native_loader(root: &Root) -> (String, Arch) {
    let interpreter = root.native_interpreter();
    let loader = root.library(&interpreter).ok().filter(|loader| loader.defect.is_none());
    (interpreter, loader.map_or(Arch::NATIVE, |loader| loader.linkage.arch))
}

fn interpreter_for(root: &Root, path: &str, file: &Library) -> Result<String> {
    if is_program(file) {
        let Some(interpreter) = &file.linkage.interpreter else {
            bail!("{path} is statically linked, so no loader searches for it")
        };
        return Ok(interpreter.clone());
    }
    let arch = file.linkage.arch;
    let (native, native_arch) = native_loader(root);
    let wants_musl = musl::is_its_own(&file.linkage).unwrap_or(is_musl(&native));
    if arch == native_arch && wants_musl == is_musl(&native) {
        return Ok(native);
    }
    Ok(if wants_musl { musl_interpreter(arch) } else { spelling(arch).glibc_interpreter.to_owned() })
}
