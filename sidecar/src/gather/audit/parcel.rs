//! What one input holds, before it is installed: the same list for an archive, a folder and a lone file.

use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use indicatif::ProgressBar;
use rayon::prelude::*;

use super::manifest;
use super::survey::{self, Access, Survey};
use crate::formats::archive::{self, Limits, Member, MemberKind};
use crate::formats::excerpt::{self, Excerpt};
use crate::formats::source::Source;
use crate::fs::disk::{self, DiskFile};
use crate::fs::node::{Node, NodeKind};
use crate::text::{self, join};

const SNIFF: u64 = 64;
/// How much metadata and configuration is kept of one archive.
const MOST_TEXT: u64 = 256 << 20;
/// What the kernel fills in a live root.
const NOT_FILES: [&str; 3] = ["proc", "sys", "dev"];

/// A regular file.
#[derive(Clone)]
pub struct Item {
    pub node: Node,
    pub survey: Option<Arc<Survey>>,
    pub bytes: Bytes,
}

#[derive(Clone)]
pub enum Bytes {
    OnDisk(PathBuf),
    Kept(Arc<[u8]>),
    Gone,
}

#[derive(Default)]
pub struct Parcel {
    pub members: Vec<Member<Item>>,
    /// What could not be read, as sentences.
    pub gaps: Vec<String>,
}

impl Item {
    /// A file that is on no disk. It gets an inode of its own, on a device that does not exist.
    pub fn in_memory(size: u64, bytes: Bytes) -> Self {
        static INODES: AtomicU64 = AtomicU64::new(1);
        let inode = INODES.fetch_add(1, Ordering::Relaxed);
        Self { node: Node { kind: NodeKind::File, device: 0, inode, size, mode: 0o644, gid: 0 }, survey: None, bytes }
    }

    pub fn on_disk(path: &Path) -> io::Result<Self> {
        let file = DiskFile::open(path)?;
        let node = file.node()?;
        let is_binary = survey::is_binary(&file.read_up_to(0, SNIFF)?);
        let survey = is_binary.then(|| Arc::new(Survey::take(&text::from_os(path), &node, &file, Access::Lasting)));
        Ok(Self { node, survey, bytes: Bytes::OnDisk(path.to_owned()) })
    }

    pub fn open(&self) -> io::Result<Box<dyn Source>> {
        match &self.bytes {
            Bytes::OnDisk(path) => Ok(Box::new(DiskFile::open(path)?)),
            Bytes::Kept(bytes) => Ok(Box::new(bytes.to_vec())),
            Bytes::Gone => Err(io::Error::other("it was in an archive, and was not kept")),
        }
    }
}

impl Parcel {
    pub fn of_archive(path: &Path, limits: Limits, progress: &ProgressBar) -> Result<Self, archive::Error> {
        let (file, size) = disk::open_regular(path)?;
        progress.inc_length(size);
        let kept = AtomicU64::new(0);
        let digest = |path: &str, size: u64, data: &mut dyn Read| {
            let keeps = manifest::is_wanted(path) && kept.fetch_add(size, Ordering::Relaxed) + size <= MOST_TEXT;
            let mut start = Vec::new();
            data.take(if keeps { size } else { SNIFF }).read_to_end(&mut start)?;
            if keeps {
                return Ok(Item::in_memory(size, Bytes::Kept(start.into())));
            }
            let mut item = Item::in_memory(size, Bytes::Gone);
            if survey::is_binary(&start) {
                item.survey = Some(Arc::new(survey_once(path, &item.node, &mut start.as_slice().chain(data))?));
            }
            Ok(item)
        };
        Ok(Self { members: archive::read(&Counted { file, size, progress }, limits, &digest)?, gaps: Vec::new() })
    }

    /// Links are listed and never followed.
    pub fn of_folder(folder: &Path, progress: &ProgressBar) -> io::Result<Self> {
        let mut parcel = Self::default();
        let mut level = entries(folder, "")?;
        // Level by level, so that no depth of folders can use up the stack.
        while !level.is_empty() {
            let visited: Vec<_> =
                level.into_par_iter().map(|(path, entry)| (visit(&path, &entry, progress), path)).collect();
            level = Vec::new();
            for (outcome, path) in visited {
                match outcome {
                    Ok((kind, below)) => {
                        parcel.members.extend(kind.map(|kind| Member { path, kind }));
                        level.extend(below);
                    }
                    Err(error) => {
                        parcel.gaps.push(format!("{} cannot be read: {error}", join(&text::from_os(folder), &path)))
                    }
                }
            }
        }
        Ok(parcel)
    }
}

/// A folder's entry by its path in the parcel; then its path on this machine, and its type.
type Listed = (String, (PathBuf, fs::FileType));

fn entries(folder: &Path, path: &str) -> io::Result<Vec<Listed>> {
    let listed = fs::read_dir(folder)?.map(|entry| {
        let entry = entry?;
        Ok((join(path, &text::from_os(entry.file_name())), (entry.path(), entry.file_type()?)))
    });
    let mut listed = listed.collect::<io::Result<Vec<Listed>>>()?;
    if listed.iter().any(|(path, _)| path == NOT_FILES[0]) {
        listed.retain(|(path, _)| !NOT_FILES.contains(&path.as_str()));
    }
    listed.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    Ok(listed)
}

fn visit(
    path: &str,
    (local, kind): &(PathBuf, fs::FileType),
    progress: &ProgressBar,
) -> io::Result<(Option<MemberKind<Item>>, Vec<Listed>)> {
    if kind.is_dir() {
        return Ok((Some(MemberKind::Dir), entries(local, path)?));
    }
    if kind.is_symlink() {
        return Ok((Some(MemberKind::Link(text::from_os(fs::read_link(local)?))), Vec::new()));
    }
    let item = kind.is_file().then(|| Item::on_disk(local)).transpose()?;
    let size = item.as_ref().map_or(0, |item| item.node.size);
    progress.inc_length(size);
    progress.inc(size);
    Ok((item.map(MemberKind::File), Vec::new()))
}

fn survey_once(path: &str, node: &Node, data: &mut dyn Read) -> io::Result<Survey> {
    let excerpt = Excerpt::read(data, node.size, excerpt::SHARE)?;
    let mut survey =
        Survey::take(path, node, &excerpt, if excerpt.is_whole() { Access::Once } else { Access::Excerpt });
    if excerpt.missed_names {
        survey.gaps.push("holds more library names than are kept of a file in an archive");
    }
    Ok(survey)
}

/// An archive that moves the progress bar as it is read.
struct Counted<'a> {
    file: fs::File,
    size: u64,
    progress: &'a ProgressBar,
}

impl Source for Counted<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_into(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.progress.inc(buffer.len() as u64);
        self.file.read_exact_at(buffer, offset)
    }
}
