use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, ValueHint};

use super::options::{RootedOptions, any_text};
use super::output::{Output, Stream};
use crate::{render, report};

/// Say which file a request for a library would get, and why each other copy loses
#[derive(Args)]
#[command(after_help = "Nothing is run. The exit status is 1 if no file would be found.")]
#[command(mut_arg("debugger", |arg| arg.hide(true)), mut_arg("fail_on", |arg| arg.hide(true)))]
#[command(mut_arg("ignore", |arg| arg.hide(true)))]
pub struct Which {
    /// A name as dlopen takes it, or a GPU library's short name, such as hsa, hip, cuda or cudart
    #[arg(value_parser = any_text())]
    name: String,
    /// The program or library that asks [default: a program with no search path of its own]
    #[arg(long = "for", value_name = "FILE", value_parser = any_text(), value_hint = ValueHint::FilePath)]
    asker: Option<String>,
    #[command(flatten)]
    options: RootedOptions,
}

impl Which {
    pub fn execute(self, verbose: bool) -> Result<ExitCode> {
        ensure!(!self.name.is_empty(), "the name is empty; give one such as libcuda.so.1 or hsa");
        let machine = self.options.machine()?;
        let answer = machine.which(&self.name, self.asker.as_deref())?;

        let mut inputs = Vec::from_iter(self.asker.iter().chain(&answer.asker).cloned());
        inputs.extend(answer.answer.iter().map(|found| found.path.clone()));
        inputs.extend(answer.losers.iter().map(|loser| loser.path.clone()));
        let mut output = Output::open(&self.options.common, Stream::Output, &inputs, verbose)?;
        let pipeline = self.options.common.pipeline();
        let report = report::which::Which::new(&answer, &|text| pipeline.shown_text(text));
        output.document(&report, &render::which::blocks(&report))?;
        Ok(ExitCode::from(u8::from(answer.answer.is_err())))
    }
}
