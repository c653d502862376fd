//! Zip files: a wheel holds its files directly, and a `.conda` holds two tar streams.

use std::io::{self, Read};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use rawzip::{CompressionMethod, ErrorKind, ReaderAt, ZipArchive, ZipArchiveEntryWayfinder, ZipLocator};

use super::tar;
use super::{Error, Member, MemberKind, Unpacking};
use crate::formats::compression::Unpacked;
use crate::formats::source::Source;
use crate::parallel;
use crate::text;

pub const MAGIC: &[u8] = b"PK\x03\x04";
/// `dd conv=sync` and tapes fill the last block with zeros.
const MOST_PADDING: u64 = 16 << 20;
/// The reader takes for granted that any fixed header fits.
const SMALLEST_BUFFER: u64 = 1024;
const LARGEST_BUFFER: u64 = rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE as u64;

impl From<rawzip::Error> for Error {
    fn from(error: rawzip::Error) -> Self {
        match error.into_kind() {
            ErrorKind::IO(error) => error.into(),
            // The directory is the last thing in the file.
            ErrorKind::MissingEndOfCentralDirectory | ErrorKind::Eof => Self::Truncated,
            other => Self::Damaged(other.to_string()),
        }
    }
}

/// What the directory says of a member.
struct Listed {
    path: String,
    place: ZipArchiveEntryWayfinder,
    is_deflated: bool,
    is_dir: bool,
    is_link: bool,
    crc: u32,
}

/// Its directory is at its end, so it cannot be read as a stream. In return its members are read on all cores.
pub fn read<T: Send>(source: &(dyn Source + Sync), unpacking: &Unpacking<T>) -> Result<Vec<Member<T>>, Error> {
    let mut buffer = vec![0; source.size().clamp(SMALLEST_BUFFER, LARGEST_BUFFER) as usize];
    let located =
        ZipLocator::new().max_search_space(MOST_PADDING).locate_in_reader(Shared(source), &mut buffer, source.size());
    let archive = located.map_err(|(_, error)| error)?;
    let directory = read_directory(&archive, &mut buffer, unpacking)?;
    let is_conda = directory.iter().any(|listed| listed.path == "metadata.json");
    let mut members = Vec::new();
    for read in parallel::map(directory, |listed| members_of(&archive, listed, is_conda, unpacking)) {
        members.extend(read?);
    }
    Ok(members)
}

fn read_directory<T>(
    archive: &ZipArchive<Shared>,
    buffer: &mut [u8],
    unpacking: &Unpacking<T>,
) -> Result<Vec<Listed>, Error> {
    let mut directory = Vec::new();
    let mut has_first_member = false;
    let mut entries = archive.entries(buffer);
    while let Some(entry) = entries.next_entry()? {
        unpacking.admit(entry.uncompressed_size_hint())?;
        let path = text::from_bytes(entry.file_path().as_bytes());
        if entry.flags().is_encrypted() {
            return Err(Error::Unsupported(format!("{path} is encrypted")));
        }
        let is_deflated = match entry.compression_method() {
            CompressionMethod::STORE => false,
            CompressionMethod::DEFLATE => true,
            other => return Err(Error::Unsupported(format!("{path} is compressed by method {other}"))),
        };
        has_first_member |= entry.local_header_offset() == 0;
        let (is_dir, is_link) = (entry.is_dir(), entry.mode().is_symlink());
        directory.push(Listed { path, place: entry.wayfinder(), is_deflated, is_dir, is_link, crc: entry.crc32() });
    }
    // Where the file is cut short, the last directory in it may be that of a zip file which it holds.
    if !has_first_member || (directory.len() as u64) < archive.entries_hint() {
        return Err(Error::Truncated);
    }
    Ok(directory)
}

fn members_of<T>(
    archive: &ZipArchive<Shared>,
    Listed { path, place, is_deflated, is_dir, is_link, crc }: Listed,
    is_conda: bool,
    unpacking: &Unpacking<T>,
) -> Result<Vec<Member<T>>, Error> {
    let stored = archive.get_entry(place)?.reader();
    let plain: Box<dyn Read> = if is_deflated { Box::new(DeflateDecoder::new(stored)) } else { Box::new(stored) };
    let size = place.uncompressed_size_hint();
    // One byte more shows a member that is longer than it says.
    let mut data = CrcReader::new(plain).take(size.saturating_add(1));
    let mut members = Vec::new();
    let mut add = |kind| members.push(Member { path: path.clone(), kind });
    if is_conda && path.ends_with(".tar.zst") {
        members = tar::read(Unpacked::of(&mut data)?, "", unpacking)?;
    } else if is_dir {
        add(MemberKind::Dir);
    } else if is_link {
        let mut target = Vec::new();
        data.by_ref().take(libc::PATH_MAX as u64).read_to_end(&mut target)?;
        add(MemberKind::Link(text::from_bytes(&target)));
    } else {
        add(MemberKind::File((unpacking.digest)(&path, size, &mut data)?));
    }
    io::copy(&mut data, &mut io::sink())?;
    if data.limit() != 1 {
        return Err(Error::Damaged(format!("{path} has another size than its entry says")));
    }
    if data.get_ref().crc().sum() != crc {
        return Err(Error::Damaged(format!("{path} has another checksum than its entry says")));
    }
    Ok(members)
}

/// A file that several threads read.
struct Shared<'a>(&'a (dyn Source + Sync));

impl ReaderAt for Shared<'_> {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let length = self.0.size().saturating_sub(offset).min(buffer.len() as u64) as usize;
        if length > 0 {
            self.0.read_into(offset, &mut buffer[..length])?;
        }
        Ok(length)
    }
}
