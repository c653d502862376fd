//! What a path on the command line is, and where its files stand in the installed tree.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;

use super::manifest::{self, Manifest};
use super::parcel::{Item, Parcel};
use super::survey;
use crate::formats::archive::{self, Limits, Member, MemberKind};
use crate::formats::package_metadata;
use crate::formats::source::Source;
use crate::fs::disk::DiskFile;
use crate::fs::root::Root;
use crate::snapshot::package::{Package, Standing};
use crate::text::{self, dir_name, join};
use crate::vendors::Vendor;

/// What is below these is installed on this machine, and was not staged for another.
const SYSTEM_DIRS: [&str; 8] =
    ["/usr/lib", "/usr/lib64", "/usr/bin", "/usr/local/lib", "/usr/local/lib64", "/usr/local/bin", "/lib", "/lib64"];
/// A folder with one of these in it stands for a root, wherever it is.
const TOP_DIRS: [&str; 2] = ["usr", "opt"];

pub enum Input {
    Files(Box<Files>),
    Index(Vec<Package>),
    Recording(PathBuf),
}

pub struct Files {
    pub manifest: Manifest,
    pub parcel: Parcel,
    /// Where the parcel's top is in the installed tree.
    pub prefix: String,
    /// For a lone file: the libraries beside it, by their paths from the top of the tree.
    pub neighbours: Vec<Member<Item>>,
    pub is_lone_file: bool,
}

/// A path on this machine with no link in it. Under `root`, a path may also be given as the root spells it.
pub fn locate(path: &Path, root: Option<&str>) -> Result<PathBuf> {
    let in_root = || Root::at(root?).on_this_machine(&text::from_os(path));
    fs::canonicalize(path)
        .or_else(|error| in_root().ok_or(error))
        .with_context(|| format!("cannot read {}", path.display()))
}

pub fn is_installed_here(path: &Path) -> bool {
    let mut vendors =
        Vendor::ALL.iter().flat_map(|vendor| vendor.prefixes()).map(|pattern| pattern.trim_end_matches('*'));
    is_system_dir(path) || vendors.any(|start| text::from_os(path).starts_with(start))
}

/// Whether `path` is in one of the system's own folders, or holds one.
fn is_system_dir(path: &Path) -> bool {
    SYSTEM_DIRS.iter().any(|dir| path.starts_with(dir) || Path::new(dir).starts_with(path))
}

/// `path` comes from [`locate`], and `name` is what the user called it.
pub fn read(path: &Path, name: &str, root: Option<&str>, limits: Limits, progress: &ProgressBar) -> Result<Input> {
    let in_root = root.and_then(|root| path.strip_prefix(text::to_path(root)).ok()).map(text::from_os);
    if path.is_dir() {
        let mut files = Files::of(Parcel::of_folder(path, progress)?, name)?;
        if let Some(inside) = in_root.filter(|_| !TOP_DIRS.iter().any(|dir| path.join(dir).is_dir())) {
            files.prefix = join("/", &inside).trim_end_matches('/').to_owned();
        }
        return Ok(Input::Files(Box::new(files)));
    }
    let file = DiskFile::open(path)?;
    let start = file.read_up_to(0, archive::SNIFF)?;
    if survey::is_binary(&start) {
        return Ok(Input::Files(Box::new(lone_file(path, name, in_root)?)));
    }
    if archive::is_archive(&start) {
        let parcel = Parcel::of_archive(path, limits, progress)?;
        return Ok(match manifest::index(&parcel)? {
            Some(packages) => Input::Index(packages),
            None => Input::Files(Box::new(Files::of(parcel, name)?)),
        });
    }
    match start.as_slice() {
        [b'C' | b'P', b':', ..] => {
            Ok(Input::Index(package_metadata::apk_index(&text::from_bytes(&file.read(0, file.size())?))))
        }
        [b'{', ..] => Ok(Input::Recording(path.to_owned())),
        [] => bail!("it is empty"),
        [b'A', b'D', b'B', ..] => bail!("it is in the format of apk-tools 3; audit the folder that it was made from"),
        [0xED, 0xAB, 0xEE, 0xDB, ..] => {
            bail!("it is an RPM; audit its build root, or the tarball that rpm2archive makes of it")
        }
        _ => bail!("it is not an ELF file, device code, a package, a tarball, an APKINDEX or a recording"),
    }
}

impl Files {
    fn of(parcel: Parcel, name: &str) -> Result<Self> {
        let manifest = manifest::read(&parcel)?.unwrap_or_else(|| without_metadata(name));
        let prefix = manifest::prefix(manifest.package.format).to_owned();
        Ok(Self { manifest, parcel, prefix, neighbours: Vec::new(), is_lone_file: false })
    }
}

fn without_metadata(name: &str) -> Manifest {
    Manifest {
        package: Package { name: name.to_owned(), standing: Standing::Audited, ..Package::default() },
        is_for_musl: None,
    }
}

fn lone_file(path: &Path, name: &str, in_root: Option<String>) -> Result<Files> {
    let item = Item::on_disk(path)?;
    let survey = item.survey.as_ref().context("it changed while it was read")?;
    if let Some(defect) = survey.library.defect.filter(|_| survey.device_code.is_none()) {
        bail!("it {defect}");
    }
    let linkage = &survey.library.linkage;
    let origin = dir_name(&text::from_os(path)).to_owned();
    let own_path = linkage.runpath.as_ref().or(linkage.rpath.as_ref()).map_or("", String::as_str);
    let dirs = own_path.split(':').map(|dir| dir.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin));
    let neighbours = match in_root {
        Some(_) => Vec::new(),
        None => {
            dirs.chain([origin.clone()]).filter(|dir| dir.starts_with('/')).flat_map(|dir| libraries_in(&dir)).collect()
        }
    };
    let member = Member { path: in_root.unwrap_or_else(|| from_top(path)), kind: MemberKind::File(item) };
    let parcel = Parcel { members: vec![member], gaps: Vec::new() };
    Ok(Files { manifest: without_metadata(name), parcel, prefix: String::new(), neighbours, is_lone_file: true })
}

/// The system's own folders are left out, so that the answer does not depend on what the builder has installed.
fn libraries_in(dir: &str) -> Vec<Member<Item>> {
    let entries = fs::canonicalize(text::to_path(dir))
        .ok()
        .filter(|real| !is_system_dir(real))
        .and_then(|real| fs::read_dir(real).ok());
    let names = entries.into_iter().flatten().flatten().map(|entry| text::from_os(entry.file_name()));
    let with_target = |name: String| {
        let path = text::to_path(&join(dir, &name));
        let real_path = fs::canonicalize(&path).ok()?;
        let file = Member { path: from_top(&real_path), kind: MemberKind::File(Item::on_disk(&real_path).ok()?) };
        Some([file, Member { path: from_top(&path), kind: MemberKind::Link(text::from_os(real_path)) }])
    };
    names.filter(|name| name.contains(".so")).filter_map(with_target).flatten().collect()
}

fn from_top(path: &Path) -> String {
    text::from_os(path).trim_start_matches('/').to_owned()
}
