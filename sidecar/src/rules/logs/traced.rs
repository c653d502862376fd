//! Grades what a traced program and its runtimes said by how the run went.
//!
//! Most healthy programs log errors, and many print one that they then cope with. So a message is an error only if
//! the program failed, and otherwise a warning only if healthy programs do not have it.

use super::{Said, statuses};
use crate::catalogue::Vendor;
use crate::catalogue::messages::line::Tone;
use crate::catalogue::messages::{LOGGED_ERROR, LOGGED_STATUS, STATUS, TRACEBACK};
use crate::rules::Code::*;
use crate::rules::Severity;
use crate::snapshot::start::UNDER_OTHER_ROOT;
use crate::snapshot::{Process, Sighting, Snapshot, Source, Transcript};

/// Whether a message of that transcript is worth weighing. Of a runtime's log, only the call that mattered is.
pub fn matters(snapshot: &Snapshot, log: &Transcript, sighting: &Sighting) -> bool {
    let is_logged = |it: &&Sighting| it.message == LOGGED_STATUS.id || it.message == LOGGED_ERROR.id;
    if !matches!(log.source, Source::Runtime { .. }) || !is_logged(&sighting) {
        return true;
    }
    // After a kernel's crash every call fails, so of the calls with the last status, the first tells most.
    let logged = || log.sightings.iter().filter(is_logged);
    let is_grave = |it: &Sighting| it.message == LOGGED_STATUS.id && !statuses::is_survivable(it);
    let Some(last) = logged().max_by_key(|it| (is_grave(it), it.last_line)) else { return false };
    if logged().find(|it| it.subject == last.subject).is_none_or(|first| first.key() != sighting.key()) {
        return false;
    }
    // A program that ends in an exception has said what it died of. Any other status is one that it got over.
    let mut printed = outputs(snapshot).flat_map(|output| &output.sightings).filter(|it| it.message == STATUS.id);
    let has_traceback = outputs(snapshot).any(|output| output.has(TRACEBACK));
    is_grave(sighting)
        || !has_traceback
        || printed.any(|it| sighting.subject.is_none() || it.subject == sighting.subject)
}

fn outputs(snapshot: &Snapshot) -> impl Iterator<Item = &Transcript> {
    snapshot.transcripts.iter().filter(|log| log.source == Source::Output)
}

/// Gives the message its severity. With `None` it is of no use, and with `only_joins` it is no finding of its own.
pub fn grade(snapshot: &Snapshot, log: &Transcript, sighting: &Sighting, mut said: Said) -> Option<Said> {
    let (code, finding) = (said.judged.code, &mut said.judged.finding);
    let is_about_start =
        [RuntimeStartFailed, DeviceMissing, DeviceAccessDenied, DeviceBusy, StubLoaded].contains(&code);
    // What the program met on this machine says nothing of the one under `--root`.
    let is_of_other_root = |process: &Process| process.start_context.unmeasured.as_deref() == Some(UNDER_OTHER_ROOT);
    let needs_devices = is_about_start || code == ProfilerMissedProcess;
    if finding.severity == Severity::Note || needs_devices && snapshot.processes.iter().any(is_of_other_root) {
        return None;
    }
    if let Source::Runtime { process, .. } = log.source {
        finding.process = process;
    }
    // A library that is no part of a GPU stack is the program's own affair, unless the trace says otherwise.
    said.only_joins = sighting.library.is_some() && finding.vendor.is_none() && sighting.message != "other-torch";
    // A failed request that the trace shows has been graded by who asked, and by whether another try worked.
    let mut failures = snapshot.programs().flat_map(|it| &it.loads).filter_map(|load| load.failure.as_deref());
    said.only_joins |= code == LoadFailed
        && failures.any(|failure| sighting.library.as_ref() == Some(&failure.name) && failure.chain.is_empty());
    // HIP logs each library that has no code for some GPU, whether or not a kernel of it is ever launched there.
    let is_hip_on_code = matches!(log.source, Source::Runtime { vendor: Vendor::Amd, .. }) && code == CodeWrongArch;
    let has_exception = outputs(snapshot).any(|output| output.has(TRACEBACK));
    if is_hip_on_code && (has_exception || !snapshot.program_failed()) {
        return None;
    }
    if snapshot.program_failed() {
        let has_later_exception = log.sighting(TRACEBACK).is_some_and(|it| it.last_line > sighting.last_line);
        let is_last_word = sighting.tone == Some(Tone::Plain) || sighting.message == LOGGED_ERROR.id;
        if is_last_word && !has_later_exception && said.may_be_error {
            finding.severity = Severity::Error;
        }
        // The program went on after it, and failed later for a reason that it names.
        said.only_joins |= said.is_survivable && finding.severity < Severity::Error;
        return Some(said);
    }
    finding.severity = Severity::Warning;
    let is_in_forked_child =
        sighting.message == "start-after-fork" || sighting.subject.as_deref() == Some("CUDA_ERROR_NOT_INITIALIZED");
    // It tried another vendor or GPU first, or a worker is meant to have none.
    let got_one_anyway = snapshot.has_holder() && (is_about_start || code == GpuUnsupported);
    // The rules have judged a start that the trace shows, and know whether a machine should have had a GPU.
    let was_start_seen = snapshot.programs().any(|process| Vendor::ALL.into_iter().any(|it| process.has_started(it)));
    let is_judged = !is_in_forked_child && (got_one_anyway || is_about_start && was_start_seen);
    // A program that never asks for a GPU may be printing another's log.
    let is_bystander = !snapshot.processes.iter().any(Process::asks_for_gpu) && code != CpuBuild;
    said.only_joins |= is_judged || is_bystander;
    (!said.is_survivable).then_some(said)
}
