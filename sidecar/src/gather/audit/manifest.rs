//! Which package a parcel is, by the metadata in it, and where that kind of package is installed.

use anyhow::{Context, Result};

use super::parcel::{Item, Parcel};
use crate::formats::archive::MemberKind;
use crate::formats::package_metadata;
use crate::snapshot::package::{Format, Package};
use crate::text;

const APK: &str = ".PKGINFO";
const DEB: &str = "DEBIAN/control";
const CONDA: &str = "info/index.json";
const WHEEL: &str = ".dist-info/METADATA";
const WHEEL_TAGS: &str = ".dist-info/WHEEL";
const APK_INDEX: &str = "APKINDEX";
pub const APK_DATABASES: [&str; 2] = ["/lib/apk/db/installed", "/usr/lib/apk/db/installed"];
pub const DPKG_DATABASE: &str = "/var/lib/dpkg/status";
const LOADER_SETTINGS: [&str; 2] = ["/etc/ld.so.conf", "/etc/ld-musl-"];

pub struct Manifest {
    pub package: Package,
    /// Whether its metadata says that it is for musl.
    pub is_for_musl: Option<bool>,
}

/// Whether an archive's member is metadata or configuration, which has to be kept.
pub fn is_wanted(path: &str) -> bool {
    let Some(path) = inside_root(path) else { return false };
    [APK, DEB, CONDA, WHEEL, WHEEL_TAGS, APK_INDEX].iter().any(|name| is_at_top(&path, name))
        || LOADER_SETTINGS.iter().chain(&APK_DATABASES).any(|start| path.starts_with(start))
        || path == DPKG_DATABASE
        || (path.starts_with("/var/lib/dpkg/info/") && path.ends_with(".list"))
}

/// "/a/c" of "./a/b/../c", and `None` for a path that leaves the root.
pub fn inside_root(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match part {
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(format!("/{}", parts.join("/")))
}

/// `None` for a parcel with no metadata.
pub fn read(parcel: &Parcel) -> Result<Option<Manifest>> {
    let (package, is_for_musl) = if let Some(text) = text_at_top(parcel, APK)? {
        let package = package_metadata::apk(&text).with_context(|| format!("its {APK} names no package"))?;
        // Wolfi's packages have the same format, and are built for glibc.
        let is_for_musl = !package.depends.iter().flatten().any(|name| name == "glibc" || name == "so:libc.so.6");
        (package, Some(is_for_musl))
    } else if let Some(text) = text_at_top(parcel, DEB)? {
        (package_metadata::deb(&text).pop().context("its control file names no package")?, Some(false))
    } else if let Some(text) = text_at_top(parcel, CONDA)? {
        (package_metadata::conda(&text).with_context(|| format!("its {CONDA} names no package"))?, Some(false))
    } else if let Some(text) = text_at_top(parcel, WHEEL)? {
        let tags = text_at_top(parcel, WHEEL_TAGS)?.unwrap_or_default();
        let is_for_musl = tags.contains("musllinux").then_some(true).or(tags.contains("manylinux").then_some(false));
        (package_metadata::wheel(&text).context("its METADATA names no package")?, is_for_musl)
    } else {
        return Ok(None);
    };
    Ok(Some(Manifest { package, is_for_musl }))
}

/// The packages that it lists, if the parcel is an `APKINDEX.tar.gz`.
pub fn index(parcel: &Parcel) -> Result<Option<Vec<Package>>> {
    let text = text_at_top(parcel, APK_INDEX)?.filter(|_| parcel.members.len() <= 4);
    Ok(text.map(|text| package_metadata::apk_index(&text)))
}

/// Wheels share one folder and conda packages another, since their files find each other by relative paths.
pub fn prefix(format: Format) -> &'static str {
    match format {
        Format::Wheel => "/site-packages",
        Format::Conda => "/conda",
        Format::Loose | Format::Apk | Format::Deb => "",
    }
}

/// The name of a wheel's metadata folder begins with the name of the wheel.
fn is_at_top(path: &str, name: &str) -> bool {
    let before = path.strip_suffix(name).map(|before| before.trim_start_matches('/'));
    before.is_some_and(|before| before.is_empty() || (name.starts_with(".dist-info") && !before.contains('/')))
}

/// A folder with the metadata of many wheels is an environment, and no package.
fn text_at_top(parcel: &Parcel, name: &str) -> Result<Option<String>> {
    let is_it =
        |path: &str| path.ends_with(text::base_name(name)) && inside_root(path).is_some_and(|it| is_at_top(&it, name));
    let mut items =
        parcel.members.iter().filter(|member| is_it(&member.path)).filter_map(|member| match &member.kind {
            MemberKind::File(item) => Some(item),
            _ => None,
        });
    let text = |item: &Item| item.open()?.read(0, item.node.size).map(|bytes| text::from_bytes(&bytes));
    let only = items.next().filter(|_| items.next().is_none());
    only.map(text).transpose().with_context(|| format!("its {name} cannot be read"))
}
