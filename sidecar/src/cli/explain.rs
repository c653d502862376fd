use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::Args;

use super::output::print;
use crate::rules::{RULES, Rule};
use crate::text::closest;

/// Show the manual page of one finding, or list them all
#[derive(Args)]
pub struct Explain {
    /// A finding's code, such as runtime-name-mismatch
    code: Option<String>,
}

impl Explain {
    pub fn execute(self) -> Result<ExitCode> {
        let Some(code) = self.code else {
            return print(
                RULES.iter().map(|rule| format!("{:27}{}\n", rule.code, rule.headline())).collect::<String>(),
            );
        };
        match (Rule::named(&code), closest(&code, RULES.iter().map(|rule| rule.code))) {
            (Some(rule), _) => print(page(rule)),
            (None, Some(meant)) => bail!("there is no finding {code}; did you mean {meant}?"),
            (None, None) => bail!("there is no finding {code}; `gpuwhy explain` lists them"),
        }
    }
}

fn page(rule: &Rule) -> String {
    format!("## {}\n\n{}", rule.code, rule.page)
}

/// The text of `docs/findings.md`.
pub fn reference() -> String {
    let layer = |rule: &Rule| format!("{:?}", rule.layer).to_lowercase();
    let rows =
        RULES.iter().map(|rule| format!("| [{0}](#{0}) | {1} | {2} |\n", rule.code, layer(rule), rule.headline()));
    let pages = RULES.iter().map(|rule| format!("\n{}", page(rule)));
    let head = "# Findings\n\nMade by `gpuwhy generate findings` from the page beside each rule. `gpuwhy explain CODE` shows one.\n\n\
        | code | layer | meaning |\n|---|---|---|\n";
    [head.to_owned()].into_iter().chain(rows).chain(pages).collect()
}
