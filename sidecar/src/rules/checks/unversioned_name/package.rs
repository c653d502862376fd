//! `unversioned-name` when auditing: a request that only a development package's link would meet.

use crate::rules::common::package::is_unversioned;
use crate::rules::common::package::relations::Relations;
use crate::rules::common::package::{asks, audit};
use crate::rules::{Finding, Outcome, Severity};
use crate::snapshot::Snapshot;
use crate::snapshot::package::{Format, Package, Packages, Priority, Request, RequestSource};
use crate::text::base_name;
use crate::vendors::Family;

pub fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    audit(snapshot, |packages| {
        let relations = Relations::of(packages);
        packages.requests.iter().filter_map(|request| judge(packages, &relations, request)).map(Outcome::from).collect()
    })
}

fn judge(packages: &Packages, relations: &Relations, request: &Request) -> Option<Finding> {
    let name = base_name(&request.name);
    let family = Family::named(name).filter(|_| is_unversioned(request))?;
    let soname = relations.soname(request);
    let is_optional = family.is_optional_plug_in() && request.copies.is_empty() && !request.source.is_certain();
    if is_optional || soname.as_deref() == Some(name) || relations.brings_requested(request, name) {
        return None;
    }
    let finding = match request.copies.iter().find(|copy| base_name(&copy.path) == name) {
        Some(copy) => match packages.owner(&copy.path) {
            Some(owner) if owner.format != Format::Loose && Package::is_dev_name(&owner.name) => {
                let finding = Finding::warning(format!("{}, which only the package {} has", asks(request), owner.name));
                (!packages.are_in_one_package(&request.caller, &copy.path)).then_some(finding.file(&copy.path))?
            }
            // A staging folder has not been split into packages yet.
            Some(owner) if owner.format == Format::Loose && copy.is_link && copy.path.starts_with("/usr/lib") => {
                Finding::note(format!("{}, a link that distributions move to a -dev package", asks(request)))
                    .file(&copy.path)
            }
            _ => return None,
        },
        None => {
            let severity = match request.source {
                RequestSource::Note(Priority::Suggested) | RequestSource::String => Severity::Warning,
                // The driver's installers make the link, and some containers leave it out.
                _ if family.comes_with_driver() => Severity::Warning,
                _ => Severity::Error,
            };
            let installed_as = request.copies.first().map(|copy| format!("the library is installed as {}", copy.path));
            Finding::new(severity, format!("{}, which only a -dev package would supply", asks(request)))
                .any_evidence(installed_as)
        }
    };
    let provider = soname.as_ref().and_then(|soname| {
        Some(format!("the package {} provides {soname}", relations.provider(request, soname)?.name))
    });
    let wanted = soname.map_or(format!("its SONAME, \"{name}.N\""), |soname| format!("its SONAME, \"{soname}\""));
    let fix = match request.source {
        RequestSource::Needed => format!("link against a build of the {} that has {wanted}", family.title()),
        _ => format!("open the {} by {wanted}", family.title()),
    };
    Some(finding.requested(packages, request).any_evidence(provider).fix(fix))
}
