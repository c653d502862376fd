//! Packages as they would be once installed together. Every path is one of that installed tree.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Dbgapi, File, Found, Lookup};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Packages {
    /// Those that are audited, then those that a database or an index lists.
    pub packages: Vec<Package>,
    /// The package of each path that is named below, as an index into `packages`.
    pub owners: BTreeMap<String, usize>,
    /// Whether any program, library or link to one was audited.
    pub has_subjects: bool,
    /// The tree has its own loader, so what it lacks is really missing.
    pub is_whole_system: bool,
    pub requests: Vec<Request>,
    pub broken_links: Vec<BrokenLink>,
    pub splits: Vec<Split>,
    pub obstacles: Vec<Obstacle>,
    /// The stubs that any program gets when it asks for their names.
    pub exposed_stubs: Vec<Found>,
    pub hsa_runtimes: Vec<File>,
    pub dbgapis: Vec<Dbgapi>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Package {
    /// What it calls itself, or else the path that it was given by.
    pub name: String,
    pub format: Format,
    pub standing: Standing,
    /// `None` where there is no metadata to say.
    pub depends: Option<Vec<String>>,
    pub provides: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// A file, a folder or a plain tarball.
    #[default]
    Loose,
    Apk,
    Deb,
    Wheel,
    Conda,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Audited,
    /// A root file system, or a package in one.
    Installed,
    /// Only an index knows it; its files are not in the tree.
    Listed,
}

/// One file's wish for a GPU library, or for a library that its note requires.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub caller: String,
    pub name: String,
    pub source: RequestSource,
    /// The other names that the caller tries for the same library.
    pub alternatives: Vec<String>,
    pub lookup: Lookup,
    /// The library under any of its names, anywhere in the tree. The one that the search finds comes first.
    pub copies: Vec<Copy>,
    /// The entries of the caller's RPATH or RUNPATH that name a folder of stubs.
    pub stub_dirs: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestSource {
    Needed,
    Recording,
    Note(Priority),
    /// The file imports `dlopen` and holds the name.
    String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Required,
    #[default]
    Recommended,
    Suggested,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Copy {
    pub path: String,
    pub is_link: bool,
    pub soname: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BrokenLink {
    pub path: String,
    pub fault: LinkFault,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LinkFault {
    Dangling {
        target: String,
    },
    Loop,
    /// The path is, or leads to, the empty file `file`.
    Empty {
        file: String,
    },
    /// The library at the path cannot be had by its SONAME.
    NoSonameLink {
        soname: String,
        is_asked_for: bool,
    },
    LinkLeavesRoot {
        target: String,
    },
    /// The path is as the archive spells it.
    PathLeavesRoot,
}

/// Two names of one library that lead to different files.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Split {
    pub unversioned: Found,
    pub versioned: Found,
}

/// Something in a file that makes a loader refuse it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Obstacle {
    pub file: File,
    pub kind: ObstacleKind,
    /// An audited file that opens it at run time, directly or through what it opens.
    pub opened_by: Option<String>,
    /// An audited program that has it from the start.
    pub linked_by: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ObstacleKind {
    /// `defect` completes a sentence that begins with the path.
    Damaged {
        defect: String,
    },
    ExecutableStack,
    InitialExecTlsOnMusl,
    /// The loader, libraries and symbols that it needs and musl lacks.
    GlibcOnMusl {
        needs: Vec<String>,
        has_gcompat: bool,
    },
}

impl Packages {
    pub fn owner(&self, path: &str) -> Option<&Package> {
        self.packages.get(*self.owners.get(path)?)
    }

    /// The paths whose owners a rule may ask for.
    pub fn paths(&self) -> Vec<String> {
        let mut paths = BTreeSet::new();
        for request in &self.requests {
            paths.insert(&request.caller);
            paths.extend(request.copies.iter().map(|copy| &copy.path));
            paths.extend(request.lookup.iter().map(|found| &found.file.real_path));
        }
        paths.extend(self.broken_links.iter().map(|link| &link.path));
        paths.extend(self.splits.iter().flat_map(|split| [&split.unversioned.path, &split.versioned.path]));
        let found = self.exposed_stubs.iter().chain(self.dbgapis.iter().map(|dbgapi| &dbgapi.found));
        let files = found.map(|found| &found.file).chain(self.obstacles.iter().map(|obstacle| &obstacle.file));
        paths.extend(files.chain(&self.hsa_runtimes).map(|file| &file.real_path));
        paths.into_iter().cloned().collect()
    }

    pub fn are_in_one_package(&self, one: &str, other: &str) -> bool {
        self.owners.get(one).is_some_and(|owner| self.owners.get(other) == Some(owner))
    }
}

impl Package {
    /// Whether it is the kind that holds headers and the unversioned links.
    pub fn is_dev_name(name: &str) -> bool {
        name.split(['-', '_']).skip(1).any(|part| part == "dev" || part == "devel")
    }
}

impl RequestSource {
    /// Whether the file is known to make the request, and to be the worse for a failure.
    pub fn is_certain(self) -> bool {
        matches!(self, Self::Needed | Self::Recording | Self::Note(Priority::Required))
    }
}
