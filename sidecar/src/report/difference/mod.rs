//! What differs between a good run and a bad one, and matters.

mod cause;
mod loads;

use std::collections::BTreeSet;

use serde::Serialize;

use crate::catalogue::Vendor;
use crate::rules::{Judged, Judgement};
use crate::snapshot::{Env, Host, Process, Snapshot};

const TEMPORARY_DIRS: [&str; 3] = ["/var/tmp/", "/tmp/", "/dev/shm/"];
/// They differ between any two jobs, or show in the loads where they matter.
const IDLE_VARIABLES: [&str; 8] = ["PATH", "LD_PRELOAD", "RANK", "WORLD_SIZE", "OMPI_", "PMI", "SLURM_", "TMPDIR"];

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
    let mut differences = loads::differences(good, bad);
    differences.extend(variables(&env_of(good), &env_of(bad)));
    for vendor in Vendor::ALL.into_iter().filter(|vendor| good.uses(*vendor) && bad.uses(*vendor)) {
        differences.extend(setting("debugger", vendor.debugger(), debugger(good, vendor), debugger(bad, vendor)));
    }
    if let (Some(good), Some(bad)) = (&good.host, &bad.host) {
        differences.extend(machines(good, bad));
    }
    differences
}

fn variables(good: &Env, bad: &Env) -> Vec<Difference> {
    let mut differences = Vec::new();
    for name in BTreeSet::from_iter(good.keys().chain(bad.keys())) {
        if !IDLE_VARIABLES.iter().any(|idle| name.starts_with(idle)) {
            differences.extend(setting("variable", name, good.get(name).cloned(), bad.get(name).cloned()));
        }
    }
    differences
}

fn debugger(run: &Snapshot, vendor: Vendor) -> Option<String> {
    let debugger = run.debugger(vendor)?;
    Some(format!("{} ({})", debugger.path, debugger.version.as_deref().unwrap_or("any version")))
}

fn machines(good: &Host, bad: &Host) -> Vec<Difference> {
    let mut differences = Vec::new();
    for (what, good, bad) in [
        ("kernel", &good.kernel_release, &bad.kernel_release),
        ("NVIDIA kernel module", &good.nvidia.kernel_module, &bad.nvidia.kernel_module),
        ("AMD's amdgpu driver", &good.amd.vendor_driver, &bad.amd.vendor_driver),
    ] {
        differences.extend(setting("machine", what, good.known().cloned(), bad.known().cloned()));
    }
    differences
}

/// A fault that the good run has too does not explain the bad one. Gives a sentence on each.
pub fn set_shared_findings_aside(
    good: (&Snapshot, &Judgement),
    bad_run: &Snapshot,
    bad: &mut Judgement,
) -> Vec<String> {
    let key = |run, judged: &Judged| (judged.identity(run).with_paths(masked), judged.finding.severity);
    let known: Vec<_> = good.1.findings.iter().map(|judged| key(good.0, judged)).collect();
    let is_shared = |judged: &mut Judged| known.contains(&key(bad_run, judged));
    let shared = bad.findings.extract_if(.., is_shared);
    shared.map(|it| format!("both runs have {}[{}]", it.finding.severity.name(), it.code)).collect()
}

fn setting(kind: &'static str, what: &str, good: Option<String>, bad: Option<String>) -> Option<Difference> {
    if good.as_deref().map(masked) == bad.as_deref().map(masked) {
        return None;
    }
    let what = what.to_owned();
    Some(Difference { kind, what, good: shown(good), bad: shown(bad), cause: None, is_gpu_library: false })
}

fn shown(value: Option<String>) -> String {
    match value {
        None => "none".to_owned(),
        Some(text) if text.is_empty() => "empty".to_owned(),
        Some(text) => text,
    }
}

/// Hides the name that follows a temporary directory, which is seldom the same twice.
fn masked(text: &str) -> String {
    let mut text = text.to_owned();
    for dir in TEMPORARY_DIRS {
        let mut pieces: Vec<_> = text.split(dir).collect();
        for after_dir in &mut pieces[1..] {
            *after_dir = after_dir.trim_start_matches(|c| !"/: ".contains(c));
        }
        text = pieces.join(dir);
    }
    text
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
