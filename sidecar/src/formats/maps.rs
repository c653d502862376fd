//! `/proc/PID/maps`, and a file as a process has it in memory.

use std::io;
use std::ops::Range;

use super::source::Source;

const DELETED_MARK: &str = " (deleted)";

/// Addresses that a file is mapped at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub addresses: Range<u64>,
    pub readable: bool,
    pub executable: bool,
    pub offset: u64,
    pub device: u64,
    pub inode: u64,
    pub path: String,
    pub deleted: bool,
}

/// The regions that have a file behind them.
pub fn parse(text: &str) -> Vec<Region> {
    text.split('\n').filter_map(region).collect()
}

fn region(line: &str) -> Option<Region> {
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let [range, access, offset, device, inode, path] = line.splitn(6, ' ').collect::<Vec<_>>().try_into().ok()?;
    let ((start, end), (major, minor)) = (range.split_once('-')?, device.split_once(':')?);
    // The kernel escapes nothing but a newline.
    let path = path.trim_start_matches(' ').replace("\\012", "\n");
    let region = Region {
        addresses: hex(start)?..hex(end)?,
        readable: access.contains('r'),
        executable: access.contains('x'),
        offset: hex(offset)?,
        device: nix::sys::stat::makedev(hex(major)?, hex(minor)?),
        inode: inode.parse().ok()?,
        deleted: path.ends_with(DELETED_MARK),
        path: without_deleted_mark(&path).to_owned(),
    };
    (region.path.starts_with('/') && !region.addresses.is_empty()).then_some(region)
}

pub fn without_deleted_mark(path: &str) -> &str {
    path.strip_suffix(DELETED_MARK).unwrap_or(path)
}

impl Region {
    pub fn file(&self) -> (u64, u64) {
        (self.device, self.inode)
    }

    fn offsets(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.addresses.end - self.addresses.start)
    }
}

/// The mapped parts of a file, which are all that a loader reads of it.
pub struct MappedFile<'a> {
    pub memory: &'a dyn Source,
    /// In the order of their addresses.
    pub regions: Vec<&'a Region>,
}

impl Source for MappedFile<'_> {
    fn size(&self) -> u64 {
        self.regions.iter().map(|region| region.offsets().end).max().unwrap_or(0)
    }

    fn read_into(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        while !buffer.is_empty() {
            let region = self.regions.iter().find(|region| region.readable && region.offsets().contains(&offset));
            let region = region.ok_or(io::ErrorKind::UnexpectedEof)?;
            let length = (region.offsets().end - offset).min(buffer.len() as u64);
            let (piece, rest) = buffer.split_at_mut(length as usize);
            self.memory.read_into(region.addresses.start + (offset - region.offset), piece)?;
            (offset, buffer) = (offset + length, rest);
        }
        Ok(())
    }

    fn load_address(&self) -> u64 {
        self.regions.first().map_or(0, |region| region.addresses.start)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SAMPLE: &str = "\
0010-0014 r--p 00000000 fe:00 77                         /opt/my app/libcuda.so.1 (deleted)
0020-0024 r-xp 00000004 fe:00 77                         /opt/my app/libcuda.so.1 (deleted)
0030-0040 rw-p 00000000 00:00 0 
0040-0050 r-xp 00000000 00:00 0                          [vdso]
";

    #[test]
    fn a_file_is_read_across_its_regions() {
        let (regions, memory) = (parse(SAMPLE), (0..0x50).collect::<Vec<u8>>());
        let file = MappedFile { memory: &memory, regions: regions.iter().collect() };
        assert_eq!((regions.len(), regions[0].device, file.size()), (2, 0xFE00, 8));
        assert_eq!(file.read(2, 4).unwrap(), [0x12, 0x13, 0x20, 0x21]);
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn any_path_is_read_back(path in "/[a-z (\n\r)é]{0,20}", deleted: bool, inode: u64) {
            let mark = if deleted { DELETED_MARK } else { "" };
            let regions = parse(&format!("1000-2000 r-xp 0 103:02 {inode}   {}{mark}\n", path.replace('\n', "\\012")));
            let read: Vec<_> = regions.into_iter().map(|it| (it.path, it.deleted, it.inode)).collect();
            prop_assert_eq!(read, [(path, deleted, inode)]);
        }

        #[test]
        fn damaged_maps_yield_only_bytes_of_the_memory(bytes in crate::properties::damaged(SAMPLE.into())) {
            let (regions, memory) = (parse(&crate::text::from_bytes(&bytes)), vec![7; 0x50]);
            let file = MappedFile { memory: &memory, regions: regions.iter().collect() };
            prop_assert!(file.read_up_to(0, 64).unwrap_or_default().iter().all(|byte| *byte == 7));
        }
    }
}
