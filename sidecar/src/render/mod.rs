//! A report as text, Markdown or JSON.

mod cluster;
mod debugger_run;
mod difference;
mod json;
mod layout;
mod markdown;
mod notice;
mod redaction;
mod terminal;

use serde::Serialize;

pub use self::layout::blocks as report;
pub use self::notice::blocks as notice;
pub use self::redaction::Redactor;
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

/// `data` as JSON, or else `blocks`. Text holds colour codes, for a stream that strips them where they are not wanted.
pub fn document(
    data: &impl Serialize,
    mut blocks: Vec<Block>,
    format: Format,
    on_one_line: bool,
    redactor: Option<&mut Redactor>,
) -> serde_json::Result<String> {
    let print = match (format, redactor) {
        (Format::Json, Some(redactor)) => return json::print(&redactor.data(data)?, on_one_line),
        (Format::Json, None) => return json::print(data, on_one_line),
        (_, redactor) => {
            redactor.into_iter().for_each(|redactor| blocks.iter_mut().for_each(|block| redactor.block(block)));
            if format == Format::Text { terminal::print } else { markdown::print }
        }
    };
    Ok(print(&blocks))
}
