//! `load-failed` when auditing: files that a loader will refuse, and libraries and symbols that it will not find.

use std::collections::{BTreeSet, HashSet};

use crate::catalogue::libraries::{Name, classify};
use crate::catalogue::packaging;
use crate::rules::checks::unversioned_name;
use crate::rules::common::failure;
use crate::rules::common::package::relations::{Dependency, Relations};
use crate::rules::common::package::{audit, gravity, is_unversioned, relative_path};
use crate::rules::{Finding, Outcome, Severity};
use crate::snapshot::package::{
    Format, LoadFault, LoadFaultKind, Package, Packages, Request, RequestSource, Standing, UnmetNeed,
    is_python_extension,
};
use crate::snapshot::{Cause, Snapshot};
use crate::text::{base_name, count, dir_name, shell_word};

const MOST_NEEDS: usize = 6;
/// Python's and Julia's packages load their dependencies themselves, by path, before the library that needs them.
const SELF_LOADING_DIRS: [&str; 3] = ["/site-packages/", "/dist-packages/", "/artifacts/"];

pub fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    audit(snapshot, |packages| {
        let relations = Relations::of(packages);
        let mut outcomes = Vec::new();
        outcomes.extend(packages.load_faults.iter().filter_map(|fault| refused(packages, fault)).map(Outcome::from));
        let mut reported = HashSet::new();
        for request in &packages.requests {
            if request.source != RequestSource::Needed
                || packaging::comes_with_driver(&request.name) && !is_unversioned(request)
            {
                outcomes.extend(not_opened(packages, &relations, request));
            } else if unversioned_name::package::severity(packages, &relations, request).is_some() {
                reported.insert((&request.caller, &request.name));
            } else if let Some(finding) = undeclared_gpu_library(packages, &relations, request) {
                reported.insert((&request.caller, &request.name));
                outcomes.push(finding.into());
            }
        }
        let mut outside = BTreeSet::new();
        for need in &packages.unmet_needs {
            let cause = &need.failure.cause;
            let is_reported =
                reported.contains(&(&need.needer, &need.failure.name)) || has_own_finding(packages, cause);
            if need.is_preloaded || (is_reported && cause.provider().is_none()) {
                continue;
            }
            if let Some(finding) = fault_of_the_package(packages, &relations, need) {
                outcomes.push(finding.into());
            } else if packages.is_whole_system || cause.provider().is_some() {
                outcomes.push(unmet(packages, &relations, need));
            } else {
                outside.insert(&need.failure.name);
            }
        }
        if let Some(first) = outside.first() {
            let number = count(outside.len(), "needed file");
            let why = format!("the audited files lack {number}, such as {first}; --root gives them a system");
            outcomes.push(Outcome::not_checked(why));
        }
        outcomes.extend(packages.unfollowed.iter().map(Outcome::not_checked));
        outcomes
    })
}

fn refused(packages: &Packages, fault: &LoadFault) -> Option<Finding> {
    let path = &fault.file.real_path;
    let is_gpu_library = fault.file.gpu.is_some() || classify(path).is_library();
    let severity = gravity(packages, path, is_gpu_library);
    // What a program has from its start never goes through `dlopen`.
    let is_only_linked = fault.linked_by.is_some() && fault.opened_by.is_none() && !is_gpu_library;
    let finding = match &fault.kind {
        LoadFaultKind::Damaged { defect } => {
            Finding::new(severity, format!("{path} {defect}, so no loader can use it"))
                .fix("build or copy the file again")
        }
        LoadFaultKind::ExecutableStack | LoadFaultKind::InitialExecTlsOnMusl if is_only_linked => return None,
        LoadFaultKind::ExecutableStack => Finding::warning(format!(
            "{path} wants an executable stack, which dlopen refuses from glibc 2.41 on"
        ))
        .fix(format!(
            "link it with -Wl,-z,noexecstack, or run patchelf --clear-execstack {}",
            shell_word(&packages.in_build(path))
        )),
        LoadFaultKind::InitialExecTlsOnMusl => {
            let severity = if fault.opened_by.is_some() { Severity::Error } else { Severity::Warning };
            Finding::new(severity, format!("{path} uses initial-exec TLS, so musl's dlopen refuses it"))
                .evidence("musl says \"initial-exec TLS resolves to dynamic definition\"")
                .fix("build it with -ftls-model=global-dynamic, and without tls_model(\"initial-exec\") attributes")
        }
        LoadFaultKind::GlibcOnMusl { needs, has_gcompat } => {
            let severity = if needs.is_empty() || *has_gcompat { Severity::Warning } else { severity };
            let named = needs.iter().take(MOST_NEEDS).map(String::as_str).collect::<Vec<_>>().join(", ");
            Finding::new(severity, format!("{path} is built for glibc, and would be loaded by musl"))
                .any_evidence((!needs.is_empty()).then(|| format!("it needs what musl lacks: {named}")))
                .any_evidence(has_gcompat.then(|| "gcompat supplies only a part of glibc".to_owned()))
                .fix("build it against musl")
        }
    };
    let opener = fault.opened_by.as_ref().map(|opener| format!("{opener} brings it in at run time"));
    Some(finding.any_evidence(opener).shipped(packages, path))
}

