//! Bounded reads at an offset: how every binary parser gets its bytes.
//!
//! Libraries pass 1 GB, so none is read whole. None is mapped either: a mapped file that shrinks raises `SIGBUS`.

use std::io;
use std::ops::Range;

use memchr::memmem;

use crate::text;

/// No table that a parser reads in one piece may be larger.
pub const LARGEST_READ: u64 = 256 << 20;
const LONGEST_STRING: u64 = 64 << 10;
const SCAN_CHUNK: u64 = 256 << 10;
/// How much on each side of a match `scan` hands over.
const SCAN_CONTEXT: u64 = 256;

pub trait Source {
    fn size(&self) -> u64;

    /// Fills all of `buffer`, or fails.
    fn read_into(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// For a file that is read from a process's memory: where it is mapped. glibc adds this to its dynamic entries.
    fn load_address(&self) -> u64 {
        0
    }

    fn read(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        if offset.checked_add(length).is_none_or(|end| end > self.size()) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if length > LARGEST_READ {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let mut bytes = vec![0; length as usize];
        self.read_into(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// Like `read`, but stops at the end of the source.
    fn read_up_to(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        self.read(offset, length.min(self.size().saturating_sub(offset)))
    }

    fn c_string(&self, offset: u64) -> io::Result<String> {
        for length in [128, 2048, LONGEST_STRING] {
            let bytes = self.read_up_to(offset, length)?;
            if let Some(end) = memchr::memchr(0, &bytes) {
                return Ok(text::from_bytes(&bytes[..end]));
            }
        }
        Err(io::ErrorKind::InvalidData.into())
    }
}

impl Source for Vec<u8> {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_into(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let bytes = usize::try_from(offset).ok().and_then(|start| self.get(start..)?.get(..buffer.len()));
        buffer.copy_from_slice(bytes.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }
}

/// A part of another source.
pub struct Window<'a> {
    whole: &'a dyn Source,
    range: Range<u64>,
}

impl<'a> Window<'a> {
    pub fn new(whole: &'a dyn Source, range: Range<u64>) -> io::Result<Self> {
        let fits = range.start <= range.end && range.end <= whole.size();
        fits.then_some(Self { whole, range }).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    pub fn at(whole: &'a dyn Source, offset: u64, size: u64) -> io::Result<Self> {
        Self::new(whole, offset..offset.saturating_add(size))
    }
}

impl Source for Window<'_> {
    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn read_into(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.size() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.whole.read_into(self.range.start + offset, buffer)
    }
}

/// A source, read from start to end.
pub struct Sequential<'a> {
    source: &'a dyn Source,
    position: u64,
}

impl<'a> Sequential<'a> {
    pub fn new(source: &'a dyn Source) -> Self {
        Self { source, position: 0 }
    }
}

impl io::Read for Sequential<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (self.source.size() - self.position).min(buffer.len() as u64);
        self.source.read_into(self.position, &mut buffer[..length as usize])?;
        self.position += length;
        Ok(length as usize)
    }
}

/// Calls `visit` with the bytes before each `needle` in `range` and the bytes from it on, until it answers.
pub fn scan<T>(
    source: &dyn Source,
    range: Range<u64>,
    needle: &[u8],
    mut visit: impl FnMut(&[u8], &[u8]) -> Option<T>,
) -> Option<T> {
    scan_with_offsets(source, range, needle, |_, before, rest| visit(before, rest))
}

/// Like [`scan`], and `visit` gets the offset of the match first.
pub fn scan_with_offsets<T>(
    source: &dyn Source,
    range: Range<u64>,
    needle: &[u8],
    mut visit: impl FnMut(u64, &[u8], &[u8]) -> Option<T>,
) -> Option<T> {
    let finder = memmem::Finder::new(needle);
    let mut bytes = Vec::new();
    for start in (range.start..range.end.min(source.size())).step_by(SCAN_CHUNK as usize) {
        let lead = start.min(SCAN_CONTEXT);
        let own = lead..lead + SCAN_CHUNK.min(range.end - start);
        bytes.resize((own.end + SCAN_CONTEXT).min(source.size() - (start - lead)) as usize, 0);
        source.read_into(start - lead, &mut bytes).ok()?;
        for at in finder.find_iter(&bytes).filter(|at| own.contains(&(*at as u64))) {
            if let Some(answer) = visit(start - lead + at as u64, &bytes[..at], &bytes[at..]) {
                return Some(answer);
            }
        }
    }
    None
}

/// The text up to the first zero byte.
pub fn until_zero(bytes: &[u8]) -> String {
    text::from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scan_sees_a_match_that_straddles_two_chunks_once() {
        let mut bytes = vec![0; 2 * SCAN_CHUNK as usize];
        bytes[SCAN_CHUNK as usize - 3..][..6].copy_from_slice(b"needle");
        let mut seen = Vec::new();
        scan(&bytes, 0..u64::MAX, b"needle", |_, rest| {
            seen.push(until_zero(rest));
            None::<()>
        });
        assert_eq!(seen, ["needle"]);
    }
}
