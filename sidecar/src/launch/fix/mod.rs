//! Answers the shim under `run --fix`; `docs/shim-log.md` has the protocol.

pub mod correction;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::fix::correction::Correction;
use super::logs::Logs;
use crate::formats::shim_log;
use crate::gather::Machine;
use crate::text;
use crate::vendors::Vendor;

const LONGEST_QUESTION: u64 = 512;
/// A program that a debugger stops in mid-question must not hold up the others.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct FixServer<'a> {
    pub path: String,
    logs: &'a Logs,
    listener: UnixListener,
}

impl<'a> FixServer<'a> {
    pub fn bind(logs: &'a Logs) -> io::Result<Self> {
        let path = text::join(&logs.dir(), "fix");
        Ok(Self { listener: UnixListener::bind(text::to_path(&path))?, logs, path })
    }

    /// Gives what `work` gives, and a sentence on each correction that was made meanwhile.
    pub fn serve_during<T>(&self, machine: &Machine, work: impl FnOnce() -> T) -> (T, Vec<String>) {
        let is_over = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let server = scope.spawn(|| self.serve(machine, &is_over));
            let result = work();
            is_over.store(true, Relaxed);
            // SAFETY: the listener is open. Shutting it down ends the `accept` that the server waits in.
            unsafe { libc::shutdown(std::os::fd::AsRawFd::as_raw_fd(&self.listener), libc::SHUT_RDWR) };
            (result, server.join().unwrap_or_default())
        })
    }

    fn serve(&self, machine: &Machine, is_over: &AtomicBool) -> Vec<String> {
        let debugger =
            machine.named_debugger(None).filter(|it| it.vendor == Vendor::Amd).or(machine.find_debugger(Vendor::Amd));
        let watched = match debugger.and_then(|debugger| debugger.dbgapi) {
            Some(dbgapi) => dbgapi.watches,
            None => Some(Vendor::Amd.runtime_name().to_owned()),
        };
        let mut made = Vec::new();
        for mut stream in self.listener.incoming().take_while(|_| !is_over.load(Relaxed)).flatten() {
            let Some(correction) = self.answer(&stream, machine, watched.as_deref()) else { continue };
            let (name, first) = (correction.name.unwrap_or_default(), correction.open_first.unwrap_or_default());
            let answer = text::to_bytes(&format!("{name}\0{}\0{}\0", first.0, first.1));
            if stream.write_all(&answer).is_ok() && !made.contains(&correction.sentence) {
                made.push(correction.sentence);
            }
        }
        made
    }

    fn answer(&self, stream: &UnixStream, machine: &Machine, watched: Option<&str>) -> Option<Correction> {
        let mut question = String::new();
        stream.set_read_timeout(Some(PATIENCE)).ok()?;
        BufReader::new(stream.take(LONGEST_QUESTION)).read_line(&mut question).ok()?;
        let (name, seq) = question.trim_end().split_once(' ')?;
        let log = shim_log::parse(self.logs.bytes_from(name, 0).ok()?.as_slice()).ok()?;
        correction::for_event(&machine.local, &log, seq.parse().ok()?, watched)
    }
}
