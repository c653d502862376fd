//! Blocks as text.

use anstyle::{AnsiColor, Style};

use super::Block;
use super::wrap::continued;
use crate::rules::{Code, Severity};
use crate::text::printable;

pub fn print(blocks: &[Block], width: usize) -> String {
    let wrapped = |indent: &str, text: &str| continued(format!("{indent}{}", printable(text)).trim_end(), width);
    let mut lines: Vec<String> = Vec::new();
    for block in blocks {
        let goes_on = matches!(block, Block::Detail(_) | Block::Command { .. });
        if !lines.is_empty() && !goes_on {
            lines.push(String::new());
        }
        match block {
            Block::Heading { severity, code, summary } => lines.extend(heading(*severity, *code, summary, width)),
            Block::Detail(detail) => lines.extend(detail.iter().flat_map(|line| wrapped("  ", line))),
            Block::Lines(plain) => lines.extend(plain.iter().flat_map(|line| wrapped("", line))),
            Block::Sentence(sentence) => lines.extend(wrapped("", sentence)),
            Block::Command { label, command, is_detail } => {
                lines.push(format!("{}{label}: {}", if *is_detail { "  " } else { "" }, printable(command)));
            }
            Block::Folded { lines: laid_out, .. } => lines.extend(laid_out.iter().map(|line| printable(line))),
        }
    }
    lines.join("\n") + "\n"
}

fn heading(severity: Severity, code: Code, summary: &str, width: usize) -> Vec<String> {
    let label = format!("{}[{code}]", severity.name());
    let label_style = colour(severity).on_default().bold();
    let bold = Style::new().bold();
    let mut lines = Vec::new();
    for line in continued(&format!("{label}: {}", printable(summary)), width) {
        lines.push(match line.strip_prefix(&label) {
            Some(rest) => format!("{label_style}{label}{label_style:#}{bold}{rest}{bold:#}"),
            None => format!("{bold}{line}{bold:#}"),
        });
    }
    lines
}

fn colour(severity: Severity) -> AnsiColor {
    match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Note => AnsiColor::Cyan,
    }
}
