//! All that an audit wants from one file of code. A file in an archive goes by only once, so it is asked everything then.

use std::collections::BTreeSet;

use super::opened_names::{self, Language};
use crate::catalogue::amd::Era;
use crate::catalogue::families::stem;
use crate::catalogue::libraries::classify;
use crate::catalogue::{Family, packaging};
use crate::formats::device_code::{self, Budget, Contents};
use crate::formats::dlopen_note;
use crate::formats::elf::{self, Defect, Elf, Linkage, Section};
use crate::formats::source::Source;
use crate::fs::Node;
use crate::fs::identify;
use crate::gather::system::debugger;
use crate::loader::{Library, musl};
use crate::snapshot::File;
use crate::snapshot::package::{Priority, RequestSource};
use crate::sorting::Sort;
use crate::text::base_name;

const DEVICE_CODE_DETAILS: u64 = 128 << 20;

pub struct Scan {
    pub kind: CodeKind,
    pub library: Library,
    /// What it opens at run time.
    pub opens: Vec<Opened>,
    /// For a script: see [`opened_names::ScriptNames::stems`].
    pub loaded_stems: BTreeSet<String>,
    pub device_code: Option<Contents>,
    pub dbgapi_era: Option<Era>,
    /// Left out where the file can be read again, because few trees need it.
    pub musl_fit: Option<MuslFit>,
    /// What could not be read; each completes a sentence that begins with the path.
    pub gaps: Vec<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CodeKind {
    /// It is meant for the loader.
    Host,
    Device,
    Script,
}

/// Names for one library, of which any will do.
#[derive(Clone)]
pub struct Opened {
    pub names: Vec<String>,
    pub source: RequestSource,
}

#[derive(Clone, Default)]
pub struct MuslFit {
    pub initial_exec_tls: bool,
    pub glibc_needs: Vec<String>,
}

/// Whether a file that begins with `start` is worth a scan.
pub fn is_binary(start: &[u8]) -> bool {
    start.starts_with(elf::MAGIC) || device_code::is_bare(start)
}

/// Headers are read in small pieces, each of which is charged as a page.
fn budget_for(source: &dyn Source) -> Budget {
    Budget {
        headers: source.size().saturating_mul(32).saturating_add(DEVICE_CODE_DETAILS),
        details: DEVICE_CODE_DETAILS,
    }
}

impl Scan {
    pub fn of_file(path: &str, node: &Node, source: &dyn Source) -> Self {
        if is_elf(source) { Self::of_elf(path, node, source) } else { Self::of_bare_code(path, node, source) }
    }

    /// `None` for one that opens no library.
    pub fn of_script(path: &str, node: &Node, text: &[u8], language: Language) -> Option<Self> {
        let names = opened_names::in_script(text, language);
        if names.requests.is_empty() && names.stems.is_empty() {
            return None;
        }
        let opens = by_library(names.requests, RequestSource::Script);
        Some(Self { opens, loaded_stems: names.stems, ..Self::new(CodeKind::Script, not_elf(path, node)) })
    }

    pub fn of_kpack(path: &str, node: &Node) -> Option<Self> {
        let device_code = Some(device_code::of_kpack(path)?);
        Some(Self { device_code, ..Self::new(CodeKind::Device, not_elf(path, node)) })
    }

    fn new(kind: CodeKind, library: Library) -> Self {
        Self {
            kind,
            library,
            opens: Vec::new(),
            loaded_stems: BTreeSet::new(),
            device_code: None,
            dbgapi_era: None,
            musl_fit: None,
            gaps: Vec::new(),
        }
    }

    fn of_bare_code(path: &str, node: &Node, source: &dyn Source) -> Self {
        let device_code = device_code::of_bare(source, budget_for(source));
        Self { device_code, ..Self::new(CodeKind::Device, not_elf(path, node)) }
    }

