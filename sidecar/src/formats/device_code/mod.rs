//! Finds the GPU code in a file: bare, in NVIDIA's fat binaries, or in Clang's offload bundles.

mod bundle;
mod fatbin;
mod line_table;
mod object;
mod ptx;

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use super::elf::{Elf, Section};
use super::source::{Source, Window};
use crate::snapshot::device_code::Image;

/// What a look at a piece of a file is charged, however small the piece.
const COST_OF_A_READ: u64 = 4096;
const MOST_SOURCES: usize = 4096;

/// What was found in one file.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// Only those with code in them: the linker adds an empty one to every program.
    pub images: BTreeSet<Image>,
    /// Each source's path, and whether the compiler is known to have found no such file.
    pub sources: BTreeMap<String, bool>,
    pub unread: Option<Unread>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unread {
    #[error("has device code that is damaged or cut short")]
    Damaged,
    #[error("has more device code than gpuwhy reads")]
    TooMuch,
    #[error("has device code in a form that is not machine code or PTX")]
    UnknownForm,
}

impl From<io::Error> for Unread {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::FileTooLarge { Self::TooMuch } else { Self::Damaged }
    }
}

impl From<scroll::Error> for Unread {
    fn from(_: scroll::Error) -> Self {
        Self::Damaged
    }
}

/// One pass through a file. Libraries hold gigabytes of device code, so it stops when its budget is spent.
struct Reading {
    contents: Contents,
    budget: u64,
}

impl Reading {
    fn spend(&mut self, bytes: u64) -> Result<(), Unread> {
        self.budget = self.budget.checked_sub(bytes.max(COST_OF_A_READ)).ok_or(Unread::TooMuch)?;
        Ok(())
    }

    fn add_source(&mut self, path: String, never_on_disk: bool) {
        if self.contents.sources.len() < MOST_SOURCES {
            *self.contents.sources.entry(path).or_default() |= never_on_disk;
        }
    }

    fn finish(budget: u64, read: impl FnOnce(&mut Self) -> Result<(), Unread>) -> Option<Contents> {
        let mut reading = Self { contents: Contents::default(), budget };
        let stopped = read(&mut reading).err();
        let contents = Contents { unread: stopped.or(reading.contents.unread), ..reading.contents };
        (!contents.images.is_empty() || contents.unread.is_some()).then_some(contents)
    }
}

/// Whether a file that begins with `start` is device code without an ELF file around it.
pub fn is_bare(start: &[u8]) -> bool {
    [fatbin::MAGIC, bundle::MAGIC, bundle::COMPRESSED_MAGIC, ptx::BANNER].iter().any(|magic| start.starts_with(magic))
}

/// The device code of a file for which [`is_bare`] holds. `budget` is how many bytes may be read or expanded.
pub fn of_bare(source: &dyn Source, budget: u64) -> Option<Contents> {
    Reading::finish(budget, |reading| match source.read_up_to(0, 64)? {
        start if start.starts_with(fatbin::MAGIC) => fatbin::read(source, reading),
        start if start.starts_with(ptx::BANNER) => ptx::read(source, reading),
        _ => bundle::read(source, reading),
    })
}

/// The device code that an ELF file is, or holds.
pub fn of_elf(source: &dyn Source, elf: &Elf, sections: &[Section], budget: u64) -> Option<Contents> {
    Reading::finish(budget, |reading| {
        if is_for_gpu(elf.header().e_machine) {
            return object::read(source, reading);
        }
        sections.iter().try_for_each(|section| match section.name.as_str() {
            ".nv_fatbin" | "__nv_relfatbin" => fatbin::read(&Window::new(source, section.range.clone())?, reading),
            ".hip_fatbin" => bundle::read(&Window::new(source, section.range.clone())?, reading),
            ".llvm.offloading" => Err(Unread::UnknownForm),
            _ => Ok(()),
        })
    })
}

pub fn is_for_gpu(machine: u16) -> bool {
    object::vendor(machine).is_some()
}

/// The offset of the first byte from `offset` on that is not the linker's padding.
fn skip_padding(source: &dyn Source, mut offset: u64, reading: &mut Reading) -> Result<Option<u64>, Unread> {
    while offset < source.size() {
        reading.spend(COST_OF_A_READ)?;
        let bytes = source.read_up_to(offset, COST_OF_A_READ)?;
        match bytes.iter().position(|byte| *byte != 0) {
            Some(at) => return Ok(Some(offset + at as u64)),
            None => offset += COST_OF_A_READ,
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests;
