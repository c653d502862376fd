//! Blocks as Markdown. What came from outside is fenced or escaped, so it stays text.

use super::Block;
use crate::text::printable;

pub fn print(blocks: &[Block]) -> String {
    let paragraph = |block: &Block| match block {
        Block::Heading { severity, code, summary } => format!("**{} `{code}`**: {}", severity.name(), escaped(summary)),
        Block::Detail(lines) | Block::Lines(lines) => fenced(lines),
        Block::Sentence(sentence) => escaped(sentence),
    };
    let title = format!("### gpuwhy {}", env!("CARGO_PKG_VERSION"));
    [title].into_iter().chain(blocks.iter().map(paragraph)).collect::<Vec<_>>().join("\n\n") + "\n"
}

fn fenced(lines: &[String]) -> String {
    let body =
        lines.iter().skip_while(|line| line.is_empty()).map(|line| printable(line)).collect::<Vec<_>>().join("\n");
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest_run + 1));
    format!("{fence}text\n{body}\n{fence}")
}

fn escaped(text: &str) -> String {
    let mut line = String::new();
    for c in printable(text).chars() {
        if "\\`*_[]<>&~|#!@$".contains(c) {
            line.push('\\');
        }
        line.push(c);
    }
    // Bare addresses would become links.
    line.replace("://", "\\://").replace("www.", "www\\.")
}
