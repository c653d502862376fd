//! Text as terminals and Windows tools save it, made plain. Logs are taken a piece at a time.

use std::borrow::Cow;

const ESCAPE: u8 = 0x1B;
const BELL: u8 = 0x07;

#[derive(Clone, Copy)]
pub enum Encoding {
    Bytes,
    Utf16(fn([u8; 2]) -> u16),
}

impl Encoding {
    /// By the byte order mark or, without one, by the zero half of each ASCII character.
    pub fn of(start: &[u8]) -> Self {
        let mostly_zero = |half: usize| start.chunks_exact(2).filter(|unit| unit[half] == 0).count() * 4 > start.len();
        match (start, mostly_zero(0), mostly_zero(1)) {
            ([0xFF, 0xFE, ..], ..) | (_, false, true) => Self::Utf16(u16::from_le_bytes),
            ([0xFE, 0xFF, ..], ..) | (_, true, false) => Self::Utf16(u16::from_be_bytes),
            _ => Self::Bytes,
        }
    }

    /// Makes `block` UTF-8. Where a plain log was joined to a UTF-16 one, the rest is taken as bytes.
    pub fn decode(&mut self, block: &mut Vec<u8>) {
        const SAMPLE: usize = 8;
        let Self::Utf16(unit) = *self else { return };
        let is_plain = |bytes: &[u8]| bytes.iter().all(|byte| (b' '..=b'~').contains(byte));
        let mut units = Vec::new();
        let mut rest = block.as_slice();
        while let Some((pair, after)) = rest.split_first_chunk() {
            units.push(unit(*pair));
            rest = after;
            if unit(*pair) == u16::from(b'\n') && rest.get(..SAMPLE).is_some_and(is_plain) {
                *self = Self::Bytes;
                break;
            }
        }
        *block = [String::from_utf16_lossy(&units).as_bytes(), rest].concat();
    }
}

/// A whole JSON file as UTF-8, with no byte order mark. PowerShell's `>` saves UTF-16.
pub fn of_json(bytes: &[u8]) -> Cow<'_, [u8]> {
    const MARK: &[u8] = "\u{FEFF}".as_bytes();
    let [0xFF, 0xFE, rest @ ..] = bytes else { return bytes.strip_prefix(MARK).unwrap_or(bytes).into() };
    let mut text = rest.to_vec();
    Encoding::Utf16(u16::from_le_bytes).decode(&mut text);
    text.into()
}

/// Drops escape sequences, such as colour codes and links, and zero bytes.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Stripper {
    #[default]
    Text,
    AfterEscape,
    /// `ESC [`, up to a letter.
    InControl,
    /// `ESC ]`, up to a bell or another escape.
    InCommand,
}

impl Stripper {
    pub fn append(&mut self, mut bytes: &[u8], plain: &mut Vec<u8>) {
        loop {
            if *self == Self::Text {
                let (text, rest) = bytes.split_at(memchr::memchr2(ESCAPE, 0, bytes).unwrap_or(bytes.len()));
                plain.extend_from_slice(text);
                bytes = rest;
            }
            let Some((&byte, rest)) = bytes.split_first() else { return };
            bytes = rest;
            *self = match (*self, byte) {
                (_, ESCAPE) => Self::AfterEscape,
                (state, 0) => state,
                // A sequence that was cut short must not swallow the lines after it.
                (_, b'\n') => {
                    plain.push(byte);
                    Self::Text
                }
                (Self::AfterEscape, b'[') => Self::InControl,
                (Self::AfterEscape, b']') => Self::InCommand,
                (Self::AfterEscape, b' '..=b'/') | (Self::InControl, b' '..=b'?') => *self,
                (Self::InCommand, _) if byte != BELL => Self::InCommand,
                _ => Self::Text,
            };
        }
    }
}

/// What web pages and chat programs put in place of a space, a quote or a hyphen.
const TYPOGRAPHY: [(&str, u8); 6] =
    [("\u{A0}", b' '), ("‘", b'\''), ("’", b'\''), ("“", b'"'), ("”", b'"'), ("\u{2011}", b'-')];
/// How many bytes of such a character can be waiting for the rest.
pub const LONGEST_PART: usize = 2;

/// Undoes that in `text[from..]`.
pub fn straighten(text: &mut Vec<u8>, from: usize) {
    if text[from..].is_ascii() {
        return;
    }
    let tail = text.split_off(from);
    let mut rest = tail.as_slice();
    // Each of them begins with one of these two bytes.
    while let Some(at) = memchr::memchr2(0xC2, 0xE2, rest) {
        let known = TYPOGRAPHY.iter().find(|(fancy, _)| rest[at..].starts_with(fancy.as_bytes()));
        let (length, plain) = known.map_or((1, rest[at]), |(fancy, plain)| (fancy.len(), *plain));
        text.extend_from_slice(&rest[..at]);
        text.push(plain);
        rest = &rest[at + length..];
    }
    text.extend_from_slice(rest);
}
