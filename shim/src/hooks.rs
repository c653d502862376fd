//! What the shim exports, and what it does at each call.
//!
//! A handler returns the address to jump to. The real function then finds the stack as the program left it.

use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::arch::{self, Call};
use crate::exec::{self, Signature};
use crate::memory::Reader;
use crate::real::Real;
use crate::requests::{self, Action, Recorded};
use crate::trace::{self, Trace};
use crate::variables::Variables;
use crate::{fix, imports, link_map, sys};

type Entry = unsafe extern "C" fn();

macro_rules! hooks {
    ($($name:ident, $real:ident => $handler:expr;)*) => {
        $(
            pub static $real: Real = Real::new(stringify!($name));

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                extern "C" fn handle(call: &mut Call) -> usize {
                    let handler: fn(&mut Call, &Real) -> Option<usize> = $handler;
                    handler(call, &$real).unwrap_or_else(|| answer(call, 0))
                }
                arch::enter!(handle)
            }
        )*
        static HOOKS: &[(&Real, Entry)] = &[$((&$real, $name)),*];
    };
}

hooks! {
    dlopen, DLOPEN => |call, real| on_open(call, None, real.next()?, real.is_wrapped());
    dlmopen, DLMOPEN => on_dlmopen;
    dlclose, DLCLOSE => on_dlclose;
    dlsym, DLSYM => on_dlsym;
    dlerror, DLERROR => on_dlerror;
    __gmon_start__, GMON_START => on_gmon_start;
    execv, EXECV => |call, real| on_exec(call, real, Signature::Array { has_variables: false });
    execvp, EXECVP => |call, real| on_exec(call, real, Signature::Array { has_variables: false });
    execve, EXECVE => |call, real| on_exec(call, real, Signature::Array { has_variables: true });
    execvpe, EXECVPE => |call, real| on_exec(call, real, Signature::Array { has_variables: true });
    execl, EXECL => |call, real| on_exec(call, real, Signature::List { has_variables: false });
    execlp, EXECLP => |call, real| on_exec(call, real, Signature::List { has_variables: false });
    execle, EXECLE => |call, real| on_exec(call, real, Signature::List { has_variables: true });
    fexecve, FEXECVE => |call, real| on_exec(call, real, Signature::Descriptor);
    posix_spawn, POSIX_SPAWN => |call, real| on_exec(call, real, Signature::Spawn);
    posix_spawnp, POSIX_SPAWNP => |call, real| on_exec(call, real, Signature::Spawn);
}

/// Makes the hook return `value` to the program.
fn answer(call: &mut Call, value: usize) -> usize {
    extern "C" fn first_argument(value: usize) -> usize {
        value
    }
    call.args[0] = value;
    first_argument as *const () as usize
}

/// Stands for the C library's `dlopen` when a wrapper lies between the shim and that library.
#[unsafe(naked)]
unsafe extern "C" fn dlopen_past_wrapper() {
    extern "C" fn handle(call: &mut Call) -> usize {
        let Some(target) = DLOPEN.in_c_library() else { return answer(call, 0) };
        if trace::with(|trace| trace.requests.leaves_wrapper(call)) != Some(true) {
            on_open(call, None, target, false);
        }
        target
    }
    arch::enter!(handle)
}

/// Put off until the first `dlopen` or `dlsym`, before which nothing can pass the shim by.
fn divert_c_library() {
    static DONE: AtomicBool = AtomicBool::new(false);
    if DONE.load(Relaxed) {
        return;
    }
    trace::with(|_| {
        if !DONE.load(Relaxed) {
            // The profiler's hook is not the C library's, and looking for it there would walk the whole link map.
            for &(real, entry) in HOOKS.iter().filter(|(real, _)| !core::ptr::eq(*real, &GMON_START)) {
                if real.next().is_some() && !real.is_wrapped() {
                    real.divert(entry as usize);
                }
            }
            if DLOPEN.is_wrapped() {
                DLOPEN.divert(dlopen_past_wrapper as *const () as usize);
            }
            DONE.store(true, Relaxed);
        }
    });
}

fn on_dlmopen(call: &mut Call, real: &Real) -> Option<usize> {
    let Some(target) = real.next() else {
        // On musl, a weak reference was bound before the symbol could be withdrawn. Its fallback would be `dlopen`.
        call.args.copy_within(1..3, 0);
        return Some(dlopen as *const () as usize);
    };
    link_map::expect_namespaces();
    on_open(call, Some(call.args[0] as i64), target, false)
}

fn on_open(call: &mut Call, namespace: Option<i64>, target: usize, is_wrapper: bool) -> Option<usize> {
    if !trace::is_on() {
        return Some(target);
    }
    let name_index = usize::from(namespace.is_some());
    let (name, flags) = (call.args[name_index] as *const c_char, call.args[name_index + 1] as u32);
    // SAFETY: the loader is about to read the same string.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_bytes());
    let recorded = trace::with_objects(|trace| {
        trace.requests.end_own(call, &mut trace.log.text);
        trace.check_variables();
        trace.check_cwd();
        let action =
            Action::Open { flags, caller: trace.objects.id_at(call.return_address), namespace, by_shim: false };
        let recorded = trace.requests.record(call, action, name, fix::is_on(), &mut trace.log.text);
        if is_wrapper {
            trace.requests.mark_in_wrapper();
        }
        recorded
    });
    divert_c_library();
    let redirect = match recorded {
        Some(Recorded::New { seq }) if fix::is_on() => correct(seq, true),
        Some(Recorded::Repeat { redirect }) => redirect,
        _ => 0,
    };
    if redirect != 0 {
        call.args[name_index] = redirect;
    }
    Some(target)
}

