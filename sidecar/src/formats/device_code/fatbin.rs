//! NVIDIA's fat binaries: containers of cubins and PTX, each perhaps compressed.

use scroll::{LE, Pread};

use super::{Reading, Unread, object, ptx, skip_padding};
use crate::formats::compression::Codec;
use crate::formats::source::{Source, Window};

pub const MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
const CONTAINER_HEADER: u64 = 16;
const ENTRY_HEADER: u64 = 64;
const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;

pub fn read(source: &dyn Source, reading: &mut Reading) -> Result<(), Unread> {
    let mut next = 0;
    while let Some(start) = skip_padding(source, next, reading)? {
        let header = source.read(start, CONTAINER_HEADER)?;
        let header_size = u64::from(header.pread_with::<u16>(6, LE)?);
        if !header.starts_with(MAGIC) || header_size < CONTAINER_HEADER {
            return Err(Unread::Damaged);
        }
        let entries = Window::at(source, start + header_size, header.pread_with(8, LE)?)?;
        let mut offset = 0;
        while offset < entries.size() {
            offset = read_entry(&entries, offset, reading)?;
        }
        next = start + header_size + entries.size();
    }
    Ok(())
}

/// Gives the offset of the next entry.
fn read_entry(entries: &dyn Source, offset: u64, reading: &mut Reading) -> Result<u64, Unread> {
    reading.spend(ENTRY_HEADER)?;
    let header = entries.read(offset, ENTRY_HEADER)?;
    let header_size = u64::from(header.pread_with::<u32>(4, LE)?);
    if header_size < ENTRY_HEADER {
        return Err(Unread::Damaged);
    }
    let payload = Window::at(entries, offset + header_size, header.pread_with(8, LE)?)?;
    let next = offset + header_size + payload.size();
    let read_image = match header.pread_with(0, LE)? {
        KIND_PTX => ptx::read,
        KIND_CUBIN => object::read,
        _ => {
            reading.contents.unread = Some(Unread::UnknownForm);
            return Ok(next);
        }
    };
    let flags: u64 = header.pread_with(40, LE)?;
    if flags & (FLAG_LZ4 | FLAG_ZSTD) == 0 {
        return read_image(&payload, reading).map(|()| next);
    }
    let (packed_size, plain_size): (u32, u64) = (header.pread_with(16, LE)?, header.pread_with(56, LE)?);
    reading.spend(plain_size.max(packed_size.into()))?;
    let packed = payload.read(0, packed_size.into())?;
    let plain = match flags & FLAG_LZ4 {
        0 => Codec::Zstd.expand(packed.as_slice(), plain_size)?,
        _ => lz4_flex::block::decompress(&packed, plain_size as usize).map_err(|_| Unread::Damaged)?,
    };
    read_image(&plain, reading).map(|()| next)
}
