//! Finds the known messages in a debugger's output, in constant memory.
//!
//! A message may be anywhere in a line, so timestamps, quoting and the prefixes of CI and MPI need no handling.

use std::io::{self, Read};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, Input, Match, MatchKind, packed};
use memchr::memmem::Finder;
use memchr::{memchr, memchr_iter, memchr2, memrchr, memrchr2};

use super::plain_text::{Encoding, LONGEST_PART, Stripper, straighten};
use crate::snapshot::{Sighting, Transcript};
use crate::text;
use crate::vendors::messages::{GAP, Message, TABLE};

const BLOCK: u64 = 256 << 10;
/// How much of a line is looked at, and quoted, on either side of the start of a message.
const BEFORE: usize = 120;
const AFTER: usize = 360;
const LINES_KEPT: usize = 5;

/// One text of the table, cut at its gaps.
struct Pattern {
    message: &'static Message,
    parts: Vec<Finder<'static>>,
}

struct Patterns {
    first_parts: Searcher,
    /// For each first part, the patterns that begin with it.
    groups: Vec<Vec<Pattern>>,
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let mut groups: Vec<Vec<Pattern>> = Vec::new();
    for (message, text) in TABLE.iter().flat_map(|message| message.texts.iter().map(move |text| (message, text))) {
        let pattern = Pattern { message, parts: text.split(GAP).map(Finder::new).collect() };
        match groups.iter_mut().find(|group| group[0].first_part() == pattern.first_part()) {
            Some(group) => group.push(pattern),
            None => groups.push(vec![pattern]),
        }
    }
    let first_parts: Vec<_> = groups.iter().map(|group| group[0].first_part()).collect();
    Patterns { first_parts: Searcher::new(&first_parts), groups }
});

enum Searcher {
    /// Twice as fast on this table, though the crate would not choose it for so many patterns. It needs vector
    /// instructions, and takes 128 patterns at most.
    Packed(packed::Searcher),
    Automaton(AhoCorasick),
}

impl Searcher {
    fn new(texts: &[&[u8]]) -> Self {
        let mut config = packed::Config::new();
        config.match_kind(packed::MatchKind::LeftmostLongest).heuristic_pattern_limits(false);
        config.builder().extend(texts).build().map(Self::Packed).unwrap_or_else(|| {
            let automaton = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(texts);
            Self::Automaton(automaton.expect("the table is far below the automaton's limits"))
        })
    }

    fn find(&self, text: &[u8], from: usize) -> Option<Match> {
        match self {
            Self::Packed(searcher) => searcher.find_in(text, (from..text.len()).into()),
            Self::Automaton(automaton) => automaton.find(Input::new(text).range(from..)),
        }
    }
}

impl Pattern {
    fn first_part(&self) -> &[u8] {
        self.parts[0].needle()
    }

    /// `line` begins with the first part.
    fn matches(&self, line: &[u8]) -> bool {
        self.parts.iter().try_fold(line, after_part).is_some()
    }
}

fn after_part<'a>(line: &'a [u8], part: &Finder) -> Option<&'a [u8]> {
    let rest = &line[part.find(line)? + part.needle().len()..];
    let cuts_number =
        part.needle().last().is_some_and(u8::is_ascii_digit) && rest.first().is_some_and(u8::is_ascii_alphanumeric);
    (!cuts_number).then_some(rest)
}

/// Takes a log in pieces of any size, and gives the same answer for all.
#[derive(Default)]
pub struct Scanner {
    /// `lines` counts the line ends so far.
    transcript: Transcript,
    stripper: Stripper,
    /// Plain text: a little that has been scanned, for quoting, and then what has not.
    window: Vec<u8>,
    scanned: usize,
}

impl Scanner {
    pub fn feed(&mut self, bytes: &[u8]) {
        let new = self.window.len().saturating_sub(LONGEST_PART).max(self.scanned);
        self.stripper.append(bytes, &mut self.window);
        straighten(&mut self.window, new);
        // A message is judged once the rest of its line is here, or as much of it as is ever looked at.
        let whole_lines = memrchr(b'\n', &self.window).map_or(0, |end| end + 1);
        self.scan_to(whole_lines.max(self.window.len().saturating_sub(AFTER + LONGEST_PART)));
        let done = self.scanned.saturating_sub(BEFORE);
        self.window.drain(..done);
        self.scanned -= done;
    }

    pub fn so_far(&self) -> &Transcript {
        &self.transcript
    }

    pub fn finish(mut self, name: &str) -> Transcript {
        self.scan_to(self.window.len());
        self.transcript.lines += u64::from(self.window.last().is_some_and(|last| *last != b'\n'));
        Transcript { name: name.to_owned(), ..self.transcript }
    }

    /// Notes the messages that start before `limit`.
    fn scan_to(&mut self, limit: usize) {
        let Self { transcript, window, scanned, .. } = self;
        let line_ends = |bytes: &[u8]| memchr_iter(b'\n', bytes).count() as u64;
        while let Some(found) = PATTERNS.first_parts.find(window, *scanned).filter(|found| found.start() < limit) {
            transcript.lines += line_ends(&window[*scanned..found.start()]);
            *scanned = found.end();
            let rest = &window[found.start()..window.len().min(found.start() + AFTER)];
            let rest = &rest[..memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())];
            if let Some(pattern) =
                PATTERNS.groups[found.pattern().as_usize()].iter().find(|pattern| pattern.matches(rest))
            {
                note(transcript, pattern.message, || quote(&window[..found.start()], rest));
            }
        }
        if let Some(rest) = window.get(*scanned..limit) {
            transcript.lines += line_ends(rest);
            *scanned = limit;
        }
    }
}

