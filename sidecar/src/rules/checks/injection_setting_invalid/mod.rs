mod log;

use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::{Env, Fact, Folder, Snapshot};
use crate::text::closest;
use crate::vendors::tracers::{TOOLS, Tool, Value};

pub const RULE: Rule = Rule {
    layer: Layer::Injection,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[],
};

type Folders = [(String, Fact<Folder>)];

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let of_setups = snapshot.setups.iter().map(|setup| (&setup.env, setup.output_dirs.as_slice()));
    let of_program =
        snapshot.programs().take(usize::from(snapshot.setups.is_empty())).map(|it| (&it.env, [].as_slice()));
    let judge = |(env, folders)| {
        TOOLS.iter().filter(move |tool| tool.is_in_use(env)).flat_map(move |tool| settings(tool, env, folders))
    };
    of_setups.chain(of_program).flat_map(judge).collect()
}

fn settings(tool: &Tool, env: &Env, folders: &Folders) -> Vec<Outcome> {
    let judge = |(name, value): (&String, &String)| match tool.settings.iter().find(|(known, _)| known == name) {
        Some(_) if value.is_empty() => None,
        Some((_, kind)) => Some(judge_value(tool, name, value, kind, folders)),
        None => name.starts_with(tool.prefix).then(|| unknown_name(tool, name)),
    };
    env.iter().filter_map(judge).collect()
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

fn judge_value(tool: &Tool, name: &str, value: &str, kind: &Value, folders: &Folders) -> Outcome {
    let mut items = value.split(',').filter(|item| !item.trim().is_empty());
    let unknown = |word: &str, known: &[&'static str]| {
        let guess =
            closest(word.trim(), known.iter().copied()).map(|it| format!("; did you mean {it}?")).unwrap_or_default();
        Finding::error(format!("{} does not know \"{word}\" in {name}{guess}", tool.name))
            .fix(format!("choose from: {}", known.join(", ")))
    };
    let names_none = |item: &str, known: &[&str]| !known.iter().any(|word| item.contains(word));
    let finding = match kind {
        Value::Any => None,
        Value::OneOf(known) => (!known.contains(&value)).then(|| unknown(value, known)),
        Value::Words(known) => items.find(|item| names_none(item, known)).map(|item| unknown(item, known)),
        Value::WordsInAnyCase(known) => {
            items.find(|it| names_none(&it.to_lowercase(), known)).map(|item| unknown(item, known))
        }
        Value::Integer(least, most) => {
            (!value.trim().parse().is_ok_and(|it| (*least..=*most).contains(&it))).then(|| {
                Finding::error(format!("{name}={value} is out of range"))
                    .fix(format!("give a whole number from {least} to {most}"))
            })
        }
        Value::Filters => items.find(|item| item.trim() != *item).map(|item| {
            Finding::warning(format!("the filter \"{item}\" in {name} can never match: {} keeps its blanks", tool.name))
                .fix("remove the blanks around the commas")
        }),
        Value::Folder => match folders.iter().find(|(variable, _)| variable == name) {
            Some((_, Fact::Known(folder))) => folder.unwritable.as_ref().map(|why| {
                Finding::error(format!("{} cannot write to {name}={value} ({why})", tool.name))
                    .fix(format!("point {name} at a folder that this user can write"))
                    .file(&folder.path)
            }),
            _ => return Outcome::not_checked(format!("{value} was not examined")),
        },
    };
    finding.into()
}
