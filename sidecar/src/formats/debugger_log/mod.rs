//! Finds the failures in the output of a program, a debugger, a profiler or the kernel, in constant memory.
//!
//! The text is taken a `window` at a time. Two fast passes choose the lines that are worth reading: `filter`, for a
//! mark of the GPU stack with a word of trouble, and one for how the known texts begin.
//! A chosen line is then read in three ways, and the first that gives an answer counts:
//!
//! 1. by the texts that a tool is known to print (`patterns`);
//! 2. by its parts, such as a call and a status, or a library beside a word of failure (`parts`);
//! 3. by its form, as an error in a vendor's own log (`vendor_logs`).
//!
//! `wording` tells whether the line reports the failure or only mentions it, and `quote` cuts out what is kept.
//! A message may be anywhere in a line, so time stamps, quoting and the prefixes of CI and MPI need no handling.

mod filter;
mod lines;
mod parts;
mod patterns;
mod quote;
mod sessions;
mod vendor_logs;
mod window;
mod wording;

use std::io::{self, Read};
use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr2};

use self::filter::QuietLines;
use self::lines::{LONGEST_LINE, LOOK_AHEAD, Text};
pub use self::patterns::Patterns;
use self::sessions::Sessions;
use self::vendor_logs::{DriverLog, Form};
use self::window::{Cutter, Window};
use self::wording::{Listing, Wording};
use super::plain_text::decoded;
use crate::catalogue::messages::line::Tone;
use crate::catalogue::messages::{LOGGED_STATUS, Message, STATUS, Turn};
use crate::parallel;
use crate::snapshot::{Sighting, Source, Transcript};

/// It fits the processor's second cache, as each byte is passed several times.
const BLOCK: usize = 128 << 10;

/// A message on the line that is being read.
struct Found {
    message: &'static Message,
    span: Range<usize>,
    /// What the line names. Its place and text are filled in when it is noted.
    sighting: Sighting,
}

impl Found {
    fn new(message: &'static Message, span: Range<usize>) -> Self {
        Self { message, span, sighting: Sighting { message: message.id.to_owned(), ..Sighting::default() } }
    }
}

/// Takes a log in pieces of any size, and gives the same answer for all.
#[derive(Clone)]
pub struct Scanner {
    patterns: &'static Patterns,
    source: Source,
    cutter: Cutter,
    /// How much of the next window was read with the last line of the one before.
    read_ahead: usize,
    /// How many there are in all that has been read.
    line_ends: u64,
    ends_in_newline: bool,
    quiet_lines: QuietLines,
    listing: Listing,
    driver_log: DriverLog,
    sessions: Sessions,
    preview: Transcript,
}

impl Scanner {
    pub fn new(patterns: &'static Patterns, source: Source) -> Self {
        Self {
            patterns,
            source,
            cutter: Cutter::default(),
            read_ahead: 0,
            line_ends: 0,
            ends_in_newline: true,
            quiet_lines: QuietLines::default(),
            listing: Listing::default(),
            driver_log: DriverLog::default(),
            sessions: Sessions::default(),
            preview: Transcript::default(),
        }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for block in bytes.chunks(BLOCK) {
            if let Some(window) = self.cutter.add(block) {
                self.read_lines(window);
            }
        }
    }

    /// What the log would hold if it ended with its last whole line.
    pub fn so_far(&mut self) -> &Transcript {
        let mut ending = self.clone();
        ending.cutter.drop_unfinished_line();
        self.preview = ending.finish("");
        &self.preview
    }

    pub fn finish(mut self, name: &str) -> Transcript {
        let last = self.cutter.last();
        self.read_lines(last);
        let lines = self.line_ends + u64::from(!self.ends_in_newline);
        let (sightings, sessions) = self.sessions.finish();
        Transcript { name: name.to_owned(), source: self.source, lines, sightings, sessions }
    }

