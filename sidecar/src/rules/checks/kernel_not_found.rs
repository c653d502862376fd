use super::no_debug_info;
use crate::catalogue::stages::Stage;
use crate::rules::{Code, Finding, Layer, Outcome, Rule, Subject, progress};
use crate::snapshot::{Breakpoint, KernelSearch, Probe, Role, Snapshot};
use crate::text::count;

pub const RULE: Rule = Rule {
    layer: Layer::Code,
    page: include_str!("kernel_not_found.md"),
    checks: &[check],
    causes: &[
        Code::CodeWrongArch,
        Code::CodeTooNew,
        Code::PtraceDenied,
        Code::RuntimeInChild,
        Code::RuntimeLoadedTwice,
        Code::RuntimeStartFailed,
    ],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let Some(probe @ Probe { kernel: Some(search), .. }) = &snapshot.probe else { return Vec::new() };
    vec![if search.breakpoint.is_in_kernel() {
        Outcome::Pass
    } else if probe.timed_out_after.is_some() {
        Outcome::not_checked("the time ran out")
    } else if progress::stage_of_probe(snapshot) < Some(Stage::DeviceSeen) {
        Outcome::not_checked("the debugger did not get as far as the GPU")
    } else {
        not_found(snapshot, probe, search).about(Subject::Name(search.name.clone())).vendor(probe.vendor).into()
    }]
}

fn not_found(snapshot: &Snapshot, probe: &Probe, search: &KernelSearch) -> Finding {
    let KernelSearch { name, nearest, .. } = search;
    let (outcome, verb) = (probe.vendor.facts().breakpoint_outcome, probe.vendor.facts().kernel_known_once);
    let summary = |why: &str| Finding::error(format!("no breakpoint on {name} {outcome} in a kernel: {why}"));
    let is_line = name.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok());
    let worker = snapshot.holders(probe.vendor).find(|(_, it)| it.role == Role::Child && !it.launches_no_kernel());

    let finding = if is_line && probe.has_seen_code {
        summary(&format!("no kernel that was {verb} has that line in a line table"))
            .fix(format!("check the file and the line, and {}", no_debug_info::advice(snapshot, probe.vendor)))
    } else if let Some(nearest) = nearest {
        summary(&format!("did you mean {nearest}?")).fix(format!("break on {nearest}"))
    } else if search.breakpoint == Breakpoint::OnHost {
        summary("it is a function of the host").fix("name a kernel")
    } else if let Some((_, worker)) = worker {
        summary(&format!("it may run in another process, {}", worker.label()))
            .fix(format!("probe {} itself", worker.exe))
    } else {
        summary(&format!("the program never {verb} it"))
            .fix("check the name, and give the program an input that launches it")
    };
    let seen = match search.kernel_count {
        0 => format!("the program {verb} no kernel"),
        all if all == search.first_kernels.len() => format!("the program {verb} {}", search.first_kernels.join(", ")),
        all => format!("the program {verb} {}, such as {}", count(all, "kernel"), search.first_kernels.join(", ")),
    };
    finding.evidence(seen).any_evidence(probe.program_failure.as_ref().map(|failure| format!("it {failure}")))
}
