//! Sleeps until a directory of shim logs changes, a traced process ends or gpuwhy is told to stop.

use std::collections::HashMap;
use std::fs;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::statfs::statfs;

use crate::formats::shim_log::is_log_name;
use crate::sorting::Sort;
use crate::text;

/// ext4, XFS, Btrfs, tmpfs, ramfs, overlayfs, ZFS, F2FS and bcachefs. Any other may be written to by another host,
/// and inotify does not hear of that.
const LOCAL_FILE_SYSTEMS: [u32; 9] =
    [0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x858458F6, 0x794C7630, 0x2FC12FC1, 0xF2F52010, 0xCA451A4E];
const SHORTEST_POLL: Duration = Duration::from_millis(100);
/// A large or slow directory is listed for at most a tenth of the time.
const REST_PER_LISTING: u32 = 9;
/// Half of the usual limit on descriptors.
const MOST_AWAITED_PROCESSES: usize = 512;
/// Busy programs must not keep the watch reading notices for ever.
const MOST_READS_AT_ONCE: usize = 1024;

pub enum Change {
    /// The log of this name has grown, or its process has ended.
    Log(String),
    Removed(String),
    /// Notices were lost, so any log may have changed.
    Unknown,
    Stop,
}

enum Source {
    Notices(Inotify),
    Polling { sizes: HashMap<String, u64>, next: Instant },
}

pub struct Changes {
    dir: PathBuf,
    source: Source,
    signals: SignalFd,
    /// A pidfd for each log whose process may die without a word.
    processes: HashMap<String, OwnedFd>,
}