    fn read_lines(&mut self, Window { text: window, limit, mut marks, mut troubles }: Window) {
        if self.read_ahead >= limit {
            return;
        }
        // A program may print gigabytes, and waits for us, so its lines without a mark are skipped unread.
        let skips_unmarked = self.source == Source::Output;
        let mut known_texts = (!skips_unmarked).then(|| self.patterns.starts(&window));
        let mut start = self.read_ahead;
        while start < limit {
            if skips_unmarked {
                let mark = marks.next(start).unwrap_or(window.len() - 1);
                let earliest = mark.saturating_sub(LONGEST_LINE / 2).max(start);
                let next = earliest + memrchr2(b'\n', b'\r', &window[earliest..mark]).map_or(0, |end| end + 1);
                let next = next.min(limit);
                self.line_ends += memchr_iter(b'\n', &window[start..next]).count() as u64;
                start = next;
                if start == limit {
                    break;
                }
            }
            let extent = lines::extent(&window[start..], self.source == Source::Log);
            let rest = &window[start..window.len().min(start + extent.length + LOOK_AHEAD)];
            let line = &rest[..extent.length];
            let is_on_line = |at: &usize| *at < start + line.len();
            let suspect = marks.next(start).filter(is_on_line).zip(troubles.next(start).filter(is_on_line));
            let has_known_text = match &mut known_texts {
                Some(starts) => starts.next(start).is_some_and(|at| is_on_line(&at)),
                None => self.patterns.may_begin_in(rest, line.len()),
            };
            if self.source == Source::Log && self.listing.holds(line) {
                // Nothing in a history or a manual is an event.
            } else if extent.is_joined || has_known_text {
                self.read_line(&Text::new(rest, &extent), extent.is_joined || suspect.is_some());
            } else if let Some((mark, _)) = suspect {
                let shape = QuietLines::shape(line, mark - start);
                if !self.quiet_lines.holds(shape) && !self.read_line(&Text::new(rest, &extent), true) {
                    self.quiet_lines.add(shape);
                }
            }
            self.line_ends += extent.newlines;
            start += extent.next;
        }
        self.ends_in_newline = window[start - 1] == b'\n';
        self.read_ahead = start - limit;
    }

    /// Whether the line holds anything. A suspect one has both a mark of the GPU stack and a word of trouble.
    fn read_line(&mut self, text: &Text, is_suspect: bool) -> bool {
        let form = if is_suspect { Form::of(text.line()) } else { Form::Other };
        if form == Form::CudaDriver {
            for found in self.driver_log.read(text.line()) {
                self.note(text, found, form);
            }
            return true;
        }
        let (mut all_found, status_text) = self.patterns.find_all(text);
        let is_known = all_found.iter().any(|found| !found.message.is_fact());
        if !is_known && (is_suspect || status_text.is_some()) {
            let by_parts = if form.has_parts() { parts::read(text.line(), status_text, self.patterns) } else { None };
            all_found.extend(form.choose(text.line(), by_parts));
        }
        let holds_something = !all_found.is_empty();
        for found in all_found {
            self.note(text, found, form);
        }
        holds_something
    }

    fn note(&mut self, text: &Text, Found { message, span, mut sighting }: Found, form: Form) {
        let line = text.around(&span);
        let is_status = [STATUS.id, LOGGED_STATUS.id].contains(&message.id);
        let is_graded = is_status || message.beside.is_some() || sighting.library.is_some();
        if is_graded && sighting.tone.is_none() {
            sighting.tone = Some(form.tone().unwrap_or_else(|| line.tone()));
        }
        sighting.last_line = self.line_ends + 1 + text.lines_before(span.start);
        // Reading the wording is slow, and a log may hold millions of waves.
        if form == Form::Other && !self.sessions.is_common(&sighting) {
            match wording::of(&line, message) {
                Wording::Report if sighting.tone != Some(Tone::Unclear) => {}
                Wording::Mention => return,
                // What only may have been said proves no progress.
                _ if message.proves.is_some() || message.turn.is_some() => return,
                _ => sighting.tone = Some(Tone::Unclear),
            }
        }
        // The rest of such a line is a command, or is of no use.
        let is_alone = message.is_fact() || message.turn == Some(Turn::ProgramStarts);
        self.sessions.note(message, &sighting, || match &sighting.subject {
            Some(value) if is_alone => quote::with_value(&line, value),
            _ if is_alone => quote::alone(&line),
            _ => quote::of(&line),
        });
    }
}

