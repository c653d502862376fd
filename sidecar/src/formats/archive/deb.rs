//! Debian packages: an `ar` archive of a version, a tar of control files, and a tar of data.

use std::io::Read;

use super::{Cursor, Error, Member, Reading, tar};

pub const MAGIC: &[u8] = b"!<arch>\ndebian-binary";
const FIRST_HEADER: u64 = 8;
const HEADER: u64 = 60;

/// The control files come out below `DEBIAN/`, where they were when the package was built.
pub fn read<T>(cursor: Cursor, reading: &Reading<T>) -> Result<Vec<Member<T>>, Error> {
    let (source, mut offset, mut members) = (cursor.source, FIRST_HEADER, Vec::new());
    loop {
        reading.admit(0)?;
        let header = source.read(offset, HEADER)?;
        let size = str::from_utf8(&header[48..58]).ok().and_then(|digits| digits.trim().parse::<u64>().ok());
        let size = size.ok_or_else(|| Error::Damaged("a part of it has no size".to_owned()))?;
        if offset + HEADER + size > source.size() {
            return Err(Error::Truncated);
        }
        let part = Cursor { source, position: offset + HEADER }.take(size);
        if header.starts_with(b"control.tar") {
            members.extend(tar::read(part, "DEBIAN/", reading)?);
        } else if header.starts_with(b"data.tar") {
            members.extend(tar::read(part, "", reading)?);
            return Ok(members);
        }
        offset += HEADER + size.next_multiple_of(2);
    }
}
