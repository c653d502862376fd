//! A fix as data, so that it can be tried, merged, and worded for whoever has to apply it.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Env, LoadId, Process, ProcessId, Snapshot};
use crate::text::{base_name, shell_word};

/// One thing that the user can do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Takes entries out of a list such as `LD_LIBRARY_PATH` or `LD_PRELOAD`.
    RemoveFromPath {
        variable: String,
        entries: Vec<String>,
    },
    /// Puts entries at the front of such a list.
    PrependToPath {
        variable: String,
        entries: Vec<String>,
    },
    SetVariable {
        name: String,
        value: String,
    },
    UnsetVariable(String),
    RenameVariable {
        name: String,
        new_name: String,
    },
    Symlink {
        link: String,
        target: String,
    },
    /// The code that made this load has to ask for another name.
    AskFor {
        load: LoadId,
        name: String,
    },
    /// The code that made this load has to keep its handle.
    KeepOpen(LoadId),
    /// What no model can try, such as an install or a container's flag.
    Advice(String),
}

impl Change {
    pub fn remove_from(variable: &str, entry: &str) -> Self {
        Self::RemoveFromPath { variable: variable.to_owned(), entries: vec![entry.to_owned()] }
    }

    pub fn prepend_to(variable: &str, entry: &str) -> Self {
        Self::PrependToPath { variable: variable.to_owned(), entries: vec![entry.to_owned()] }
    }

    pub fn set(name: &str, value: &str) -> Self {
        Self::SetVariable { name: name.to_owned(), value: value.to_owned() }
    }

    pub fn unset(name: &str) -> Self {
        Self::UnsetVariable(name.to_owned())
    }

    pub fn symlink(link: &str, target: &str) -> Self {
        Self::Symlink { link: link.to_owned(), target: target.to_owned() }
    }

    pub fn ask_for(load: LoadId, name: &str) -> Self {
        Self::AskFor { load, name: name.to_owned() }
    }

    /// Makes the change, if it is one to a variable.
    pub fn apply_to(&self, env: &mut Env) {
        match self {
            Self::RemoveFromPath { variable, entries } => {
                let Some(list) = env.get_mut(variable) else { return };
                let separators: &[char] = if variable == "LD_PRELOAD" { &[':', ' '] } else { &[':'] };
                let left = list.split(separators).filter(|entry| !entries.iter().any(|removed| removed == entry));
                *list = left.collect::<Vec<_>>().join(":");
            }
            Self::PrependToPath { variable, entries } => {
                let old = env.remove(variable).filter(|list| !list.is_empty());
                env.insert(variable.clone(), entries.iter().cloned().chain(old).collect::<Vec<_>>().join(":"));
            }
            Self::SetVariable { name, value } => drop(env.insert(name.clone(), value.clone())),
            Self::UnsetVariable(name) => drop(env.remove(name)),
            Self::RenameVariable { name, new_name } => {
                if let Some(value) = env.remove(name) {
                    env.insert(new_name.clone(), value);
                }
            }
            Self::Symlink { .. } | Self::AskFor { .. } | Self::KeepOpen(_) | Self::Advice(_) => {}
        }
    }

    /// One change for both, if they do the same to one list and `next` has a further entry.
    pub fn extended_by(&self, next: &Self) -> Option<Self> {
        let mut both = self.clone();
        match (&mut both, next) {
            (Self::RemoveFromPath { variable, entries }, Self::RemoveFromPath { variable: other, entries: more })
            | (Self::PrependToPath { variable, entries }, Self::PrependToPath { variable: other, entries: more })
                if variable == other =>
            {
                for entry in more {
                    if !entries.contains(entry) {
                        entries.push(entry.clone());
                    }
                }
            }
            _ => {}
        }
        (both != *self).then_some(both)
    }

    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::RemoveFromPath { variable, .. } | Self::PrependToPath { variable, .. } => Some(variable),
            Self::SetVariable { name, .. } | Self::UnsetVariable(name) | Self::RenameVariable { name, .. } => {
                Some(name)
            }
            _ => None,
        }
    }

    /// The load whose caller has to change.
    pub fn load(&self) -> Option<LoadId> {
        match self {
            Self::AskFor { load, .. } | Self::KeepOpen(load) => Some(*load),
            _ => None,
        }
    }
}

