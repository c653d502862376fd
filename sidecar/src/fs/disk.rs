//! A directory of this machine as a [`Tree`].

use std::cell::RefCell;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;

use super::{Node, NodeKind, Tree};
use crate::formats::archive;
use crate::formats::source::Source;
use crate::text;

const SPOOL_CHUNK: u64 = 256 << 10;
const BLOCK: u64 = 4096;
/// Up to this size a file is one block: copying it costs less than a few more calls.
const SMALL_FILE: u64 = 32 << 10;
/// Enough for the C library's symbol tables, which are searched for every other library's imports.
const CACHED_BLOCKS: usize = 64;

pub struct Disk {
    /// Without a trailing slash, so empty for `/`.
    prefix: String,
}

impl Disk {
    pub fn new(dir: &str) -> Self {
        Self { prefix: dir.trim_end_matches('/').to_owned() }
    }

    fn path(&self, real_path: &str) -> PathBuf {
        text::to_path(&format!("{}{real_path}", self.prefix))
    }
}

impl Tree for Disk {
    fn node(&self, real_path: &str) -> io::Result<Node> {
        let path = self.path(real_path);
        let metadata = fs::symlink_metadata(&path)?;
        let link = metadata.is_symlink().then(|| fs::read_link(&path)).transpose()?;
        Ok(node(&metadata, link))
    }

    fn names(&self, real_path: &str) -> io::Result<Vec<String>> {
        fs::read_dir(self.path(real_path))?.map(|entry| Ok(text::from_os(entry?.file_name()))).collect()
    }

    fn open(&self, real_path: &str) -> io::Result<Box<dyn Source + '_>> {
        Ok(Box::new(DiskFile::open(&self.path(real_path))?))
    }

    fn on_this_machine(&self, real_path: &str) -> Option<PathBuf> {
        Some(self.path(real_path))
    }
}

pub fn node(metadata: &fs::Metadata, link: Option<PathBuf>) -> Node {
    let kind = match link {
        Some(target) => NodeKind::Link(text::from_os(target)),
        None if metadata.is_file() => NodeKind::File,
        None if metadata.is_dir() => NodeKind::Dir,
        None if metadata.file_type().is_char_device() => NodeKind::Device,
        None => NodeKind::Other,
    };
    Node {
        kind,
        device: metadata.dev(),
        inode: metadata.ino(),
        size: metadata.size(),
        mode: metadata.mode() & 0o7777,
        gid: metadata.gid(),
    }
}

/// Opens a regular file. A FIFO or a device is refused without waiting on it.
pub fn open_regular(path: &std::path::Path) -> io::Result<(fs::File, u64)> {
    open_with_metadata(path).map(|(file, metadata)| (file, metadata.len()))
}

pub fn open_with_metadata(path: &std::path::Path) -> io::Result<(fs::File, fs::Metadata)> {
    let file = fs::OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file, metadata)) } else { Err(io::Error::other("it is not a regular file")) }
}

/// Copies a stream into a temporary file that has no name, and gives its size. Runs of zeros take no room on the disk.
pub fn spool(mut stream: impl Read) -> io::Result<(fs::File, u64)> {
    let failed = |error| io::Error::other(archive::Error::NoTemporaryFile(error));
    let file = tempfile::tempfile().map_err(failed)?;
    let mut size = 0;
    let mut chunk = Vec::with_capacity(SPOOL_CHUNK as usize);
    while stream.by_ref().take(SPOOL_CHUNK).read_to_end(&mut chunk)? > 0 {
        if chunk.iter().any(|byte| *byte != 0) {
            file.write_all_at(&chunk, size).map_err(failed)?;
        }
        size += chunk.len() as u64;
        chunk.clear();
    }
    file.set_len(size).map_err(failed)?;
    Ok((file, size))
}

/// A file with a few blocks cached, because ELF tables are read a word at a time.
pub struct DiskFile {
    file: fs::File,
    size: u64,
    blocks: RefCell<[(u64, Vec<u8>); CACHED_BLOCKS]>,
}

impl DiskFile {
    pub fn open(path: &std::path::Path) -> io::Result<Self> {
        let (file, size) = open_regular(path)?;
        Ok(Self::new(file, size))
    }

    pub fn new(file: fs::File, size: u64) -> Self {
        Self { file, size, blocks: RefCell::new([const { (0, Vec::new()) }; CACHED_BLOCKS]) }
    }
}

impl Source for DiskFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_into(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let block_size = if self.size <= SMALL_FILE { SMALL_FILE } else { BLOCK };
        let number = offset / block_size;
        let inside = (offset % block_size) as usize;
        if inside + buffer.len() > block_size as usize || offset >= self.size {
            return self.file.read_exact_at(buffer, offset);
        }
        let (cached, block) = &mut self.blocks.borrow_mut()[number as usize % CACHED_BLOCKS];
        if block.is_empty() || *cached != number {
            block.resize(block_size.min(self.size - number * block_size) as usize, 0);
            *cached = number;
            self.file.read_exact_at(block, number * block_size).inspect_err(|_| block.clear())?;
        }
        block.read_into(inside as u64, buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::embedded::SHIM;
    use crate::formats::elf::{Defect, Elf};

    #[test]
    fn a_file_that_shrinks_after_it_is_opened_is_cut_short() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, SHIM).unwrap();
        let (before, after) = (DiskFile::open(file.path()).unwrap(), DiskFile::open(file.path()).unwrap());
        let elf = Elf::parse(&before).unwrap();
        file.as_file().set_len(10).unwrap();
        assert!(!elf.holds("GPUWHY_DIR"));
        assert_eq!(Elf::parse(&after).err(), Some(Defect::Truncated));
    }
}
