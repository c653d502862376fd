//! From a snapshot to a report on the user's screen or disk.

use std::fs::File;
use std::io::{self, Write};
use std::process::ExitCode;

use anstream::{AutoStream, StripStream};
use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::options::Options;
use crate::gather::Machine;
use crate::render::{self, Block, Format, Redactor};
use crate::report::Report;
use crate::snapshot::{Origin, Snapshot};
use crate::{rules, text};

pub enum Stream {
    Output,
    Error,
}

/// Where reports go. A file is opened at once, so that a bad path fails before the work.
pub struct Output {
    sink: Box<dyn Write>,
    name: String,
    redactor: Option<Redactor>,
    /// It gets many documents over time, and not one.
    is_stream: bool,
    /// Its reader has gone.
    pub is_closed: bool,
    pub format: Format,
    pub verbose: bool,
}

impl Output {
    pub fn open(options: &Options, default: Stream, verbose: bool) -> Result<Self> {
        Self::new(options, default, false, verbose)
    }

    /// A file keeps what it holds, and each JSON document takes one line.
    pub fn open_stream(options: &Options, verbose: bool) -> Result<Self> {
        Self::new(options, Stream::Output, true, verbose)
    }

    fn new(options: &Options, default: Stream, is_stream: bool, verbose: bool) -> Result<Self> {
        let mut how = File::options();
        how.write(true).create(true).append(is_stream).truncate(!is_stream);
        let name = options.output.clone().unwrap_or("the report".to_owned());
        let sink: Box<dyn Write> = match (options.output.as_deref(), default) {
            (Some("-"), _) | (None, Stream::Output) => Box::new(AutoStream::auto(io::stdout())),
            (None, Stream::Error) => Box::new(AutoStream::auto(io::stderr())),
            (Some(path), _) => Box::new(StripStream::new(
                how.open(text::to_path(path)).with_context(|| format!("cannot write {path}"))?,
            )),
        };
        Ok(Self {
            sink,
            name,
            redactor: options.redactor(),
            is_stream,
            is_closed: false,
            format: options.format,
            verbose,
        })
    }

    /// Writes a report, and gives the status that says whether it has an error.
    pub fn report(&mut self, report: &Report) -> Result<ExitCode> {
        self.document(report, render::report(report, self.verbose), &report.origins)?;
        Ok(ExitCode::from(u8::from(report.has_error())))
    }

    /// Writes `data` or `blocks`, as the format asks. `--redact` hides the names in `origins`.
    pub fn document(&mut self, data: &impl Serialize, blocks: Vec<Block>, origins: &[Origin]) -> Result<()> {
        self.redactor.iter_mut().for_each(|redactor| origins.iter().for_each(|origin| redactor.learn(origin)));
        let text = render::document(data, blocks, self.format, self.is_stream, self.redactor.as_mut())?;
        self.write(&text)
    }

    pub fn write(&mut self, text: &str) -> Result<()> {
        let was_read = write_to(&mut self.sink, text.as_bytes());
        self.is_closed = !was_read.with_context(|| format!("cannot write {}", self.name))?;
        Ok(())
    }
}

pub fn print(bytes: impl AsRef<[u8]>) -> Result<ExitCode> {
    write_to(&mut io::stdout(), bytes.as_ref()).context("cannot write to standard output")?;
    Ok(ExitCode::SUCCESS)
}

/// A reader that has seen enough, as `head` has, is no failure: that gives `false`.
fn write_to(sink: &mut dyn Write, bytes: &[u8]) -> io::Result<bool> {
    match sink.write_all(bytes).and_then(|()| sink.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

/// Looks up the owners of the files in a fresh snapshot's findings.
pub fn attribute(machine: &Machine, snapshot: &mut Snapshot) {
    let findings: Vec<_> = rules::judge(snapshot).findings.into_iter().map(|judged| judged.finding).collect();
    let files: Vec<_> = findings.iter().flat_map(|finding| finding.files.clone()).collect();
    let shown = findings.iter().flat_map(|finding| finding.loads.iter().map(|(load, _)| (finding.process, *load)));
    let caller =
        |(process, load): (Option<usize>, usize)| snapshot.processes.get(process?)?.loads.get(load)?.caller.clone();
    let mut callers: Vec<_> = shown.filter_map(caller).collect();
    callers.sort();
    callers.dedup();
    machine.attribute(snapshot, &files, &callers);
}

/// A snapshot to pass on. Nothing is passed on that would be judged differently.
pub fn redacted(snapshot: &Snapshot, mut redactor: Redactor) -> Result<Snapshot> {
    const CLASH: &str = "cannot redact the recording: a user or host name is also a word that the findings rest on";
    let redacted = redactor.snapshot(snapshot).context(CLASH)?;
    let outcome = |snapshot| {
        let report = judge(snapshot);
        (report.verdict, report.findings.iter().map(|it| (it.code, it.severity)).collect::<Vec<_>>())
    };
    ensure!(outcome(snapshot) == outcome(&redacted), CLASH);
    Ok(redacted)
}

pub fn judge(snapshot: &Snapshot) -> Report {
    Report::new(snapshot, &rules::judge(snapshot))
}
