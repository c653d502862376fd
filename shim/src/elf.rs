//! Reads an ELF object that the loader has mapped.

use core::ffi::CStr;
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::Acquire};

use crate::sys::{PROT_EXEC, PROT_READ, PROT_WRITE};

const PT_LOAD: u32 = 1;
const PT_NOTE: u32 = 4;
const PF_X: u32 = 1;
const PF_W: u32 = 2;
const PF_R: u32 = 4;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_SONAME: usize = 14;
pub const DT_DEBUG: usize = 21;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_VERSYM: usize = 0x6fff_fff0;

#[repr(C)]
pub struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical_address: usize,
    file_size: usize,
    memory_size: usize,
    alignment: usize,
}

#[repr(C)]
pub struct Symbol {
    name: u32,
    info: u8,
    other: u8,
    section: u16,
    pub value: AtomicUsize,
    pub size: usize,
}

/// A mapped object. The methods trust its tables as far as the loader has.
#[derive(Clone, Copy)]
pub struct Image {
    pub bias: usize,
    dynamic: usize,
    segments: &'static [Segment],
}

impl Image {
    /// # Safety
    /// The values are the loader's own for one object, which stays mapped while the result is in use.
    /// `dynamic` may be 0 and `segments` empty.
    pub unsafe fn new(bias: usize, dynamic: usize, segments: &'static [Segment]) -> Self {
        Self { bias, dynamic, segments }
    }

    fn element<T: Copy>(&self, table: usize, index: usize) -> T {
        // SAFETY: callers pass a table of this object, and an index that another of its tables gave.
        unsafe { (table as *const T).add(index).read_unaligned() }
    }

    #[inline(never)]
    pub fn tag(&self, wanted: usize) -> Option<usize> {
        let entries = (0..).map_while(|index| (self.dynamic != 0).then(|| self.element(self.dynamic, index)));
        entries.take_while(|&[tag, _]: &[usize; 2]| tag != 0).find(|&[tag, _]| tag == wanted).map(|[_, value]| value)
    }

    #[inline(never)]
    fn table(&self, tag: usize) -> Option<usize> {
        // glibc adds the bias to most of these entries and musl to none; the true address is near the dynamic section.
        let stored = self.tag(tag)?;
        let moved = stored.wrapping_add(self.bias);
        Some(if moved.abs_diff(self.dynamic) < stored.abs_diff(self.dynamic) { moved } else { stored })
    }

