//! Sorts the inputs into installations: sets that somebody could install together.
//!
//! A directory of builds holds last week's release beside today's, or a wheel for each Python and architecture. Laid
//! over one another they would hide each other's files. Each build is in at least one installation, with the builds of
//! its dependencies that match it best, and with every other input that fits.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::input::Files;
use crate::formats::archive::MemberKind;
use crate::snapshot::package::{Format, Package};
use crate::sorting::Sort;
use crate::text::{base_name, dir_name};

/// A file's size and build ID.
type Contents<'a> = (u64, Option<&'a str>);

struct Build<'a> {
    files: &'a Files,
    /// Its files of code, by their installed paths.
    code: Vec<(String, Contents<'a>)>,
    /// An image or a root file system. Whatever is installed on it is meant to replace its files.
    is_system: bool,
}

#[derive(Default)]
struct Installation<'a> {
    /// By the name of their package.
    members: HashMap<&'a str, usize>,
    /// One package of each format and platform.
    platforms: Vec<&'a Files>,
    code: HashMap<&'a str, Contents<'a>>,
    has_system: bool,
}

/// Each installation is a list of indices into `inputs`, in order.
pub fn installations(inputs: &[Files]) -> Vec<Vec<usize>> {
    if inputs.len() == 1 {
        return vec![vec![0]];
    }
    let builds: Vec<_> = inputs.iter().map(Build::new).collect();
    let dependencies = best_dependencies(inputs);
    let mut by_name: HashMap<&str, BTreeSet<usize>> = HashMap::new();
    for (index, files) in inputs.iter().enumerate() {
        by_name.entry(&files.package.name).or_default().insert(index);
    }
    let mut all = Vec::from_iter(by_name);
    all.order_by(|(_, namesakes)| namesakes.first().copied());
    let mut unplaced = all.clone();
    let mut installations = Vec::new();
    while !unplaced.is_empty() {
        let mut installation = Installation::default();
        for (name, namesakes) in unplaced.iter().chain(&all) {
            for &index in namesakes {
                if installation.members.contains_key(name) {
                    break;
                }
                installation.add_with_dependencies(index, &builds, &dependencies);
            }
        }
        for (name, namesakes) in &mut unplaced {
            if let Some(member) = installation.members.get(name) {
                namesakes.remove(member);
            }
        }
        unplaced.retain(|(_, namesakes)| !namesakes.is_empty());
        unplaced.order_by(|(_, namesakes)| namesakes.first().copied());
        let mut members = Vec::from_iter(installation.members.into_values());
        members.sort_unstable();
        installations.push(members);
    }
    installations
}

/// Where several inputs are builds of one package, each gets the path that it was given by, to tell them apart.
pub fn label(inputs: &mut [Files]) {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for files in inputs.iter() {
        *counts.entry(files.package.name.clone()).or_default() += 1;
    }
    for files in inputs.iter_mut().filter(|files| counts[&files.package.name] > 1) {
        files.package.build = Some(files.name.clone());
    }
}

/// For each input, one build of each dependency: that of its own release and directory, or else the newest.
fn best_dependencies(inputs: &[Files]) -> Vec<Vec<usize>> {
    // By the name that they provide, and by that with their release.
    let mut providers: HashMap<(&str, Option<&str>), Vec<usize>> = HashMap::new();
    for (index, Files { package, .. }) in inputs.iter().enumerate() {
        for name in package.provides.iter().chain([&package.name]) {
            providers.entry((name, None)).or_default().push(index);
            providers.entry((name, Some(&package.version))).or_default().push(index);
        }
    }
    let versions: Vec<_> = inputs.iter().map(|files| version_numbers(&files.package)).collect();
    let mut chosen = HashMap::new();
    let mut all = Vec::new();
    for own in inputs {
        let dir = dir_name(&own.name);
        let mut best_of = |wanted| {
            *chosen.entry((wanted, dir, platform(own))).or_insert_with(|| {
                let builds = providers.get(&wanted)?.iter().copied();
                let fitting = builds.filter(|index| share_a_platform(own, &inputs[*index]));
                fitting.max_by_key(|index| (dir_name(&inputs[*index].name) == dir, &versions[*index]))
            })
        };
        let mut best = Vec::new();
        for name in own.package.depends.iter().flatten() {
            best.extend(best_of((name, Some(&own.package.version))).or_else(|| best_of((name, None))));
        }
        all.push(best);
    }
    all
}

