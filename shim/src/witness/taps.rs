//! Stands between a runtime and some of the functions that it imports.
//!
//! A tap calls whatever the loader had put in the slot, so the runtime reaches the same function as it does untraced:
//! the program's own `getenv`, a sanitizer's, or under `RTLD_DEEPBIND` the C library's. A slot that is bound lazily
//! still holds the way to the loader's resolver, which overwrites it in the first call. The tap then takes the result
//! for its target, and puts itself back:
//!
//! ```text
//!                      libcuda's slot for getenv    the tap's target
//! libcuda arrives      stub 3                       libcuda's PLT, which leads to the resolver
//! in the first call    libc's getenv                the same
//! after it             stub 3                       libc's getenv
//! ```

use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::Acquire, Ordering::Relaxed, Ordering::Release};

use super::signs::{self, Observed};
use super::{Runtime, stubs};
use crate::loader::link_map::Link;
use crate::loader::real::padded;
use crate::loader::redirect;
use crate::{log, shared};

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Getenv,
    Open,
    OpenAt,
    Close,
    Ioctl,
    Getpid,
    StartHsa,
    CreateSignal,
    RegisterAtFork,
    GetThreadState,
}

impl Function {
    const ALL: [Self; 10] = [
        Self::Getenv,
        Self::Open,
        Self::OpenAt,
        Self::Close,
        Self::Ioctl,
        Self::Getpid,
        Self::StartHsa,
        Self::CreateSignal,
        Self::RegisterAtFork,
        Self::GetThreadState,
    ];

    pub fn named(name: &[u8], runtime: Runtime) -> Option<Self> {
        static NAMES: [(Function, [u8; 18]); 16] = [
            (Function::Getenv, padded("getenv")),
            (Function::Getenv, padded("secure_getenv")),
            (Function::Open, padded("open")),
            (Function::Open, padded("open64")),
            (Function::Open, padded("__open_2")),
            (Function::Open, padded("__open64_2")),
            (Function::OpenAt, padded("openat")),
            (Function::OpenAt, padded("openat64")),
            (Function::OpenAt, padded("__openat_2")),
            (Function::OpenAt, padded("__openat64_2")),
            (Function::Close, padded("close")),
            (Function::Ioctl, padded("ioctl")),
            (Function::Getpid, padded("getpid")),
            (Function::StartHsa, padded("hsa_init")),
            (Function::CreateSignal, padded("hsa_signal_create")),
            (Function::RegisterAtFork, padded("__register_atfork")),
        ];
        let (function, _) =
            *NAMES.iter().find(|(_, known)| known.starts_with(name) && known.get(name.len()) == Some(&0))?;
        let is_tapped = match function {
            Self::StartHsa | Self::CreateSignal => runtime == Runtime::Hip,
            Self::Getenv => runtime != Runtime::Thunk,
            Self::Close | Self::Getpid | Self::RegisterAtFork => runtime == Runtime::Cuda,
            Self::Ioctl => runtime != Runtime::Cuda,
            _ => true,
        };
        is_tapped.then_some(function)
    }
}

struct Tap {
    /// The object's handle, or 0 while the tap is free.
    owner: AtomicUsize,
    slot: AtomicUsize,
    target: AtomicUsize,
    /// An index into `Function::ALL`.
    function: AtomicU8,
    is_cuda: AtomicBool,
    is_unbound: AtomicBool,
}

#[unsafe(link_section = ".bss.sparse.3")]
static TAPS: [Tap; stubs::COUNT] = [const {
    Tap {
        owner: AtomicUsize::new(0),
        slot: AtomicUsize::new(0),
        target: AtomicUsize::new(0),
        function: AtomicU8::new(0),
        is_cuda: AtomicBool::new(false),
        is_unbound: AtomicBool::new(false),
    }
}; stubs::COUNT];

/// # Safety
/// `slot` is an import slot of an object that stays loaded.
unsafe fn word(slot: usize) -> &'static AtomicUsize {
    // SAFETY: such a slot is an aligned word.
    unsafe { &*(slot as *const AtomicUsize) }
}

