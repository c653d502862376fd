//! What is built into a loader, and what its configuration files say.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::formats::elf::Arch;
use crate::formats::ld_cache;
use crate::snapshot::ConfEntry;

/// One loader and its configuration.
pub struct System {
    pub arch: Arch,
    /// The directories that `ld.so.conf` lists. musl does not read them, which is worth saying when a load fails.
    pub conf: Vec<ConfEntry>,
    pub libc: Libc,
}

pub enum Libc {
    Glibc(Glibc),
    Musl(Musl),
}

#[derive(Default)]
pub struct Glibc {
    pub default_dirs: Vec<String>,
    /// By name, in the cache's order.
    pub cache: HashMap<String, Vec<ld_cache::CacheEntry>>,
    /// What `$LIB` and `$PLATFORM` stand for.
    pub lib: String,
    pub platform: String,
    /// The directories that are tried below each directory, best first, as in `glibc-hwcaps/x86-64-v3`.
    pub subdirs: Vec<String>,
    /// The `N` of release 2.N.
    pub minor: Option<u32>,
    /// Those of `subdirs` that exist, by directory. The real loader remembers this too.
    pub existing_subdirs: Mutex<HashMap<String, Arc<[String]>>>,
}

pub struct Musl {
    /// `/etc/ld-musl-ARCH.path`.
    pub path_file: String,
    /// What that file holds, if it exists.
    pub listed: Option<String>,
}
