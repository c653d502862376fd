//! What one traced process got from each vendor.

use super::load_list::LoadList;
use crate::fs::root::Root;
use crate::gather::system::installs;
use crate::gather::system::setup::{blank, predict, read_folders};
use crate::snapshot::{Load, LoadId, Mapping, Nature, Process, Setup};
use crate::text::dir_name;
use crate::vendors::{Family, Vendor};

/// Completes a process, and gives a setup for each vendor that it used.
pub fn finish(root: &Root, mut load_list: LoadList) -> (Process, Vec<Setup>) {
    let mut dirs: Vec<_> = load_list
        .process
        .mappings()
        .filter(|it| it.found.file.gpu.is_some())
        .map(|it| dir_name(&it.found.file.real_path))
        .collect();
    dirs.sort_unstable();
    dirs.dedup();
    load_list.process.neighbours = dirs.iter().flat_map(|dir| installs::gpu_libraries_in(root, dir)).collect();
    let setups = Vendor::ALL.into_iter().filter_map(|vendor| of_process(root, &load_list, vendor)).collect();
    (load_list.process, setups)
}

fn of_process(root: &Root, load_list: &LoadList, vendor: Vendor) -> Option<Setup> {
    let process = &load_list.process;
    let started = process.driver_start.filter(|_| vendor == Vendor::Nvidia);
    let in_use = |mapping: &Mapping| started.is_none_or(|start| start.copy == mapping.id);
    let runtime = process.copies_of(vendor.runtime()).filter(in_use).min_by_key(|it| it.load.unloaded_after.is_some());
    let toolkit = process.copies_of(Family::Cudart).next().filter(|_| vendor == Vendor::Nvidia);
    let asked = process
        .loads
        .iter()
        .any(|load| load.ok == Some(true) && load.family().is_some_and(|it| it.is_runtime() && it.vendor() == vendor));
    if !asked {
        return None;
    }
    // A runtime that came at start-up reads its variables at some later time, so the last ones count.
    let opened = runtime.map(|it| it.id).filter(|index| process.ancestry(*index).any(Load::is_at_run_time));
    let moment = started.map(|start| start.after).or(opened);
    let mut setup = Setup {
        runtime: runtime.map(|runtime| runtime.found.clone()),
        toolkit: toolkit.map(|toolkit| toolkit.found.file.clone()),
        ..blank(vendor, process.env_at(moment.unwrap_or(LoadId::END)))
    };
    let object = runtime.and_then(|runtime| load_list.object_mapped_by(runtime.id));
    // Where the runtime's own file is out of sight, so is whatever was installed with it.
    if !process.files_unseen && runtime.is_none_or(|it| it.found.file.nature() != Some(Nature::Unread)) {
        predict(root, &mut setup, &load_list.linker, object);
        read_folders(&mut setup, &[root], &process.cwd);
    }
    Some(setup)
}
