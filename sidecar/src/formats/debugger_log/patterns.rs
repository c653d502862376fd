//! Finds which of many messages begins where.
//!
//! One pass hashes the last six characters, without blanks and case, and looks that up in a table of how the
//! texts begin. That costs the same for any number of texts, and sees through wrapped lines, which a search for
//! fixed strings would not. Only at a hit are the texts themselves compared.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use super::Found;
use super::filter::Places;
use super::lines::Text;
use crate::catalogue::messages::{Message, STATUS};
use crate::catalogue::statuses::{STATUSES, Status};
use crate::sorting::Sort;

const KEY_LENGTH: usize = 6;
const BITS_PER_CHARACTER: usize = 3;
const SLOTS: usize = 1 << (KEY_LENGTH * BITS_PER_CHARACTER);
/// What a `…` may stand for.
const LONGEST_GAP: usize = 300;

/// How far each byte shifts a key, and what it adds: the same for both cases of a letter, and nothing for a blank or a
/// quote mark.
const STEPS: [(u32, u32); 256] = {
    let mut steps = [(0, 0); 256];
    let mut byte = 0u8;
    while byte < u8::MAX {
        byte += 1;
        if !byte.is_ascii_whitespace() && byte != b'>' {
            let scrambled = (byte.to_ascii_lowercase() as u32).wrapping_mul(0x9E37_79B9) >> 11;
            steps[byte as usize] = (BITS_PER_CHARACTER as u32, scrambled);
        }
    }
    steps
};

/// A rolling hash, whose slot depends only on the last [`KEY_LENGTH`] characters of a text.
#[derive(Clone, Copy, Default)]
struct Key(u32);

impl Key {
    fn of_start(text: &str) -> Self {
        text.bytes().filter(|byte| is_kept(*byte)).take(KEY_LENGTH).fold(Self::default(), Self::then)
    }

    /// It has no branch, as blanks come too irregularly to be predicted.
    fn then(self, byte: u8) -> Self {
        let (shift, added) = STEPS[usize::from(byte)];
        Self(self.0.wrapping_shl(shift).wrapping_add(added))
    }

    fn slot(self) -> usize {
        self.0 as usize % SLOTS
    }
}

fn is_kept(byte: u8) -> bool {
    STEPS[usize::from(byte)].0 != 0
}

struct Pattern {
    message: &'static Message,
    /// The status that it is the text of.
    status: Option<&'static Status>,
    first_words: &'static str,
    /// What follows each gap.
    later_words: Vec<&'static str>,
}

