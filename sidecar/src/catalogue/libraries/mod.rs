//! The libraries of the GPU stack. [`classify`] says what a name is; `fs::identify` says what a file is.

pub mod install;
mod rows;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use self::rows::LIBRARIES;
use super::Vendor::{self, Amd, Nvidia};
use super::families::{stem, version_suffix};
use super::{Family, numbers};

type Names = &'static [&'static str];

pub struct Library {
    /// Its SONAME up to `.so`.
    pub stem: &'static str,
    /// As a sentence has it: "cuDNN", "the HIP runtime".
    pub title: &'static str,
    pub vendor: Vendor,
    /// What follows `stem` in the names of its other files.
    pub parts: Names,
    /// Only for a library that rules single out. Any other is known by its SONAME.
    pub exports: Option<Exports>,
    pub release_set: Option<ReleaseSet>,
    /// Programs look for it in case it is there.
    pub is_optional: bool,
    /// The stems that it opens with `dlopen` and cannot work without. A final `*` stands for any text.
    pub needs: Names,
    /// The stems that it tries, and does without.
    pub probes: Names,
    pub source: Source,
    /// Its packages' other names, in the distributions and in conda-forge.
    pub also_in: Names,
}

/// How to know a library under any name. The symbols are those of the vendors' public headers.
pub struct Exports {
    pub family: Family,
    /// Its title where "the" or "a" comes first.
    pub noun: &'static str,
    /// How the names of its functions begin.
    pub prefix: &'static str,
    /// A file that is not named after the library must export all of these.
    pub proof: Names,
    /// Under the library's own name, one of these or of `proof` is enough.
    pub hints: Names,
}

/// Libraries that are built and tested only as one release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReleaseSet {
    Rocm,
    Driver,
    Cublas,
    Cudnn,
    Nvrtc,
}

/// Who ships a library. A package's name is empty where there is none.
pub enum Source {
    /// The kernel driver's own installer or package.
    Driver,
    /// `wheel` lacks its `-cu12`. NVIDIA's own debs and RPMs of the toolkit are `conda` with a release: `-12-9`.
    Cuda { wheel: &'static str, conda: &'static str, numbering: Numbering },
    /// AMD's package in the releases that have one for each library, and in those that TheRock builds.
    Rocm { classic: &'static str, therock: &'static str },
}

/// How the number in a SONAME tells the CUDA release.
#[derive(Clone, Copy)]
pub enum Numbering {
    /// It is CUDA's.
    Toolkit,
    /// A part of the toolkit with numbers of its own: each with a CUDA release that has it.
    Own(&'static [(u32, u32)]),
    /// It does not: the library is released apart from the toolkit, and built once for each CUDA release.
    Apart,
}

const fn row(stem: &'static str, title: &'static str, vendor: Vendor, source: Source) -> Library {
    Library {
        stem,
        title,
        vendor,
        source,
        parts: &[],
        exports: None,
        release_set: None,
        is_optional: false,
        needs: &[],
        probes: &[],
        also_in: &[],
    }
}

const fn driver(stem: &'static str, title: &'static str) -> Library {
    row(stem, title, Nvidia, Source::Driver)
}

const fn cuda(
    stem: &'static str,
    title: &'static str,
    wheel: &'static str,
    conda: &'static str,
    numbering: Numbering,
) -> Library {
    row(stem, title, Nvidia, Source::Cuda { wheel, conda, numbering })
}

const fn rocm(stem: &'static str, title: &'static str, classic: &'static str, therock: &'static str) -> Library {
    row(stem, title, Amd, Source::Rocm { classic, therock })
}

impl Library {
    const fn parts(self, parts: Names) -> Self {
        Self { parts, ..self }
    }

    const fn exports(self, exports: Exports) -> Self {
        Self { exports: Some(exports), ..self }
    }

    const fn released_with(self, set: ReleaseSet) -> Self {
        Self { release_set: Some(set), ..self }
    }

    const fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    const fn needs(self, needs: Names) -> Self {
        Self { needs, ..self }
    }

    const fn probes(self, probes: Names) -> Self {
        Self { probes, ..self }
    }

    const fn also_in(self, also_in: Names) -> Self {
        Self { also_in, ..self }
    }

    pub fn family(&self) -> Option<Family> {
        self.exports.as_ref().map(|exports| exports.family)
    }

    /// It is installed with the kernel's driver, so no package can bring it or depend on it.
    pub fn comes_with_driver(&self) -> bool {
        matches!(self.source, Source::Driver)
    }

    /// Its own stem, then those of its parts.
    pub fn stems(&self) -> impl Iterator<Item = String> {
        [""].iter().chain(self.parts).map(|part| format!("{}{part}", self.stem))
    }

