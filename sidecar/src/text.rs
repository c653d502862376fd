//! Paths and other byte strings as text.
//!
//! Snapshots are JSON, so every path is a `String`. Bytes that are not UTF-8 travel as private-use characters,
//! in the mapping that the shim's log uses, and turn back into bytes at the file system.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

const ESCAPE_BASE: u32 = 0xF700;

fn escaped_byte(c: char) -> Option<u8> {
    (c as u32).checked_sub(ESCAPE_BASE).and_then(|byte| u8::try_from(byte).ok()).filter(|byte| !byte.is_ascii())
}

pub fn from_bytes(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes)
        && text.is_ascii()
    {
        return text.to_owned();
    }
    let escape = |byte: &u8| char::from_u32(ESCAPE_BASE + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match escaped_byte(c) {
                Some(_) => text.extend(c.encode_utf8(&mut [0; 4]).as_bytes().iter().filter_map(escape)),
                None => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escape));
    }
    text
}

pub fn to_bytes(text: &str) -> Vec<u8> {
    if text.is_ascii() {
        return text.into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match escaped_byte(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

pub fn from_os(text: impl AsRef<OsStr>) -> String {
    from_bytes(text.as_ref().as_bytes())
}

pub fn to_path(text: &str) -> PathBuf {
    OsString::from_vec(to_bytes(text)).into()
}

/// One line that cannot steer a terminal: control characters, direction marks and stray bytes are spelt out.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        match escaped_byte(c) {
            Some(byte) => line.push_str(&format!("\\x{byte:02x}")),
            None if steers_terminals(c) => line.extend(c.escape_default()),
            None => line.push(c),
        }
    }
    line
}

pub fn steers_terminals(c: char) -> bool {
    c.is_control() || matches!(c, '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

pub fn base_name(path: &str) -> &str {
    memchr::memrchr(b'/', path.as_bytes()).map_or(path, |slash| &path[slash + 1..])
}

pub fn dir_name(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some(("", _)) => "/",
        Some((dir, _)) => dir,
        None => ".",
    }
}

/// `path` as seen from `dir`. An empty `dir` leaves it as it is.
pub fn join(dir: &str, path: &str) -> String {
    if path.starts_with('/') || dir.is_empty() {
        path.to_owned()
    } else {
        format!("{}/{path}", dir.trim_end_matches('/'))
    }
}

/// `name`, spelt as `requested` is: bare, or in the same directory.
pub fn in_place_of(requested: &str, name: &str) -> String {
    if requested.contains('/') { join(dir_name(requested), name) } else { name.to_owned() }
}

/// "/a/c" of "/a/b/../c". It is for showing only: after a link, `..` leads elsewhere.
pub fn without_dots(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/') {
        let climbs = part == ".." && parts.last().is_some_and(|last| !["", ".", ".."].contains(last));
        if climbs {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts.join("/")
}

/// A word that a POSIX shell reads back as `word`.
pub fn shell_word(word: &str) -> String {
    let plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "+,-./:=@_".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// "1 check", "2 checks".
pub fn count(number: usize, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { plural })
}

/// The word that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let distances = words.map(|word| (strsim::damerau_levenshtein(&typed, &word.to_lowercase()), word));
    distances.filter(|(distance, word)| distance * 3 <= word.len()).min().map(|(_, word)| word)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn any_bytes_survive_the_round_trip(bytes: Vec<u8>, escape_like in "[\u{F780}-\u{F7FF}]?") {
            let bytes = [&bytes, escape_like.as_bytes()].concat();
            prop_assert_eq!(to_bytes(&from_bytes(&bytes)), bytes);
        }

        #[test]
        fn printable_text_has_no_control_character(text in "(?s).*") {
            prop_assert!(!printable(&text).contains(char::is_control));
        }
    }
}
