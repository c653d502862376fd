//! Finds the function behind each hook, and leads lookups that pass the preload by back to the hook.
//!
//! `dlsym` is of no use for this: it clears the program's `dlerror`, may call its `malloc`, and is a hook itself.

use core::sync::atomic::{AtomicUsize, Ordering::AcqRel, Ordering::Acquire, Ordering::Release};

use crate::elf::{Image, Symbol};
use crate::imports::{self, AT_PAGESZ};
use crate::link_map::{self, Link};
use crate::sys::{self, PROT_WRITE};

/// A symbol that only a copy of the shim defines.
pub const SHIM_SYMBOL: &core::ffi::CStr = c"gpuwhy_under_loader_lock";

pub fn is_shim(link: Link) -> bool {
    link.symbols().definition(SHIM_SYMBOL.to_bytes()).is_some()
}

fn is_c_library(link: Link) -> bool {
    if imports::is_musl() {
        link.image().code().contains(&link_map::loader_address())
    } else {
        matches!(link.symbols().soname(), Some(b"libc.so.6" | b"libdl.so.2"))
    }
}

/// A function that the shim stands in front of.
pub struct Real {
    pub name: &'static str,
    next: AtomicUsize,
    in_c_library: AtomicUsize,
}

const UNKNOWN: usize = 0;
const MISSING: usize = 1;

impl Real {
    pub const fn new(name: &'static str) -> Self {
        Self { name, next: AtomicUsize::new(UNKNOWN), in_c_library: AtomicUsize::new(UNKNOWN) }
    }

    fn defines(&self, link: Link) -> bool {
        link.symbols().definition(self.name.as_bytes()).is_some()
    }

    fn next_owner(&self) -> Option<Link> {
        let shim = link_map::shim();
        let mut later = link_map::default_namespace().skip_while(|&link| Some(link) != shim);
        later.find(|&link| self.defines(link) && !is_shim(link))
    }

    fn c_library(&self) -> Option<Link> {
        link_map::default_namespace().find(|&link| self.defines(link) && is_c_library(link))
    }

    #[inline(never)]
    fn cached(&self, cache: &AtomicUsize, owner: fn(&Self) -> Option<Link>, may_come: bool) -> Option<usize> {
        if cache.load(Acquire) == UNKNOWN {
            let found = owner(self).and_then(|link| link.symbols().function(self.name.as_bytes()));
            if found.is_none() && may_come {
                return None;
            }
            // The first answer stands: a later one may have been read from a symbol that `divert` has changed.
            let _ = cache.compare_exchange(UNKNOWN, found.unwrap_or(MISSING), AcqRel, Acquire);
        }
        Some(cache.load(Acquire)).filter(|&address| address != MISSING)
    }

    /// What the call would have reached without the shim.
    pub fn next(&self) -> Option<usize> {
        // Before glibc 2.34, libdl can arrive late, as a dependency of a name service module.
        self.cached(&self.next, Self::next_owner, self.name.starts_with("dl") && !imports::is_musl())
    }

    pub fn in_c_library(&self) -> Option<usize> {
        self.cached(&self.in_c_library, Self::c_library, true)
    }

    /// The library, other than the C library, that `next` is in.
    pub fn wrapper(&self) -> Option<Link> {
        self.next_owner().filter(|&link| !is_c_library(link))
    }

    pub fn is_wrapped(&self) -> bool {
        self.next() != self.in_c_library()
    }

    /// Points the C library's own symbol at `hook`, for `RTLD_DEEPBIND` libraries and `dlsym` on a handle.
    pub fn divert(&self, hook: usize) {
        let (Some(_), Some(original), Some(library)) = (self.next(), self.in_c_library(), self.c_library()) else {
            return;
        };
        let image = library.image();
        image.each_definition(self.name.as_bytes(), &mut |symbol, _| {
            // An older version with code of its own behaves differently, and stays.
            if image.address_of(symbol) == original {
                set_value(image, symbol, hook.wrapping_sub(image.bias));
            }
        });
    }

    /// Takes the shim's definition out of later lookups, which skip a symbol whose value is 0.
    pub fn withdraw(&self) {
        let Some(image) = link_map::shim().map(Link::image) else { return };
        image.each_definition(self.name.as_bytes(), &mut |symbol, _| set_value(image, symbol, 0));
    }
}

/// Does nothing where policy forbids writing to the page.
fn set_value(image: Image, symbol: &Symbol, value: usize) {
    let address = symbol.value.as_ptr().addr();
    let (Some(protection), page_size @ 1..) = (image.protection(address..address + 8), imports::auxiliary(AT_PAGESZ))
    else {
        return;
    };
    let page = address & !(page_size - 1);
    // SAFETY: the page keeps every right that it had, so other threads can go on using it.
    unsafe {
        if sys::protect(page, page_size, protection | PROT_WRITE) {
            symbol.value.store(value, Release);
            sys::protect(page, page_size, protection);
        }
    }
}
