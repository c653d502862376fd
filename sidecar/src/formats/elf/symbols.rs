//! Dynamic symbols and their versions. Look-ups go through the file's hash table, so they cost a few small reads.

use std::collections::HashSet;

use goblin::elf::dynamic::{
    DF_STATIC_TLS, DT_FLAGS, DT_GNU_HASH, DT_HASH, DT_JMPREL, DT_PLTREL, DT_PLTRELSZ, DT_RELA, DT_RELASZ, DT_VERDEF,
    DT_VERNEED,
};
use goblin::elf::header::{EM_AARCH64, EM_X86_64};
use goblin::elf::program_header::PT_TLS;
use goblin::elf::reloc::{R_AARCH64_TLS_TPREL, R_X86_64_TPOFF64, Reloc, RelocSection};
use goblin::elf::sym::{STB_GLOBAL, STB_LOCAL, STT_OBJECT, Sym};
use goblin::elf::symver::{VER_FLG_WEAK, VERSYM_HIDDEN, VERSYM_VERSION};
use scroll::Pread;

use super::Elf;

// Bounds on linked lists that a damaged file can make endless.
pub(super) const LONGEST_CHAIN: usize = 4096;
const MOST_VERSIONS: usize = 1024;
const MOST_SYMBOLS: u64 = 1 << 20;

/// A version that a file needs from the library `file`.
#[derive(Clone, Debug)]
pub struct VersionNeed {
    pub file: String,
    pub name: String,
    pub weak: bool,
    index: u16,
}

/// A symbol that a file cannot do without.
#[derive(Clone, Debug)]
pub struct Import {
    pub name: String,
    pub version: Option<VersionNeed>,
    /// Lazy binding looks it up only at its first call.
    pub lazy: bool,
}

