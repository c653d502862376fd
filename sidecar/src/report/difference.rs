//! What differs between a good run and a bad one, and matters.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::rules::{Judged, Judgement, failure_reason};
use crate::snapshot::{Env, Found, How, Load, LoadId, Process, Snapshot, Via};
use crate::text::base_name;
use crate::vendors::{Family, Vendor};

const TEMPORARY_DIRS: [&str; 3] = ["/var/tmp/", "/tmp/", "/dev/shm/"];
/// They differ between any two jobs, or show in the loads where they matter.
const IDLE_VARIABLES: [&str; 8] = ["PATH", "LD_PRELOAD", "RANK", "WORLD_SIZE", "OMPI_", "PMI", "SLURM_", "TMPDIR"];

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Difference {
    /// `load`, `variable`, `debugger` or `machine`.
    pub kind: &'static str,
    pub what: String,
    pub good: String,
    pub bad: String,
    /// For a load: why it differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    #[serde(skip)]
    pub is_gpu_library: bool,
}

/// The loads that differ, in the bad run's order, then the settings.
pub fn all(good: &Snapshot, bad: &Snapshot) -> Vec<Difference> {
    let mut differences = loads(good, bad);
    let (good_env, bad_env) = (env_of(good), env_of(bad));
    let names: BTreeSet<_> = good_env.keys().chain(bad_env.keys()).collect();
    for name in names.into_iter().filter(|name| !IDLE_VARIABLES.iter().any(|idle| name.starts_with(idle))) {
        differences.extend(setting("variable", name, good_env.get(name).cloned(), bad_env.get(name).cloned()));
    }
    for vendor in Vendor::ALL.into_iter().filter(|vendor| good.uses(*vendor) && bad.uses(*vendor)) {
        let debugger = |run: &Snapshot| {
            run.debugger(vendor).map(|it| format!("{} ({})", it.path, it.version.as_deref().unwrap_or("any version")))
        };
        differences.extend(setting("debugger", vendor.debugger(), debugger(good), debugger(bad)));
    }
    if let (Some(good), Some(bad)) = (&good.host, &bad.host) {
        let facts = [
            ("kernel", &good.kernel_release, &bad.kernel_release),
            ("NVIDIA kernel module", &good.nvidia.kernel_module, &bad.nvidia.kernel_module),
            ("AMD's amdgpu driver", &good.amd.vendor_driver, &bad.amd.vendor_driver),
        ];
        differences.extend(
            facts
                .iter()
                .filter_map(|(what, good, bad)| setting("machine", what, good.known().cloned(), bad.known().cloned())),
        );
    }
    differences
}

/// A fault that the good run has too does not explain the bad one. Gives a sentence on each.
pub fn set_shared_findings_aside(bad: &mut Judgement, good: &Judgement) -> Vec<String> {
    let is_shared = |new: &mut Judged| good.findings.iter().any(|old| is_same_fault(old, new));
    let shared = bad.findings.extract_if(.., is_shared);
    shared.map(|it| format!("both runs have {}[{}]", it.finding.severity.name(), it.code)).collect()
}

fn is_same_fault(old: &Judged, new: &Judged) -> bool {
    let files = |judged: &Judged| judged.finding.paths().map(masked).collect::<Vec<_>>();
    let has_same_files = new.finding.paths().next().is_some() && files(old) == files(new);
    (old.code, old.finding.severity) == (new.code, new.finding.severity)
        && (has_same_files || masked(&old.finding.summary) == masked(&new.finding.summary))
}

fn setting(kind: &'static str, what: &str, good: Option<String>, bad: Option<String>) -> Option<Difference> {
    let differs = good.as_deref().map(masked) != bad.as_deref().map(masked);
    let shown = |value: Option<String>| {
        value.map_or("none".to_owned(), |it| if it.is_empty() { "empty".to_owned() } else { it })
    };
    differs.then(|| Difference {
        kind,
        what: what.to_owned(),
        good: shown(good),
        bad: shown(bad),
        cause: None,
        is_gpu_library: false,
    })
}