    fn string(&self, offset: usize) -> Option<&'static [u8]> {
        // SAFETY: the string table holds C strings.
        Some(unsafe { CStr::from_ptr((self.table(DT_STRTAB)? + offset) as *const _) }.to_bytes())
    }

    pub fn soname(&self) -> Option<&'static [u8]> {
        self.string(self.tag(DT_SONAME)?)
    }

    fn area(&self, segment: &Segment) -> Range<usize> {
        let start = segment.address.wrapping_add(self.bias);
        start..start.wrapping_add(segment.memory_size)
    }

    fn of_kind(&self, kind: u32) -> impl Iterator<Item = &'static Segment> {
        self.segments.iter().filter(move |segment| segment.kind == kind)
    }

    /// Where the code is. The gap between code and data is left out, since other objects can be mapped into it.
    #[inline(never)]
    pub fn code(&self) -> Range<usize> {
        let areas = self.of_kind(PT_LOAD).filter(|segment| segment.flags & PF_X != 0).map(|segment| self.area(segment));
        areas.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end)).unwrap_or(0..0)
    }

    /// The protection of the segment that holds all of `wanted`.
    pub fn protection(&self, wanted: Range<usize>) -> Option<usize> {
        let holds = |area: Range<usize>| area.start <= wanted.start && wanted.end <= area.end;
        let flags = self.of_kind(PT_LOAD).find(|segment| holds(self.area(segment)))?.flags;
        let allow = |flag: u32, protection: usize| if flags & flag != 0 { protection } else { 0 };
        Some(allow(PF_R, PROT_READ) | allow(PF_W, PROT_WRITE) | allow(PF_X, PROT_EXEC))
    }

    pub fn build_id(&self) -> Option<&'static [u8]> {
        self.of_kind(PT_NOTE).find_map(|segment| {
            // The loader ignores most notes, so tools that rewrite a file can leave these pointing anywhere.
            let area = self.area(segment);
            self.protection(area.clone()).filter(|protection| protection & PROT_READ != 0)?;
            // SAFETY: a readable segment holds the whole area.
            let notes = unsafe { core::slice::from_raw_parts(area.start as *const u8, area.len()) };
            find_build_id(notes, if segment.alignment == 8 { 8 } else { 4 })
        })
    }

    /// Calls `visit` with each definition of `name`, and whether it has the default version.
    #[inline(never)]
    pub fn each_definition(&self, name: &[u8], visit: &mut dyn FnMut(&'static Symbol, bool)) {
        const HIDDEN_VERSION: u16 = 0x8000;
        self.each_candidate(name, &mut |index| {
            let Some(symbols) = self.table(DT_SYMTAB) else { return };
            // SAFETY: the index comes from this object's hash table.
            let symbol = unsafe { &*(symbols as *const Symbol).add(index) };
            let is_global = symbol.info >> 4 != 0;
            if symbol.section != 0 && is_global && self.string(symbol.name as usize) == Some(name) {
                let version = self.table(DT_VERSYM).map_or(0, |versions| self.element::<u16>(versions, index));
                visit(symbol, version & HIDDEN_VERSION == 0);
            }
        });
    }

    pub fn definition(&self, name: &[u8]) -> Option<&'static Symbol> {
        let mut found = None;
        self.each_definition(name, &mut |symbol, is_default| found = found.or(is_default.then_some(symbol)));
        found
    }

    pub fn address_of(&self, symbol: &Symbol) -> usize {
        symbol.value.load(Acquire).wrapping_add(self.bias)
    }

    /// The address that a call to `name` would reach in this object.
    pub fn function(&self, name: &[u8]) -> Option<usize> {
        const STT_GNU_IFUNC: u8 = 10;
        let symbol = self.definition(name)?;
        let address = self.address_of(symbol);
        if symbol.info & 15 != STT_GNU_IFUNC {
            return Some(address);
        }
        // SAFETY: the value of such a symbol is a function that returns the address. 0 claims no processor features.
        Some(unsafe { core::mem::transmute::<usize, extern "C" fn(usize) -> usize>(address) }(0))
    }

    /// Calls `visit` with the index of each symbol that the hash table files with `name`.
    fn each_candidate(&self, name: &[u8], visit: &mut dyn FnMut(usize)) {
        let word = |table: usize, index: usize| self.element::<u32>(table, index) as usize;
        if let Some(table) = self.table(DT_GNU_HASH) {
            let (bucket_count, first_hashed, buckets) = (word(table, 0), word(table, 1), 4 + 2 * word(table, 2));
            let hash = name.iter().fold(5381_u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
            let Some(bucket) = (hash as usize).checked_rem(bucket_count) else { return };
            let mut index = word(table, buckets + bucket);
            while index != 0 {
                let entry = word(table, buckets + bucket_count + index - first_hashed);
                if entry | 1 == hash as usize | 1 {
                    visit(index);
                }
                index = if entry & 1 == 0 { index + 1 } else { 0 };
            }
        } else if let Some(table) = self.table(DT_HASH) {
            let bucket_count = word(table, 0);
            let hash = name.iter().fold(0_u32, |hash, &byte| {
                let shifted = (hash << 4).wrapping_add(byte.into());
                (shifted ^ ((shifted >> 24) & 0xf0)) & 0x0fff_ffff
            });
            let Some(bucket) = (hash as usize).checked_rem(bucket_count) else { return };
            let mut index = word(table, 2 + bucket);
            while index != 0 {
                visit(index);
                index = word(table, 2 + bucket_count + index);
            }
        }
    }
}

fn find_build_id(mut notes: &[u8], alignment: usize) -> Option<&[u8]> {
    const NT_GNU_BUILD_ID: usize = 3;
    const HEADER: usize = 12;
    loop {
        let field = |index: usize| Some(u32::from_ne_bytes(*notes.get(4 * index..)?.first_chunk()?) as usize);
        let (name_size, content_size, kind) = (field(0)?, field(1)?, field(2)?);
        let content = (HEADER + name_size).next_multiple_of(alignment);
        if kind == NT_GNU_BUILD_ID && notes.get(HEADER..HEADER + name_size)? == b"GNU\0" {
            return notes.get(content..content + content_size);
        }
        notes = notes.get((content + content_size).next_multiple_of(alignment)..)?;
    }
}
