//! Clang's offload bundles, in which HIP programs keep a code object for each target.

use std::ops::Range;

use scroll::{LE, Pread};

use super::object;
use super::reading::{Reading, Unread};
use crate::formats::compression::Codec;
use crate::formats::elf;
use crate::formats::source::{self, Sequential, Source, Window};
use crate::sorting::Sort;
use crate::text;

pub const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub const COMPRESSED_MAGIC: &[u8] = b"CCOB";
const HEADER: u64 = 32;
const ENTRY_HEADER: u64 = 24;
const MOST_ENTRIES: u64 = 1024;
const LONGEST_ID: u64 = 256;
/// One block of a compressed bundle, which holds the list of entries.
const FIRST_BLOCK: u64 = 128 << 10;

struct BundleEntry {
    /// Such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    id: String,
    range: Range<u64>,
}

pub fn begins(bytes: &[u8]) -> bool {
    let has_entries = bytes.pread_with::<u64>(MAGIC.len(), LE).is_ok_and(|count| (1..=MOST_ENTRIES).contains(&count));
    (bytes.starts_with(MAGIC) && has_entries) || matches!(bytes, [b'C', b'C', b'O', b'B', 1..=9, 0, 0..=9, 0, ..])
}

/// Gives the size of the bundle at the start of `source`.
pub fn read(source: &dyn Source, reading: &mut Reading) -> Result<u64, Unread> {
    if source.read(0, 4)? == COMPRESSED_MAGIC { read_compressed(source, reading) } else { read_plain(source, reading) }
}

fn read_plain(bundle: &dyn Source, reading: &mut Reading) -> Result<u64, Unread> {
    let (entries, size) = read_entries(bundle, bundle.size(), reading)?;
    for entry in entries {
        let payload = Window::new(bundle, entry.range.clone())?;
        if payload.read_up_to(0, 4)? == elf::MAGIC {
            object::read_named(&payload, entry.target(), reading)?;
        } else {
            reading.contents.lacks(Unread::UnknownForm);
        }
    }
    Ok(size)
}

/// The entries that hold something for a GPU, in the order of the file; and the bundle's size, which may not
/// pass `room`. Only the start of `bundle` is read.
fn read_entries(bundle: &dyn Source, room: u64, reading: &mut Reading) -> Result<(Vec<BundleEntry>, u64), Unread> {
    let header = bundle.read(0, HEADER)?;
    if !header.starts_with(MAGIC) || !begins(&header) {
        return Err(Unread::Damaged);
    }
    let mut entries = Vec::new();
    let mut at = HEADER;
    let mut size = HEADER;
    for _ in 0..header.pread_with::<u64>(MAGIC.len(), LE)? {
        reading.spend_on_header(ENTRY_HEADER)?;
        let fields = bundle.read(at, ENTRY_HEADER)?;
        let offset: u64 = fields.pread_with(0, LE)?;
        let end = offset.saturating_add(fields.pread_with(8, LE)?);
        let id_length: u64 = fields.pread_with(16, LE)?;
        if end > room || id_length > LONGEST_ID {
            return Err(Unread::Damaged);
        }
        let id = text::from_bytes(&bundle.read(at + ENTRY_HEADER, id_length)?);
        at += ENTRY_HEADER + id_length;
        size = size.max(at).max(end);
        if end > offset && !id.starts_with("host-") {
            entries.push(BundleEntry { id, range: offset..end });
        }
    }
    entries.order_by(|entry| entry.range.start);
    Ok((entries, size))
}

/// Gives the size of the compressed bundle. Past the budget, only its list of entries is expanded.
fn read_compressed(bundle: &dyn Source, reading: &mut Reading) -> Result<u64, Unread> {
    let header = bundle.read(0, HEADER)?;
    let word = |at| header.pread_with::<u32>(at, LE).map(u64::from);
    let (header_size, size, plain_size) = match header.pread_with::<u16>(4, LE)? {
        1 => (20, size_without_field(bundle, word(8)?), word(8)?),
        2 => (24, word(8)?, word(12)?),
        3 => (32, header.pread_with(8, LE)?, header.pread_with(16, LE)?),
        _ => return Err(Unread::UnknownForm),
    };
    let codec = match header.pread_with::<u16>(6, LE)? {
        0 => Codec::Zlib,
        1 => Codec::Zstd,
        _ => return Err(Unread::UnknownForm),
    };
    let packed = Window::new(bundle, header_size..size)?;
    let expand = |length| codec.expand(Sequential::new(&packed), length);
    if reading.spend_on_details(plain_size).is_ok() {
        return read_plain(&expand(plain_size)?, reading).map(|_| size);
    }
    let head = plain_size.min(FIRST_BLOCK);
    reading.spend_on_header(head)?;
    for entry in read_entries(&expand(head)?, plain_size, reading)?.0 {
        match entry.target() {
            Some(target) => reading.pass_over(target),
            None => reading.contents.lacks(Unread::UnknownForm),
        }
    }
    Ok(size)
}

/// The first version does not store its size, so it reaches to the next one.
fn size_without_field(bundle: &dyn Source, plain_size: u64) -> u64 {
    // Compression can add a little, and the linker pads to a page.
    let furthest = (plain_size + 8192).min(bundle.size());
    source::scan_with_offsets(bundle, 1..furthest, b"CCOB\x01\0", |offset, _, _| Some(offset)).unwrap_or(furthest)
}

impl BundleEntry {
    fn target(&self) -> Option<String> {
        let start = self.id.find("-gfx")?;
        Some(self.id[start + 1..].to_owned())
    }
}
