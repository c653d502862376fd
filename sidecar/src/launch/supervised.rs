//! Runs a program that may hang: reads all that it prints, ends it in time, and leaves no descendant behind.

use std::io::{self, PipeReader, Read};
use std::os::fd::AsFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::prctl;
use nix::sys::signal::{self, SigHandler, SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, setsid};

use crate::probe::gather::own_children;

const INTERRUPTS: [Signal; 4] = [Signal::SIGHUP, Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM];
/// How long a program gets to end by itself, once it is done or has been asked to.
const GRACE: Duration = Duration::from_secs(2);
/// A process that is stuck inside a GPU driver does not die even of `SIGKILL`.
const LONGEST_CLEAN_UP: Duration = Duration::from_secs(10);
const MILLISECONDS_BETWEEN_LOOKS: u8 = 10;
/// A program that has closed its output is nearly always about to end.
const PAUSE_AFTER_OUTPUT: Duration = Duration::from_micros(200);

/// gpuwhy got this signal, and has ended all that it started.
#[derive(Debug, thiserror::Error)]
#[error("interrupted by signal {0}")]
pub struct Interrupted(pub i32);

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Exited,
    Crashed(i32),
    TimedOut,
    /// It had nothing more to say, and stayed.
    Stuck,
    /// gpuwhy got this signal, and should die of it.
    Interrupted(i32),
}

pub enum Next {
    Listen,
    /// Nothing more is to be expected, and the program should end by itself.
    EndSoon,
    EndNow,
}

/// Gets each piece of the output.
pub type Listener<'a> = &'a mut dyn FnMut(&[u8]) -> Next;

struct Supervisor<'a> {
    child: Child,
    /// `None` after its end.
    output: Option<PipeReader>,
    interrupts: SignalFd,
    listener: Listener<'a>,
    end_at: Option<Instant>,
}

pub fn run(mut command: Command, timeout: Duration, listener: Listener) -> io::Result<End> {
    // Orphans come to gpuwhy, even those that left the session. Children from before its own `exec` are not its own.
    prctl::set_child_subreaper(true)?;
    let inherited = own_children();
    // SAFETY: the default action runs no code of ours. An ignored SIGCHLD would discard the program's status.
    unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
    let awaited = SigSet::from_iter(INTERRUPTS);
    let interrupts = SignalFd::with_flags(&awaited, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
    let (output, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);

    let mask = awaited.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    // Without a terminal, gdb cannot leave the user's in a bad state.
    let detach = move || Ok(setsid().and(prctl::set_pdeathsig(Signal::SIGKILL)).and(mask.thread_set_mask())?);
    // SAFETY: these are plain system calls, which are safe between `fork` and `exec`.
    let child = unsafe { command.pre_exec(detach) }.spawn();
    drop(command);
    let end = child.and_then(|child| {
        let mut supervisor = Supervisor { child, output: Some(output), interrupts, listener, end_at: None };
        let end = supervisor.watch(timeout);
        supervisor.clean_up(&inherited);
        end
    });
    mask.thread_set_mask()?;
    end
}

impl Supervisor<'_> {
    fn watch(&mut self, timeout: Duration) -> io::Result<End> {
        let start = Instant::now();
        loop {
            self.listen();
            if let Some(status) = self.child.try_wait()? {
                return Ok(status.signal().map_or(End::Exited, End::Crashed));
            } else if let Some(signal) = self.interrupts.read_signal()? {
                return Ok(End::Interrupted(signal.ssi_signo as i32));
            } else if self.end_at.is_some_and(|moment| Instant::now() >= moment) {
                return Ok(End::Stuck);
            } else if start.elapsed() >= timeout {
                return Ok(End::TimedOut);
            }
        }
    }

    /// Waits a moment for output, and says whether any came.
    fn listen(&mut self) -> bool {
        let Some(pipe) = &mut self.output else {
            std::thread::sleep(PAUSE_AFTER_OUTPUT);
            return false;
        };
        let waiting = PollFd::new(pipe.as_fd(), PollFlags::POLLIN);
        if !poll(&mut [waiting], MILLISECONDS_BETWEEN_LOOKS).is_ok_and(|ready| ready > 0) {
            return false;
        }
        let mut buffer = [0; 1 << 16];
        let Ok(length @ 1..) = pipe.read(&mut buffer) else {
            self.output = None;
            return false;
        };
        self.end_at = match (self.listener)(&buffer[..length]) {
            Next::Listen => self.end_at,
            Next::EndSoon => self.end_at.or(Some(Instant::now() + GRACE)),
            Next::EndNow => Some(Instant::now()),
        };
        true
    }

    fn clean_up(mut self, inherited: &[i32]) {
        let start = Instant::now();
        // Given the chance, cuda-gdb removes its session directory.
        if matches!(self.child.try_wait(), Ok(None)) {
            let _ = signal::kill(Pid::from_raw(self.child.id() as i32), Signal::SIGTERM);
        }
        while matches!(self.child.try_wait(), Ok(None)) && start.elapsed() < GRACE {
            self.listen();
        }
        // Each death hands the next generation to gpuwhy. A child's pid cannot be reused before it is waited for.
        while start.elapsed() < LONGEST_CLEAN_UP {
            let left: Vec<_> = own_children().into_iter().filter(|pid| !inherited.contains(pid)).collect();
            for pid in left.iter().copied().map(Pid::from_raw) {
                let _ = signal::kill(pid, Signal::SIGKILL);
                let _ = waitpid(pid, Some(WaitPidFlag::WNOHANG));
            }
            if !self.listen() && left.is_empty() {
                break;
            }
        }
    }
}
