use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::options::{Options, any_text};
use super::output::{Output, Stream};
use super::report::one_snapshot;
use crate::report::Report;
use crate::rules;

/// Show what differs between two recordings and matters
#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    options: Options,
    /// The recording, or shim log folder, of the run that works
    #[arg(value_parser = any_text(), value_hint = ValueHint::AnyPath)]
    good: String,
    /// That of the run that fails
    #[arg(value_parser = any_text(), value_hint = ValueHint::AnyPath)]
    bad: String,
}

impl Diff {
    pub fn execute(self, verbose: bool) -> Result<ExitCode> {
        let machine = self.options.machine()?;
        let (good, bad) = (one_snapshot(&machine, &[self.good])?, one_snapshot(&machine, &[self.bad])?);
        let report = Report::of_change((&good, &rules::judge(&good)), (&bad, rules::judge(&bad)));
        Output::open(&self.options, Stream::Output, verbose)?.report(&report)
    }
}
