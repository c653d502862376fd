//! Text as terminals and Windows tools save it, made plain. Everything works a piece at a time.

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

    pub fn to_utf8(self, block: &mut Vec<u8>) {
        if let Self::Utf16(unit) = self {
            let units: Vec<_> = block.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
            *block = String::from_utf16_lossy(&units).into_bytes();
        }
    }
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
