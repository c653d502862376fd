//! Why a library does not load.

use serde::{Deserialize, Serialize};

use super::{ConfEntry, Found, Via, is_default};
use crate::catalogue::libraries::classify;
use crate::catalogue::{Family, Vendor};

/// The model's answer to a request that nobody has made yet.
pub type Lookup = Result<Found, Box<Failure>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Failure {
    /// The name that failed: the request, or a library that it needs.
    pub name: String,
    /// The files that lead from the request to `name`, each needing the next.
    pub chain: Vec<String>,
    /// The GPU library that this keeps from loading.
    pub family: Option<Family>,
    /// Set when the file that was asked for is a framework's plug-in for this vendor's GPUs: it needs a GPU library.
    #[serde(skip_serializing_if = "is_default")]
    pub plug_in_for: Option<Vendor>,
    pub cause: Cause,
    pub searched: Vec<Via>,
    /// Sound copies that the loader did not take.
    pub copies: Vec<Found>,
    /// Further GPU libraries that the same file needs, and that are off the search path too.
    #[serde(skip_serializing_if = "is_default")]
    pub also_off_path: Vec<String>,
    /// The GPU libraries that the same file needs after `name`, which the loader never came to.
    #[serde(skip_serializing_if = "is_default")]
    pub needed_next: Vec<String>,
    /// Those of them that are installed nowhere either.
    #[serde(skip_serializing_if = "is_default")]
    pub also_absent: Vec<String>,
    /// The C library that the last file of the chain was built for, when the process has the other one.
    #[serde(skip_serializing_if = "is_default")]
    pub built_for: Option<String>,
}

impl Failure {
    /// Whose GPUs this keeps out of reach, if any.
    pub fn vendor(&self) -> Option<Vendor> {
        let by_name = || self.chain.iter().chain([&self.name]).find_map(|name| classify(name).vendor());
        self.family.map(Family::vendor).or(self.plug_in_for).or_else(by_name)
    }
}

/// The library that should have held a symbol or a version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Provider {
    pub found: Found,
    /// Who brought it in, when it was there before the request.
    pub loaded_earlier_by: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// No copy is in any place that was looked at.
    Absent,
    /// Only another name of the library is installed: `path`.
    OnlyVersioned {
        path: String,
    },
    OtherVersion {
        path: String,
    },
    OffPath {
        path: String,
    },
    StaleCache {
        path: String,
        conf: ConfEntry,
    },
    MuslIgnoresConf {
        path: String,
        conf: ConfEntry,
        path_file: String,
    },
    RunpathNotInherited {
        path: String,
        of: String,
    },
    WrapperIsCaller {
        path: String,
        wrapper: String,
    },
    PathSetTooLate {
        path: String,
    },
    DanglingLink {
        path: String,
        target: String,
    },
    LinkLoop {
        path: String,
    },
    Denied {
        path: String,
    },
    /// `defect` completes a sentence that begins with the path.
    Unusable {
        path: String,
        via: Via,
        defect: String,
    },
    WrongArch {
        path: String,
        is: String,
        wanted: String,
    },
    MissingVersion {
        version: String,
        provider: Provider,
    },
    MissingSymbol {
        symbol: String,
        provider: Option<Provider>,
    },
    StaticTls,
    ExecutableStack,
    /// The files show no reason; the loader's message, if the program read it, is all there is.
    #[default]
    Unexplained,
}

impl Cause {
    /// Whether the loader found no file of that name at all.
    pub fn is_not_found(&self) -> bool {
        self.is_not_installed() || self.missed_copy().is_some()
    }

    pub fn is_not_installed(&self) -> bool {
        matches!(self, Self::Absent | Self::OtherVersion { .. })
    }

    /// No other copy helps then: glibc's libraries work only with their own loader.
    pub fn needs_newer_glibc(&self) -> bool {
        matches!(self, Self::MissingVersion { version, .. } if version.starts_with("GLIBC_"))
    }

    /// The installed copy that the search did not reach.
    pub fn missed_copy(&self) -> Option<&str> {
        match self {
            Self::OnlyVersioned { path }
            | Self::OffPath { path }
            | Self::StaleCache { path, .. }
            | Self::MuslIgnoresConf { path, .. }
            | Self::RunpathNotInherited { path, .. }
            | Self::WrapperIsCaller { path, .. }
            | Self::PathSetTooLate { path } => Some(path),
            _ => None,
        }
    }

    /// The missed copy, when the program or the system was plainly set up to use it.
    pub fn intended_copy(&self) -> Option<&str> {
        if matches!(self, Self::OffPath { .. }) {
            return None;
        }
        self.missed_copy()
    }

    /// The symbol or symbol version that is missing.
    pub fn symbol(&self) -> Option<&str> {
        match self {
            Self::MissingVersion { version: symbol, .. } | Self::MissingSymbol { symbol, .. } => Some(symbol),
            _ => None,
        }
    }

    pub fn provider(&self) -> Option<&Provider> {
        match self {
            Self::MissingVersion { provider, .. } => Some(provider),
            Self::MissingSymbol { provider, .. } => provider.as_ref(),
            _ => None,
        }
    }

    /// The file that the cause is about.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::OtherVersion { path }
            | Self::DanglingLink { path, .. }
            | Self::LinkLoop { path }
            | Self::Denied { path }
            | Self::Unusable { path, .. }
            | Self::WrongArch { path, .. } => Some(path),
            _ => self.missed_copy().or(self.provider().map(|provider| provider.found.file.real_path.as_str())),
        }
    }
}
