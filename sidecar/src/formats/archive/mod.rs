//! Archives, read once from end to end. Nothing is written anywhere: the caller digests each file as it goes by.

mod deb;
mod tar;
mod zip;

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::atomic::{AtomicU64, Ordering};

use super::compression::Codec;
use super::source::Source;

/// How much of a file's start [`is_archive`] wants to see.
pub const SNIFF: u64 = 512;

/// What one archive may hold.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub entries: u64,
    /// Unpacked.
    pub bytes: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is cut short")]
    Truncated,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it has more than {0} entries, which is the limit (--max-entries)")]
    TooManyEntries(u64),
    #[error("it unpacks to more than {0} bytes, which is the limit (--max-size)")]
    TooLarge(u64),
    #[error("it is compressed, but what it holds is not a tar archive")]
    NotTar,
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Truncated } else { Self::Damaged(error.to_string()) }
    }
}

#[derive(Debug, PartialEq)]
pub struct Member<T> {
    /// As the archive spells it.
    pub path: String,
    pub kind: MemberKind<T>,
}

#[derive(Debug, PartialEq)]
pub enum MemberKind<T> {
    File(T),
    Dir,
    Link(String),
    /// Another name for the earlier member with this path.
    HardLink(String),
}

/// Makes a `T` of a file, from its path, size and bytes. It need not read them all.
pub type Digest<'a, T> = &'a (dyn Fn(&str, u64, &mut dyn Read) -> io::Result<T> + Sync);

pub fn is_archive(start: &[u8]) -> bool {
    Codec::of(start).is_some() || tar::is_tar(start) || start.starts_with(deb::MAGIC) || start.starts_with(zip::MAGIC)
}

/// The members of a tarball, an `.apk`, a `.deb`, a wheel or a `.conda`.
pub fn read<T: Send>(source: &(dyn Source + Sync), limits: Limits, digest: Digest<T>) -> Result<Vec<Member<T>>, Error> {
    let reading = Reading { limits, entries: AtomicU64::new(0), bytes: AtomicU64::new(0), digest };
    let cursor = Cursor { source, position: 0 };
    match source.read_up_to(0, SNIFF)? {
        start if start.starts_with(deb::MAGIC) => deb::read(cursor, &reading),
        start if start.starts_with(zip::MAGIC) => zip::read(cursor, &reading),
        _ => tar::read(cursor, "", &reading),
    }
}

struct Reading<'a, T> {
    limits: Limits,
    entries: AtomicU64,
    bytes: AtomicU64,
    digest: Digest<'a, T>,
}

impl<T> Reading<'_, T> {
    /// Counts an entry by the size that it declares, so that a refusal comes before any of it is unpacked.
    fn admit(&self, size: u64) -> Result<(), Error> {
        let Limits { entries, bytes } = self.limits;
        if self.entries.fetch_add(1, Ordering::Relaxed) >= entries {
            return Err(Error::TooManyEntries(entries));
        }
        let fits = size <= bytes && self.bytes.fetch_add(size, Ordering::Relaxed) <= bytes - size;
        if fits { Ok(()) } else { Err(Error::TooLarge(bytes)) }
    }
}

/// A position of its own in a file that several threads read.
#[derive(Clone)]
struct Cursor<'a> {
    source: &'a (dyn Source + Sync),
    position: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.size().saturating_sub(self.position).min(buffer.len() as u64) as usize;
        if length > 0 {
            self.source.read_into(self.position, &mut buffer[..length])?;
            self.position += length as u64;
        }
        Ok(length)
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.source.size().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

#[cfg(test)]
mod tests;
