//! The memory that traced processes write their events to. The transparency suite includes this file too.
//!
//! It is a sealed file in memory whose pages all exist beforehand, so no limit and no full disk can make a write to it
//! fail. Processes find it by a link in the directory of logs, and so need no descriptor and no further variable.

#[path = "../../../../shim/src/shared.rs"]
pub mod layout;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Acquire, Ordering::Relaxed};

use nix::fcntl::{FallocateFlags, FcntlArg, SealFlag, fallocate, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};

use self::layout::{BYTES, COMPLETE, CUT_LOGS_AT, END_AT, FIRST_RECORD_AT, MAGIC, MAGIC_AT, WORDS, WORDS_BEFORE_TEXT};

pub struct Mapping {
    _file: File,
    address: usize,
    reader: RecordReader,
}

impl Mapping {
    /// Makes a mapping for the programs that get `dir` as their `GPUWHY_DIR`.
    pub fn create(dir: &Path) -> io::Result<Self> {
        // Passing the limit would raise a signal.
        if file_size_limit() < BYTES as u64 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = File::from(memfd_create("gpuwhy-events", MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING)?);
        fallocate(&file, FallocateFlags::empty(), 0, BYTES as libc::off_t)?;
        fcntl(&file, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_SHRINK | SealFlag::F_SEAL_GROW | SealFlag::F_SEAL_SEAL))?;
        // In a pid namespace, /proc may know this process by another number.
        let target = fs::canonicalize("/proc/self")?.join(format!("fd/{}", file.as_raw_fd()));

        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel picks an unused address.
        let address =
            unsafe { libc::mmap(std::ptr::null_mut(), BYTES, protection, libc::MAP_SHARED, file.as_raw_fd(), 0) };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: it is the mapping that was just made.
        unsafe { libc::madvise(address, BYTES, libc::MADV_DONTDUMP) };
        let mapping = Self { _file: file, address: address as usize, reader: RecordReader::new() };
        // The kernel clears a page at its first use. Most runs stay within these, and need not wait for that.
        for word in mapping.words()[..WORDS / 32].iter().step_by(4096 / 8) {
            word.store(0, Relaxed);
        }
        mapping.words()[MAGIC_AT].store(MAGIC, Relaxed);
        mapping.words()[END_AT].store(FIRST_RECORD_AT as u64, Relaxed);
        std::os::unix::fs::symlink(target, dir.join(layout::FILE_NAME))?;
        Ok(mapping)
    }

    fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping has that size, which is sealed, and lasts as long as `self`.
        unsafe { std::slice::from_raw_parts(self.address as *const AtomicU64, WORDS) }
    }

    /// The lines of each log so far, by the name that its file would have. Takes time only for what is new.
    pub fn logs(&mut self) -> &HashMap<String, Vec<u8>> {
        let mut reader = std::mem::replace(&mut self.reader, RecordReader::new());
        reader.catch_up(self.words());
        self.reader = reader;
        &self.reader.logs
    }

    /// Grows with each record.
    pub fn size(&self) -> u64 {
        self.words()[END_AT].load(Relaxed)
    }

    /// How many logs have events that neither the mapping nor a file has taken.
    pub fn cut_logs(&self) -> u64 {
        self.words()[CUT_LOGS_AT].load(Relaxed)
    }

    /// Whether records have been made that cannot be found, as after a wild write by the program.
    pub fn is_damaged(&mut self) -> bool {
        let end = self.size() as usize;
        self.logs();
        self.words()[MAGIC_AT].load(Relaxed) != MAGIC || (self.reader.next < end && end != WORDS)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing that points into the mapping outlives `self`.
        unsafe { libc::munmap(self.address as *mut libc::c_void, BYTES) };
    }
}

fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to an rlimit.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}

pub struct RecordReader {
    next: usize,
    /// Records whose writers were still at work, or were killed at it.
    incomplete: Vec<usize>,
    pub logs: HashMap<String, Vec<u8>>,
}

impl RecordReader {
    pub fn new() -> Self {
        Self { next: FIRST_RECORD_AT, incomplete: Vec::new(), logs: HashMap::new() }
    }

    pub fn catch_up(&mut self, words: &[AtomicU64]) {
        while let Some(record) = record_at(words, self.next) {
            self.incomplete.push(self.next);
            self.next += record.len();
        }
        // A writer may finish a record and make another while this loop runs. The second then waits for the next call.
        let mut waiting = Vec::new();
        for at in std::mem::take(&mut self.incomplete) {
            match record_at(words, at) {
                Some(record) if record[0].load(Acquire) & COMPLETE != 0 => self.take(record),
                _ => waiting.push(at),
            }
        }
        self.incomplete = waiting;
    }

    fn take(&mut self, record: &[AtomicU64]) {
        let head = record[0].load(Relaxed) & !COMPLETE;
        let name = format!("{}-{}.jsonl", head >> 32, record[1].load(Relaxed));
        let log = self.logs.entry(name).or_default();
        let end = log.len() + head as u32 as usize;
        for word in &record[WORDS_BEFORE_TEXT..] {
            log.extend_from_slice(&word.load(Relaxed).to_ne_bytes());
        }
        log.truncate(end);
    }
}

fn record_at(words: &[AtomicU64], at: usize) -> Option<&[AtomicU64]> {
    let head = words.get(at)?.load(Acquire);
    if head == 0 { None } else { words.get(at..at + layout::record_words(head)) }
}
