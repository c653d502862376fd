//! The library names that a file's code can pass to `dlopen`.

use std::collections::BTreeSet;
use std::ops::Range;

use goblin::elf::dynamic::{DT_STRSZ, DT_STRTAB};
use goblin::elf::program_header::{PF_W, PT_LOAD};

use super::{Elf, Section, file_range};
use crate::formats::source;
use crate::text;

const OPENERS: [&str; 2] = ["dlopen", "dlmopen"];
const MOST_NAMES: usize = 256;

impl Elf<'_> {
    pub fn imports_dlopen(&self) -> bool {
        // Searching the names is much cheaper than listing the imports, and rules out most files.
        let is_opener = |before: &[u8], _: &[u8]| (before.ends_with(b"dl") || before.ends_with(b"dlm")).then_some(());
        source::scan(self.source, self.dynamic_strings(), b"open\0", is_opener).is_some()
            && self.imports().iter().any(|import| OPENERS.contains(&import.name.as_str()))
    }

    /// The `wanted` strings in read-only data that are a library's name or path, and nothing more.
    pub fn library_names(&self, sections: &[Section], wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for range in self.read_only_data(sections) {
            source::scan(self.source, range, b".so", |before, rest| {
                names.extend(whole_name(before, rest).filter(|name| wanted(name)));
                (names.len() >= MOST_NAMES).then_some(())
            });
        }
        names
    }

    fn dynamic_strings(&self) -> Range<u64> {
        let start = self.table(DT_STRTAB).unwrap_or(0);
        start..start.saturating_add(self.tag(DT_STRSZ).unwrap_or(0))
    }

    /// The names in the dynamic string table are the loader's business, so it is left out.
    fn read_only_data(&self, sections: &[Section]) -> Vec<Range<u64>> {
        if !sections.is_empty() {
            let data = sections.iter().filter(|section| [".rodata", ".lrodata"].contains(&section.name.as_str()));
            return data.take(2).map(|section| section.range.clone()).collect();
        }
        let table = self.dynamic_strings();
        let segments = self.segments_of(PT_LOAD).filter(|load| load.p_flags & PF_W == 0).take(8).map(file_range);
        segments.flat_map(|it| [it.start..it.end.min(table.start), it.start.max(table.end)..it.end]).collect()
    }
}

/// The C string around a ".so". A message that only mentions a library has a space in it.
fn whole_name(before: &[u8], rest: &[u8]) -> Option<String> {
    let tail = &rest[..memchr::memchr(0, rest)?];
    let length = before.iter().rev().take_while(|byte| (b' '..=b'~').contains(byte)).count();
    let name = [&before[before.len() - length..], tail].concat();
    let ends_well = matches!(tail, b".so" | [b'.', b's', b'o', b'.', ..]);
    (ends_well && name.iter().all(u8::is_ascii_graphic)).then(|| text::from_bytes(&name))
}
