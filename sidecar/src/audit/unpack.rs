//! Reads archives and container images into lists of files.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;

use super::packaged_file::{Member, Memory, Nature, PackagedFile, read_up_to};
use super::paths::{self, inside_root};
use crate::formats::archive::image::{self, Image, Layer};
use crate::formats::archive::{self, Limits, MemberKind, Unpacking};
use crate::formats::compression::{Codec, SNIFF, Unpacked};
use crate::formats::source::Source;
use crate::fs::disk;
use crate::fs::root::Root;
use crate::parallel;
use crate::sorting::Sort;
use crate::text::{self, dir_name, join};

const LARGEST_DOCUMENT: u64 = 4 << 20;
const MOST_LINKS: usize = 8;

pub struct Unpacker {
    pub limits: Limits,
    pub progress: ProgressBar,
    pub memory: Memory,
}

pub enum Contents {
    Files(Vec<Member>),
    /// With the files of each layer.
    Image(Image, Vec<Vec<Member>>),
}

/// The archives inside an archive, by their paths. Which of them are layers is known only at its end.
type Nested = HashMap<String, Result<Vec<Member>, archive::Error>>;

impl Unpacker {
    pub fn zip(&self, file: File, size: u64) -> Result<Vec<Member>> {
        let digest = |path: &str, size, data: &mut dyn Read| PackagedFile::passing(path, size, data, &self.memory);
        let source = Counted { file, size, progress: &self.progress };
        Ok(archive::read_zip(&source, &Unpacking::new(self.limits, &digest))?)
    }

    /// A tarball, a `.deb`, an RPM, or an image in a tarball.
    pub fn stream(&self, stream: Unpacked) -> Result<Contents> {
        let plainly = |path: &str, size, data: &mut dyn Read| PackagedFile::passing(path, size, data, &self.memory);
        if archive::is_package(&stream.start) {
            return Ok(Contents::Files(archive::read_stream(stream, &Unpacking::new(self.limits, &plainly))?));
        }
        let layers = Unpacking::new(self.limits, &plainly);
        let nested = Mutex::new(Nested::new());
        let digest = |path: &str, size, data: &mut dyn Read| self.member_of_tarball(path, size, data, &layers, &nested);
        let members = archive::read_stream(stream, &Unpacking::new(self.limits, &digest))?;
        let nested = nested.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(image_among(&members, nested)?.unwrap_or(Contents::Files(members)))
    }

    /// `None` for a directory that is no image. The layers of one that is are read on all cores.
    pub fn image_in(&self, directory: &Path) -> Result<Option<Contents>> {
        let root = Root::at(&text::from_os(directory));
        let Some(image) = image::find(&|path| root.bytes(&join("/", path)).known().cloned())? else { return Ok(None) };
        let mut files = Vec::new();
        for layer in &image.layers {
            let path = root.on_this_machine(&join("/", &layer.path)).with_context(|| lacks(layer))?;
            let (file, size) = disk::open_regular(&path).with_context(|| cannot_read(layer))?;
            check_size(layer, size)?;
            self.progress.inc_length(size);
            files.push((size, (layer, file)));
        }
        let digest = |path: &str, size, data: &mut dyn Read| PackagedFile::passing(path, size, data, &self.memory);
        let unpacking = Unpacking::new(self.limits, &digest);
        let layers = largest_first(files, |(layer, file)| {
            archive::read_layer(self.progress.wrap_read(file), &unpacking).with_context(|| cannot_read(layer))
        });
        Ok(Some(Contents::Image(image, layers.into_iter().collect::<Result<_>>()?)))
    }

