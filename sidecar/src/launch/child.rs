//! Starts a program as `env` would, and stands between it and nobody.

use std::ffi::CString;
use std::io;
use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::unistd::Pid;

use crate::snapshot::Ending;
use crate::text;

/// The signals that are meant for the program, and would otherwise end gpuwhy before its report.
const PASSED_ON: [Signal; 9] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGABRT,
    Signal::SIGWINCH,
];

// Rust's runtime ignores SIGPIPE and reopens closed standard streams before `main`. The program must get neither.
static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);
static STREAM_WAS_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = note_inheritance;

extern "C" fn note_inheritance() {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action the call only fills `action`, for which zeroes are valid too.
    let handler = unsafe {
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction
    };
    SIGPIPE_WAS_IGNORED.store(handler == libc::SIG_IGN, Relaxed);
    for (descriptor, was_closed) in (0..).zip(&STREAM_WAS_CLOSED) {
        // SAFETY: F_GETFD only reads a flag, and fails for a closed descriptor.
        was_closed.store(unsafe { libc::fcntl(descriptor, libc::F_GETFD) } < 0, Relaxed);
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot run {program}: {}", reason(.error))]
pub struct NotStarted {
    program: String,
    error: io::Error,
}

fn reason(error: &io::Error) -> String {
    error.raw_os_error().map_or(error.to_string(), |code| nix::errno::Errno::from_raw(code).desc().to_lowercase())
}

impl NotStarted {
    /// As the shell has it.
    pub fn status(&self) -> u8 {
        if self.error.kind() == io::ErrorKind::NotFound { 127 } else { 126 }
    }
}

pub struct Child(std::process::Child);

fn awaited() -> SigSet {
    PASSED_ON.into_iter().chain([Signal::SIGCHLD]).collect()
}

/// The signals stay blocked afterwards, so that a second Ctrl-C does not cut the report short.
pub fn spawn(command: &[String], variables: &[(&str, String)]) -> Result<Child> {
    let c_string = |text: &str| CString::new(text::to_bytes(text));
    let variables: Result<Vec<_>> =
        variables.iter().map(|(name, value)| Ok((c_string(name)?, c_string(value)?))).collect();
    let variables = variables?;
    let mask = awaited().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    // SAFETY: the default action runs no code of ours. An ignored SIGCHLD would discard the program's status.
    let on_sigchld = unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
    let restore = move || {
        // SAFETY: the names and values are C strings, and only inherited settings are put back. `Command::env`
        // would sort the environment.
        unsafe {
            variables.iter().for_each(|(name, value)| _ = libc::setenv(name.as_ptr(), value.as_ptr(), 1));
            (0..)
                .zip(&STREAM_WAS_CLOSED)
                .filter(|(_, closed)| closed.load(Relaxed))
                .for_each(|(fd, _)| _ = libc::close(fd));
            signal::signal(Signal::SIGCHLD, on_sigchld)?;
            if SIGPIPE_WAS_IGNORED.load(Relaxed) {
                signal::signal(Signal::SIGPIPE, SigHandler::SigIgn)?;
            }
        }
        Ok(mask.thread_set_mask()?)
    };
    let program = command.first().cloned().unwrap_or_default();
    let mut builder = Command::new(text::to_path(&program));
    builder.args(command.iter().skip(1).map(|word| text::to_path(word)));
    // SAFETY: no other thread exists yet, so the child may allocate.
    unsafe { builder.pre_exec(restore) };
    Ok(Child(builder.spawn().map_err(|error| NotStarted { program, error })?))
}

impl Child {
    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn wait(mut self) -> io::Result<Ending> {
        let pid = Pid::from_raw(self.pid() as i32);
        loop {
            if let Some(status) = self.0.try_wait()? {
                return Ok(status.signal().map_or(Ending::Status(status.code().unwrap_or(0)), Ending::Signal));
            }
            let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
            // SAFETY: the call fills `info`, for which zeroes are valid too; each awaited signal has a sender's pid.
            let (number, code, sender) = unsafe {
                let number = libc::sigwaitinfo(awaited().as_ref(), info.as_mut_ptr());
                (number, info.assume_init_ref().si_code, info.assume_init_ref().si_pid())
            };
            // The terminal signals the whole process group, so the program has those already.
            let from_terminal = code == libc::SI_KERNEL && ![libc::SIGHUP, libc::SIGALRM].contains(&number);
            if let Some(signal) =
                PASSED_ON.into_iter().find(|it| *it as i32 == number && !from_terminal && sender != pid.as_raw())
            {
                let _ = signal::kill(pid, signal);
            }
        }
    }
}

/// Gives the program's status, or dies of its signal.
pub fn end_like(ending: Ending) -> ExitCode {
    match ending {
        Ending::Signal(number) => {
            let no_core = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
            let mut only = MaybeUninit::<libc::sigset_t>::zeroed();
            // SAFETY: each call gets valid pointers. A core file of gpuwhy would overwrite the program's.
            unsafe {
                libc::setrlimit(libc::RLIMIT_CORE, &no_core);
                libc::prctl(libc::PR_SET_DUMPABLE, 0);
                libc::signal(number, libc::SIG_DFL);
                libc::sigaddset(only.as_mut_ptr(), number);
                libc::sigprocmask(libc::SIG_UNBLOCK, only.as_ptr(), std::ptr::null_mut());
                libc::raise(number);
            }
            // The first process of a pid namespace survives its own signals.
            ExitCode::from(128 + number as u8)
        }
        Ending::Status(status) => ExitCode::from(status as u8),
        _ => ExitCode::SUCCESS,
    }
}
