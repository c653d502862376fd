//! A report as text, Markdown or JSON.

mod layout;
mod markdown;
mod terminal;

use crate::report::Report;
use crate::rules::Severity;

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
        code: &'static str,
        summary: String,
    },
    /// Aligned lines, which belong to the heading above.
    Detail(Vec<String>),
    /// Aligned lines that stand alone.
    Lines(Vec<String>),
    Sentence(String),
}

/// Text holds colour codes, for a stream that strips them where they are not wanted.
pub fn report(report: &Report, format: Format, verbose: bool) -> serde_json::Result<String> {
    Ok(match format {
        Format::Json => serde_json::to_string_pretty(report)? + "\n",
        Format::Text => terminal::print(&layout::blocks(report, verbose)),
        Format::Markdown => markdown::print(&layout::blocks(report, verbose)),
    })
}
