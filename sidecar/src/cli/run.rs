use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::options::TraceOption;
use super::options::{RootedOptions, any_text};
use super::output::{self, Output, Stream};
use crate::formats::recording;
use crate::gather::Machine;
use crate::report::Report;
use crate::run;
use crate::run::files::{Contents, Files};
use crate::snapshot::{Rank, Snapshot};

/// Run a program under the shim, children included, and judge it
#[derive(Args)]
#[command(after_help = "The report goes to standard error. The exit status is the program's; 125 if gpuwhy \
    failed, 126 if the program is not executable, 127 if it is not found.")]
pub struct Run {
    /// Apply the smallest safe correction to the program's loads, for this run only
    #[arg(long)]
    fix: bool,
    /// Name the line of Python, Julia, C, C++ or Rust that asks for each GPU library
    #[arg(long)]
    stacks: bool,
    /// Keep tracing children that clear or replace their environment
    #[arg(long)]
    follow: bool,
    /// Save a recording for `report` and `diff`: to FILE, or one for each rank into DIR/
    #[arg(long, value_name = "FILE|DIR/", value_parser = any_text(), value_hint = ValueHint::AnyPath)]
    record: Option<String>,
    /// Exit with N when there is an error finding, or at the level of --fail-on
    #[arg(long, value_name = "N")]
    error_exitcode: Option<u8>,
    #[command(flatten)]
    trace: TraceOption,
    #[command(flatten)]
    options: RootedOptions,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD", value_parser = any_text(),
        value_hint = ValueHint::CommandWithArguments)]
    command: Vec<String>,
}

impl Run {
    pub fn execute(self, verbose: bool) -> Result<ExitCode> {
        let options = &self.options.common;
        let machine = self.options.machine()?;
        let rank = run::rank::own();
        let files = self.claim_files(&machine, rank)?;
        let pipeline = self.trace.pipeline(options);
        let finish = |snapshot: &mut Snapshot, may_ask: bool| -> Result<(Report, Contents)> {
            snapshot.origin.rank = rank;
            snapshot.flags_to_repeat = self.flags_to_repeat();
            let judgement = if may_ask { pipeline.judge_run(&machine, snapshot) } else { pipeline.judge(snapshot) };
            pipeline.complete(&machine, snapshot, &judgement);
            // A job of a thousand ranks would read the package database a thousand times.
            if files.has_recording() && rank.is_none() && snapshot.description.is_none() {
                machine.describe(snapshot);
            }
            let shown = pipeline.shown(snapshot, judgement)?;
            let report = pipeline.report_on(&shown);
            let mut contents = Contents::default();
            if files.has_recording() {
                contents.recording = recording::to_bytes(&shown.snapshot)?;
            }
            if files.has_report() {
                contents.report = output::plain_report(options, &report, verbose)?;
            }
            Ok((report, contents))
        };

        let extras = run::Extras { fix: self.fix, stacks: self.stacks, follow: self.follow };
        let render = |mut snapshot| Ok(finish(&mut snapshot, false)?.1);
        let uses_standard_output = options.output.as_deref() == Some("-");
        let results = run::Results { files: &files, render: &render, uses_standard_output };
        let (mut snapshot, ending, unsaved) = run::traced_with(&machine, &self.command, extras, Some(&results))?;
        crate::probe::ask::where_tables_end(&machine, &mut snapshot);
        let (report, contents) = finish(&mut snapshot, true)?;
        // gpuwhy is about to end, and freeing thousands of processes would only keep the shell waiting.
        std::mem::forget(snapshot);
        let recorded = files.save_recording(&contents.recording);
        let saved = files.save_report(&contents.report);
        drop(unsaved);
        files.release();

        // A thousand ranks would print a thousand reports.
        let is_one_of_many = rank.is_some() && files.is_in_directory;
        if !files.has_report() && (!is_one_of_many || uses_standard_output || recorded.is_err()) {
            Output::open(options, Stream::Error, &[], verbose)?.report(&report)?;
        }
        saved?;
        recorded?;
        let is_gate = options.fail_on.is_some() || self.error_exitcode.is_some();
        if is_gate && options.fails(report.verdict) {
            return Ok(ExitCode::from(self.error_exitcode.unwrap_or(1)));
        }
        Ok(run::end_like(ending))
    }

    fn claim_files(&self, machine: &Machine, rank: Option<Rank>) -> Result<Files> {
        let options = &self.options.common;
        let mut inputs = machine.files_named_by(&self.command);
        inputs.extend(options.debugger.clone());
        let mut files = Files::default();
        if let Some(target) = &self.record {
            output::spare_inputs("--record", target, &inputs)?;
            files.claim_recording(target, rank, options.redacts())?;
        }
        if let Some(target) = options.output.as_ref().filter(|target| *target != "-") {
            output::spare_inputs("--output", target, &inputs)?;
            files.claim_report(target, rank)?;
        }
        Ok(files)
    }

    fn flags_to_repeat(&self) -> Vec<String> {
        let mut flags = Vec::from_iter(self.follow.then(|| "--follow".to_owned()));
        for (flag, value) in [("--debugger", &self.options.common.debugger), ("--root", &self.options.root)] {
            flags.extend(value.iter().flat_map(|value| [flag.to_owned(), value.clone()]));
        }
        flags
    }
}
