//! The parts of a file that a loader binds symbols by, kept after the file itself has gone by in an archive.
//!
//! Which libraries will be needed is not known until the last layer of an image has been read, so the tables of all are
//! kept. They are a few hundredths of the files, and compression halves that.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use goblin::elf::dynamic::{
    DT_GNU_HASH, DT_HASH, DT_JMPREL, DT_PLTRELSZ, DT_RELA, DT_RELASZ, DT_STRSZ, DT_STRTAB, DT_SYMTAB, DT_VERDEF,
    DT_VERNEED, DT_VERSYM,
};
use goblin::elf::program_header::ProgramHeader;
use goblin::elf::sym::Sym;
use scroll::Pread;

use super::symbols::LONGEST_CHAIN;
use super::{Elf, HEADER_SIZE};
use crate::formats::source::Source;

const LARGEST: u64 = 24 << 20;
const USES_WORTH_KEEPING: u32 = 64;
/// A version's definition with its first name.
const VERSION_DEFINITION: u64 = 28;
const VERSION_NEED: u64 = 16;

pub struct LoaderTables {
    file_size: u64,
    ranges: Vec<Range<u64>>,
    /// The bytes of the ranges, one after the other, in LZ4.
    packed: Box<[u8]>,
    uses: AtomicU32,
    /// For the few libraries that every other needs.
    unpacked: OnceLock<Arc<Vec<u8>>>,
}

/// A file of which only some ranges are known. The rest reads as zeros.
pub struct Expanded {
    file_size: u64,
    ranges: Vec<Range<u64>>,
    bytes: Arc<Vec<u8>>,
}

impl Elf<'_> {
    /// `None` if they are damaged, or too large.
    pub fn loader_tables(&self) -> Option<LoaderTables> {
        let mut bytes = Vec::new();
        let ranges = self.table_ranges()?;
        for range in &ranges {
            let length = range.end - range.start;
            if length > LARGEST - bytes.len() as u64 {
                return None;
            }
            bytes.extend(self.source.read(range.start, length).ok()?);
        }
        let packed = lz4_flex::compress_prepend_size(&bytes).as_slice().into();
        Some(LoaderTables { file_size: self.source.size(), ranges, packed, uses: 0.into(), unpacked: OnceLock::new() })
    }

    fn table_ranges(&self) -> Option<Vec<Range<u64>>> {
        let (hash_size, hashed_symbols) = self.hash_table_extent()?;
        let symbols = hashed_symbols.max(self.end_of_imports(&self.called_symbols()));
        let needs = self.linked(self.table(DT_VERNEED), 12).count() + self.version_needs().len();
        let last_definition = self.linked(self.table(DT_VERDEF), 16).last();
        let definitions = last_definition.zip(self.table(DT_VERDEF)).map(|(last, first)| last - first);
        let needs_relocations = self.symbols_by_hash_table() < 2;
        let sizes = [
            (DT_STRTAB, self.tag(DT_STRSZ)),
            (DT_SYMTAB, Some(symbols * Sym::size(self.ctx.container) as u64)),
            (DT_VERSYM, Some(symbols * 2)),
            (if self.tag(DT_GNU_HASH).is_some() { DT_GNU_HASH } else { DT_HASH }, Some(hash_size)),
            (DT_VERNEED, Some(needs as u64 * VERSION_NEED)),
            (DT_VERDEF, definitions.map(|size| size + VERSION_DEFINITION)),
            (DT_JMPREL, self.tag(DT_PLTRELSZ)),
            (DT_RELA, if needs_relocations { self.tag(DT_RELASZ) } else { None }),
        ];
        let segments = (self.segments.len() * ProgramHeader::size(self.ctx)) as u64;
        let mut ranges = vec![0..HEADER_SIZE, self.header.e_phoff..self.header.e_phoff + segments];
        ranges.push(self.dynamic_segment());
        for (tag, size) in sizes {
            ranges.extend(self.table(tag).zip(size).map(|(start, size)| start..start.saturating_add(size)));
        }
        Some(ranges)
    }

    /// The size of the hash table, and the number of symbols up to the last one in it.
    fn hash_table_extent(&self) -> Option<(u64, u64)> {
        let word = |offset| self.u32_at(offset).map(u64::from);
        let Some(table) = self.table(DT_GNU_HASH) else {
            let Some(table) = self.table(DT_HASH) else { return Some((0, 0)) };
            let symbols = word(table + 4)?;
            return Some((8 + 4 * (word(table)? + symbols), symbols));
        };
        let first_symbol = word(table + 4)?;
        let buckets_at = table + 16 + word(table + 8)? * if self.is_64() { 8 } else { 4 };
        let buckets = self.source.read(buckets_at, (4 * word(table)?).min(LARGEST)).ok()?;
        let chains_at = buckets_at + buckets.len() as u64;
        let starts = buckets.chunks_exact(4).filter_map(|bucket| bucket.pread_with::<u32>(0, self.ctx.le).ok());
        let Some(last_chain) = starts.max().filter(|start| *start > 0) else { return Some((chains_at - table, 0)) };
        // The lowest bit marks the end of a chain.
        let mut links = (u64::from(last_chain).checked_sub(first_symbol)?..).take(LONGEST_CHAIN);
        let hashed = 1 + links.find(|link| word(chains_at + 4 * link).is_none_or(|hash| hash & 1 == 1))?;
        Some((chains_at + 4 * hashed - table, first_symbol + hashed))
    }
}

