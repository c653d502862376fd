//! Calls to `dlopen`, `dlmopen` and `dlclose`: which are still running, and which only repeat an earlier one.
//!
//! A hook jumps to the real function, so it never sees the return. A later hook works that out from the stack:
//!
//! ```text
//! main calls dlopen("a.so")        logged; its return address, into main, lies at 0x7f00
//!   a.so's constructor calls dlopen("b.so")
//!                                  the stack pointer is 0x7a00, and 0x7f00 still holds that address: "a.so" is running
//! main calls dlsym                 0x7f00 now holds another address, and 0x7a00 has been popped: both have returned
//! ```

use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::log::json::Text;
use crate::sys::arch::{self, Call};
use crate::sys::memory::MemoryReader;
use crate::sys::table::Table;
use crate::sys::{self, identity, imports};

/// How many different calls are remembered while nothing changes.
const REMEMBERED_LIMIT: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Open { flags: u32, caller: Option<u32>, namespace: Option<i64>, by_shim: bool },
    Close { id: Option<u32> },
}

/// A call that the log holds in full.
#[derive(Clone, Copy)]
struct Remembered {
    action: Action,
    /// The start and the end of the name in `Requests::names`.
    name: Option<(usize, usize)>,
    seq: u64,
    count: u64,
    count_written: u64,
    /// The name to pass instead, 0 for none, and `None` while the sidecar has yet to say.
    redirect: Option<usize>,
}

/// A call that was not seen to end. A hook jumps to the real function, so it never sees a return.
#[derive(Clone, Copy)]
struct Running {
    seq: u64,
    thread: usize,
    tid: u32,
    stack: usize,
    return_address: usize,
    is_open: bool,
    /// It was only counted, against this entry of `Requests::remembered`.
    repeats: Option<usize>,
    /// It has reached its constructors, and so can no longer fail.
    is_mapped: bool,
    /// It went to a wrapper, and has not come back through the C library's symbol yet.
    is_in_wrapper: bool,
}

impl Running {
    /// Judged from a later call by the same thread: the stack has unwound, or no longer holds the return address.
    fn is_over(&self, later: &Call) -> bool {
        let mut reader = MemoryReader::trusting(core::ptr::from_ref(later).addr());
        // musl and some wrappers keep no frame records.
        let first_record = if imports::is_musl() || self.is_in_wrapper { None } else { later.frame_record() };
        let is_live = first_record.and_then(|record| self.is_in_frame_records(record, &mut reader));
        let area = arch::return_address_area(self.stack);
        let mut slots = (area.start.max(later.stack())..area.end).step_by(8);
        is_live == Some(false) || !slots.any(|slot| reader.word(slot).is_some_and(|word| self.returns_to(word)))
    }

    /// Tells a live copy of the return address from a stale one. `None` if the chain of records is broken.
    fn is_in_frame_records(&self, mut record: usize, reader: &mut MemoryReader) -> Option<bool> {
        while record < self.stack {
            if self.returns_to(reader.word(record + 8)?) {
                return Some(true);
            }
            record = reader.word(record).filter(|&outer| outer > record)?;
        }
        reader.word(record).map(|_| false)
    }

    fn returns_to(&self, saved_address: usize) -> bool {
        // The upper bits may hold a signature.
        (saved_address ^ self.return_address) << 16 == 0
    }
}

/// One bit for each class of threads, set while one of them has a logged call that is not known to be mapped.
/// It spares `dlsym` and `dlerror` the lock.
static WAITING_THREADS: AtomicU64 = AtomicU64::new(0);
static ANY_RUNNING: AtomicBool = AtomicBool::new(false);