fn platform(files: &Files) -> (Format, &Option<String>, Option<bool>) {
    (files.package.format, &files.package.architecture, files.package.is_for_musl)
}

fn version_numbers(package: &Package) -> Vec<u64> {
    package.version.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

/// Wheels and conda packages go on any system, but a system has one package manager.
fn share_a_platform(one: &Files, other: &Files) -> bool {
    let is_of_a_system = |files: &Files| matches!(files.package.format, Format::Apk | Format::Deb | Format::Rpm);
    if one.package.format != other.package.format {
        return !(is_of_a_system(one) && is_of_a_system(other));
    }
    agree(&one.package.architecture, &other.package.architecture)
        && agree(&one.package.is_for_musl, &other.package.is_for_musl)
}

fn agree<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
    one.is_none() || other.is_none() || one == other
}

impl<'a> Build<'a> {
    fn new(files: &'a Files) -> Self {
        let has_loader = files.members().any(|member| base_name(&member.path).starts_with("ld-linux"))
            || files.members().any(|member| base_name(&member.path).starts_with("ld-musl-"));
        let is_system = files.image.is_some() || (files.package.format == Format::Loose && has_loader);
        let mut code = Vec::new();
        for member in files.members() {
            if let MemberKind::File(file) = &member.kind
                && let Some(scan) = file.scan()
                && !is_system
            {
                // Where /usr is merged, /lib/x and /usr/lib/x are one file.
                let path = member.path.trim_start_matches(['.', '/']).trim_start_matches("usr/");
                let contents = (file.node.size, scan.library.file.build_id.as_deref());
                code.push((format!("{}/{path}", files.package.prefix), contents));
            }
        }
        Self { files, code, is_system }
    }

    fn name(&self) -> &'a str {
        &self.files.package.name
    }
}

impl<'a> Installation<'a> {
    fn holds(&self, index: usize, builds: &[Build]) -> bool {
        self.members.get(builds[index].name()) == Some(&index)
    }

    /// Adds nothing if another build of one of them is in already.
    fn add_with_dependencies(&mut self, index: usize, builds: &'a [Build], dependencies: &[Vec<usize>]) {
        let mut wanted = vec![index];
        let mut seen = HashSet::from([index]);
        let mut next = 0;
        while let Some(&index) = wanted.get(next) {
            next += 1;
            if self.holds(index, builds) {
                continue;
            }
            if !self.admits(&builds[index]) {
                return;
            }
            wanted.extend(dependencies[index].iter().filter(|dependency| seen.insert(**dependency)));
        }
        // The alternatives of `Depends: a | b` may still rule each other out.
        for index in wanted {
            if self.admits(&builds[index]) {
                self.add(index, &builds[index]);
            }
        }
    }

    fn admits(&self, build: &Build) -> bool {
        let is_taken = |(path, contents): &(String, Contents)| {
            self.code.get(path.as_str()).is_some_and(|other| other != contents || contents.1.is_none())
        };
        !(self.members.contains_key(build.name()) || (build.is_system && self.has_system))
            && self.platforms.iter().all(|other| share_a_platform(build.files, other))
            && !build.code.iter().any(is_taken)
    }

    fn add(&mut self, index: usize, build: &'a Build) {
        if self.platforms.iter().all(|known| platform(known) != platform(build.files)) {
            self.platforms.push(build.files);
        }
        self.members.insert(build.name(), index);
        self.code.extend(build.code.iter().map(|(path, contents)| (path.as_str(), *contents)));
        self.has_system |= build.is_system;
    }
}
