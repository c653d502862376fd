//! Parcels installed on top of one another, in memory, over a root file system or over nothing.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use super::manifest::inside_root;
use super::parcel::Item;
use crate::formats::archive::{Member, MemberKind};
use crate::formats::elf::{Defect, Linkage};
use crate::formats::source::Source;
use crate::fs::disk::Disk;
use crate::fs::node::{Node, NodeKind};
use crate::fs::root::Root;
use crate::fs::tree::Tree;
use crate::loader::Library;
use crate::snapshot::File;
use crate::text::{base_name, dir_name, join};

#[derive(Clone)]
pub enum What {
    File(Item),
    Dir,
    Link(String),
}

#[derive(Clone)]
pub struct Entry {
    pub what: What,
    pub owner: Owner,
}

#[derive(Clone, Copy)]
pub struct Owner {
    /// An index into the list of packages.
    pub package: Option<usize>,
    /// Otherwise it is only there for the audited files to find.
    pub is_audited: bool,
}

pub struct Overlay {
    /// By real path.
    entries: RwLock<BTreeMap<String, Entry>>,
    base: Option<Disk>,
}

impl Overlay {
    pub fn over(base: Option<&str>) -> Arc<Self> {
        let top = Entry { what: What::Dir, owner: Owner { package: None, is_audited: false } };
        Arc::new(Self { entries: RwLock::new([("/".to_owned(), top)].into()), base: base.map(Disk::new) })
    }

    /// Gives the paths that leave the root, which are not installed.
    pub fn install(self: &Arc<Self>, members: Vec<Member<Item>>, prefix: &str, owner: Owner) -> Vec<String> {
        let (mut escapes, mut last_dir) = (Vec::new(), (String::new(), String::new()));
        let place = |path: &str| Some(format!("{prefix}{}", inside_root(path).filter(|_| !path.starts_with('/'))?));
        for Member { path, kind } in members {
            let Some(placed) = place(&path) else {
                escapes.push(path);
                continue;
            };
            let what = match kind {
                MemberKind::File(item) => What::File(item),
                MemberKind::Link(target) => What::Link(target),
                MemberKind::Dir => {
                    self.make_dir(&placed, owner);
                    continue;
                }
                MemberKind::HardLink(target) => match place(&target) {
                    // Without its first name it dangles, as a link would.
                    Some(first) => self.entry_at(&first, owner).map_or(What::Link(first), |entry| entry.what),
                    None => {
                        escapes.push(target);
                        continue;
                    }
                },
            };
            if last_dir.0 != dir_name(&placed) {
                last_dir = (dir_name(&placed).to_owned(), self.make_dir(dir_name(&placed), owner));
            }
            if !base_name(&placed).is_empty() {
                self.insert(join(&last_dir.1, base_name(&placed)), Entry { what, owner });
            }
        }
        escapes
    }

    pub fn entries(&self) -> RwLockReadGuard<'_, BTreeMap<String, Entry>> {
        self.entries.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn entry_at(self: &Arc<Self>, path: &str, owner: Owner) -> Option<Entry> {
        let real_path = join(&self.make_dir(dir_name(path), owner), base_name(path));
        self.entries().get(&real_path).cloned()
    }

    /// Gives the folder's real path. A link to a folder stays, as `/lib` does where `/usr` is merged.
    fn make_dir(self: &Arc<Self>, dir: &str, owner: Owner) -> String {
        dir.split('/').filter(|part| !part.is_empty()).fold("/".to_owned(), |parent, part| {
            let path = join(&parent, part);
            let existing = match self.node(&path).map(|node| node.kind) {
                Ok(NodeKind::Dir) => return path,
                Ok(NodeKind::Link(_)) => Root::of(self.clone()).resolve(&path).ok(),
                _ => None,
            };
            existing.filter(|(_, node)| node.kind == NodeKind::Dir).map(|(real_path, _)| real_path).unwrap_or_else(
                || {
                    self.insert(path.clone(), Entry { what: What::Dir, owner });
                    path
                },
            )
        })
    }

    fn insert(&self, real_path: String, entry: Entry) {
        let mut entries = self.entries.write().unwrap_or_else(PoisonError::into_inner);
        if entry.owner.is_audited || !entries.contains_key(&real_path) {
            entries.insert(real_path, entry);
        }
    }

    /// The root file system below, if it has the folder `dir`. Where a package has made that folder, the root may
    /// have a link, which the kernel would follow out of it.
    fn base(&self, dir: &str) -> io::Result<&Disk> {
        let has_dir = |_: &&Disk| dir == "/" || !self.entries().contains_key(dir);
        self.base.as_ref().filter(has_dir).ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn item(&self, real_path: &str) -> Option<Item> {
        match &self.entries().get(real_path)?.what {
            What::File(item) => Some(item.clone()),
            _ => None,
        }
    }
}

impl Tree for Overlay {
    fn node(&self, real_path: &str) -> io::Result<Node> {
        let what = self.entries().get(real_path).map(|entry| entry.what.clone());
        let kind = match what {
            Some(What::File(item)) => return Ok(item.node),
            Some(What::Dir) => NodeKind::Dir,
            Some(What::Link(target)) => NodeKind::Link(target),
            None => return self.base(dir_name(real_path))?.node(real_path),
        };
        Ok(Node { kind, device: 0, inode: 0, size: 0, mode: 0o755, gid: 0 })
    }

    fn names(&self, real_path: &str) -> io::Result<Vec<String>> {
        let of_base = self.base(real_path).and_then(|base| base.names(real_path)).unwrap_or_default();
        let (entries, start) = (self.entries(), join(real_path, ""));
        let below = entries.range(start.clone()..).map_while(|(path, _)| path.strip_prefix(&start));
        let mut names: Vec<_> =
            below.filter(|rest| !rest.is_empty() && !rest.contains('/')).map(str::to_owned).collect();
        names.extend(of_base.into_iter().filter(|name| !entries.contains_key(&join(real_path, name))));
        Ok(names)
    }

    fn open(&self, real_path: &str) -> io::Result<Box<dyn Source + '_>> {
        match self.item(real_path) {
            Some(item) => Ok(item.open()?),
            None => self.base(dir_name(real_path))?.open(real_path),
        }
    }

    fn library(&self, real_path: &str, node: &Node) -> io::Result<Library> {
        let Some(item) = self.item(real_path) else { return self.base(dir_name(real_path))?.library(real_path, node) };
        let real_path = real_path.to_owned();
        Ok(match item.survey.as_ref().map(|survey| &survey.library) {
            Some(Library { file, linkage, defect }) => {
                Library { file: File { real_path, ..file.clone() }, linkage: linkage.clone(), defect: *defect }
            }
            None => Library {
                file: File { real_path, device: node.device, inode: node.inode, ..File::default() },
                linkage: Linkage::default(),
                defect: Some(if node.size == 0 { Defect::Empty } else { Defect::NotElf }),
            },
        })
    }
}
