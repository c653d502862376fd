//! Finds the function behind each hook.
//!
//! `dlsym` is of no use for this: it clears the program's `dlerror`, may call its `malloc`, and is a hook itself.

use core::ffi::{CStr, c_int};
use core::sync::atomic::{AtomicUsize, Ordering::AcqRel, Ordering::Acquire};

use crate::loader::elf::{Image, SymbolEntry};
use crate::loader::link_map::{self, Link};
use crate::sys::imports;

/// A symbol that only a copy of the shim defines.
pub const SHIM_SYMBOL: &CStr = c"gpuwhy_under_loader_lock";

// What the shim calls for itself.
pub static DLOPEN: Real = Real::new("dlopen", "");
pub static DLSYM: Real = Real::new("dlsym", "");
pub static DLERROR: Real = Real::new("dlerror", "");
pub static DL_ITERATE_PHDR: Real = Real::new("dl_iterate_phdr", "");

/// The first member of `struct dl_phdr_info` is the object's bias.
pub type Visitor = unsafe extern "C" fn(info: *const usize, size: usize, data: usize) -> c_int;
/// `dl_iterate_phdr`.
pub type Iterate = unsafe extern "C" fn(Visitor, usize) -> c_int;

pub fn is_shim(link: Link) -> bool {
    link.symbols().definition(SHIM_SYMBOL.to_bytes()).is_some()
}

pub fn is_c_library(link: Link) -> bool {
    if imports::is_musl() {
        link.image().code().contains(&link_map::loader_address())
    } else {
        matches!(link.symbols().soname(), Some(b"libc.so.6" | b"libdl.so.2" | b"libpthread.so.0"))
    }
}

/// The objects whose definitions the shim hides, in the order of a lookup.
pub fn after_shim() -> impl Iterator<Item = Link> {
    core::iter::successors(link_map::shim().and_then(Link::next), |link| link.next()).filter(|&link| !is_shim(link))
}

/// Whether a lookup that passes the shim reaches anything but the C library and its loader.
pub fn has_other_libraries() -> bool {
    let is_loader = |link: Link| link.symbols().soname().is_some_and(|name| name.starts_with(b"ld-linux"));
    after_shim().any(|link| !is_c_library(link) && !is_loader(link))
}

/// The vDSO's own `clock_gettime`. The C library's may have been replaced by the program's or a tool's.
#[cfg(target_arch = "x86_64")]
pub fn kernel_clock() -> Option<usize> {
    static CLOCK: Real = Real::new("clock_gettime", "");
    let is_vdso = |link: &Link| link.name().to_bytes().starts_with(b"linux-vdso.so");
    match CLOCK.next.load(Acquire) {
        UNKNOWN => CLOCK.look_up(&CLOCK.next, link_map::default_namespace().find(is_vdso)),
        MISSING => None,
        address => Some(address),
    }
}

/// A function that the shim stands in front of.
pub struct Real {
    // The texts are held in place, since every traced process would have to relocate a pointer to each.
    name: [u8; 16],
    /// The versions that callers ask for, each followed by a space. With none, they get the default one.
    versions: [u8; 24],
    next: AtomicUsize,
    in_c_library: AtomicUsize,
}

const UNKNOWN: usize = 0;
const MISSING: usize = 1;

/// Fails to compile unless there is room for a zero byte after `text`.
pub const fn padded<const N: usize>(text: &str) -> [u8; N] {
    assert!(text.len() < N);
    let mut bytes = [0; N];
    bytes.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
    bytes
}

impl Real {
    pub const fn new(name: &'static str, versions: &'static str) -> Self {
        Self {
            name: padded(name),
            versions: padded(versions),
            next: AtomicUsize::new(UNKNOWN),
            in_c_library: AtomicUsize::new(UNKNOWN),
        }
    }

    #[inline(never)]
    pub fn name(&self) -> &[u8] {
        CStr::from_bytes_until_nul(&self.name).unwrap_or_default().to_bytes()
    }

    /// Whether the loader would bind this function's callers to `definition`.
    pub fn is_served_by(&self, image: Image, definition: SymbolEntry) -> bool {
        if self.versions[0] == 0 || imports::is_musl() {
            return definition.is_default();
        }
        match image.version_name(definition) {
            Some(version) => self.versions.split(|&byte| byte == b' ').any(|wanted| wanted == version),
            None => definition.is_default(),
        }
    }

    #[inline(never)]
    fn definition_in(&self, link: Link) -> Option<SymbolEntry> {
        let image = link.symbols();
        let mut found = None;
        image.each_definition(self.name(), &mut |definition| {
            if found.is_none() && self.is_served_by(image, definition) {
                found = Some(definition);
            }
        });
        found
    }

    fn next_owner(&self) -> Option<Link> {
        after_shim().find(|&link| self.definition_in(link).is_some())
    }

    pub fn c_library(&self) -> Option<Link> {
        link_map::default_namespace().find(|&link| is_c_library(link) && self.definition_in(link).is_some())
    }

    #[inline(never)]
    fn look_up(&self, cache: &AtomicUsize, owner: Option<Link>) -> Option<usize> {
        let found = owner.and_then(|link| Some(link.symbols().function(self.definition_in(link)?)));
        // Before glibc 2.34, libdl can arrive late, as a dependency of a name service module.
        if found.is_none() && self.name.starts_with(b"dl") && !imports::is_musl() {
            return None;
        }
        // The first answer stands: a later one may have been read from a symbol that has been diverted.
        let _ = cache.compare_exchange(UNKNOWN, found.unwrap_or(MISSING), AcqRel, Acquire);
        Some(cache.load(Acquire)).filter(|&address| address != MISSING)
    }

    /// What the call would have reached without the shim.
    #[inline(never)]
    pub fn next(&self) -> Option<usize> {
        match self.next.load(Acquire) {
            UNKNOWN => self.look_up(&self.next, self.next_owner()),
            MISSING => None,
            address => Some(address),
        }
    }

    #[inline(never)]
    pub fn in_c_library(&self) -> Option<usize> {
        match self.in_c_library.load(Acquire) {
            UNKNOWN => self.look_up(&self.in_c_library, self.c_library()),
            MISSING => None,
            address => Some(address),
        }
    }

    /// The library, other than the C library, that `next` is in.
    pub fn wrapper(&self) -> Option<Link> {
        self.next_owner().filter(|&link| !is_c_library(link))
    }

    pub fn is_wrapped(&self) -> bool {
        self.next() != self.in_c_library()
    }
}
