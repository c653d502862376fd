//! The loader's lists of objects, as a debugger reads them.

use core::ffi::{CStr, c_char};
use core::mem::offset_of;
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Acquire, Ordering::Relaxed};

use crate::loader::elf::{DT_DEBUG, Image, Segment};
use crate::sys::FileId;
use crate::sys::imports::{self, IMPORTS, Rendezvous};
use crate::sys::memory::MemoryReader;

pub const NAMESPACES: usize = 16;

/// Where an entry has its file's device and inode, or 0.
static FILE_OFFSET: AtomicUsize = AtomicUsize::new(0);

/// The public part of `struct link_map`.
#[repr(C)]
struct Fields {
    bias: usize,
    name: *const c_char,
    dynamic: usize,
    next: AtomicUsize,
    previous: usize,
}

/// One entry of a list. It may be followed only while it cannot be unloaded: it was there at start-up, or the
/// loader's lock is held, or the process has one thread, or the loader is musl's and has finished loading it.
#[derive(Clone, Copy, PartialEq)]
pub struct Link(core::num::NonZeroUsize);

impl Link {
    fn at(address: usize) -> Option<Self> {
        address.try_into().ok().map(Self)
    }

    /// # Safety
    /// `handle` is that of an object which stays loaded.
    pub unsafe fn of_handle(handle: usize) -> Option<Self> {
        Self::at(handle)
    }

    /// Both loaders use the entry's address as the handle that `dlopen` returns.
    pub fn handle(self) -> usize {
        self.0.get()
    }

    fn fields(self) -> &'static Fields {
        // SAFETY: the address came from one of the loader's lists; see the type's rule.
        unsafe { &*(self.handle() as *const Fields) }
    }

    pub fn next(self) -> Option<Self> {
        Self::at(self.fields().next.load(Acquire))
    }

    /// How many entries come after this one, or `None` if it is not as it was. Unless `is_alive`, it may have been freed.
    pub fn count_followers(self, dynamic: usize, at_most: usize, is_alive: bool) -> Option<usize> {
        // Entries are mostly on the first heap, which lies above the program, and is mapped up to its end.
        let heap = program().map_or(usize::MAX, Link::dynamic)..imports::heap_end();
        let mut reader = MemoryReader::new();
        let mut word = |address: usize| {
            if is_alive || (heap.contains(&address) && address.is_multiple_of(8)) {
                // SAFETY: the address is in an entry, or in what was one.
                Some(unsafe { (address as *const usize).read_volatile() })
            } else {
                reader.word(address)
            }
        };
        let mut entry = self.handle();
        (word(entry + offset_of!(Fields, dynamic))? == dynamic).then_some(())?;
        for count in 0..=at_most {
            let next = word(entry + offset_of!(Fields, next))?;
            if next == 0 {
                return Some(count);
            }
            (word(next.wrapping_add(offset_of!(Fields, previous)))? == entry).then_some(())?;
            entry = next;
        }
        None
    }

    pub fn name(self) -> &'static CStr {
        let name = self.fields().name;
        // SAFETY: the loader keeps a C string there.
        if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } }
    }

    pub fn dynamic(self) -> usize {
        self.fields().dynamic
    }

    /// The object without its segments, which is enough to look up symbols.
    pub fn symbols(self) -> Image {
        // SAFETY: the values are the loader's.
        unsafe { Image::new(self.fields().bias, self.dynamic(), &[]) }
    }

    #[inline(never)]
    pub fn image(self) -> Image {
        // SAFETY: the values are the loader's.
        unsafe { Image::new(self.fields().bias, self.dynamic(), self.segments().unwrap_or(&[])) }
    }

    /// The file that the loader opened, once [`Self::learn_file_field`] has succeeded.
    /// It did not open the program or itself.
    pub fn file(self) -> Option<FileId> {
        let offset = FILE_OFFSET.load(Relaxed);
        if offset == 0 {
            return None;
        }
        // SAFETY: every entry has the same layout as the shim's own, where the field was found.
        let [device, inode] = unsafe { ((self.handle() + offset) as *const [u64; 2]).read() };
        (inode != 0).then_some(FileId { device, inode })
    }

    /// Both loaders keep each file's device and inode, to know it under a second name. Reading them spares a `stat`.
    pub fn learn_file_field(self, file: FileId) {
        FILE_OFFSET.store(self.offset_of_pair(file.device as usize, 8, file.inode as usize, usize::MAX), Relaxed);
    }

    /// Finds a private field by its value, and by the `mask`ed word at a `distance` after it. 0 if there is none.
    #[inline(never)]
    fn offset_of_pair(self, first: usize, distance: usize, second: usize, mask: usize) -> usize {
        const SEARCHED_BYTES: usize = 1280;
        let mut reader = MemoryReader::trusting(self.handle());
        let mut offset = 0;
        while offset < SEARCHED_BYTES {
            let field = self.handle() + offset;
            if reader.word(field) == Some(first) && reader.word(field + distance).is_some_and(|it| it & mask == second)
            {
                return offset;
            }
            offset += 8;
        }
        0
    }

    fn segments(self) -> Option<&'static [Segment]> {
        let table_field = self.handle() + segment_table_offset()?;
        // SAFETY: every entry has the same layout as the shim's own, where these two fields were found.
        unsafe {
            let table = (table_field as *const *const Segment).read();
            let count = ((table_field + segment_count_distance()) as *const u16).read();
            (!table.is_null()).then(|| core::slice::from_raw_parts(table, count.into()))
        }
    }
}

fn segment_count_distance() -> usize {
    if imports::is_musl() { 8 } else { 16 }
}

