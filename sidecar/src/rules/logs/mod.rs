//! Weighs what a debugger said against what the rules found in the files.
//!
//! A message gives a finding under the code of an existing rule. Where a finding of its cause is there already, the
//! message becomes evidence for that one.

use super::{Finding, Judged, Judgement, Layer, Severity, progress};
use crate::rules::Code;
use crate::snapshot::{Sighting, Snapshot, Transcript};
use crate::vendors::Vendor;
use crate::vendors::messages::{
    NO_AGENTS, NOTIFY_REQUEST, OBSCURE_CAUSES, PROBE_DONE, PROGRAM_ENDED, RUNTIME_NOTICED, SOURCE_ASKED_FOR,
    SOURCE_NAMED, STOPPED_IN_MAIN, TABLE,
};
use crate::vendors::stages::Stage;

struct Said {
    code: Code,
    causes: &'static [Code],
    finding: Finding,
}

pub fn weigh(snapshot: &Snapshot, judgement: &mut Judgement) {
    if snapshot.transcripts.is_empty() {
        return;
    }
    let in_logs = snapshot.transcripts.iter().flat_map(|transcript| said_in(snapshot, transcript));
    for said in in_logs.chain(crash(snapshot)).chain(no_source(snapshot)) {
        add(judgement, said);
    }
    weigh_outcome(snapshot, judgement);
    judgement.findings.sort_by_key(|judged| judged.code);
}

/// "gdb.log, lines 7, 9 and 2 more: TEXT".
pub fn cite(transcript: &Transcript, sighting: &Sighting) -> String {
    format!("{}, {}: {}", transcript.name, sighting.place(), sighting.text)
}

pub fn shows_error(snapshot: &Snapshot, transcript: &Transcript) -> bool {
    said_in(snapshot, transcript).any(|said| said.finding.severity == Severity::Error)
}

fn said_in(snapshot: &Snapshot, transcript: &Transcript) -> impl Iterator<Item = Said> {
    faults(transcript).chain(name_mismatch(snapshot, transcript))
}

fn add(judgement: &mut Judgement, Said { code, causes, finding }: Said) {
    let is_cause = |judged: &&mut Judged| {
        let (own, is_error) = (&judged.finding, judged.finding.severity == Severity::Error);
        let leads_to_it = causes.contains(&judged.code) || judged.code.rule().explains.contains(&code);
        own.vendor.zip(finding.vendor).is_none_or(|(own, said)| own == said)
            && (judged.code == code || (leads_to_it && is_error))
    };
    let gravest =
        judgement.findings.iter_mut().filter(is_cause).min_by_key(|it| std::cmp::Reverse(it.finding.severity));
    match gravest {
        Some(Judged { finding: cause, .. }) => {
            cause.severity = cause.severity.max(finding.severity);
            cause.evidence.extend(finding.evidence);
        }
        None => {
            judgement.passed.retain(|passed| *passed != code);
            judgement.not_checked.retain(|(skipped, _)| *skipped != code);
            judgement.findings.push(Judged::new(code, finding));
        }
    }
}

/// What the real debugger did beats what the rules expect of it.
fn weigh_outcome(snapshot: &Snapshot, judgement: &mut Judgement) {
    let reached_gpu = progress::reached_gpu(snapshot);
    let is_blind = (Some(Stage::Attached)..Some(Stage::DeviceSeen)).contains(&progress::stage_of_probe(snapshot));
    // These two are errors only when the debugger has no other process or GPU to work with.
    let is_why_blind = |code| match code {
        Code::RuntimeInChild => true,
        Code::GpuNotDebuggable => snapshot.transcripts.iter().any(|it| it.has(PROBE_DONE) && !it.has(NO_AGENTS)),
        _ => false,
    };
    for Judged { code, finding, .. } in &mut judgement.findings {
        if reached_gpu
            && finding.severity == Severity::Error
            && matches!(code.rule().layer, Layer::Debugger | Layer::Host)
        {
            finding.severity = Severity::Warning;
            finding.evidence.push("the debugger reached the GPU all the same".to_owned());
        } else if is_blind && is_why_blind(*code) {
            finding.severity = Severity::Error;
        }
    }
}

