//! Answers `which` from files alone: the winner of one search, and every copy that loses.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};

use super::Machine;
use super::system::asker::Asker;
use super::system::{environments, installs, start_up};
use crate::catalogue::families::{stem, version_suffix};
use crate::catalogue::libraries::LIBRARIES;
use crate::catalogue::{Vendor, libraries, numbers};
use crate::formats::elf::{Defect, Kind};
use crate::formats::script;
use crate::fs::root::Root;
use crate::loader::{Files, Libc, Library, Linker, Miss, PROGRAM, Request, Resolution};
use crate::snapshot::which::{Loser, Loss, Which};
use crate::snapshot::{Env, Failure, File, Found};
use crate::sorting::Sort;
use crate::text::{self, base_name, dir_name, join};

/// As many as the kernel follows.
const MOST_INTERPRETERS: usize = 4;

impl Machine {
    pub fn which(&self, name: &str, asker: Option<&str>) -> Result<Which> {
        let asker = asker.map(|file| self.locate_asker(file)).transpose()?;
        answer(self.root(), &self.env, &self.cwd, name, asker)
    }

    /// The ELF file behind `--for`, and the path by which it is reached. A script stands for its interpreter.
    fn locate_asker(&self, file: &str) -> Result<(String, Arc<Library>)> {
        let root = self.root();
        let mut path = self.path_in_root(file).ok_or_else(|| anyhow!("--for {file} does not exist"))?;
        for _ in 0..=MOST_INTERPRETERS {
            let library = match root.library(&path) {
                Ok(library) => library,
                Err(Miss::NotAFile) => bail!("--for {file}: {path} is not a regular file"),
                Err(Miss::Denied) => bail!("--for {file}: {path} cannot be read: permission denied"),
                Err(_) => bail!("--for {file}: {path} does not exist"),
            };
            let Some(defect) = library.defect else {
                ensure!(library.linkage.kind != Kind::Other, "--for {file} is neither a program nor a library");
                return Ok((path, library));
            };
            let interpreter = if defect == Defect::NotElf { self.interpreter_of(&library) } else { None };
            path = interpreter.ok_or_else(|| anyhow!("--for {file} {defect}; name a program or a library"))?;
        }
        bail!("--for {file} is a script that leads to no program")
    }

    /// Under `--root`, a path may be given from inside or from outside.
    fn path_in_root(&self, file: &str) -> Option<String> {
        let root = self.root();
        let here = join(&self.cwd, file.strip_prefix("./").unwrap_or(file));
        let mut paths = Vec::new();
        if let (Some(top), Ok((dir, _))) = (root.on_this_machine("/"), self.local.resolve(dir_name(&here))) {
            let top = text::from_os(top);
            let path = join(&dir, base_name(&here));
            let inside = path.strip_prefix(top.trim_end_matches('/')).filter(|rest| rest.starts_with('/'));
            if self.other.is_some() {
                paths.extend(inside.map(str::to_owned));
            }
        }
        paths.push(here);
        paths.extend(self.other.as_ref().map(|_| join("/", file)));
        paths.extend(start_up::which(root, file, &self.env, &self.cwd));
        paths.into_iter().find(|path| root.exists(path))
    }

    fn interpreter_of(&self, script: &Library) -> Option<String> {
        let start = text::from_bytes(&self.root().contents(script)?.read_up_to(0, 256).ok()?);
        let interpreter = script::interpreter(&start)?;
        if base_name(interpreter) != "env" {
            return Some(join(&self.cwd, interpreter));
        }
        let (_, arguments) = start.lines().next()?.split_once(interpreter)?;
        let command = arguments.split_whitespace().find(|word| !word.starts_with('-') && !word.contains('='))?;
        start_up::which(self.root(), command, &self.env, &self.cwd)
    }
}

