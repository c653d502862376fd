//! Which package installed a file, where the disk says so.

use std::collections::BTreeMap;

use crate::formats::elf::Elf;
use crate::fs::root::Root;
use crate::loader::Files;
use crate::text::{base_name, dir_name, join, to_bytes};

pub fn find(root: &Root, paths: &[String]) -> BTreeMap<String, String> {
    let (mut owners, mut of_system) = (BTreeMap::new(), Vec::new());
    for path in paths {
        let Ok((real_path, _)) = root.resolve(path) else { continue };
        match by_place(&real_path).or_else(|| pip(root, &real_path)).or_else(|| conda(root, &real_path)) {
            Some(owner) => _ = owners.insert(path.clone(), owner),
            // Reading the system's database takes a while, so files that cannot be in it are left out.
            None if ["/usr/", "/lib", "/opt/", "/bin/", "/etc/"].iter().any(|dir| real_path.starts_with(dir)) => {
                of_system.push((path, real_path))
            }
            None => {}
        }
    }
    let listed = in_databases(root, &of_system).into_iter();
    owners.extend(listed.map(|(path, (manager, package))| (path, format!("{manager} package {package}"))));
    owners
}

/// A package manager, and the name of one of its packages, by path.
type Listed = BTreeMap<String, (&'static str, String)>;

/// What the system's databases say. Each path comes with the real path to look for.
pub fn in_databases(root: &Root, paths: &[(&String, String)]) -> Listed {
    let mut owners = Listed::new();
    if !paths.is_empty() {
        apk(root, paths, &mut owners);
        dpkg(root, paths, &mut owners);
    }
    owners
}

fn by_place(path: &str) -> Option<String> {
    if let Some(rest) = path.strip_prefix("/nix/store/") {
        return Some(format!("Nix package {}", rest.split('/').next()?.split_once('-')?.1));
    }
    let hash = path.split_once("/artifacts/")?.1.split('/').next()?;
    (hash.len() == 40 && hash.bytes().all(|digit| digit.is_ascii_hexdigit())).then(|| format!("Julia artifact {hash}"))
}

/// The folders above `path`, nearest first, each with the rest of the path.
fn splits(path: &str) -> impl Iterator<Item = (&str, &str)> {
    path.rmatch_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..]))
}

fn pip(root: &Root, path: &str) -> Option<String> {
    let (site, inside) = splits(path).find(|(dir, _)| ["site-packages", "dist-packages"].contains(&base_name(dir)))?;
    let lists_it = |name: &String| {
        let record = root.text_or_empty(&format!("{site}/{name}/RECORD"));
        record.lines().any(|line| line.strip_prefix(inside).is_some_and(|rest| rest.starts_with(',')))
    };
    let name = root.names_in(site).into_iter().filter(|name| name.ends_with(".dist-info")).find(lists_it)?;
    Some(format!("pip package {}", name.trim_end_matches(".dist-info").replacen('-', " ", 1)))
}

fn conda(root: &Root, path: &str) -> Option<String> {
    let (prefix, inside) = splits(path).find(|(dir, _)| root.is_dir(&format!("{dir}/conda-meta")))?;
    let (records, quoted) = (format!("{prefix}/conda-meta"), format!("\"{inside}\""));
    let name =
        root.names_in(&records).into_iter().find(|name| root.text_or_empty(&join(&records, name)).contains(&quoted))?;
    let (package, version) = name.rsplit_once('-')?.0.rsplit_once('-')?;
    Some(format!("conda package {package} {version}"))
}

fn apk(root: &Root, paths: &[(&String, String)], owners: &mut Listed) {
    let (mut package, mut dir) = ("", "");
    let database = root.text_or_empty("/lib/apk/db/installed");
    for line in database.lines() {
        match line.split_once(':') {
            Some(("P", name)) => package = name,
            Some(("F", name)) => dir = name,
            Some(("R", name)) => {
                let listed =
                    paths.iter().filter(|(_, real)| base_name(real) == name && dir_name(real).get(1..) == Some(dir));
                owners.extend(listed.map(|(path, _)| ((*path).clone(), ("apk", package.to_owned()))));
            }
            _ => {}
        }
    }
}

fn dpkg(root: &Root, paths: &[(&String, String)], owners: &mut Listed) {
    const INFO: &str = "/var/lib/dpkg/info";
    // With a merged /usr, a package may list /lib/x for what is really /usr/lib/x.
    let lines =
        |real: &str| [real, real.strip_prefix("/usr").unwrap_or(real)].map(|path| to_bytes(&format!("\n{path}\n")));
    let wanted: Vec<_> = paths.iter().map(|(path, real)| (*path, lines(real))).collect();
    for name in root.names_in(INFO) {
        let Some(package) = name.strip_suffix(".list").and_then(|it| it.split(':').next()) else { continue };
        let list = root.bytes(&join(INFO, &name));
        let holds = |line: &Vec<u8>| list.known().is_some_and(|list| memchr::memmem::find(list, line).is_some());
        let listed = wanted.iter().filter(|(_, lines)| lines.iter().any(holds));
        owners.extend(listed.map(|(path, _)| ((*path).clone(), ("dpkg", package.to_owned()))));
        if wanted.iter().all(|(path, _)| owners.contains_key(*path)) {
            return;
        }
    }
}

/// Rust's standard library leaves its source paths in every binary.
pub fn is_rust(root: &Root, path: &str) -> bool {
    const LARGEST_SEARCHED: u64 = 32 << 20;
    let contents = root.library(path).ok().and_then(|library| root.contents(&library));
    contents.is_some_and(|it| {
        it.size() <= LARGEST_SEARCHED && Elf::parse(&*it).is_ok_and(|elf| elf.holds("/library/core/src/"))
    })
}
