//! Rules about the code that a file carries for the GPU.

use super::layers::{Part, Stack, Tier};
use crate::catalogue::families::stem;
use crate::catalogue::{Vendor, targets};
use crate::rules::{Code, Outcome, Severity, logs};
use crate::snapshot::device_code::{Carrier, Image};
use crate::snapshot::start::GpuUse;
use crate::snapshot::{Process, Setup, Snapshot};

/// A file in which nothing could be read is not checked.
pub fn each_carrier<O>(snapshot: &Snapshot, judge: impl Fn(&Carrier) -> O) -> Vec<Outcome>
where
    O: IntoIterator<Item = Outcome>,
{
    let mut outcomes = Vec::new();
    for carrier in snapshot.device_code.iter().flat_map(|code| &code.carriers) {
        let Some(image) = carrier.images.first() else {
            outcomes.extend(unread(carrier));
            continue;
        };
        for outcome in judge(carrier) {
            outcomes.push(outcome.map(|finding| finding.file(&carrier.path).vendor(image.vendor)));
        }
    }
    outcomes
}

pub fn unread(carrier: &Carrier) -> Option<Outcome> {
    carrier.unread.as_ref().map(|why| Outcome::not_checked(format!("{} {why}", carrier.path)))
}

/// "sm_80, sm_90".
pub fn targets<'a>(images: impl IntoIterator<Item = &'a Image>) -> String {
    let mut targets: Vec<_> = images.into_iter().map(|image| image.target.as_str()).collect();
    targets.dedup();
    targets.join(", ")
}

/// What a run shows of device code that could not be used.
#[derive(Clone, Copy)]
pub struct RunShows {
    /// The runtime's log or the program's output says so.
    pub is_said: bool,
    has_program_failed: bool,
}

impl RunShows {
    pub fn of(snapshot: &Snapshot, code: Code) -> Self {
        Self { is_said: logs::is_said(snapshot, code), has_program_failed: snapshot.program_failed() }
    }

    /// A worker that hands its exception to its parent ends well itself.
    pub fn is_failure(self, process: Option<&Process>) -> bool {
        self.has_program_failed && (self.is_said || process.is_some_and(Process::has_failed))
    }
}

/// How grave it is that a file's code cannot be used; `None` if it is not worth a word.
///
/// Nothing shows which file a launch came from. A program is built to run its own kernels, and a framework its core's.
/// But wheels and the vendors' libraries bring code for particular GPUs along, and leave it unused on the others.
pub fn severity_of_unusable(
    snapshot: &Snapshot,
    setup: &Setup,
    stack: &Stack,
    part: &Part,
    shows: RunShows,
) -> Option<Severity> {
    let Some(process) = snapshot.process_of(setup) else {
        let is_optional = part.path.is_some_and(|path| targets::FOR_FEW_GPUS.contains(&stem(path)));
        return (!is_optional).then_some(Severity::Warning);
    };
    let has_failed = shows.is_failure(Some(process));
    if part.path == Some(&process.exe) || (shows.is_said && has_failed) {
        return Some(Severity::Error);
    }
    if shows.is_said {
        return Some(Severity::Warning);
    }
    let is_measured = process.are_starts_seen() && process.start_context.unmeasured.is_none();
    // HIP looks for a kernel's code before it makes a queue, so a launch that fails makes none either.
    let has_no_queue = setup.vendor == Vendor::Amd && process.start_context.has_made_queue == Some(false);
    let is_unstarted = process.gpu_use_of(setup.vendor) == GpuUse::Loaded;
    let is_idle = is_measured && (is_unstarted || (has_no_queue && !has_failed));
    if part.tier != Tier::Library {
        return Some(match (is_idle, has_failed) {
            (true, _) => Severity::Note,
            (false, true) => Severity::Error,
            (false, false) => Severity::Warning,
        });
    }
    if is_idle || !has_failed {
        return None;
    }
    let gpus = snapshot.gpus(setup);
    let gpu = gpus.first()?.target.as_deref()?;
    let has_usable_code =
        stack.code().any(|(other, _)| other.path != part.path && stack.knows(other, gpu) == Some(true));
    Some(match process.ending.signal() {
        _ if !has_usable_code => Severity::Error,
        Some(_) => Severity::Warning,
        None => Severity::Note,
    })
}
