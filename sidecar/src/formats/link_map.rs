//! The loader's list of libraries in the memory of a 64-bit process, read as a debugger reads it (`<link.h>`).

use std::collections::HashSet;
use std::io;

use super::source::Source;
use crate::text::base_name;

const MOST_ENTRIES: usize = 1 << 16;
const MOST_NAMESPACES: i64 = 16;

// Members of `r_debug`, counted in words. `r_next` is there from version 2.
const R_MAP: u64 = 1;
const R_NEXT: u64 = 5;
// Members of `link_map`. The last two are glibc's own, and have not moved since 2.4.
const L_ADDR: u64 = 0;
const L_NAME: u64 = 1;
const L_LD: u64 = 2;
const L_NEXT: u64 = 3;
const L_REAL: u64 = 5;
const L_LIBNAME: u64 = 7;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LinkMapEntry {
    pub name: String,
    /// The name that it was first asked for by, which only glibc keeps.
    pub requested: Option<String>,
    /// What the loader added to the file's addresses.
    pub bias: u64,
    /// An address inside it.
    pub dynamic: u64,
    pub namespace: i64,
}

/// The entries of every namespace, in load order. `r_debug` is the address of the loader's structure of that name.
pub fn read(memory: &dyn Source, mut r_debug: u64) -> io::Result<Vec<LinkMapEntry>> {
    let (mut entries, mut visited) = (Vec::new(), HashSet::new());
    for namespace in 0..MOST_NAMESPACES {
        let mut link = word(memory, r_debug, R_MAP)?;
        while link != 0 {
            if !visited.insert(link) || entries.len() == MOST_ENTRIES {
                return Err(io::Error::other("the list has no end"));
            }
            let name = string(memory, link, L_NAME).unwrap_or_default();
            let requested = requested(memory, link).filter(|requested| base_name(requested) == base_name(&name));
            let (bias, dynamic) = (word(memory, link, L_ADDR)?, word(memory, link, L_LD)?);
            entries.push(LinkMapEntry { name, requested, bias, dynamic, namespace });
            link = word(memory, link, L_NEXT)?;
        }
        let version = word(memory, r_debug, 0)? as u32;
        r_debug = if version >= 2 { word(memory, r_debug, R_NEXT)? } else { 0 };
        if r_debug == 0 {
            break;
        }
    }
    Ok(entries)
}

/// Word `index` of the structure at `address`.
pub fn word(memory: &dyn Source, address: u64, index: u64) -> io::Result<u64> {
    let mut bytes = [0; 8];
    memory.read_into(address.saturating_add(8 * index), &mut bytes)?;
    Ok(u64::from_ne_bytes(bytes))
}

fn string(memory: &dyn Source, address: u64, index: u64) -> Option<String> {
    memory.c_string(word(memory, address, index).ok()?).ok()
}

fn requested(memory: &dyn Source, link: u64) -> Option<String> {
    let is_glibc = word(memory, link, L_REAL).ok()? == link;
    if !is_glibc {
        return None;
    }
    string(memory, word(memory, link, L_LIBNAME).ok()?, 0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// `r_debug` at 0, one entry at 48, its list of names at 112 and its path at 120.
    fn memory(next: u64) -> Vec<u8> {
        let words: [u64; 15] = [1, 48, 0, 0, 0, 0, 0x1000, 120, 0x3000, next, 0, 48, 0, 112, 125];
        words.iter().flat_map(|word| word.to_ne_bytes()).chain(*b"/lib/liba.so\0").collect()
    }

    #[test]
    fn an_entry_has_its_path_and_the_name_that_was_asked_for() {
        let (name, requested) = ("/lib/liba.so".to_owned(), Some("liba.so".to_owned()));
        let entry = LinkMapEntry { name, requested, bias: 0x1000, dynamic: 0x3000, namespace: 0 };
        assert_eq!(read(&memory(0), 0).unwrap(), [entry]);
    }

    #[test]
    fn a_loop_is_refused() {
        assert!(read(&memory(48), 0).is_err());
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn damaged_memory_yields_no_more_entries_than_bytes(bytes in crate::properties::damaged(memory(0))) {
            prop_assert!(read(&bytes, 0).unwrap_or_default().len() <= bytes.len());
        }
    }
}
