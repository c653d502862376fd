use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, ValueHint};

use super::options::{RootedOptions, any_text};
use super::output::{self, Output, Stream};
use crate::formats::recording;
use crate::gather::{caller, stored};
use crate::snapshot::{Rank, Snapshot};
use crate::{launch, text};

/// Run a program under the shim, children included, and judge it
#[derive(Args)]
#[command(after_help = "The report goes to standard error. The exit status is the program's; 125 if gpuwhy \
    failed, 126 if the program is not executable, 127 if it is not found.")]
pub struct Run {
    /// Apply the smallest safe correction to the program's loads, for this run only
    #[arg(long)]
    fix: bool,
    /// Save a recording for `report` and `diff`: to FILE, or one for each rank into DIR/
    #[arg(long, value_name = "FILE|DIR/", value_parser = any_text(), value_hint = ValueHint::AnyPath)]
    record: Option<String>,
    /// Exit with N when there is an error finding
    #[arg(long, value_name = "N")]
    error_exitcode: Option<u8>,
    #[command(flatten)]
    options: RootedOptions,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD", value_parser = any_text(),
        value_hint = ValueHint::CommandWithArguments)]
    command: Vec<String>,
}

impl Run {
    pub fn execute(self, verbose: bool) -> Result<ExitCode> {
        let machine = self.options.machine()?;
        let rank = caller::rank(&machine.env);
        let prepare = |target| Recorder::prepare(target, rank, self.options.common.redactor().is_some());
        let recorder = self.record.as_deref().map(prepare).transpose()?;
        let mut output = Output::open(&self.options.common, Stream::Error, verbose)?;

        let (mut snapshot, ending) = launch::traced(&machine, &self.command, self.fix)?;
        output::attribute(&machine, &mut snapshot);
        let report = output::judge(&snapshot);
        let save = |recorder: &Recorder| match self.options.common.redactor() {
            Some(redactor) => recorder.save(&output::redacted(&snapshot, redactor)?),
            None => recorder.save(&snapshot),
        };
        let saved = recorder.as_ref().map(save).transpose();
        // A thousand ranks would print a thousand reports.
        let is_one_of_many = rank.is_some() && recorder.is_some_and(|recorder| recorder.is_in_folder);
        if !is_one_of_many || self.options.common.output.is_some() || saved.is_err() {
            output.report(&report)?;
        }
        saved?;
        Ok(self.error_exitcode.filter(|_| report.has_error()).map_or_else(|| launch::end_like(ending), ExitCode::from))
    }
}

struct Recorder {
    path: PathBuf,
    is_in_folder: bool,
}

impl Recorder {
    /// Fails now, and not after a long run, if the recording cannot be written.
    fn prepare(target: &str, rank: Option<Rank>, hides_host: bool) -> Result<Self> {
        let mut path = std::path::absolute(text::to_path(target)).context("--record names no file")?;
        let is_in_folder = target.ends_with('/') || path.is_dir();
        if is_in_folder {
            fs::create_dir_all(&path).with_context(|| format!("cannot make the folder {target}"))?;
            path.push(match rank {
                Some(rank) => stored::name_for_rank(rank.number),
                None if hides_host => format!("run-{}-{}.json", launch::now(), std::process::id()),
                None => format!("run-{}-{}.json", caller::host_name(), std::process::id()),
            });
        }
        let recorder = Self { path, is_in_folder };
        recorder.draft().map(|_| recorder)
    }

    /// Private to the user, and whole or not there at all. A pipe or a device is written to directly.
    fn save(&self, snapshot: &Snapshot) -> Result<()> {
        let bytes = recording::to_bytes(snapshot)?;
        let saved = match self.draft()? {
            Some(mut draft) => draft.write_all(&bytes).and_then(|()| Ok(draft.persist(&self.path).map(drop)?)),
            None => fs::write(&self.path, bytes),
        };
        saved.with_context(|| self.failure())
    }

    fn draft(&self) -> Result<Option<tempfile::NamedTempFile>> {
        let is_replaceable = fs::symlink_metadata(&self.path).map_or(true, |metadata| metadata.is_file());
        let dir = self.path.parent().filter(|_| is_replaceable);
        dir.map(|dir| tempfile::Builder::new().prefix(".gpuwhy-").tempfile_in(dir))
            .transpose()
            .with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        format!("cannot write the recording {}", self.path.display())
    }
}
