//! Each process's loads in order, as a tree: a request, and below it the libraries that it needed.

use std::collections::HashSet;

use crate::catalogue::libraries::classify;
use crate::catalogue::{Family, Vendor};
use crate::rules::failure_reason;
use crate::snapshot::{Cause, Found, How, Load, LoadId, Process, ProcessId, Snapshot, Via};
use crate::sorting::Sort;
use crate::text::{base_name, join};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Detail {
    /// GPU libraries, and the loads that lead to them
    Gpu,
    All,
}

#[derive(Clone, Debug)]
pub struct Trace {
    pub process: String,
    pub steps: Vec<Step>,
    /// How many loads the view leaves out.
    pub left_out: usize,
}

#[derive(Clone, Debug)]
pub enum Step {
    Load(Box<Node>),
    /// Something that happened between two loads.
    Event(String),
}

#[derive(Clone, Debug)]
pub struct Node {
    /// As in `app: dlopen("libx.so")`, or the bare name of a dependency.
    pub request: String,
    pub name: String,
    /// The name in the link map, if this load mapped the file.
    pub path: Option<String>,
    /// Where each link on the way leads.
    pub links: Vec<String>,
    /// What it is and why it won, or why it failed.
    pub remarks: Vec<String>,
    /// What the debugger makes of it.
    pub mark: Option<String>,
    pub needs: Vec<Step>,
}

pub fn all(snapshot: &Snapshot, detail: Detail) -> Vec<Trace> {
    let ids = (0..snapshot.processes.len()).map(ProcessId);
    ids.filter_map(|id| since(snapshot, id, LoadId(0), detail)).collect()
}

/// The loads of one process from `first` on. `None` when the view has nothing to show of them.
pub fn since(snapshot: &Snapshot, id: ProcessId, first: LoadId, detail: Detail) -> Option<Trace> {
    let process = snapshot.process(id).filter(|process| detail == Detail::All || process.is_judged())?;
    let tree = Tree::new(snapshot, process, first, detail);
    let mut events = events(process, &tree.is_shown, first).into_iter().peekable();
    let mut steps = Vec::new();
    for &root in &tree.roots {
        while let Some((_, event)) = events.next_if(|(moment, _)| *moment <= root) {
            steps.push(Step::Event(event));
        }
        steps.push(tree.node(root, 0));
    }
    steps.extend(events.map(|(_, event)| Step::Event(event)));
    let left_out = tree.is_shown.iter().skip(first.0).filter(|is_shown| !**is_shown).count();
    (!steps.is_empty()).then(|| Trace { process: process.label(), steps, left_out })
}

/// Deeper needs are listed at this level, so that a long chain neither leaves the screen nor the stack.
const DEEPEST: usize = 6;

struct Tree<'a> {
    snapshot: &'a Snapshot,
    process: &'a Process,
    is_shown: Vec<bool>,
    roots: Vec<LoadId>,
    children: Vec<Vec<LoadId>>,
}

impl<'a> Tree<'a> {
    fn new(snapshot: &'a Snapshot, process: &'a Process, first: LoadId, detail: Detail) -> Self {
        let parent_of = |id: LoadId| {
            let load = &process.loads[id];
            load.caller_load.filter(|caller| load.how == How::Needed && (first..id).contains(caller))
        };
        let mut failed = HashSet::new();
        let is_news = |(id, load)| detail == Detail::All || is_gpu_news(id, load, &mut failed);
        let mut is_shown: Vec<_> = process.numbered_loads().map(is_news).collect();
        for (id, _) in process.numbered_loads().rev() {
            if let Some(parent) = parent_of(id) {
                is_shown[parent.0] |= is_shown[id.0];
            }
        }
        let mut roots = Vec::new();
        let mut children = vec![Vec::new(); process.loads.len()];
        let mut places = vec![(0, None); process.loads.len()];
        for id in (first.0..process.loads.len()).map(LoadId).filter(|id| is_shown[id.0]) {
            places[id.0] = match parent_of(id) {
                Some(parent) if places[parent.0].0 >= DEEPEST => places[parent.0],
                Some(parent) => (places[parent.0].0 + 1, Some(parent)),
                None => (0, None),
            };
            places[id.0].1.map_or(&mut roots, |parent| &mut children[parent.0]).push(id);
        }
        Self { snapshot, process, is_shown, roots, children }
    }

    fn node(&self, id: LoadId, depth: usize) -> Step {
        let load = &self.process.loads[id];
        let mapped = if load.mapping == Some(id) { load.found.as_ref() } else { None };
        Step::Load(Box::new(Node {
            request: request(load, depth),
            name: load.name().to_owned(),
            path: mapped.map(|found| found.path.clone()),
            links: mapped.map(|found| links(load, found)).unwrap_or_default(),
            remarks: remarks(load),
            mark: mapped.and_then(|found| self.mark(id, found)),
            needs: self.children[id.0].iter().map(|child| self.node(*child, depth + 1)).collect(),
        }))
    }

    fn mark(&self, id: LoadId, found: &Found) -> Option<String> {
        let family = found.file.family().filter(|family| *family == family.vendor().runtime())?;
        if self.snapshot.is_profiled() || found.file.is_stub() {
            return None;
        }
        let is_first = self.process.copies_of(family).next().is_some_and(|first| first.id == id);
        Some(match (family.vendor(), is_first) {
            (Vendor::Nvidia, true) => "cuda-gdb hooks this copy".to_owned(),
            (Vendor::Nvidia, false) => "cuda-gdb never hooks this copy".to_owned(),
            (Vendor::Amd, _) => format!("rocgdb sees the name {}", base_name(&found.path)),
        })
    }
}

