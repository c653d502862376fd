//! Stacks, from a process's memory and its files: native code, Python and Julia.

pub mod debug_info;
pub mod julia;
pub mod julia_builder;
pub mod julia_ccall;
pub mod python;
mod python_layout;
mod python_lines;
pub mod unwind;
pub mod wrappers;

use super::source::Source;

/// A stack is cut after this many frames. The line that asked is near its top.
pub const MOST_FRAMES: usize = 48;

fn bytes_at<const N: usize>(memory: &dyn Source, address: u64, offset: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    memory.read_into(address.checked_add(offset)?, &mut bytes).ok()?;
    Some(bytes)
}

fn word_at(memory: &dyn Source, address: u64, offset: u64) -> Option<u64> {
    bytes_at(memory, address, offset).map(u64::from_ne_bytes)
}
