//! One setting's value, against the kind of value that its tool takes.

use crate::catalogue::tracers::{Tool, Value};
use crate::rules::{Change, Finding, Outcome, Severity};
use crate::snapshot::{Directory, Fact};
use crate::text::closest;

pub struct Setting<'a> {
    pub tool: &'a Tool,
    pub name: &'a str,
    pub value: &'a str,
}

impl Setting<'_> {
    pub fn judge(&self, kind: &Value, directories: &[(String, Fact<Directory>)]) -> Outcome {
        let value = self.value;
        let finding = match kind {
            Value::Any => None,
            Value::OneOf(known) => (!known.contains(&value)).then(|| self.unknown(value, known)),
            Value::OneOfInAnyCase(known) => {
                (!known.contains(&&*value.to_lowercase())).then(|| self.unknown(value, known))
            }
            Value::Words(known) => self.item_without_word(known, str::to_owned),
            Value::WordsInAnyCase(known) => self.item_without_word(known, str::to_lowercase),
            Value::Integer(least, most) => {
                let fits = value.trim().parse().is_ok_and(|number| (*least..=*most).contains(&number));
                (!fits).then(|| self.out_of_range(&format!("a whole number from {least} to {most}")))
            }
            Value::Probability => {
                let fits = value.trim().parse().is_ok_and(|number: f64| (0.0..=1.0).contains(&number));
                (!fits).then(|| self.out_of_range("a number from 0 to 1"))
            }
            Value::Filters => self.filter_with_blanks(),
            Value::Directory => return self.directory(directories),
            Value::Forgiving(kind) => return self.judge(kind, directories).map(|finding| self.forgiven(finding)),
        };
        finding.into()
    }

    fn items(&self) -> impl Iterator<Item = &str> {
        self.value.split(',').filter(|item| !item.trim().is_empty())
    }

    fn item_without_word(&self, known: &[&'static str], as_read: fn(&str) -> String) -> Option<Finding> {
        let item = self.items().find(|item| !known.iter().any(|word| as_read(item).contains(word)))?;
        Some(self.unknown(item, known))
    }

    fn unknown(&self, word: &str, known: &[&'static str]) -> Finding {
        let what = format!("{} does not know \"{word}\" in {}", self.tool.name, self.name);
        let choices = format!("choose from: {}", known.join(", "));
        let Some(guess) = closest(word.trim(), known.iter().copied()) else { return Finding::error(what).fix(choices) };
        let items: Vec<_> = self.value.split(',').map(|item| if item == word { guess } else { item }).collect();
        Finding::error(format!("{what}; did you mean {guess}?"))
            .detail(choices)
            .fix(Change::set(self.name, &items.join(",")))
    }

    fn out_of_range(&self, wanted: &str) -> Finding {
        Finding::error(format!("{}={} is out of range", self.name, self.value)).fix(format!("give {wanted}"))
    }

    fn forgiven(&self, finding: Finding) -> Finding {
        Finding { severity: Severity::Warning, ..finding }
            .evidence(format!("{} takes its default instead", self.tool.name))
    }

    fn filter_with_blanks(&self) -> Option<Finding> {
        let item = self.items().find(|item| item.trim() != *item)?;
        let summary =
            format!("the filter \"{item}\" in {} can never match: {} keeps its blanks", self.name, self.tool.name);
        let items: Vec<_> = self.items().map(str::trim).collect();
        Some(Finding::warning(summary).fix(Change::set(self.name, &items.join(","))))
    }

    fn directory(&self, directories: &[(String, Fact<Directory>)]) -> Outcome {
        let Self { tool, name, value } = self;
        let Some((_, Fact::Known(directory))) = directories.iter().find(|(variable, _)| variable == name) else {
            return Outcome::not_checked(format!("{value} was not examined"));
        };
        let Some(why) = &directory.unwritable else { return Outcome::Pass };
        Finding::error(format!("{} cannot write to {name}={value} ({why})", tool.name))
            .fix(format!("point {name} at a directory that this user can write"))
            .file(&directory.path)
            .into()
    }
}