    /// An image's manifest comes after its layers, so whatever could be a layer or a document is treated as one.
    fn member_of_tarball(
        &self,
        path: &str,
        size: u64,
        data: &mut dyn Read,
        layers: &Unpacking<PackagedFile>,
        nested: &Mutex<Nested>,
    ) -> io::Result<PackagedFile> {
        let Some(place) = paths::place_in_an_image(path) else {
            return PackagedFile::passing(path, size, data, &self.memory);
        };
        let start = read_up_to(data, SNIFF)?;
        let mut whole = start.as_slice().chain(data);
        let is_json = matches!(start.trim_ascii_start(), [b'{' | b'[', ..]);
        if is_json && size <= LARGEST_DOCUMENT && self.memory.admits_metadata(size) {
            return Ok(PackagedFile::kept(read_up_to(&mut whole, size)?));
        }
        if Codec::of(&start).is_none() && !archive::is_stream(&start) {
            return PackagedFile::passing(path, size, &mut whole, &self.memory);
        }
        let files = archive::read_layer(whole, layers);
        nested.lock().unwrap_or_else(PoisonError::into_inner).insert(place, files);
        let mut file = PackagedFile::gone(size, Nature::Other);
        file.nature = Nature::of_data(path, &file.node, &start);
        Ok(file)
    }
}

fn image_among(members: &[Member], mut nested: Nested) -> Result<Option<Contents>> {
    let by_path: HashMap<_, _> =
        members.iter().filter_map(|member| Some((paths::place_in_an_image(&member.path)?, &member.kind))).collect();
    let Some(image) = image::find(&|path| file_at(&by_path, path)?.1.read().ok())? else { return Ok(None) };
    let mut layers: Vec<Vec<Member>> = Vec::new();
    let mut taken = HashMap::new();
    for layer in &image.layers {
        let (path, file) = file_at(&by_path, &layer.path).with_context(|| lacks(layer))?;
        check_size(layer, file.node.size)?;
        let files = match (taken.get(&path), nested.remove(&path)) {
            (Some(earlier), _) => Vec::clone(&layers[*earlier]),
            (None, Some(files)) => files.with_context(|| cannot_read(layer))?,
            (None, None) if file.node.size == 0 => Vec::new(),
            (None, None) => return Err(anyhow::anyhow!("it is not a tar archive").context(cannot_read(layer))),
        };
        taken.insert(path, layers.len());
        layers.push(files);
    }
    Ok(Some(Contents::Image(image, layers)))
}

/// With its real path. A layer that an image has twice is stored once, and linked to.
fn file_at<'a>(
    by_path: &HashMap<String, &'a MemberKind<PackagedFile>>,
    path: &str,
) -> Option<(String, &'a PackagedFile)> {
    let mut path = inside_root(path)?;
    for _ in 0..MOST_LINKS {
        match by_path.get(&path)? {
            MemberKind::File(file) => return Some((path, file)),
            MemberKind::Link(target) => path = inside_root(&join(dir_name(&path), target))?,
            MemberKind::HardLink(target) => path = inside_root(target)?,
            MemberKind::Dir => break,
        }
    }
    None
}

fn check_size(layer: &Layer, size: u64) -> Result<()> {
    let listed = layer.size.unwrap_or(size);
    ensure!(size >= listed, "{}: it is cut short, with {size} of its {listed} bytes", cannot_read(layer));
    Ok(())
}

fn lacks(layer: &Layer) -> String {
    format!("the image lacks its layer {}", layer.path)
}

fn cannot_read(layer: &Layer) -> String {
    format!("cannot read its layer {}", layer.path)
}

/// Works through `jobs`, each with its size, on all cores, and gives the results in the order of `jobs`. A large job
/// that began last would leave the other cores idle.
pub fn largest_first<J: Send, T: Send>(jobs: Vec<(u64, J)>, work: impl Fn(J) -> T + Sync) -> Vec<T> {
    let mut numbered: Vec<_> = jobs.into_iter().enumerate().collect();
    numbered.order_by(|(_, (size, _))| std::cmp::Reverse(*size));
    let mut results = parallel::map(numbered, |(index, (_, job))| (index, work(job)));
    results.order_by(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// An archive that moves the progress bar as it is read.
struct Counted<'a> {
    file: File,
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
