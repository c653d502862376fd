//! Packages as they would be once installed together. Every path is one of that installed tree.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::device_code::{Carrier, DeviceCode};
use super::{Dbgapi, Failure, File, Found, Lookup};
use crate::text::{base_name, join};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
    /// A root file system or an image was named. Packages that merely include a loader may still lack dependencies.
    pub has_root: bool,
    pub requests: Vec<Request>,
    pub broken_links: Vec<BrokenLink>,
    pub splits: Vec<Split>,
    #[serde(rename = "obstacles")]
    pub load_faults: Vec<LoadFault>,
    pub unmet_needs: Vec<UnmetNeed>,
    /// Why some dependencies were not followed to the end, as sentences.
    pub unfollowed: Vec<String>,
    /// The stubs that any program gets when it asks for their names.
    pub exposed_stubs: Vec<Found>,
    /// The audited files that are libraries of the NVIDIA driver, or stubs of them.
    pub drivers: Vec<File>,
    pub hsa_runtimes: Vec<File>,
    pub dbgapis: Vec<Dbgapi>,
    /// What `--require-target` names.
    pub required_targets: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Package {
    /// What it calls itself, or else the path that it was given by.
    pub name: String,
    pub version: String,
    /// Where several builds of it were audited: the path that this one was given by.
    pub build: Option<String>,
    pub format: Format,
    /// As its format spells it. `None` for a package that suits any.
    pub architecture: Option<String>,
    /// `None` if its metadata does not say.
    pub is_for_musl: Option<bool>,
    /// Where the top of its files is in the installed tree.
    pub prefix: String,
    /// Where that top is for the user, if it was given as a directory. It is "." for a plain archive.
    pub directory: Option<String>,
    pub standing: Standing,
    /// `None` where there is no metadata to say.
    pub depends: Option<Vec<String>>,
    /// Those of `depends` that are only recommended or suggested.
    pub optional: Vec<String>,
    pub provides: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Format {
    /// A file, a directory or a plain tarball.
    #[default]
    Loose,
    Apk,
    Deb,
    Wheel,
    Conda,
    Rpm,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Audited,
    /// A root file system, or a package in one.
    Installed,
    /// Only an index knows it; its files are not in the tree.
    Listed,
}

/// One file's request for a GPU library, or for a library that its note requires.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Request {
    pub caller: String,
    /// If no file is found for it, it may be a format such as `libcuda.so.%d`.
    pub name: String,
    pub source: RequestSource,
    /// The other names that the caller tries for the same library.
    pub alternatives: Vec<String>,
    pub lookup: Lookup,
    /// The library under any of its names, anywhere in the tree. The one that the search finds comes first.
    pub copies: Vec<Copy>,
    /// The entries of the caller's RPATH or RUNPATH that name a directory of stubs.
    pub stub_dirs: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum RequestSource {
    Needed,
    Recording,
    Note(Priority),
    /// The file imports `dlopen`, or a function that wraps it, and holds the name.
    String,
    /// The file is Python or Julia source that opens libraries, and holds the name.
    Script,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Required,
    #[default]
    Recommended,
    Suggested,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Copy {
    pub path: String,
    pub is_link: bool,
    pub soname: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct BrokenLink {
    pub path: String,
    pub fault: LinkFault,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Split {
    pub unversioned: Found,
    pub versioned: Found,
}

/// Something in a file that makes a loader refuse it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LoadFault {
    pub file: File,
    pub kind: LoadFaultKind,
    /// An audited file that opens it at run time, directly or through what it opens.
    pub opened_by: Option<String>,
    /// An audited program that has it from the start.
    pub linked_by: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum LoadFaultKind {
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

/// A library, symbol or version that is missing in the tree of dependencies of a GPU library or of its user.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct UnmetNeed {
    /// The audited file at the top of that tree.
    pub user: String,
    /// The file that needs it.
    pub needer: String,
    /// Nothing else can be counted on to supply it, as a plug-in can count on the program that loads it.
    pub stands_alone: bool,
    /// The search misses it, but Python code or a framework loads it beforehand.
    #[serde(default)]
    pub is_preloaded: bool,
    pub failure: Failure,
}

/// Whether a requested name has a part that is filled in at run time.
pub fn is_format(name: &str) -> bool {
    name.contains('%')
}

/// Whether a file is named as a module that Python imports, and not as a library.
pub fn is_python_extension(path: &str) -> bool {
    let name = base_name(path);
    name.ends_with(".so") && (!name.starts_with("lib") || name.contains(".cpython-") || name.ends_with(".abi3.so"))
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
        paths.extend(self.unmet_needs.iter().flat_map(|need| [&need.user, &need.needer]));
        paths.extend(self.splits.iter().flat_map(|split| [&split.unversioned.path, &split.versioned.path]));
        let found = self.exposed_stubs.iter().chain(self.dbgapis.iter().map(|dbgapi| &dbgapi.found));
        let files = found.map(|found| &found.file).chain(self.load_faults.iter().map(|fault| &fault.file));
        paths.extend(files.chain(&self.hsa_runtimes).chain(&self.drivers).map(|file| &file.real_path));
        let missed_copies = self.unmet_needs.iter().filter_map(|need| need.failure.cause.missed_copy());
        let paths: BTreeSet<_> = paths.into_iter().map(String::as_str).chain(missed_copies).collect();
        paths.into_iter().map(str::to_owned).collect()
    }

    /// The files with device code, by the index of their package.
    pub fn carriers<'a>(&self, code: Option<&'a DeviceCode>) -> BTreeMap<usize, Vec<&'a Carrier>> {
        let mut by_package: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for carrier in code.iter().flat_map(|code| &code.carriers) {
            if let Some(index) = self.owners.get(&carrier.path) {
                by_package.entry(*index).or_default().push(carrier);
            }
        }
        by_package
    }

    /// `path` as the packager would write it: from the top of its package, or in the directory that was audited.
    pub fn in_build(&self, path: &str) -> String {
        let own = self.owner(path).filter(|owner| owner.standing == Standing::Audited);
        // The packages of a database are in the root that was audited.
        let Some(package) = own.or(self.packages.iter().find(|it| it.directory.is_some())) else {
            return path.to_owned();
        };
        let inside = path.strip_prefix(&package.prefix).unwrap_or(path).trim_start_matches('/');
        match (package.directory.as_deref(), package.format) {
            (None, Format::Loose) => path.to_owned(),
            (None | Some("."), _) => inside.to_owned(),
            (Some(directory), _) => join(directory, inside),
        }
    }

    pub fn are_in_one_package(&self, one: &str, other: &str) -> bool {
        self.owners.get(one).is_some_and(|owner| self.owners.get(other) == Some(owner))
    }
}

impl Package {
    pub fn label(&self) -> String {
        self.build.as_ref().map_or(self.name.clone(), |build| format!("{} ({build})", self.name))
    }

    /// Whether it is a package that was named, and not loose files or one that a root has installed.
    pub fn is_audited_package(&self) -> bool {
        self.standing == Standing::Audited && self.format != Format::Loose
    }
}

impl Format {
    /// Its packages go into a prefix of the user's choice, and find each other only by relative paths.
    pub fn is_relocatable(self) -> bool {
        matches!(self, Self::Wheel | Self::Conda)
    }
}

impl RequestSource {
    pub fn is_a_string(self) -> bool {
        matches!(self, Self::String | Self::Script)
    }

    /// Whether the file is known to make the request, and to be the worse for a failure.
    pub fn is_certain(self) -> bool {
        matches!(self, Self::Needed | Self::Recording | Self::Note(Priority::Required))
    }
}
