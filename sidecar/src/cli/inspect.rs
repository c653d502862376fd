use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::options::RootedOptions;
use super::options::TraceOption;
use super::output::{Output, Stream};
use crate::gather::live;

/// Judge a running process that has no shim, without stopping it
#[derive(Args)]
pub struct Inspect {
    #[command(flatten)]
    trace: TraceOption,
    #[command(flatten)]
    options: RootedOptions,
    /// The process
    pid: u32,
}

impl Inspect {
    pub fn execute(self, verbose: bool) -> Result<ExitCode> {
        let (mut snapshot, its_machine) = live::inspect(&self.options.machine()?, self.pid)?;
        let report = self.trace.pipeline(&self.options.common).fresh(&its_machine, &mut snapshot)?;
        Output::open(&self.options.common, Stream::Output, &[], verbose)?.report(&report)
    }
}