/// A status's own text, where a line has it.
pub type StatusText = (&'static Status, Range<usize>);

pub struct Patterns {
    used_slots: Box<[bool; SLOTS]>,
    /// Of those that begin alike, the most particular comes first.
    by_slot: HashMap<usize, Vec<Pattern>>,
    /// The messages that are known by their parts.
    pub(super) of_parts: Vec<&'static Message>,
}

impl Patterns {
    pub fn new(messages: impl IntoIterator<Item = &'static Message>) -> Self {
        let mut table = Self { used_slots: Box::new([false; SLOTS]), by_slot: HashMap::new(), of_parts: Vec::new() };
        let mut patterns = Vec::new();
        for message in messages {
            patterns.extend(message.texts.iter().map(|text| Pattern::new(message, text)));
            table.of_parts.extend(message.beside.map(|_| message));
        }
        for status in STATUSES.iter().filter(|status| status.has_unmistakable_text()) {
            patterns.push(Pattern { status: Some(status), ..Pattern::new(&STATUS, status.text) });
        }
        patterns.order_by(|it| Reverse((it.first_words.len(), it.later_words.len())));
        for pattern in patterns {
            let slot = Key::of_start(pattern.first_words).slot();
            table.used_slots[slot] = true;
            table.by_slot.entry(slot).or_default().push(pattern);
        }
        table
    }

    /// Whether some text begins in the first `length` bytes.
    pub(super) fn may_begin_in(&self, bytes: &[u8], length: usize) -> bool {
        self.next_start(bytes, 0, length).is_some()
    }

    /// Each place where some text begins.
    pub(super) fn starts(&self, bytes: &[u8]) -> Places {
        let mut starts = Vec::new();
        let mut from = 0;
        while let Some((start, _)) = self.next_start(bytes, from, bytes.len()) {
            starts.push(start);
            from = start + 1;
        }
        Places::new(starts)
    }

    /// The messages that begin on the line, and the first text of a status.
    pub(super) fn find_all(&self, text: &Text) -> (Vec<Found>, Option<StatusText>) {
        let (mut all_found, mut status_text) = (Vec::new(), None);
        let mut from = 0;
        while let Some((start, patterns)) = self.next_start(text.all.as_bytes(), from, text.length) {
            from = start + 1;
            for pattern in patterns {
                let Some((found, first_end)) = pattern.found_at(text, start) else { continue };
                match pattern.status {
                    Some(status) => status_text = status_text.or(Some((status, found.span))),
                    None => all_found.push(found),
                }
                // Another message may begin after its first words.
                from = first_end;
                break;
            }
        }
        (all_found, status_text)
    }

    /// The first place in `from..limit` where the first words of some text are, with the texts that begin alike.
    fn next_start(&self, bytes: &[u8], from: usize, limit: usize) -> Option<(usize, &[Pattern])> {
        // A key that begins on the line may end on the next, after its indentation.
        let end = bytes.len().min(limit + 2 * KEY_LENGTH);
        let mut key = Key::default();
        let mut rest = bytes.get(from..end)?;
        while let Some(hit) = self.next_hit(key, rest) {
            (key, rest) = hit;
            if let Some(found) = self.ending_at(key, bytes, from..end - rest.len()) {
                return (found.0 < limit).then_some(found);
            }
        }
        None
    }

    /// The next key that has a used slot, and the bytes after it. Every byte of a log passes here.
    #[inline(never)]
    fn next_hit<'a>(&self, mut key: Key, mut bytes: &'a [u8]) -> Option<(Key, &'a [u8])> {
        // Eight bytes at a time, since counting each would be a third of the work.
        while let Some((block, rest)) = bytes.split_first_chunk::<8>() {
            if let Some(last) = self.first_hit(&mut key, block) {
                return Some((key, &bytes[last + 1..]));
            }
            bytes = rest;
        }
        let last = self.first_hit(&mut key, bytes)?;
        Some((key, &bytes[last + 1..]))
    }

    #[inline(always)]
    fn first_hit(&self, key: &mut Key, bytes: &[u8]) -> Option<usize> {
        bytes.iter().position(|byte| {
            *key = key.then(*byte);
            self.used_slots[key.slot()]
        })
    }

    /// `key` is that of the `passed` bytes.
    fn ending_at(&self, key: Key, bytes: &[u8], passed: Range<usize>) -> Option<(usize, &[Pattern])> {
        if !is_kept(bytes[passed.end - 1]) {
            return None;
        }
        let patterns = self.by_slot.get(&key.slot())?;
        let start = passed.rev().filter(|at| is_kept(bytes[*at])).nth(KEY_LENGTH - 1)?;
        let first = patterns.iter().position(|pattern| words_at(bytes, pattern.first_words, start).is_some())?;
        Some((start, &patterns[first..]))
    }
}

impl Pattern {
    fn new(message: &'static Message, text: &'static str) -> Self {
        let mut parts = text.split('…');
        let first_words = parts.next().unwrap_or_default();
        Self { message, status: None, first_words, later_words: parts.collect() }
    }

    /// The message, if it begins at `start`, and where its first words end.
    fn found_at(&self, text: &Text, start: usize) -> Option<(Found, usize)> {
        let (message, bytes) = (self.message, text.all.as_bytes());
        let first_end = words_at(bytes, self.first_words, start)?;
        let mut end = first_end;
        for words in &self.later_words {
            let line_end = end + text.around(&(end..end)).after.len();
            end = (end..line_end.min(end + LONGEST_GAP)).find_map(|at| words_at(bytes, words, at))?;
        }
        let line = text.around(&(start..first_end));
        if message.only_if.is_some_and(|holds| !holds(&line)) {
            return None;
        }
        let mut found = Found::new(message, start..end);
        if let Some(library_in) = message.library {
            found.sighting.library = Some(library_in(&line)?);
        }
        if let Some(subject_in) = message.subject {
            found.sighting.subject = Some(subject_in(&line)?);
        }
        Some((found, first_end))
    }
}

/// Where `words` end, if they begin at `at`. They may run over a line end anywhere.
fn words_at(bytes: &[u8], words: &str, mut at: usize) -> Option<usize> {
    for wanted in words.bytes() {
        let next = match wanted {
            b' ' => skip_line_end(bytes, skip(bytes, at, b" \t")),
            b'#' if bytes.get(at)?.is_ascii_digit() => skip(bytes, at, b"0123456789."),
            _ => {
                let at = skip_line_end(bytes, at);
                let found = *bytes.get(at)?;
                (found == wanted || found.to_ascii_lowercase() == wanted).then_some(at + 1)?
            }
        };
        if next == at {
            return None;
        }
        at = next;
    }
    Some(at)
}

fn skip(bytes: &[u8], at: usize, any_of: &[u8]) -> usize {
    at + bytes[at..].iter().take_while(|byte| any_of.contains(byte)).count()
}

/// Skips one line end, with the indentation and the quote marks after it.
fn skip_line_end(bytes: &[u8], at: usize) -> usize {
    match bytes[at..] {
        [b'\n', ..] => skip(bytes, at + 1, b"> \t"),
        [b'\r', b'\n', ..] => skip(bytes, at + 2, b"> \t"),
        _ => at,
    }
}
