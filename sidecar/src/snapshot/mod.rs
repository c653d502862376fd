//! Plain data: everything that the rules need, and nothing that touches the machine.
//!
//! A recording is a snapshot on disk. So a field keeps its name and meaning, and a new one has a default.

mod debugger;
pub mod device_code;
mod failure;
mod file;
mod host;
pub mod package;
mod process;
mod setup;
mod transcript;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::debugger::*;
pub use self::failure::*;
pub use self::file::*;
pub use self::host::*;
pub use self::process::*;
pub use self::setup::*;
pub use self::transcript::*;
use crate::vendors::Vendor;

/// Environment variables, from the allow-list only.
pub type Env = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact<T> {
    Known(T),
    #[default]
    Absent,
    Unreadable(String),
}

impl<T> Fact<T> {
    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Known(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    pub fn and_then<U>(self, convert: impl FnOnce(T) -> Fact<U>) -> Fact<U> {
        match self {
            Self::Known(value) => convert(value),
            Self::Absent => Fact::Absent,
            Self::Unreadable(why) => Fact::Unreadable(why),
        }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Fact<U> {
        self.and_then(|value| Fact::Known(convert(value)))
    }
}

/// Who took a snapshot, and where.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub host: String,
    pub user: String,
    pub home: String,
    pub rank: Option<Rank>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rank {
    pub number: u32,
    /// How many ranks the launcher started.
    pub of: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    pub origin: Origin,
    pub processes: Vec<Process>,
    /// What could not be traced or read, as sentences.
    pub gaps: Vec<String>,
    pub setups: Vec<Setup>,
    pub debuggers: Vec<Debugger>,
    pub host: Option<Host>,
    /// The GPU libraries on the machine, when it was searched for them.
    pub installed: Option<Vec<File>>,
    pub transcripts: Vec<Transcript>,
    pub probe: Option<Probe>,
    pub device_code: Option<device_code::DeviceCode>,
    pub packages: Option<package::Packages>,
    /// What `--fix` changed, when it was asked for.
    pub corrections: Option<Vec<String>>,
    /// The package that installed a file, by its real path.
    pub owners: BTreeMap<String, String>,
    /// The callers in findings that were written in Rust.
    pub rust_callers: Vec<String>,
}

impl Snapshot {
    pub fn programs(&self) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(|process| process.is_judged())
    }

    /// Its own origin, then each other host that a process ran on.
    pub fn origins(&self) -> Vec<Origin> {
        let hosts: BTreeSet<_> =
            self.processes.iter().map(|it| &it.host).filter(|it| **it != self.origin.host).collect();
        let others = hosts.into_iter().map(|host| Origin { host: host.clone(), ..Origin::default() });
        [self.origin.clone()].into_iter().chain(others).collect()
    }

    pub fn debugger(&self, vendor: Vendor) -> Option<&Debugger> {
        self.debuggers.iter().find(|debugger| debugger.vendor == vendor)
    }

    pub fn dbgapi(&self) -> Option<&Dbgapi> {
        self.debugger(Vendor::Amd)?.dbgapi.as_ref()
    }

    pub fn setups_of(&self, vendor: Vendor) -> impl Iterator<Item = &Setup> {
        self.setups.iter().filter(move |setup| setup.vendor == vendor)
    }

    pub fn uses(&self, vendor: Vendor) -> bool {
        self.setups_of(vendor).next().is_some()
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
