//! The files of a directory, listed as an archive's are. Links are listed and never followed.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;

use super::packaged_file::{Member, PackagedFile};
use crate::formats::archive::MemberKind;
use crate::parallel;
use crate::sorting::Sort;
use crate::text::{self, join};

/// What the kernel fills in a live root.
const NOT_FILES: [&str; 3] = ["proc", "sys", "dev"];

#[derive(Default)]
pub struct Directory {
    pub members: Vec<Member>,
    /// What could not be read, as sentences.
    pub unread: Vec<String>,
}

struct Child {
    /// From the top of the directory.
    path: String,
    on_disk: PathBuf,
    kind: fs::FileType,
}

struct Visited {
    /// `None` for a FIFO, a socket or a device.
    kind: Option<MemberKind<PackagedFile>>,
    below: Vec<Child>,
}

pub fn read(top: &Path, progress: &ProgressBar) -> io::Result<Directory> {
    let mut directory = Directory::default();
    let mut level = entries(top, "")?;
    // Level by level, so that no depth of directories can use up the stack.
    while !level.is_empty() {
        let visits = parallel::map(&level, |entry| visit(entry, progress));
        for (entry, visit) in std::mem::take(&mut level).into_iter().zip(visits) {
            match visit {
                Ok(Visited { kind, below }) => {
                    directory.members.extend(kind.map(|kind| Member { path: entry.path, kind }));
                    level.extend(below);
                }
                Err(error) => directory.unread.push(format!("{} cannot be read: {error}", entry.on_disk.display())),
            }
        }
    }
    Ok(directory)
}

fn entries(dir: &Path, path: &str) -> io::Result<Vec<Child>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        let path = join(path, &text::from_os(entry.file_name()));
        entries.push(Child { path, on_disk: entry.path(), kind: entry.file_type()? });
    }
    if entries.iter().any(|entry| entry.path == NOT_FILES[0]) {
        entries.retain(|entry| !NOT_FILES.contains(&entry.path.as_str()));
    }
    entries.order_with(|one, other| one.path.cmp(&other.path));
    Ok(entries)
}

fn visit(entry: &Child, progress: &ProgressBar) -> io::Result<Visited> {
    if entry.kind.is_dir() {
        return Ok(Visited { kind: Some(MemberKind::Dir), below: entries(&entry.on_disk, &entry.path)? });
    }
    let mut kind = None;
    if entry.kind.is_symlink() {
        kind = Some(MemberKind::Link(text::from_os(fs::read_link(&entry.on_disk)?)));
    } else if entry.kind.is_file() {
        let file = PackagedFile::on_disk(&entry.on_disk)?;
        progress.inc_length(file.node.size);
        progress.inc(file.node.size);
        kind = Some(MemberKind::File(file));
    }
    Ok(Visited { kind, below: Vec::new() })
}
