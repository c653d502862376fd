//! Processes that a load killed.

use crate::rules::Finding;
use crate::rules::common::failure;
use crate::snapshot::{Basis, Cause, Ending, LoadId, OpenRequest, Process, Snapshot};
use crate::text::base_name;

/// The status that the loader ends a process with.
const LOADERS_STATUS: Ending = Ending::Status(127);

pub fn in_the_loader(process: &Process) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (id, load) in process.numbered_loads() {
        let Some(why) = &load.failure else { continue };
        let is_predicted = process.basis == Basis::Predicted;
        // Mapping a file that is cut short raises `SIGBUS` inside the loader.
        let died_mapping = load.ok.is_none()
            && matches!(why.cause, Cause::Unusable { .. })
            && process.ending == Ending::Signal(libc::SIGBUS);
        if !is_predicted && !died_mapping {
            continue;
        }
        let finding = failure::error(&format!("{} died in the loader", process.name()), why).load(id, "");
        let mut finding = Finding { vendor: why.vendor(), ..finding };
        if is_predicted {
            finding = finding.evidence("predicted from the files: the shim had not started");
        }
        findings.push(finding);
    }
    findings
}

/// Only the first process's status is known, and launchers pass their child's on.
pub fn has_loaders_status(snapshot: &Snapshot) -> bool {
    snapshot.programs().any(|process| process.ending == LOADERS_STATUS)
}

pub fn at_a_missing_function(process: &Process, has_loaders_status: bool) -> Option<Finding> {
    let unbound = process.unbound.as_ref()?;
    let name = process.name();
    let finding = if has_loaders_status {
        Finding::error(failure::summary(&format!("{name} died at its first call of a missing function"), unbound))
    } else {
        let what = format!("{name} ended abruptly, and would die if it called a missing function");
        Finding::warning(failure::summary(&what, unbound))
    };
    Some(failure::explain(finding, unbound))
}

/// The shim does not see a request return, so a crash just after one looks like a crash inside it. It counts as inside
/// only if a dependency's constructors were running, or if the request brought what is known to abort in them.
pub fn in_a_constructor(process: &Process) -> Option<Finding> {
    let open = process.open_request?;
    let request = process.load(open.load)?;
    let has_crashed = match process.ending {
        Ending::Signal(signal) => [libc::SIGABRT, libc::SIGSEGV, libc::SIGILL, libc::SIGBUS].contains(&signal),
        ending => ending == Ending::Abrupt && !process.llvm_copies.is_empty(),
    };
    if !has_crashed || !process.asks_for_gpu() {
        return None;
    }
    let what = format!("{} died while it loaded {}", process.name(), base_name(request.name()));
    let finding = two_llvms(process, open, &what).or_else(|| in_a_dependency(process, open, &what))?;
    Some(Finding { vendor: request.vendor(), ..finding })
}

fn path_of(process: &Process, id: LoadId) -> Option<&str> {
    Some(&process.load(id)?.found.as_ref()?.file.real_path)
}

fn two_llvms(process: &Process, open: OpenRequest, what: &str) -> Option<Finding> {
    let [first, .., second] = process.llvm_copies[..] else { return None };
    // The library that was asked for is set up last, so once it has begun, the LLVM that it brought has survived.
    let has_survived = open.initialising == Some(open.load) && second != open.load;
    if second < open.load || has_survived {
        return None;
    }
    let (first_path, second_path) = (path_of(process, first)?, path_of(process, second)?);
    let finding = Finding::error(format!("{what}, which brought a second LLVM"))
        .load(first, "first LLVM")
        .load(open.load, "")
        .load(second, "second LLVM")
        .evidence("two LLVMs that share symbols register each option twice, and the second aborts")
        .fix("use a ROCm whose comgr has a private LLVM, as AMD's own builds do, or make both use one LLVM")
        .file(first_path)
        .file(second_path);
    Some(finding)
}

fn in_a_dependency(process: &Process, open: OpenRequest, what: &str) -> Option<Finding> {
    let dependency = open.initialising.filter(|id| *id != open.load)?;
    let path = path_of(process, dependency)?;
    let finding = Finding::error(format!("{what}, in a constructor of {}", base_name(path)))
        .load(open.load, "")
        .load(dependency, "its constructors were running")
        .fix("look for a second copy or another release of a library that it needs: gpuwhy run --trace=all")
        .file(path);
    Some(finding)
}
