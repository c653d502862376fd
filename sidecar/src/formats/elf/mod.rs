//! ELF files, read as a loader reads them: by program headers and the dynamic segment, a piece at a time.

mod linkage;
mod loader_tables;
mod references;
mod sections;
mod strings;
mod symbols;

use std::cell::OnceCell;
use std::io;
use std::ops::Range;

use goblin::container::{Container, Ctx, Endian};
use goblin::elf::dynamic::{DT_GNU_HASH, DT_NULL, DT_STRTAB, DT_SYMTAB, DT_VERSYM, Dyn};
use goblin::elf::header::Header;
use goblin::elf::program_header::{PT_DYNAMIC, PT_GNU_EH_FRAME, PT_LOAD, PT_NOTE, ProgramHeader};
use scroll::Pread;

pub use self::linkage::{Arch, Kind, Linkage};
pub use self::loader_tables::LoaderTables;
pub use self::sections::{Binding, Section};
pub use self::symbols::{Import, VersionNeed};
use super::source::{self, Source};
use crate::sorting::Sort;

pub const MAGIC: &[u8] = b"\x7fELF";
const HEADER_SIZE: u64 = 64;
const LARGEST_SEGMENT_READ: u64 = 1 << 20;

/// Why no loader can use a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Defect {
    #[error("is empty")]
    Empty,
    #[error("is not an ELF file")]
    NotElf,
    #[error("is cut short")]
    Truncated,
    #[error("has damaged ELF headers")]
    Malformed,
}

impl From<io::Error> for Defect {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Truncated } else { Self::Malformed }
    }
}

impl From<goblin::error::Error> for Defect {
    fn from(_: goblin::error::Error) -> Self {
        Self::Malformed
    }
}

pub struct Note {
    pub owner: String,
    pub kind: u32,
    pub data: Vec<u8>,
}

pub struct Elf<'a> {
    source: &'a dyn Source,
    ctx: Ctx,
    header: Header,
    segments: Vec<ProgramHeader>,
    dynamic: Vec<Dyn>,
    // Binding looks up a hundred thousand symbols, and each would find these again.
    symbol_tables: SymbolTables,
    versions: OnceCell<Vec<(u16, String)>>,
}

/// Offsets in the file.
#[derive(Default)]
struct SymbolTables {
    gnu_hash: Option<u64>,
    symbols: Option<u64>,
    strings: Option<u64>,
    versions: Option<u64>,
}

impl<'a> Elf<'a> {
    pub fn parse(source: &'a dyn Source) -> Result<Self, Defect> {
        let mut elf = Self::parse_headers(source)?;
        if elf.segments_of(PT_LOAD).any(|load| load.p_filesz > 0 && file_range(load).end > source.size()) {
            return Err(Defect::Truncated);
        }
        let dynamic = elf.segments_of(PT_DYNAMIC).next().map(|segment| elf.contents(segment)).transpose()?;
        for entry in dynamic.unwrap_or_default().chunks_exact(Dyn::size(elf.ctx.container)) {
            match entry.pread_with::<Dyn>(0, elf.ctx) {
                Ok(entry) if entry.d_tag != DT_NULL => elf.dynamic.push(entry),
                _ => break,
            }
        }
        elf.symbol_tables = SymbolTables {
            gnu_hash: elf.table(DT_GNU_HASH),
            symbols: elf.table(DT_SYMTAB),
            strings: elf.table(DT_STRTAB),
            versions: elf.table(DT_VERSYM),
        };
        Ok(elf)
    }

    fn parse_headers(source: &'a dyn Source) -> Result<Self, Defect> {
        let start = source.read_up_to(0, HEADER_SIZE)?;
        match start.len() as u64 {
            0 => return Err(Defect::Empty),
            _ if !start.starts_with(&MAGIC[..start.len().min(MAGIC.len())]) => return Err(Defect::NotElf),
            1..HEADER_SIZE => return Err(Defect::Truncated),
            _ => {}
        }
        let header: Header = start.pread(0)?;
        let ctx = Ctx::new(header.container()?, header.endianness()?);
        let count = usize::from(header.e_phnum);
        let table = source.read(header.e_phoff, (count * ProgramHeader::size(ctx)) as u64)?;
        let segments = ProgramHeader::parse(&table, 0, count, ctx)?;
        Ok(Self {
            source,
            ctx,
            header,
            segments,
            dynamic: Vec::new(),
            symbol_tables: SymbolTables::default(),
            versions: OnceCell::new(),
        })
    }

