//! Chooses the lines that are worth reading by their parts, which is a hundred times as slow as passing over one.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};

use crate::catalogue::messages::parts::{GPU_MARKS, NEGATIONS, OTHER_MARKS, START_CALLS, TROUBLE_WORDS};
use crate::sorting::Sort;

static MARKS: LazyLock<Vec<AhoCorasick>> = LazyLock::new(|| searchers(&[GPU_MARKS, OTHER_MARKS].concat()));

/// A line with none of these has no trouble and no status, and is no error in a vendor's log.
static TROUBLES: LazyLock<Vec<AhoCorasick>> = LazyLock::new(|| {
    #[rustfmt::skip]
    let mut marks = vec![
        "no ", "No ", "not ", "Not ", "NOT ", "ERROR", "FAIL", "FATAL", "_STATUS_", "_status_", "nStatus", "ncclI",
        "eturned ", "to CPU", "he CPU", "CPU i", "CPU-o", "EACCES", "EPERM", "[E] ", ":1:", ":0:", ".cc:", ".cpp:",
        "NVRM: ", "timeout", "fault", "hang",
    ];
    // Without its first letter, a word is found also at the start of a sentence.
    let words = TROUBLE_WORDS.iter().flat_map(|(_, words)| *words).chain(NEGATIONS).chain(START_CALLS);
    marks.extend(words.filter(|word| word.len() > 4).map(|word| &word[1..]));
    marks.order_by(|mark| (mark.len(), *mark));
    marks.dedup();
    searchers(&marks)
});

/// A vectorised search for 16 strings is ten times as fast as one for 64, so they are searched in groups.
fn searchers(marks: &[&str]) -> Vec<AhoCorasick> {
    let mut builder = AhoCorasick::builder();
    builder.match_kind(MatchKind::LeftmostFirst).kind(Some(AhoCorasickKind::NoncontiguousNFA));
    marks.chunks(16).filter_map(|group| builder.build(group).ok()).collect()
}

fn positions(searchers: &[AhoCorasick], text: &[u8]) -> Places {
    let mut found = Vec::new();
    for searcher in searchers {
        for mark in searcher.find_iter(text) {
            found.push(mark.start());
        }
    }
    found.sort();
    Places::new(found)
}

/// Where a text has the marks of the GPU stack, and where words of trouble.
pub fn marks_and_troubles(text: &[u8]) -> (Places, Places) {
    let marks = positions(&MARKS, text);
    let troubles = if marks.sorted.is_empty() { Places::new(Vec::new()) } else { positions(&TROUBLES, text) };
    (marks, troubles)
}

/// Positions in a text, which are asked for from front to back.
pub struct Places {
    sorted: Vec<usize>,
    passed: usize,
}

impl Places {
    pub fn new(sorted: Vec<usize>) -> Self {
        Self { sorted, passed: 0 }
    }

    pub fn next(&mut self, from: usize) -> Option<usize> {
        while *self.sorted.get(self.passed)? < from {
            self.passed += 1;
        }
        Some(self.sorted[self.passed])
    }
}

/// Lines whose parts said nothing. A long log is a few lines over and over, with other numbers.
#[derive(Clone)]
pub struct QuietLines([u64; 256]);

impl Default for QuietLines {
    fn default() -> Self {
        Self([0; 256])
    }
}

impl QuietLines {
    /// A hash of the line without the numbers that cannot be a status or a target: those before the first mark of the
    /// GPU stack, and those of more than six digits.
    pub fn shape(line: &[u8], first_mark: usize) -> u64 {
        const FNV_PRIME: u64 = 0x100_0000_01B3;
        let add = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(FNV_PRIME);
        let mut hash = line[..first_mark].iter().filter(|byte| !byte.is_ascii_digit()).fold(FNV_PRIME, add);
        for run in line[first_mark..].chunk_by(|one, next| one.is_ascii_digit() == next.is_ascii_digit()) {
            if run.len() <= 6 || !run[0].is_ascii_digit() {
                hash = run.iter().fold(hash, add);
            }
        }
        hash
    }

    pub fn holds(&self, shape: u64) -> bool {
        self.0[(shape >> 56) as usize] == shape
    }

    pub fn add(&mut self, shape: u64) {
        self.0[(shape >> 56) as usize] = shape;
    }
}
