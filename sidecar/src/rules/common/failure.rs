//! Words for why a library does not load, shared by every rule that meets one.

use crate::rules::{Change, Finding};
use crate::snapshot::{Cause, Failure, Found, Provider, Via};
use crate::text::{base_name, dir_name, join, shell_word};

const MOST_PLACES: usize = 12;

/// `what` says what does not load.
#[track_caller]
pub fn error(what: &str, failure: &Failure) -> Finding {
    explain(Finding::error(summary(what, failure)), failure)
}

pub fn summary(what: &str, failure: &Failure) -> String {
    format!("{what}: {}", reason(failure))
}

/// Adds the evidence, the fixes and the files.
pub fn explain(finding: Finding, failure: &Failure) -> Finding {
    let mut finding = finding.any_evidence(evidence(failure));
    if failure.cause.is_not_found() && !failure.searched.is_empty() {
        let places: Vec<_> = failure.searched.iter().take(MOST_PLACES).map(Via::to_string).collect();
        let more = if failure.searched.len() > MOST_PLACES { ", and more" } else { "" };
        finding = finding.detail(format!("the loader looked in: {}{more}", places.join(", ")));
    }
    for change in changes(failure) {
        finding = finding.or_fix(change);
    }
    finding = finding.or_fix(advice(failure));
    let files = failure.cause.path().into_iter().chain(failure.chain.last().map(String::as_str));
    files.fold(finding, Finding::file)
}

pub fn reason(failure: &Failure) -> String {
    let name = &failure.name;
    let needer = failure.chain.last().map_or("it", |path| base_name(path));
    let missing = match failure.chain.last() {
        Some(_) => format!("{needer} needs {name}, which"),
        None => name.clone(),
    };
    if let Some(built_for) = &failure.built_for {
        let own = if built_for == "musl" { "glibc" } else { "musl" };
        let lacked = failure.cause.symbol().unwrap_or(name);
        return format!("{needer} was built for {built_for} and needs {lacked}, and this program's C library is {own}");
    }
    match &failure.cause {
        Cause::MissingVersion { version, provider } if failure.cause.needs_newer_glibc() => {
            format!("{needer} needs {version}, and the C library is an older glibc: {}", provider.found.path)
        }
        Cause::Absent if name.contains('/') => format!("{missing} does not exist"),
        Cause::Absent => format!("{missing} is in no directory that the loader searches"),
        Cause::OnlyVersioned { path } => format!("{missing} is installed only as {path}"),
        Cause::OtherVersion { path } => format!("{missing} is not installed; another version is, {path}"),
        Cause::OffPath { path } => format!("{missing} is at {path}, where the loader does not look"),
        Cause::StaleCache { path, .. } => format!("{missing} is at {path} but not in ld.so.cache"),
        Cause::MuslIgnoresConf { path, path_file, .. } => {
            format!("{missing} is at {path}, but musl reads {path_file} and not ld.so.conf")
        }
        Cause::RunpathNotInherited { path, of } => {
            format!("{missing} is at {path}, but the RUNPATH of {} is not inherited", base_name(of))
        }
        Cause::WrapperIsCaller { path, wrapper } => format!(
            "{missing} is at {path}, but {} wraps dlopen and became the caller, so the real caller's RUNPATH is lost",
            base_name(wrapper)
        ),
        Cause::PathSetTooLate { path } => {
            format!("{missing} is at {path}, but LD_LIBRARY_PATH was set after the program started")
        }
        Cause::DanglingLink { path, target } => format!("{path} is a dangling link to {target}"),
        Cause::LinkLoop { path } => format!("{path} is a loop of links"),
        Cause::Denied { path } => format!("{path} cannot be read: permission denied"),
        Cause::Unusable { path, defect, .. } => format!("{path} {defect}"),
        Cause::WrongArch { path, is, wanted } => format!("{path} has the wrong architecture, {is} and not {wanted}"),
        Cause::MissingVersion { version, provider } => {
            format!("{needer} needs the symbol version {version}, which {} lacks", provider.found.path)
        }
        Cause::MissingSymbol { symbol, provider: Some(provider) } => {
            format!("{needer} needs the symbol {symbol}, which {} lacks", provider.found.path)
        }
        Cause::MissingSymbol { symbol, provider: None } => {
            format!("{needer} needs the symbol {symbol}, which no loaded library has")
        }
        Cause::StaticTls => format!("{} uses initial-exec TLS, and dlopen has no static TLS for it", base_name(name)),
        Cause::ExecutableStack => format!("{} wants an executable stack, which dlopen refuses", base_name(name)),
        Cause::Unexplained => "its files show no reason".to_owned(),
    }
}