fn on_dlclose(call: &mut Call, real: &Real) -> Option<usize> {
    if trace::is_on() {
        let recorded = trace::with_objects(|trace| {
            trace.requests.end_own(call, &mut trace.log.text);
            let action = Action::Close { id: trace.objects.id_of_handle(call.args[0]) };
            trace.requests.record(call, action, None, fix::is_on(), &mut trace.log.text)
        });
        if let (Some(Recorded::New { seq }), true) = (recorded, fix::is_on()) {
            correct(seq, false);
        }
    }
    real.next()
}

/// Carries out the sidecar's answer about call `seq`. Returns the name to pass instead, or 0.
fn correct(seq: u64, takes_name: bool) -> usize {
    let answer = fix::ask(seq).unwrap_or_default();
    if let Some((path, flags)) = answer.open_first {
        imports::keeping_errno(|| open_for_sidecar(path.as_ptr(), flags));
    }
    let redirect = answer.redirect.filter(|_| takes_name);
    let address = redirect.map_or(0, |name| name.as_ptr().expose_provenance());
    let finish = |trace: &mut Trace| {
        if let Some(name) = redirect {
            requests::write_redirect(seq, name.to_bytes(), &mut trace.log.text);
        }
        trace.requests.set_redirect(seq, address);
    };
    trace::with(finish);
    address
}

/// A `dlopen` of the shim's own, which has a place on the stack like any other request.
#[unsafe(naked)]
extern "C" fn open_for_sidecar(path: *const c_char, flags: u32) {
    extern "C" fn handle(call: &mut Call) -> usize {
        let (path, flags) = (call.args[0], call.args[1] as u32);
        trace::with_objects(|trace| {
            let caller = trace.objects.id_at(call.return_address);
            let action = Action::Open { flags, caller, namespace: None, by_shim: true };
            trace.requests.record(call, action, Reader::new().string(path), true, &mut trace.log.text);
        });
        if let (Some(open), Some(take_error)) = (DLOPEN.in_c_library(), DLERROR.in_c_library()) {
            // SAFETY: the addresses are those of the C library's functions.
            unsafe {
                // musl would keep the message of this failure, and give it to the program as its own.
                if core::mem::transmute::<usize, extern "C" fn(usize, u32) -> usize>(open)(path, flags) == 0 {
                    core::mem::transmute::<usize, extern "C" fn() -> usize>(take_error)();
                }
            }
        }
        trace::with_objects(|trace| trace.requests.end_own(call, &mut trace.log.text));
        answer(call, 0)
    }
    arch::enter!(handle)
}

fn awaits_outcome() -> bool {
    requests::may_await_outcome_in_this_thread() && trace::has_own_log()
}

/// Usually the first call after a load, and so the first chance to see an object that has no `_init`.
fn on_dlsym(call: &mut Call, real: &Real) -> Option<usize> {
    if trace::is_on() {
        divert_c_library();
        if awaits_outcome() {
            trace::with_objects(|trace| trace.requests.end_own(call, &mut trace.log.text));
        }
    }
    real.next()
}

/// Makes the program's call for it, since the text can be had only once. `dlerror` does not care who calls it.
fn on_dlerror(call: &mut Call, real: &Real) -> Option<usize> {
    if !trace::is_on() || !awaits_outcome() {
        return real.next();
    }
    // SAFETY: the address is that of a `dlerror`.
    let message = unsafe { core::mem::transmute::<usize, extern "C" fn() -> *const c_char>(real.next()?) }();
    let record = |trace: &mut Trace| {
        if trace.requests.end_own(call, &mut trace.log.text) && !message.is_null() {
            // SAFETY: `dlerror` returns a C string.
            let message = unsafe { CStr::from_ptr(message) }.to_bytes();
            trace.log.text.begin("error").number("tid", sys::tid()).string("text", message).end();
        }
    };
    // Taking the loader's lock would free the message, and a request that failed has brought no objects.
    if !message.is_null() && trace::needs_loader_lock() {
        trace::with(record);
    } else {
        trace::with_objects(record);
    }
    Some(answer(call, message.expose_provenance()))
}

/// The `_init` of nearly every glibc object calls this, after relocation and before its constructors.
fn on_gmon_start(call: &mut Call, real: &Real) -> Option<usize> {
    if trace::is_on() {
        trace::initialising(call);
    }
    real.next()
}

fn on_exec(call: &mut Call, real: &Real, signature: Signature) -> Option<usize> {
    if trace::is_on() {
        exec::record(real.name, signature, call);
    }
    real.next()
}

/// ASan refuses to run behind a preload that might replace `malloc`. This one does not.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_START: extern "C" fn() = at_start;

extern "C" fn at_start() {
    trace::is_on();
    Variables::c_library_has_started();
    // Settled now, while the link map holds nothing that can be unloaded.
    GMON_START.next();
    if imports::is_musl() && DLMOPEN.next().is_none() {
        DLMOPEN.withdraw();
    }
}

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: Entry = at_exit;

#[unsafe(naked)]
unsafe extern "C" fn at_exit() {
    extern "C" fn handle(call: &mut Call) -> usize {
        let record = |trace: &mut Trace| {
            trace.requests.end_own(call, &mut trace.log.text);
            trace.requests.end_in_dead_threads(&mut trace.log.text);
            trace.check_variables();
            trace.requests.write_counts(&mut trace.log.text);
            trace.log.text.begin("exit").end();
        };
        if trace::is_on() && requests::any_may_be_running() && trace::has_own_log() {
            trace::with_objects(record);
        } else if trace::is_on() {
            trace::with(record);
        }
        answer(call, 0)
    }
    arch::enter!(handle)
}
