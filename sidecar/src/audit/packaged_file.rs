//! One regular file of an input: what was learnt from it, and what of its bytes can still be had.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::opened_names::Language;
use super::paths;
use super::scan::{self, CodeKind, MuslFit, Scan};
use crate::formats::archive;
use crate::formats::compression::{Codec, SNIFF};
use crate::formats::elf::{Elf, LoaderTables};
use crate::formats::source::Source;
use crate::fs::disk::{self, DiskFile};
use crate::fs::{Node, NodeKind};
use crate::text;

const LARGEST_IN_MEMORY: u64 = 48 << 20;
const LARGEST_SCRIPT: u64 = 16 << 20;
/// Of the files in archives, for one audit.
const MOST_METADATA: u64 = 256 << 20;
const MOST_LOADER_TABLES: u64 = 128 << 20;

#[derive(Clone)]
pub struct PackagedFile {
    pub node: Node,
    pub nature: Nature,
    bytes: Bytes,
}

#[derive(Clone)]
pub enum Nature {
    Code(Arc<Scan>),
    Package,
    Tarball,
    Other,
}

#[derive(Clone)]
enum Bytes {
    OnDisk(PathBuf),
    Kept(Arc<[u8]>),
    LoaderTables(Arc<LoaderTables>),
    Gone,
}

/// How much has been kept of the files that went by in archives.
#[derive(Default)]
pub struct Memory {
    metadata: AtomicU64,
    loader_tables: AtomicU64,
}

impl Memory {
    pub fn admits_metadata(&self, size: u64) -> bool {
        size <= MOST_METADATA && self.metadata.fetch_add(size, Ordering::Relaxed) + size <= MOST_METADATA
    }

    fn admits(&self, tables: &LoaderTables) -> bool {
        self.loader_tables.fetch_add(tables.size_in_memory(), Ordering::Relaxed) < MOST_LOADER_TABLES
    }
}

impl PackagedFile {
    pub fn on_disk(path: &Path) -> io::Result<Self> {
        let (file, metadata) = disk::open_with_metadata(path)?;
        let (file, node) = (DiskFile::new(file, metadata.len()), disk::node(&metadata, None));
        let name = text::from_os(path);
        let start = file.read_up_to(0, SNIFF)?;
        let nature = if scan::is_binary(&start) {
            Nature::Code(Arc::new(Scan::of_file(&name, &node, &file)))
        } else if let Some(language) = Language::of(&name, &start) {
            Nature::of(Scan::of_script(&name, &node, &file.read_up_to(0, LARGEST_SCRIPT)?, language))
        } else {
            Nature::of_data(&name, &node, &start)
        };
        Ok(Self { node, nature, bytes: Bytes::OnDisk(path.to_owned()) })
    }

    /// A member of an archive.
    pub fn passing(path: &str, size: u64, data: &mut dyn Read, memory: &Memory) -> io::Result<Self> {
        if paths::is_metadata(path) && memory.admits_metadata(size) {
            return Ok(Self::kept(read_up_to(data, size)?));
        }
        let start = read_up_to(data, SNIFF)?;
        let mut whole = start.as_slice().chain(data);
        let mut file = Self::gone(size, Nature::Other);
        if scan::is_binary(&start) {
            file.scan_binary(path, &*copy_of(&mut whole, size)?, memory);
        } else if let Some(language) = Language::of(path, &start) {
            let text = read_up_to(&mut whole, LARGEST_SCRIPT)?;
            file.nature = Nature::of(Scan::of_script(path, &file.node, &text, language));
        } else {
            file.nature = Nature::of_data(path, &file.node, &start);
        }
        Ok(file)
    }

    /// The file cannot be opened again, so what a loader would read of it is kept.
    fn scan_binary(&mut self, path: &str, contents: &dyn Source, memory: &Memory) {
        let mut scan = Scan::of_file(path, &self.node, contents);
        if scan.kind == CodeKind::Host
            && let Ok(elf) = Elf::parse(contents)
        {
            scan.musl_fit = Some(MuslFit::of(&elf, &scan.library.linkage));
            if let Some(tables) = elf.loader_tables().filter(|tables| memory.admits(tables)) {
                self.bytes = Bytes::LoaderTables(Arc::new(tables));
            }
        }
        self.nature = Nature::Code(Arc::new(scan));
    }

    pub fn kept(bytes: Vec<u8>) -> Self {
        let file = Self::gone(bytes.len() as u64, Nature::Other);
        Self { bytes: Bytes::Kept(bytes.into()), ..file }
    }

    /// A file that is on no disk. It gets an inode of its own, on a device that does not exist.
    pub fn gone(size: u64, nature: Nature) -> Self {
        static INODES: AtomicU64 = AtomicU64::new(1);
        let inode = INODES.fetch_add(1, Ordering::Relaxed);
        let node = Node { kind: NodeKind::File, device: 0, inode, size, mode: 0o644, gid: 0 };
        Self { node, nature, bytes: Bytes::Gone }
    }

    pub fn scan(&self) -> Option<&Arc<Scan>> {
        match &self.nature {
            Nature::Code(scan) => Some(scan),
            _ => None,
        }
    }

    pub fn open(&self) -> io::Result<Box<dyn Source>> {
        match &self.bytes {
            Bytes::OnDisk(path) => Ok(Box::new(DiskFile::open(path)?)),
            Bytes::Kept(bytes) => Ok(Box::new(bytes.to_vec())),
            Bytes::LoaderTables(tables) => Ok(Box::new(tables.expand()?)),
            Bytes::Gone => Err(io::Error::other("it was in an archive, and was not kept")),
        }
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        self.open()?.read(0, self.node.size)
    }
}

impl Nature {
    fn of(scan: Option<Scan>) -> Self {
        scan.map_or(Self::Other, |scan| Self::Code(Arc::new(scan)))
    }

    /// For a file that is neither a binary nor a script.
    pub fn of_data(path: &str, node: &Node, start: &[u8]) -> Self {
        let is_packed = Codec::of(start).is_some() || archive::is_stream(start);
        if archive::is_package(start) || paths::is_named_as_package(path) {
            Self::Package
        } else if paths::is_named_as_archive(path) || (is_packed && paths::could_be_tarball(path)) {
            Self::Tarball
        } else {
            Self::of(Scan::of_kpack(path, node))
        }
    }
}

/// Random access to an archive's member, so that it is read as a file on disk is.
fn copy_of(data: &mut dyn Read, size: u64) -> io::Result<Box<dyn Source>> {
    if size > LARGEST_IN_MEMORY {
        let (file, copied) = disk::spool(data.take(size))?;
        return Ok(Box::new(DiskFile::new(file, copied)));
    }
    let mut bytes = vec![0; size as usize];
    data.read_exact(&mut bytes)?;
    Ok(Box::new(bytes))
}

pub fn read_up_to(data: &mut dyn Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(SNIFF) as usize);
    data.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub type Member = archive::Member<PackagedFile>;