/// Hides the name that follows a temporary folder, which is seldom the same twice.
fn masked(text: &str) -> String {
    TEMPORARY_DIRS.iter().fold(text.to_owned(), |text, dir| {
        let mut pieces = text.split(dir);
        let head = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(head, |all, piece| all + dir + piece.trim_start_matches(|c| !"/: ".contains(c)))
    })
}

/// A launcher's own processes are beside the point.
fn subjects(run: &Snapshot) -> Vec<&Process> {
    let users: Vec<_> = run.programs().filter(|process| process.asks_for_gpu()).collect();
    if users.is_empty() { run.programs().collect() } else { users }
}

fn env_of(run: &Snapshot) -> Env {
    let of_runtime = run.setups.first().map(|setup| &setup.env);
    of_runtime.or(subjects(run).last().map(|process| &process.env)).cloned().unwrap_or_default()
}

/// A load, with what it is known by in both runs: its library, and how many copies of that came before.
#[derive(Clone, Copy)]
struct Entry<'a> {
    library: Result<Family, &'a str>,
    copy: usize,
    process: &'a Process,
    index: LoadId,
    load: &'a Load,
}

impl Entry<'_> {
    fn is_counterpart(&self, other: &Self) -> bool {
        (self.library, self.copy) == (other.library, other.copy)
    }

    /// The preload that brought it, directly or not.
    fn preload(&self) -> Option<&Load> {
        self.process.ancestry(self.index).find(|load| load.how == How::Preload)
    }
}

/// What was mapped, and the last failure for each library that never was.
fn entries(run: &Snapshot) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry> = Vec::new();
    for process in subjects(run) {
        let mut own: Vec<Entry> = Vec::new();
        for (index, load) in process.numbered_loads().filter(|(at, it)| it.mapping == Some(*at) || it.failure.is_some())
        {
            let library = load.family().ok_or(base_name(&load.requested));
            own.retain(|earlier| earlier.library != library || earlier.load.found.is_some());
            let copy = own.iter().filter(|earlier| earlier.library == library).count();
            own.extend((copy == 0 || load.found.is_some()).then_some(Entry { library, copy, process, index, load }));
        }
        own.retain(|new| !entries.iter().any(|known| known.is_counterpart(new)));
        entries.extend(own);
    }
    entries
}

fn loads(good: &Snapshot, bad: &Snapshot) -> Vec<Difference> {
    let (good, bad) = (entries(good), entries(bad));
    let paired = bad.iter().map(|entry| (good.iter().find(|other| other.is_counterpart(entry)), Some(entry)));
    let only_good =
        good.iter().filter(|entry| !bad.iter().any(|other| other.is_counterpart(entry))).map(|it| (Some(it), None));
    let difference = |(good, bad): (Option<&Entry>, Option<&Entry>)| {
        let entry = bad.or(good).filter(|_| matters(good, bad))?;
        let library = entry.library.map_or_else(str::to_owned, |family| family.title().to_owned());
        let what = if entry.copy == 0 { library } else { format!("{library}, copy {}", entry.copy + 1) };
        Some(Difference {
            kind: "load",
            what,
            good: outcome(good),
            bad: outcome(bad),
            cause: Some(cause(good, bad)),
            is_gpu_library: entry.library.is_ok(),
        })
    };
    paired.chain(only_good).filter_map(difference).collect()
}