/// A package has to declare a GPU library that it links against, wherever the builder happened to find it.
fn undeclared_gpu_library(packages: &Packages, relations: &Relations, request: &Request) -> Option<Finding> {
    let Request { caller, name, .. } = request;
    let package = packages.owner(caller).filter(|package| package.is_audited_package())?;
    let is_own = |path: &str| packages.are_in_one_package(caller, path);
    let is_held = request.copies.iter().any(|copy| is_own(&copy.path) && base_name(&copy.path).starts_with(name))
        || request.lookup.as_ref().is_ok_and(|found| is_own(&found.file.real_path));
    // A root says what is missing, and stands for the system that a wheel leaves its libraries to.
    let root_decides = packages.has_root && (request.lookup.is_err() || package.format == Format::Wheel);
    if is_held
        || root_decides
        || packaging::comes_with_driver(name)
        || packaging::is_renamed_by_a_repair(name)
        || relations.brings_requested(request, name)
        || relations.may_bring_cuda(package)
    {
        return None;
    }
    let finding = undeclared(relations, package, caller, name, relations.provider(request, name));
    Some(finding.requested(packages, request))
}

fn undeclared(
    relations: &Relations,
    package: &Package,
    needer: &str,
    name: &str,
    provider: Option<&Package>,
) -> Finding {
    let may_be_optional = matches!(classify(needer), Name::PlugIn(_)) || needer.contains("/plugins/");
    let dependency = Dependency { caller: needer, name, soname: Some(name), provider, may_be_optional };
    let needer = base_name(needer);
    Finding::warning(format!("{needer} needs {name}, which the package {} neither holds nor depends on", package.name))
        .fix(dependency.advice(relations, package.format))
}

/// What can be told of a missing library from the packages alone, whatever system they are installed on.
fn fault_of_the_package(packages: &Packages, relations: &Relations, need: &UnmetNeed) -> Option<Finding> {
    let UnmetNeed { user, needer, failure, .. } = need;
    let name = &failure.name;
    let package = packages.owner(needer).filter(|package| package.is_audited_package())?;
    // A plug-in finds the libraries of its host in memory, and may be for something that few users have.
    let must_load = need.stands_alone || is_python_extension(user) || classify(name).is_library();
    let finding = match &failure.cause {
        Cause::OffPath { path } | Cause::RunpathNotInherited { path, .. } if must_load => {
            off_the_runpath(packages, relations, package, need, path)?
        }
        cause if !cause.is_not_installed() => return None,
        _ if package.format == Format::Wheel && packaging::is_renamed_by_a_repair(name) => lost(package, need)?,
        _ if must_load && !packages.is_whole_system && !may_come_from_elsewhere(relations, package, name) => {
            undeclared(relations, package, needer, name, None)
        }
        _ => return None,
    };
    Some(finding.shipped(packages, needer).named(name))
}