impl Elf<'_> {
    pub fn exports(&self, name: &str) -> bool {
        self.address_of(name).is_some()
    }

    pub fn exports_data(&self, name: &str) -> bool {
        self.definitions(name).iter().any(|(_, symbol)| symbol.st_type() == STT_OBJECT)
    }

    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.definitions(name).first().map(|(_, symbol)| symbol.st_value)
    }

    /// Whether a reference to `name` binds here. A definition with no version serves any.
    pub fn satisfies(&self, name: &str, version: Option<&str>) -> bool {
        self.definitions(name).iter().any(|(index, _)| {
            let own = self.version_index(*index).unwrap_or(1);
            match version {
                None => own & VERSYM_HIDDEN == 0 || own & VERSYM_VERSION <= 2,
                Some(_) if own <= 1 => true,
                Some(wanted) => {
                    self.versions().iter().any(|(index, name)| *index == own & VERSYM_VERSION && name == wanted)
                }
            }
        })
    }

    pub fn imports(&self) -> Vec<Import> {
        let needs = self.version_needs();
        let called = self.called_symbols();
        let mut imports = Vec::new();
        for index in 1..self.end_of_imports(&called) {
            let Some(symbol) = self.symbol(index) else { break };
            if symbol.st_shndx != 0 || symbol.st_bind() != STB_GLOBAL {
                continue;
            }
            let Some(name) = self.string(symbol.st_name as u64) else { continue };
            let version = self.version_index(index).and_then(|own| needs.iter().find(|need| need.index == own));
            imports.push(Import { name, version: version.cloned(), lazy: called.contains(&index) });
        }
        imports
    }

    /// No table says how many symbols there are. A GNU hash table says where the definitions begin, which come last,
    /// and the older one counts every symbol. With no definitions neither helps, and the relocations have to tell.
    pub(super) fn end_of_imports(&self, called: &HashSet<u64>) -> u64 {
        let counted = self.symbols_by_hash_table();
        let mut last_used = called.iter().copied().max();
        if counted < 2 {
            last_used =
                last_used.max(self.relocations(DT_RELA, DT_RELASZ).iter().map(|reloc| reloc.r_sym as u64).max());
        }
        counted.max(last_used.map_or(0, |last| last + 1)).min(MOST_SYMBOLS)
    }

    pub(super) fn symbols_by_hash_table(&self) -> u64 {
        let table = self.table(DT_GNU_HASH).or(self.table(DT_HASH));
        table.and_then(|table| self.u32_at(table + 4)).map_or(0, u64::from)
    }

    /// The indices of the symbols that are called through the procedure linkage table.
    pub(super) fn called_symbols(&self) -> HashSet<u64> {
        self.relocations(DT_JMPREL, DT_PLTRELSZ).iter().map(|reloc| reloc.r_sym as u64).collect()
    }

    /// The versions defined here, with their indices.
    pub fn versions(&self) -> &[(u16, String)] {
        let named = |entry: u64| {
            let name = self.u32_at(entry + u64::from(self.u32_at(entry + 12)?))?;
            Some((self.u16_at(entry + 4)?, self.string(name.into())?))
        };
        self.versions.get_or_init(|| self.linked(self.table(DT_VERDEF), 16).filter_map(named).collect())
    }

    pub fn version_needs(&self) -> Vec<VersionNeed> {
        let need = |library: u64, entry: u64| {
            Some(VersionNeed {
                file: self.string(self.u32_at(library + 4)?.into())?,
                name: self.string(self.u32_at(entry + 8)?.into())?,
                weak: self.u16_at(entry + 4)? & VER_FLG_WEAK != 0,
                index: self.u16_at(entry + 6)?,
            })
        };
        let entries = self.linked(self.table(DT_VERNEED), 12).flat_map(|library| {
            let first = self.u32_at(library + 8).map(|step| library + u64::from(step));
            self.linked(first, 12).map(move |entry| (library, entry))
        });
        entries.take(MOST_VERSIONS).filter_map(|(library, entry)| need(library, entry)).collect()
    }

    /// Whether the file's own thread-local data must sit in the block that each thread gets at its start.
    pub fn uses_initial_exec_tls(&self) -> bool {
        let is_offset = |reloc: &Reloc| {
            matches!(
                (self.header.e_machine, reloc.r_type),
                (EM_X86_64, R_X86_64_TPOFF64) | (EM_AARCH64, R_AARCH64_TLS_TPREL)
            )
        };
        let is_own =
            |reloc: &Reloc| reloc.r_sym == 0 || self.symbol(reloc.r_sym as u64).is_some_and(|s| s.st_shndx != 0);
        self.segments_of(PT_TLS).next().is_some()
            && match self.header.e_machine {
                EM_X86_64 | EM_AARCH64 => {
                    self.relocations(DT_RELA, DT_RELASZ).iter().any(|r| is_offset(r) && is_own(r))
                }
                _ => self.tag(DT_FLAGS).is_some_and(|flags| flags & DF_STATIC_TLS != 0),
            }
    }

    /// The entries of a list in which the word at `link` holds the distance to the next.
    pub(super) fn linked(&self, first: Option<u64>, link: u64) -> impl Iterator<Item = u64> {
        let next =
            move |entry: &u64| self.u32_at(entry + link).filter(|step| *step > 0).map(|step| entry + u64::from(step));
        std::iter::successors(first, next).take(MOST_VERSIONS)
    }

    pub(super) fn relocations(&self, table: u64, size: u64) -> Vec<Reloc> {
        let bytes = self.table(table).and_then(|at| self.source.read(at, self.tag(size)?).ok()).unwrap_or_default();
        let has_addends = table == DT_RELA || self.tag(DT_PLTREL) == Some(DT_RELA);
        let section = RelocSection::parse(&bytes, 0, bytes.len(), has_addends, self.ctx);
        section
            .map(|section| section.iter().filter(|reloc| reloc.r_sym != 0 || table == DT_RELA).collect())
            .unwrap_or_default()
    }

    pub(super) fn symbol(&self, index: u64) -> Option<Sym> {
        let size = Sym::size(self.ctx.container);
        let bytes = &mut [0; 24][..size];
        self.source.read_into(self.symbol_tables.symbols? + index * size as u64, bytes).ok()?;
        bytes.pread_with(0, self.ctx).ok()
    }

    fn version_index(&self, symbol: u64) -> Option<u16> {
        self.u16_at(self.symbol_tables.versions? + symbol * 2)
    }

    fn definitions(&self, name: &str) -> Vec<(u64, Sym)> {
        let candidates = match self.symbol_tables.gnu_hash {
            Some(table) => self.gnu_chain(table, name),
            None => self.table(DT_HASH).and_then(|table| self.sysv_chain(table, name)),
        };
        (candidates.into_iter().flatten().filter_map(|index| Some((index, self.symbol(index)?))))
            .filter(|(_, symbol)| symbol.st_shndx != 0 && symbol.st_bind() != STB_LOCAL)
            .filter(|(_, symbol)| self.string(symbol.st_name as u64).is_some_and(|own| own == name))
            .collect()
    }

    fn gnu_chain(&self, table: u64, name: &str) -> Option<Vec<u64>> {
        let hash = goblin::elf64::gnu_hash::hash(name);
        let header = self.bytes_at::<12>(table)?;
        let field = |at| header.pread_with::<u32>(at, self.ctx.le).ok().map(u64::from);
        let bucket_count = field(0)?;
        let first_symbol = field(4)?;
        let buckets = table + 16 + field(8)? * if self.is_64() { 8 } else { 4 };
        let start = u64::from(self.u32_at(buckets + 4 * u64::from(hash).checked_rem(bucket_count)?)?);
        let mut matches = Vec::new();
        for index in (start..).take(if start == 0 { 0 } else { LONGEST_CHAIN }) {
            let entry = self.u32_at(buckets + 4 * (bucket_count + index.checked_sub(first_symbol)?))?;
            if entry | 1 == hash | 1 {
                matches.push(index);
            }
            if entry & 1 == 1 {
                break;
            }
        }
        Some(matches)
    }

    fn sysv_chain(&self, table: u64, name: &str) -> Option<Vec<u64>> {
        let hash = name.bytes().fold(0u32, |hash, byte| {
            let hash = (hash << 4).wrapping_add(byte.into());
            (hash ^ ((hash >> 24) & 0xF0)) & 0x0FFF_FFFF
        });
        let bucket_count = u64::from(self.u32_at(table)?);
        let entry = |at: u64| self.u32_at(table + 8 + 4 * at).map(u64::from).filter(|index| *index != 0);
        let first = entry(u64::from(hash).checked_rem(bucket_count)?);
        Some(std::iter::successors(first, |index| entry(bucket_count + index)).take(LONGEST_CHAIN).collect())
    }
}
