//! A root file system. Every link is resolved inside it, so that no path leads out.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::disk::{self, Disk};
use super::memo::Memo;
use super::node::{Node, NodeKind};
use super::tree::Tree;
use crate::formats::elf::Arch;
use crate::formats::source::Source;
use crate::loader::{Files, Library, Miss, System};
use crate::snapshot::Fact;
use crate::text::{self, base_name, dir_name, join};

/// The kernel's own limit.
const MOST_LINKS: usize = 40;
const DEEPEST_PATH: usize = 256;
const LARGEST_SMALL_FILE: u64 = 64 << 20;

/// It remembers what it has read, so it shows one moment: make a new one to see changes.
pub struct Root {
    tree: Arc<dyn Tree>,
    is_this_machine: bool,
    dirs: Memo<String, Result<String, Miss>>,
    by_path: Memo<String, Result<Arc<Library>, Miss>>,
    by_real_path: Memo<String, Result<Arc<Library>, Miss>>,
    library_names: Memo<String, Arc<[String]>>,
    pub loaders: Loaders,
}

/// What a root remembers about its loaders.
#[derive(Default)]
pub struct Loaders {
    pub systems: Memo<(String, Arch), Arc<System>>,
    pub install_dirs: OnceLock<Vec<String>>,
}

impl Root {
    pub fn this_machine() -> Self {
        Self::at("/")
    }

    pub fn at(dir: &str) -> Self {
        Self { is_this_machine: dir == "/", ..Self::of(Arc::new(Disk::new(dir))) }
    }

    pub fn of(tree: Arc<dyn Tree>) -> Self {
        let (dirs, by_path, by_real_path, library_names, loaders) = Default::default();
        Self { tree, is_this_machine: false, dirs, by_path, by_real_path, library_names, loaders }
    }

    pub fn afresh(&self) -> Self {
        Self { is_this_machine: self.is_this_machine, ..Self::of(Arc::clone(&self.tree)) }
    }

    pub fn is_this_machine(&self) -> bool {
        self.is_this_machine
    }

    /// The real path of `path`, and what is there.
    pub fn resolve(&self, path: &str) -> Result<(String, Node), Miss> {
        self.follow(path, &mut 0, 0)
    }

    pub fn exists(&self, path: &str) -> bool {
        self.resolve(path).is_ok()
    }

    /// Where `path` points, if it is a link.
    pub fn link_target(&self, path: &str) -> Option<String> {
        let dir = self.real_dir(dir_name(path), &mut 0, 0).ok()?;
        match self.tree.node(&join(&dir, base_name(path))).ok()?.kind {
            NodeKind::Link(target) => Some(target),
            _ => None,
        }
    }

    pub fn on_this_machine(&self, path: &str) -> Option<PathBuf> {
        self.tree.on_this_machine(&self.resolve(path).ok()?.0)
    }

    /// A small regular file, whole.
    pub fn bytes(&self, path: &str) -> Fact<Vec<u8>> {
        let (real_path, node) = match self.resolve(path) {
            Ok(found) => found,
            Err(Miss::Absent | Miss::Dangling(_)) => return Fact::Absent,
            Err(Miss::Loop) => return Fact::Unreadable(format!("{path} is a loop of links")),
            Err(_) => return Fact::Unreadable(format!("{path} cannot be read: permission denied")),
        };
        let read = || match self.tree.on_this_machine(&real_path) {
            _ if node.kind != NodeKind::File => Err(io::Error::other("it is not a regular file")),
            _ if node.size > LARGEST_SMALL_FILE => Err(io::ErrorKind::FileTooLarge.into()),
            // Files in /proc and /sys do not know their size.
            Some(path) => {
                let mut bytes = Vec::with_capacity(node.size as usize);
                disk::open_regular(&path)?.0.take(LARGEST_SMALL_FILE).read_to_end(&mut bytes).map(|_| bytes)
            }
            None => self.tree.open(&real_path)?.read(0, node.size),
        };
        read().map_or_else(|error| Fact::Unreadable(format!("{path} cannot be read: {error}")), Fact::Known)
    }

