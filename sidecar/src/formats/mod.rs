//! Parsers. Each takes bytes, bounds what it reads, and opens no file.

pub mod elf;
pub mod glibc_loader;
pub mod ld_cache;
pub mod recording;
pub mod script;
pub mod shim_log;
pub mod source;
pub mod topology;
