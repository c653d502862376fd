//! Puts the embedded shim where the loader can read it, and no other user can change it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::geteuid;

use super::directories;
use crate::embedded::SHIM;
use crate::text;

const WRITABLE_BY_OTHERS: u32 = 0o022;
const STICKY: u32 = 0o1000;

pub struct ShimFile {
    pub path: String,
    /// Holds a copy in memory open.
    _memory: Option<File>,
}

/// A copy that outlives gpuwhy, as a program's daemons may.
pub fn lasting() -> Result<String> {
    let mut reasons = Vec::new();
    for dir in candidates() {
        match install(&dir) {
            Ok(path) => return Ok(text::from_os(path)),
            Err(error) => reasons.push(format!("{}: {error:#}", dir.display())),
        }
    }
    Err(anyhow!("no directory can hold the shim; set XDG_CACHE_HOME to one ({})", reasons.join("; ")))
}

/// The lasting copy or, where no directory can hold one, a copy in gpuwhy's memory.
pub fn for_one_run() -> Result<ShimFile> {
    lasting().map(|path| ShimFile { path, _memory: None }).or_else(|error| {
        log::debug!("{error:#}");
        let mut memory = File::from(memfd_create("gpuwhy-shim", MFdFlags::MFD_CLOEXEC).context(error)?);
        memory.write_all(SHIM)?;
        Ok(ShimFile { path: format!("/proc/{}/fd/{}", std::process::id(), memory.as_raw_fd()), _memory: Some(memory) })
    })
}

fn candidates() -> Vec<PathBuf> {
    let shared = |dir: PathBuf| dir.join(format!("gpuwhy-shim-{}", geteuid()));
    let in_home = directories::from_variable("HOME").filter(|home| home.is_dir()).map(|home| home.join(".cache"));
    // Root's programs often drop to another user, who cannot read root's home.
    let for_root = geteuid().is_root().then(|| shared("/var/tmp".into()));
    let chosen = directories::from_variable("XDG_CACHE_HOME").map(|dir| dir.join("gpuwhy"));
    let usual = for_root.into_iter().chain(in_home.map(|dir| dir.join("gpuwhy")));
    chosen.into_iter().chain(usual).chain(directories::temporary().filter(|dir| dir.is_dir()).map(shared)).collect()
}

fn install(dir: &Path) -> Result<PathBuf> {
    DirBuilder::new().recursive(true).mode(0o755).create(dir)?;
    let dir = dir.canonicalize()?;
    ensure!(!text::from_os(&dir).contains([' ', ':', '$']), "LD_PRELOAD cannot hold this path");
    ensure!(directories::allows_programs(&dir), "it is mounted noexec");
    ensure!(is_only_ours(&dir)?, "another user can change it");

    let mut hasher = DefaultHasher::new();
    hasher.write(SHIM);
    let path = dir.join(format!("libgpuwhy-{:016x}.so", hasher.finish()));
    let is_ours = fs::symlink_metadata(&path)
        .is_ok_and(|it| it.is_file() && it.uid() == geteuid().as_raw() && it.mode() & WRITABLE_BY_OTHERS == 0);
    if !is_ours || fs::read(&path)? != SHIM {
        let mut file = tempfile::NamedTempFile::new_in(&dir)?;
        file.write_all(SHIM)?;
        file.as_file().set_permissions(Permissions::from_mode(0o555))?;
        file.persist(&path)?;
    }
    Ok(path)
}

/// Whoever can rename a directory on the way can put another shim in its place.
fn is_only_ours(dir: &Path) -> Result<bool> {
    // In a user namespace the system's directories belong to an unmapped user, who owns `/` too.
    let (user, system) = (geteuid().as_raw(), fs::metadata("/")?.uid());
    for directory in dir.ancestors() {
        let metadata = fs::metadata(directory)?;
        let is_guarded =
            metadata.mode() & WRITABLE_BY_OTHERS == 0 || (directory != dir && metadata.mode() & STICKY != 0);
        if !is_guarded || ![user, 0, system].contains(&metadata.uid()) {
            return Ok(false);
        }
    }
    Ok(true)
}