fn evidence(failure: &Failure) -> Vec<String> {
    let mut evidence = Vec::new();
    if failure.chain.len() > 1 {
        evidence.push(format!("each needs the next: {}", failure.chain.join(" → ")));
    }
    if let Some(provider) = failure.cause.provider() {
        evidence.push(format!("{} was found by {}", provider.found.path, provider.found.via));
        evidence.extend(provider.loaded_earlier_by.iter().map(|caller| format!("{caller} had loaded it earlier")));
    }
    match &failure.cause {
        Cause::Unusable { path, via, .. } if *via != Via::Path => {
            evidence.push(format!("{path} was found by {via}, and ends the search"));
        }
        Cause::StaleCache { conf, .. } | Cause::MuslIgnoresConf { conf, .. } => {
            evidence.push(format!("{} lists {}", conf.file, conf.dir));
        }
        Cause::PathSetTooLate { .. } => evidence.push("the loader reads LD_LIBRARY_PATH once, at exec".to_owned()),
        _ => {}
    }
    evidence.extend(failure.copies.iter().map(|copy| match copy.via {
        Via::Unknown => format!("a copy that would serve is off the search path: {}", copy.path),
        _ => format!("a copy that would serve lost: {} ({})", copy.path, copy.via),
    }));
    evidence
}

fn advice(failure: &Failure) -> String {
    let name = base_name(&failure.name);
    let needer = failure.chain.last().map_or("the caller", String::as_str);
    if let Some(built_for) = &failure.built_for {
        return format!("run the program on a system with {built_for}, or use a build of {needer} for this C library");
    }
    match &failure.cause {
        cause if cause.is_not_found() && failure.name.contains('/') && !failure.chain.is_empty() => {
            full_path_fix(failure, needer)
        }
        Cause::Absent | Cause::OtherVersion { .. } => format!("install {name}"),
        Cause::OnlyVersioned { path } if failure.chain.is_empty() && name.ends_with(".so") => {
            format!("ask for the SONAME, \"{}\"; only development packages have {name}", base_name(path))
        }
        Cause::OnlyVersioned { path } => {
            format!("restore the link: ln -s {} {}/{name}", base_name(path), dir_name(path))
        }
        Cause::OffPath { path } => {
            format!(
                "give {needer} a RUNPATH of {}, or list that directory in the loader's configuration",
                dir_name(path)
            )
        }
        Cause::StaleCache { .. } => "run ldconfig as root".to_owned(),
        Cause::MuslIgnoresConf { conf, path_file, .. } => {
            format!("add {} to {path_file}; a new file must list /lib, /usr/local/lib and /usr/lib too", conf.dir)
        }
        Cause::RunpathNotInherited { path, .. } => format!("give {needer} a RUNPATH of its own: {}", dir_name(path)),
        Cause::WrapperIsCaller { path, wrapper } => {
            format!("while {} is in use, add {} to LD_LIBRARY_PATH", base_name(wrapper), dir_name(path))
        }
        Cause::PathSetTooLate { path } => {
            format!("open {path} by its path, or set the variable before the program starts")
        }
        Cause::DanglingLink { path, target } => format!("install {target}, or remove {path}"),
        Cause::LinkLoop { path } => format!("point {path} at the library's file"),
        Cause::Denied { path } => format!("let this user read {path} and enter the directories above it"),
        Cause::Unusable { path, .. } if failure.copies.is_empty() => format!("reinstall {path}"),
        Cause::Unusable { path, .. } => format!("remove {path}"),
        Cause::WrongArch { wanted, .. } => format!("install the {wanted} build of {name}"),
        cause if cause.needs_newer_glibc() && cause.provider().is_some_and(|it| it.found.via.is_the_systems()) => {
            format!("use a build of {needer} for this glibc, or a newer system")
        }
        Cause::MissingVersion { .. } | Cause::MissingSymbol { .. } => provider_fix(failure, needer),
        Cause::StaticTls => format!("rebuild {name} without -ftls-model=initial-exec, or load it at start-up"),
        Cause::ExecutableStack => format!("relink {name} with -z noexecstack, or run patchelf --clear-execstack on it"),
        Cause::Unexplained => "print dlerror() after the failed call, and read the loader's own message".to_owned(),
    }
}

