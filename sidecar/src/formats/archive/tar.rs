//! Tar streams, plain or compressed. An `.apk` is three of them in a row, of which only the last has an end mark.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Read};

use tar::{Archive, Entry, EntryType};

use super::{Error, Member, MemberKind, Reading, SNIFF};
use crate::formats::compression::Codec;
use crate::text;

const BUFFER: usize = 128 << 10;
const BLOCK: u64 = 512;
/// The `tar` crate holds long names and other extensions in memory, whatever their size.
const MOST_BETWEEN_FILES: u64 = 4 << 20;
const LONGEST_PATH: usize = libc::PATH_MAX as usize;

/// An archive with no member is all zeros.
pub fn is_tar(start: &[u8]) -> bool {
    start.len() as u64 == SNIFF && (start[257..].starts_with(b"ustar") || start.iter().all(|byte| *byte == 0))
}

/// Each member's path gets `prefix` in front.
pub fn read<T>(stream: impl Read, prefix: &str, reading: &Reading<T>) -> Result<Vec<Member<T>>, Error> {
    let mut stream = BufReader::with_capacity(BUFFER, stream);
    let codec = Codec::of(stream.fill_buf()?);
    let mut plain: Box<dyn Read> = match codec {
        Some(codec) => codec.decoder(stream),
        None => Box::new(stream),
    };
    let mut start = Vec::new();
    plain.by_ref().take(SNIFF).read_to_end(&mut start)?;
    if !is_tar(&start) {
        return Err(Error::NotTar);
    }

    let allowance = Cell::new(MOST_BETWEEN_FILES);
    let mut archive = Archive::new(Rationed { inner: start.as_slice().chain(plain), allowance: &allowance });
    archive.set_ignore_zeros(true);
    let mut members = Vec::new();
    for entry in archive.entries()? {
        let mut entry = entry?;
        reading.admit(entry.size())?;
        allowance.set(u64::MAX);
        members.extend(member(&mut entry, prefix, reading)?);
        allowance.set(MOST_BETWEEN_FILES);
    }
    // A plain stream, or an `.apk` that ends with its control files, has only the end mark to show that it is whole.
    let has_end_mark = MOST_BETWEEN_FILES - allowance.get() >= BLOCK;
    let is_control = |member: &Member<T>| member.path.starts_with('.') && !member.path.contains('/');
    let is_suspect = codec.is_none() || members.iter().all(is_control);
    if is_suspect && !has_end_mark { Err(Error::Truncated) } else { Ok(members) }
}

fn member<T>(entry: &mut Entry<impl Read>, prefix: &str, reading: &Reading<T>) -> Result<Option<Member<T>>, Error> {
    let path = format!("{prefix}{}", text::from_bytes(&entry.path_bytes()));
    let target = text::from_bytes(&entry.link_name_bytes().unwrap_or_default());
    if path.len().max(target.len()) > LONGEST_PATH {
        return Err(Error::Damaged(format!("a path in it is longer than {LONGEST_PATH} bytes")));
    }
    let (kind, size) = (entry.header().entry_type(), entry.size());
    let mut data = entry.take(size);
    let kind = match kind {
        EntryType::Directory => Some(MemberKind::Dir),
        EntryType::Symlink => Some(MemberKind::Link(target)),
        EntryType::Link => Some(MemberKind::HardLink(format!("{prefix}{target}"))),
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            Some(MemberKind::File((reading.digest)(&path, size, &mut data)?))
        }
        _ => None,
    };
    io::copy(&mut data, &mut io::sink())?;
    if data.limit() > 0 { Err(Error::Truncated) } else { Ok(kind.map(|kind| Member { path, kind })) }
}

struct Rationed<'a, R> {
    inner: R,
    allowance: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("a header in it has no end"))?);
        Ok(length)
    }
}
