use std::io::Write;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, ValueHint};

use super::options::{RootedOptions, any_text};
use super::output::{self, Output};
use crate::agent::{Agent, Listener, Settings};
use crate::gather::Machine;
use crate::report::Verdict;
use crate::report::notice::Notice;
use crate::snapshot::{Origin, Snapshot};
use crate::{render, text};

/// Follow a shim log folder, and report as processes load
#[derive(Args)]
#[command(after_help = "Each finding is written once, even across restarts; --output is appended to, and JSON comes \
    as one object a line. SIGINT or SIGTERM ends the watch with a summary.")]
pub struct Watch {
    /// Delete each log once its process has ended and it has been judged
    #[arg(long)]
    prune: bool,
    /// List the folder again and again [default: where the file system gives no change notices]
    #[arg(long)]
    poll: bool,
    /// Report what is new in the folder now, and exit
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    options: RootedOptions,
    /// The folder that programs have as GPUWHY_DIR
    #[arg(value_parser = any_text(), value_hint = ValueHint::DirPath)]
    dir: String,
}

impl Watch {
    pub fn execute(self, verbose: bool) -> Result<ExitCode> {
        let Self { prune, poll, once, options, dir } = self;
        let (machine, mut output) = (options.machine()?, Output::open_stream(&options.common, verbose)?);
        let agent = Agent::new(Settings { dir: dir.clone(), poll, prune, once }, &mut output)?;
        let method = if agent.is_polling() { " by polling" } else { "" };
        let caveat = if agent.survives_restart() { "" } else { "; it is read-only, so a restart will repeat findings" };
        if !once || !caveat.is_empty() {
            let _ = writeln!(std::io::stderr(), "gpuwhy: watching {}{method}{caveat}", text::printable(&dir));
        }
        let summary = agent.run(&machine)?;
        let has_error = summary.verdict() == Verdict::Error;
        let notice = summary.into();
        output.document(&notice, render::notice(&notice, verbose), &[])?;
        Ok(ExitCode::from(u8::from(has_error)))
    }
}

impl Listener for Output {
    fn attribute(&self, machine: &Machine, snapshot: &mut Snapshot) {
        output::attribute(machine, snapshot);
    }

    fn hear(&mut self, notice: &Notice, origins: &[Origin]) -> Result<()> {
        self.document(notice, render::notice(notice, self.verbose), origins)?;
        ensure!(!self.is_closed, "nobody reads the report any more; the next watch goes on from here");
        Ok(())
    }
}
