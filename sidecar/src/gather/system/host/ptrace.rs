//! Whether a debugger may trace a program here.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::fs::root::Root;
use crate::snapshot::{Fact, Ptrace};

const CAP_SYS_PTRACE: u32 = 19;

pub fn read(root: &Root) -> Ptrace {
    let own_status = Root::this_machine().text_or_empty("/proc/self/status");
    let field = |name| own_status.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let capabilities = field("CapEff:").and_then(|hex| u64::from_str_radix(hex, 16).ok());
    Ptrace {
        yama_scope: super::number(root, "/proc/sys/kernel/yama/ptrace_scope"),
        has_capability: capabilities.is_some_and(|bits| bits >> CAP_SYS_PTRACE & 1 == 1),
        refused: match () {
            () if !root.is_this_machine() => Fact::Absent,
            () if field("TracerPid:").is_some_and(|pid| pid != "0") => {
                Fact::Unreadable("gpuwhy is itself being traced".into())
            }
            () => Fact::Known(is_refused()),
        },
    }
}

/// A child asks to be traced, as a debugger's does, and ends without running anything.
fn is_refused() -> bool {
    let mut child = Command::new("/");
    let ask = || {
        // SAFETY: PTRACE_TRACEME reads none of its other arguments.
        let status = unsafe { libc::ptrace(libc::PTRACE_TRACEME, 0, 0, 0) };
        Err(std::io::Error::from_raw_os_error(if status == 0 { libc::ECANCELED } else { libc::EPERM }))
    };
    // SAFETY: the closure makes one system call and allocates nothing, which is safe after `fork`.
    unsafe { child.pre_exec(ask) };
    // A filter that kills the child closes the pipe that errors come through, so the start seems to work.
    match child.status() {
        Ok(_) => true,
        Err(error) => error.raw_os_error() == Some(libc::EPERM),
    }
}
