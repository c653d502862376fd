//! Text as terminals and Windows tools save it, made plain. Logs are taken a piece at a time.

use std::io::Read;

use anstream::adapter::StripBytes;
use encoding_rs_io::DecodeReaderBytesBuilder;

const ESCAPE: u8 = 0x1B;

/// UTF-16 with a byte order mark, as PowerShell's `>` saves it, becomes UTF-8. Other bytes pass as they are.
pub fn decoded(reader: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader)
}

/// Drops zero bytes, and escape sequences such as colour codes and links. It holds the sequence that has begun.
#[derive(Clone, Default)]
pub struct Stripper(Option<StripBytes>);

impl Stripper {
    /// Only the sequences go through the parser, which is many times slower than a copy.
    pub fn append(&mut self, mut bytes: &[u8], plain: &mut Vec<u8>) {
        while let Some((&byte, rest)) = bytes.split_first() {
            if byte == 0 {
                bytes = &rest[rest.iter().take_while(|byte| **byte == 0).count()..];
            } else if byte == ESCAPE || self.0.is_some() {
                bytes = rest;
                // A sequence that was cut short must not swallow the lines after it.
                if byte == b'\n' || self.0.get_or_insert_default().strip_next(&[byte]).next().is_some() {
                    plain.push(byte);
                    self.0 = None;
                }
            } else {
                let text;
                (text, bytes) = bytes.split_at(memchr::memchr2(ESCAPE, 0, bytes).unwrap_or(bytes.len()));
                plain.extend_from_slice(text);
            }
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