fn may_come_from_elsewhere(relations: &Relations, package: &Package, name: &str) -> bool {
    let is_of_the_platform = packaging::is_left_to_the_user(name) || packaging::is_in_manylinux(name);
    // conda's libgcc holds all of GCC's run-time libraries.
    (package.format.is_relocatable() && is_of_the_platform)
        || (package.format == Format::Conda && name.starts_with("libgomp."))
        || !relations.unseen(package).is_empty()
        || relations.brings(package, name, &[])
}

/// No system has a library under the name that `auditwheel` gave it. Only a framework may have the same one.
fn lost(package: &Package, UnmetNeed { needer, failure, .. }: &UnmetNeed) -> Option<Finding> {
    let looks_in_own_wheel =
        needer.contains(".libs/") || failure.searched.iter().any(|via| via.to_string().contains(".libs"));
    if !looks_in_own_wheel && package.depends.iter().flatten().any(|name| packaging::is_framework(name)) {
        return None;
    }
    let finding = Finding::error(format!("{} needs {}, which is not in the wheel", base_name(needer), failure.name))
        .evidence("auditwheel gave it that name when it bundled it, so no system has it");
    Some(finding.fix("run auditwheel repair on the original wheel again; leave a library out only with --exclude"))
}

/// The library is in the package or in a dependency, at `copy`, and the search does not get there.
fn off_the_runpath(
    packages: &Packages,
    relations: &Relations,
    package: &Package,
    UnmetNeed { needer, failure, .. }: &UnmetNeed,
    copy: &str,
) -> Option<Finding> {
    let name = &failure.name;
    let provider = packages.owner(copy).filter(|it| it.is_audited_package() && it.format == package.format)?;
    // Install scripts put a system's libraries on the path, and pip moves a wheel's `.data` to where it is not modelled.
    let is_modelled = (package.format.is_relocatable() || classify(name).is_library())
        && ![needer, copy].iter().any(|path| path.contains(".data/"));
    if !is_modelled {
        return None;
    }
    if provider.name != package.name && !relations.brings(package, name, &[copy]) {
        return Some(undeclared(relations, package, needer, name, Some(provider)));
    }
    let entry = format!("$ORIGIN/{}", relative_path(dir_name(needer), dir_name(copy)));
    let command = format!(
        "patchelf --add-rpath {} {}",
        shell_word(entry.trim_end_matches('/')),
        shell_word(&packages.in_build(needer))
    );
    let finding = Finding::warning(format!("{} needs {name}, and its RUNPATH does not reach it", base_name(needer)))
        .evidence(format!("the package {} has it at {}", provider.name, packages.in_build(copy)))
        .any_evidence(
            failure.searched.iter().filter(|via| !via.is_the_systems()).map(|via| format!("it looks in {via}")),
        );
    Some(finding.fix(format!("correct the RUNPATH: {command}")))
}

/// For a library that is certain to be opened at run time. Only a whole system shows that it is not there.
fn not_opened(packages: &Packages, relations: &Relations, request: &Request) -> Option<Outcome> {
    let Err(why) = &request.lookup else { return None };
    if !request.source.is_certain() || is_unversioned(request) {
        return None;
    }
    let name = &request.name;
    let severity = match &why.cause {
        cause if has_own_finding(packages, cause) => return None,
        Cause::WrongArch { .. } if packages.is_whole_system => Severity::Error,
        _ if packaging::comes_with_driver(name) => return None,
        cause if cause.is_not_installed() && may_come_later(packages, relations, &request.caller, name) => {
            return Some(left_to_a_dependency(&request.caller, name));
        }
        _ if !packages.is_whole_system => {
            let why = format!("{name} is not on the search path of the audited files; --root gives them a system");
            return Some(Outcome::not_checked(why));
        }
        Cause::OffPath { .. } => off_the_path(&request.caller),
        cause if cause.is_not_installed() => return None,
        _ => Severity::Error,
    };
    let what = format!("{} cannot load its library", base_name(&request.caller));
    let finding = Finding::new(severity, failure::summary(&what, why));
    Some(failure::explain(finding.requested(packages, request), why).into())
}

