//! Reads a loader's configuration: what is built into it, its cache, and its files in `/etc`.

use std::collections::HashMap;
use std::sync::Arc;

use super::processor;
use super::processor::{musl_interpreter, spelling};
use crate::formats::elf::Arch;
use crate::formats::{glibc_loader, ld_cache};
use crate::fs::root::Root;
use crate::loader::glibc::Glibc;
use crate::loader::musl::Musl;
use crate::loader::{Files, Hit, Libc, Library, Linker, System};
use crate::snapshot::{ConfEntry, Env, Fact, Via};
use crate::text::{base_name, dir_name, join};
use crate::vendors::{DRIVER_DIRS, LIBRARY_SUBDIRS, Vendor};

const MOST_CONF_FILES: usize = 1024;

impl Root {
    /// The loader at `interpreter`. Where that file is missing, the usual settings stand in for it.
    pub fn system(&self, interpreter: &str, arch: Arch) -> Arc<System> {
        self.loaders
            .systems
            .get(&(interpreter.to_owned(), arch), || Arc::new(self.read_system(interpreter, arch, false)))
    }

    /// With `after_ldconfig`, glibc's cache is taken to be up to date, as it is once packages are installed.
    pub fn read_system(&self, interpreter: &str, arch: Arch, after_ldconfig: bool) -> System {
        let image = self.bytes(interpreter).known().cloned();
        let is_musl = base_name(interpreter).starts_with("ld-musl-")
            || image.as_ref().is_some_and(|image| memchr::memmem::find(image, b"/etc/ld-musl-").is_some());
        let mut conf = Vec::new();
        self.read_conf("/etc/ld.so.conf", &mut conf, &mut Vec::new());
        let libc = match is_musl {
            true => Libc::Musl(self.read_musl(interpreter, arch)),
            false => Libc::Glibc(self.read_glibc(image, arch, &conf, after_ldconfig)),
        };
        System { arch, conf, libc }
    }

    /// The loader that this root's own programs use.
    pub fn native_interpreter(&self) -> String {
        let of_shell = self.library("/bin/sh").ok().and_then(|shell| shell.linkage.interpreter.clone());
        let glibc = spelling(Arch::NATIVE).glibc_interpreter.to_owned();
        let musl = || Some(musl_interpreter(Arch::NATIVE)).filter(|musl| self.exists(musl) && !self.exists(&glibc));
        of_shell.or_else(musl).unwrap_or(glibc)
    }

    /// The loader of a process that is about to run `program`.
    pub fn linker<'a>(&'a self, system: &'a System, program: Arc<Library>, env: &Env, cwd: &str) -> Linker<'a> {
        let hit = Hit { path: program.file.real_path.clone(), library: Arc::clone(&program), via: Via::Path };
        let mut linker = Linker::new(self, system, hit, env.get("LD_LIBRARY_PATH").map_or("", String::as_str), cwd);
        linker.hints.install_dirs = self.install_dirs(env);
        linker
    }

    /// The folders where GPU libraries usually are, and those of the installs that `env` names.
    pub fn install_dirs(&self, env: &Env) -> Vec<String> {
        let below = |prefix: String| LIBRARY_SUBDIRS.map(|subdir| join(&prefix, subdir));
        let usual = self.loaders.install_dirs.get_or_init(|| {
            let prefixes =
                Vendor::ALL.iter().flat_map(|vendor| vendor.prefixes()).flat_map(|pattern| self.glob(pattern));
            let drivers = DRIVER_DIRS.iter().flat_map(|pattern| self.glob(pattern));
            drivers.chain(prefixes.flat_map(below)).filter(|dir| self.is_dir(dir)).collect()
        });
        let named = Vendor::ALL.iter().flat_map(|vendor| vendor.prefix_variables()).filter_map(|name| env.get(*name));
        named.cloned().flat_map(below).filter(|dir| self.is_dir(dir)).chain(usual.iter().cloned()).collect()
    }

    fn read_musl(&self, interpreter: &str, arch: Arch) -> Musl {
        let path_file = join(dir_name(dir_name(interpreter)), &format!("etc/ld-musl-{}.path", spelling(arch).musl));
        let listed = match self.text(&path_file) {
            Fact::Known(text) => Some(text),
            Fact::Absent | Fact::NotRecorded => None,
            Fact::Unreadable(_) => Some(String::new()),
        };
        Musl { path_file, listed }
    }

    fn read_glibc(&self, image: Option<Vec<u8>>, arch: Arch, conf: &[ConfEntry], after_ldconfig: bool) -> Glibc {
        let built_in = image.as_deref().map(glibc_loader::parse).unwrap_or_default();
        let triplet = spelling(arch).debian_triplet;
        let default_dirs = match built_in.default_dirs {
            dirs if dirs.is_empty() => {
                let usual = [
                    &format!("/lib/{triplet}"),
                    &format!("/usr/lib/{triplet}"),
                    "/lib64",
                    "/usr/lib64",
                    "/lib",
                    "/usr/lib",
                ];
                usual.map(str::to_owned).into()
            }
            dirs => dirs,
        };
        let stored = self.bytes(built_in.cache_path.as_deref().unwrap_or("/etc/ld.so.cache"));
        // A root with neither loader nor cache is a part of a machine, so `ld.so.conf` has to stand for the cache.
        let entries = match after_ldconfig || (image.is_none() && stored.is_absent()) {
            true => conf.iter().flat_map(|conf| self.cache_entries(&conf.dir)).collect(),
            false => stored.known().and_then(|bytes| ld_cache::parse(bytes)).unwrap_or_default(),
        };
        let mut cache: HashMap<String, Vec<_>> = HashMap::new();
        for entry in entries {
            cache.entry(entry.name.clone()).or_default().push(entry);
        }
        let (platform, subdirs) = processor::search_names(arch, built_in.minor);
        let lib = built_in.lib.unwrap_or_else(|| "lib".to_owned());
        Glibc { default_dirs, cache, lib, platform, subdirs, minor: built_in.minor, ..Glibc::default() }
    }

    fn cache_entries(&self, dir: &str) -> Vec<ld_cache::Entry> {
        let entry =
            |name: &String| ld_cache::Entry { path: join(dir, name), name: name.clone(), for_some_processors: false };
        self.library_names_in(dir).iter().map(entry).collect()
    }

    fn read_conf(&self, file: &str, entries: &mut Vec<ConfEntry>, visited: &mut Vec<String>) {
        let Ok((real_path, _)) = self.resolve(file) else { return };
        if visited.contains(&real_path) || visited.len() >= MOST_CONF_FILES {
            return;
        }
        visited.push(real_path);
        for line in self.text_or_empty(file).lines().map(|line| line.split('#').next().unwrap_or("").trim()) {
            if let Some(patterns) = line.strip_prefix("include").filter(|rest| rest.starts_with(char::is_whitespace)) {
                for included in patterns.split_whitespace().flat_map(|it| self.glob(&join(dir_name(file), it))) {
                    self.read_conf(&included, entries, visited);
                }
            } else if line.starts_with('/') {
                entries.push(ConfEntry { dir: line.trim_end_matches('/').to_owned(), file: file.to_owned() });
            }
        }
    }
}
