mod log;

use crate::rules::common::host::each_setup;
use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::Snapshot;
use crate::vendors::Vendor;

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &[Vendor::Nvidia], |host, _| {
        let nvidia = &host.nvidia;
        let under_mps = nvidia.mps.as_ref().map(|pipe| {
            Finding::warning("an MPS daemon seems to be running, and cuda-gdb waits for a GPU that MPS holds")
                .evidence(format!("its control pipe is {pipe}"))
                .fix("stop it while you debug: echo quit | nvidia-cuda-mps-control")
                .file(pipe)
        });
        let on_display = (nvidia.displays > 0 && nvidia.displays >= nvidia.gpu_nodes.len()).then(|| {
            Finding::note("every NVIDIA GPU drives a display, and old releases of cuda-gdb refuse such a GPU")
                .fix("if cuda-gdb refuses, use `set cuda gpu_busy_check off`")
        });
        under_mps.or(on_display).into()
    })
}