fn unmet(packages: &Packages, relations: &Relations, need: &UnmetNeed) -> Outcome {
    let UnmetNeed { user, needer, failure, .. } = need;
    let severity = match &failure.cause {
        cause if cause.is_not_installed() && may_come_later(packages, relations, needer, &failure.name) => {
            return left_to_a_dependency(needer, &failure.name);
        }
        Cause::OffPath { .. } => off_the_path(user),
        cause if need.stands_alone || cause.provider().is_some() || classify(&failure.name).is_library() => {
            Severity::Error
        }
        // A plug-in for something that is not installed is often never loaded.
        _ => Severity::Warning,
    };
    let missing = match &failure.cause {
        Cause::MissingSymbol { symbol, .. } => symbol,
        Cause::MissingVersion { version, .. } => version,
        _ => &failure.name,
    };
    let finding = Finding::new(severity, failure::summary("a dependency is not met", failure))
        .shipped(packages, needer)
        .named(missing)
        .any_evidence((user != needer).then(|| format!("{user} brings it in")));
    failure::explain(finding, failure).into()
}

/// A broken link is reported once, and not again for each file that needs it.
fn has_own_finding(packages: &Packages, cause: &Cause) -> bool {
    let is_reported_link = |path: &str| packages.broken_links.iter().any(|link| link.path == path);
    cause.path().is_some_and(is_reported_link)
}

/// Whether a package that is yet to be installed may bring `library` along with its dependencies.
fn may_come_later(packages: &Packages, relations: &Relations, needer: &str, library: &str) -> bool {
    let Some(package) = packages.owner(needer) else { return false };
    let is_yet_to_be_installed = package.standing == Standing::Audited || !packages.has_root;
    let has_unseen = package.format != Format::Loose && !relations.unseen(package).is_empty();
    // A root has the dependencies of a system's packages, but not those of a wheel.
    let is_unknown = if package.format.is_relocatable() {
        packaging::is_left_to_the_user(library)
            || (has_unseen && !classify(library).is_library())
            || relations.may_bring_cuda(package)
    } else {
        has_unseen && !packages.has_root
    };
    is_yet_to_be_installed && (is_unknown || relations.brings(package, library, &[]))
}

fn left_to_a_dependency(needer: &str, library: &str) -> Outcome {
    Outcome::not_checked(format!("{needer} needs {library}, from a dependency that is not among the audited files"))
}

/// Whoever starts the program may well put the directory on the path.
fn off_the_path(user: &str) -> Severity {
    if SELF_LOADING_DIRS.iter().any(|dir| user.contains(dir)) { Severity::Note } else { Severity::Warning }
}

#[cfg(test)]
mod tests {
    use crate::rules::Code::LoadFailed;
    use crate::rules::common::package::testing::{APP, audited, package};
    use crate::rules::testing::{Answer, ERROR, HSA, WARNING, answer, library};
    use crate::snapshot::package::{LoadFault, LoadFaultKind, Packages, UnmetNeed};
    use crate::snapshot::{Cause, Failure};

    #[test]
    fn a_missing_dependency_is_a_fault_unless_the_package_will_bring_it() {
        let failure = Failure { name: "libdrm.so.2".to_owned(), cause: Cause::Absent, ..Failure::default() };
        let need = UnmetNeed {
            user: APP.to_owned(),
            needer: APP.to_owned(),
            stands_alone: true,
            is_preloaded: false,
            failure,
        };
        let on_a_root = |depends| {
            audited(Packages {
                is_whole_system: true,
                has_root: true,
                unmet_needs: vec![need.clone()],
                ..package(depends)
            })
        };
        assert_eq!(answer(LoadFailed, &on_a_root(&["zlib1g"])), ERROR);
        assert_eq!(answer(LoadFailed, &on_a_root(&["libdrm2"])), Answer::NotChecked);
    }

    #[test]
    fn an_executable_stack_matters_only_to_dlopen() {
        let with = |path, linked_by| {
            let fault =
                LoadFault { file: library(path), kind: LoadFaultKind::ExecutableStack, opened_by: None, linked_by };
            audited(Packages { load_faults: vec![fault], ..package(&[]) })
        };
        assert_eq!(answer(LoadFailed, &with(HSA, Some(APP.to_owned()))), WARNING);
        assert_eq!(answer(LoadFailed, &with("/usr/lib/libx.so.1", Some(APP.to_owned()))), Answer::Passed);
    }
}
