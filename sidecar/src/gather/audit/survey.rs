//! All that an audit wants from one binary. A file in an archive goes by only once, so it is asked everything then.

use crate::formats::device_code::{self, Contents, Unread};
use crate::formats::dlopen_note;
use crate::formats::elf::{self, Elf, Linkage, Section};
use crate::formats::source::Source;
use crate::fs::identify;
use crate::fs::node::Node;
use crate::gather::system::debugger;
use crate::loader::{Library, musl};
use crate::snapshot::package::{Priority, RequestSource};
use crate::text::base_name;
use crate::vendors::Family;
use crate::vendors::amd::Era;
use crate::vendors::families::stem;

const DEVICE_CODE_BUDGET: u64 = 128 << 20;

pub struct Survey {
    pub library: Library,
    /// What it opens at run time.
    pub wishes: Vec<Wish>,
    pub device_code: Option<Contents>,
    pub dbgapi_era: Option<Era>,
    /// Left out where the file can be read again, because few trees need it.
    pub musl_fit: Option<MuslFit>,
    /// What could not be read; each completes a sentence that begins with the path.
    pub gaps: Vec<&'static str>,
}

/// Names for one library, of which any will do.
#[derive(Clone)]
pub struct Wish {
    pub names: Vec<String>,
    pub source: RequestSource,
}

#[derive(Clone, Default)]
pub struct MuslFit {
    pub initial_exec_tls: bool,
    pub glibc_needs: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Lasting,
    Once,
    /// Once, and with the bulk of the file left out.
    Excerpt,
}

/// Whether a file that begins with `start` is worth a survey.
pub fn is_binary(start: &[u8]) -> bool {
    start.starts_with(elf::MAGIC) || device_code::is_bare(start)
}

impl Survey {
    pub fn take(path: &str, node: &Node, source: &dyn Source, access: Access) -> Self {
        let library = identify::library(path, node, source);
        let mut survey =
            Self { library, wishes: Vec::new(), device_code: None, dbgapi_era: None, musl_fit: None, gaps: Vec::new() };
        let budget = if access == Access::Excerpt { 0 } else { DEVICE_CODE_BUDGET };
        let elf = match Elf::parse(source) {
            Ok(elf) => elf,
            Err(_) if source.read_up_to(0, 4).is_ok_and(|start| start == elf::MAGIC) => return survey,
            Err(_) => return Self { device_code: device_code::of_bare(source, budget), ..survey },
        };
        let sections = elf.sections().unwrap_or_else(|| {
            survey.gaps.push("has a damaged table of sections");
            Vec::new()
        });
        survey.device_code = device_code::of_elf(source, &elf, &sections, budget);
        if let Some(contents) = survey.device_code.as_mut().filter(|_| access == Access::Excerpt) {
            contents.unread = Some(Unread::TooMuch);
        }
        survey.read_notes(&elf);
        if elf.imports_dlopen() {
            survey.read_strings(&elf, &sections);
        }
        survey.dbgapi_era = (survey.library.file.family() == Some(Family::Dbgapi)).then(|| debugger::era(&elf));
        survey.musl_fit = (access != Access::Lasting).then(|| MuslFit::of(&elf, &survey.library.linkage));
        survey
    }

    /// Whether it is meant for the loader, and not for a GPU.
    pub fn is_for_host(&self) -> bool {
        let is_bare_code = self.library.defect.is_some() && self.device_code.is_some();
        !is_bare_code && !device_code::is_for_gpu(self.library.linkage.arch.machine)
    }

    fn read_notes(&mut self, elf: &Elf) {
        for note in elf.notes() {
            let Some(declarations) = dlopen_note::parse(&note) else {
                self.gaps.push("has a .note.dlopen that is not valid");
                continue;
            };
            for declaration in declarations {
                let is_for_gpu = declaration.soname.iter().any(|name| Family::named(name).is_some());
                if is_for_gpu || declaration.priority == Priority::Required {
                    self.wishes
                        .push(Wish { names: declaration.soname, source: RequestSource::Note(declaration.priority) });
                }
            }
        }
    }

    fn read_strings(&mut self, elf: &Elf, sections: &[Section]) {
        // A library that names itself does so for messages, or to stay loaded.
        let own = self.library.file.family();
        let names = elf.library_names(sections, |name| Family::named(name).is_some_and(|family| Some(family) != own));
        let is_declared =
            |name: &String| self.wishes.iter().flat_map(|wish| &wish.names).any(|it| stem(it) == stem(name));
        let mut names: Vec<_> = names.into_iter().filter(|name| !is_declared(name)).collect();
        names.sort_by(|one, other| stem(one).cmp(stem(other)));
        let by_library = names.chunk_by(|one, other| stem(one) == stem(other));
        self.wishes.extend(by_library.map(|names| Wish { names: names.to_vec(), source: RequestSource::String }));
    }
}

impl MuslFit {
    pub fn of(elf: &Elf, linkage: &Linkage) -> Self {
        let interpreter = linkage.interpreter.iter().filter(|path| !base_name(path).starts_with("ld-musl-"));
        let libraries = linkage.needed.iter().filter(|name| musl::lacks_library(name));
        let symbols = elf.imports().into_iter().map(|import| import.name).filter(|name| musl::lacks_symbol(name));
        let glibc_needs = match musl::is_its_own(linkage) {
            Some(false) => interpreter.chain(libraries).cloned().chain(symbols).collect(),
            _ => Vec::new(),
        };
        Self { initial_exec_tls: elf.uses_initial_exec_tls(), glibc_needs }
    }
}
