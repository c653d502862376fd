//! `.note.dlopen`, in which a file declares what it opens at run time (the UAPI group's "dlopen() metadata").

use serde::Deserialize;

use super::elf::Note;
use super::source::until_zero;
use crate::snapshot::package::Priority;

const OWNER: &str = "FDO";
const KIND: u32 = 0x407C_0C0A;

#[derive(Debug, PartialEq, Deserialize)]
pub struct Declaration {
    /// Any one of them will do; the first is preferred.
    pub soname: Vec<String>,
    #[serde(default)]
    pub priority: Priority,
}

/// Nothing for a note of another kind, and `None` for one that cannot be read.
pub fn parse(note: &Note) -> Option<Vec<Declaration>> {
    if note.owner == OWNER && note.kind == KIND {
        serde_json::from_str(&until_zero(&note.data)).ok()
    } else {
        Some(Vec::new())
    }
}
