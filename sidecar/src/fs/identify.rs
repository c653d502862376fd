//! What a file is, by its exports, notes and strings.

use super::Node;
use crate::catalogue::families::version_suffix;
use crate::catalogue::libraries::{Exports, LIBRARIES, classify};
use crate::catalogue::{Family, amd, major_minor, numbers, nvidia};
use crate::formats::elf::{Arch, Defect, Elf, Kind, Linkage};
use crate::formats::source::{Source, until_zero};
use crate::loader::Library;
use crate::snapshot::{File, Gpu, Nature};

pub fn library(real_path: &str, node: &Node, contents: &dyn Source) -> Library {
    of_parsed(real_path, node, &Elf::parse(contents))
}

pub fn of_parsed(real_path: &str, node: &Node, parsed: &Result<Elf, Defect>) -> Library {
    let mut file = File { real_path: real_path.to_owned(), device: node.device, inode: node.inode, ..File::default() };
    match parsed {
        Ok(elf) => {
            let linkage = elf.linkage();
            file.build_id = linkage.build_id.clone();
            file.soname = linkage.soname.clone();
            file.gpu = gpu(elf, &linkage, real_path).map(Box::new);
            Library { file, linkage, defect: None }
        }
        Err(defect) => Library { file, linkage: Linkage::default(), defect: Some(*defect) },
    }
}

/// A library that was seen in a process and cannot be read now. Its SONAME has to speak for it.
pub fn unread(mut file: File) -> Library {
    let family = classify(file.soname.as_ref().unwrap_or(&file.real_path)).family();
    file.gpu = family.map(|family| Box::new(Gpu::new(family, Nature::Unread)));
    let linkage = Linkage { arch: Arch::NATIVE, soname: file.soname.clone(), ..Linkage::default() };
    Library { file, linkage, defect: None }
}

fn family(elf: &Elf, linkage: &Linkage, own_name: &str) -> Option<Family> {
    if linkage.kind != Kind::Library {
        return None;
    }
    if let Some(named) = classify(own_name).library().and_then(|library| library.exports.as_ref())
        && named.proof.iter().chain(named.hints).any(|symbol| elf.exports(symbol))
    {
        return Some(named.family);
    }
    let known = LIBRARIES.iter().filter_map(|library| library.exports.as_ref());
    let mut proven = known.filter(|exports| exports.proof.iter().all(|symbol| elf.exports(symbol)));
    proven.find(|exports| !is_forwarder(elf, linkage, exports)).map(|exports| exports.family)
}

/// Whether a file with a name of its own only passes a library's calls on. `libtensorflow_framework.so` exports a lazy
/// stub for every symbol of the driver, cudart, cuBLAS and more, the driver's variables among them.
fn is_forwarder(elf: &Elf, linkage: &Linkage, exports: &Exports) -> bool {
    // A stub is a function, and a debugger needs these to be variables.
    if let Some(variable) = exports.proof.iter().find(|it| [nvidia::HOOK_SYMBOL, amd::R_DEBUG_SYMBOL].contains(it)) {
        return !elf.exports_data(variable);
    }
    // The vendor's symbol versions survive any renaming, and a forwarder has no use for them.
    let stem = exports.family.library().stem;
    if elf
        .versions()
        .iter()
        .any(|(index, name)| *index > 1 && (name.starts_with(stem) || name.starts_with(exports.prefix)))
    {
        return false;
    }
    let links_it = linkage.needed.iter().any(|name| classify(name).family() == Some(exports.family));
    links_it || elf.imports().iter().any(|import| import.name == "dlsym")
}

fn gpu(elf: &Elf, linkage: &Linkage, real_path: &str) -> Option<Gpu> {
    let own_name = linkage.soname.as_deref().unwrap_or(real_path);
    let family = family(elf, linkage, own_name)?;
    let named_version = version_suffix(real_path).or(version_suffix(own_name)).map(str::to_owned);
    let with_branch = || named_version.clone().filter(|version| nvidia::branch(version).is_some());
    let mut gpu = Gpu { version: named_version.clone(), ..Gpu::new(family, Nature::Real) };
    match family {
        Family::CudaDriver if !elf.exports_data(nvidia::HOOK_SYMBOL) => {
            let needs_nothing = linkage.needed.iter().all(|name| name.starts_with("libc."));
            gpu.nature = if needs_nothing { Nature::Stub } else { Nature::Layer };
            gpu.version = None;
        }
        Family::CudaDriver => {
            let from_strings = || nvidia::DRIVER_VERSION_STRINGS.iter().find_map(|marker| version_after(elf, marker));
            gpu.version = with_branch().or_else(from_strings);
            gpu.kernel_branches = kernel_branches(elf);
        }
        Family::CudaBackend => {
            let toolkit = || major_minor(&version_after(elf, nvidia::BACKEND_RELEASE_STRING)?);
            gpu.version = with_branch().or_else(|| Some(nvidia::branch_of_toolkit(toolkit()?)?.to_string()));
        }
        Family::PtxJit | Family::Nvml => gpu.version = with_branch(),
        Family::Dbgapi => {
            gpu.version = named_version.filter(|it| major_minor(it).is_some()).or_else(|| dbgapi_version(elf))
        }
        Family::Hsa => {
            // From ROCm 6.3 on, the word is zero until `hsa_init` runs.
            let stored = elf.address_of(amd::R_DEBUG_SYMBOL).and_then(|address| elf.word_at(address));
            gpu.r_version = stored.filter(|word| *word != 0).or_else(|| amd::r_version_of(named_version.as_ref()?));
        }
        _ => {}
    }
    Some(gpu)
}

fn version_after(elf: &Elf, marker: &str) -> Option<String> {
    elf.scan(marker, |_, rest| {
        let digits = rest[marker.len()..].iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'.');
        let version: String = digits.map(|byte| char::from(*byte)).collect();
        major_minor(&version).map(|_| version.trim_end_matches('.').to_owned())
    })
}

/// From a string like "0.77.2-rocm-rel-6.4", which is all that tells in a wheel: its file is named by the SONAME.
fn dbgapi_version(elf: &Elf) -> Option<String> {
    elf.scan("0.", |before, rest| {
        let text = until_zero(&rest[..rest.len().min(64)]);
        if before.last().is_some_and(u8::is_ascii_graphic) {
            return None;
        }
        let (version, _) = text.split_once('-')?;
        (numbers(version).len() == 3).then(|| version.to_owned())
    })
}

fn kernel_branches(elf: &Elf) -> Vec<u32> {
    let branches = elf.notes().into_iter().filter(|note| note.owner == nvidia::NOTE_OWNER).find_map(|note| {
        let mut json: serde_json::Value = serde_json::from_str(&until_zero(&note.data)).ok()?;
        serde_json::from_value(json.get_mut("driver")?.take()).ok()
    });
    branches.unwrap_or_default()
}
