//! The files whose code is on a stack. Each is opened once, and stays open in case the program deletes it.

use std::sync::{Arc, Mutex, PoisonError};

use crate::formats::elf::Elf;
use crate::formats::maps::Region;
use crate::formats::stack::debug_info::{self, DebugInfo};
use crate::formats::stack::python::Python;
use crate::formats::stack::unwind::Tables;
use crate::fs::disk::DiskFile;
use crate::fs::memo::Memo;
use crate::fs::root::Root;
use crate::text::{dir_name, join};

const DEBUG_DIR: &str = "/usr/lib/debug";

#[derive(Clone, Copy)]
pub enum Interpreter {
    Python(Python),
    /// Julia's runtime, with the addresses of `jlbacktracet` and of the function that gives its argument.
    Julia(Option<(u64, u64)>),
    /// Precompiled Julia code, whose frames Julia's runtime knows better.
    JuliaImage,
}

pub struct Module {
    path: String,
    file: Mutex<DiskFile>,
    pub tables: Option<Tables>,
    pub interpreter: Option<Interpreter>,
}

/// By device and inode.
#[derive(Default)]
pub struct Modules(Memo<(u64, u64), Option<Arc<Module>>>);

impl Modules {
    pub fn behind(&self, root: &Root, region: &Region) -> Option<Arc<Module>> {
        self.0.get(&region.file(), || Module::open(root, region).map(Arc::new))
    }
}

impl Module {
    fn open(root: &Root, region: &Region) -> Option<Self> {
        if region.deleted {
            return None;
        }
        let file = open(root, &region.path)?;
        let elf = Elf::parse(&file).ok()?;
        let tables = Tables::read(&elf);
        let interpreter = interpreter_in(&elf);
        Some(Self { path: region.path.clone(), file: Mutex::new(file), tables, interpreter })
    }

    fn with_elf<T>(&self, read: impl FnOnce(&Elf) -> Option<T>) -> Option<T> {
        read(&Elf::parse(&*self.file.lock().unwrap_or_else(PoisonError::into_inner)).ok()?)
    }

    /// What the loader added to the file's addresses, given a region of its code.
    pub fn bias(&self, region: &Region) -> Option<u64> {
        let offsets = region.offset..region.offset.saturating_add(region.addresses.end - region.addresses.start);
        Some(region.addresses.start.wrapping_sub(self.with_elf(|elf| elf.address_of_code(offsets))?))
    }

    pub fn address_of(&self, symbol: &str) -> Option<u64> {
        self.with_elf(|elf| elf.address_of(symbol))
    }

    pub fn debug_info(&self, root: &Root) -> Option<DebugInfo> {
        self.with_elf(|elf| DebugInfo::read(elf).or_else(|| self.separate_debug_info(root, elf)))
    }

    /// From the places where gdb looks. Only an equal build id shows that a file there is for this very build.
    fn separate_debug_info(&self, root: &Root, elf: &Elf) -> Option<DebugInfo> {
        let build_id = elf.linkage().build_id?;
        let (first, rest) = build_id.split_at_checked(2)?;
        let mut paths = vec![format!("{DEBUG_DIR}/.build-id/{first}/{rest}.debug")];
        if let Some(name) = debug_info::linked_name(elf) {
            let dir = dir_name(&self.path);
            paths.extend([dir, &join(dir, ".debug"), &format!("{DEBUG_DIR}{dir}")].map(|dir| join(dir, &name)));
        }
        for file in paths.iter().filter_map(|path| open(root, path)) {
            let separate = Elf::parse(&file).ok().filter(|it| it.linkage().build_id.as_ref() == Some(&build_id));
            if let Some(info) = separate.and_then(|separate| DebugInfo::read(&separate)) {
                return Some(info);
            }
        }
        None
    }
}

fn open(root: &Root, path: &str) -> Option<DiskFile> {
    DiskFile::open(&root.on_this_machine(path)?).ok()
}

fn interpreter_in(elf: &Elf) -> Option<Interpreter> {
    if let Some(python) = Python::find(elf) {
        Some(Interpreter::Python(python))
    } else if elf.exports("jlbacktrace") {
        Some(Interpreter::Julia(elf.address_of("jlbacktracet").zip(elf.address_of("ijl_get_current_task"))))
    } else {
        elf.exports("jl_system_image_data").then_some(Interpreter::JuliaImage)
    }
}
