//! Reads a log piece by piece, while its process is still writing it.

use std::io::Read;

use crate::formats::shim_log::{self, Log};

#[derive(Default)]
pub struct Cursor {
    first_line: Vec<u8>,
    offset: u64,
}

impl Cursor {
    /// Where the next piece begins.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The log with only the events in `bytes`, which begin at `offset`. A line that is not whole yet is left for the
    /// next piece.
    pub fn advance(&mut self, bytes: &[u8]) -> Result<Log, shim_log::Error> {
        let whole_lines = &bytes[..memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1)];
        let log = shim_log::parse(self.first_line.as_slice().chain(whole_lines))?;
        if self.offset == 0 {
            self.first_line = whole_lines.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default().to_vec();
        }
        self.offset += whole_lines.len() as u64;
        Ok(log)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::shim_log::tests::SAMPLE;

    #[test]
    fn a_log_that_grows_by_any_number_of_bytes_gives_each_event_once() {
        let whole = shim_log::parse(SAMPLE).unwrap().events;
        for step in [7, 100, 1000, SAMPLE.len()] {
            let mut cursor = Cursor::default();
            let mut events = Vec::new();
            for written in (0..SAMPLE.len()).step_by(step).chain([SAMPLE.len()]) {
                if let Ok(piece) = cursor.advance(&SAMPLE[cursor.offset() as usize..written]) {
                    assert_eq!(piece.damaged_lines, 0);
                    events.extend(piece.events);
                }
            }
            assert_eq!(format!("{events:?}"), format!("{whole:?}"));
        }
    }
}
