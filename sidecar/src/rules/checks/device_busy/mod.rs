mod log;
#[cfg(test)]
mod tests;

use crate::rules::common::host::each_setup;
use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::{NvidiaHost, Snapshot};
use crate::vendors::Vendor;

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &[Vendor::Nvidia], |host, _| holder(&host.nvidia).into())
}

fn holder(nvidia: &NvidiaHost) -> Option<Finding> {
    if let Some(pipe) = &nvidia.mps {
        let finding =
            Finding::warning("an MPS daemon seems to be running, and cuda-gdb waits for a GPU that MPS holds")
                .evidence(format!("its control pipe is {pipe}"))
                .fix("stop it while you debug: echo quit | nvidia-cuda-mps-control");
        return Some(finding.file(pipe));
    }
    if nvidia.displays == 0 || nvidia.displays < nvidia.gpu_nodes.len() {
        return None;
    }
    let finding = Finding::note("every NVIDIA GPU drives a display, and old releases of cuda-gdb refuse such a GPU");
    Some(finding.fix("if a cuda-gdb before 12.2 refuses, use `set cuda gpu_busy_check off`"))
}
