//! The libraries in a running process, each read from the very file that is mapped.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use crate::formats::elf::{Arch, Elf};
use crate::formats::link_map::{self, LinkMapEntry};
use crate::formats::maps::{MappedFile, Region};
use crate::formats::source::Source;
use crate::fs::disk::DiskFile;
use crate::fs::identify;
use crate::fs::root::Root;
use crate::fs::{Node, NodeKind};
use crate::gather::system::procfs::{Memory, Running};
use crate::loader::{Files, Library};
use crate::sorting::Sort;
use crate::text;

pub struct AddressSpace<'a> {
    pub process: &'a Running,
    pub root: &'a Root,
    pub regions: Vec<Region>,
    pub memory: io::Result<Memory>,
}

impl AddressSpace<'_> {
    pub fn region_at(&self, address: u64) -> Option<&Region> {
        let region = self.regions.get(self.regions.partition_point(|region| region.addresses.end <= address));
        region.filter(|region| region.addresses.contains(&address))
    }

    /// The loader is the program itself when it was run as a command.
    pub fn loader(&self) -> Option<&Region> {
        self.region_at(self.process.auxiliary(libc::AT_BASE).or(self.process.auxiliary(libc::AT_PHDR))?)
    }

    /// The link map, or why it cannot be had.
    pub fn link_map(&self) -> Result<Vec<LinkMapEntry>, String> {
        let memory = self.memory.as_ref().map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => {
                "its memory is hidden; run gpuwhy as root, or set kernel.yama.ptrace_scope=0".to_owned()
            }
            _ => format!("its memory cannot be read: {error}"),
        })?;
        let is_native = |loader: &&Region| self.library(loader).is_some_and(|it| it.linkage.arch == Arch::NATIVE);
        let loader = self.loader().filter(is_native).ok_or("its loader is of another architecture, or unreadable")?;
        let symbol = |name| self.mapped(memory, loader).load_address().checked_add(self.address_of(loader, name)?);
        let of_musl = || link_map::word(memory, symbol("_dl_debug_addr")?, 0).ok();
        let r_debug = symbol("_r_debug").or_else(of_musl).ok_or("it has no dynamic loader")?;
        // A library that is closed meanwhile can break one walk.
        match link_map::read(memory, r_debug).or_else(|_| link_map::read(memory, r_debug)) {
            Ok(entries) if entries.is_empty() => Err("its loader has not run yet".to_owned()),
            entries => entries.map_err(|error| format!("its loader's list cannot be followed: {error}")),
        }
    }

    /// What stands in for the link map: the program, then each file with code. Later ones tend to lie lower.
    pub fn files_with_code(&self) -> Vec<LinkMapEntry> {
        let mut seen = HashSet::new();
        let mut entries = Vec::new();
        for region in self.regions.iter().rev() {
            if region.executable && seen.insert(region.file()) {
                entries.push(LinkMapEntry {
                    name: region.path.clone(),
                    dynamic: region.addresses.start,
                    ..LinkMapEntry::default()
                });
            }
        }
        let exe = self.process.place("exe");
        entries.order_by(|entry| entry.name != exe);
        entries
    }

    pub fn library(&self, region: &Region) -> Option<Arc<Library>> {
        let library = self.on_disk(region).or_else(|| self.in_process(region))?;
        library.defect.is_none().then_some(library)
    }

    /// The value that a library's 32-bit variable has now.
    pub fn variable(&self, entry: &LinkMapEntry, name: &str) -> Option<u32> {
        let address = entry.bias.checked_add(self.address_of(self.region_at(entry.dynamic)?, name)?)?;
        let mut bytes = [0; 4];
        self.memory.as_ref().ok()?.read_into(address, &mut bytes).ok().map(|()| u32::from_ne_bytes(bytes))
    }

    fn address_of(&self, region: &Region, name: &str) -> Option<u64> {
        Elf::parse(&*self.contents(region)?).ok()?.address_of(name)
    }

    /// Devices are not compared: on btrfs and overlayfs, `stat` gives another than the maps do.
    fn on_disk(&self, region: &Region) -> Option<Arc<Library>> {
        self.root.library(&region.path).ok().filter(|library| !region.deleted && library.file.inode == region.inode)
    }

    fn in_process(&self, region: &Region) -> Option<Arc<Library>> {
        let contents = self.contents(region)?;
        let (device, inode) = region.file();
        let node = Node { kind: NodeKind::File, device, inode, size: contents.size(), mode: 0, gid: 0 };
        Some(Arc::new(identify::library(&region.path, &node, &*contents)))
    }

    fn contents<'a>(&'a self, region: &Region) -> Option<Box<dyn Source + 'a>> {
        if let Some(library) = self.on_disk(region) {
            return self.root.contents(&library);
        }
        // Only root may open these.
        let link = self.process.path(&format!("map_files/{:x}-{:x}", region.addresses.start, region.addresses.end));
        if let Ok(file) = DiskFile::open(&text::to_path(&link)) {
            return Some(Box::new(file));
        }
        Some(Box::new(self.mapped(self.memory.as_ref().ok()?, region)))
    }

    fn mapped<'a>(&'a self, memory: &'a Memory, region: &Region) -> MappedFile<'a> {
        MappedFile { memory, regions: self.regions.iter().filter(|other| other.file() == region.file()).collect() }
    }
}
