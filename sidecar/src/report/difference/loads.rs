//! Pairs the loads of two runs, and keeps the pairs that differ.

use super::{Difference, cause, masked, subjects};
use crate::catalogue::Family;
use crate::rules::failure_reason;
use crate::snapshot::{Found, How, Load, LoadId, Process, Snapshot};
use crate::text::base_name;

/// What a library is known by in both runs, whose paths may have nothing in common.
#[derive(Clone, Copy, PartialEq)]
enum Library<'a> {
    Gpu(Family),
    Named(&'a str),
}

#[derive(Clone, Copy)]
pub struct ComparedLoad<'a> {
    library: Library<'a>,
    /// How many copies of the library came before this one.
    copy: usize,
    pub process: &'a Process,
    pub id: LoadId,
    pub load: &'a Load,
}

impl ComparedLoad<'_> {
    fn is_gpu_library(&self) -> bool {
        matches!(self.library, Library::Gpu(_))
    }

    fn counterpart_in<'a>(&self, others: &'a [ComparedLoad<'a>]) -> Option<&'a ComparedLoad<'a>> {
        others.iter().find(|other| other.library == self.library && other.copy == self.copy)
    }

    fn title(&self) -> String {
        let library = match self.library {
            Library::Gpu(family) => family.title(),
            Library::Named(name) => name,
        };
        if self.copy == 0 { library.to_owned() } else { format!("{library}, copy {}", self.copy + 1) }
    }
}

pub fn differences(good: &Snapshot, bad: &Snapshot) -> Vec<Difference> {
    let good_entries = entries(good);
    let bad_entries = entries(bad);
    let mut differences = Vec::new();
    for bad in &bad_entries {
        let good = bad.counterpart_in(&good_entries);
        let matters = match good {
            Some(good) => outcomes_differ(good, bad),
            None => bad.load.how == How::Preload || bad.is_gpu_library(),
        };
        if matters {
            differences.push(difference(bad, good, Some(bad)));
        }
    }
    for good in good_entries.iter().filter(|good| good.counterpart_in(&bad_entries).is_none()) {
        if good.load.how == How::Preload || (good.is_gpu_library() && good.load.found.is_some()) {
            differences.push(difference(good, Some(good), None));
        }
    }
    differences
}

fn entries(run: &Snapshot) -> Vec<ComparedLoad<'_>> {
    let mut entries = Vec::new();
    for process in subjects(run) {
        let mut own = entries_of(process);
        own.retain(|entry| entry.counterpart_in(&entries).is_none());
        entries.extend(own);
    }
    entries
}

/// What was mapped, and the last failure for each library that never was.
fn entries_of(process: &Process) -> Vec<ComparedLoad<'_>> {
    let mut entries: Vec<ComparedLoad> = Vec::new();
    for (id, load) in process.numbered_loads() {
        if load.mapping != Some(id) && load.failure.is_none() {
            continue;
        }
        let library = load.family().map_or(Library::Named(base_name(&load.requested)), Library::Gpu);
        entries.retain(|earlier| earlier.library != library || earlier.load.found.is_some());
        let copy = entries.iter().filter(|earlier| earlier.library == library).count();
        if copy == 0 || load.found.is_some() {
            entries.push(ComparedLoad { library, copy, process, id, load });
        }
    }
    entries
}

fn outcomes_differ(good: &ComparedLoad, bad: &ComparedLoad) -> bool {
    match (&good.load.found, &bad.load.found) {
        (Some(one), Some(other)) if good.is_gpu_library() => gpu_libraries_differ(one, other),
        (Some(one), Some(other)) => {
            // Two machines' own system libraries always differ.
            let are_both_the_systems = one.via.is_the_systems() && other.via.is_the_systems();
            !(one.file.is_same_build(&other.file) || is_same_place(one, other) || are_both_the_systems)
        }
        (one, other) => one.is_some() != other.is_some(),
    }
}

/// The name counts too, since a debugger may go by it.
fn gpu_libraries_differ(one: &Found, other: &Found) -> bool {
    let is_same = one.file.is_same_build(&other.file) || (one.file.build_id.is_none() && is_same_place(one, other));
    !is_same || base_name(&one.path) != base_name(&other.path)
}

fn is_same_place(one: &Found, other: &Found) -> bool {
    masked(&one.file.real_path) == masked(&other.file.real_path)
}

fn difference(either: &ComparedLoad, good: Option<&ComparedLoad>, bad: Option<&ComparedLoad>) -> Difference {
    Difference {
        kind: "load",
        what: either.title(),
        good: outcome(good),
        bad: outcome(bad),
        cause: Some(cause::of(good, bad)),
        is_gpu_library: either.is_gpu_library(),
    }
}

fn outcome(entry: Option<&ComparedLoad>) -> String {
    let Some(ComparedLoad { load, .. }) = entry else { return "not asked for".to_owned() };
    let Some(found) = &load.found else {
        return format!("failed: {}", load.failure.as_deref().map(failure_reason).unwrap_or_default());
    };
    let version = found.file.version().map(|version| format!(", version {version}")).unwrap_or_default();
    format!("{}{version}, found by {}", found.path, found.via)
}
