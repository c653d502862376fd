//! How far a debugger got, and whose fault it is that it got no further.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Judged, Judgement, Layer, Severity};
use crate::rules::Code;
use crate::snapshot::{Load, Probe, Process, Snapshot, Transcript};
use crate::vendors::messages::{SOURCE_ASKED_FOR, SOURCE_READ};
use crate::vendors::stages::{self, Stage};
use crate::vendors::{Family, Vendor, nvidia};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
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
    let proven = transcript.messages().filter_map(|(message, _)| message.proves).max();
    let has_source = transcript.has(SOURCE_ASKED_FOR) && transcript.has_after_all(SOURCE_READ, SOURCE_ASKED_FOR);
    if proven == Some(Stage::StoppedInKernel) && has_source { Some(Stage::SourceListed) } else { proven }
}

/// From the log and the trace together.
pub fn stage_of_probe(snapshot: &Snapshot) -> Option<Stage> {
    snapshot.probe.as_ref()?.debugger.as_ref()?;
    let is_hooked = snapshot.programs().any(asks_for_back_end);
    let traced = [(!snapshot.processes.is_empty(), Stage::Attached), (is_hooked, Stage::DriverHooked)];
    let traced = traced.into_iter().filter_map(|(is_shown, stage)| is_shown.then_some(stage));
    traced.chain(snapshot.transcripts.iter().filter_map(stage_in)).max()
}

/// The driver does so only once a debugger has hooked it.
fn asks_for_back_end(process: &Process) -> bool {
    let caller = |load: &Load| process.load(load.caller_load?)?.family();
    process.loads.iter().any(|load| load.requested == nvidia::BACKEND_NAME && caller(load) == Some(Family::CudaDriver))
}

pub fn reached_gpu(snapshot: &Snapshot) -> bool {
    snapshot.probe.as_ref().is_some_and(|probe| stage_of_probe(snapshot) >= Some(stages::goal(probe.vendor)))
}

/// `None` when the logs show the debugger on the GPU.
pub fn why_gpu_not_seen(snapshot: &Snapshot) -> Option<String> {
    if let Some(probe) = &snapshot.probe {
        return (!reached_gpu(snapshot)).then(|| what_happened(snapshot, probe));
    }
    let blind = snapshot.transcripts.iter().find(|transcript| stage_in(transcript) < Some(Stage::DeviceSeen))?;
    Some(match blind.lines {
        0 => format!("{} is empty", blind.name),
        _ if blind.sightings.is_empty() => format!("{} holds no message that gpuwhy knows", blind.name),
        _ => format!(
            "{} shows no known fault, and no GPU either; a blind debugger often says nothing, so try `gpuwhy probe`",
            blind.name
        ),
    })
}

fn what_happened(snapshot: &Snapshot, probe: &Probe) -> String {
    let (name, runtime) = (probe.vendor.debugger(), probe.vendor.runtime().title());
    let other = Vendor::ALL.into_iter().find(|vendor| snapshot.uses(*vendor) && !snapshot.uses(probe.vendor));
    let has_runtime = snapshot.programs().any(|process| process.copies_of(probe.vendor.runtime()).next().is_some());
    match (stage_of_probe(snapshot), other, probe.timed_out_after) {
        _ if probe.debugger.is_none() => {
            let missing = if snapshot.programs().any(|it| it.asks_for_gpu()) {
                other.unwrap_or(probe.vendor).debugger()
            } else {
                "rocgdb or cuda-gdb"
            };
            format!("no {missing} was found, so the program ran alone; name one with --debugger")
        }
        (_, Some(other), _) => format!(
            "the program uses {}, and {name} was asked; name {} with --debugger",
            other.name(),
            other.debugger()
        ),
        (_, _, Some(seconds)) => format!("{name} had not reached the GPU after {seconds} s; --timeout allows more"),
        (None, ..) => format!("{name} did not start"),
        (Some(Stage::Started), ..) => format!("{name} could not run the program"),
        _ if !has_runtime => format!("the program ended without loading the {runtime}"),
        (Some(Stage::DeviceSeen), ..) => "the program stopped before it launched a kernel".to_owned(),
        _ => format!("the program ended, and {name} had not seen it use a GPU"),
    }
}

/// `None` when the probe passed.
pub fn blame(snapshot: &Snapshot, judgement: &Judgement) -> Option<Blame> {
    let cause = judgement.findings.first().filter(|judged| judged.finding.severity == Severity::Error);
    match cause {
        Some(cause) if is_of_machine(snapshot, cause) => Some(Blame::Machine),
        Some(_) => Some(Blame::Program),
        None if reached_gpu(snapshot) => None,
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
        (Layer::Debugger | Layer::Host, _) => true,
        (_, Code::StubLoaded) => lacks_driver,
        (_, Code::LoadFailed) => lacks_driver && shown.any(is_about_driver),
        _ => false,
    }
}
