//! The `exec` event. It may be written by a `vfork` child, so it takes no lock and changes no state.

use core::ffi::CStr;

use crate::arch::Call;
use crate::json::Text;
use crate::memory::{self, Reader};
use crate::sys::{self, Scratch};
use crate::variables::Variables;
use crate::{link_map, log};

/// How a function of the family takes its arguments.
pub enum Signature {
    /// `(path, argv)`, and perhaps `envp`.
    Array { has_variables: bool },
    /// `(path, arg, ..., NULL)`, and perhaps `envp`.
    List { has_variables: bool },
    /// `(fd, argv, envp)`.
    Descriptor,
    /// `(pid, path, actions, attributes, argv, envp)`.
    Spawn,
}

pub fn record(how: &str, signature: Signature, call: &Call) {
    // Mapped, because a crash handler may call `exec` from a tiny signal stack.
    let size = size_of::<(Text, Scratch)>();
    let Some(address) = sys::map(size) else { return };
    let buffers = address as *mut (Text, Scratch);
    // SAFETY: zero bytes make an empty `Text`, and nothing outlives the mapping.
    unsafe {
        write_event(how, signature, call, &mut (*buffers).0, &mut (*buffers).1);
        buffers.drop_in_place();
        sys::unmap(address, size);
    }
}

fn write_event(how: &str, signature: Signature, call: &Call, event: &mut Text, scratch: &mut Scratch) {
    let mut reader = Reader::new();
    let path = match signature {
        Signature::Descriptor => Some(descriptor_path(call.args[0] as u32, event, scratch)),
        Signature::Spawn => reader.string(call.args[1]),
        _ => reader.string(call.args[0]),
    };
    // With a bad pointer the call is going to fail.
    let Some(path) = path else { return };
    event.begin("exec").number("pid", sys::pid()).number("time", sys::microseconds());
    event.string("how", how.as_bytes()).string("path", path).string("cwd", scratch.cwd().to_bytes());

    let mut write_argv = |pointers: &mut dyn Iterator<Item = usize>| {
        event.strings("argv", pointers.map_while(|pointer| reader.string(pointer)));
    };
    let envp = match signature {
        Signature::List { has_variables } => {
            // SAFETY: the list goes on up to its null pointer.
            let listed = || (1..).map(|index| unsafe { call.variadic(index) }).take_while(|&pointer| pointer != 0);
            write_argv(&mut listed());
            // SAFETY: `execle` takes one more argument after that.
            has_variables.then(|| unsafe { call.variadic(listed().count() + 2) })
        }
        _ => {
            let argv = if matches!(signature, Signature::Spawn) { 4 } else { 1 };
            write_argv(&mut memory::pointers(call.args[argv]));
            (!matches!(signature, Signature::Array { has_variables: false })).then(|| call.args[argv + 1])
        }
    };
    let variables = envp.map_or_else(Variables::current, Variables);
    variables.write(event);
    event.boolean("traced", keeps_shim(variables)).end();
    log::append(event);
}

/// Leaves `buffer` empty.
fn descriptor_path<'a>(descriptor: u32, buffer: &mut Text, scratch: &'a mut Scratch) -> &'a [u8] {
    buffer.extend(b"/proc/self/fd/");
    buffer.digits(descriptor.into());
    buffer.push(0);
    let target = scratch.link_target(CStr::from_bytes_until_nul(buffer).unwrap_or_default());
    buffer.clear();
    target.to_bytes()
}

fn keeps_shim(variables: Variables) -> bool {
    fn file_name(path: &[u8]) -> Option<&[u8]> {
        path.rsplit(|&byte| byte == b'/').next()
    }
    let shim = link_map::shim().and_then(|link| file_name(link.name().to_bytes()));
    let mut preloads = variables.get(b"LD_PRELOAD").unwrap_or(&[]).split(|byte| matches!(byte, b':' | b' '));
    variables.get(b"GPUWHY_DIR").is_some() && preloads.any(|preload| file_name(preload) == shim)
}
