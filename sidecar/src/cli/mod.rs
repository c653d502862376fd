//! The command line. Each command gathers something, has it judged, and prints the report.

mod audit;
mod demo;
mod diff;
mod doctor;
mod explain;
mod help;
mod inside_gdb;
mod inspect;
mod log;
mod options;
mod output;
mod probe;
mod report;
mod run;
mod support;
mod watch;
mod which;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::run::NotStarted;
use crate::text::printable;

const BAD_INPUT: u8 = 2;
/// For `run`, whose other statuses are the program's.
const OWN_FAILURE: u8 = 125;

/// Says why a debugger or tracer cannot see the GPU
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = "Start with `gpuwhy demo`, then `gpuwhy run -- YOUR-PROGRAM`.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// List every check; twice, trace gpuwhy itself (GPUWHY_LOG sets the filter)
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Demo(demo::Demo),
    Report(report::Report),
    Inspect(inspect::Inspect),
    Watch(watch::Watch),
    Diff(diff::Diff),
    Which(which::Which),
    /// Print the path of a lasting copy of the shim, for LD_PRELOAD
    Shim,
    Doctor(doctor::Doctor),
    Audit(audit::Audit),
    Log(log::Log),
    Probe(probe::Probe),
    #[command(flatten)]
    InsideGdb(inside_gdb::InsideGdb),
    Explain(explain::Explain),
    Generate(support::Generate),
}

pub fn main() -> ExitCode {
    let parsed = help::grouped(Cli::command()).try_get_matches().and_then(|words| Cli::from_arg_matches(&words));
    let cli = match parsed {
        Ok(cli) => cli,
        Err(error) => {
            let _ = error.print();
            let command = std::env::args_os().skip(1).find(|word| !word.as_encoded_bytes().starts_with(b"-"));
            let failure = if command.is_some_and(|word| word == "run") { OWN_FAILURE } else { BAD_INPUT };
            return ExitCode::from(if error.use_stderr() { failure } else { 0 });
        }
    };
    start_diagnostics(cli.verbose);
    let failure = if matches!(cli.command, Command::Run(_)) { OWN_FAILURE } else { BAD_INPUT };
    let verbose = cli.verbose > 0;
    let outcome = match cli.command {
        Command::Run(run) => run.execute(verbose),
        Command::Demo(demo) => demo.execute(verbose),
        Command::Report(report) => report.execute(verbose),
        Command::Inspect(inspect) => inspect.execute(verbose),
        Command::Diff(diff) => diff.execute(verbose),
        Command::Which(which) => which.execute(verbose),
        Command::Watch(watch) => watch.execute(verbose),
        Command::Shim => support::shim(),
        Command::Doctor(doctor) => doctor.execute(verbose),
        Command::Audit(audit) => audit.execute(verbose),
        Command::Log(log) => log.execute(verbose),
        Command::Probe(probe) => probe.execute(verbose),
        Command::InsideGdb(command) => command.execute(verbose),
        Command::Explain(explain) => explain.execute(),
        Command::Generate(generate) => generate.execute(),
    };
    outcome.unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "gpuwhy: {}", printable(&format!("{error:#}")));
        ExitCode::from(error.downcast_ref().map_or(failure, NotStarted::status))
    })
}

fn start_diagnostics(verbosity: u8) {
    if let Some(filter) = std::env::var("GPUWHY_LOG").ok().or((verbosity > 1).then(|| "debug".to_owned())) {
        env_logger::Builder::new().parse_filters(&filter).init();
    }
}
