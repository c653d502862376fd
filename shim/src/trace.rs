//! The state of one process's trace: how it begins, and how a hook gets to see it up to date.

use core::ffi::c_char;
use core::sync::atomic::{AtomicU32, Ordering::Acquire, Ordering::Release};

use crate::arch::Call;
use crate::hooks::{DLOPEN, DLSYM};
use crate::imports::{self, AT_SECURE};
use crate::json::Text;
use crate::lock::{Held, Lock};
use crate::log::{self, Log};
use crate::objects::Objects;
use crate::requests::Requests;
use crate::startup::Startup;
use crate::sys::{self, Scratch};
use crate::variables::{self, Variables};
use crate::{arch, fix, link_map, real};

const FORMAT_VERSION: u32 = 1;
const UNLIMITED: usize = usize::MAX;

const UNDECIDED: u32 = 0;
const OFF: u32 = u32::MAX;
/// The pid that the log belongs to, or one of the two values above.
static OWNER: AtomicU32 = AtomicU32::new(UNDECIDED);

static TRACE: Lock<Trace> = Lock::new(Trace {
    variables_at_exec: 0,
    variables: 0,
    variables_outline: 0,
    cwd: 0,
    origin: Text::new(),
    log: Log::new(),
    objects: Objects::new(),
    requests: Requests::new(),
    scratch: Scratch::EMPTY,
});

#[repr(C)]
pub struct Trace {
    // Fingerprints.
    variables_at_exec: u64,
    variables: u64,
    variables_outline: u64,
    cwd: u64,
    /// The members of `start` that a forked child repeats, kept because programs overwrite their arguments.
    origin: Text,
    pub log: Log,
    pub objects: Objects,
    pub requests: Requests,
    scratch: Scratch,
}

/// Whether to trace. The first call begins the log, and may come from another library's constructor.
pub fn is_on() -> bool {
    if OWNER.load(Acquire) == UNDECIDED {
        decide();
    }
    !matches!(OWNER.load(Acquire), UNDECIDED | OFF)
}

#[cold]
fn decide() {
    let wanted = Startup::find().and_then(|startup| Some((startup.variables.get(b"GPUWHY_DIR")?, startup)));
    let is_first_copy = || link_map::default_namespace().find(|&link| real::is_shim(link)) == link_map::shim();
    let Some((folder, startup)) = wanted.filter(|_| imports::auxiliary(AT_SECURE) == 0 && is_first_copy()) else {
        return OWNER.store(OFF, Release);
    };
    TRACE.with(sys::pid(), |trace, held| {
        if OWNER.load(Acquire) != UNDECIDED {
            return;
        }
        if !log::set_folder(folder, &mut trace.scratch) {
            return OWNER.store(OFF, Release);
        }
        fix::configure(startup.variables);
        startup.variables.use_until_c_library_starts();
        trace.keep_origin(&startup);
        trace.begin_log(held, UNLIMITED, true);
    });
}

/// False in a child that has not begun a log, which may be a `vfork` child running in its parent's memory.
pub fn has_own_log() -> bool {
    OWNER.load(Acquire) == sys::pid()
}

/// Runs `action` without looking at the link map, then writes its events.
pub fn with<R>(action: impl FnOnce(&mut Trace) -> R) -> Option<R> {
    let pid = sys::pid();
    if OWNER.load(Acquire) != pid {
        return None;
    }
    TRACE.with(pid, |trace, held| {
        let result = action(trace);
        trace.log.flush(&held.signals);
        result
    })
}

/// Whether `with_objects` would clear the calling thread's `dlerror`.
pub fn needs_loader_lock() -> bool {
    !imports::is_musl() && !imports::is_single_threaded() && DLSYM.in_c_library().is_some()
}

/// Logs the changes to the link map, runs `action`, and writes the events. A forked child begins its log here.
pub fn with_objects<R>(action: impl FnOnce(&mut Trace) -> R) -> Option<R> {
    if !needs_loader_lock() {
        return with_link_map(None, action);
    }
    // SAFETY: the address is that of the C library's `dlsym`.
    let dlsym: extern "C" fn(usize, *const c_char) -> usize = unsafe { core::mem::transmute(DLSYM.in_c_library()?) };
    imports::keeping_errno(|| dlsym(0, real::SHIM_SYMBOL.as_ptr()));
    with(action)
}

/// `dlsym` runs the resolver of an indirect function with the loader's lock held. That is the lock which the hooked
/// call takes anyway and which `fork` resets; the one behind `dl_iterate_phdr` is neither.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn gpuwhy_under_loader_lock() {
    core::arch::naked_asm!(
        ".type gpuwhy_under_loader_lock, %gnu_indirect_function",
        arch::jump!(),
        target = sym under_loader_lock,
    )
}