/// The changes that a model can try, the best first.
fn changes(failure: &Failure) -> Vec<Change> {
    match &failure.cause {
        _ if failure.built_for.is_some() || failure.name.contains('/') => Vec::new(),
        Cause::OffPath { .. } | Cause::WrapperIsCaller { .. } => vec![extend_path([failure])],
        Cause::OnlyVersioned { path } if !failure.chain.is_empty() || !failure.name.ends_with(".so") => {
            vec![Change::symlink(&join(dir_name(path), &failure.name), base_name(path))]
        }
        cause => cause.provider().map(|provider| provider_changes(failure, provider)).unwrap_or_default(),
    }
}

/// The copy beside the file that needs it is of that file's release. Any other may be of a third one.
fn best_copy(failure: &Failure) -> Option<&Found> {
    let beside = |copy: &&Found| failure.chain.last().is_some_and(|needer| dir_name(needer) == dir_name(&copy.path));
    failure.copies.iter().find(beside).or(failure.copies.first())
}

/// Other programs need a library that the system supplies, so it is never the one to go.
fn provider_changes(failure: &Failure, provider: &Provider) -> Vec<Change> {
    let Some(best) = best_copy(failure) else { return Vec::new() };
    let in_the_way = failure.copies.iter().take_while(|copy| copy.path != best.path);
    let mut changes = Vec::from_iter(take_off_path([&provider.found].into_iter().chain(in_the_way)));
    changes.push(Change::prepend_to("LD_PRELOAD", &best.path));
    changes
}

fn provider_fix(failure: &Failure, needer: &str) -> String {
    let Some(provider) = failure.cause.provider() else {
        return format!("use a build of {needer} for the installed libraries, or link it with the one that it lacks");
    };
    let old = &provider.found.path;
    if provider.found.via.is_the_systems() {
        format!("upgrade the package of {old}, or use a build of {needer} for this system")
    } else {
        format!("replace {old} with the release that {needer} was built for, or rebuild that against this one")
    }
}

/// A `DT_NEEDED` entry with a slash is opened as it stands.
fn full_path_fix(failure: &Failure, needer: &str) -> String {
    let target = failure.cause.path().unwrap_or("LIBRARY");
    format!(
        "no search path helps: make a link at that very path (ln -s {} {}), or relink {needer} against the SONAME",
        shell_word(target),
        shell_word(&failure.name)
    )
}

/// Puts the directories of all the copies that were missed on the search path.
pub fn extend_path<'a>(failures: impl IntoIterator<Item = &'a Failure>) -> Change {
    let mut entries = Vec::new();
    for failure in failures {
        for path in failure.cause.path().into_iter().chain(failure.also_off_path.iter().map(String::as_str)) {
            let dir = dir_name(path).to_owned();
            if !entries.contains(&dir) {
                entries.push(dir);
            }
        }
    }
    Change::PrependToPath { variable: "LD_LIBRARY_PATH".to_owned(), entries }
}

/// Removes the entries of `LD_LIBRARY_PATH` that lead to some copies. `None` unless each was found through one.
pub fn take_off_path<'a>(copies: impl IntoIterator<Item = &'a Found>) -> Option<Change> {
    let mut entries = Vec::new();
    for copy in copies {
        let Via::LibraryPath { entry } = &copy.via else { return None };
        if !entries.contains(entry) {
            entries.push(entry.clone());
        }
    }
    (!entries.is_empty()).then(|| Change::RemoveFromPath { variable: "LD_LIBRARY_PATH".to_owned(), entries })
}
