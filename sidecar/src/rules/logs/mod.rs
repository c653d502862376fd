//! Weighs what tools and programs said against what the rules found in the files.
//!
//! A message gives a finding under the code that its table lists. Where a finding of its cause is there already, the
//! message becomes evidence for that one, so that one finding has both.

mod causes;
mod messages;
mod statuses;
pub mod symptom;
#[cfg(test)]
mod tests;
mod traced;

use std::cmp::Reverse;

use self::symptom::{OBSCURE_CAUSES, Seen, symptoms};
use super::checks::Code;
use super::finding::{Finding, Layer, Severity, Subject};
use super::judgement::{Judged, Judgement};
use super::progress;
use crate::catalogue::Vendor;
use crate::catalogue::families::stem;
use crate::catalogue::libraries::classify;
use crate::catalogue::messages::{AGENTS, UNSUPPORTED_AGENT};
use crate::catalogue::stages::Stage;
use crate::snapshot::{Snapshot, Source, Transcript};

/// Under `probe` the trace shows these better than any message, and the questions come at the right moment.
const NOT_READ_UNDER_PROBE: [Code; 4] =
    [Code::LoadFailed, Code::RuntimeStartFailed, Code::RuntimeNameMismatch, Code::AskedTooEarly];

/// The finding that one message would be alone.
struct Said {
    judged: Judged,
    /// Healthy programs meet it too, and go on.
    is_survivable: bool,
    /// It can be what a program failed of.
    may_be_error: bool,
    /// It counts only as evidence for another finding.
    only_joins: bool,
    source: Source,
}

impl Said {
    fn new(code: Code, finding: Finding) -> Self {
        let judged = Judged::new(code, finding);
        Self { judged, is_survivable: false, may_be_error: true, only_joins: false, source: Source::Log }
    }

    fn library(&self) -> Option<&str> {
        let is_of_library = matches!(self.judged.code, Code::LoadFailed | Code::MixedInstalls);
        if is_of_library { names(&self.judged.finding).next() } else { None }
    }
}

pub fn weigh(snapshot: &Snapshot, judgement: &mut Judgement) {
    if snapshot.transcripts.is_empty() {
        return;
    }
    let mut all_said = Vec::new();
    for transcript in &snapshot.transcripts {
        let is_paste = transcript.source == Source::Log && snapshot.probe.is_none();
        let sessions = if is_paste { transcript.split() } else { vec![transcript.clone()] };
        let said: Vec<_> = sessions.iter().flat_map(|session| said_in(snapshot, session)).collect();
        if is_paste {
            all_said.extend(causes::shown_by_facts(transcript, &said));
        }
        all_said.extend(said);
    }
    all_said.extend(crash(snapshot));
    all_said.sort_by_key(order);
    let from_trace = judgement.findings.len();
    for said in all_said {
        add(snapshot, judgement, from_trace, said);
    }
    weigh_outcome(snapshot, judgement);
    judgement.findings.sort_by_key(|judged| judged.code);
}

/// Whether a runtime's log or the program's output reports a fault of that code.
pub fn is_said(snapshot: &Snapshot, code: Code) -> bool {
    snapshot.transcripts.iter().flat_map(|log| said_in(snapshot, log)).any(|said| said.judged.code == code)
}

/// The first message of a fault gives the finding its words, so the most telling must come first: a named library
/// before all that may follow from its loss, then the rest. The more causes a message can have, the less it tells.
/// A runtime's own log has the call, which the program's words for the same status may lack.
fn order(said: &Said) -> impl Ord + use<> {
    let finding = &said.judged.finding;
    let vagueness = finding.causes.len();
    let of_library = if said.library().is_some() { vagueness } else { usize::MAX };
    let is_logged = matches!(said.source, Source::Runtime { .. });
    (said.only_joins, finding.severity == Severity::Note, of_library, vagueness, Reverse(finding.severity), !is_logged)
}

fn said_in(snapshot: &Snapshot, session: &Transcript) -> Vec<Said> {
    let mut all_said = Vec::new();
    if session.sightings.is_empty() {
        return all_said;
    }
    for symptom in symptoms().filter(|symptom| session.source == Source::Log || !symptom.needs_whole_session()) {
        for sighting in session.sightings.iter().filter(|sighting| sighting.message == symptom.message.id) {
            if !traced::matters(snapshot, session, sighting) {
                continue;
            }
            let Some(said) = symptom.said(&Seen { snapshot, session, sighting }) else { continue };
            let said = Said { source: session.source, ..said };
            let is_probe = snapshot.probe.is_some();
            if is_probe && NOT_READ_UNDER_PROBE.contains(&said.judged.code) {
                continue;
            }
            // Under `probe` the program prints into the debugger's log.
            let is_traced = session.source != Source::Log || is_probe && said.is_survivable;
            all_said.extend(if is_traced { traced::grade(snapshot, session, sighting, said) } else { Some(said) });
        }
    }
    // A fault is a better reason for an empty answer than the moment of the question.
    if all_said.iter().any(|said| said.judged.finding.severity == Severity::Error) {
        all_said.retain(|said| said.judged.code != Code::AskedTooEarly);
    }
    all_said
}