fn thread_bit(thread: usize) -> u64 {
    1 << ((thread as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58)
}

pub fn any_may_be_running() -> bool {
    ANY_RUNNING.load(Relaxed)
}

pub fn may_await_outcome_in_this_thread() -> bool {
    WAITING_THREADS.load(Relaxed) & thread_bit(arch::thread_pointer()) != 0
}

pub enum Recorded {
    New { seq: u64 },
    Repeat { redirect: usize },
}

#[repr(C)]
pub struct Requests {
    last_seq: u64,
    running: Table<Running, 4>,
    remembered: Table<Remembered, 4>,
    names: Table<u8, 256>,
}

impl Requests {
    pub const fn new() -> Self {
        Self { last_seq: 0, running: Table::new(), remembered: Table::new(), names: Table::new() }
    }

    pub fn abandon(&mut self) {
        self.last_seq = 0;
        self.running.abandon();
        self.remembered.abandon();
        self.names.abandon();
        self.publish();
    }

    fn name_of(&self, entry: &Remembered) -> Option<&[u8]> {
        entry.name.and_then(|(start, end)| self.names.get(start..end))
    }

    /// The remembered call that this one would only repeat.
    #[inline(never)]
    pub fn repeated(&self, action: Action, name: Option<&[u8]>) -> Option<usize> {
        let is_same = |entry: &Remembered| entry.action == action && self.name_of(entry) == name;
        self.remembered.iter().position(|entry| entry.redirect.is_some() && is_same(entry))
    }

    pub fn is_repeating_open(&self) -> bool {
        self.running.iter().any(|running| running.is_open && running.repeats.is_some())
    }

    /// Logs or counts a call that is about to run. With `awaits_answer`, nothing repeats it before `set_redirect`.
    #[inline(never)]
    pub fn record(
        &mut self,
        call: &Call,
        action: Action,
        name: Option<&[u8]>,
        awaits_answer: bool,
        text: &mut Text,
    ) -> Recorded {
        let tid = identity::tid();
        let repeats = self.repeated(action, name);
        let recorded = match repeats {
            Some(index) => {
                let entry = &mut self.remembered[index];
                entry.count += 1;
                if entry.count.is_power_of_two() {
                    write_count(entry, text);
                }
                Recorded::Repeat { redirect: entry.redirect.unwrap_or(0) }
            }
            None => {
                self.last_seq += 1;
                write_call(self.last_seq, tid, action, name, text);
                self.remember(action, name, awaits_answer);
                Recorded::New { seq: self.last_seq }
            }
        };
        self.running.push(Running {
            seq: self.last_seq,
            thread: arch::thread_pointer(),
            tid,
            stack: call.stack(),
            return_address: call.return_address,
            is_open: matches!(action, Action::Open { .. }),
            repeats,
            is_mapped: false,
            is_in_wrapper: false,
        });
        self.publish();
        recorded
    }

    fn remember(&mut self, action: Action, name: Option<&[u8]>, awaits_answer: bool) {
        if self.remembered.len() == REMEMBERED_LIMIT {
            return;
        }
        let start = self.names.len();
        self.names.extend(name.unwrap_or(&[]));
        if !self.names.overflowed() {
            let name = name.map(|_| (start, self.names.len()));
            let redirect = (!awaits_answer).then_some(0);
            self.remembered.push(Remembered { action, name, seq: self.last_seq, count: 1, count_written: 1, redirect });
        }
    }

    pub fn set_redirect(&mut self, seq: u64, redirect: usize) {
        if let Some(entry) = self.remembered.iter_mut().find(|entry| entry.seq == seq) {
            entry.redirect = Some(redirect);
        }
    }

    /// Something changed, so no later call repeats an earlier one. A running call that was only counted may be the
    /// cause (its file has appeared, or it dropped the last reference), and is written in full after all.
    #[inline(never)]
    pub fn forget(&mut self, text: &mut Text) {
        for index in 0..self.running.len() {
            let Some(earlier) = self.running[index].repeats.take() else { continue };
            let Some(entry) = self.remembered.get_mut(earlier) else { continue };
            entry.count -= 1;
            let entry = *entry;
            self.last_seq += 1;
            self.running[index].seq = self.last_seq;
            write_call(self.last_seq, self.running[index].tid, entry.action, self.name_of(&entry), text);
            if let Some(name) = entry.redirect.and_then(|redirect| MemoryReader::new().string(redirect)) {
                write_redirect(self.last_seq, name, text);
            }
        }
        self.write_counts(text);
        self.remembered.clear();
        self.names.clear();
    }

    pub fn write_counts(&mut self, text: &mut Text) {
        self.remembered.iter_mut().for_each(|entry| write_count(entry, text));
    }

    pub fn is_closing(&self) -> bool {
        self.running.iter().any(|running| !running.is_open)
    }

    fn innermost(&mut self) -> Option<&mut Running> {
        self.running.iter_mut().rfind(|running| running.thread == arch::thread_pointer())
    }

    /// `init` comes from an object's `_init`. The C library may be loading that for itself, after a request that failed.
    pub fn mark_mapped(&mut self, init: &Call) {
        let is_its_load = |running: &&mut Running| running.is_open && !running.is_mapped && !running.is_over(init);
        if let Some(running) = self.innermost().filter(is_its_load) {
            running.is_mapped = true;
            self.publish();
        }
    }

    pub fn mark_in_wrapper(&mut self) {
        if let Some(running) = self.innermost() {
            running.is_in_wrapper = true;
        }
    }

    /// Whether `call` is a wrapper passing on a request that has been recorded. A wrapper may end in a jump.
    pub fn leaves_wrapper(&mut self, call: &Call) -> bool {
        self.innermost().is_some_and(|running| {
            let is_same_call = (running.stack, running.return_address) == (call.stack(), call.return_address);
            let leaves = running.is_in_wrapper && (is_same_call || !running.is_over(call));
            running.is_in_wrapper = false;
            leaves
        })
    }

    /// Ends this thread's calls that cannot be running during `call`. Returns whether its latest was a logged request
    /// that may have failed.
    #[inline(never)]
    pub fn end_own(&mut self, call: &Call, text: &mut Text) -> bool {
        let is_own = |running: &Running| running.thread == arch::thread_pointer();
        let may_have_failed = |running: &Running| running.is_open && running.repeats.is_none() && !running.is_mapped;
        let latest = self.innermost().filter(|running| may_have_failed(running)).map(|running| running.seq);
        self.end(text, &|running| is_own(running) && running.is_over(call));
        latest.is_some() && self.innermost().map(|running| running.seq) != latest
    }

    /// With glibc's loader lock held, no other thread can be inside a constructor.
    pub fn end_mapped_in_other_threads(&mut self, text: &mut Text) {
        self.end(text, &|running| running.is_mapped && running.thread != arch::thread_pointer());
    }

    pub fn end_in_dead_threads(&mut self, text: &mut Text) {
        self.end(text, &|running| {
            running.thread != arch::thread_pointer() && sys::thread_has_ended(identity::pid(), running.tid)
        });
    }

    /// True now and then while running calls pile up.
    pub fn is_due_for_sweep(&self) -> bool {
        self.running.len() >= 256 && self.running.len().is_power_of_two()
    }

    fn end(&mut self, text: &mut Text, is_over: &dyn Fn(&Running) -> bool) {
        const ENDED: usize = 0;
        // Backwards, so that a nested request returns before the one around it.
        for running in self.running.iter_mut().rev().filter(|running| is_over(running)) {
            if running.is_open && running.repeats.is_none() {
                text.begin("returned").number("seq", running.seq).end();
            }
            running.thread = ENDED;
        }
        self.running.retain(|running| running.thread != ENDED);
        self.publish();
    }

    /// For the hooks that look before they lock.
    fn publish(&self) {
        let waiting = self.running.iter().filter(|running| !running.is_mapped && running.repeats.is_none());
        WAITING_THREADS.store(waiting.fold(0, |bits, running| bits | thread_bit(running.thread)), Relaxed);
        ANY_RUNNING.store(!self.running.is_empty(), Relaxed);
    }
}

fn write_call(seq: u64, tid: u32, action: Action, name: Option<&[u8]>, text: &mut Text) {
    match action {
        Action::Close { id } => text.begin("close").number("seq", seq).number("tid", tid).optional_number("id", id),
        Action::Open { flags, caller, namespace, by_shim } => {
            text.begin("request").number("seq", seq).number("tid", tid).number("time", request_time());
            text.string("how", if namespace.is_some() { b"dlmopen" } else { b"dlopen" });
            text.optional_string("name", name).number("flags", flags).optional_number("caller", caller);
            if let Some(namespace) = namespace {
                text.signed("ns", namespace);
            }
            if by_shim { text.boolean("fix", true) } else { text }
        }
    }
    .end();
}

/// Requests are timed against a runtime's signs. Until there is a runtime, the clock's last tick will do: that takes
/// no system call, and unlike the vDSO's exact time it needs no counter that the program may have switched off.
fn request_time() -> u64 {
    #[cfg(target_arch = "x86_64")]
    if !crate::witness::has_runtime()
        && let Some(clock) = crate::loader::real::kernel_clock()
    {
        // SAFETY: it is a `clock_gettime`.
        return unsafe { sys::coarse_microseconds(clock) };
    }
    sys::microseconds()
}

fn write_count(entry: &mut Remembered, text: &mut Text) {
    if entry.count != entry.count_written && matches!(entry.action, Action::Open { .. }) {
        text.begin("repeat").number("seq", entry.seq).number("count", entry.count).end();
        entry.count_written = entry.count;
    }
}

pub fn write_redirect(seq: u64, name: &[u8], text: &mut Text) {
    text.begin("redirect").number("seq", seq).string("name", name).end();
}
