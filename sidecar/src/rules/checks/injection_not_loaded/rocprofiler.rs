//! The way from ROCr to a tool of the ROCprofiler SDK. It leads through rocprofiler-register, which ROCr need not link
//! and which variables switch off. The tool is then loaded all the same, and records nothing.

use crate::catalogue::profilers::{
    ATTACH, ATTACH_VARIABLE, DISABLE_REGISTER, REGISTER, REGISTER_ENABLED, REGISTER_FORCE_LOAD, is_off,
};
use crate::catalogue::{Family, Vendor};
use crate::rules::common::process::each_program;
use crate::rules::{Change, Finding, Outcome};
use crate::snapshot::{How, LoadId, Process, Snapshot};

pub fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_program(snapshot, |process| {
        let finding =
            switched_off(process).or_else(|| not_linked(snapshot, process)).or_else(|| not_attachable(process));
        finding.map(|finding| finding.vendor(Vendor::Amd).into())
    })
}

fn switched_off(process: &Process) -> Option<Finding> {
    let runtime = process.copy_in_use(Family::Hsa)?;
    let start = process.starts.iter().flatten().find(|start| start.copy == runtime.id);
    let env = start.map_or(process.env_at(LoadId::END), |start| &start.env);
    let sdk = process.active_sdk();
    if sdk.is_none() && env.get("ROCP_TOOL_LIBRARIES").is_none_or(String::is_empty) {
        return None;
    }
    let is_preloaded = sdk.is_some_and(|sdk| process.ancestry(sdk.id).any(|load| load.how == How::Preload));
    let (name, value) = env.iter().find(|(name, value)| match name.as_str() {
        REGISTER_ENABLED => is_off(value),
        REGISTER_FORCE_LOAD => is_off(value) && !is_preloaded,
        DISABLE_REGISTER => *value == "1",
        _ => false,
    })?;
    let finding =
        Finding::error(format!("{name}={value} keeps the HSA runtime from the profiler, which records nothing"));
    Some(finding.fix(Change::unset(name)).variable(name))
}

fn not_linked(snapshot: &Snapshot, process: &Process) -> Option<Finding> {
    if process.runtime_registers != Some(false) {
        return None;
    }
    let runtime = process.copy_in_use(Family::Hsa)?;
    // A runtime that opened the SDK has reached it, in whatever way.
    if process.active_sdk()?.load.is_at_run_time() {
        return None;
    }
    let tool = snapshot.observer(Vendor::Amd);
    let finding = Finding::error(format!("this HSA runtime does not link {REGISTER}, so {tool} records nothing"))
        .mapping(&runtime, "")
        .evidence("that library is how the runtime reaches the SDK; Debian's and conda-forge's builds leave it out")
        .fix("run on the ROCr of AMD's own packages, from the profiler's release");
    Some(finding)
}

/// It is no fault until someone attaches, so only `inspect` mentions it.
fn not_attachable(process: &Process) -> Option<Finding> {
    let can_register = process.copy_in_use(Family::Hsa).is_some() && process.library_called(REGISTER).is_some();
    let has_a_way_in = process.library_called(ATTACH).is_some() || process.active_sdk().is_some();
    (process.live.is_some() && can_register && !has_a_way_in).then(|| {
        Finding::note(format!(
            "rocprofv3 --attach would record nothing: the process was started without {ATTACH_VARIABLE}=1"
        ))
        .fix(format!("start it with {ATTACH_VARIABLE}=1, which loads {ATTACH}.so"))
        .variable(ATTACH_VARIABLE)
    })
}
