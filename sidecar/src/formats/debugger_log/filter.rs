//! Chooses the lines that are worth reading by their parts, which is a hundred times as slow as passing over one.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};
use memchr::{memchr, memrchr};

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

fn positions(searchers: &[AhoCorasick], text: &[u8], stretches: &[Range<usize>]) -> Places {
    let mut found = Vec::new();
    for searcher in searchers {
        for stretch in stretches {
            for mark in searcher.find_iter(Input::new(text).range(stretch.clone())) {
                found.push(mark.start());
            }
        }
    }
    found.sort();
    Places::new(found)
}

/// Where a text has the marks of the GPU stack, and where the lines that have one have words of trouble.
pub fn marks_and_troubles(text: &[u8]) -> (Places, Places) {
    let marks = positions(&MARKS, text, std::slice::from_ref(&(0..text.len())));
    if marks.sorted.is_empty() {
        return (marks, Places::new(Vec::new()));
    }
    let troubles = positions(&TROUBLES, text, &lines_around(text, &marks.sorted));
    (marks, troubles)
}

/// Stretches of whole lines that hold all of `marks`.
fn lines_around(text: &[u8], marks: &[usize]) -> Vec<Range<usize>> {
    /// Beginning a search costs as much as passing over this many bytes.
    const SHORTEST_GAP: usize = 512;
    let mut stretches = Vec::new();
    let mut end = 0;
    for near in marks.chunk_by(|mark, next| next - mark < SHORTEST_GAP) {
        let (first, last) = (near[0].max(end), near[near.len() - 1]);
        if last >= end {
            let start = end + memrchr(b'\n', &text[end..first]).unwrap_or(0);
            end = memchr(b'\n', &text[last..]).map_or(text.len(), |length| last + length);
            stretches.push(start..end);
        }
    }
    stretches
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn every_line_with_a_mark_is_searched_whole_and_once(
            pieces in prop::collection::vec((prop::sample::select(vec!["\n", "cuda", "failed"]), 0..700usize), 0..30),
        ) {
            let text: String = pieces.iter().map(|(piece, gap)| format!("{piece}{}", "-".repeat(*gap))).collect();
            let troubles = marks_and_troubles(text.as_bytes()).1.sorted;
            let mut start = 0;
            for line in text.split_inclusive('\n') {
                let found = troubles.iter().filter(|at| (start..start + line.len()).contains(at));
                let whole = positions(&TROUBLES, line.as_bytes(), std::slice::from_ref(&(0..line.len())));
                prop_assert!(!line.contains("cuda") || found.count() == whole.sorted.len());
                start += line.len();
            }
        }
    }
}
