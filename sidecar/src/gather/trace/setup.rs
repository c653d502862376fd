//! What one traced process got from each vendor.

use std::collections::BTreeSet;

use super::load_list::LoadList;
use crate::catalogue::{Family, Vendor};
use crate::fs::root::Root;
use crate::gather::system::installs;
use crate::gather::system::setup::{blank, predict, read_directories};
use crate::snapshot::start::GpuUse;
use crate::snapshot::{Env, File, Load, LoadId, Mapping, Nature, Process, Setup};
use crate::text::dir_name;

/// Completes a process, and gives a setup for each vendor that it used.
pub fn finish(root: &Root, mut load_list: LoadList) -> (Process, Vec<Setup>) {
    load_list.process.neighbours = neighbours(root, &load_list.process);
    load_list.process.start_context.has_address_sanitizer = may_clash_with_sanitizer(root, &load_list);
    let mut setups = Vec::new();
    for vendor in Vendor::ALL {
        if got_runtime(&load_list.process, vendor) {
            setups.push(setup_of(root, &load_list, vendor));
        }
    }
    (load_list.process, setups)
}

/// The GPU libraries in the directories of those that it loaded.
fn neighbours(root: &Root, process: &Process) -> Vec<File> {
    let mut dirs = BTreeSet::new();
    for mapping in process.mappings() {
        if mapping.found.file.library().is_some_and(installs::is_singled_out) {
            dirs.insert(dir_name(&mapping.found.file.real_path));
        }
    }
    dirs.into_iter().flat_map(|dir| installs::gpu_libraries_in(root, dir)).collect()
}

/// The sanitizer's runtime is a library, or part of the program.
fn may_clash_with_sanitizer(root: &Root, load_list: &LoadList) -> bool {
    let process = &load_list.process;
    if process.copies_of(Family::CudaDriver).next().is_none() || process.gpu_use() == GpuUse::Held {
        return false;
    }
    let mut at_start_up = process.mappings().take_while(|mapping| !mapping.load.is_at_run_time());
    root.has_address_sanitizer(&process.exe)
        || at_start_up.any(|mapping| root.has_address_sanitizer(&mapping.found.file.real_path))
}

fn got_runtime(process: &Process, vendor: Vendor) -> bool {
    let mut families = process.loads.iter().filter(|load| load.ok == Some(true)).filter_map(Load::family);
    families.any(|family| family.is_runtime() && family.vendor() == vendor)
}

fn setup_of(root: &Root, load_list: &LoadList, vendor: Vendor) -> Setup {
    let process = &load_list.process;
    let runtime = runtime_in_use(process, vendor);
    let mut setup = blank(vendor, variables_at_start(process, vendor, runtime));
    setup.runtime = runtime.map(|runtime| runtime.found.clone());
    if vendor == Vendor::Nvidia {
        setup.toolkit = process.copies_of(Family::Cudart).next().map(|toolkit| toolkit.found.file.clone());
    }
    // Where the runtime's own file is out of sight, so is whatever was installed with it.
    let is_unread = runtime.is_some_and(|runtime| runtime.found.file.nature() == Some(Nature::Unread));
    if !process.files_unseen && !is_unread {
        let object = runtime.and_then(|runtime| load_list.object_mapped_by(runtime.id));
        predict(root, &mut setup, &load_list.linker, object);
        read_directories(&mut setup, &[root], &process.cwd);
    }
    setup
}

/// The copy that was started, or else the first that stayed loaded, or else the first.
fn runtime_in_use(process: &Process, vendor: Vendor) -> Option<Mapping<'_>> {
    let start = if vendor == Vendor::Nvidia { process.driver_start() } else { process.deciding_start(vendor) };
    let mut copies = process.copies_of(vendor.runtime());
    match start {
        Some(start) => copies.find(|copy| copy.id == start.copy),
        None => copies.min_by_key(|copy| copy.load.unloaded_after.is_some()),
    }
}

fn variables_at_start<'a>(process: &'a Process, vendor: Vendor, runtime: Option<Mapping>) -> &'a Env {
    if let Some(start) = process.deciding_start(vendor) {
        return &start.env;
    }
    // With no start to go by, the likeliest moment is that of the load, for a runtime that was opened.
    let are_starts_seen = process.are_starts_seen();
    process.env_at(match runtime {
        Some(runtime) if !are_starts_seen && process.ancestry(runtime.id).any(Load::is_at_run_time) => runtime.id,
        _ => LoadId::END,
    })
}
