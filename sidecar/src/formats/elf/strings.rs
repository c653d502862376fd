//! The library names that a file's code can pass to `dlopen`.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use goblin::elf::dynamic::{DT_STRSZ, DT_STRTAB};
use goblin::elf::program_header::{PF_W, PT_LOAD};

use super::references::Use;
use super::{Elf, Section, file_range};
use crate::formats::source::{self, LARGEST_READ};
use crate::sorting::Sort;
use crate::text;

/// Words in the names of functions that open a library. Beside `dlopen` itself they cover libltdl and libuv, GLib,
/// LLVM and PyTorch, Julia, NSPR, SDL, APR and OpenSSL, Qt, Poco, and what projects tend to call their own wrappers.
const OPENER_WORDS: [&str; 14] = [
    "dlopen",
    "dlmopen",
    "g_module_open",
    "DynamicLibrary",
    "dynamic_library",
    "LoadLibrary",
    "load_library",
    "OpenLibrary",
    "open_library",
    "SDL_LoadObject",
    "dso_load",
    "DSO_load",
    "8QLibrary",
    "SharedLibrary",
];
/// They are large, and hold nothing that the processor's own code could open.
const WITHOUT_NAMES: [&str; 5] = [".nv_fatbin", "__nv_relfatbin", ".hip_fatbin", ".llvm.offloading", ".eh_frame"];
const MOST_NAMES: usize = 256;

static OPENERS: LazyLock<AhoCorasick> = LazyLock::new(|| AhoCorasick::new(OPENER_WORDS).expect("a few short words"));

/// A name, and where the C string that spells it begins.
struct Candidate {
    name: String,
    offset: u64,
    /// Otherwise it is the end of a longer string. Linkers store "libx.so" as the end of "cannot load libx.so".
    is_whole: bool,
}

impl Elf<'_> {
    /// Whether it imports `dlopen`, or a function that wraps it.
    pub fn opens_libraries(&self) -> bool {
        // Searching the names is much cheaper than listing the imports, and rules out most files.
        let table = self.dynamic_strings();
        let names = self.source.read_up_to(table.start, (table.end - table.start).min(LARGEST_READ));
        names.is_ok_and(|names| OPENERS.is_match(&names))
            && self.imports().iter().any(|import| OPENERS.is_match(&import.name))
    }

    /// What `as_name` makes of the strings with a ".so" in them, but for those that the code only compares or prints.
    pub fn library_names(&self, sections: &[Section], as_name: impl Fn(&str) -> Option<String>) -> BTreeSet<String> {
        let mut candidates = Vec::new();
        for range in self.data_ranges(sections) {
            source::scan_with_offsets(self.source, range, b".so", |offset, before, rest| {
                candidates.extend(candidates_around(offset, before, rest, &as_name));
                (candidates.len() >= MOST_NAMES).then_some(())
            });
        }
        let uses = self.uses_of(candidates.iter().map(|candidate| candidate.offset));
        candidates.retain(|candidate| match uses.get(&candidate.offset) {
            Some(Use::Other) => true,
            Some(Use::AsText) => false,
            None => candidate.is_whole,
        });
        candidates.into_iter().map(|candidate| candidate.name).collect()
    }

    fn dynamic_strings(&self) -> Range<u64> {
        let start = self.table(DT_STRTAB).unwrap_or(0);
        start..start.saturating_add(self.tag(DT_STRSZ).unwrap_or(0))
    }

    /// The names in the dynamic string table are the loader's business, so it is left out.
    fn data_ranges(&self, sections: &[Section]) -> Vec<Range<u64>> {
        if sections.is_empty() {
            let table = self.dynamic_strings();
            let segments = self.segments_of(PT_LOAD).filter(|load| load.p_flags & PF_W == 0).take(8).map(file_range);
            return segments
                .flat_map(|it| [it.start..it.end.min(table.start), it.start.max(table.end)..it.end])
                .collect();
        }
        let data = sections.iter().filter(|section| section.is_data && !WITHOUT_NAMES.contains(&section.name.as_str()));
        let mut ranges: Vec<_> = data.map(|section| section.range.clone()).collect();
        // Sections of a damaged file can overlap, and no byte is to be searched twice.
        ranges.order_by(|range| range.start);
        let mut searched_to = 0;
        for range in &mut ranges {
            range.start = range.start.max(searched_to);
            searched_to = searched_to.max(range.end);
        }
        ranges
    }
}

/// The C string around the ".so" at `offset`, and each end of it that begins with "lib".
fn candidates_around(
    offset: u64,
    before: &[u8],
    rest: &[u8],
    as_name: impl Fn(&str) -> Option<String>,
) -> Vec<Candidate> {
    let Some(end) = memchr::memchr(0, rest) else { return Vec::new() };
    let lead = before.iter().rev().take_while(|byte| (b' '..=b'~').contains(byte)).count();
    let string = [&before[before.len() - lead..], &rest[..end]].concat();
    let ends = memchr::memmem::find_iter(&string[..lead], b"lib").filter(|start| *start > 0);
    let mut candidates = Vec::new();
    for start in [0].into_iter().chain(ends) {
        let Some(name) = as_name(&text::from_bytes(&string[start..])) else { continue };
        candidates.push(Candidate { name, offset: offset - (lead - start) as u64, is_whole: start == 0 });
    }
    candidates
}
