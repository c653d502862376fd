//! What in a file itself makes a loader refuse it, and who would run into that.

use std::collections::HashMap;

use super::installed::{Binary, Installed};
use super::paths::is_library_name;
use super::requests;
use super::scan::MuslFit;
use crate::formats::elf::Kind;
use crate::loader::{self, Files, Linker, PROGRAM, musl};
use crate::parallel;
use crate::snapshot::package::{LoadFault, LoadFaultKind, Request};

/// Alpine's packages that let some of glibc's programs run.
const GLIBC_LAYERS: [&str; 3] = ["gcompat", "libc6-compat", "so:libgcompat.so.0"];

/// A device and an inode.
type FileId = (u64, u64);

pub fn all(tree: &Installed, requests: &[Request]) -> Vec<LoadFault> {
    let mut faults = parallel::flat_map(&tree.binaries, |binary| of_binary(tree, binary));
    if !faults.is_empty() {
        add_who_meets_them(tree, requests, &mut faults);
    }
    faults
}

fn of_binary(tree: &Installed, binary: &Binary) -> Vec<LoadFault> {
    let mut faults = Vec::new();
    for kind in kinds(tree, binary) {
        let Ok(library) = tree.root.library(&binary.path) else { continue };
        faults.push(LoadFault { file: library.file.clone(), kind, opened_by: None, linked_by: None });
    }
    faults
}

fn kinds(tree: &Installed, binary: &Binary) -> Vec<LoadFaultKind> {
    let library = binary.library();
    if let Some(defect) = library.defect {
        let damaged = LoadFaultKind::Damaged { defect: defect.to_string() };
        return Vec::from_iter(is_library_name(&binary.path).then_some(damaged));
    }
    let is_library = library.linkage.kind == Kind::Library && !binary.is_program();
    if !tree.meets_musl(binary) {
        let wants_it = is_library && library.linkage.executable_stack;
        return Vec::from_iter(wants_it.then_some(LoadFaultKind::ExecutableStack));
    }
    let fit = binary.scan.musl_fit.clone().or_else(|| tree.linker(binary, read_musl_fit)?).unwrap_or_default();
    let mut kinds = Vec::new();
    if is_library && fit.initial_exec_tls {
        kinds.push(LoadFaultKind::InitialExecTlsOnMusl);
    }
    if musl::is_its_own(&library.linkage) == Some(false) {
        let mut depends = tree.packages[binary.package].depends.iter().flatten();
        let has_gcompat =
            depends.any(|name| GLIBC_LAYERS.contains(&name.as_str())) || tree.root.exists("/lib/libgcompat.so.0");
        kinds.push(LoadFaultKind::GlibcOnMusl { needs: fit.glibc_needs, has_gcompat });
    }
    kinds
}

fn read_musl_fit(linker: &mut Linker) -> Option<MuslFit> {
    let library = &linker.objects[PROGRAM].hit.library;
    linker.with_elf(library, |elf| MuslFit::of(elf, &library.linkage))
}

/// The libraries that one binary brings into a process.
struct Loaded<'a> {
    by: &'a Binary,
    at_start: Vec<FileId>,
    at_run_time: Vec<FileId>,
}

fn add_who_meets_them(tree: &Installed, requests: &[Request], faults: &mut [LoadFault]) {
    let opens = requests::by_caller(requests);
    let of_binary = |binary| loaded_by(tree, binary, &opens);
    let processes = parallel::flat_map(tree.binaries.iter().chain(&tree.scripts), of_binary);
    let mut openers = HashMap::new();
    let mut programs = HashMap::new();
    // Backwards, so that the first of several stays.
    for Loaded { by, at_start, at_run_time } in processes.iter().rev() {
        openers.extend(at_run_time.iter().map(|file| (file, &by.path)));
        if by.is_program() {
            programs.extend(at_start.iter().map(|file| (file, &by.path)));
        }
    }
    for fault in faults {
        let file = (fault.file.device, fault.file.inode);
        fault.opened_by = openers.get(&file).map(|path| (*path).clone());
        fault.linked_by = programs.get(&file).map(|path| (*path).clone());
    }
}

fn loaded_by<'a>(
    tree: &Installed,
    binary: &'a Binary,
    opens: &HashMap<&str, Vec<loader::Request>>,
) -> Option<Loaded<'a>> {
    let opened = opens.get(binary.path.as_str()).map_or(&[][..], Vec::as_slice);
    if opened.is_empty() && !binary.is_program() {
        return None;
    }
    tree.linker(binary, |linker| {
        linker.map_what_is_found(&[], PROGRAM);
        let started = linker.objects.len();
        linker.map_what_is_found(opened, started);
        let files = linker.objects.iter().map(|object| &object.hit.library.file);
        let mut at_start: Vec<_> = files.map(|file| (file.device, file.inode)).collect();
        Loaded { by: binary, at_run_time: at_start.split_off(started), at_start }
    })
}