    pub fn text(&self, path: &str) -> Fact<String> {
        self.bytes(path).map(|bytes| text::from_bytes(&bytes))
    }

    /// The text of a file, or nothing where it makes no difference why there is none.
    pub fn text_or_empty(&self, path: &str) -> String {
        self.text(path).known().cloned().unwrap_or_default()
    }

    /// The paths that exist and match a shell pattern, sorted.
    pub fn glob(&self, pattern: &str) -> Vec<String> {
        let mut paths = vec!["/".to_owned()];
        for part in pattern.split('/').filter(|part| !part.is_empty()) {
            let matcher = glob::Pattern::new(part).ok().filter(|_| part.contains(['*', '?', '[']));
            let below = |dir: &String| match &matcher {
                Some(matcher) => {
                    self.names_in(dir).iter().filter(|it| matcher.matches(it)).map(|it| join(dir, it)).collect()
                }
                None => vec![join(dir, part)],
            };
            paths = paths.iter().flat_map(below).collect();
        }
        paths.retain(|path| self.exists(path));
        paths
    }

    fn follow(&self, path: &str, links: &mut usize, depth: usize) -> Result<(String, Node), Miss> {
        let (dir, name) = path.rsplit_once('/').unwrap_or(("", path));
        let dir = self.real_dir(dir, links, depth + 1)?;
        let real_path = match name {
            "" | "." => dir.clone(),
            ".." => dir_name(&dir).to_owned(),
            _ => join(&dir, name),
        };
        let node = self.tree.node(&real_path).map_err(miss)?;
        let NodeKind::Link(target) = &node.kind else { return Ok((real_path, node)) };
        *links += 1;
        match self.follow(&join(&dir, target), links, depth + 1) {
            Err(Miss::Absent) => Err(Miss::Dangling(target.clone())),
            followed => followed,
        }
    }

    fn real_dir(&self, dir: &str, links: &mut usize, depth: usize) -> Result<String, Miss> {
        if *links > MOST_LINKS || depth > DEEPEST_PATH {
            return Err(Miss::Loop);
        }
        if dir.is_empty() {
            return Ok("/".to_owned());
        }
        self.dirs.get(dir, || match self.follow(dir, links, depth) {
            Ok((real_path, node)) if node.kind == NodeKind::Dir => Ok(real_path),
            Err(Miss::Denied) => Err(Miss::Denied),
            _ => Err(Miss::Absent),
        })
    }
}

fn miss(error: io::Error) -> Miss {
    if error.kind() == io::ErrorKind::PermissionDenied { Miss::Denied } else { Miss::Absent }
}

impl Files for Root {
    fn library(&self, path: &str) -> Result<Arc<Library>, Miss> {
        self.by_path.get(path, || {
            let (real_path, node) = self.resolve(path)?;
            if node.kind != NodeKind::File {
                return Err(Miss::NotAFile);
            }
            self.by_real_path.get(&real_path, || self.tree.library(&real_path, &node).map(Arc::new).map_err(miss))
        })
    }

    fn contents(&self, library: &Library) -> Option<Box<dyn Source + '_>> {
        let current = self.library(&library.file.real_path).ok().filter(|it| it.file.is_same(&library.file))?;
        self.tree.open(&current.file.real_path).ok()
    }

    fn is_dir(&self, path: &str) -> bool {
        self.real_dir(path, &mut 0, 0).is_ok()
    }

    fn names_in(&self, dir: &str) -> Vec<String> {
        let mut names =
            self.real_dir(dir, &mut 0, 0).ok().and_then(|dir| self.tree.names(&dir).ok()).unwrap_or_default();
        names.sort();
        names
    }

    fn library_names_in(&self, dir: &str) -> Arc<[String]> {
        let Ok(dir) = self.real_dir(dir, &mut 0, 0) else { return Arc::default() };
        self.library_names.get(&dir, || self.names_in(&dir).into_iter().filter(|name| name.contains(".so")).collect())
    }
}