fn note(transcript: &mut Transcript, message: &Message, quote: impl FnOnce() -> String) {
    let line = transcript.lines + 1;
    match transcript.sightings.iter_mut().find(|sighting| sighting.message == message.id) {
        Some(sighting) if sighting.last_line == line => {}
        Some(sighting) => {
            sighting.lines.extend((sighting.lines.len() < LINES_KEPT).then_some(line));
            sighting.last_line = line;
            sighting.count += 1;
        }
        None => transcript.sightings.push(Sighting {
            message: message.id.to_owned(),
            lines: vec![line],
            last_line: line,
            count: 1,
            text: quote(),
        }),
    }
}

fn quote(before: &[u8], rest: &[u8]) -> String {
    let before = &before[before.len().saturating_sub(BEFORE)..];
    let before = &before[memrchr2(b'\n', b'\r', before).map_or(0, |end| end + 1)..];
    text::from_bytes(&[before, rest].concat()).trim_start_matches('\u{FEFF}').trim().replace('\t', " ")
}

pub fn parse(name: &str, mut log: impl Read) -> io::Result<Transcript> {
    let (mut scanner, mut block) = (Scanner::default(), Vec::new());
    let (mut encoding, mut lines_end_in_return) = (None, None);
    while log.by_ref().take(BLOCK).read_to_end(&mut block)? > 0 {
        encoding.get_or_insert_with(|| Encoding::of(&block)).to_utf8(&mut block);
        // Elsewhere a lone carriage return redraws a progress bar, and `grep -n` counts no line for it.
        if *lines_end_in_return.get_or_insert_with(|| memchr(b'\n', &block).is_none() && block.len() < BLOCK as usize) {
            block.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        scanner.feed(&block);
        block.clear();
    }
    Ok(scanner.finish(name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::properties::{config, damaged};

    fn sightings(log: &[u8]) -> Vec<(String, Vec<u64>)> {
        parse("", log).unwrap().sightings.into_iter().map(|sighting| (sighting.message, sighting.lines)).collect()
    }

    /// Each text of the table as a line, with its message's id.
    fn samples() -> Vec<(&'static str, String)> {
        TABLE.iter().flat_map(|it| it.texts.iter().map(|text| (it.id, text.replace(GAP, "12")))).collect()
    }

    fn whole_table() -> Vec<u8> {
        samples().into_iter().flat_map(|(_, line)| format!("\x1b[1m“{line}”\x1b[0m\n").into_bytes()).collect()
    }

    #[test]
    fn the_table_fits_the_packed_searcher() {
        assert!(PATTERNS.groups.len() <= 128, "{} first parts; let some texts share one", PATTERNS.groups.len());
    }

    #[test]
    fn no_text_is_hidden_by_another() {
        for (id, line) in samples() {
            assert_eq!(sightings(line.as_bytes()), [(id.to_owned(), vec![1])], "{line}");
        }
    }

    #[test]
    fn the_table_fits_the_fast_searcher() {
        assert!(PATTERNS.groups.len() <= 128);
    }

    #[test]
    fn an_endless_line_takes_no_memory() {
        let mut scanner = Scanner::default();
        for _ in 0..200 {
            scanner.feed(&b"amdgpu.ids and so on ".repeat(50));
            assert!(scanner.window.len() <= BEFORE + AFTER + LONGEST_PART);
        }
        assert_eq!(scanner.finish("").sightings[0].count, 1);
    }

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn the_size_of_the_pieces_changes_nothing(log in damaged(whole_table()), size in 1..700usize, one_line: bool) {
            let log: Vec<_> = log.into_iter().filter(|byte| !one_line || *byte != b'\n').collect();
            let scan = |size| {
                let mut scanner = Scanner::default();
                log.chunks(size).for_each(|piece| scanner.feed(piece));
                scanner.finish("")
            };
            prop_assert_eq!(scan(size), scan(usize::MAX));
        }

        #[test]
        fn a_message_is_found_however_it_was_saved(
            (id, line) in select(samples()),
            prefix in "(> |\\[1,0\\]<stderr>:|2024-05-01T12:00:00Z |\x1b\\]0;title\x07|上é)*",
            colour_at: prop::sample::Index,
            end in select(&["\n", "\r\n", "\r"][..]),
            lines_before in 0..4usize,
            mark in "\u{FEFF}?",
            encoding in 0..3,
            is_from_web: bool,
        ) {
            let (left, right) = line.split_at(colour_at.index(line.len()));
            let before = format!("some other line{end}").repeat(lines_before);
            let log = format!("{mark}{before}{prefix}{left}\x1b[01;31m{right}{end}");
            let log = if is_from_web { log.replace(' ', "\u{A0}").replace('\'', "’") } else { log };
            let bytes: Vec<_> = match encoding {
                0 => log.into_bytes(),
                1 => log.encode_utf16().flat_map(u16::to_le_bytes).collect(),
                _ => log.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            };
            prop_assert_eq!(sightings(&bytes), [(id.to_owned(), vec![lines_before as u64 + 1])]);
        }

        #[test]
        fn every_sighting_is_on_a_line_of_the_log(log in prop_oneof![damaged(whole_table()), any::<Vec<u8>>()]) {
            let transcript = parse("", log.as_slice()).unwrap();
            prop_assert!(transcript.lines <= log.len() as u64);
            prop_assert!(transcript.sightings.iter().all(|it| (1..=transcript.lines).contains(&it.last_line)));
        }
    }
}
