mod package;
#[cfg(test)]
mod tests;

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
    messages: &[],
    explains: &[],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_program(snapshot, |process| {
        if process.families().is_empty() {
            return Vec::new();
        }
        Outcome::all(process.numbered_loads().filter_map(|(id, load)| judge_load(id, load)))
    })
}

fn judge_load(id: LoadId, load: &Load) -> Option<Finding> {
    let name = base_name(load.name());
    let file = &load.found.as_ref()?.file;
    let family = file.family()?;
    let soname = file.soname.as_deref()?;
    if !name.ends_with(".so") || Family::named(name) != Some(family) || version_suffix(soname).is_none() {
        return None;
    }
    let title = family.title();
    let finding = match load.found_by_soname().filter(|other| !other.file.is_same_build(file)) {
        Some(other) => Finding::warning(format!("{name} and {soname} are different builds of the {title}"))
            .evidence(format!("{name} was used: {}", file.real_path))
            .evidence(format!("{soname} would be {} ({})", other.file.real_path, other.via))
            .file(&file.real_path)
            .file(&other.file.real_path),
        None => Finding::note(format!("the {title} was asked for as {name}, a name that many installs lack"))
            .file(&file.real_path),
    };
    let finding = finding.load(id, "").vendor(family.vendor()).fix(format!("ask for the SONAME, \"{soname}\""));
    Some(finding.remedy(id, Remedy::AskFor(soname.to_owned())))
}
