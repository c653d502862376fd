//! Clang's offload bundles, in which HIP programs keep a code object for each target.

use scroll::{LE, Pread};

use super::{Reading, Unread, object, skip_padding};
use crate::formats::compression::Codec;
use crate::formats::source::{Source, Window};

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const HEADER: u64 = 32;
const ENTRY_HEADER: u64 = 24;

/// A linked file has one bundle for each of its source files, one after the other.
pub fn read(source: &dyn Source, reading: &mut Reading) -> Result<(), Unread> {
    let mut next = 0;
    while let Some(start) = skip_padding(source, next, reading)? {
        let rest = Window::new(source, start..source.size())?;
        let is_compressed = rest.read(0, 4)? == COMPRESSED_MAGIC;
        next = start + if is_compressed { read_compressed(&rest, reading)? } else { read_plain(&rest, reading)? };
    }
    Ok(())
}

/// Gives the bundle's size.
fn read_plain(bundle: &dyn Source, reading: &mut Reading) -> Result<u64, Unread> {
    let header = bundle.read(0, HEADER)?;
    if !header.starts_with(MAGIC) {
        return Err(Unread::Damaged);
    }
    let (mut at, mut end) = (HEADER, HEADER);
    for _ in 0..header.pread_with::<u64>(MAGIC.len(), LE)? {
        reading.spend(ENTRY_HEADER)?;
        let entry = bundle.read(at, ENTRY_HEADER)?;
        let offset = entry.pread_with(0, LE)?;
        let payload = Window::at(bundle, offset, entry.pread_with(8, LE)?)?;
        let id = Window::at(bundle, at + ENTRY_HEADER, entry.pread_with(16, LE)?)?;
        at += ENTRY_HEADER + id.size();
        end = end.max(at).max(offset + payload.size());
        match payload.read_up_to(0, 4)?.as_slice() {
            _ if id.read_up_to(0, 5)? == b"host-" => {}
            b"" => {}
            b"\x7fELF" => object::read(&payload, reading)?,
            _ => reading.contents.unread = Some(Unread::UnknownForm),
        }
    }
    Ok(end)
}

/// Gives the size of the compressed bundle.
fn read_compressed(bundle: &dyn Source, reading: &mut Reading) -> Result<u64, Unread> {
    let header = bundle.read(0, HEADER)?;
    let word = |at| header.pread_with::<u32>(at, LE).map(u64::from);
    let (header_size, size, plain_size) = match header.pread_with::<u16>(4, LE)? {
        1 => (20, size_without_field(bundle, word(8)?)?, word(8)?),
        2 => (24, word(8)?, word(12)?),
        3 => (32, header.pread_with(8, LE)?, header.pread_with(16, LE)?),
        _ => return Err(Unread::UnknownForm),
    };
    let codec = match header.pread_with::<u16>(6, LE)? {
        0 => Codec::Zlib,
        1 => Codec::Zstd,
        _ => return Err(Unread::UnknownForm),
    };
    reading.spend(plain_size.max(size))?;
    let packed = bundle.read(header_size, size.checked_sub(header_size).ok_or(Unread::Damaged)?)?;
    read_plain(&codec.expand(packed.as_slice(), plain_size)?, reading).map(|_| size)
}

/// The first version does not store its size, so it reaches to the next one.
fn size_without_field(bundle: &dyn Source, plain_size: u64) -> Result<u64, Unread> {
    // Compression can add a little, and the linker pads to a page.
    let bytes = bundle.read_up_to(0, plain_size + 8192)?;
    let next = memchr::memmem::find_iter(&bytes, b"CCOB\x01\0").nth(1);
    Ok(next.unwrap_or(bytes.len()) as u64)
}