impl From<String> for Change {
    fn from(advice: String) -> Self {
        Self::Advice(advice)
    }
}

impl From<&String> for Change {
    fn from(advice: &String) -> Self {
        Self::Advice(advice.clone())
    }
}

impl From<&str> for Change {
    fn from(advice: &str) -> Self {
        Self::Advice(advice.to_owned())
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::RemoveFromPath { variable, entries } => match entries.as_slice() {
                [entry] if entry.is_empty() => write!(out, "remove the empty {variable} entry"),
                [entry] => write!(out, "remove {variable} entry {entry}"),
                _ => write!(out, "remove {variable} entries {}", entries.join(" and ")),
            },
            Self::PrependToPath { variable, entries } => write!(out, "put {} first in {variable}", entries.join(":")),
            Self::SetVariable { name, value } => write!(out, "export {name}={}", shell_word(value)),
            Self::UnsetVariable(name) => write!(out, "unset {name}"),
            Self::RenameVariable { name, new_name } => write!(out, "rename {name} to {new_name}"),
            Self::Symlink { link, target } => write!(out, "ln -s {} {}", shell_word(target), shell_word(link)),
            Self::AskFor { name, .. } => write!(out, "ask for \"{name}\""),
            Self::KeepOpen(_) => write!(out, "keep the first handle open, or open it with RTLD_NODELETE"),
            Self::Advice(advice) => out.write_str(advice),
        }
    }
}

/// A change that was tried on the models.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Trial {
    pub finding: FindingKey,
    pub change: Change,
    /// The finding went away, and no other came.
    pub cures: bool,
}

/// Finds a finding again when the same snapshot is judged later.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct FindingKey {
    pub code: String,
    pub process: Option<ProcessId>,
    pub load: Option<LoadId>,
    /// Its first file or variable.
    pub subject: Option<String>,
}

/// Where package managers put their files.
const PACKAGE_DIRS: [&str; 7] =
    ["/site-packages/", "/dist-packages/", "/artifacts/", "/packages/", "/nix/store/", "/opt/rocm", "/usr/lib"];

impl Snapshot {
    /// Whether the code that made a load is known to be the user's to change.
    pub fn is_users_code(&self, process: &Process, id: LoadId) -> bool {
        let Some(load) = process.load(id) else { return false };
        match load.stack.as_ref().and_then(|stack| stack.place()) {
            Some(place) => !PACKAGE_DIRS.iter().any(|dir| place.contains(dir)),
            None => {
                let has_owner = load.caller.as_ref().is_some_and(|caller| self.owners.contains_key(caller));
                !has_owner && !load.is_by_interpreter() && !process.is_packaged_code(id)
            }
        }
    }
}

impl Process {
    /// Whether the file that made a load came with a package. An interpreter only passes its scripts' requests on.
    pub fn is_packaged_code(&self, id: LoadId) -> bool {
        let Some(load) = self.load(id).filter(|load| !load.is_by_interpreter()) else { return false };
        let Some(caller) = &load.caller else { return false };
        let is_vendors = load.caller_load.and_then(|id| self.load(id)).is_some_and(|it| it.vendor().is_some());
        is_vendors || PACKAGE_DIRS.iter().any(|dir| caller.contains(dir))
    }
}

impl super::Load {
    /// Whether Python's or Julia's own loader made it.
    pub fn is_by_interpreter(&self) -> bool {
        let name = base_name(self.caller.as_deref().unwrap_or_default());
        let loaders = ["libjulia", "_ctypes", "_cffi_backend", "libpython", "python"];
        self.is_at_run_time() && loaders.iter().any(|start| name.starts_with(start))
    }
}

/// Additions to the program's environment under which the loader model gives every request what it got under `--fix`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Keep {
    /// Directories to put at the front of `LD_LIBRARY_PATH`.
    pub library_path: Vec<String>,
    /// Files to put at the end of `LD_PRELOAD`, behind the tools that are there.
    pub preloads: Vec<String>,
    /// The command that gpuwhy was given.
    pub argv: Vec<String>,
}
