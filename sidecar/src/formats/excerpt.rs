//! Random access to a file that goes by once, in bounded memory.
//!
//! The stream is read as far as the reads ask for, and the last stretch of it is always at hand. That serves a reader
//! that works its way forward, such as that of device code. Of a large ELF file these parts stay as well, for the
//! questions that can be asked only at its end: the start, with the loader's tables; the dynamic segment; and the
//! surroundings of library names. The end itself has the sections, and whatever `patchelf` has moved.

use std::cell::RefCell;
use std::io::{self, Read};
use std::ops::Range;

use memchr::memmem;

use super::elf;
use super::source::Source;

const CHUNK: u64 = 64 << 10;

/// How much is kept, in bytes.
#[derive(Clone, Copy)]
pub struct Shares {
    start: u64,
    names: u64,
    latest: u64,
}

impl Shares {
    pub const OF_A_BINARY: Self = Self { start: 24 << 20, names: 16 << 20, latest: 24 << 20 };
    pub const ONLY_THE_LATEST: Self = Self { start: 0, names: 0, latest: 24 << 20 };

    pub fn keeps_whole(self, size: u64) -> bool {
        size <= self.start + self.latest
    }
}

/// What is no longer there fails to read while the stream goes by, and reads as zeros after [`Excerpt::finish`].
pub struct Excerpt<'a> {
    size: u64,
    state: RefCell<State<'a>>,
}

struct State<'a> {
    stream: &'a mut dyn Read,
    shares: Shares,
    chunks: Vec<Chunk>,
    dynamic_segment: Range<u64>,
    has_missed_names: bool,
    failure: Option<io::Error>,
    is_finished: bool,
}

struct Chunk {
    /// Empty once it has been dropped.
    bytes: Vec<u8>,
    stays: bool,
}

impl<'a> Excerpt<'a> {
    pub fn new(stream: &'a mut dyn Read, size: u64, shares: Shares) -> Self {
        let state = State {
            stream,
            shares,
            chunks: Vec::new(),
            dynamic_segment: 0..0,
            has_missed_names: false,
            failure: None,
            is_finished: false,
        };
        Self { size, state: RefCell::new(state) }
    }

    /// Reads the rest, and gives the stream's own error, which a read that met it may have passed over.
    pub fn finish(&self) -> io::Result<()> {
        let mut state = self.state.borrow_mut();
        state.advance(self.size, self.size);
        state.is_finished = true;
        state.failure.take().map_or(Ok(()), Err)
    }

    /// Whether library names went by after the share for them was spent.
    pub fn has_missed_names(&self) -> bool {
        self.state.borrow().has_missed_names
    }
}

impl State<'_> {
    fn advance(&mut self, to: u64, size: u64) {
        while self.failure.is_none() && (self.chunks.len() as u64 * CHUNK) < to {
            self.failure = self.read_chunk(size).err();
        }
    }

    fn read_chunk(&mut self, size: u64) -> io::Result<()> {
        let start = self.chunks.len() as u64 * CHUNK;
        let mut bytes = self.drop_oldest();
        bytes.resize(CHUNK.min(size - start) as usize, 0);
        self.stream.read_exact(&mut bytes)?;
        if start == 0 && self.shares.start > 0 {
            self.dynamic_segment = elf::dynamic_segment(&bytes).unwrap_or(0..0);
        }
        let is_in_dynamic = self.dynamic_segment.start < start + CHUNK && start < self.dynamic_segment.end;
        let mut stays = start < self.shares.start || is_in_dynamic;
        let is_in_the_end = size - start <= self.shares.latest.saturating_sub(CHUNK);
        if start >= self.shares.start && self.shares.start > 0 && !is_in_the_end && self.ends_a_name(&bytes) {
            stays |= self.spend_on_a_name();
        }
        self.chunks.push(Chunk { bytes, stays });
        Ok(())
    }

    /// Gives its buffer, for the next chunk.
    fn drop_oldest(&mut self) -> Vec<u8> {
        let oldest = self.chunks.len().checked_sub((self.shares.latest / CHUNK) as usize);
        match oldest.map(|index| &mut self.chunks[index]) {
            Some(chunk) if !chunk.stays => std::mem::take(&mut chunk.bytes),
            _ => Vec::new(),
        }
    }

    /// A name can begin in the chunk before, so that one stays too.
    fn spend_on_a_name(&mut self) -> bool {
        let Some(left) = self.shares.names.checked_sub(2 * CHUNK) else {
            self.has_missed_names = true;
            return false;
        };
        self.shares.names = left;
        if let Some(previous) = self.chunks.last_mut() {
            previous.stays = true;
        }
        true
    }

    /// Whether a library's name ends in `next`, the chunk after the last.
    fn ends_a_name(&self, next: &[u8]) -> bool {
        const VERSION_ROOM: usize = 32;
        let last = self.chunks.last().map_or(&[][..], |chunk| &chunk.bytes);
        let seam = [&last[last.len().saturating_sub(VERSION_ROOM)..], &next[..next.len().min(3)]].concat();
        let ends_name =
            |bytes: &[u8]| memmem::find_iter(bytes, b".so").any(|at| matches!(bytes.get(at + 3), Some(0 | b'.')));
        ends_name(&seam) || ends_name(next)
    }
}

impl Source for Excerpt<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn holds(&self, range: Range<u64>) -> bool {
        let state = self.state.borrow();
        let chunks = state.chunks.get((range.start / CHUNK) as usize..range.end.div_ceil(CHUNK) as usize);
        chunks.is_some_and(|chunks| chunks.iter().all(|chunk| !chunk.bytes.is_empty()))
    }

    fn read_into(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut state = self.state.borrow_mut();
        while !buffer.is_empty() {
            let (part, rest) = buffer.split_at_mut(buffer.len().min((CHUNK - offset % CHUNK) as usize));
            state.advance(offset + 1, self.size);
            let chunk = state.chunks.get((offset / CHUNK) as usize).ok_or(io::ErrorKind::UnexpectedEof)?;
            if !chunk.bytes.is_empty() {
                chunk.bytes.read_into(offset % CHUNK, part)?;
            } else if state.is_finished {
                part.fill(0);
            } else {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            offset += part.len() as u64;
            buffer = rest;
        }
        Ok(())
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::{CHUNK, Excerpt, Shares};
    use crate::formats::source::Source;

    const NAME: &[u8] = b"libhsa-runtime64.so.1\0";
    pub const SMALL: Shares = Shares { start: 2 * CHUNK, names: 4 * CHUNK, latest: 3 * CHUNK };

    #[test]
    fn a_cut_that_a_read_passed_over_is_reported_at_the_end() {
        let mut stream = &[1; 100][..];
        let excerpt = Excerpt::new(&mut stream, 200, SMALL);
        assert!(excerpt.read(0, 10).is_err());
        assert_eq!(excerpt.finish().unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::properties::config() })]

        #[test]
        fn a_name_survives_wherever_it_meets_a_seam(chunk in 1..16u64, before_seam in 0..30u64) {
            let size = 16 * CHUNK;
            let at = chunk * CHUNK - before_seam;
            let mut file = vec![1; size as usize];
            file[at as usize..][..NAME.len()].copy_from_slice(NAME);
            let mut stream = file.as_slice();
            let excerpt = Excerpt::new(&mut stream, size, SMALL);
            excerpt.finish().unwrap();
            prop_assert_eq!(excerpt.read(at, NAME.len() as u64).unwrap(), NAME);
            prop_assert!(!excerpt.holds(0..size) && !excerpt.has_missed_names());
        }
    }
}