    pub fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        for segment in self.segments_of(PT_NOTE).take(32) {
            let bytes = self.contents(segment).unwrap_or_default();
            let align = if segment.p_align == 8 { 8 } else { 4 };
            let mut rest = bytes.as_slice();
            while let Some((note, length)) = parse_note(rest, self.ctx.le, align) {
                notes.push(note);
                rest = rest.get(length..).unwrap_or_default();
            }
        }
        notes
    }

    /// Searches the loaded segments for `needle`; see [`source::scan`].
    pub fn scan<T>(&self, needle: &str, mut visit: impl FnMut(&[u8], &[u8]) -> Option<T>) -> Option<T> {
        self.ranges_to_scan()
            .into_iter()
            .find_map(|range| source::scan(self.source, range, needle.as_bytes(), &mut visit))
    }

    /// Strings are mostly read-only data. Old layouts put that after the code, in the same segment.
    fn ranges_to_scan(&self) -> Vec<Range<u64>> {
        let mut loads: Vec<_> = self.segments_of(PT_LOAD).take(8).collect();
        loads.order_by(|load| (load.is_executable(), load.is_write()));
        let mut ranges: Vec<_> = loads.iter().copied().map(file_range).collect();
        if loads.first().is_some_and(|load| load.is_executable())
            && let Some(data) = self.sections().into_iter().flatten().find(|section| section.name == ".rodata")
            && ranges[0].contains(&data.range.start)
        {
            ranges.push(ranges[0].start..data.range.start);
            ranges[0].start = data.range.start;
        }
        ranges
    }

    pub fn holds(&self, text: &str) -> bool {
        self.scan(text, |_, _| Some(())).is_some()
    }

    /// The 32-bit word that the file stores for `address`.
    pub fn word_at(&self, address: u64) -> Option<u32> {
        self.u32_at(self.offset_of(address)?)
    }

    /// The address that the file gives to the first of `offsets`, which are mapped as code.
    pub fn address_of_code(&self, offsets: Range<u64>) -> Option<u64> {
        let mut code = self.segments_of(PT_LOAD).filter(|load| load.is_executable());
        let load = code.find(|load| load.p_offset < offsets.end && offsets.start < file_range(load).end)?;
        Some(load.p_vaddr.wrapping_add(offsets.start).wrapping_sub(load.p_offset))
    }

    /// The address and the bytes of `.eh_frame_hdr`.
    pub fn unwind_index(&self) -> Option<(u64, Vec<u8>)> {
        let segment = self.segments_of(PT_GNU_EH_FRAME).next()?;
        Some((segment.p_vaddr, self.source.read(segment.p_offset, segment.p_filesz).ok()?))
    }

    /// The bytes from `address` to the end of its section or, if the sections are stripped, of its segment.
    pub fn rest_of_section(&self, address: u64) -> Option<Vec<u8>> {
        let offset = self.offset_of(address)?;
        let sections = self.sections().unwrap_or_default().into_iter().map(|section| section.range);
        let mut ranges = sections.chain(self.segments_of(PT_LOAD).map(file_range));
        self.source.read(offset, ranges.find(|range| range.contains(&offset))?.end - offset).ok()
    }

    /// Where the dynamic segment is in the file.
    fn dynamic_segment(&self) -> Range<u64> {
        let range = self.segments_of(PT_DYNAMIC).next().map_or(0..0, file_range);
        range.start..range.end.min(range.start.saturating_add(LARGEST_SEGMENT_READ))
    }

    fn segments_of(&self, kind: u32) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(move |segment| segment.p_type == kind)
    }

    fn contents(&self, segment: &ProgramHeader) -> io::Result<Vec<u8>> {
        self.source.read(segment.p_offset, segment.p_filesz.min(LARGEST_SEGMENT_READ))
    }

    /// Always inside the file, so that adding a table index to it cannot overflow.
    fn offset_of(&self, address: u64) -> Option<u64> {
        self.segments_of(PT_LOAD).find_map(|load| {
            address
                .checked_sub(load.p_vaddr)
                .filter(|inside| *inside < load.p_filesz)
                .map(|inside| load.p_offset + inside)
        })
    }

    /// The address that the byte at `offset` is loaded at.
    fn address_at(&self, offset: u64) -> Option<u64> {
        let load = self.segments_of(PT_LOAD).find(|load| file_range(load).contains(&offset))?;
        load.p_vaddr.checked_add(offset - load.p_offset)
    }

    fn tag(&self, tag: u64) -> Option<u64> {
        self.dynamic.iter().rev().find(|entry| entry.d_tag == tag).map(|entry| entry.d_val)
    }

    /// The file offset of the table that a dynamic entry points at.
    fn table(&self, tag: u64) -> Option<u64> {
        let address = self.tag(tag)?;
        self.offset_of(address).or_else(|| self.offset_of(address.checked_sub(self.source.load_address())?))
    }

    fn string(&self, index: u64) -> Option<String> {
        self.source.c_string(self.symbol_tables.strings?.checked_add(index)?).ok()
    }

    fn bytes_at<const N: usize>(&self, offset: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.source.read_into(offset, &mut bytes).ok().map(|()| bytes)
    }

    fn u16_at(&self, offset: u64) -> Option<u16> {
        self.bytes_at::<2>(offset)?.pread_with(0, self.ctx.le).ok()
    }

    fn u32_at(&self, offset: u64) -> Option<u32> {
        self.bytes_at::<4>(offset)?.pread_with(0, self.ctx.le).ok()
    }

    fn is_64(&self) -> bool {
        self.ctx.container == Container::Big
    }
}