/// Where an entry points to its program headers. The field is private, so it is found by its value in the shim's entry.
fn segment_table_offset() -> Option<usize> {
    static OFFSET: AtomicUsize = AtomicUsize::new(0);
    if OFFSET.load(Relaxed) == 0 {
        let table = core::ptr::from_ref(&SHIM_HEADER).addr() + SHIM_HEADER.segment_table;
        let count = SHIM_HEADER.segment_count.into();
        OFFSET.store(shim()?.offset_of_pair(table, segment_count_distance(), count, u16::MAX.into()), Relaxed);
    }
    Some(OFFSET.load(Relaxed)).filter(|&offset| offset != 0)
}

#[repr(C)]
struct ElfHeader {
    before_table: [u8; 32],
    segment_table: usize,
    before_count: [u8; 16],
    segment_count: u16,
}

// SAFETY: the linker defines this symbol as the library's own ELF header.
unsafe extern "C" {
    #[link_name = "__ehdr_start"]
    safe static SHIM_HEADER: ElfHeader;
}

static ADDRESS: AtomicUsize = AtomicUsize::new(0);

/// For when the shim has imported nothing yet.
pub fn set_rendezvous(address: usize) {
    ADDRESS.store(address, Relaxed);
}

#[inline(never)]
fn rendezvous() -> Option<&'static Rendezvous> {
    if ADDRESS.load(Relaxed) == 0 {
        let imported = IMPORTS.musl_rendezvous.copied().or(IMPORTS.glibc_rendezvous)?;
        // A program that names `_r_debug` gets a copy, which the loader does not update.
        let program = Link::at(imported.first.load(Acquire))?;
        let original = program.symbols().tag(DT_DEBUG).filter(|&address| address != 0);
        ADDRESS.store(original.unwrap_or(core::ptr::from_ref(imported).expose_provenance()), Relaxed);
    }
    // SAFETY: the structure lasts as long as the loader.
    Some(unsafe { &*(ADDRESS.load(Relaxed) as *const Rendezvous) })
}

#[inline(never)]
pub fn program() -> Option<Link> {
    Link::at(rendezvous()?.first.load(Acquire))
}

/// The default namespace, in order. It reads no further than the last entry that was asked for.
pub fn default_namespace() -> impl Iterator<Item = Link> {
    let mut previous = None;
    core::iter::from_fn(move || {
        previous = Some(previous.map_or_else(program, Link::next)?);
        previous
    })
}

#[inline(never)]
pub fn shim() -> Option<Link> {
    default_namespace().find(|link| link.fields().bias == core::ptr::from_ref(&SHIM_HEADER).addr())
}

/// How many entries glibc says that the default namespace has.
pub fn length_hint() -> Option<usize> {
    let namespace = IMPORTS.glibc_namespace?;
    (Link::at(namespace.first.load(Relaxed)) == program()).then(|| namespace.length.load(Relaxed) as usize)
}

/// An address within the loader.
pub fn loader_address() -> usize {
    rendezvous().map_or(0, |rendezvous| rendezvous.breakpoint)
}

/// False in the middle of a load or an unload, where a child forked at that moment stays.
pub fn is_consistent() -> bool {
    rendezvous().is_some_and(|rendezvous| rendezvous.state.load(Acquire) == 0)
}

static EXPECTS_NAMESPACES: AtomicBool = AtomicBool::new(false);

pub fn expect_namespaces() {
    EXPECTS_NAMESPACES.store(true, Relaxed);
}

/// The first entry of each namespace.
pub fn heads() -> [Option<Link>; NAMESPACES] {
    let mut heads = [None; NAMESPACES];
    heads[0] = program();
    match rendezvous() {
        Some(first) if first.version.load(Acquire) >= 2 => chained_heads(first, &mut heads),
        Some(first) if EXPECTS_NAMESPACES.load(Relaxed) => _ = unchained_heads(first, &mut heads),
        _ => {}
    }
    heads
}

/// From glibc 2.35, a pointer to the next namespace's rendezvous follows each one.
fn chained_heads(first: &Rendezvous, heads: &mut [Option<Link>; NAMESPACES]) {
    let mut current = core::ptr::from_ref(first).expose_provenance() as *const Rendezvous;
    for head in &mut heads[1..] {
        // SAFETY: version 2 promises the pointer, and each structure lasts as long as the loader.
        unsafe {
            current = current.add(1).cast::<*const Rendezvous>().read_volatile();
            let Some(rendezvous) = current.as_ref() else { return };
            *head = Link::at(rendezvous.first.load(Acquire));
        }
    }
}

/// Before glibc 2.35, `_rtld_global` begins with one record for each namespace: the first entry comes first, and a
/// rendezvous last. Only records after the first fill theirs in, so the earliest one found ends the second record.
fn unchained_heads(first: &Rendezvous, heads: &mut [Option<Link>; NAMESPACES]) -> Option<()> {
    let loader = default_namespace().map(Link::image).find(|image| image.code().contains(&first.breakpoint))?;
    let symbol = loader.definition(b"_rtld_global")?.symbol;
    // SAFETY: the symbol gives the address and the size of the loader's state.
    let state =
        unsafe { core::slice::from_raw_parts(loader.address_of(symbol) as *const AtomicUsize, symbol.size / 8) };
    let holds = |index: usize, value: usize| state.get(index).is_some_and(|word| word.load(Relaxed) == value);
    let end = (3..state.len()).find(|end| holds(end - 3, first.breakpoint) && holds(end - 1, first.loader_base))?;
    let is_as_expected = end % 2 == 0 && end / 2 * NAMESPACES <= state.len() && holds(0, first.first.load(Acquire));
    if is_as_expected {
        for (namespace, head) in heads.iter_mut().enumerate().skip(1) {
            *head = Link::at(state[namespace * end / 2].load(Acquire));
        }
    }
    Some(())
}
