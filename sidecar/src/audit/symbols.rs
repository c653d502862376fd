//! The symbols and versions that the libraries of a link map need and do not get.
//!
//! The loader's model stops at the first fault, as a loader does. An audit wants them all, and has to go on past the
//! NVIDIA driver, which no image holds. It also meets one library in hundreds of link maps, so each is compared with
//! its own dependencies once, and only the few symbols that are left are looked for in the rest of each map.

use std::sync::Arc;

use crate::catalogue::libraries::classify;
use crate::formats::elf::{Import, VersionNeed};
use crate::fs::memo::Memo;
use crate::loader::{Libc, Library, Linker, Request, Resolution};
use crate::snapshot::{Cause, Failure, Provider};

/// What one library's own dependencies do not give it.
#[derive(Default)]
struct Lacking {
    versions: Vec<VersionNeed>,
    symbols: Vec<Import>,
}

/// By the real paths of a library and of its direct dependencies. `None` where a file could not be read.
#[derive(Default)]
pub struct Bindings(Memo<Vec<String>, Option<Arc<Lacking>>>);

impl Bindings {
    /// The faults of the object at `index`, or `None` if that cannot be told.
    pub fn failures(&self, linker: &Linker, index: usize) -> Option<Vec<Failure>> {
        let mut key = vec![library(linker, index).file.real_path.clone()];
        for name in &library(linker, index).linkage.needed {
            key.extend(dependency(linker, index, name).map(|found| library(linker, found).file.real_path.clone()));
        }
        let lacking = self.0.get(&key, || lacking(linker, index).map(Arc::new))?;
        if !lacking.versions.is_empty() {
            return Some(lacking.versions.iter().filter_map(|need| missing_version(linker, index, need)).collect());
        }
        let mut symbols = lacking.symbols.clone();
        drop_those_defined(linker, 0..linker.objects.len(), &mut symbols)?;
        Some(symbols.iter().map(|import| missing_symbol(linker, index, import)).collect())
    }
}

fn library(linker: &Linker, index: usize) -> &Library {
    &linker.objects[index].hit.library
}

/// A stub stands where the driver will be, so what it lacks says nothing.
fn dependency(linker: &Linker, needer: usize, name: &str) -> Option<usize> {
    match linker.resolve(Request::needed(name, needer)) {
        Resolution::Loaded(index) => Some(index).filter(|index| !library(linker, *index).file.is_stub()),
        _ => None,
    }
}

/// musl ignores versions.
fn has_versions(linker: &Linker) -> bool {
    matches!(linker.system.libc, Libc::Glibc(_))
}

fn lacking(linker: &Linker, index: usize) -> Option<Lacking> {
    let (needs, mut symbols) = linker.with_elf(library(linker, index), |elf| (elf.version_needs(), elf.imports()))?;
    let needed = &library(linker, index).linkage.needed;
    for absent in needed.iter().filter(|name| dependency(linker, index, name).is_none()) {
        symbols.retain(|import| !is_expected_from(import, absent));
    }
    let mut versions = Vec::new();
    let needs = if has_versions(linker) { needs } else { Vec::new() };
    for of_one_file in needs.chunk_by(|one, other| one.file == other.file) {
        let Some(provider) = dependency(linker, index, &of_one_file[0].file) else { continue };
        let defined = linker.with_elf(library(linker, provider), |elf| elf.versions().to_vec())?;
        // A library with no versions at all draws only a warning.
        let is_missing = |need: &&VersionNeed| !defined.is_empty() && !defined.iter().any(|(_, own)| *own == need.name);
        versions.extend(of_one_file.iter().rev().filter(|need| !need.weak).find(is_missing).cloned());
    }
    drop_those_defined(linker, linker.objects.closure(index).into_iter().skip(1), &mut symbols)?;
    Some(Lacking { versions, symbols })
}

/// `None` if a file that might hold them cannot be read.
fn drop_those_defined(linker: &Linker, scope: impl Iterator<Item = usize>, symbols: &mut Vec<Import>) -> Option<()> {
    let has_versions = has_versions(linker);
    for index in scope {
        if symbols.is_empty() {
            break;
        }
        linker.with_elf(library(linker, index), |elf| {
            symbols.retain(|import| {
                let version = if has_versions { import.version.as_ref() } else { None };
                !elf.satisfies(&import.name, version.map(|need| need.name.as_str()))
            });
        })?;
    }
    Some(())
}

/// Whether its version or, for a GPU library, the start of its name says that it is in the library called `name`.
fn is_expected_from(import: &Import, name: &str) -> bool {
    if let Some(need) = &import.version {
        return need.file == name;
    }
    let Some(prefix) = classify(name).family().map(|family| family.exports().prefix) else { return false };
    // "cuInit" is the driver's, and "curl_easy_init" is not.
    let rest = import.name.strip_prefix(prefix);
    rest.is_some_and(|rest| prefix.ends_with('_') || rest.starts_with(|c: char| c.is_ascii_uppercase()))
}

fn provider(linker: &Linker, needer: usize, name: &str) -> Option<Provider> {
    let found = linker.objects[dependency(linker, needer, name)?].hit.found();
    Some(Provider { found, loaded_earlier_by: None })
}

fn missing_version(linker: &Linker, needer: usize, need: &VersionNeed) -> Option<Failure> {
    let cause = Cause::MissingVersion { version: need.name.clone(), provider: provider(linker, needer, &need.file)? };
    Some(failure(linker, needer, &need.file, cause))
}

fn missing_symbol(linker: &Linker, needer: usize, import: &Import) -> Failure {
    let expected = library(linker, needer).linkage.needed.iter().find(|name| is_expected_from(import, name));
    let version = import.version.as_ref().map(|need| format!("@{}", need.name)).unwrap_or_default();
    let provider = expected.and_then(|name| provider(linker, needer, name));
    let cause = Cause::MissingSymbol { symbol: format!("{}{version}", import.name), provider };
    failure(linker, needer, expected.unwrap_or(&linker.objects[needer].hit.path), cause)
}

fn failure(linker: &Linker, needer: usize, name: &str, cause: Cause) -> Failure {
    let file = &library(linker, needer).file;
    Failure {
        name: name.to_owned(),
        chain: vec![file.real_path.clone()],
        family: file.family(),
        cause,
        ..Failure::default()
    }
}
