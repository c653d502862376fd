//! Breaks lines between words. A path is never broken, so that it can be copied.

use textwrap::{Options, WordSeparator, WordSplitter};

pub fn hanging(text: &str, first: &str, later: &str, width: usize) -> Vec<String> {
    let options = Options::new(width)
        .initial_indent(first)
        .subsequent_indent(later)
        .break_words(false)
        .word_separator(WordSeparator::AsciiSpace)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}

/// A line that is too long goes on below its own text, and keeps the branches of a tree whole.
pub fn continued(line: &str, width: usize) -> Vec<String> {
    if line.chars().count() <= width {
        return vec![line.to_owned()];
    }
    let text = line.trim_start_matches([' ', '│', '├', '└', '─']);
    let margin = &line[..line.len() - text.len()];
    let later = margin.replace('├', "│").replace(['└', '─'], " ");
    let label = if text.starts_with("fix: ") { "     " } else { "  " };
    hanging(text, margin, &(later + label), width)
}
