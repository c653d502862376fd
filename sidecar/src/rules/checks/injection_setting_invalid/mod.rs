mod cutracer;
mod kernel_filter;
mod log;
#[cfg(test)]
mod tests;
mod values;

use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::{Env, Fact, Folder, Snapshot};
use crate::text::closest;
use crate::vendors::tracers::{HOOKS, List, TOOLS, Tool};

pub const RULE: Rule = Rule {
    layer: Layer::Injection,
    page: include_str!("page.md"),
    checks: &[check, kernel_filter::check],
    messages: log::MESSAGES,
    explains: &[],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    if snapshot.setups.is_empty() {
        return snapshot.programs().next().map(|process| judge(&process.env, &[])).unwrap_or_default();
    }
    snapshot.setups.iter().flat_map(|setup| judge(&setup.env, &setup.output_dirs)).collect()
}

fn judge(env: &Env, folders: &[(String, Fact<Folder>)]) -> Vec<Outcome> {
    let mut outcomes = Vec::from_iter(endless_lists(env).map(Outcome::from));
    for tool in TOOLS.iter().filter(|tool| tool.is_in_use(env)) {
        for (name, value) in env {
            let outcome = match tool.settings.iter().find(|(known, _)| known == name) {
                Some(_) if value.is_empty() || cutracer::is_overridden(name, env) => continue,
                Some((_, kind)) => values::Setting { tool, name, value }.judge(kind, folders),
                None if name.starts_with(tool.prefix) => unknown_name(tool, name),
                None => continue,
            };
            outcomes.push(outcome.map(|finding| finding.variable(name)));
        }
        outcomes.extend(cutracer::combinations(env).into_iter().map(Outcome::from));
    }
    outcomes
}

fn endless_lists(env: &Env) -> impl Iterator<Item = Finding> {
    let ends_in_backslash = |value: &String| (value.len() - value.trim_end_matches('\\').len()) % 2 == 1;
    let hooks =
        HOOKS.iter().filter(move |it| it.list == List::Words && env.get(it.variable).is_some_and(ends_in_backslash));
    hooks.map(|hook| {
        Finding::error(format!("{} ends in a backslash, which makes {} hang", hook.variable, hook.read_in))
            .fix("remove the backslash")
            .variable(hook.variable)
    })
}

fn unknown_name(tool: &Tool, name: &str) -> Outcome {
    // The shared prefix would make every name look like every other.
    let bare = |name: &'static str| name.strip_prefix(tool.prefix).unwrap_or(name);
    let meant = closest(&name[tool.prefix.len()..], tool.settings.iter().map(|(known, _)| bare(known)));
    match tool.settings.iter().find(|(known, _)| Some(bare(known)) == meant) {
        Some((meant, _)) => Finding::warning(format!("{} ignores {name}; did you mean {meant}?", tool.name))
            .fix(format!("rename it to {meant}"))
            .into(),
        None => Outcome::not_checked(format!("{name} is not in this gpuwhy's table of {} settings", tool.name)),
    }
}
