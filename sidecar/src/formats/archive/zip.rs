//! Zip files: a wheel holds its files directly, and a `.conda` holds two tar streams.

use std::io::{self, Read, Seek, SeekFrom};

use zip::ZipArchive;
use zip::result::ZipError;

use super::tar;
use super::{Error, Member, MemberKind, Unpacking};
use crate::formats::compression::Unpacked;
use crate::formats::source::Source;
use crate::parallel;
use crate::text;

pub const MAGIC: &[u8] = b"PK\x03\x04";

impl From<ZipError> for Error {
    fn from(error: ZipError) -> Self {
        match error {
            ZipError::Io(error) => error.into(),
            // The directory is the last thing in the file.
            ZipError::InvalidArchive(why) if why.contains("EOCD") => Self::Truncated,
            other => Self::Damaged(other.to_string()),
        }
    }
}

/// Its directory is at its end, so it cannot be read as a stream. In return its members are read on all cores.
pub fn read<T: Send>(source: &(dyn Source + Sync), unpacking: &Unpacking<T>) -> Result<Vec<Member<T>>, Error> {
    let archive = ZipArchive::new(Cursor { source, position: 0 })?;
    for index in 0..archive.len() {
        unpacking.admit(archive.by_index_data(index)?.size())?;
    }
    let is_conda = archive.index_for_name("metadata.json").is_some();
    let read_one = |index| members_of(&mut archive.clone(), index, is_conda, unpacking);
    let members: Result<Vec<_>, _> = parallel::map(0..archive.len(), read_one).into_iter().collect();
    Ok(members?.into_iter().flatten().collect())
}

fn members_of<T>(
    archive: &mut ZipArchive<Cursor>,
    index: usize,
    is_conda: bool,
    unpacking: &Unpacking<T>,
) -> Result<Vec<Member<T>>, Error> {
    let file = archive.by_index(index)?;
    let path = text::from_bytes(file.name_raw());
    let size = file.size();
    let is_dir = file.is_dir();
    let is_link = file.is_symlink();
    // The byte after the last makes the checksum be compared.
    let mut data = file.take(size.saturating_add(1));
    let kind = if is_conda && path.ends_with(".tar.zst") {
        return tar::read(Unpacked::of(data)?, "", unpacking);
    } else if is_dir {
        MemberKind::Dir
    } else if is_link {
        let mut target = Vec::new();
        data.by_ref().take(libc::PATH_MAX as u64).read_to_end(&mut target)?;
        MemberKind::Link(text::from_bytes(&target))
    } else {
        MemberKind::File((unpacking.digest)(&path, size, &mut data)?)
    };
    io::copy(&mut data, &mut io::sink())?;
    match data.limit() {
        1 => Ok(vec![Member { path, kind }]),
        _ => Err(Error::Damaged(format!("{path} has another size than its entry says"))),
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