    /// The major releases of CUDA that have the file called `name`. Empty where the name does not tell.
    pub fn cuda_releases(&self, name: &str) -> Vec<u32> {
        let Source::Cuda { numbering, .. } = self.source else { return Vec::new() };
        let Some(number) = major_version(name) else { return Vec::new() };
        match numbering {
            Numbering::Toolkit => vec![number],
            Numbering::Own(pairs) => pairs.iter().filter(|pair| pair.0 == number).map(|pair| pair.1).collect(),
            Numbering::Apart => Vec::new(),
        }
    }
}

/// 12 of "libcublas.so.12.9.1".
pub fn major_version(name: &str) -> Option<u32> {
    numbers(version_suffix(name)?).first().copied()
}

/// What a file's name, or a request for one, is.
#[derive(Clone, Copy)]
pub enum Name {
    /// A library of the catalogue, or one of its parts.
    Library(&'static Library),
    /// A framework's or a tool's own code for a vendor's GPUs, such as `libonnxruntime_providers_cuda.so`.
    PlugIn(Vendor),
    Other,
}

/// The words that give a plug-in away.
const PLUG_IN_WORDS: [(&str, Vendor); 8] = [
    ("cuda", Nvidia),
    ("cudnn", Nvidia),
    ("nvidia", Nvidia),
    ("rocm", Amd),
    ("hip", Amd),
    ("hsa", Amd),
    ("rocprofiler", Amd),
    ("rocprofv", Amd),
];

static BY_STEM: LazyLock<HashMap<String, &Library>> =
    LazyLock::new(|| LIBRARIES.iter().flat_map(|row| row.stems().map(move |stem| (stem, row))).collect());

pub fn classify(name: &str) -> Name {
    let stem = stem(name);
    if let Some(library) = BY_STEM.get(stem) {
        return Name::Library(library);
    }
    for word in stem.strip_prefix("lib").unwrap_or(stem).split(|c: char| !c.is_ascii_alphabetic()) {
        if let Some((_, vendor)) = PLUG_IN_WORDS.iter().find(|(known, _)| *known == word) {
            return Name::PlugIn(*vendor);
        }
    }
    Name::Other
}

impl Name {
    pub fn library(self) -> Option<&'static Library> {
        if let Self::Library(library) = self { Some(library) } else { None }
    }

    pub fn is_library(self) -> bool {
        self.library().is_some()
    }

    pub fn family(self) -> Option<Family> {
        self.library()?.family()
    }

    /// Whose GPUs it is about.
    pub fn vendor(self) -> Option<Vendor> {
        match self {
            Self::Library(library) => Some(library.vendor),
            Self::PlugIn(vendor) => Some(vendor),
            Self::Other => None,
        }
    }
}

/// What it means when a library of the stack fails to `dlopen` another file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Needed,
    Optional,
    /// Only the rest of the run can show whether it mattered.
    Unknown,
}

pub fn need(caller: &Library, name: &str) -> Need {
    let stem = stem(name);
    let matches = |pattern: &&str| pattern.strip_suffix('*').map_or(stem == *pattern, |start| stem.starts_with(start));
    if caller.needs.iter().any(matches) {
        Need::Needed
    } else if caller.probes.iter().any(matches) {
        Need::Optional
    } else {
        Need::Unknown
    }
}

/// Whether the name of `symbol` says that the library called `name` defines it: `ncclAllReduce` is NCCL's, and
/// `c10::cuda::SetDevice` is that of `libc10_cuda.so`.
pub fn is_named_after(symbol: &str, name: &str) -> bool {
    let own = stem(name).trim_start_matches("lib");
    if let Some(mangled) = symbol.strip_prefix("_ZN") {
        // PyTorch's tensors are in the namespace `at`.
        let namespaces = if own == "torch_cpu" { "at" } else { own };
        let start: String = namespaces.split('_').map(|word| format!("{}{word}", word.len())).collect();
        return mangled.trim_start_matches('K').starts_with(&start);
    }
    let Some(library) = classify(name).library() else { return false };
    match &library.exports {
        Some(exports) => symbol.starts_with(exports.prefix),
        None => symbol.to_lowercase().starts_with(&own.to_lowercase().replace("rccl", "nccl")),
    }
}

/// The library that prose calls `cuDNN`, `HSA runtime` or `HIP`. A bare `CUDA` could be any.
pub fn titled(words: &str) -> Option<&'static Library> {
    static BY_TITLE: LazyLock<HashMap<&str, &Library>> = LazyLock::new(|| {
        let mut by_title = HashMap::new();
        for row in LIBRARIES {
            let title = row.title.trim_start_matches("the ");
            by_title.entry(title).or_insert(row);
            if row.vendor == Amd {
                by_title.entry(title.trim_end_matches(" runtime")).or_insert(row);
            }
        }
        by_title
    });
    BY_TITLE.get(words).copied()
}

/// The stems of the libraries that a program opens first, whatever else it goes on to use.
pub fn entry_points() -> impl Iterator<Item = &'static str> {
    use Family::{AmdSmi, CudaDriver, Cudart, Hip, Hsa, Nvml, RocmSmi};
    [CudaDriver, Cudart, Nvml, Hsa, Hip, AmdSmi, RocmSmi].into_iter().map(|family| family.library().stem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_stem_is_listed_twice() {
        assert_eq!(BY_STEM.len(), LIBRARIES.iter().flat_map(Library::stems).count());
    }

    #[test]
    fn a_name_counts_by_whole_words() {
        for name in ["libcudnn_ops.so.9", "libnppicc.so.12", "libcudart.41118559.so.12", "libcublas-1a2b3c4d.so.12"] {
            assert!(matches!(classify(name), Name::Library(Library { vendor: Nvidia, .. })), "{name}");
        }
        for name in ["libcuda_kernels.so", "/a/libonnxruntime_providers_cuda.so", "xla_cuda_plugin.so"] {
            assert!(matches!(classify(name), Name::PlugIn(Nvidia)), "{name}");
        }
        assert!(matches!(classify("librocprofv3-list-avail.so"), Name::PlugIn(Amd)));
        for name in ["libcups.so.2", "libchip.so", "libbarracuda.so", "/opt/cuda/libz.so", "libnccl-net.so"] {
            assert!(matches!(classify(name), Name::Other), "{name}");
        }
    }
}
