mod log;

use crate::rules::logs::{cite, shows_error};
use crate::rules::{Finding, Layer, Outcome, Rule, progress};
use crate::snapshot::{Snapshot, Transcript};
use crate::vendors::Vendor;
use crate::vendors::messages::{NO_AGENTS, NO_CODE_YET, NO_CUDA_DEVICES};
use crate::vendors::stages::Stage;

pub const RULE: Rule = Rule {
    layer: Layer::Debugger,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[],
};

/// `probe` asks at the right moment, and a fault in the log is a better reason.
fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let logs = snapshot.transcripts.iter().filter(|log| snapshot.probe.is_none() && !shows_error(snapshot, log));
    logs.flat_map(|log| [no_code(log), no_gpu(log, Vendor::Amd), no_gpu(log, Vendor::Nvidia)])
        .flatten()
        .map(Outcome::from)
        .collect()
}

fn no_code(transcript: &Transcript) -> Option<Finding> {
    let sighting = transcript.sighting(NO_CODE_YET)?;
    Some(
        Finding::note("a breakpoint has no code yet, which is no fault: GPU code is loaded while the program runs")
            .evidence(cite(transcript, sighting))
            .fix("make it a pending breakpoint: answer y, or `set breakpoint pending on` before `break`"),
    )
}

fn no_gpu(transcript: &Transcript, vendor: Vendor) -> Option<Finding> {
    let sighting = transcript.sighting(vendor.pick(NO_AGENTS, NO_CUDA_DEVICES))?;
    let (when, then) = vendor.pick(
        ("while the program runs, after hsa_init", "`break hsa_init` (pending), `run`, `finish`, `info agents`"),
        (
            "while the program runs, from its first kernel",
            "`set cuda break_on_launch application`, `run`, `info cuda devices`",
        ),
    );
    let finding =
        Finding::note(format!("{} listed no GPU, and may have been asked too early or too late", vendor.debugger()))
            .evidence(cite(transcript, sighting))
            .evidence(format!("it lists GPUs only {when}"))
            .fix(format!("ask again: {then}; if there is still none, `gpuwhy probe -- PROGRAM` finds the cause"));
    (progress::stage_in(transcript) < Some(Stage::DeviceSeen)).then(|| finding.vendor(vendor))
}
