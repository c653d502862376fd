//! `load-failed` when auditing: files that a loader will refuse, and GPU libraries that it will not find.

use crate::rules::common::failure;
use crate::rules::common::package::is_unversioned;
use crate::rules::common::package::relations::Relations;
use crate::rules::common::package::{audit, gravity};
use crate::rules::{Finding, Outcome, Severity};
use crate::snapshot::package::{Obstacle, ObstacleKind, Packages, Request, RequestSource};
use crate::snapshot::{Cause, Snapshot};
use crate::text::{base_name, shell_word};
use crate::vendors::Family;

const MOST_NEEDS: usize = 6;

pub fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    audit(snapshot, |packages| {
        let relations = Relations::of(packages);
        let refused = packages.obstacles.iter().filter_map(|obstacle| refused(packages, obstacle));
        let not_found = packages.requests.iter().filter_map(|request| not_found(packages, &relations, request));
        refused.map(Outcome::from).chain(not_found).collect()
    })
}

fn refused(packages: &Packages, obstacle: &Obstacle) -> Option<Finding> {
    let path = &obstacle.file.real_path;
    let is_gpu_library = obstacle.file.gpu.is_some() || Family::named(path).is_some();
    let severity = gravity(packages, path, is_gpu_library);
    // What a program has from its start never goes through `dlopen`.
    let is_only_linked = obstacle.linked_by.is_some() && obstacle.opened_by.is_none() && !is_gpu_library;
    let finding = match &obstacle.kind {
        ObstacleKind::Damaged { defect } => Finding::new(severity, format!("{path} {defect}, so no loader can use it"))
            .fix("build or copy the file again"),
        ObstacleKind::ExecutableStack | ObstacleKind::InitialExecTlsOnMusl if is_only_linked => return None,
        ObstacleKind::ExecutableStack => {
            Finding::warning(format!("{path} wants an executable stack, which dlopen refuses from glibc 2.41 on"))
                .fix(format!("link it with -Wl,-z,noexecstack, or run patchelf --clear-execstack {}", shell_word(path)))
        }
        ObstacleKind::InitialExecTlsOnMusl => {
            let severity = if obstacle.opened_by.is_some() { Severity::Error } else { Severity::Warning };
            Finding::new(severity, format!("{path} uses initial-exec TLS, so musl's dlopen refuses it"))
                .evidence("musl says \"initial-exec TLS resolves to dynamic definition\"")
                .fix("build it with -ftls-model=global-dynamic, and without tls_model(\"initial-exec\") attributes")
        }
        ObstacleKind::GlibcOnMusl { needs, has_gcompat } => {
            let severity = if needs.is_empty() || *has_gcompat { Severity::Warning } else { severity };
            let named = needs.iter().take(MOST_NEEDS).map(String::as_str).collect::<Vec<_>>().join(", ");
            Finding::new(severity, format!("{path} is built for glibc, and would be loaded by musl"))
                .any_evidence((!needs.is_empty()).then(|| format!("it needs what musl lacks: {named}")))
                .any_evidence(has_gcompat.then(|| "gcompat supplies only a part of glibc".to_owned()))
                .fix("build it against musl")
        }
    };
    let opener = obstacle.opened_by.as_ref().map(|opener| format!("{opener} brings it in at run time"));
    Some(finding.any_evidence(opener).shipped(packages, path))
}

/// A part of a system lacks most libraries, so only there can a missing one be told from one that was left out.
fn not_found(packages: &Packages, relations: &Relations, request: &Request) -> Option<Outcome> {
    let why = request.lookup.as_ref().err().filter(|_| request.source.is_certain() && !is_unversioned(request))?;
    let is_from_driver = Family::named(&request.name).is_some_and(Family::comes_with_driver);
    let is_link_fault = |path: &str| packages.broken_links.iter().any(|link| link.path == path);
    let severity = match &why.cause {
        cause if cause.path().is_some_and(is_link_fault) => return None,
        Cause::WrongArch { .. } if packages.is_whole_system => Severity::Error,
        _ if is_from_driver => return None,
        cause if cause.is_not_installed() && relations.brings_requested(request, &request.name) => return None,
        _ if !packages.is_whole_system => {
            let why =
                format!("{} is not on the search path of the audited files; --root gives them a system", request.name);
            return Some(Outcome::not_checked(why));
        }
        // Whoever starts the program may well put the folder on the path.
        Cause::OffPath { .. } => Severity::Warning,
        cause if cause.is_not_installed() && request.source != RequestSource::Needed => return None,
        _ => Severity::Error,
    };
    let finding = Finding::new(severity, format!("{} cannot load its library", base_name(&request.caller)));
    Some(failure::explain(finding, why).requested(packages, request).into())
}