fn matters(good: Option<&Entry>, bad: Option<&Entry>) -> bool {
    let is_gpu = good.or(bad).is_some_and(|entry| entry.library.is_ok());
    let is_systems = |found: &Found| matches!(found.via, Via::Cache { .. } | Via::DefaultDir { .. } | Via::Interpreter);
    let is_same_place = |one: &Found, other: &Found| masked(&one.file.real_path) == masked(&other.file.real_path);
    match (good.map(|entry| &entry.load.found), bad.map(|entry| &entry.load.found)) {
        (Some(Some(one)), Some(Some(other))) if is_gpu => {
            let is_same =
                one.file.is_same_build(&other.file) || (one.file.build_id.is_none() && is_same_place(one, other));
            !is_same || base_name(&one.path) != base_name(&other.path)
        }
        // Two machines' own system libraries always differ.
        (Some(Some(one)), Some(Some(other))) => {
            !(one.file.is_same_build(&other.file)
                || is_same_place(one, other)
                || (is_systems(one) && is_systems(other)))
        }
        (Some(one), Some(other)) => one.is_some() != other.is_some(),
        _ => good
            .or(bad)
            .is_some_and(|it| it.load.how == How::Preload || (is_gpu && (it.load.found.is_some() || bad.is_some()))),
    }
}

fn outcome(entry: Option<&Entry>) -> String {
    let Some(Entry { load, .. }) = entry else { return "not asked for".to_owned() };
    match (&load.found, &load.failure) {
        (Some(found), _) => {
            let build = found.file.version().map(|version| format!(", version {version}")).unwrap_or_default();
            format!("{}{build}, found by {}", found.path, found.via)
        }
        (None, failure) => format!("failed: {}", failure.as_deref().map(failure_reason).unwrap_or_default()),
    }
}

fn cause(good: Option<&Entry>, bad: Option<&Entry>) -> String {
    let preload = |entry: Option<&Entry>| entry?.preload().map(|load| load.requested.clone());
    match (preload(good), preload(bad)) {
        (good, Some(name)) if good.as_ref() != Some(&name) => {
            return format!("LD_PRELOAD has {name} only in the bad run");
        }
        (Some(name), None) => return format!("LD_PRELOAD has {name} only in the good run"),
        _ => {}
    }
    let caller = |entry: &Entry| entry.load.caller.clone().unwrap_or(entry.process.exe.clone());
    let (good, bad) = match (good, bad) {
        (Some(good), Some(bad)) => (good, bad),
        (_, Some(only)) => return format!("{} asks for \"{}\" only in the bad run", caller(only), only.load.requested),
        (only, None) => return format!("{} asks for it only in the good run", only.map(caller).unwrap_or_default()),
    };
    let library_path = |entry: &Entry| entry.process.env.get("LD_LIBRARY_PATH").cloned().unwrap_or_default();
    let has_entry = |entry: &Entry, wanted: &str| library_path(entry).split([':', ';']).any(|own| own == wanted);
    let via = |entry: &Entry| match (&entry.load.found, &entry.load.failure) {
        (Some(found), _) => Some(found.via.clone()),
        (None, failure) => failure.as_ref()?.cause.provider().map(|provider| provider.found.via.clone()),
    };
    let is_by_variable = |entry: &Entry| matches!(via(entry), Some(Via::LibraryPath { .. }));
    match (via(good), via(bad)) {
        _ if masked(&good.load.requested) != masked(&bad.load.requested) && bad.load.is_at_run_time() => {
            format!(
                "the request: {} asks for \"{}\" and not \"{}\"",
                caller(bad),
                bad.load.requested,
                good.load.requested
            )
        }
        (_, Some(Via::LibraryPath { entry })) if !has_entry(good, &entry) => {
            format!("LD_LIBRARY_PATH has {entry} only in the bad run")
        }
        (Some(Via::LibraryPath { entry }), _) if !has_entry(bad, &entry) => {
            format!("LD_LIBRARY_PATH has {entry} only in the good run")
        }
        _ if library_path(good) != library_path(bad)
            && (is_by_variable(good) || is_by_variable(bad) || bad.load.found.is_none()) =>
        {
            "LD_LIBRARY_PATH has other entries, or another order".to_owned()
        }
        (Some(one), Some(other)) if one != other => format!("the search: {other} wins in the bad run"),
        _ => format!(
            "the file: {} is changed or gone",
            good.load.found.as_ref().map_or(&good.load.requested, |found| &found.path)
        ),
    }
}
