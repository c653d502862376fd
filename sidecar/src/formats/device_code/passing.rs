//! The device code of a file that goes by once, and is too large to keep.
//!
//! The table that says where `.hip_fatbin` is comes at the end of the file, when that section is long gone. So every
//! row of containers is read as it passes, wherever it is, and at the end the table says which rows count.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::containers;
use super::reading::{Budget, COST_OF_A_READ, Contents, Reading, Unread};
use crate::formats::source::Source;

const STRIDE: u64 = 64 << 10;
const MOST_ROWS: usize = 4096;

static MAGICS: LazyLock<AhoCorasick> =
    LazyLock::new(|| AhoCorasick::new(containers::MAGICS).expect("three short words"));

pub struct Rows(Vec<Row>);

struct Row {
    /// With the padding after it.
    range: Range<u64>,
    contents: Contents,
}

impl Rows {
    /// Reads `source` from start to end, and never far backwards.
    pub fn find(source: &dyn Source, budget: Budget) -> Self {
        let mut reading = Reading::new(budget);
        let mut rows = Vec::new();
        let mut position = 0;
        while rows.len() < MOST_ROWS
            && let Some(start) = next_container(source, position)
        {
            let mut end = start;
            let outcome = containers::read_row(source, &mut end, &mut reading);
            let mut contents = std::mem::take(&mut reading.contents);
            position = end;
            if let Err(why) = outcome {
                contents.lacks(why);
                position += 1;
            }
            rows.push(Row { range: start..position, contents });
        }
        Self(rows)
    }

    /// What the part of the file at `range` holds, which is to be nothing but containers.
    pub fn within(&self, range: &Range<u64>) -> Contents {
        let mut contents = Contents::default();
        let mut covered_to = range.start;
        for row in self.0.iter().filter(|row| row.range.start < range.end && range.start < row.range.end) {
            contents.merge(&row.contents);
            if row.range.start <= covered_to.saturating_add(COST_OF_A_READ) {
                covered_to = row.range.end;
            }
        }
        if covered_to < range.end && !contents.may_have_other_targets {
            contents.lacks(if self.0.len() < MOST_ROWS { Unread::Damaged } else { Unread::TooMuch });
        }
        contents
    }
}

fn next_container(source: &dyn Source, from: u64) -> Option<u64> {
    for start in (from..source.size()).step_by(STRIDE as usize) {
        // After a container that could not be read, the search resumes in a part that may be gone already.
        let Ok(bytes) = source.read_up_to(start, STRIDE + containers::SNIFF) else { continue };
        let mut offsets = MAGICS.find_iter(&bytes).map(|found| found.start()).filter(|at| (*at as u64) < STRIDE);
        if let Some(at) = offsets.find(|at| containers::begins(&bytes[*at..])) {
            return Some(start + at as u64);
        }
    }
    None
}
