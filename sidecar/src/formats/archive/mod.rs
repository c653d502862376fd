//! Archives, read once from end to end. The caller digests each file as it goes by.

mod apk;
mod deb;
pub mod image;
mod rpm;
pub mod rpm_header;
mod sparse;
mod tar;
mod zip;

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};

pub use self::rpm::HEADER_PATH as RPM_HEADER_PATH;
pub use self::tar::read_layer;
pub use self::zip::read as read_zip;
use super::compression::Unpacked;

const LONGEST_PATH: usize = libc::PATH_MAX as usize;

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
    #[error("{0}, which gpuwhy cannot read; unpack it, and name the directory")]
    Unsupported(String),
    #[error("it has more than {0} entries, which is the limit (--max-entries)")]
    TooManyEntries(u64),
    #[error("it unpacks to more than {0} bytes, which is the limit (--max-size)")]
    TooLarge(u64),
    #[error("it is compressed, but what it holds is not a tar archive")]
    NotTar,
    #[error("it needs a temporary file, which cannot be written: {0}; set TMPDIR to a directory with room")]
    NoTemporaryFile(io::Error),
}

impl Error {
    fn damaged(why: &str) -> Self {
        Self::Damaged(why.to_owned())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Self>() {
            Ok(own) => own,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Self::Truncated,
            Err(error) => Self::Damaged(error.to_string()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member<T> {
    /// As the archive spells it.
    pub path: String,
    pub kind: MemberKind<T>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum MemberKind<T> {
    File(T),
    Dir,
    Link(String),
    /// Another name for the earlier member with this path.
    HardLink(String),
}

/// Makes a `T` of a file, from its path, size and bytes. It need not read them all.
pub type Digest<'a, T> = &'a (dyn Fn(&str, u64, &mut dyn Read) -> io::Result<T> + Sync);

/// One pass through an archive, or through all the layers of an image.
pub struct Unpacking<'a, T> {
    limits: Limits,
    entries: AtomicU64,
    bytes: AtomicU64,
    digest: Digest<'a, T>,
}

impl<'a, T> Unpacking<'a, T> {
    pub fn new(limits: Limits, digest: Digest<'a, T>) -> Self {
        Self { limits, entries: AtomicU64::new(0), bytes: AtomicU64::new(0), digest }
    }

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

/// Passes over what is left of a member, all of which has to be there.
fn skip_rest(mut data: io::Take<impl Read>) -> Result<(), Error> {
    io::copy(&mut data, &mut io::sink())?;
    if data.limit() > 0 { Err(Error::Truncated) } else { Ok(()) }
}

pub fn is_zip(start: &[u8]) -> bool {
    start.starts_with(zip::MAGIC)
}

/// Whether its first bytes show it to be a package, and not just any archive.
pub fn is_package(start: &[u8]) -> bool {
    start.starts_with(deb::MAGIC) || start.starts_with(rpm::MAGIC) || apk::is_version_3(start)
}

pub fn is_stream(start: &[u8]) -> bool {
    is_package(start) || tar::is_tar(start)
}

/// The members of a tarball, an `.apk`, a `.deb` or an RPM.
pub fn read_stream<T>(stream: Unpacked, unpacking: &Unpacking<T>) -> Result<Vec<Member<T>>, Error> {
    if stream.start.starts_with(deb::MAGIC) {
        deb::read(stream, unpacking)
    } else if stream.start.starts_with(rpm::MAGIC) {
        rpm::read(stream, unpacking)
    } else if apk::is_version_3(&stream.start) {
        apk::read(stream, unpacking)
    } else {
        tar::read(stream, "", unpacking)
    }
}

#[cfg(test)]
mod tests;
