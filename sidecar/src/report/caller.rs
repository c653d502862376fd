//! Who is really behind a load, and in what language.

use crate::rules::Remedy;
use crate::snapshot::{Load, LoadId, Process, Snapshot};
use crate::text::base_name;

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Julia,
    Python,
    Rust,
    C,
}

pub struct Caller<'a> {
    pub path: &'a str,
    language: Language,
    /// For a language's own loader: the nearest package in the loads, and how many loads back it is.
    package: Option<(usize, &'a str)>,
    is_at_run_time: bool,
}

impl<'a> Caller<'a> {
    pub fn of(snapshot: &Snapshot, process: &'a Process, index: LoadId) -> Option<Self> {
        let load = process.load(index)?;
        let path = load.caller.as_deref()?;
        let begins =
            |starts: &[&str]| load.is_at_run_time() && starts.iter().any(|start| base_name(path).starts_with(start));
        let language = match () {
            () if begins(&["libjulia"]) => Language::Julia,
            () if begins(&["_ctypes", "_cffi_backend", "libpython", "python"]) => Language::Python,
            () if snapshot.rust_callers.iter().any(|caller| caller == path) => Language::Rust,
            () => Language::C,
        };
        // A package's own compiled code is loaded just before it runs.
        let recent = process.loads[..=index.0].iter().rev().filter(|load| load.is_at_run_time());
        let package = recent.enumerate().find_map(|(back, load)| Some((back, package_of(load, language)?)));
        Some(Self { path, language, package, is_at_run_time: load.is_at_run_time() })
    }

    /// The name of the language whose own loader this is.
    fn loader_of(&self) -> Option<&'static str> {
        match self.language {
            Language::Julia => Some("Julia"),
            Language::Python => Some("Python"),
            Language::Rust | Language::C => None,
        }
    }

    pub fn behind(&self) -> Option<String> {
        let (name, language) = (base_name(self.path), self.loader_of()?);
        let source = match self.package {
            Some((0, package)) => format!("{language} code, probably in {package}"),
            Some((_, package)) => {
                format!("{language} code; the last package to load a library before it was {package}")
            }
            None => format!("{language} code"),
        };
        Some(format!("{name} is only {language}'s own loader: the request comes from {source}"))
    }

    /// Advice that names a language's loader is meant for the code behind it.
    pub fn blame(&self, fix: &str) -> String {
        match self.loader_of() {
            Some(language) => {
                fix.replace(&format!("make {} ", base_name(self.path)), &format!("make the {language} code "))
            }
            None => fix.to_owned(),
        }
    }

    pub fn example(&self, remedy: &Remedy) -> Option<String> {
        let example = match (remedy, self.language) {
            (Remedy::AskFor(name), Language::Julia) => {
                format!("Julia: Libdl.dlopen(\"{name}\"), and that name in each ccall")
            }
            (Remedy::AskFor(name), Language::Python) => format!("Python: ctypes.CDLL(\"{name}\")"),
            (Remedy::AskFor(name), Language::Rust) => format!("Rust: libloading::Library::new(\"{name}\")"),
            (Remedy::AskFor(name), Language::C) => format!("C: dlopen(\"{name}\", RTLD_NOW)"),
            (Remedy::KeepOpen, Language::Julia) => {
                "Julia: drop the Libdl.dlclose, or add Libdl.RTLD_NODELETE".to_owned()
            }
            (Remedy::KeepOpen, Language::Python) => {
                "Python: ctypes.CDLL(name, mode=os.RTLD_NOW | os.RTLD_NODELETE)".to_owned()
            }
            (Remedy::KeepOpen, Language::Rust) => {
                "Rust: keep the Library in a static, or std::mem::forget it".to_owned()
            }
            (Remedy::KeepOpen, Language::C) => "C: dlopen(name, RTLD_NOW | RTLD_NODELETE)".to_owned(),
        };
        self.is_at_run_time.then_some(example)
    }
}

fn package_of(load: &Load, language: Language) -> Option<&str> {
    let path = load.found.as_ref().map_or(&load.requested, |found| &found.path);
    let (_, below) = match language {
        // Julia's own standard library is compiled under share/julia.
        Language::Julia if !path.contains("/share/julia/") => path.split_once("/compiled/v")?.1.split_once('/')?,
        Language::Python => path.split_once("/site-packages/").or(path.split_once("/dist-packages/"))?,
        _ => return None,
    };
    below.split(['/', '.']).next()
}
