//! The libraries of a running process, told as the log that the shim would have begun with.

use std::sync::Arc;

use super::address_space::AddressSpace;
use crate::catalogue::{Family, nvidia};
use crate::formats::link_map::LinkMapEntry;
use crate::formats::maps::Region;
use crate::formats::shim_log::{self, Event, Log, Object, Role, Start};
use crate::gather::trace::load_list::LoadList;
use crate::gather::trace::replay::{FindFile, Replay};
use crate::gather::trace::setup;
use crate::loader::{Hit, Library, PROGRAM, Request};
use crate::snapshot::{Basis, Fact, How, Live, Load, LoadId, Nature, Process, Setup, Via};

/// One entry of the link map, with its file. Its position in the list is the `id` of its object.
#[derive(Clone)]
struct Loaded {
    entry: LinkMapEntry,
    object: Object,
    library: Option<Arc<Library>>,
    /// The path of a GPU library whose file was deleted or replaced.
    deleted: Option<String>,
}

pub struct Inspected {
    pub process: Process,
    pub setups: Vec<Setup>,
    /// What the shim would have written, as far as that can be told.
    pub log: Log,
}

pub fn inspect(space: &AddressSpace, mut start: Start, gaps: &mut Vec<String>) -> Inspected {
    let (entries, basis) = match space.link_map() {
        Ok(entries) => (entries, Basis::LinkMap),
        Err(why) => {
            gaps.push(format!("the names and the order of the libraries of pid {}: {why}", start.pid));
            (space.files_with_code(), Basis::Maps)
        }
    };
    let loaded = with_files(space, entries);
    // When the loader is run as a command, the kernel takes that for the program.
    if let Some(program) = loaded.first() {
        start.exe.clone_from(&program.object.path);
    }
    let objects: Vec<_> = loaded.iter().map(|library| library.object.clone()).collect();
    let mut load_list = Replay::new(space.root, &start, &objects, reader(loaded.clone()), basis).close();
    restore_requests(&mut load_list, &loaded);
    let deleted = loaded.iter().filter_map(|library| library.deleted.clone()).collect();
    load_list.process.live = Some(Live { armed: armed(space, &load_list, &loaded), deleted, ..Live::default() });
    let log = Log::new(start, likely_events(&load_list, &loaded));
    let (process, setups) = setup::finish(space.root, load_list);
    Inspected { process, setups, log }
}

fn with_files(space: &AddressSpace, entries: Vec<LinkMapEntry>) -> Vec<Loaded> {
    let loader = space.loader().map(Region::file);
    let mut loaded = Vec::new();
    for entry in entries {
        // The vDSO has no file.
        let Some(region) = space.region_at(entry.dynamic) else { continue };
        let library = space.library(region);
        let file = library.as_ref().map(|library| &library.file);
        let (dev, ino) = file.map_or(region.file(), |file| (file.device, file.inode));
        let id = loaded.len();
        let path = if id == PROGRAM || entry.name.is_empty() { &region.path } else { &entry.name };
        let role = match id {
            PROGRAM => Some(Role::Program),
            _ => (loader == Some(region.file())).then_some(Role::Loader),
        };
        let object =
            Object { id: id as u64, path: path.clone(), dev, ino, ns: entry.namespace, role, ..Object::default() };
        let is_gpu_library = file.is_some_and(|file| file.gpu.is_some());
        let deleted = (region.deleted && is_gpu_library).then(|| region.path.clone());
        loaded.push(Loaded { entry, object, library, deleted });
    }
    loaded
}

/// Gives the very files that are mapped, whatever is at their paths now.
fn reader(loaded: Vec<Loaded>) -> FindFile {
    Box::new(move |object, _| {
        let own = loaded.get(object.id as usize)?;
        if own.object.path == object.path { own.library.clone() } else { None }
    })
}

fn mapped_by<'a>(load_list: &LoadList, loaded: &'a [Loaded], load: LoadId) -> Option<&'a Loaded> {
    let id = load_list.linker.objects[load_list.object_mapped_by(load)?].tag?;
    loaded.get(id as usize)
}

/// With the name that was asked for, the model can say what led to the file, and which copies lost.
fn restore_requests(load_list: &mut LoadList, loaded: &[Loaded]) {
    let fresh = load_list.linker.with_nothing_loaded();
    for id in (0..load_list.process.loads.len()).map(LoadId) {
        let name = mapped_by(load_list, loaded, id).and_then(|library| library.entry.requested.as_deref());
        let load = &mut load_list.process.loads[id];
        if !load.is_at_run_time() {
            continue;
        }
        let Some(name) = name else { continue };
        let Some(found) = &mut load.found else { continue };
        name.clone_into(&mut load.requested);
        let request = Request::dlopen(name, PROGRAM);
        if name.contains('/') {
            found.via = Via::Path;
            continue;
        }
        let Some(predicted) = fresh.lookup(request).ok().filter(|it| it.path == found.path) else { continue };
        found.via = predicted.via;
        if found.file.gpu.is_some() {
            load.lost = fresh.copies(request).iter().filter(|copy| copy.path != found.path).map(Hit::found).collect();
        }
    }
}

/// The objects in the order of their loads, with a request ahead of each that the program must have opened.
fn likely_events(load_list: &LoadList, loaded: &[Loaded]) -> Vec<Event> {
    let mut events = Vec::from_iter(loaded.first().map(|program| Event::Object(program.object.clone())));
    for (id, load) in load_list.process.numbered_loads() {
        let Some(library) = mapped_by(load_list, loaded, id) else { continue };
        if load.is_at_run_time() {
            events.push(Event::Request(likely_request(id, load, &library.object)));
        }
        events.push(Event::Object(library.object.clone()));
    }
    events
}

fn likely_request(id: LoadId, load: &Load, object: &Object) -> shim_log::Request {
    // Its caller is not known, so a name that the program itself would not find has to give way to the path.
    let is_explained = load.found.as_ref().is_some_and(|found| found.via != Via::Unknown);
    let name = if is_explained { &load.requested } else { &object.path };
    let ns = (load.how == How::Dlmopen).then_some(object.ns);
    shim_log::Request { seq: id.0 as u64, name: Some(name.clone()), ns, ..shim_log::Request::default() }
}

fn armed(space: &AddressSpace, load_list: &LoadList, loaded: &[Loaded]) -> Fact<LoadId> {
    let process = &load_list.process;
    for driver in process.copies_of(Family::CudaDriver) {
        if driver.found.file.nature() == Some(Nature::Layer) {
            continue;
        }
        // Only the link map says where a library's variables are.
        let library = if process.basis == Basis::LinkMap { mapped_by(load_list, loaded, driver.id) } else { None };
        let values = nvidia::ARMING_SYMBOLS.iter().filter_map(|name| space.variable(&library?.entry, name));
        match values.max() {
            Some(0) => {}
            Some(_) => return Fact::Known(driver.id),
            None => return Fact::Unreadable(format!("its {} cannot be read", nvidia::HOOK_SYMBOL)),
        }
    }
    Fact::Absent
}