pub fn answer(root: &Root, env: &Env, cwd: &str, name: &str, asker: Option<(String, Arc<Library>)>) -> Result<Which> {
    let asker = Asker::new(root, asker)?;
    let (linker, caller) = asker.linker(root, env, cwd);
    let own_path = asker.path().unwrap_or_default();
    let mut search = Search { root, linker, caller, other_dirs: environments::library_dirs(root, env, own_path) };
    search.other_dirs.splice(..0, installs::all(root, env, cwd, &[]).iter().map(directory_of));
    search.other_dirs.extend(search.dirs_near_loaded_libraries());

    let name = stem_called(name).map_or_else(|| name.to_owned(), |stem| search.name_for(stem));
    let request = search.request(&name);
    let answer = search.linker.lookup(request);
    let is_loaded = matches!(search.linker.resolve(request), Resolution::Loaded(_));
    Ok(Which {
        asker: asker.path().map(str::to_owned),
        is_musl: matches!(search.linker.system.libc, Libc::Musl(_)),
        failure: answer.as_ref().ok().and_then(|found| search.failure_to_load(request, found)),
        other_name: search.other_name(&name, answer.as_ref().ok()),
        losers: search.losers(request, answer.as_ref().ok(), is_loaded),
        is_loaded,
        answer,
        name,
    })
}

fn directory_of(file: &File) -> String {
    dir_name(&file.real_path).to_owned()
}

/// The library behind a short name: `hsa`, `cuda-driver`, or a file's name without `.so`, with or without `lib`.
fn stem_called(name: &str) -> Option<&'static str> {
    let plain = |name: &str| name.strip_prefix("lib").unwrap_or(name).to_lowercase().replace(['-', '_'], "");
    let wanted = plain(name);
    let is_family =
        |row: &libraries::Library| row.family().is_some_and(|family| plain(&format!("{family:?}")) == wanted);
    LIBRARIES.iter().find(|row| plain(row.stem) == wanted || is_family(row)).map(|row| row.stem)
}

struct Search<'a> {
    root: &'a Root,
    linker: Linker,
    caller: usize,
    /// Where copies may lie, whether or not the loader looks there.
    other_dirs: Vec<String>,
}

