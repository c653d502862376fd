use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::options::RootedOptions;
use super::output::{Output, Stream};

/// Judge the machine and its debuggers, with no program
#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    options: RootedOptions,
}

impl Doctor {
    pub fn execute(self, verbose: bool) -> Result<ExitCode> {
        let machine = self.options.machine()?;
        let mut output = Output::open(&self.options.common, Stream::Output, &[], verbose)?;
        let mut snapshot = machine.doctor();
        output.report(&self.options.common.pipeline().fresh(&machine, &mut snapshot)?)
    }
}