    fn of_elf(path: &str, node: &Node, source: &dyn Source) -> Self {
        let parsed = Elf::parse(source);
        let library = identify::of_parsed(path, node, &parsed);
        let kind =
            if device_code::is_for_gpu(library.linkage.arch.machine) { CodeKind::Device } else { CodeKind::Host };
        let mut scan = Self::new(kind, library);
        let Ok(elf) = parsed else { return scan };
        let sections = elf.sections().unwrap_or_else(|| {
            scan.gaps.push("has a damaged table of sections");
            Vec::new()
        });
        scan.device_code = device_code::of_elf(source, &elf, &sections, budget_for(source));
        if kind == CodeKind::Host {
            scan.read_notes(&elf);
            scan.read_strings(&elf, &sections);
            scan.dbgapi_era = (scan.library.file.family() == Some(Family::Dbgapi)).then(|| debugger::era(&elf));
        }
        scan
    }

    fn read_notes(&mut self, elf: &Elf) {
        for note in elf.notes() {
            let Some(declarations) = dlopen_note::parse(&note) else {
                self.gaps.push("has a .note.dlopen that is not valid");
                continue;
            };
            for declaration in declarations.into_iter().filter(|declaration| !declaration.soname.is_empty()) {
                let is_for_gpu = declaration.soname.iter().any(|name| classify(name).is_library());
                if is_for_gpu || declaration.priority == Priority::Required {
                    self.opens
                        .push(Opened { names: declaration.soname, source: RequestSource::Note(declaration.priority) });
                }
            }
        }
    }

    fn read_strings(&mut self, elf: &Elf, sections: &[Section]) {
        if !elf.opens_libraries() {
            return;
        }
        // A library that names itself does so for messages, or to stay loaded. A note says more than a string.
        let file = &self.library.file;
        let mut known: Vec<&str> = self.opens.iter().flat_map(|opened| &opened.names).map(|name| stem(name)).collect();
        known.extend(file.soname.as_deref().map(stem));
        known.extend(file.family().map(|family| family.library().stem));
        let is_gpu_library =
            file.gpu.is_some() || classify(file.soname.as_ref().unwrap_or(&file.real_path)).is_library();
        let is_wanted = |name: &String| {
            let counts = classify(name).is_library() || (is_gpu_library && packaging::system_library(name).is_some());
            counts && !known.contains(&stem(name)) && !packaging::is_in_no_release(name)
        };
        let names = elf.library_names(sections, |text| opened_names::as_request(text).filter(is_wanted));
        self.opens.extend(by_library(names.into_iter().collect(), RequestSource::String));
    }
}

fn is_elf(source: &dyn Source) -> bool {
    source.read_up_to(0, 4).is_ok_and(|start| start == elf::MAGIC)
}

pub fn not_elf(path: &str, node: &Node) -> Library {
    Library {
        file: File { real_path: path.to_owned(), device: node.device, inode: node.inode, ..File::default() },
        linkage: Linkage::default(),
        defect: Some(if node.size == 0 { Defect::Empty } else { Defect::NotElf }),
    }
}

fn by_library(mut names: Vec<String>, source: RequestSource) -> Vec<Opened> {
    names.order_with(|one, other| stem(one).cmp(stem(other)));
    let libraries = names.chunk_by(|one, other| stem(one) == stem(other));
    libraries.map(|names| Opened { names: names.to_vec(), source }).collect()
}

impl MuslFit {
    pub fn of(elf: &Elf, linkage: &Linkage) -> Self {
        let mut glibc_needs = Vec::new();
        if musl::is_its_own(linkage) == Some(false) {
            glibc_needs.extend(linkage.interpreter.clone().filter(|path| !base_name(path).starts_with("ld-musl-")));
            glibc_needs.extend(linkage.needed.iter().filter(|name| musl::lacks_library(name)).cloned());
            let symbols = elf.imports().into_iter().map(|import| import.name);
            glibc_needs.extend(symbols.filter(|name| musl::lacks_symbol(name)));
        }
        Self { initial_exec_tls: elf.uses_initial_exec_tls(), glibc_needs }
    }
}
