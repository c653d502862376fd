//! Chooses a finding's fix, and words it for whoever has to apply it.

use serde::Serialize;

use super::caller::Caller;
use crate::loader::preload_names;
use crate::rules::{Change, Judged};
use crate::snapshot::{Env, How, Snapshot};
use crate::text::{printable, shell_word};

/// How a fix was proven.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Checked {
    /// With the fix applied to the models, the finding went away and no other came.
    Model,
}

#[derive(Default)]
pub struct Fix {
    pub sentence: String,
    pub command: Option<String>,
    pub example: Option<String>,
    pub checked: Option<Checked>,
    /// A sentence on each change that was tried and did not help.
    pub refuted: Vec<String>,
}

impl Fix {
    /// The change that was proven, or else the rule's first that no trial refuted.
    pub fn new(snapshot: &Snapshot, judged: &Judged, caller: Option<&Caller>) -> Self {
        let key = judged.key();
        let (cures, failures): (Vec<_>, Vec<_>) =
            snapshot.trials.iter().filter(|trial| trial.finding == key).partition(|trial| trial.cures);
        let of_rule = &judged.finding.fix.candidates;
        let unrefuted = of_rule.iter().find(|change| failures.iter().all(|trial| trial.change != **change));
        let Some(change) = cures.first().map(|trial| &trial.change).or(unrefuted) else {
            if of_rule.is_empty() {
                return Self::default();
            }
            let refuted = failures.iter().map(|trial| format!("it would not help to {}", trial.change)).collect();
            return Self { sentence: "there is no proven fix".to_owned(), refuted, ..Self::default() };
        };
        let command = command(snapshot, judged, change).filter(|line| printable(line) == *line);
        let process = judged.finding.process.and_then(|id| snapshot.process(id));
        let is_in_package = process.zip(change.load()).is_some_and(|(process, id)| process.is_packaged_code(id));
        let sentence = match caller {
            Some(caller) if is_in_package => format!("tell the makers of {} that it has to {change}", caller.author()),
            Some(caller) if change.load().is_some() => format!("make {} {change}", caller.author()),
            _ if change.variable().is_some() && command.is_none() => {
                format!("{change}, where the program or its launcher sets it")
            }
            _ => change.to_string(),
        };
        Self {
            sentence,
            command,
            example: caller.and_then(|caller| caller.example(change)),
            checked: cures.first().map(|_| Checked::Model),
            refuted: Vec::new(),
        }
    }
}

/// The line that makes a change in the shell that started the program. `None` where that shell has no say.
fn command(snapshot: &Snapshot, judged: &Judged, change: &Change) -> Option<String> {
    if matches!(change, Change::Symlink { .. }) {
        return Some(change.to_string());
    }
    let first = snapshot.processes.first();
    let shell = first.map(|process| &process.env).or(snapshot.setups.first().map(|setup| &setup.env));
    let value_in_shell = |name: &str| shell.and_then(|env| env.get(name));
    let own = judged.finding.process.and_then(|id| snapshot.process(id)).map(|process| &process.env);
    let is_as_in_shell = |env: &Env, name: &str| env.get(name) == value_in_shell(name);
    match change {
        Change::RemoveFromPath { variable, entries } => {
            let mut left: Vec<_> = value_in_shell(variable)?.split(':').collect();
            if variable == "LD_PRELOAD" {
                // The shim is in the variable too, and is no load of the program's.
                let preloads: Vec<_> = first?.loads.iter().filter(|load| load.how == How::Preload).collect();
                left = preload_names(value_in_shell(variable)?);
                left.retain(|name| preloads.iter().any(|load| load.requested == *name));
            }
            if !entries.iter().all(|entry| left.contains(&entry.as_str())) {
                return None;
            }
            left.retain(|entry| !entries.iter().any(|removed| removed == entry));
            let rest = left.join(":");
            Some(if rest.is_empty() { Change::unset(variable) } else { Change::set(variable, &rest) }.to_string())
        }
        Change::PrependToPath { variable, entries } if own.is_none_or(|env| is_as_in_shell(env, variable)) => {
            // An empty entry would stand for the working directory.
            let rest = format!("\"${{{variable}:+:${variable}}}\"");
            Some(format!("export {variable}={}{rest}", shell_word(&entries.join(":"))))
        }
        Change::SetVariable { name, .. } | Change::UnsetVariable(name) => {
            snapshot.setups.iter().all(|setup| is_as_in_shell(&setup.env, name)).then(|| change.to_string())
        }
        // The name comes from the program's environment, and need not be one that a shell can read.
        Change::RenameVariable { name, new_name } if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
            value_in_shell(name)?;
            Some(format!("export {new_name}=\"${name}\"; unset {name}"))
        }
        _ => None,
    }
}
