//! What an ELF file asks of the loader.

use goblin::elf::dynamic::{
    DF_1_NODEFLIB, DF_1_NOW, DF_1_PIE, DF_BIND_NOW, DT_BIND_NOW, DT_FLAGS, DT_FLAGS_1, DT_NEEDED, DT_RPATH, DT_RUNPATH,
    DT_SONAME,
};
use goblin::elf::header::{EM_AARCH64, EM_X86_64, ET_DYN, ET_EXEC, machine_to_str};
use goblin::elf::note::NT_GNU_BUILD_ID;
use goblin::elf::program_header::{PT_GNU_STACK, PT_INTERP};

use super::Elf;
use crate::formats::source::until_zero;

const MOST_NEEDED: usize = 8192;
const LONGEST_BUILD_ID: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arch {
    pub machine: u16,
    pub is_64: bool,
}

impl Arch {
    pub const NATIVE: Self =
        Self { machine: if cfg!(target_arch = "aarch64") { EM_AARCH64 } else { EM_X86_64 }, is_64: true };
}

impl std::fmt::Display for Arch {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}-bit {}", if self.is_64 { 64 } else { 32 }, machine_to_str(self.machine).to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Library,
    Program,
    /// An object file or a core dump.
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Linkage {
    pub arch: Arch,
    pub kind: Kind,
    pub interpreter: Option<String>,
    pub soname: Option<String>,
    pub build_id: Option<String>,
    pub needed: Vec<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    pub binds_now: bool,
    pub skips_default_dirs: bool,
    pub executable_stack: bool,
}

impl Elf<'_> {
    pub fn linkage(&self) -> Linkage {
        let flags = self.tag(DT_FLAGS).unwrap_or(0);
        let flags_1 = self.tag(DT_FLAGS_1).unwrap_or(0);
        let string = |tag| self.string(self.tag(tag)?);
        let build_id = self.notes().into_iter().find(|note| note.owner == "GNU" && note.kind == NT_GNU_BUILD_ID);
        let interpreter = self.segments_of(PT_INTERP).next().and_then(|segment| self.contents(segment).ok());
        let needed = self.dynamic.iter().filter(|entry| entry.d_tag == DT_NEEDED).take(MOST_NEEDED);
        Linkage {
            arch: Arch { machine: self.header.e_machine, is_64: self.is_64() },
            kind: match self.header.e_type {
                ET_DYN if flags_1 & DF_1_PIE == 0 => Kind::Library,
                ET_DYN | ET_EXEC => Kind::Program,
                _ => Kind::Other,
            },
            interpreter: interpreter.as_deref().map(until_zero),
            soname: string(DT_SONAME),
            build_id: build_id.map(|note| hexadecimal(&note.data)),
            needed: needed.filter_map(|entry| self.string(entry.d_val)).collect(),
            rpath: string(DT_RPATH),
            runpath: string(DT_RUNPATH),
            binds_now: self.tag(DT_BIND_NOW).is_some() || flags & DF_BIND_NOW != 0 || flags_1 & DF_1_NOW != 0,
            skips_default_dirs: flags_1 & DF_1_NODEFLIB != 0,
            executable_stack: match self.segments_of(PT_GNU_STACK).next() {
                Some(stack) => stack.is_executable(),
                // Without the segment, x86-64 assumes the old default.
                None => self.header.e_machine == EM_X86_64,
            },
        }
    }
}

fn hexadecimal(build_id: &[u8]) -> String {
    let digits = build_id.iter().take(LONGEST_BUILD_ID).flat_map(|byte| [byte >> 4, byte & 0xF]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}
