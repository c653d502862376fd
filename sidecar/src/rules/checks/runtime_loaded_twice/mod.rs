mod log;

use crate::rules::Code;
use crate::rules::common::process::{caller_name, each_program, misleads_backend, unless_wsl};
use crate::rules::{Finding, Layer, Outcome, Remedy, Rule, Severity};
use crate::snapshot::{Basis, File, Mapping, Nature, Process, Snapshot};
use crate::vendors::Family;
use crate::vendors::families::TABLE;

pub const RULE: Rule = Rule {
    layer: Layer::Loader,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[Code::UnversionedName, Code::MixedInstalls, Code::DebuggerVersionMismatch],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_program(snapshot, |process| {
        let judge = |family| {
            let copies = process.copies_of(family).filter(|copy| copy.found.file.nature() != Some(Nature::Layer));
            let copies: Vec<_> = copies.collect();
            let outcome = || {
                let pairs = copies.iter().filter_map(|second| {
                    let first = copies.iter().find(|it| it.id < second.id && it.is_mapped_at(second.id))?;
                    twice(process, family, first, second)
                });
                Outcome::from(pairs.min_by_key(|finding| std::cmp::Reverse(finding.severity)))
            };
            (!copies.is_empty())
                .then(|| if family == Family::CudaDriver { unless_wsl(snapshot, outcome) } else { outcome() })
        };
        TABLE.iter().filter_map(|row| judge(row.family)).collect::<Vec<_>>()
    })
}

fn twice(process: &Process, family: Family, first: &Mapping, second: &Mapping) -> Option<Finding> {
    let (severity, effect) = match family {
        Family::CudaDriver => effect_on_cuda_gdb(process, first, second),
        _ => effect(family, first, second)?,
    };
    let (first_label, second_label) = match family {
        _ if process.basis == Basis::Maps => ("one copy", "another copy"),
        Family::CudaDriver if process.driver_start.is_some_and(|start| start.copy == second.id) => ("hooked", "used"),
        Family::CudaDriver => ("hooked", "second copy"),
        _ => ("first copy", "second copy"),
    };
    let (one, other) = (&first.found.file, &second.found.file);
    let name = one.soname.as_deref().unwrap_or(&first.found.path);
    let interchangeable = one.is_interchangeable_with(other);
    let caller = caller_name(second);
    let stayed = first.load.closed.then(|| format!("{} was closed, but the close did not unload it", first.found.path));
    let finding = Finding::new(severity, format!("two copies of the {} are loaded; {effect}", family.title()))
        .mapping(first, first_label)
        .mapping(second, second_label)
        .any_evidence([describe(one), describe(other)].into_iter().chain(stayed));
    Some(match interchangeable && second.load.is_at_run_time() && second.load.name() != name {
        true => finding
            .fix(format!("make {caller} open \"{name}\", or remove {}", second.found.path))
            .remedy(second.id, Remedy::AskFor(name.to_owned())),
        false => finding.fix(format!("keep one install: give {caller} {}, or the reverse", first.found.path)),
    })
}

fn effect_on_cuda_gdb(process: &Process, first: &Mapping, second: &Mapping) -> (Severity, &'static str) {
    match process.driver_start {
        None if process.live.is_some() => {
            (Severity::Warning, "cuda-gdb hooks only the first, and only a trace shows which one runs cuInit")
        }
        None => (Severity::Warning, "cuda-gdb hooks only the first, and no cuInit was seen in either"),
        Some(start) if start.after <= second.id => (Severity::Note, "the second came after cuInit, so cuda-gdb works"),
        Some(start) if start.copy != first.id => {
            (Severity::Error, "cuda-gdb hooks only the first, and cuInit ran in another")
        }
        Some(start) if !second.is_mapped_at(start.after) => {
            (Severity::Note, "the second left before cuInit, so cuda-gdb works")
        }
        Some(_) if misleads_backend(second) => {
            (Severity::Error, "both were there at cuInit, which makes cuda-gdb fail or hang")
        }
        Some(_) => (Severity::Warning, "cuda-gdb works only because the second file is not named libcuda.so"),
    }
}

fn effect(family: Family, first: &Mapping, second: &Mapping) -> Option<(Severity, &'static str)> {
    let is_global = !first.load.is_at_run_time() || first.load.has_flag(libc::RTLD_GLOBAL);
    Some(match family {
        Family::Hsa => (Severity::Error, "the second hsa_init gets EBUSY, and the debugger follows one copy"),
        Family::Hip => (Severity::Error, "each has its own devices, streams and kernels"),
        Family::AmdSmi | Family::RocmSmi if is_global => {
            (Severity::Error, "the second binds to the first one's symbols")
        }
        Family::AmdSmi
        | Family::RocmSmi
        | Family::Comgr
        | Family::Cupti
        | Family::RocprofilerSdk
        | Family::Rocprofiler => {
            (Severity::Warning, "each keeps state that is meant to be the only one in the process")
        }
        Family::Cudart if first.found.file.is_interchangeable_with(&second.found.file) => {
            (Severity::Note, "they share one driver, so cuda-gdb sees both")
        }
        Family::Cudart => (Severity::Warning, "two major releases can coexist, but share no state"),
        _ => return None,
    })
}

fn describe(file: &File) -> String {
    let version = file.version().map(|version| format!("version {version}, ")).unwrap_or_default();
    format!("{} has {version}device {}, inode {}", file.real_path, file.device, file.inode)
}
