//! How far a debugger got, and whose fault it is that it got no further.

use serde::Serialize;

use super::checks::Code;
use super::finding::{Layer, Severity};
use super::judgement::{Judged, Judgement};
use crate::catalogue::messages::{NO_AGENTS, RUNTIME_LOADED, SOURCE_ASKED_FOR, SOURCE_READ, UNSUPPORTED_AGENT};
use crate::catalogue::stages::Stage;
use crate::catalogue::{Family, Vendor, amd, nvidia};
use crate::snapshot::{AmdGpu, Load, Probe, Process, Snapshot, Transcript};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Blame {
    /// This machine cannot debug any program: its debugger, driver, devices or settings are at fault.
    Machine,
    /// The program hides the GPU from a debugger, or fails by itself.
    Program,
    /// No cause was found.
    Unknown,
}

pub fn stage_in(transcript: &Transcript) -> Option<Stage> {
    let proven = transcript.proven_stage();
    let has_source = transcript.has(SOURCE_ASKED_FOR) && transcript.has_after_all(SOURCE_READ, SOURCE_ASKED_FOR);
    if proven == Some(Stage::StoppedInKernel) && has_source { Some(Stage::SourceListed) } else { proven }
}

/// From the log and the trace together.
pub fn stage_of_probe(snapshot: &Snapshot) -> Option<Stage> {
    let probe = snapshot.probe.as_ref().filter(|probe| probe.debugger.is_some())?;
    let transcript = snapshot.transcripts.first()?;
    let attached = (!snapshot.processes.is_empty()).then_some(Stage::Attached);
    let beyond = match probe.vendor {
        Vendor::Amd => stage_of_rocgdb(snapshot, probe, transcript),
        Vendor::Nvidia => {
            let hooked = snapshot.programs().any(asks_for_back_end).then_some(Stage::DriverHooked);
            hooked.max(stage_in(transcript)).max(probe.has_seen_code.then_some(Stage::DeviceSeen))
        }
    };
    attached.max(beyond)
}

/// dbgapi lists every GPU of the machine from the moment that it attaches, whether or not it ever notices the runtime,
/// and whatever the masks say. So its GPUs count only after its event for the runtime, and only if the program is left
/// with one that can be debugged. Upstream gdb has no `info agents`, so an empty list counts and a full one does not.
fn stage_of_rocgdb(snapshot: &Snapshot, probe: &Probe, transcript: &Transcript) -> Option<Stage> {
    if !transcript.has(RUNTIME_LOADED) {
        return stage_in(transcript).min(Some(Stage::Attached));
    }
    let has_gpu = probe.has_seen_code || !transcript.has(NO_AGENTS);
    Some(match has_gpu && is_debuggable_gpu_left(snapshot, transcript) {
        false => Stage::DriverHooked,
        true if probe.has_seen_code => Stage::CodeSeen,
        true => Stage::DeviceSeen,
    })
}

fn is_debuggable_gpu_left(snapshot: &Snapshot, transcript: &Transcript) -> bool {
    let supports_all = !transcript.has(UNSUPPORTED_AGENT);
    let Some(host) = snapshot.host.as_ref().filter(|host| !host.amd_gpus_in_reach().is_empty()) else {
        return supports_all;
    };
    let is_supported = |gpu: &AmdGpu| {
        let by_target = || snapshot.dbgapi()?.supports(&gpu.target_name()?);
        supports_all || (!host.lacks_capability(gpu, amd::CAPABILITY_TRAP_DEBUG) && by_target() == Some(true))
    };
    let mut left = snapshot.setups_of(Vendor::Amd).flat_map(|it| host.amd_gpus_left(it, snapshot.process_of(it)));
    left.any(is_supported)
}

/// The driver does so only once a debugger has hooked it.
fn asks_for_back_end(process: &Process) -> bool {
    let caller = |load: &Load| process.load(load.caller_load?)?.family();
    process.loads.iter().any(|load| load.requested == nvidia::BACKEND_NAME && caller(load) == Some(Family::CudaDriver))
}

pub fn reached_gpu(snapshot: &Snapshot) -> bool {
    snapshot.probe.as_ref().is_some_and(|probe| stage_of_probe(snapshot) >= Some(probe.vendor.facts().goal))
}

