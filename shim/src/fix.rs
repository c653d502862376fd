//! Asks the sidecar how to correct a call, under `gpuwhy run --fix`.

use core::ffi::CStr;
use core::sync::atomic::{AtomicPtr, Ordering::AcqRel, Ordering::Acquire, Ordering::Release};

use crate::json::{self, Text};
use crate::log;
use crate::sys::{self, Descriptor, PATH_MAX};
use crate::variables::Variables;

const ANSWER_LIMIT: usize = 2 * PATH_MAX + 32;

/// A string that is never freed, because the loader reads it after the hook has ended. Its bytes follow it.
struct Kept {
    next: *mut Kept,
}

static KEPT: AtomicPtr<Kept> = AtomicPtr::new(core::ptr::null_mut());
static SOCKET: AtomicPtr<core::ffi::c_char> = AtomicPtr::new(core::ptr::null_mut());

/// A lasting copy of `bytes`, shared with any earlier equal one. `None` if they are empty.
fn keep(bytes: &[u8]) -> Option<&'static CStr> {
    bytes.first()?;
    // SAFETY: each entry is a zeroed mapping with room for its string and a terminator, filled before it is linked.
    unsafe {
        let text = |entry: *mut Kept| CStr::from_ptr(entry.add(1).cast());
        let mut entry = KEPT.load(Acquire);
        while !entry.is_null() {
            if text(entry).to_bytes() == bytes {
                return Some(text(entry));
            }
            entry = (*entry).next;
        }
        let entry = sys::map(size_of::<Kept>() + bytes.len() + 1)? as *mut Kept;
        entry.add(1).cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        let link = |next| {
            (*entry).next = next;
            Some(entry)
        };
        KEPT.fetch_update(AcqRel, Acquire, link).ok().map(|_| text(entry))
    }
}

pub fn configure(variables: Variables) {
    if let Some(path) = variables.get(b"GPUWHY_FIX").and_then(keep) {
        SOCKET.store(path.as_ptr().cast_mut(), Release);
    }
}

pub fn is_on() -> bool {
    !SOCKET.load(Acquire).is_null()
}

#[derive(Default)]
pub struct Answer {
    pub redirect: Option<&'static CStr>,
    /// A path and its `dlopen` flags.
    pub open_first: Option<(&'static CStr, u32)>,
}

/// Waits for the sidecar, so no lock of the shim's may be held.
#[inline(never)]
pub fn ask(seq: u64) -> Option<Answer> {
    // SAFETY: when not null, the pointer came from `keep`.
    let socket = Descriptor::connect(is_on().then(|| unsafe { CStr::from_ptr(SOCKET.load(Acquire)) })?.to_bytes())?;
    let mut text = Text::new();
    text.extend(log::file_name());
    text.push(b' ');
    text.digits(seq);
    text.push(b'\n');
    socket.send(&text).then_some(())?;

    text.clear();
    let mut buffer = [0; 256];
    loop {
        match socket.read(&mut buffer)? {
            [] => return parse(&text),
            bytes if text.len() < ANSWER_LIMIT && !text.overflowed() => text.extend(bytes),
            _ => return None,
        }
    }
}

fn parse(answer: &[u8]) -> Option<Answer> {
    let mut fields = answer.strip_suffix(b"\0")?.split(|&byte| byte == 0);
    let (redirect, path, flags) = (fields.next()?, fields.next()?, fields.next()?);
    let open_first = if path.is_empty() { None } else { Some((keep(path)?, json::decimal(flags)?.try_into().ok()?)) };
    Some(Answer { redirect: keep(redirect), open_first })
}