pub fn parse(patterns: &'static Patterns, name: &str, log: impl Read) -> io::Result<Transcript> {
    let mut log = decoded(log);
    let mut scanner = Scanner::new(patterns, Source::Log);
    let mut block = Vec::new();
    log.by_ref().take(BLOCK as u64).read_to_end(&mut block)?;
    // Elsewhere a lone carriage return redraws a progress bar, and `grep -n` counts no line for it.
    if block.len() < BLOCK && memchr(b'\n', &block).is_none() {
        block.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
    }
    // A short log is read before a thread would have started.
    if block.len() < BLOCK {
        scanner.feed(&block);
        return Ok(scanner.finish(name));
    }
    // Cutting and marking the windows is half of the work, and reading their lines the other.
    let mut cutter = std::mem::take(&mut scanner.cutter);
    let cut_all = |pass_on: &mut dyn FnMut(Window)| {
        while !block.is_empty() {
            if let Some(window) = cutter.add(&block) {
                pass_on(window);
            }
            block.clear();
            log.by_ref().take(BLOCK as u64).read_to_end(&mut block)?;
        }
        io::Result::Ok(())
    };
    parallel::pipe(cut_all, |window| scanner.read_lines(window))?;
    scanner.cutter = cutter;
    Ok(scanner.finish(name))
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use super::*;
    use crate::catalogue::messages::SIGNS;

    static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns::new(SIGNS));

    #[test]
    fn an_endless_line_is_read() {
        for source in [Source::Log, Source::Output] {
            let mut scanner = Scanner::new(&PATTERNS, source);
            for _ in 0..50 {
                scanner.feed(format!("amdgpu.ids {}", "and so on ".repeat(60)).as_bytes());
            }
            assert_eq!(scanner.finish("").sightings[0].count, 1);
        }
    }

    #[test]
    fn a_long_log_is_read_as_its_pieces_are() {
        let mut log = String::new();
        for step in 0..5000 {
            log += &format!("step {step} {}\nStarting program: app\ncuInit returned 100\n", "-".repeat(step % 130));
        }
        let mut scanner = Scanner::new(&PATTERNS, Source::Log);
        log.as_bytes().chunks(999).for_each(|piece| scanner.feed(piece));
        let whole = parse(&PATTERNS, "", log.as_bytes()).unwrap();
        assert!(log.len() > 3 * BLOCK && whole.lines == 15_000 && whole.sightings.len() == 2);
        assert_eq!(format!("{whole:?}"), format!("{:?}", scanner.finish("")));
    }

    #[test]
    fn sessions_that_are_alike_take_no_memory() {
        let log = "Starting program: app\n[Inferior 1 (process 7) exited normally]\n".repeat(500);
        let transcript = parse(&PATTERNS, "", log.as_bytes()).unwrap();
        assert_eq!(transcript.sessions.len(), 1);
        assert_eq!(transcript.sessions[0][0].count, 500);
    }

    #[test]
    fn a_quiet_line_hides_none_with_another_status() {
        let log = "12:01 cuInit returned 0\n12:02 cuInit returned 0\n12:03 cuInit returned 100\n";
        assert_eq!(parse(&PATTERNS, "", log.as_bytes()).unwrap().sightings[0].lines, [3]);
    }

    #[test]
    fn a_whole_line_is_known_at_once() {
        let mut scanner = Scanner::new(&PATTERNS, Source::Log);
        scanner.feed(b"Starting program: app");
        assert!(scanner.so_far().sightings.is_empty());
        scanner.feed(b"\n");
        assert_eq!(scanner.so_far().sightings.len(), 1);
    }
}
