//! The source files that DWARF line tables name.

use std::collections::HashMap;

use gimli::{AttributeValue, DebugLineOffset, Dwarf, DwarfSections, EndianSlice, LittleEndian, SectionId};
use goblin::elf::header::{EM_AMDGPU, ET_REL};
use scroll::{LE, Pwrite};

use super::reading::{COST_OF_A_READ, Reading, Unread};
use crate::formats::elf::{Elf, Section};
use crate::text::{self, join};

const R_AMDGPU_ABS32: u32 = 6;
const ADDRESS_SIZE: u8 = 8;
const LARGEST_SECTION: u64 = 16 << 20;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

pub struct NamedFile {
    pub path: String,
    /// The table holds its time or size.
    pub is_stamped: bool,
}

impl From<gimli::Error> for Unread {
    fn from(_: gimli::Error) -> Self {
        Self::Damaged
    }
}

/// The tables are walked in their own section, because `-lineinfo` makes no unit that points at them.
pub fn files(elf: &Elf, sections: &[Section], reading: &mut Reading) -> Result<Vec<NamedFile>, Unread> {
    let is_amd = elf.header().e_machine == EM_AMDGPU;
    let loaded = DwarfSections::load(|id| match id {
        SectionId::DebugLine | SectionId::DebugLineStr => load(elf, sections, id, reading),
        // Before DWARF 5, Clang's paths start from a directory that only the unit names.
        SectionId::DebugInfo | SectionId::DebugAbbrev | SectionId::DebugStr | SectionId::DebugStrOffsets if is_amd => {
            Ok(load(elf, sections, id, reading).unwrap_or_default())
        }
        _ => Ok(Vec::new()),
    })?;
    let dwarf = loaded.borrow(|bytes| Bytes::new(bytes, LittleEndian));
    let build_dirs = build_dirs(&dwarf, reading)?;
    let mut files = Vec::new();
    let mut offset = 0;
    while offset < gimli::Section::reader(&dwarf.debug_line).len() {
        let program = dwarf.debug_line.program(DebugLineOffset(offset), ADDRESS_SIZE, None, None)?;
        let header = program.header();
        let text_of = |value: Option<AttributeValue<Bytes>>| {
            let bytes = value.and_then(|value| dwarf.attr_line_string(value).ok());
            bytes.map(|bytes| text::from_bytes(&bytes)).unwrap_or_default()
        };
        let build_dir = build_dirs.get(&offset).cloned().unwrap_or_else(|| text_of(header.directory(0)));
        for file in header.file_names() {
            let dir = if file.directory_index() == 0 { String::new() } else { text_of(file.directory(header)) };
            let path = join(&build_dir, &join(&dir, &text_of(Some(file.path_name()))));
            reading.spend_on_details(path.len() as u64)?;
            files.push(NamedFile { path, is_stamped: file.timestamp() != 0 || file.size() != 0 });
        }
        offset += header.unit_length() + usize::from(header.format().initial_length_size());
    }
    Ok(files)
}

/// The directory that each table's unit was compiled in, by the table's offset.
fn build_dirs(dwarf: &Dwarf<Bytes>, reading: &mut Reading) -> Result<HashMap<usize, String>, Unread> {
    let mut dirs = HashMap::new();
    let mut headers = dwarf.units();
    while let Ok(Some(header)) = headers.next() {
        reading.spend_on_details(COST_OF_A_READ)?;
        let Ok(unit) = dwarf.unit(header) else { continue };
        if let (Some(program), Some(dir)) = (&unit.line_program, unit.comp_dir) {
            reading.spend_on_details(dir.len() as u64)?;
            dirs.insert(program.header().offset().0, text::from_bytes(&dir));
        }
    }
    Ok(dirs)
}

fn load(elf: &Elf, sections: &[Section], id: SectionId, reading: &mut Reading) -> Result<Vec<u8>, Unread> {
    let named = |name: &str| sections.iter().find(|section| section.name == name);
    let Some(section) = named(id.name()) else { return Ok(Vec::new()) };
    let stored_size = section.range.end - section.range.start;
    if stored_size > LARGEST_SECTION {
        return Err(Unread::TooMuch);
    }
    reading.spend_on_details(stored_size)?;
    let mut bytes = elf.section_bytes(section).ok_or(Unread::Damaged)?;
    reading.spend_on_details((bytes.len() as u64).saturating_sub(stored_size))?;
    // Until it is linked, an object keeps its offsets into other sections in relocations.
    let is_unlinked = (elf.header().e_machine, elf.header().e_type) == (EM_AMDGPU, ET_REL);
    if let Some(relocations) = named(&format!(".rela{}", id.name()))
        && is_unlinked
    {
        for (offset, addend) in elf.addends(relocations, R_AMDGPU_ABS32) {
            bytes.pwrite_with(addend as u32, offset as usize, LE)?;
        }
    }
    Ok(bytes)
}
