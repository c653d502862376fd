//! Reads a loader's configuration: what is built into it, its cache, and its files in `/etc`.

use std::collections::HashMap;
use std::sync::Arc;

use super::processor::{self, musl_interpreter, spelling};
use crate::catalogue::{DRIVER_DIRS, LIBRARY_SUBDIRS, Vendor};
use crate::formats::elf::Arch;
use crate::formats::{glibc_loader, ld_cache};
use crate::fs::root::Root;
use crate::loader::{Files, Glibc, Hit, Libc, Library, Linker, Musl, System};
use crate::snapshot::{ConfEntry, Env, Fact, Via};
use crate::text::{base_name, dir_name, join};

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
        let libc = if is_musl {
            Libc::Musl(self.read_musl(interpreter, arch))
        } else {
            Libc::Glibc(self.read_glibc(image, arch, &conf, after_ldconfig))
        };
        System { arch, conf, libc }
    }

    /// The loader that this root's own programs use.
    pub fn native_interpreter(&self) -> String {
        if let Some(of_shell) = self.library("/bin/sh").ok().and_then(|shell| shell.linkage.interpreter.clone()) {
            return of_shell;
        }
        let glibc = spelling(Arch::NATIVE).glibc_interpreter.to_owned();
        let musl = musl_interpreter(Arch::NATIVE);
        if self.exists(&musl) && !self.exists(&glibc) { musl } else { glibc }
    }

    /// The loader of a process that is about to run `program`.
    pub fn linker(&self, system: &Arc<System>, program: Arc<Library>, env: &Env, cwd: &str) -> Linker {
        let hit = Hit { path: program.file.real_path.clone(), library: program, via: Via::Path };
        let library_path = env.get("LD_LIBRARY_PATH").map_or("", String::as_str);
        let mut linker = Linker::new(Arc::new(self.clone()), Arc::clone(system), hit, library_path, cwd);
        linker.hints.install_dirs = self.install_dirs(env);
        linker
    }

    /// The directories of the installs that `env` names, and then those where GPU libraries usually are.
    pub fn install_dirs(&self, env: &Env) -> Vec<String> {
        let mut dirs = Vec::new();
        for variable in Vendor::ALL.iter().flat_map(|vendor| vendor.prefix_variables()) {
            if let Some(prefix) = env.get(*variable) {
                dirs.extend(self.library_dirs_below(prefix));
            }
        }
        dirs.extend_from_slice(self.loaders.install_dirs.get_or_init(|| self.usual_install_dirs()));
        dirs
    }

    fn usual_install_dirs(&self) -> Vec<String> {
        let mut dirs: Vec<_> = DRIVER_DIRS.iter().flat_map(|pattern| self.glob(pattern)).collect();
        dirs.retain(|dir| self.is_dir(dir));
        for pattern in Vendor::ALL.iter().flat_map(|vendor| vendor.prefixes()) {
            for prefix in self.glob(pattern) {
                dirs.extend(self.library_dirs_below(&prefix));
            }
        }
        dirs
    }

    fn library_dirs_below(&self, prefix: &str) -> Vec<String> {
        LIBRARY_SUBDIRS.iter().map(|subdir| join(prefix, subdir)).filter(|dir| self.is_dir(dir)).collect()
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
        let mut default_dirs = built_in.default_dirs;
        if default_dirs.is_empty() {
            let triplet = spelling(arch).debian_triplet;
            default_dirs = vec![format!("/lib/{triplet}"), format!("/usr/lib/{triplet}")];
            default_dirs.extend(["/lib64", "/usr/lib64", "/lib", "/usr/lib"].map(str::to_owned));
        }
        let stored = self.bytes(built_in.cache_path.as_deref().unwrap_or("/etc/ld.so.cache"));
        // A root with neither loader nor cache is a part of a machine, so `ld.so.conf` has to stand for the cache.
        let entries = if after_ldconfig || (image.is_none() && stored.is_absent()) {
            conf.iter().flat_map(|conf| self.cache_entries(&conf.dir)).collect()
        } else {
            stored.known().and_then(|bytes| ld_cache::parse(bytes)).unwrap_or_default()
        };
        let mut cache: HashMap<String, Vec<_>> = HashMap::new();
        for entry in entries {
            cache.entry(entry.name.clone()).or_default().push(entry);
        }
        let (platform, subdirs) = processor::search_names(arch, built_in.minor);
        let lib = built_in.lib.unwrap_or_else(|| "lib".to_owned());
        Glibc { default_dirs, cache, lib, platform, subdirs, minor: built_in.minor, ..Glibc::default() }
    }

    fn cache_entries(&self, dir: &str) -> Vec<ld_cache::CacheEntry> {
        let entry = |name: &String| ld_cache::CacheEntry {
            path: join(dir, name),
            name: name.clone(),
            for_some_processors: false,
        };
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
