//! Commands that judge nothing: they hand out the files that go with the program.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory, Subcommand};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use super::output::print;
use super::{Cli, explain};
use crate::launch::shim_file;
use crate::report::Report;
use crate::snapshot::Snapshot;
use crate::text;

pub fn shim() -> Result<ExitCode> {
    print(text::to_bytes(&(shim_file::lasting()? + "\n")))
}

/// Print the man page, shell completions, the JSON Schema or the findings reference
#[derive(Args)]
pub struct Generate {
    #[command(subcommand)]
    file: Generated,
}

#[derive(Subcommand)]
enum Generated {
    /// The man page
    Man,
    /// Completions for a shell
    Completions { shell: clap_complete::Shell },
    /// The JSON Schema of a report
    Schema,
    /// The JSON Schema of the snapshot in a recording
    RecordingSchema,
    /// The manual pages of all findings, in Markdown
    Findings,
}

impl Generate {
    pub fn execute(self) -> Result<ExitCode> {
        let mut bytes = Vec::new();
        match self.file {
            Generated::Man => man_page(&mut bytes)?,
            Generated::Completions { shell } => {
                clap_complete::generate(shell, &mut Cli::command(), "gpuwhy", &mut bytes)
            }
            Generated::Schema => bytes = schema::<Report>()?,
            Generated::RecordingSchema => bytes = schema::<Snapshot>()?,
            Generated::Findings => bytes = explain::reference().into(),
        }
        print(bytes)
    }
}

fn schema<T: JsonSchema>() -> Result<Vec<u8>> {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    Ok((serde_json::to_string_pretty(&generator.into_root_schema_for::<T>())? + "\n").into())
}

/// One page with every command, since only one is installed.
fn man_page(page: &mut Vec<u8>) -> Result<()> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let overview = clap_mangen::Man::new(cli.clone());
    overview.render_title(page)?;
    overview.render_name_section(page)?;
    overview.render_synopsis_section(page)?;
    overview.render_options_section(page)?;
    for command in cli.get_subcommands() {
        let (manual, mut sections) = (clap_mangen::Man::new(command.clone()), Vec::new());
        manual.render_synopsis_section(&mut sections)?;
        manual.render_description_section(&mut sections)?;
        manual.render_options_section(&mut sections)?;
        page.extend(format!(".SH \"GPUWHY {}\"\n", command.get_name().to_uppercase()).bytes());
        page.extend(String::from_utf8_lossy(&sections).replace("\n.SH ", "\n.SS ").bytes());
    }
    Ok(())
}
