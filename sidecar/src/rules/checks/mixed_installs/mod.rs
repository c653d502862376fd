mod log;

use crate::rules::common::process::each_program;
use crate::rules::{Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::{File, Mapping, Process, Snapshot};
use crate::text::dir_name;
use crate::vendors::families::{Suite, TABLE};
use crate::vendors::{amd, major_minor, numbers};

pub const RULE: Rule = Rule {
    layer: Layer::Loader,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_program(snapshot, |process| {
        [Suite::Rocm, Suite::Driver, Suite::Cublas]
            .into_iter()
            .filter_map(|suite| judge(process, suite))
            .collect::<Vec<_>>()
    })
}

fn judge(process: &Process, suite: Suite) -> Option<Outcome> {
    let in_use = |copy: &Mapping| process.driver_start.is_some_and(|start| start.copy == copy.id);
    let families = TABLE.iter().filter(|row| row.suite == Some(suite)).map(|row| row.family);
    let members: Vec<_> = families.filter_map(|it| process.copies_of(it).min_by_key(|copy| !in_use(copy))).collect();
    let mut pairs =
        members.iter().enumerate().flat_map(|(at, one)| members[at + 1..].iter().map(move |other| (one, other)));
    (members.len() > 1).then(|| pairs.find_map(|(one, other)| mixed(process, suite, one, other)).into())
}

fn mixed(process: &Process, suite: Suite, one: &Mapping, other: &Mapping) -> Option<Finding> {
    let (first, second) = (&one.found.file, &other.found.file);
    // Distributions build one folder's libraries to work together, whatever their releases.
    if dir_name(&first.real_path) == dir_name(&second.real_path) {
        return None;
    }
    let displaced = passed_over(process, first, second).or_else(|| passed_over(process, second, first));
    if !differ_in_release(suite, first, second).unwrap_or(displaced.is_some()) {
        return None;
    }
    let severity = if suite == Suite::Driver { Severity::Error } else { Severity::Warning };
    let (first_title, second_title) = (first.family()?.title(), second.family()?.title());
    let version = |file: &File| file.version().map(|version| format!("{} is version {version}", file.real_path));
    let summary =
        format!("the {first_title} and the {second_title} come from different installs, and must be of one release");
    Some(
        Finding::new(severity, summary)
            .mapping(one, "")
            .mapping(other, "")
            .any_evidence([first, second].into_iter().filter_map(version))
            .any_evidence(displaced.map(|file| format!("{} was passed over", file.real_path)))
            .fix(format!(
                "take both from {} or both from {}: drop the search path entry or the request that mixes them",
                dir_name(&first.real_path),
                dir_name(&second.real_path)
            )),
    )
}

/// `None` when the files do not say.
fn differ_in_release(suite: Suite, first: &File, second: &File) -> Option<bool> {
    match suite {
        Suite::Rocm => {
            let releases = |file: &File| amd::releases(file.family()?, file.version(), &file.real_path);
            let (first, second) = (releases(first)?, releases(second)?);
            Some(first.end() < second.start() || second.end() < first.start())
        }
        Suite::Driver | Suite::Cublas => {
            let full = |file: &File| file.version().filter(|version| major_minor(version).is_some()).map(numbers);
            Some(full(first)? != full(second)?)
        }
    }
}

/// The build of `loaded` that is installed beside `anchor`, when that is another one.
fn passed_over<'a>(process: &'a Process, anchor: &File, loaded: &File) -> Option<&'a File> {
    let beside = process.neighbours.iter().filter(|file| dir_name(&file.real_path) == dir_name(&anchor.real_path));
    let siblings: Vec<_> =
        beside.filter(|it| it.family() == loaded.family() && it.is_interchangeable_with(loaded)).collect();
    siblings.first().copied().filter(|_| !siblings.iter().any(|sibling| sibling.is_same_build(loaded)))
}
