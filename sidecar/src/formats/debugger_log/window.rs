//! Cuts a log into windows of plain text, which overlap so that each line is whole in one of them.

use memchr::memrchr;

use super::filter::{self, Places};
use super::lines::{LONGEST_LINE, LOOK_AHEAD};
use crate::formats::plain_text::{LONGEST_PART, Stripper, straighten};

/// A line is read once all that is ever looked at with it is here.
const OVERLAP: usize = 2 * LONGEST_LINE + LOOK_AHEAD + LONGEST_PART;

pub struct Window {
    pub text: Vec<u8>,
    /// Where the next window begins. A line that begins before this belongs to this one.
    pub limit: usize,
    pub marks: Places,
    pub troubles: Places,
}

#[derive(Clone, Default)]
pub struct Cutter {
    stripper: Stripper,
    held: Vec<u8>,
}

impl Cutter {
    pub fn add(&mut self, bytes: &[u8]) -> Option<Window> {
        let new = self.held.len().saturating_sub(LONGEST_PART);
        self.stripper.append(bytes, &mut self.held);
        straighten(&mut self.held, new);
        (self.held.len() >= 2 * OVERLAP).then(|| self.cut_at(self.held.len() - OVERLAP))
    }

    pub fn last(&mut self) -> Window {
        self.cut_at(self.held.len())
    }

    pub fn drop_unfinished_line(&mut self) {
        self.held.truncate(memrchr(b'\n', &self.held).map_or(0, |end| end + 1));
    }

    fn cut_at(&mut self, limit: usize) -> Window {
        let overlap = self.held[limit..].to_vec();
        let text = std::mem::replace(&mut self.held, overlap);
        let (marks, troubles) = filter::marks_and_troubles(&text);
        Window { text, limit, marks, troubles }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_line_takes_no_memory() {
        let mut cutter = Cutter::default();
        for _ in 0..200 {
            cutter.add(&[b'x'; 600]);
            assert!(cutter.held.len() <= 5 * LONGEST_LINE);
        }
    }
}
