mod log;
mod package;

use crate::rules::common::process::each_program;
use crate::rules::{Finding, Layer, Outcome, Remedy, Rule};
use crate::snapshot::LoadId;
use crate::snapshot::{Load, Snapshot};
use crate::text::base_name;
use crate::vendors::Family;
use crate::vendors::families::version_suffix;

pub const RULE: Rule = Rule {
    layer: Layer::Loader,
    page: include_str!("page.md"),
    checks: &[check, package::check],
    messages: log::MESSAGES,
    explains: &[],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_program(snapshot, |process| match process.mappings().any(|mapping| mapping.found.file.gpu.is_some()) {
        true => Outcome::all(process.numbered_loads().filter_map(|(index, load)| unversioned(index, load))),
        false => Vec::new(),
    })
}

fn unversioned(index: LoadId, load: &Load) -> Option<Finding> {
    let (name, found) = (base_name(load.name()), load.found.as_ref()?);
    let family = found.file.family().filter(|family| name.ends_with(".so") && Family::named(name) == Some(*family))?;
    let soname = found.file.soname.as_deref().filter(|soname| version_suffix(soname).is_some())?;
    let by_soname = load.by_soname.as_deref().and_then(|lookup| lookup.as_ref().ok());
    let finding = match by_soname.filter(|other| !other.file.is_same_build(&found.file)) {
        Some(other) => Finding::warning(format!("{name} and {soname} are different builds of the {}", family.title()))
            .evidence(format!("{name} was used: {}", found.file.real_path))
            .evidence(format!("{soname} would be {} ({})", other.file.real_path, other.via))
            .file(&found.file.real_path)
            .file(&other.file.real_path),
        None => {
            Finding::note(format!("the {} was asked for as {name}, a name that many installs lack", family.title()))
                .file(&found.file.real_path)
        }
    };
    let finding = finding.load(index, "").vendor(family.vendor()).fix(format!("ask for the SONAME, \"{soname}\""));
    Some(finding.remedy(index, Remedy::AskFor(soname.to_owned())))
}
