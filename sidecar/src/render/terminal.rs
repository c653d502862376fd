//! Blocks as text.

use anstyle::{AnsiColor, Style};

use super::Block;
use crate::rules::Severity;
use crate::text::printable;

pub fn print(blocks: &[Block]) -> String {
    let mut lines: Vec<String> = Vec::new();
    for block in blocks {
        if !lines.is_empty() && !matches!(block, Block::Detail(_)) {
            lines.push(String::new());
        }
        match block {
            Block::Heading { severity, code, summary } => {
                let (label, bold) = (colour(*severity).on_default().bold(), Style::new().bold());
                lines.push(format!(
                    "{label}{}[{code}]{label:#}{bold}: {}{bold:#}",
                    severity.name(),
                    printable(summary)
                ));
            }
            Block::Detail(detail) => {
                lines.extend(detail.iter().map(|it| format!("  {}", printable(it)).trim_end().to_owned()))
            }
            Block::Lines(plain) => lines.extend(plain.iter().map(|line| printable(line))),
            Block::Sentence(sentence) => lines.push(printable(sentence)),
        }
    }
    lines.join("\n") + "\n"
}

fn colour(severity: Severity) -> AnsiColor {
    match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Note => AnsiColor::Cyan,
    }
}
