//! A report as text, Markdown or JSON.

mod audit;
mod cluster;
mod debugger_run;
mod difference;
mod json;
mod layout;
mod markdown;
mod notice;
mod terminal;

use serde::Serialize;

pub use self::layout::blocks as report;
pub use self::notice::blocks as notice;
use crate::rules::{Code, Severity};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

/// What the two formats for people have in common. Every string may hold anything: the printers make it safe.
pub enum Block {
    Heading {
        severity: Severity,
        code: Code,
        summary: String,
    },
    /// Aligned lines, which belong to the heading above.
    Detail(Vec<String>),
    /// Aligned lines that stand alone.
    Lines(Vec<String>),
    Sentence(String),
}

/// `data` as JSON, or else `blocks`. Text holds colour codes, for a stream that strips them where they are not wanted.
pub fn document(
    data: &impl Serialize,
    blocks: &[Block],
    format: Format,
    on_one_line: bool,
) -> serde_json::Result<String> {
    match format {
        Format::Json => json::print(data, on_one_line),
        Format::Text => Ok(terminal::print(blocks)),
        Format::Markdown => Ok(markdown::print(blocks)),
    }
}
