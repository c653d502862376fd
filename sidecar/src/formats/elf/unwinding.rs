//! What it takes to walk a stack through a file's code.

use std::ops::Range;

use goblin::elf::program_header::{PT_GNU_EH_FRAME, PT_LOAD};

use super::{Elf, file_range};

impl Elf<'_> {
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
}