fn faults(transcript: &Transcript) -> impl Iterator<Item = Said> {
    TABLE.iter().filter_map(|message| {
        let (fault, sighting) = (message.fault()?, transcript.sighting(message.id)?);
        let severity = if fault.is_fatal { Severity::Error } else { Severity::Warning };
        let finding = Finding::new(severity, fault.summary).evidence(cite(transcript, sighting)).fix(fault.fix);
        Some(Said { code: fault.code, causes: fault.causes, finding: Finding { vendor: message.vendor, ..finding } })
    })
}

/// A first-era dbgapi asks to be told of the runtime, and looks up a symbol in it when it is. Under `probe` the
/// trace has the names themselves.
fn name_mismatch(snapshot: &Snapshot, transcript: &Transcript) -> Option<Said> {
    let request = transcript.sighting(NOTIFY_REQUEST).filter(|_| snapshot.probe.is_none())?;
    let is_before_load = transcript.has_after_all(STOPPED_IN_MAIN, NOTIFY_REQUEST)
        && transcript.has_after_all(STOPPED_IN_MAIN, PROGRAM_ENDED);
    let is_noticed = !transcript.has_after_all(NOTIFY_REQUEST, RUNTIME_NOTICED)
        || progress::stage_in(transcript) >= Some(Stage::DeviceSeen);
    if is_noticed {
        return None;
    }
    let watched = snapshot.dbgapi().and_then(|it| it.watches.as_deref()).unwrap_or(Vendor::Amd.runtime_name());
    let summary = format!("the debugger waits for a library named {watched}, and never sees one loaded");
    let finding = Finding::new(if is_before_load { Severity::Note } else { Severity::Error }, summary)
        .evidence(cite(transcript, request))
        .evidence(format!("no get_symbol_address or insert_breakpoint follows line {}", request.last_line))
        .evidence(match is_before_load {
            true => "the program is stopped in main, and may load it later",
            false => {
                "a program that uses the GPU has then loaded the runtime by another name, such as libhsa-runtime64.so"
            }
        })
        .fix(format!("make the program ask for \"{watched}\"; `gpuwhy run -- PROGRAM` shows who asks for what"));
    Some(Said { code: Code::RuntimeNameMismatch, causes: &[], finding: finding.vendor(Vendor::Amd) })
}

fn crash(snapshot: &Snapshot) -> Option<Said> {
    let probe = snapshot.probe.as_ref().filter(|_| !progress::reached_gpu(snapshot))?;
    let (name, signal) = (probe.vendor.debugger(), probe.crashed?);
    let finding = Finding::error(format!("{name} crashed"))
        .evidence(format!("{} died of signal {signal}", probe.debugger.as_ref()?))
        .fix(format!("try another release of {name}; --log keeps its last words"));
    Some(Said { code: Code::DebuggerBroken, causes: OBSCURE_CAUSES, finding: finding.vendor(probe.vendor) })
}

fn no_source(snapshot: &Snapshot) -> Option<Said> {
    let transcript = snapshot.transcripts.first()?;
    let was_asked = transcript.has(SOURCE_ASKED_FOR);
    if !was_asked || progress::stage_in(transcript) != Some(Stage::StoppedInKernel) {
        return None;
    }
    let (code, finding) = match transcript.sighting(SOURCE_NAMED) {
        Some(named) => (
            Code::SourceMissing,
            Finding::warning("cuda-gdb stopped in a kernel, and cannot read its source file")
                .evidence(cite(transcript, named))
                .fix("put the file back, or point `directory` or `set substitute-path` at it"),
        ),
        None => (
            Code::NoDebugInfo,
            Finding::warning("cuda-gdb stopped in a kernel that has no line information")
                .evidence("cuda-gdb had no source to list for the first kernel")
                .fix("build the device code with -G"),
        ),
    };
    Some(Said { code, causes: &[], finding: finding.vendor(Vendor::Nvidia) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_messages_share_an_id() {
        for message in TABLE {
            assert_eq!(TABLE.iter().filter(|other| other.id == message.id).count(), 1, "{}", message.id);
        }
    }
}
