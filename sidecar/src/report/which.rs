//! The answer of `which`, as data. The JSON format is these types.

use serde::Serialize;

use crate::rules::failure_reason;
use crate::snapshot::which::{self as gathered, Loss};
use crate::snapshot::{Failure, File, Found};
use crate::text::{base_name, dir_name};

/// Hides what `--redact` hides.
type Shown<'a> = &'a dyn Fn(&str) -> String;

#[derive(Serialize)]
pub struct Which {
    pub schema: u32,
    /// The name that the loader is given.
    pub requested: String,
    /// The program or library that asks.
    #[serde(rename = "for")]
    pub asker: Option<String>,
    pub loader: &'static str,
    /// The name that the link map would have, or `null` if no file would be found.
    pub path: Option<String>,
    pub found_by: Option<&'static str>,
    pub found_by_detail: Option<String>,
    /// The asker has the file from its start.
    pub already_loaded: bool,
    #[serde(flatten)]
    pub file: Identity,
    /// Why no file is found, or why the one that is found would not load.
    pub error: Option<String>,
    /// Where the loader looks, when it finds nothing.
    pub searched: Vec<String>,
    pub other_name: Option<OtherName>,
    /// Every other copy.
    pub lost: Vec<Loser>,
}

#[derive(Default, Serialize)]
pub struct Identity {
    pub real_path: Option<String>,
    pub soname: Option<String>,
    /// Which GPU library it is.
    pub library: Option<&'static str>,
    pub version: Option<String>,
}

/// What a request for `.so` gets, beside one for `.so.1`, or the reverse.
#[derive(Serialize)]
pub struct OtherName {
    pub requested: String,
    pub path: Option<String>,
    pub same_file: bool,
    /// It is the same file, or a copy of it.
    pub same_build: bool,
}

#[derive(Serialize)]
pub struct Loser {
    pub path: String,
    #[serde(flatten)]
    pub file: Identity,
    pub why: String,
}

impl Which {
    pub fn new(which: &gathered::Which, shown: Shown) -> Self {
        let found = which.answer.as_ref().ok();
        let failure = which.answer.as_ref().err().or(which.failure.as_ref());
        let searched = which.answer.as_ref().err().map_or(&[][..], |failure| &failure.searched);
        Self {
            schema: super::SCHEMA,
            requested: shown(&which.name),
            asker: which.asker.as_deref().map(shown),
            loader: if which.is_musl { "musl" } else { "glibc" },
            path: found.map(|found| shown(&found.path)),
            found_by: found.map(|found| found.via.kind()),
            found_by_detail: found.map(|found| shown(&found.via.to_string())),
            already_loaded: which.is_loaded,
            file: Identity::new(found.map(|found| &found.file), shown),
            error: failure.map(|failure| shown(&failure_reason(failure))),
            searched: searched.iter().map(|via| shown(&via.to_string())).collect(),
            other_name: which
                .other_name
                .as_ref()
                .map(|(name, other)| OtherName::new(name, other.as_ref(), found, shown)),
            lost: which.losers.iter().map(|loser| Loser::new(which, loser, shown)).collect(),
        }
    }
}

impl Identity {
    fn new(file: Option<&File>, shown: Shown) -> Self {
        let Some(file) = file else { return Self::default() };
        Self {
            real_path: Some(shown(&file.real_path)),
            soname: file.soname.as_deref().map(shown),
            library: file.title(),
            version: if file.is_stub() { None } else { file.version().map(str::to_owned) },
        }
    }
}

impl OtherName {
    fn new(name: &str, found: Option<&Found>, winner: Option<&Found>, shown: Shown) -> Self {
        let both = found.zip(winner);
        Self {
            requested: shown(name),
            path: found.map(|found| shown(&found.path)),
            same_file: both.is_some_and(|(found, winner)| found.file.is_same(&winner.file)),
            same_build: both.is_some_and(|(found, winner)| found.file.is_same_build(&winner.file)),
        }
    }
}

impl Loser {
    fn new(which: &gathered::Which, loser: &gathered::Loser, shown: Shown) -> Self {
        let why = shown(&why_it_loses(which, loser));
        Self { path: shown(&loser.path), file: Identity::new(loser.file.as_ref(), shown), why }
    }
}

fn why_it_loses(which: &gathered::Which, loser: &gathered::Loser) -> String {
    match &loser.why {
        Loss::Later(via) if which.answer.is_ok() => format!("it comes later in the search, by {via}"),
        Loss::Later(via) => format!("the search ends before it comes to {via}"),
        Loss::NotSearchedFor(via) => format!("a loaded library answers to the name, so the loader never tries {via}"),
        Loss::Unusable(cause) => {
            let reason =
                failure_reason(&Failure { name: loser.path.clone(), cause: cause.clone(), ..Failure::default() });
            reason.replacen(&loser.path, "it", 1)
        }
        Loss::NotThatPath => "the request is a path, so no directory is searched".to_owned(),
        Loss::OtherName => format!("it is not called {}", base_name(&which.name)),
        Loss::OnlyInConf(conf) if which.is_musl => {
            format!("its directory is in {}, which musl does not read", conf.file)
        }
        Loss::OnlyInConf(conf) => {
            format!("its directory is in {}, but ld.so.cache gives another copy first, or is stale", conf.file)
        }
        Loss::OffPath => {
            format!("the loader does not look in its directory{}", kind_of_directory(dir_name(&loser.path)))
        }
    }
}

fn kind_of_directory(dir: &str) -> &'static str {
    if dir.contains("/site-packages/") || dir.contains("/dist-packages/") {
        "; a wheel's libraries are found by a RUNPATH or by their paths"
    } else if dir.contains("/artifacts/") {
        "; Julia opens an artifact by its path"
    } else {
        ""
    }
}
