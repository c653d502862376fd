//! Which package supplies a library, and whether another one depends on it.

use std::collections::{HashMap, HashSet};

use crate::snapshot::package::{Format, Package, Packages, Request, Standing};
use crate::text::base_name;
use crate::vendors::families::{stem, version_suffix};
use crate::vendors::{Family, packaging};

pub struct Relations<'a> {
    packages: &'a Packages,
    /// By its name and by all that it provides. An audited package beats one of a database or an index.
    by_name: HashMap<&'a str, &'a Package>,
}

impl<'a> Relations<'a> {
    pub fn of(packages: &'a Packages) -> Self {
        let names = |package: &'a Package| {
            package.provides.iter().chain([&package.name]).map(move |name| (name.as_str(), package))
        };
        Self { packages, by_name: packages.packages.iter().rev().flat_map(names).collect() }
    }

    /// Whether installing `package` brings a file called `library`. `copies` are the paths that have that name.
    pub fn brings(&self, package: &'a Package, library: &str, copies: &[&str]) -> bool {
        let owners: Vec<_> = copies.iter().filter_map(|path| self.packages.owner(path)).collect();
        let as_provided = format!("so:{library}");
        self.closure(package).into_iter().any(|name| match self.by_name.get(name) {
            _ if name == as_provided => true,
            Some(known) if known.standing != Standing::Listed => owners.iter().any(|owner| owner.name == known.name),
            Some(listed) if listed.provides.contains(&as_provided) => true,
            _ => is_named_after(name, package.format, library),
        })
    }

    /// The same, for the name that `request` asks for.
    pub fn brings_requested(&self, request: &Request, library: &str) -> bool {
        let copies = request.copies.iter().map(|copy| copy.path.as_str()).filter(|path| base_name(path) == library);
        let owner = self.packages.owner(&request.caller);
        owner.is_some_and(|owner| self.brings(owner, library, &copies.collect::<Vec<_>>()))
    }

    /// The dependencies whose files are not in the tree, and which might hold anything.
    pub fn unseen(&self, package: &'a Package) -> Vec<&'a str> {
        let is_seen = |name: &str| self.by_name.get(name).is_some_and(|known| known.standing != Standing::Listed);
        let depends = package.depends.iter().flatten().map(String::as_str);
        depends.filter(|name| !is_seen(name) && !name.contains(':') && !packaging::is_base_package(name)).collect()
    }

    /// The SONAME of the library that `request` means, if the request, the tree, an index or the vendor tells it.
    pub fn soname(&self, request: &Request) -> Option<String> {
        let name = base_name(&request.name);
        if !name.ends_with(".so") {
            return Some(name.to_owned());
        }
        let is_version = |other: &&str| stem(other) == stem(name) && version_suffix(other).is_some();
        let in_tree = request.copies.iter().find_map(|copy| copy.soname.as_deref());
        let in_index =
            || self.by_name.keys().filter_map(|provided| provided.strip_prefix("so:")).filter(is_version).max();
        let usual = || Family::named(name).map(|family| family.vendor().runtime_name()).filter(is_version);
        in_tree.or_else(in_index).or_else(usual).map(str::to_owned)
    }

    /// The package that has the library of `request` under the name `library`.
    pub fn provider(&self, request: &Request, library: &str) -> Option<&'a Package> {
        let copies = request.copies.iter().filter(|copy| base_name(&copy.path) == library);
        let mut owners = copies.filter_map(|copy| self.packages.owner(&copy.path));
        owners
            .find(|owner| owner.format != Format::Loose)
            .or_else(|| self.by_name.get(&*format!("so:{library}")).copied())
    }

    /// What `package` depends on, and what those depend on as far as they are known.
    fn closure(&self, package: &'a Package) -> HashSet<&'a str> {
        let (mut names, mut pending) = (HashSet::new(), vec![package]);
        while let Some(package) = pending.pop() {
            let new = package.depends.iter().flatten().filter(|name| names.insert(name.as_str()));
            pending.extend(new.filter_map(|name| self.by_name.get(name.as_str())));
        }
        names
    }
}

/// All there is to go by for a package that is not at hand. Only conda puts unversioned links in run-time packages.
fn is_named_after(package: &str, format: Format, library: &str) -> bool {
    let has_such_names = !library.ends_with(".so") || format == Format::Conda || Package::is_dev_name(package);
    has_such_names && !package.contains(':') && packaging::is_package_of(package, library)
}
