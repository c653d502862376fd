//! The log file. It is open only while a hook writes to it.

use core::ffi::CStr;
use core::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Acquire, Ordering::Relaxed, Ordering::Release};

use crate::json::Text;
use crate::sys::{self, BlockedSignals, Descriptor, PATH_MAX, Scratch};

/// How much may wait for a descriptor or for disk space before the log is given up.
const BACKLOG_LIMIT: usize = 128 << 10;
const NAME_MAX: usize = 40;

/// Outside the lock, because a `vfork` child reads it. The last byte is always 0.
static PATH: [AtomicU8; PATH_MAX] = [const { AtomicU8::new(0) }; PATH_MAX];
static NAME_START: AtomicUsize = AtomicUsize::new(0);

fn put(start: usize, bytes: &[u8]) -> usize {
    PATH[..PATH_MAX - 1].iter().skip(start).zip(bytes).for_each(|(slot, &byte)| slot.store(byte, Relaxed));
    start + bytes.len()
}

fn path() -> &'static CStr {
    // SAFETY: the array ends in a zero byte, and changes only before a process's first event.
    unsafe { CStr::from_ptr(PATH.as_ptr().cast()) }
}

/// Fixes the folder, so that `chdir` does not move it. Returns false if its path is too long.
pub fn set_folder(folder: &[u8], scratch: &mut Scratch) -> bool {
    let mut end = 0;
    if !folder.starts_with(b"/") {
        let cwd = scratch.cwd().to_bytes();
        if !cwd.starts_with(b"/") {
            return false;
        }
        end = put(put(0, cwd), b"/");
    }
    end = put(put(end, folder), b"/");
    NAME_START.store(end, Release);
    end + NAME_MAX < PATH_MAX
}

/// The name of this process's log, or of the one that it inherited. Empty before the first.
pub fn file_name() -> &'static [u8] {
    path().to_bytes().get(NAME_START.load(Acquire)..).unwrap_or(&[])
}

/// Appends one event without the lock, in one write so that it cannot mix with others.
pub fn append(event: &Text) {
    let signals = BlockedSignals::new();
    if let Some(file) = Descriptor::append_to(path()).filter(|_| !event.overflowed()) {
        file.write(event, &signals);
    }
}

#[repr(C)]
pub struct Log {
    created: bool,
    given_up: bool,
    /// Events that have not reached the file yet.
    pub text: Text,
}

impl Log {
    pub const fn new() -> Self {
        Self { created: false, given_up: false, text: Text::new() }
    }

    /// Makes the events in `text` the first of a new file.
    pub fn begin_file(&mut self, pid: u32) {
        let events_end = self.text.len();
        self.text.digits(pid.into());
        self.text.push(b'-');
        self.text.digits(sys::nanoseconds());
        self.text.extend(b".jsonl\0");
        put(NAME_START.load(Acquire), &self.text[events_end..]);
        self.text.truncate(events_end);
        (self.created, self.given_up) = (false, false);
    }

    /// Whatever cannot be written now is kept for the next time, so the file is always a true prefix of the events.
    #[inline(never)]
    pub fn flush(&mut self, signals: &BlockedSignals) {
        self.given_up |= self.text.overflowed();
        if !self.given_up && !self.text.is_empty() {
            self.write(signals);
            self.given_up = self.text.len() > BACKLOG_LIMIT;
        }
        if self.given_up {
            self.text.clear();
        }
    }

    fn write(&mut self, signals: &BlockedSignals) {
        let Some(file) = (if self.created { Descriptor::append_to(path()) } else { Descriptor::create(path()) }) else {
            return;
        };
        self.created = true;
        let written = file.write(&self.text, signals);
        let left = self.text.len() - written;
        self.text.copy_within(written.., 0);
        self.text.truncate(left);
    }
}
