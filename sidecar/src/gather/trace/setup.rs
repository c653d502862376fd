//! What one traced process got from each vendor.

use std::collections::BTreeSet;

use super::load_list::LoadList;
use crate::fs::root::Root;
use crate::gather::system::installs;
use crate::gather::system::setup::{blank, predict, read_folders};
use crate::snapshot::{DriverStart, File, Load, LoadId, Mapping, Nature, Process, Setup};
use crate::text::dir_name;
use crate::vendors::{Family, Vendor};

/// Completes a process, and gives a setup for each vendor that it used.
pub fn finish(root: &Root, mut load_list: LoadList) -> (Process, Vec<Setup>) {
    load_list.process.neighbours = neighbours(root, &load_list.process);
    let mut setups = Vec::new();
    for vendor in Vendor::ALL {
        if got_runtime(&load_list.process, vendor) {
            setups.push(setup_of(root, &load_list, vendor));
        }
    }
    (load_list.process, setups)
}

/// The GPU libraries in the folders of those that it loaded.
fn neighbours(root: &Root, process: &Process) -> Vec<File> {
    let mut dirs = BTreeSet::new();
    for mapping in process.mappings() {
        if mapping.found.file.gpu.is_some() {
            dirs.insert(dir_name(&mapping.found.file.real_path));
        }
    }
    dirs.into_iter().flat_map(|dir| installs::gpu_libraries_in(root, dir)).collect()
}

fn got_runtime(process: &Process, vendor: Vendor) -> bool {
    let mut families = process.loads.iter().filter(|load| load.ok == Some(true)).filter_map(Load::family);
    families.any(|family| family.is_runtime() && family.vendor() == vendor)
}

fn setup_of(root: &Root, load_list: &LoadList, vendor: Vendor) -> Setup {
    let process = &load_list.process;
    let started = process.driver_start.filter(|_| vendor == Vendor::Nvidia);
    let runtime = runtime_in_use(process, vendor, started);
    let mut setup = blank(vendor, process.env_at(when_variables_are_read(process, runtime, started)));
    setup.runtime = runtime.map(|runtime| runtime.found.clone());
    if vendor == Vendor::Nvidia {
        setup.toolkit = process.copies_of(Family::Cudart).next().map(|toolkit| toolkit.found.file.clone());
    }
    // Where the runtime's own file is out of sight, so is whatever was installed with it.
    let is_unread = runtime.is_some_and(|runtime| runtime.found.file.nature() == Some(Nature::Unread));
    if !process.files_unseen && !is_unread {
        let object = runtime.and_then(|runtime| load_list.object_mapped_by(runtime.id));
        predict(root, &mut setup, &load_list.linker, object);
        read_folders(&mut setup, &[root], &process.cwd);
    }
    setup
}

/// The copy that was started, or else the first that stayed loaded, or else the first.
fn runtime_in_use(process: &Process, vendor: Vendor, started: Option<DriverStart>) -> Option<Mapping<'_>> {
    let mut copies = process.copies_of(vendor.runtime());
    match started {
        Some(start) => copies.find(|copy| copy.id == start.copy),
        None => copies.min_by_key(|copy| copy.load.unloaded_after.is_some()),
    }
}

fn when_variables_are_read(process: &Process, runtime: Option<Mapping>, started: Option<DriverStart>) -> LoadId {
    match (started, runtime) {
        (Some(start), _) => start.after,
        (None, Some(runtime)) if process.ancestry(runtime.id).any(Load::is_at_run_time) => runtime.id,
        // A runtime that came at start-up reads its variables at some later time, so the last ones count.
        _ => LoadId::END,
    }
}