impl Changes {
    /// Call it before any thread is started: from here on, `SIGINT` and `SIGTERM` arrive as changes.
    pub fn open(dir: &str, must_poll: bool) -> Result<Self> {
        let path = text::to_path(dir);
        fs::read_dir(&path).with_context(|| format!("cannot watch {dir}"))?;
        let stops = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]);
        stops.thread_block()?;
        let signals = SignalFd::with_flags(&stops, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        let is_local = statfs(&path).is_ok_and(|it| LOCAL_FILE_SYSTEMS.contains(&(it.filesystem_type().0 as u32)));
        let notices = if is_local && !must_poll { notices_of(&path) } else { None };
        let source = match notices {
            Some(inotify) => Source::Notices(inotify),
            None => Source::Polling { sizes: HashMap::new(), next: Instant::now() },
        };
        Ok(Self { dir: path, source, signals, processes: HashMap::new() })
    }

    pub fn is_polling(&self) -> bool {
        matches!(self.source, Source::Polling { .. })
    }

    /// Every log that is there now, the one that was written last at the end. Later changes are counted from here.
    pub fn present(&mut self) -> Result<Vec<String>> {
        let mut logs = self.list()?;
        logs.order_by(|(_, metadata)| metadata.modified().ok());
        if let Source::Polling { sizes, .. } = &mut self.source {
            *sizes = logs.iter().map(|(name, metadata)| (name.clone(), metadata.len())).collect();
        }
        Ok(logs.into_iter().map(|(name, _)| name).collect())
    }

    /// Makes the end of process `pid` a change of its log.
    pub fn await_end(&mut self, log: &str, pid: u32) {
        if self.processes.len() < MOST_AWAITED_PROCESSES && !self.processes.contains_key(log) {
            // SAFETY: pidfd_open takes no pointer, and gives a descriptor that nothing else owns.
            let pidfd = unsafe {
                let descriptor = libc::syscall(libc::SYS_pidfd_open, pid, 0);
                (descriptor >= 0).then(|| OwnedFd::from_raw_fd(descriptor as i32))
            };
            self.processes.extend(pidfd.map(|pidfd| (log.to_owned(), pidfd)));
        }
    }

    /// May give nothing. With no `deadline` and no need to poll, it sleeps for as long as nothing happens.
    pub fn wait(&mut self, deadline: Option<Instant>) -> Result<Vec<Change>> {
        let ended = self.sleep(deadline)?;
        for log in &ended {
            self.processes.remove(log);
        }
        let must_stop = self.signals.read_signal()?.is_some();
        let mut changes = match &self.source {
            Source::Notices(inotify) => self.noticed(inotify)?,
            Source::Polling { next, .. } if Instant::now() < *next && !must_stop => Vec::new(),
            Source::Polling { .. } => self.polled()?,
        };
        changes.extend(ended.into_iter().map(Change::Log));
        changes.extend(must_stop.then_some(Change::Stop));
        Ok(changes)
    }

    /// Gives the logs whose processes have ended.
    fn sleep(&self, mut deadline: Option<Instant>) -> Result<Vec<String>> {
        let mut descriptors: Vec<_> = self.processes.values().map(AsFd::as_fd).collect();
        descriptors.push(self.signals.as_fd());
        match &self.source {
            Source::Notices(inotify) => descriptors.push(inotify.as_fd()),
            Source::Polling { next, .. } => deadline = Some(deadline.map_or(*next, |own| own.min(*next))),
        }
        let mut polled: Vec<_> = descriptors.into_iter().map(|it| PollFd::new(it, PollFlags::POLLIN)).collect();
        match poll(&mut polled, PollTimeout::from(deadline.map(milliseconds_until))) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ended = self.processes.keys().zip(&polled).filter(|(_, pidfd)| pidfd.any() == Some(true));
        Ok(ended.map(|(log, _)| log.clone()).collect())
    }

    fn noticed(&self, inotify: &Inotify) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for event in std::iter::from_fn(|| inotify.read_events().ok()).take(MOST_READS_AT_ONCE).flatten() {
            let is_gone = event.mask.intersects(Flags::IN_DELETE_SELF | Flags::IN_MOVE_SELF | Flags::IN_IGNORED);
            ensure!(!is_gone, "{} was removed", self.dir.display());
            if event.mask.contains(Flags::IN_Q_OVERFLOW) {
                changes.push(Change::Unknown);
            }
            let Some(name) = event.name.map(text::from_os).filter(|name| is_log_name(name)) else { continue };
            let is_removed = event.mask.intersects(Flags::IN_DELETE | Flags::IN_MOVED_FROM);
            changes.push(if is_removed { Change::Removed(name) } else { Change::Log(name) });
        }
        Ok(changes)
    }

    fn polled(&mut self) -> Result<Vec<Change>> {
        let began = Instant::now();
        let now: HashMap<_, _> = self.list()?.into_iter().map(|(name, metadata)| (name, metadata.len())).collect();
        let mut changes = Vec::new();
        if let Source::Polling { sizes, next } = &mut self.source {
            for (name, size) in &now {
                if sizes.remove(name) != Some(*size) {
                    changes.push(Change::Log(name.clone()));
                }
            }
            changes.extend(std::mem::replace(sizes, now).into_keys().map(Change::Removed));
            *next = Instant::now() + SHORTEST_POLL.max(began.elapsed() * REST_PER_LISTING);
        }
        Ok(changes)
    }

    fn list(&self) -> Result<Vec<(String, fs::Metadata)>> {
        let entries = fs::read_dir(&self.dir).with_context(|| format!("cannot read {}", self.dir.display()))?;
        let mut logs = Vec::new();
        for entry in entries.flatten() {
            let name = text::from_os(entry.file_name());
            if is_log_name(&name)
                && let Ok(metadata) = entry.metadata()
            {
                logs.push((name, metadata));
            }
        }
        Ok(logs)
    }
}

fn notices_of(dir: &Path) -> Option<Inotify> {
    let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?;
    let of_logs = Flags::IN_CREATE | Flags::IN_MODIFY | Flags::IN_MOVE | Flags::IN_DELETE;
    inotify.add_watch(dir, of_logs | Flags::IN_DELETE_SELF | Flags::IN_MOVE_SELF).ok()?;
    Some(inotify)
}

/// Rounded up, and at most a minute or so.
fn milliseconds_until(deadline: Instant) -> u16 {
    let pause = deadline.saturating_duration_since(Instant::now());
    u16::try_from(pause.as_micros().div_ceil(1000)).unwrap_or(u16::MAX)
}
