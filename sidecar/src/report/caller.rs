//! Who is really behind a load, and in what language.

use crate::rules::Change;
use crate::snapshot::stack::{self, Frame, Stack};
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
    /// The stack of the request or, for a library's need, of the request that brought that library.
    pub stack: Option<&'a Stack>,
    load: &'a Load,
    language: Language,
}

impl<'a> Caller<'a> {
    pub fn of(snapshot: &Snapshot, process: &'a Process, index: LoadId) -> Option<Self> {
        let load = process.load(index)?;
        let path = load.caller.as_deref()?;
        let stack = process.ancestry(index).find(|load| load.is_at_run_time()).and_then(|load| load.stack.as_deref());
        let mut caller = Self { path, stack, load, language: Language::C };
        let is_rust = snapshot.rust_callers.iter().any(|caller| caller == path);
        let of_file = caller.loader_of().or(is_rust.then_some(Language::Rust));
        caller.language = caller.asker().map(Language::of).or(of_file).unwrap_or(Language::C);
        Some(caller)
    }

    /// A language's own loader only passes requests on, so its package is not to blame.
    pub fn is_only_a_loader(&self) -> bool {
        self.loader_of().is_some()
    }

    /// The language whose own loader this is.
    fn loader_of(&self) -> Option<Language> {
        if !self.load.is_by_interpreter() {
            return None;
        }
        Some(if base_name(self.path).starts_with("libjulia") { Language::Julia } else { Language::Python })
    }

    /// The frame that made this very request, if its line is known.
    fn asker(&self) -> Option<&'a Frame> {
        let stack = self.load.stack.as_deref().filter(|stack| stack.unreadable.is_none())?;
        stack.asker().filter(|frame| frame.place().is_some())
    }

    /// Sentences on the code behind the caller.
    pub fn behind(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        let source = self.asker().map(|frame| format!("the request comes from {}", line_of(frame)));
        match self.loader_of() {
            Some(language) => {
                let source = source.unwrap_or_else(|| self.guess(language));
                sentences.push(format!("{} is only {}'s own loader: {source}", base_name(self.path), language.name()));
            }
            None => sentences.extend(source),
        }
        if let Some(stack) = self.stack
            && self.asker().is_none()
        {
            sentences.extend(stack.first_line().map(|frame| format!("it is reached from {}", line_of(frame))));
            sentences.extend(why_no_line(stack).map(|why| format!("the line that asked is not known: {why}")));
        }
        sentences
    }

    fn guess(&self, language: Language) -> String {
        let package = package_of(self.load, language).map(|package| format!(", probably in {package}"));
        let hint = if self.stack.is_none() { "; gpuwhy run --stacks names the line" } else { "" };
        format!("the request comes from {} code{}{hint}", language.name(), package.unwrap_or_default())
    }

    /// Who has to change the request: its line if that is known, and never a language's own loader.
    pub fn author(&self) -> String {
        match (self.asker().and_then(Frame::place), self.loader_of()) {
            (Some(place), _) => place,
            (None, Some(language)) => format!("the {} code", language.name()),
            (None, None) => base_name(self.path).to_owned(),
        }
    }

    pub fn example(&self, change: &Change) -> Option<String> {
        let example = match (change, self.language) {
            (Change::AskFor { name, .. }, Language::Julia) => {
                format!("Julia: Libdl.dlopen(\"{name}\"), and that name in each ccall")
            }
            (Change::AskFor { name, .. }, Language::Python) => format!("Python: ctypes.CDLL(\"{name}\")"),
            (Change::AskFor { name, .. }, Language::Rust) => format!("Rust: libloading::Library::new(\"{name}\")"),
            (Change::AskFor { name, .. }, Language::C) => format!("C: dlopen(\"{name}\", RTLD_NOW)"),
            (Change::KeepOpen(_), Language::Julia) => {
                "Julia: drop the Libdl.dlclose, or add Libdl.RTLD_NODELETE".to_owned()
            }
            (Change::KeepOpen(_), Language::Python) => {
                "Python: ctypes.CDLL(name, mode=os.RTLD_NOW | os.RTLD_NODELETE)".to_owned()
            }
            (Change::KeepOpen(_), Language::Rust) => {
                "Rust: keep the Library in a static, or std::mem::forget it".to_owned()
            }
            (Change::KeepOpen(_), Language::C) => "C: dlopen(name, RTLD_NOW | RTLD_NODELETE)".to_owned(),
            _ => return None,
        };
        self.load.is_at_run_time().then_some(example)
    }
}

impl Language {
    fn of(frame: &Frame) -> Self {
        match frame.language {
            stack::Language::Julia => Self::Julia,
            stack::Language::Python => Self::Python,
            stack::Language::Native if frame.file.as_ref().is_some_and(|file| file.ends_with(".rs")) => Self::Rust,
            stack::Language::Native => Self::C,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Julia => "Julia",
            Self::Python => "Python",
            Self::Rust => "Rust",
            Self::C => "C",
        }
    }
}

/// `FILE:LINE, in FUNCTION`.
fn line_of(frame: &Frame) -> String {
    let place = frame.place().unwrap_or_default();
    frame.function.as_ref().map_or(place.clone(), |function| format!("{place}, in {function}"))
}

/// `None` when a later frame has a line, as when a program calls into a vendor's library.
fn why_no_line(stack: &Stack) -> Option<String> {
    if stack.unreadable.is_some() || stack.first_line().is_some() {
        return stack.unreadable.clone();
    }
    Some(match stack.asker().filter(|frame| frame.object.is_some()) {
        Some(frame) => format!("{} has no debug information", frame.object_name()),
        None => "no frame of its stack has a line".to_owned(),
    })
}

/// The package that the requested file lies in.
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
