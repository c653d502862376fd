//! glibc's `ld.so.cache`, in the old format, the new one, and the new one appended to the old.

use scroll::{LE, Pread};

use super::source::until_zero;

const OLD_MAGIC: &[u8] = b"ld.so-1.7.0";
const NEW_MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const OLD_HEADER: usize = 16;
const OLD_ENTRY: usize = 12;
const NEW_HEADER: usize = 48;
const NEW_ENTRY: usize = 24;
const LONGEST_PATH: usize = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheEntry {
    pub name: String,
    pub path: String,
    /// Set for a file in a directory that only some processors use.
    pub for_some_processors: bool,
}

/// The entries in the order that the loader tries them, or `None` for a file that it would ignore.
pub fn parse(bytes: &[u8]) -> Option<Vec<CacheEntry>> {
    if !bytes.starts_with(OLD_MAGIC) {
        return parse_new(bytes);
    }
    let count = bytes.pread_with::<u32>(12, LE).ok()? as usize;
    let end = OLD_HEADER + count * OLD_ENTRY;
    let (table, strings) = (bytes.get(OLD_HEADER..end)?, bytes.get(end..)?);
    bytes.get(end.next_multiple_of(8)..).and_then(parse_new).or_else(|| Some(entries(table, OLD_ENTRY, strings)))
}

fn parse_new(bytes: &[u8]) -> Option<Vec<CacheEntry>> {
    let count = bytes.strip_prefix(NEW_MAGIC)?.pread_with::<u32>(0, LE).ok()? as usize;
    Some(entries(bytes.get(NEW_HEADER..NEW_HEADER + count * NEW_ENTRY)?, NEW_ENTRY, bytes))
}

fn entries(table: &[u8], entry_size: usize, strings: &[u8]) -> Vec<CacheEntry> {
    let entry = |entry: &[u8]| {
        let string = |at| {
            let rest = strings.get(entry.pread_with::<u32>(at, LE).ok()? as usize..)?;
            Some(until_zero(&rest[..rest.len().min(LONGEST_PATH)]))
        };
        let for_some_processors = entry.pread_with::<u64>(16, LE).is_ok_and(|hwcaps| hwcaps != 0);
        Some(CacheEntry { name: string(4)?, path: string(8)?, for_some_processors })
    };
    table.chunks_exact(entry_size).filter_map(entry).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sample() -> Vec<u8> {
        let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        [NEW_MAGIC, &words(&[1, 0, 0, 0, 0, 0, 0]), &words(&[0x303, 77, 72, 0, 0, 0]), b"/lib/liba.so.1\0"].concat()
    }

    #[test]
    fn an_entry_has_a_name_and_a_path() {
        let expected =
            CacheEntry { name: "liba.so.1".into(), path: "/lib/liba.so.1".into(), for_some_processors: false };
        assert_eq!(parse(&sample()), Some(vec![expected]));
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn a_damaged_cache_has_no_more_entries_than_fit(bytes in crate::properties::damaged(sample())) {
            prop_assert!(parse(&bytes).unwrap_or_default().len() <= bytes.len() / OLD_ENTRY);
        }
    }
}
