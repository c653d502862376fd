//! Random access to an ELF file that goes by once, in bounded memory.
//!
//! A small file is kept whole. Of a large one only these parts are: the start, with the loader's tables; the end,
//! with the sections and whatever `patchelf` has moved; the dynamic segment; and the surroundings of library names.

use std::io::{self, Read};
use std::ops::Range;

use memchr::memmem;

use super::elf::Elf;
use super::source::Source;

const CHUNK: u64 = 64 << 10;
/// How much is kept of the start, of the end, and of what lies between.
pub const SHARE: u64 = 64 << 20;

/// What was not kept reads as zeros.
pub struct Excerpt {
    size: u64,
    chunks: Vec<Option<Vec<u8>>>,
    /// Library names went by after the share for them was spent.
    pub missed_names: bool,
}

impl Excerpt {
    pub fn read(stream: &mut dyn Read, size: u64, share: u64) -> io::Result<Self> {
        let mut excerpt = Self { size, chunks: Vec::new(), missed_names: false };
        let middle = if size > 3 * share { share..size - share } else { 0..0 };
        let (mut dynamic, mut spare, mut keeps_previous) = (0..0, share / CHUNK, true);
        for start in (0..size).step_by(CHUNK as usize) {
            let mut chunk = vec![0; CHUNK.min(size - start) as usize];
            stream.read_exact(&mut chunk)?;
            let is_optional = middle.contains(&start) && !overlaps(&dynamic, start);
            let has_name = (is_optional || !keeps_previous) && excerpt.has_name(&chunk);
            excerpt.missed_names |= has_name && spare < 2;
            let keeps_both = has_name && spare >= 2;
            spare -= if keeps_both { 2 } else { 0 };
            // A name can begin in the chunk before, so the fate of that one is settled only now.
            if let Some(previous) = excerpt.chunks.last_mut().filter(|_| !keeps_previous && !keeps_both) {
                *previous = None;
            }
            keeps_previous = !is_optional || keeps_both;
            excerpt.chunks.push(Some(chunk));
            if start == 0 && !middle.is_empty() {
                dynamic = Elf::parse(&excerpt).map_or(0..0, |elf| elf.dynamic_segment());
            }
        }
        Ok(excerpt)
    }

    pub fn is_whole(&self) -> bool {
        self.chunks.iter().all(Option::is_some)
    }

    /// Whether a library's name ends in `next`, the chunk after the last.
    fn has_name(&self, next: &[u8]) -> bool {
        const VERSION_ROOM: usize = 32;
        let last = self.chunks.last().and_then(Option::as_deref).unwrap_or_default();
        let seam = [&last[last.len().saturating_sub(VERSION_ROOM)..], &next[..next.len().min(3)]].concat();
        let ends_name =
            |bytes: &[u8]| memmem::find_iter(bytes, b".so").any(|at| matches!(bytes.get(at + 3), Some(0 | b'.')));
        ends_name(&seam) || ends_name(next)
    }
}

fn overlaps(range: &Range<u64>, chunk_start: u64) -> bool {
    range.start < chunk_start + CHUNK && chunk_start < range.end
}

impl Source for Excerpt {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_into(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        while !buffer.is_empty() {
            let (part, rest) = buffer.split_at_mut(buffer.len().min((CHUNK - offset % CHUNK) as usize));
            match self.chunks.get((offset / CHUNK) as usize) {
                Some(Some(chunk)) => chunk.read_into(offset % CHUNK, part)?,
                _ => part.fill(0),
            }
            (offset, buffer) = (offset + part.len() as u64, rest);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NAME: &[u8] = b"libhsa-runtime64.so.1\0";

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..crate::properties::config() })]

        #[test]
        fn a_name_survives_wherever_it_meets_a_seam(chunk in 3..13u64, before_seam in 0..30u64) {
            let (size, at) = (16 * CHUNK, chunk * CHUNK - before_seam);
            let mut file = vec![1; size as usize];
            file[at as usize..][..NAME.len()].copy_from_slice(NAME);
            let excerpt = Excerpt::read(&mut file.as_slice(), size, 4 * CHUNK).unwrap();
            prop_assert_eq!(Source::read(&excerpt, at, NAME.len() as u64).unwrap(), NAME);
            prop_assert!(!excerpt.is_whole() && !excerpt.missed_names);
        }
    }
}
