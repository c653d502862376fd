use std::collections::HashSet;

use crate::catalogue::libraries::classify;
use crate::rules::common::process::may_have_got_gpu;
use crate::rules::{Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::Snapshot;
use crate::snapshot::software::{Wheel, WheelFile};
use crate::sorting::Sort;
use crate::text::{base_name, shell_word};

pub const RULE: Rule =
    Rule { layer: Layer::Loader, page: include_str!("package_conflict.md"), checks: &[check], causes: &[] };

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut files: Vec<_> = snapshot.software.wheel_files.iter().map(|it| (lacked_symbol(snapshot, it), it)).collect();
    // The files of one pair of wheels are one fault, and one that broke a load tells it best.
    files.order_by(|(lacked, _)| lacked.is_none());
    let mut seen = HashSet::new();
    files.retain(|(_, file)| seen.insert(Vec::from_iter(file.owners.iter().map(Wheel::to_string))));
    files.into_iter().map(|(lacked, file)| judge(snapshot, file, lacked).into()).collect()
}

fn judge(snapshot: &Snapshot, file: &WheelFile, lacked: Option<&str>) -> Option<Finding> {
    let broken_pin = file.pins.iter().find(|(_, pinned)| !is_met(file, pinned));
    let name = base_name(&file.path);
    let owners: Vec<_> = file.owners.iter().map(Wheel::to_string).collect();
    let has_two_owners = owners.len() > 1;
    let mut summary = if has_two_owners {
        format!("{} both install {name}", owners.join(" and "))
    } else {
        let (by, pinned) = broken_pin?;
        format!("{by} requires {pinned}, and {name} is from {}", owners.first()?)
    };
    if let Some(symbol) = lacked {
        summary += &format!("; the copy on disk lacks {symbol}");
    }
    // People replace a pinned NCCL or cuDNN on purpose, and the last of two installs is often the right one.
    let is_the_pinned_copy = !file.pins.is_empty() && broken_pin.is_none() && file.on_disk.is_some();
    let severity = match lacked {
        Some(_) if snapshot.program_failed() => Severity::Error,
        Some(_) => Severity::Warning,
        None if has_two_owners && !is_the_pinned_copy => Severity::Warning,
        None if broken_pin.is_some() && !may_have_got_gpu(snapshot) => Severity::Warning,
        None => Severity::Note,
    };
    let mut finding = Finding::new(severity, summary).file(&file.path).fix(fix(file));
    finding = finding.any_evidence(file.on_disk.iter().map(|wheel| format!("{} is from {wheel}", file.path)));
    finding = finding.any_evidence(file.pins.iter().map(|(by, pinned)| format!("{by} requires {pinned}")));
    Some(Finding { vendor: classify(name).vendor(), ..finding })
}

fn is_met(file: &WheelFile, pinned: &Wheel) -> bool {
    let fits = |wheel: &Wheel| wheel.name == pinned.name && is_version(&wheel.version, &pinned.version);
    file.on_disk.as_ref().map_or_else(|| file.owners.iter().any(fits), fits)
}

/// As `==` compares: 2.1 is 2.1.0, a local part such as `+cu128` need not be named, and `.*` stands for any rest.
fn is_version(version: &str, pinned: &str) -> bool {
    if let Some(start) = pinned.strip_suffix('*') {
        return format!("{version}.").starts_with(start);
    }
    let public = version.split('+').next().unwrap_or(version);
    version == pinned || public.trim_end_matches(".0") == pinned.trim_end_matches(".0")
}

/// The symbol or symbol version that some load needed of the file.
fn lacked_symbol<'a>(snapshot: &'a Snapshot, file: &WheelFile) -> Option<&'a str> {
    for process in snapshot.programs() {
        for failure in process.loads.iter().filter_map(|load| load.failure.as_deref()).chain(&process.unbound) {
            if failure.cause.provider().is_some_and(|provider| provider.found.file.real_path == file.path) {
                return failure.cause.symbol();
            }
        }
    }
    None
}

/// pip removes a shared file with either owner, so the one that stays has to be installed again.
fn fix(file: &WheelFile) -> String {
    let names: Vec<_> = file.owners.iter().map(|owner| shell_word(&owner.name)).collect();
    let uninstall = format!("pip uninstall -y {}", names.join(" "));
    let Some((_, pinned)) = file.pins.first() else { return format!("{uninstall}, then install only one of them") };
    let install = format!("pip install --no-deps {}", shell_word(&format!("{}=={}", pinned.name, pinned.version)));
    if names.len() > 1 { format!("{uninstall} && {install}") } else { install }
}
