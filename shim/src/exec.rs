//! The `exec` event. It may be written by a `vfork` child, so it takes no lock and changes no state.

use core::ffi::CStr;

use crate::arch::Call;
use crate::json::Text;
use crate::memory::{self, Reader};
use crate::real::Real;
use crate::sys::{self, Scratch};
use crate::variables::Variables;
use crate::{identity, link_map, log, trace};

/// How a function of the family takes its arguments.
#[derive(Clone, Copy, PartialEq)]
pub enum Signature {
    /// `(path, argv)`.
    Array,
    /// `(path, argv, envp)`.
    Arrays,
    /// `(path, arg, ..., NULL)`.
    List,
    /// `(path, arg, ..., NULL, envp)`.
    ListAndArray,
    /// `(fd, argv, envp)`.
    Descriptor,
    /// `(folder, path, argv, envp, flags)`.
    InFolder,
    /// `(pid, path, actions, attributes, argv, envp)`.
    Spawn,
    /// `(command, ...)`, which the C library gives to a shell without a call that the shim could see.
    Shell,
}

#[inline(never)]
pub fn on(call: &mut Call, real: &Real, signature: Signature) -> Option<usize> {
    // A shell that keeps the shim speaks for itself.
    if trace::is_on() && !(signature == Signature::Shell && keeps_shim(Variables::current())) {
        log::append(&mut |event, scratch| write_event(real.name, signature, call, event, scratch));
    }
    real.next()
}

fn write_event(how: &str, signature: Signature, call: &Call, event: &mut Text, scratch: &mut Scratch) {
    let mut reader = Reader::new();
    let path = match signature {
        Signature::Descriptor => Some(path_at(call.args[0] as i32, b"", event, scratch)),
        Signature::InFolder => {
            reader.string(call.args[1]).map(|path| path_at(call.args[0] as i32, path, event, scratch))
        }
        Signature::Spawn => reader.string(call.args[1]),
        Signature::Shell => reader.string(call.args[0]).and(Some(b"/bin/sh".as_slice())),
        _ => reader.string(call.args[0]),
    };
    // With a bad pointer the call is going to fail.
    let Some(path) = path else { return };
    event.begin("exec").number("pid", identity::real_pid()).number("time", sys::microseconds());
    event.string("how", how.as_bytes()).string("path", path);
    event.string("cwd", scratch.cwd().unwrap_or_default().to_bytes());

    let shell = [c"sh".as_ptr().addr(), c"-c".as_ptr().addr(), call.args[0]];
    let arguments: &mut dyn Iterator<Item = usize> = match signature {
        Signature::List | Signature::ListAndArray => &mut listed(call),
        Signature::Spawn => &mut memory::pointers(call.args[4]),
        Signature::InFolder => &mut memory::pointers(call.args[2]),
        Signature::Shell => &mut shell.into_iter(),
        _ => &mut memory::pointers(call.args[1]),
    };
    event.strings("argv", &mut arguments.map_while(|pointer| reader.string(pointer)));

    let variables = variables(signature, call);
    variables.write(event);
    event.boolean("traced", keeps_shim(variables)).end();
}

fn listed(call: &Call) -> impl Iterator<Item = usize> {
    // SAFETY: the list goes on up to its null pointer.
    (1..).map(|index| unsafe { call.variadic(index) }).take_while(|&pointer| pointer != 0)
}

/// What the new program gets.
fn variables(signature: Signature, call: &Call) -> Variables {
    match signature {
        Signature::Array | Signature::List | Signature::Shell => Variables::current(),
        Signature::Arrays | Signature::Descriptor => Variables(call.args[2]),
        Signature::InFolder => Variables(call.args[3]),
        Signature::Spawn => Variables(call.args[5]),
        // SAFETY: `execle` takes one more argument after the null pointer.
        Signature::ListAndArray => Variables(unsafe { call.variadic(listed(call).count() + 2) }),
    }
}

/// `path` from the folder that is open as `descriptor`; if `path` is empty, that file itself. Leaves `buffer` empty.
#[inline(never)]
fn path_at<'a>(descriptor: i32, path: &'a [u8], buffer: &mut Text, scratch: &'a mut Scratch) -> &'a [u8] {
    let Some(descriptor) = u64::try_from(descriptor).ok().filter(|_| !path.starts_with(b"/")) else { return path };
    buffer.extend(b"/proc/self/fd/");
    buffer.digits(descriptor);
    buffer.push(0);
    let target = scratch.link_target(CStr::from_bytes_until_nul(buffer).unwrap_or_default());
    buffer.clear();
    buffer.extend(target.to_bytes());
    buffer.extend(if path.is_empty() { b"" } else { b"/" });
    let joined = scratch.joined(buffer, path);
    buffer.clear();
    joined.to_bytes()
}

#[inline(never)]
fn keeps_shim(variables: Variables) -> bool {
    fn file_name(path: &[u8]) -> Option<&[u8]> {
        path.rsplit(|&byte| byte == b'/').next()
    }
    let shim = link_map::shim().and_then(|link| file_name(link.name().to_bytes()));
    let mut preloads = variables.get(b"LD_PRELOAD").unwrap_or(&[]).split(|byte| matches!(byte, b':' | b' '));
    variables.get(b"GPUWHY_DIR").is_some() && preloads.any(|preload| file_name(preload) == shim)
}
