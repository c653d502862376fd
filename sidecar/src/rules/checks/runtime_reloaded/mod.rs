#[cfg(test)]
mod tests;

use crate::rules::common::process::{caller_name, each_program};
use crate::rules::{Code, Finding, Layer, Outcome, Remedy, Rule};
use crate::snapshot::{Basis, Mapping, Process, Snapshot};
use crate::vendors::Family;

pub const RULE: Rule = Rule {
    layer: Layer::Loader,
    page: include_str!("page.md"),
    checks: &[check],
    messages: &[],
    explains: &[Code::UnversionedName],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_program(snapshot, judge_process)
}

fn judge_process(process: &Process) -> Option<Outcome> {
    let first = process.copies_of(Family::CudaDriver).next()?;
    if process.basis != Basis::Traced {
        return Some(Outcome::not_checked("only a trace shows what was unloaded; use gpuwhy run"));
    }
    Some(reloaded(process, &first).into())
}

fn reloaded(process: &Process, first: &Mapping) -> Option<Finding> {
    let gone_after = first.load.unloaded_after?;
    let again = process.copies_of(Family::CudaDriver).find(|copy| copy.id >= gone_after)?;
    let what = "the CUDA driver was closed and loaded again";
    let finding = match process.driver_start {
        Some(start) if start.copy == first.id => return None,
        Some(_) => Finding::error(format!("{what} before cuInit; cuda-gdb hooks only the first mapping")),
        None => Finding::warning(format!("{what}; cuda-gdb hooks only the first mapping, and no cuInit was seen")),
    };
    let finding = finding.mapping(first, "hooked, then unloaded").mapping(&again, "never hooked");
    Some(
        finding
            .evidence("cuda-gdb says nothing, and never stops in a kernel")
            .fix(format!("make {} keep its first handle open, or open it with RTLD_NODELETE", caller_name(first)))
            .remedy(first.id, Remedy::KeepOpen),
    )
}