/// `None` when the probe got there, or there was no probe.
pub fn why_gpu_not_seen(snapshot: &Snapshot) -> Option<String> {
    let probe = snapshot.probe.as_ref()?;
    let name = probe.vendor.debugger();
    if !reached_gpu(snapshot) {
        return Some(what_happened(snapshot, probe));
    }
    if let Some(failure) = &probe.program_failure {
        return Some(format!("{name} saw the GPU, but the program {failure} before a kernel of its own was loaded"));
    }
    let kernel = &probe.kernel.as_ref().filter(|search| !search.breakpoint.is_in_kernel())?.name;
    Some(match probe.timed_out_after {
        Some(seconds) => format!("{name} had not seen {kernel} after {seconds} s; --timeout allows more"),
        None => format!("{name} never saw {kernel}"),
    })
}

fn what_happened(snapshot: &Snapshot, probe: &Probe) -> String {
    let name = probe.vendor.debugger();
    let other = Vendor::ALL.into_iter().find(|vendor| snapshot.uses(*vendor) && !snapshot.uses(probe.vendor));
    if probe.debugger.is_none() {
        let is_vendor_known = snapshot.programs().any(Process::asks_for_gpu);
        let missing = if is_vendor_known { other.unwrap_or(probe.vendor).debugger() } else { "rocgdb or cuda-gdb" };
        return format!("no {missing} was found, so the program ran alone; name one with --debugger");
    }
    if let Some(other) = other {
        let vendor = other.name();
        return format!("the program uses {vendor}, and {name} was asked; name {} with --debugger", other.debugger());
    }
    if let Some(seconds) = probe.timed_out_after {
        return format!("{name} had not reached the GPU after {seconds} s; --timeout allows more");
    }
    let runtime = probe.vendor.runtime();
    let has_runtime = snapshot.programs().any(|process| process.copies_of(runtime).next().is_some());
    match (stage_of_probe(snapshot), probe.vendor) {
        (None, _) => format!("{name} did not start"),
        (Some(Stage::Started), _) => format!("{name} could not run the program"),
        _ if !has_runtime => format!("the program ended without loading the {}", runtime.title()),
        (Some(Stage::Attached), Vendor::Amd) => format!("{name} never saw the HSA runtime start"),
        (_, Vendor::Amd) => format!("{name} saw the HSA runtime start, and no GPU of the program's that it can debug"),
        (Some(Stage::DeviceSeen), _) => "the program stopped before it launched a kernel".to_owned(),
        _ => format!("the program ended, and {name} had not seen it use a GPU"),
    }
}

/// `None` when the probe passed.
pub fn blame(snapshot: &Snapshot, judgement: &Judgement) -> Option<Blame> {
    let cause = judgement.findings.first().filter(|judged| judged.finding.severity == Severity::Error);
    match cause {
        Some(cause) if is_of_machine(snapshot, cause) => Some(Blame::Machine),
        Some(_) => Some(Blame::Program),
        None if why_gpu_not_seen(snapshot).is_none() => None,
        None if reached_gpu(snapshot) && snapshot.probe.as_ref()?.program_failure.is_some() => Some(Blame::Program),
        None if snapshot.probe.as_ref()?.debugger.is_none() => Some(Blame::Machine),
        None => Some(Blame::Unknown),
    }
}

/// A stub or a failed load is the machine's when it has no real driver for any program.
fn is_of_machine(snapshot: &Snapshot, cause: &Judged) -> bool {
    let is_about_driver = |load: &Load| load.family().is_some_and(|it| it == it.vendor().runtime());
    let process = cause.finding.process.and_then(|index| snapshot.process(index));
    let mut shown = cause.finding.loads().filter_map(|(id, _)| process?.load(id));
    let lacks_driver = snapshot.probe.as_ref().is_some_and(|probe| !probe.machine_has_driver);
    match (cause.code.rule().layer, cause.code) {
        (Layer::Debugger | Layer::Host, _) | (_, Code::ProfilerConflict) => true,
        (_, Code::StubLoaded) => lacks_driver,
        (_, Code::LoadFailed) => lacks_driver && shown.any(is_about_driver),
        _ => false,
    }
}
