//! Blocks as Markdown. What came from outside is fenced or escaped, so it stays text.

use super::Block;
use super::wrap::continued;
use crate::text::{count, printable};

/// GitHub takes 65,536 characters in an issue, and its author has something to say too.
const LONGEST: usize = 60_000;
const MOST_CLOSING_BLOCKS: usize = 4;
const LONGEST_BLOCK: usize = LONGEST / (MOST_CLOSING_BLOCKS + 1);
const LONGEST_SENTENCE: usize = 2_000;

/// The trace and what follows it say what the report was made on and how it ends, so the findings give way.
pub fn print(blocks: &[Block], width: usize) -> String {
    let closing = blocks.iter().rposition(|block| matches!(block, Block::Folded { .. }));
    let (body, end) = blocks.split_at(closing.unwrap_or(0).max(blocks.len().saturating_sub(MOST_CLOSING_BLOCKS)));
    let end: Vec<_> = end.iter().map(|block| paragraph(block, width)).collect();

    let mut paragraphs = vec![format!("### gpuwhy {}", env!("CARGO_PKG_VERSION"))];
    let mut length: usize = end.iter().map(String::len).sum();
    for (position, block) in body.iter().enumerate() {
        let paragraph = paragraph(block, width);
        length += paragraph.len() + 2;
        if length > LONGEST {
            let rest = count(body.len() - position, "more part");
            paragraphs.push(format!("{rest} did not fit in an issue; `--format text` has them."));
            break;
        }
        paragraphs.push(paragraph);
    }
    [paragraphs, end].concat().join("\n\n") + "\n"
}

fn paragraph(block: &Block, width: usize) -> String {
    let cut = |text: &str| escaped(&text.chars().take(LONGEST_SENTENCE).collect::<String>());
    match block {
        Block::Heading { severity, code, summary } => format!("**{} `{code}`**: {}", severity.name(), cut(summary)),
        Block::Sentence(sentence) => cut(sentence),
        Block::Detail(lines) | Block::Lines(lines) => {
            fenced(lines.iter().flat_map(|line| continued(&printable(line), width)))
        }
        Block::Command { label, command, .. } => fenced([printable(&format!("{label}: {command}"))]),
        Block::Folded { title, lines } => {
            let body = fenced(lines.iter().map(|line| printable(line)));
            format!("<details>\n<summary>{title}</summary>\n\n{body}\n\n</details>")
        }
    }
}

fn fenced(lines: impl IntoIterator<Item = String>) -> String {
    let mut body = String::new();
    let mut lines = lines.into_iter().skip_while(String::is_empty);
    for line in lines.by_ref() {
        if body.len() + line.len() > LONGEST_BLOCK {
            body += &format!("… and {}\n", count(lines.count() + 1, "more line"));
            break;
        }
        body += &(line + "\n");
    }
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest_run + 1));
    format!("{fence}text\n{body}{fence}")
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
