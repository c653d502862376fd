//! A debugger's log, from a file or a pipe.

use std::fs::File;
use std::os::unix::fs::FileTypeExt;

use anyhow::{Context, Result, ensure};

use crate::formats::debugger_log;
use crate::snapshot::Transcript;
use crate::text;

pub fn read(path: &str) -> Result<Transcript> {
    match path {
        "-" => debugger_log::parse("standard input", std::io::stdin().lock()).context("cannot read standard input"),
        _ => read_file(path).with_context(|| format!("cannot read {path}")),
    }
}

/// A pipe is a log that is still being written, as with `<(zcat log.gz)`. A device may never end.
fn read_file(path: &str) -> Result<Transcript> {
    let kind = std::fs::metadata(text::to_path(path))?.file_type();
    ensure!(!kind.is_dir(), "it is a folder");
    ensure!(kind.is_file() || kind.is_fifo() || path == "/dev/null", "it is not a file or a pipe");
    Ok(debugger_log::parse(path, File::open(text::to_path(path))?)?)
}