fn file_range(segment: &ProgramHeader) -> Range<u64> {
    segment.p_offset..segment.p_offset.saturating_add(segment.p_filesz)
}

/// The note at the start of `bytes`, and its padded length.
fn parse_note(bytes: &[u8], endian: Endian, align: usize) -> Option<(Note, usize)> {
    let word = |at| bytes.pread_with::<u32>(at, endian).ok();
    let owner_size = word(0)? as usize;
    let data_size = word(4)? as usize;
    let kind = word(8)?;
    let owner = source::until_zero(bytes.get(12..)?.get(..owner_size)?);
    let data_start = (12 + owner_size).next_multiple_of(align);
    let data = bytes.get(data_start..)?.get(..data_size)?.to_vec();
    Some((Note { owner, kind, data }, (data_start + data_size).next_multiple_of(align)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Defect, Elf};
    use crate::embedded::DEMO_RUNTIME;

    #[test]
    fn a_library_cut_at_any_byte_is_refused_or_read_whole() {
        let whole = Elf::parse(&DEMO_RUNTIME.to_vec()).unwrap().linkage();
        assert_eq!(whole.soname.as_deref(), Some("libhsa-runtime64.so.1"));
        for length in 1..DEMO_RUNTIME.len() {
            match Elf::parse(&DEMO_RUNTIME[..length].to_vec()) {
                Ok(elf) => assert_eq!(elf.linkage().soname, whole.soname),
                Err(defect) => assert_eq!(defect, Defect::Truncated),
            }
        }
    }

    #[test]
    fn a_segment_with_both_code_and_data_is_searched_whole_and_once() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("a.c"), r#"const char *before_the_data(void) { return "in the data"; }"#)
            .unwrap();
        let flags = ["-shared", "-fPIC", "-Wl,-z,noseparate-code", "-o", "a.so", "a.c"];
        assert!(std::process::Command::new("cc").args(flags).current_dir(&dir).status().unwrap().success());
        let bytes = std::fs::read(dir.path().join("a.so")).unwrap();
        let elf = Elf::parse(&bytes).unwrap();
        for text in ["before_the_data", "in the data"] {
            let mut matches = 0;
            elf.scan(text, |_, _| {
                matches += 1;
                None::<()>
            });
            assert_eq!(matches, 1, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn a_damaged_library_yields_no_more_than_it_holds(bytes in crate::properties::damaged(DEMO_RUNTIME.to_vec())) {
            if let Ok(elf) = Elf::parse(&bytes) {
                prop_assert!(elf.linkage().needed.len() + elf.imports().len() + elf.notes().len() < bytes.len());
                prop_assert!(!elf.exports("no_such_symbol"));
                elf.address_of("_amdgpu_r_debug").and_then(|address| elf.word_at(address));
                elf.uses_initial_exec_tls();
                let sections = elf.sections().unwrap_or_default();
                prop_assert!(elf.library_names(&sections, |name| Some(name.to_owned())).len() < bytes.len());
                elf.loader_tables().map(|tables| tables.expand());
            }
        }
    }
}