extern "C" fn under_loader_lock() -> usize {
    if is_on() {
        TRACE.with(sys::pid(), |trace, held| trace.catch_up(held, UNLIMITED, None));
    }
    under_loader_lock as *const () as usize
}

/// `init` comes from an object whose constructors are about to run.
pub fn initialising(init: &Call) {
    with_link_map(Some(init), |_| ());
}

/// On glibc, only for a thread that is alone, or that the loader is running constructors in.
fn with_link_map<R>(init: Option<&Call>, action: impl FnOnce(&mut Trace) -> R) -> Option<R> {
    // The loader's locks always come before the shim's.
    let limit = if imports::is_musl() { link_map::count_settled_on_musl() } else { UNLIMITED };
    TRACE.with(sys::pid(), |trace, held| {
        trace.catch_up(held, limit, init);
        let result = action(trace);
        trace.log.flush(&held.signals);
        result
    })
}

impl Trace {
    fn keep_origin(&mut self, startup: &Startup) {
        self.origin.abandon();
        self.origin.strings("argv", startup.arguments());
        startup.variables.write(&mut self.origin);
        self.origin.optional_string("wrapper", DLOPEN.wrapper().map(|link| link.name().to_bytes()));
        self.variables_at_exec = startup.variables.fingerprint();
        (self.variables, self.variables_outline) = (self.variables_at_exec, startup.variables.outline());
    }

    fn begin_log(&mut self, held: &Held, limit: usize, at_exec: bool) {
        if held.interrupted {
            self.objects.abandon();
        }
        self.requests.abandon();
        self.log.text.abandon();
        if !at_exec {
            (self.variables, self.variables_outline) = (self.variables_at_exec, 0);
        }

        let text = &mut self.log.text;
        text.begin("start").number("v", FORMAT_VERSION).number("pid", held.pid).number("ppid", sys::parent_pid());
        text.number("uid", sys::uid()).number("time", sys::microseconds());
        text.string("host", self.scratch.host_name().to_bytes());
        text.optional_number("pid_ns", pid_namespace(&mut self.scratch));
        let cwd = self.scratch.cwd().to_bytes();
        self.cwd = variables::fingerprint(0, cwd);
        text.string("cwd", cwd).optional_string("forked_from", (!at_exec).then(log::file_name));
        let exe = self.scratch.link_target(c"/proc/self/exe");
        text.string("exe", exe.to_bytes());
        if !self.origin.overflowed() {
            text.extend(&self.origin);
        }
        text.end();
        self.objects.list_all(limit, at_exec, exe, text);
        text.begin("ready").end();

        self.log.begin_file(held.pid);
        self.log.flush(&held.signals);
        OWNER.store(held.pid, Release);
    }

    #[inline(never)]
    fn catch_up(&mut self, held: &Held, limit: usize, init: Option<&Call>) {
        let initialising = init.map(|init| init.return_address);
        if OWNER.load(Acquire) != held.pid {
            self.begin_log(held, limit, false);
        }
        // At start-up, constructors run without the loader's lock and nothing has arrived.
        if initialising.is_some_and(|address| self.objects.is_permanent(address)) {
            return;
        }
        let text = &mut self.log.text;
        let added = if self.requests.is_closing() { None } else { self.objects.compare_ends(limit, initialising) };
        let changes = added.unwrap_or_else(|| self.objects.compare(limit, initialising));
        if !imports::is_musl() {
            self.requests.end_mapped_in_other_threads(text);
        }
        if changes.any() {
            self.requests.forget(text);
            self.objects.apply(&changes, initialising.map(|_| sys::tid()), text);
        }
        if let Some(init) = init {
            self.objects.mark_initialised(init.return_address);
            self.requests.mark_mapped(init);
        }
        if self.requests.is_due_for_sweep() {
            self.requests.end_in_dead_threads(text);
        }
    }

    pub fn check_variables(&mut self) {
        let current = Variables::current();
        let outline = current.outline();
        if core::mem::replace(&mut self.variables_outline, outline) == outline {
            return;
        }
        let fingerprint = current.fingerprint();
        if fingerprint != self.variables {
            self.variables = fingerprint;
            self.requests.forget(&mut self.log.text);
            current.write(self.log.text.begin("env"));
            self.log.text.end();
        }
    }

    pub fn check_cwd(&mut self) {
        let cwd = self.scratch.cwd().to_bytes();
        let fingerprint = variables::fingerprint(0, cwd);
        if fingerprint != self.cwd {
            self.cwd = fingerprint;
            self.requests.forget(&mut self.log.text);
            self.log.text.begin("cwd").string("cwd", cwd).end();
        }
    }
}

fn pid_namespace(scratch: &mut Scratch) -> Option<u64> {
    // Reading the link is cheaper than following it, which makes an inode.
    let link = scratch.link_target(c"/proc/self/ns/pid").to_bytes();
    crate::json::decimal(link.strip_prefix(b"pid:[")?.strip_suffix(b"]")?)
}