/// The first `from_trace` findings are the rules' own.
fn add(snapshot: &Snapshot, judgement: &mut Judgement, from_trace: usize, said: Said) {
    let candidates = judgement.findings.iter_mut().enumerate().filter(|(_, it)| accounts_for(snapshot, it, &said));
    let best = candidates.min_by_key(|(_, it)| (it.code != said.judged.code, Reverse(it.finding.severity)));
    let Some((position, Judged { finding: cause, .. })) = best else {
        if !said.only_joins {
            judgement.passed.retain(|passed| *passed != said.judged.code);
            judgement.not_checked.retain(|(skipped, _)| *skipped != said.judged.code);
            // It has been held against every cause, and two missing libraries must not fold under each other.
            let finding = Finding { causes: &[], ..said.judged.finding };
            judgement.findings.push(Judged { finding, ..said.judged });
        }
        return;
    };
    // A failed program that names a GPU library has shown that the rules' warning about it mattered.
    let new = &said.judged.finding;
    if !said.only_joins || new.vendor.is_some() && cause.severity == Severity::Warning {
        cause.severity = cause.severity.max(said.judged.finding.severity);
    }
    // Only the line: the rest of its evidence is about causes, and the cause is known. A short report shows the first
    // few lines of evidence, and the user looks for the message that they saw.
    let Some(line) = said.judged.finding.evidence.into_iter().next() else { return };
    if !cause.evidence.contains(&line) {
        let comes_first = position < from_trace && said.source != Source::Log;
        cause.evidence.insert(if comes_first { 0 } else { cause.evidence.len() }, line);
    }
}

fn accounts_for(snapshot: &Snapshot, judged: &Judged, said: &Said) -> bool {
    let (known, new) = (&judged.finding, &said.judged.finding);
    // PyTorch and llama.cpp call HIP "CUDA".
    let may_be_hip = known.vendor == Some(Vendor::Amd) && said.source != Source::Log && !snapshot.uses(Vendor::Nvidia);
    if known.vendor.zip(new.vendor).is_some_and(|(one, other)| one != other) && !may_be_hip {
        return false;
    }
    if judged.code == said.judged.code {
        return is_same_fault(snapshot, judged, said);
    }
    // A library that is no part of a GPU stack is not known to have anything to do with the GPU.
    let is_unrelated =
        |it: &Judged| it.code == Code::LoadFailed && it.finding.vendor.is_none() && names(&it.finding).next().is_some();
    let is_related = !is_unrelated(judged) && !is_unrelated(&said.judged);
    said.judged.may_follow_from(judged.code) && (known.severity > Severity::Note || said.only_joins) && is_related
}

/// Two messages of one code are one fault, unless they are about two libraries or two questions.
fn is_same_fault(snapshot: &Snapshot, judged: &Judged, said: &Said) -> bool {
    let known = &judged.finding;
    let Some(library) = said.library() else {
        let is_unrelated =
            judged.code == Code::LoadFailed && (known.vendor.is_none() || known.severity == Severity::Note);
        return !is_unrelated && (judged.code != Code::AskedTooEarly || judged.message == said.judged.message);
    };
    let process = known.process.and_then(|id| snapshot.process(id));
    let requested = known.loads().filter_map(|(id, _)| Some(process?.load(id)?.requested.as_str()));
    let about: Vec<_> = names(known).chain(known.paths()).chain(requested).collect();
    // A program's own words often leave out the version, or name the whole of which a part is missing.
    let is_loose = said.judged.may_follow_from(judged.code) || process.is_some();
    let row = |name: &str| classify(name).library().map(|row| row.stem);
    let is_same =
        |name: &&str| *name == library || is_loose && (stem(name) == stem(library) || row(name) == Some(library));
    // A plug-in that did not load for want of another library is that library's fault.
    let is_plug_in = is_loose && row(library).is_none() && known.vendor.is_some() && process.is_none();
    about.is_empty() || about.iter().any(is_same) || is_plug_in
}

fn names(finding: &Finding) -> impl Iterator<Item = &str> {
    finding.subjects.iter().filter_map(|subject| match subject {
        Subject::Name(name) => Some(name.as_str()),
        _ => None,
    })
}

/// What the real debugger did beats what the rules expect of it.
fn weigh_outcome(snapshot: &Snapshot, judgement: &mut Judgement) {
    let Some(probe) = &snapshot.probe else { return };
    // rocgdb is not taken as far as a kernel, so its success disproves no error.
    let stopped_in_kernel = probe.vendor == Vendor::Nvidia && progress::reached_gpu(snapshot);
    let is_blind = (Some(Stage::Attached)..Some(Stage::DeviceSeen)).contains(&progress::stage_of_probe(snapshot));
    let has_only_unsupported = snapshot.transcripts.iter().any(|log| log.has(UNSUPPORTED_AGENT) && !log.has(AGENTS));
    for Judged { code, finding, .. } in &mut judgement.findings {
        let is_of_machine = matches!(code.rule().layer, Layer::Debugger | Layer::Host);
        if stopped_in_kernel && is_of_machine && finding.severity == Severity::Error {
            finding.severity = Severity::Warning;
            finding.evidence.push("the debugger reached the GPU all the same".to_owned());
        }
        // These two are errors only when the debugger has no other process or GPU to work with.
        let is_why_blind = *code == Code::RuntimeInChild || (*code == Code::GpuNotDebuggable && has_only_unsupported);
        if is_blind && is_why_blind {
            finding.severity = Severity::Error;
        }
    }
}

fn crash(snapshot: &Snapshot) -> Option<Said> {
    let probe = snapshot.probe.as_ref()?;
    if progress::reached_gpu(snapshot) {
        return None;
    }
    let name = probe.vendor.debugger();
    let finding = Finding::error(format!("{name} crashed"))
        .evidence(format!("{} died of signal {}", probe.debugger.as_ref()?, probe.crashed?))
        .fix(format!("try another release of {name}; --log keeps its last words"));
    Some(Said::new(Code::DebuggerBroken, finding.vendor(probe.vendor).caused_by(OBSCURE_CAUSES)))
}
