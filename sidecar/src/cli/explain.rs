use std::process::ExitCode;

use anyhow::{Result, anyhow};
use clap::Args;

use super::output::print;
use crate::rules::Code;

/// Show the manual page of one finding, or list them all
#[derive(Args)]
pub struct Explain {
    /// A finding's code, such as runtime-name-mismatch
    code: Option<String>,
}

impl Explain {
    pub fn execute(self) -> Result<ExitCode> {
        match self.code {
            Some(name) => print(page(Code::named(&name).map_err(|why| anyhow!(why))?)),
            None => print(Code::all().map(|code| format!("{code:27}{}\n", code.headline())).collect::<String>()),
        }
    }
}

fn page(code: Code) -> String {
    format!("## {code}\n\n{}", code.rule().page)
}

/// The text of `docs/findings.md`.
pub fn reference() -> String {
    let mut text = "# Findings\n\nMade by `gpuwhy generate findings` from the page beside each rule. \
        `gpuwhy explain CODE` shows one.\n\n| code | layer | meaning |\n|---|---|---|\n"
        .to_owned();
    for code in Code::all() {
        let layer = format!("{:?}", code.rule().layer).to_lowercase();
        text += &format!("| [{code}](#{code}) | {layer} | {} |\n", code.headline());
    }
    for code in Code::all() {
        text += &format!("\n{}", page(code));
    }
    text
}