impl LoaderTables {
    pub fn size_in_memory(&self) -> u64 {
        self.packed.len() as u64
    }

    pub fn expand(&self) -> io::Result<Expanded> {
        let bytes = match self.unpacked.get() {
            Some(bytes) => Arc::clone(bytes),
            None => Arc::new(lz4_flex::decompress_size_prepended(&self.packed).map_err(io::Error::other)?),
        };
        if self.uses.fetch_add(1, Relaxed) == USES_WORTH_KEEPING {
            self.unpacked.get_or_init(|| Arc::clone(&bytes));
        }
        Ok(Expanded { file_size: self.file_size, ranges: self.ranges.clone(), bytes })
    }
}

impl Source for Expanded {
    fn size(&self) -> u64 {
        self.file_size
    }

    fn read_into(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let end = offset.checked_add(buffer.len() as u64).filter(|end| *end <= self.file_size);
        let end = end.ok_or(io::ErrorKind::UnexpectedEof)?;
        buffer.fill(0);
        let mut stored_at = 0;
        for range in &self.ranges {
            let shared = range.start.max(offset)..range.end.min(end);
            if !shared.is_empty() {
                let part = &mut buffer[(shared.start - offset) as usize..(shared.end - offset) as usize];
                self.bytes.read_into(stored_at + shared.start - range.start, part)?;
            }
            stored_at += range.end - range.start;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::embedded::{DEMO_RUNTIME, SHIM};
    use crate::formats::elf::Elf;

    #[test]
    fn the_kept_tables_answer_as_the_whole_file_does() {
        for (file, export) in [(DEMO_RUNTIME.to_vec(), "hsa_init"), (SHIM.to_vec(), "dlopen")] {
            let whole = Elf::parse(&file).unwrap();
            let tables = whole.loader_tables().unwrap();
            assert!(tables.size_in_memory() < file.len() as u64 / 2);
            let expanded = tables.expand().unwrap();
            let kept = Elf::parse(&expanded).unwrap();
            let answers = |elf: &Elf| format!("{:?} {:?} {:?}", elf.imports(), elf.versions(), elf.version_needs());
            assert_eq!(answers(&kept), answers(&whole));
            assert!(kept.exports(export) && !kept.exports("no_such_symbol"));
        }
    }
}
