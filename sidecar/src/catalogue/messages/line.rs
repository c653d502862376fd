//! What the rest of a message's line says: which library or value, who speaks, and how gravely.

use serde::{Deserialize, Serialize};

use crate::catalogue::targets;
use crate::text::base_name;

/// A line of a log, split around the words of a message.
pub struct Line<'a> {
    pub before: &'a str,
    pub words: &'a str,
    pub after: &'a str,
}

/// How a program presents a failure. Many try several libraries, and report each miss in passing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    /// The line may only speak of the failure.
    Unclear,
    Aside,
    Warning,
    Plain,
    Fatal,
}

fn is_outside_path(c: char) -> bool {
    c.is_whitespace() || "\"'`()[]{}<>,;:=|\\\u{FEFF}".contains(c)
}

fn paths(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(is_outside_path).filter(|word| !word.is_empty())
}

/// Drops what is stuck to the end of a library's name, such as a full stop.
pub fn trimmed(path: &str) -> &str {
    let Some(suffix) = base_name(path).rfind(".so") else { return path.trim_end_matches(['.', '!']) };
    let version_at = path.len() - base_name(path).len() + suffix + ".so".len();
    let stuck = path[version_at..].trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    path[..path.len() - stuck.len()].trim_end_matches('.')
}

impl Line<'_> {
    /// The file that the message follows, as in glibc's `NAME: cannot open shared object file`.
    pub fn file_before(&self) -> Option<String> {
        // JSON and Rust's Debug write a line end so.
        let name = paths(self.before.rsplit("\\n").next()?).next_back()?;
        (name.contains(".so") || name.contains('/') || name.starts_with("lib")).then(|| name.to_owned())
    }

    /// The file that follows the message, as in musl's `Error loading shared library NAME: …`.
    pub fn file_after(&self) -> Option<String> {
        let name = trimmed(paths(self.after).next()?);
        (name.contains(".so") || name.contains('/')).then(|| name.to_owned())
    }

    pub fn word_after(&self) -> Option<String> {
        paths(self.after).next().map(str::to_owned)
    }

    pub fn version_after(&self) -> Option<String> {
        self.word_after().filter(|word| word.starts_with(|c: char| c.is_ascii_digit()))
    }

    /// The first AMD target after the message, unless it is part of a file's name.
    pub fn target_after(&self) -> Option<String> {
        let target = paths(self.after).find(|word| word.starts_with("gfx"))?;
        Some(target.trim_end_matches('.').to_owned())
    }

    /// The target whose `gfx` ends the message's words.
    pub fn target_at_end(&self) -> Option<String> {
        Some(targets::architecture(&format!("gfx{}", self.word_after()?))?.name.to_owned())
    }

    /// `NAME=value`, from that form or from a dictionary's. There, an empty value is a variable that is not set.
    pub fn setting(&self) -> Option<String> {
        let rest = self.after.trim_start_matches(['"', '\'', ']']);
        let rest = rest.strip_prefix(" =").or(rest.strip_prefix('=')).or(rest.strip_prefix(':'))?;
        let spaced = rest.strip_prefix(' ').filter(|value| value.starts_with(['"', '\'', '-']));
        let value = spaced.unwrap_or(rest).trim_start_matches(['"', '\'', '\\']);
        let length = value.find(|c: char| !c.is_ascii_alphanumeric() && !",.-".contains(c)).unwrap_or(value.len());
        let is_empty_string = self.after.starts_with('=') && (rest.is_empty() || rest.starts_with([' ', '"', '\'']));
        (length > 0 || is_empty_string).then(|| format!("{}={}", self.words, value[..length].trim_end_matches(',')))
    }

    /// The package of a row of `pip list`, `pip freeze` or `conda list`.
    pub fn listed_package(&self) -> Option<String> {
        let (rest_of_name, rest) = self.after.split_once([' ', '='])?;
        let version = rest.trim_start_matches([' ', '=']).split(' ').next()?;
        let is_row = version.starts_with(|c: char| c.is_ascii_digit()) && version.contains('.');
        let is_name = rest_of_name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let is_first = !self.before.trim_end().ends_with(char::is_lowercase) && !self.before.ends_with(['-', '/']);
        (is_row && is_name && is_first).then(|| format!("{}{rest_of_name}", self.words))
    }

    /// Whether the loader speaks of a gdb. It begins its last words with the name of the program.
    pub fn is_about_debugger(&self) -> bool {
        let is_debugger = |word: &str| {
            let name = base_name(word);
            name.ends_with("gdb:") || (name.ends_with(':') && (name.contains("gdb-py") || name.contains("gdb-minimal")))
        };
        let start = format!("{}{}", self.before, self.words);
        start.split_whitespace().any(is_debugger)
    }

    pub fn tone(&self) -> Tone {
        let start = format!("{}{}", self.before, self.words);
        if start.contains("error while loading shared libraries") || start.contains("symbol lookup error") {
            return Tone::Fatal;
        }
        match tone_of(&start) {
            // With no word of error, this is how glibc refuses to start a program.
            Tone::Plain if self.after.contains("(required by") => Tone::Fatal,
            tone => tone,
        }
    }
}

/// The first word that gives a level decides, as a logger puts that before its text.
pub fn tone_of(text: &str) -> Tone {
    let (original, text) = (text, text.to_ascii_lowercase());
    // "I get" begins a person's sentence, and "I" alone is also TensorFlow's word for `info`.
    let is_prose = text.starts_with("i ") || text.contains(" i get") || text.contains(" i got");
    let mut start = 0;
    for piece in text.split_inclusive(is_outside_path) {
        let word = piece.trim_end_matches(is_outside_path);
        let (before, after) = (&text[..start], &text[start + word.len()..]);
        let spelling = &original[start..start + word.len()];
        let is_capital = !spelling.contains(char::is_lowercase) || spelling == "Error" && before.ends_with(": ");
        start += piece.len();
        // A level is set off. In "better error on a stub", the word is a topic.
        let next = after.trim_start().split(' ').next().unwrap_or_default();
        let is_set_off = !next.starts_with(char::is_alphabetic) || next.ends_with("ing") || before.ends_with('=');
        if word.contains('/') || !(is_set_off || is_capital || before.ends_with("with ") || word == "panicked") {
            continue;
        }
        match without_date(word) {
            "i" if is_prose => {}
            "i" | "info" | "debug" | "trace" => return Tone::Aside,
            // NCCL has no higher level.
            "warn" if text.contains("nccl warn") => return Tone::Fatal,
            "w" | "warn" => return Tone::Warning,
            "e" | "f" | "fatal" | "panicked" | "err" => return Tone::Fatal,
            _ if word.ends_with("warning") => return Tone::Warning,
            _ if word.ends_with("error") || word.ends_with("exception") => return Tone::Fatal,
            _ => {}
        }
    }
    if text.contains("optional ") || text.contains("skipping ") { Tone::Aside } else { Tone::Plain }
}

/// glog joins the level to the date, as in `W0102`.
fn without_date(word: &str) -> &str {
    let level = word.trim_end_matches(|c: char| c.is_ascii_digit());
    if matches!(word.len() - level.len(), 4 | 8) { level } else { word }
}
