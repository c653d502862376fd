//! A root file system. Every link is resolved inside it, so that no path leads out.

mod ownership;

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub use self::ownership::Trusted;
use super::disk::{self, Disk};
use super::memo::Memo;
use super::{MOST_LINKS, Node, NodeKind, Tree};
use crate::formats::elf::Arch;
use crate::formats::elf::Elf;
use crate::formats::source::Source;
use crate::loader::{Files, Library, Miss, System};
use crate::snapshot::Fact;
use crate::text::{self, base_name, dir_name, join};

const DEEPEST_PATH: usize = 256;
const LARGEST_SMALL_FILE: u64 = 64 << 20;

/// It remembers what it has read, and its clones share that. So it shows one moment: use `afresh` to see changes.
#[derive(Clone)]
pub struct Root {
    tree: Arc<dyn Tree>,
    is_this_machine: bool,
    known: Arc<Known>,
    pub loaders: Arc<Loaders>,
}

/// What a root remembers about its files.
#[derive(Default)]
struct Known {
    real_dirs: Memo<String, Result<String, Miss>>,
    by_path: Memo<String, Result<Arc<Library>, Miss>>,
    by_real_path: Memo<String, Result<Arc<Library>, Miss>>,
    library_names: Memo<String, Arc<[String]>>,
    has_address_sanitizer: Memo<String, bool>,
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
        Self { tree, is_this_machine: false, known: Arc::default(), loaders: Arc::default() }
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

    /// `None` for a file that cannot be read, or is no ELF file.
    pub fn with_elf<T>(&self, library: &Library, read: impl FnOnce(&Elf) -> T) -> Option<T> {
        Some(read(&Elf::parse(&*self.contents(library)?).ok()?))
    }

    pub fn with_elf_at<T>(&self, path: &str, read: impl FnOnce(&Elf) -> T) -> Option<T> {
        self.with_elf(&*self.library(path).ok()?, read)
    }

    /// Whether the file holds the sanitizer's runtime. Every worker that fails asks this of the same files.
    pub fn has_address_sanitizer(&self, path: &str) -> bool {
        let read = || self.with_elf_at(path, |elf| elf.exports("__asan_init")).unwrap_or(false);
        self.known.has_address_sanitizer.get(path, read)
    }

    /// A small regular file, whole.
    pub fn bytes(&self, path: &str) -> Fact<Vec<u8>> {
        let (real_path, node) = match self.resolve(path) {
            Ok(found) => found,
            Err(Miss::Absent | Miss::Dangling(_)) => return Fact::Absent,
            Err(Miss::Loop) => return Fact::Unreadable(format!("{path} is a loop of links")),
            Err(_) => return Fact::Unreadable(format!("{path} cannot be read: permission denied")),
        };
        match self.read_small(&real_path, &node) {
            Ok(bytes) => Fact::Known(bytes),
            Err(error) => Fact::Unreadable(format!("{path} cannot be read: {error}")),
        }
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
            let matcher = if part.contains(['*', '?', '[']) { glob::Pattern::new(part).ok() } else { None };
            let mut below = Vec::new();
            for dir in &paths {
                let Some(matcher) = &matcher else {
                    below.push(join(dir, part));
                    continue;
                };
                for name in self.names_where(dir, &|name| matcher.matches(name)) {
                    below.push(join(dir, &name));
                }
            }
            paths = below;
        }
        paths.retain(|path| self.exists(path));
        paths
    }

    /// Whether only root and `user` can change what `path` leads to. It is read from the disk as it is now.
    pub fn is_controlled_by(&self, trusted: &Trusted, path: &str) -> bool {
        ownership::is_controlled_by(&*self.tree, trusted, path)
    }

    /// Sorted.
    fn names_where(&self, dir: &str, is_wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
        let Ok(dir) = self.real_dir(dir, &mut 0, 0) else { return Vec::new() };
        let mut names = self.tree.names(&dir).unwrap_or_default();
        names.retain(|name| is_wanted(name));
        names.sort();
        names
    }

    fn read_small(&self, real_path: &str, node: &Node) -> io::Result<Vec<u8>> {
        if node.kind != NodeKind::File {
            return Err(io::Error::other("it is not a regular file"));
        }
        if node.size > LARGEST_SMALL_FILE {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let Some(path) = self.tree.on_this_machine(real_path) else {
            return self.tree.open(real_path)?.read(0, node.size);
        };
        // Files in /proc and /sys do not know their size.
        let (file, _) = disk::open_regular(&path)?;
        let mut bytes = Vec::with_capacity(node.size as usize);
        file.take(LARGEST_SMALL_FILE).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// `links` counts those that have been followed for the whole path.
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
        self.known.real_dirs.get(dir, || match self.follow(dir, links, depth) {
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
        self.known.by_path.get(path, || {
            let (real_path, node) = self.resolve(path)?;
            if node.kind != NodeKind::File {
                return Err(Miss::NotAFile);
            }
            self.known.by_real_path.get(&real_path, || self.tree.library(&real_path, &node).map(Arc::new).map_err(miss))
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
        self.names_where(dir, &|_| true)
    }

    fn library_names_in(&self, dir: &str) -> Arc<[String]> {
        let Ok(dir) = self.real_dir(dir, &mut 0, 0) else { return Arc::default() };
        self.known.library_names.get(&dir, || self.names_where(&dir, &|name| name.contains(".so")).into())
    }
}
