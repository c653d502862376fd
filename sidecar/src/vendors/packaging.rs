//! How GPU libraries are packaged, for when a package is known only by its name.

use super::Family;
use super::families::stem;

/// The C and C++ run-time libraries, which nearly every package depends on. Each may be followed by a version.
const BASE_PACKAGES: [&str; 9] =
    ["libc", "musl", "glibc", "__glibc", "libgcc", "libgcc-s", "libgcc-ng", "libstdc++", "libstdcxx"];

impl Family {
    /// It is installed with the kernel's driver, so no package can bring it or depend on it.
    pub fn comes_with_driver(self) -> bool {
        matches!(self, Self::CudaDriver | Self::CudaBackend | Self::PtxJit | Self::Nvml)
    }

    /// ROCr looks for it, and does without.
    pub fn is_optional_plug_in(self) -> bool {
        self == Self::Aqlprofile
    }

    /// Words that its packages are named by, other than the library's own name.
    fn package_words(self) -> &'static [&'static str] {
        match self {
            Self::Hsa => &["rocr", "rocmruntime", "hipruntime", "rocmsdk"],
            Self::Hip => &["hip", "rocmclr", "rocmsdk"],
            Self::Comgr => &["comgr", "rocmsdk"],
            Self::Dbgapi => &["dbgapi"],
            Self::CublasLt => &["cublas", "cudatoolkit"],
            Self::Cudart | Self::Nvrtc | Self::NvJitLink | Self::Cupti | Self::Cublas => {
                &["cudaruntime", "cudatoolkit"]
            }
            _ => &[],
        }
    }
}

pub fn is_base_package(name: &str) -> bool {
    BASE_PACKAGES.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit()))
}

/// Whether the name of `package` says that it holds `library`.
pub fn is_package_of(package: &str, library: &str) -> bool {
    let letters = |text: &str| text.chars().filter(char::is_ascii_alphabetic).collect::<String>().to_lowercase();
    let own = letters(stem(library).trim_start_matches("lib"));
    let others = Family::named(library).map_or(&[][..], Family::package_words);
    let is_telling = |word: &&str| word.len() >= 3;
    others.iter().copied().chain([own.as_str()]).filter(is_telling).any(|word| letters(package).contains(word))
}
