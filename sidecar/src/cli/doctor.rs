use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::options::RootedOptions;
use super::output::{Output, Stream};
use crate::launch;
use crate::launch::probe::{Interrupted, ask};
use crate::snapshot::Ending;

/// Judge the machine and its debuggers, with no program
#[derive(Args)]
pub struct Doctor {
    /// Load AMD's dbgapi and runtime in a child process, to check a release that is newer than gpuwhy
    #[arg(long)]
    ask: bool,
    #[command(flatten)]
    options: RootedOptions,
}

impl Doctor {
    pub fn execute(self, verbose: bool) -> Result<ExitCode> {
        let machine = self.options.machine()?;
        let mut output = Output::open(&self.options.common, Stream::Output, &[], verbose)?;
        let mut snapshot = machine.doctor();
        if self.ask
            && let Err(Interrupted(signal)) = ask::everything(&machine, &mut snapshot)
        {
            return Ok(launch::end_like(Ending::Signal(signal)));
        }
        output.report(&self.options.common.pipeline().fresh(&machine, &mut snapshot)?)
    }
}
