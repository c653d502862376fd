use std::fs::File;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueHint};

use super::options::{RootedOptions, any_text};
use super::output::{self, Output, Stream};
use crate::probe::{Interrupted, Request};
use crate::snapshot::Ending;
use crate::{run, text};

/// Ask the real debugger whether it can debug this program
#[derive(Args)]
#[command(after_help = "The program gets no input, and is killed at its first kernel, or at the one that --kernel \
    names. The exit status is 0 only if the debugger reached the GPU, the program had not failed by then, and there is \
    no error finding.")]
pub struct Probe {
    /// Pass only if a breakpoint on this kernel resolves (rocgdb) or is hit (cuda-gdb); FILE:LINE works too
    #[arg(long, value_name = "NAME", value_parser = location)]
    kernel: Option<String>,
    /// End the debugger and the program after this long
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    timeout: Duration,
    /// Keep all that the debugger and the program print in FILE
    #[arg(long, value_name = "FILE", value_parser = any_text(), value_hint = ValueHint::FilePath)]
    log: Option<String>,
    #[command(flatten)]
    options: RootedOptions,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD", value_parser = any_text(),
        value_hint = ValueHint::CommandWithArguments)]
    command: Vec<String>,
}

/// It becomes the rest of a `break` command.
fn location(text: &str) -> Result<String> {
    ensure!(!text.trim().is_empty() && !text.contains(char::is_control), "it must be one line, and not empty");
    Ok(text.trim().to_owned())
}

fn seconds(text: &str) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(!duration.is_zero(), "it must be more than 0");
    Ok(duration)
}

impl Probe {
    pub fn execute(self, verbose: bool) -> Result<ExitCode> {
        let machine = self.options.machine()?;
        let inputs = machine.files_named_by(&self.command);
        if let Some(path) = &self.log {
            output::spare_inputs("--log", path, inputs.iter().chain(&self.options.common.debugger))?;
        }
        let mut output = Output::open(&self.options.common, Stream::Output, &inputs, verbose)?;
        let mut log: Box<dyn Write> = match &self.log {
            Some(path) => {
                let file = File::create(text::to_path(path)).with_context(|| format!("cannot write {path}"))?;
                run::files::make_private(&file);
                Box::new(file)
            }
            None => Box::new(io::sink()),
        };
        let log_name = self.log.as_deref().unwrap_or("the debugger's output");
        let request = Request {
            command: &self.command,
            kernel: self.kernel.as_deref(),
            timeout: self.timeout,
            log: &mut log,
            log_name,
        };
        let mut snapshot = match crate::probe::run(&machine, request) {
            Ok(snapshot) => snapshot,
            Err(error) => return error.downcast().map(|Interrupted(signal)| run::end_like(Ending::Signal(signal))),
        };
        let pipeline = self.options.common.pipeline();
        let judgement = pipeline.judge_run(&machine, &mut snapshot);
        pipeline.complete(&machine, &mut snapshot, &judgement);
        let report = pipeline.report(&snapshot, judgement)?;
        let status = output.report(&report)?;
        Ok(if report.probe.is_some_and(|probe| probe.blame.is_none()) { status } else { ExitCode::FAILURE })
    }
}