/// PyTorch asks dozens of times for what it has, or for what it has failed to get before. That says nothing new.
fn is_gpu_news<'a>(id: LoadId, load: &'a Load, failed: &mut HashSet<&'a str>) -> bool {
    if load.vendor().is_none() && classify(load.name()).library().is_none() {
        return false;
    }
    match &load.found {
        Some(found) => load.mapping == Some(id) || (load.is_at_run_time() && base_name(&found.path) != load.name()),
        None => !load.has_flag(libc::RTLD_NOLOAD) && failed.insert(load.name()),
    }
}

/// "_ctypes" of "/lib/_ctypes.cpython-312-x86_64-linux-gnu.so".
fn short_caller(path: &str) -> &str {
    let name = base_name(path);
    name.split_once(".cpython-").map_or(name, |(module, _)| module)
}

fn request(load: &Load, depth: usize) -> String {
    let name = &load.requested;
    let caller = load.caller.as_deref().map_or("the process", short_caller);
    match load.how {
        How::Needed if depth > 0 => name.clone(),
        How::Needed => format!("{caller} needs {name}"),
        How::Preload => format!("LD_PRELOAD has {name}"),
        _ if load.unwitnessed => format!("has {name}"),
        How::Dlopen => format!("{caller}: dlopen {name}"),
        How::Dlmopen => format!("{caller}: dlmopen {name}"),
    }
}

/// A recording that does not hold the links still has their end.
fn links(load: &Load, found: &Found) -> Vec<String> {
    let real_path = &found.file.real_path;
    if !load.links.is_empty() {
        load.links.clone()
    } else if base_name(real_path) == base_name(&found.path) {
        Vec::new()
    } else if *real_path == join(crate::text::dir_name(&found.path), base_name(real_path)) {
        vec![base_name(real_path).to_owned()]
    } else {
        vec![real_path.clone()]
    }
}

fn remarks(load: &Load) -> Vec<String> {
    let mut remarks = Vec::new();
    remarks.extend(load.stack.as_ref().and_then(|stack| stack.place()).map(|place| format!("at {place}")));
    remarks.extend(load.redirected.as_ref().map(|name| format!("--fix made it {name}")));
    match (&load.found, &load.failure) {
        (Some(found), _) => remarks.extend(success(load, found)),
        (None, Some(failure)) => {
            let is_plain = failure.cause == Cause::Absent && failure.chain.is_empty();
            remarks
                .push(format!("failed: {}", if is_plain { "not found".to_owned() } else { failure_reason(failure) }));
            if failure.cause.is_not_found() && !failure.searched.is_empty() {
                remarks.push(format!("looked in {}", places(&failure.searched)));
            }
        }
        (None, None) if load.ok.is_none() => remarks.push("its outcome was not seen".to_owned()),
        (None, None) => remarks.push("not loaded, and RTLD_NOLOAD loads nothing".to_owned()),
    }
    if load.repeats > 0 {
        remarks.push(format!("{} times", load.repeats.saturating_add(1)));
    }
    if load.closed && load.unloaded_after.is_none() {
        remarks.push("closed later, but stayed".to_owned());
    }
    remarks
}

fn success(load: &Load, found: &Found) -> Vec<String> {
    if let Via::AlreadyLoaded { name } = &found.via {
        return vec![if *name == load.name() { "already loaded".to_owned() } else { found.via.to_string() }];
    }
    let mut remarks = Vec::new();
    if let Some(title) = found.file.title() {
        remarks.push(found.file.version().map_or(title.to_owned(), |version| format!("{title} {version}")));
    }
    remarks.push(match &found.via {
        Via::Path => "by its path".to_owned(),
        Via::Rpath { of, .. } | Via::Runpath { of, .. } if load.caller.as_ref() != Some(of) => {
            format!("by {} of {}", found.via.kind(), base_name(of))
        }
        via => format!("by {}", via.kind()),
    });
    if found.via != Via::Path {
        remarks.extend(load.lost.iter().map(|copy| format!("ahead of {}", copy.path)));
    }
    remarks
}

/// "LD_LIBRARY_PATH /a /b, ld.so.cache, default directories".
fn places(searched: &[Via]) -> String {
    let mut lists = Vec::new();
    for list in searched.chunk_by(|one, next| one.kind() == next.kind()) {
        let mut text = list[0].kind().to_owned();
        for place in list {
            match place {
                Via::LibraryPath { entry }
                | Via::Rpath { entry, .. }
                | Via::Runpath { entry, .. }
                | Via::PathFile { entry, .. } => text += &format!(" {entry}"),
                _ => {}
            }
        }
        lists.push(text.replace("default folder", "default directories"));
    }
    lists.join(", ")
}

/// Each comes just before the load that its moment names.
fn events(process: &Process, is_shown: &[bool], first: LoadId) -> Vec<(LoadId, String)> {
    let mut events = Vec::new();
    for (copy, moment) in process.started_copies() {
        let Some(found) = process.load(copy).and_then(|load| load.found.as_ref()) else { continue };
        let call = if found.file.family() == Some(Family::Hsa) { "hsa_init" } else { "cuInit" };
        events.push((moment, format!("{call} starts {}", found.path)));
    }
    for mapping in process.mappings().filter(|mapping| is_shown[mapping.id.0]) {
        let event = format!("{} is closed and unloaded", base_name(&mapping.found.path));
        events.extend(mapping.load.unloaded_after.map(|moment| (moment, event)));
    }
    events.retain(|(moment, _)| *moment >= first);
    events.order_by(|(moment, _)| *moment);
    events
}