impl Search<'_> {
    fn needs(&self) -> &[String] {
        &self.linker.objects[self.caller].hit.library.linkage.needed
    }

    /// A name that the asker needs is looked up as a dependency, and any other as by its `dlopen`.
    fn request<'a>(&self, name: &'a str) -> Request<'a> {
        let is_dependency = self.needs().iter().any(|needed| needed == name);
        let ignores_caller = matches!(self.linker.system.libc, Libc::Musl(_)) && !is_dependency;
        let caller = if ignores_caller { PROGRAM } else { self.caller };
        Request { is_dependency, ..Request::dlopen(name, caller) }
    }

    fn dirs_near_loaded_libraries(&self) -> Vec<String> {
        let mut dirs = Vec::from_iter(self.linker.system.conf.iter().map(|conf| conf.dir.clone()));
        dirs.extend(self.linker.hints.install_dirs.iter().cloned());
        for (index, object) in self.linker.objects.numbered() {
            dirs.extend(Some(directory_of(&object.hit.library.file)).filter(|dir| dir.starts_with('/')));
            dirs.extend(self.searched_dirs(Request::dlopen("-", index)));
        }
        dirs
    }

    fn searched_dirs(&self, request: Request) -> Vec<String> {
        let paths = self.linker.candidate_paths(request);
        paths.iter().map(|(path, _)| join(&self.linker.cwd, dir_name(path))).collect()
    }

    /// Every path of a library called `name` or another version of it, in the searched directories and then the others.
    fn namesakes(&self, request: Request) -> Vec<String> {
        let wanted = stem(request.name);
        let mut dirs = self.searched_dirs(request);
        dirs.extend(request.name.contains('/').then(|| join(&self.linker.cwd, dir_name(request.name))));
        let mut real_dirs = Vec::new();
        let mut paths = Vec::new();
        for dir in dirs.iter().chain(&self.other_dirs) {
            let Ok((real_dir, _)) = self.root.resolve(dir) else { continue };
            if real_dirs.contains(&real_dir) {
                continue;
            }
            let names = self.root.library_names_in(dir);
            let namesakes = names.iter().filter(|name| stem(name) == wanted);
            paths.extend(namesakes.map(|name| join(dir, name)));
            real_dirs.push(real_dir);
        }
        paths
    }

    /// The name that the asker needs; or else the newest SONAME that it would find, or that is installed at all.
    fn name_for(&self, wanted: &str) -> String {
        let runtimes = Vendor::ALL.map(|vendor| vendor.runtime_name().to_owned());
        if let Some(name) = self.needs().iter().chain(&runtimes).find(|name| stem(name) == wanted) {
            return name.clone();
        }
        let unversioned = format!("{wanted}.so");
        let mut names = Vec::new();
        for path in self.namesakes(self.request(&unversioned)) {
            let Ok(library) = self.root.library(&path) else { continue };
            names.extend(library.file.soname.clone().filter(|soname| soname.starts_with(&unversioned)));
        }
        let merit = |name: &String| (self.linker.lookup(self.request(name)).is_ok(), version_suffix(name).map(numbers));
        names.into_iter().max_by_key(merit).unwrap_or(unversioned)
    }

    fn failure_to_load(&self, request: Request, found: &Found) -> Option<Box<Failure>> {
        let mut fresh = self.linker.with_nothing_loaded();
        let is_same = |other: Found| other.file.is_same(&found.file);
        // The asker's own needs were mapped whatever became of theirs.
        if request.is_dependency && fresh.lookup(request).is_ok_and(is_same) {
            return fresh.find_all(request).err();
        }
        self.linker.clone().open(request, libc::RTLD_LAZY).err()
    }

    fn other_name(&self, name: &str, winner: Option<&Found>) -> Option<(String, Option<Found>)> {
        let other = if version_suffix(name).is_some() {
            format!("{}.so", name.rsplit_once(".so.")?.0)
        } else {
            let soname = self.soname_behind(name, winner)?;
            if name.contains('/') { join(dir_name(name), &soname) } else { soname }
        };
        // Asked afresh, since a loaded library answers to its SONAME whichever file that leads to.
        let request = Request { name: &other, ..self.request(name) };
        let found = self.linker.with_nothing_loaded().lookup(request).ok();
        (winner.is_some() || found.is_some()).then_some((other, found))
    }

    fn soname_behind(&self, name: &str, winner: Option<&Found>) -> Option<String> {
        let own = winner.and_then(|winner| winner.file.soname.clone());
        let of_namesake = |path: &String| self.root.library(path).ok()?.file.soname.clone();
        let soname = own.or_else(|| self.namesakes(self.request(name)).iter().find_map(of_namesake))?;
        (version_suffix(&soname).is_some() && soname != base_name(name)).then_some(soname)
    }

    /// Each file is named once, under the path that comes nearest to winning.
    fn losers(&self, request: Request, winner: Option<&Found>, is_loaded: bool) -> Vec<Loser> {
        let mut all = Vec::new();
        for (path, via) in self.linker.candidate_paths(request) {
            let why = if request.name.contains('/') {
                Loss::NotThatPath
            } else if is_loaded && !request.is_dependency {
                Loss::NotSearchedFor(via)
            } else {
                Loss::Later(via)
            };
            all.extend(self.loser(join(&self.linker.cwd, &path), why));
        }
        let mut namesakes = self.namesakes(request);
        namesakes.order_by(|path| base_name(path) != base_name(request.name));
        for path in namesakes {
            let why = self.why_unreached(request, &path);
            all.extend(self.loser(path, why).filter(|loser| loser.file.is_some()));
        }

        let mut losers: Vec<Loser> = Vec::new();
        for loser in all {
            let is_same = |other: &File| loser.file.as_ref().is_some_and(|file| file.is_same(other));
            let is_named = |other: &Loser| other.path == loser.path || other.file.as_ref().is_some_and(is_same);
            if !winner.is_some_and(|winner| is_same(&winner.file)) && !losers.iter().any(is_named) {
                losers.push(loser);
            }
        }
        losers
    }

    fn why_unreached(&self, request: Request, path: &str) -> Loss {
        if base_name(path) != base_name(request.name) {
            return Loss::OtherName;
        }
        if request.name.contains('/') {
            return Loss::NotThatPath;
        }
        let real = |dir: &str| self.root.resolve(dir).ok().map(|(real_dir, _)| real_dir);
        let listed = self.linker.system.conf.iter().find(|conf| real(&conf.dir) == real(dir_name(path)));
        listed.map_or(Loss::OffPath, |conf| Loss::OnlyInConf(conf.clone()))
    }

    /// `why` holds if the file is sound. `None` if nothing is at `path`.
    fn loser(&self, path: String, why: Loss) -> Option<Loser> {
        let file = match self.root.library(&path) {
            Err(Miss::Absent) => return None,
            other => other.ok().map(|library| library.file.clone()),
        };
        let alone = self.linker.with_nothing_loaded().resolve(Request::dlopen(&path, self.caller));
        let why = match alone {
            Resolution::Failed(cause) => Loss::Unusable(cause),
            Resolution::Loaded(_) | Resolution::New(_) => why,
        };
        Some(Loser { path, file, why })
    }
}