/// Returns false if the slot was left as it is.
pub fn insert(link: Link, slot: usize, function: Function, runtime: Runtime) -> bool {
    let image = link.image();
    // SAFETY: the slot is from the relocations of an object in the link map.
    let target = unsafe { word(slot) }.load(Relaxed);
    // The loader would add to a slot that it has not reached yet, as when an indirect function's resolver is running.
    let is_relocated = target != 0 && !image.code().contains(&target.wrapping_add(image.bias));
    let free = TAPS.iter().enumerate().find(|(_, tap)| tap.owner.load(Relaxed) == 0);
    let Some((number, tap)) = free else { return false };
    if !is_relocated {
        return false;
    }
    tap.slot.store(slot, Relaxed);
    tap.target.store(target, Relaxed);
    tap.function.store(function as u8, Relaxed);
    tap.is_cuda.store(runtime == Runtime::Cuda, Relaxed);
    tap.is_unbound.store(image.code().contains(&target), Relaxed);
    tap.owner.store(link.handle(), Release);
    redirect::store(image, slot, stubs::address(number))
}

/// The handle of the CUDA driver that has handlers for `fork`, or 0.
static DRIVER_TO_TAP_IN_CHILD: AtomicUsize = AtomicUsize::new(0);

/// The driver's own handler marks it as not started, and then each call fails having only fetched its thread's state.
/// Every call of a working driver fetches that too, so only a forked child, which has one thread, gets this tap.
extern "C" fn tap_in_child() {
    // SAFETY: `release` clears the handle when the driver is gone.
    let Some(driver) = (unsafe { Link::of_handle(DRIVER_TO_TAP_IN_CHILD.swap(0, Relaxed)) }) else { return };
    driver.image().each_import(&mut |slot, name| {
        if name == b"pthread_getspecific" && signs::is_after_fork() {
            insert(driver, slot, Function::GetThreadState, Runtime::Cuda);
        }
    });
}

pub fn release(link: Link) {
    let _ = DRIVER_TO_TAP_IN_CHILD.compare_exchange(link.handle(), 0, Relaxed, Relaxed);
    for tap in TAPS.iter().filter(|tap| tap.owner.load(Relaxed) == link.handle()) {
        tap.owner.store(0, Relaxed);
    }
}

/// Where every stub leads. A thread may be cancelled in the middle, so nothing here has a destructor.
pub extern "C" fn called(a: usize, b: usize, c: usize, d: usize, number: usize, frame: usize) -> usize {
    let tap = &TAPS[number % stubs::COUNT];
    let slot = tap.slot.load(Relaxed);
    let was_unbound = tap.is_unbound.load(Acquire);
    // SAFETY: the object called through this slot.
    let result = unsafe { stubs::pass_on(a, b, c, d, slot, tap.target.load(Acquire)) };
    if was_unbound {
        // SAFETY: the object is running, and a slot that is bound lazily can be written.
        let word = unsafe { word(slot) };
        let bound = word.load(Relaxed);
        if bound != stubs::address(number) {
            tap.target.store(bound, Release);
            tap.is_unbound.store(false, Release);
            word.store(stubs::address(number), Release);
        }
    }
    if let Some(&function) = Function::ALL.get(usize::from(tap.function.load(Relaxed))) {
        let owner = tap.owner.load(Relaxed);
        let is_cuda = tap.is_cuda.load(Relaxed);
        signs::read(&Observed { function, owner, is_cuda, args: [a, b], result: result as i32, frame });
        if function == Function::RegisterAtFork && DRIVER_TO_TAP_IN_CHILD.swap(owner, Relaxed) != owner {
            // SAFETY: the arguments are three handlers, and the driver's own `__dso_handle`, with which they go.
            unsafe { stubs::pass_on(0, 0, tap_in_child as *const () as usize, d, slot, tap.target.load(Acquire)) };
        }
        if function == Function::Getenv && is_cuda && result == 0 {
            return default_for_driver(a).map_or(0, |value| value.as_ptr().expose_provenance());
        }
    }
    result
}

/// Gives the CUDA driver a file for its error log, where the user has named none. The environment stays as it is.
fn default_for_driver(name: usize) -> Option<&'static CStr> {
    // SAFETY: `getenv` has just read the same string.
    let is_log_file = name != 0 && unsafe { CStr::from_ptr(name as *const c_char) } == c"CUDA_LOG_FILE";
    if is_log_file { log::runtime_log_path(shared::CUDA_LOG_SUFFIX) } else { None }
}
