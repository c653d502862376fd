//! Sleeps until a folder of shim logs changes, a traced process ends or gpuwhy is told to stop.

use std::collections::HashMap;
use std::fs;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::statfs::statfs;

use crate::formats::shim_log::is_log_name;
use crate::text;

/// ext4, XFS, Btrfs, tmpfs, ramfs, overlayfs, ZFS, F2FS and bcachefs. Any other may be written to by another host,
/// and inotify does not hear of that.
const LOCAL_FILE_SYSTEMS: [u32; 9] =
    [0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x858458F6, 0x794C7630, 0x2FC12FC1, 0xF2F52010, 0xCA451A4E];
const SHORTEST_POLL: Duration = Duration::from_millis(100);
/// A large or slow folder is listed for at most a tenth of the time.
const REST_PER_LISTING: u32 = 9;
/// Half of the usual limit on descriptors.
const MOST_AWAITED_PROCESSES: usize = 512;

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
        let notices = || {
            let inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?;
            let of_logs = Flags::IN_CREATE | Flags::IN_MODIFY | Flags::IN_MOVE | Flags::IN_DELETE;
            inotify.add_watch(&path, of_logs | Flags::IN_DELETE_SELF | Flags::IN_MOVE_SELF).ok()?;
            Some(Source::Notices(inotify))
        };
        let polling = || Source::Polling { sizes: HashMap::new(), next: Instant::now() };
        let source = (is_local && !must_poll).then(notices).flatten().unwrap_or_else(polling);
        Ok(Self { dir: path, source, signals, processes: HashMap::new() })
    }

    pub fn is_polling(&self) -> bool {
        matches!(self.source, Source::Polling { .. })
    }

    /// Every log that is there now, the one that was written last at the end. Later changes are counted from here.
    pub fn present(&mut self) -> Result<Vec<String>> {
        let mut logs = self.list()?;
        logs.sort_by_key(|(_, metadata)| metadata.modified().ok());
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
        let (notices, next_poll) = match &self.source {
            Source::Notices(inotify) => (Some(inotify.as_fd()), None),
            Source::Polling { next, .. } => (None, Some(*next)),
        };
        let pause = deadline.into_iter().chain(next_poll).min().map(|it| it.saturating_duration_since(Instant::now()));
        let timeout = pause.map(|pause| pause.as_micros().div_ceil(1000).min(u16::MAX.into()) as u16);
        let descriptors = self.processes.values().map(AsFd::as_fd).chain(notices).chain([self.signals.as_fd()]);
        let mut descriptors: Vec<_> = descriptors.map(|it| PollFd::new(it, PollFlags::POLLIN)).collect();
        poll(&mut descriptors, PollTimeout::from(timeout))
            .or_else(|it| if it == Errno::EINTR { Ok(0) } else { Err(it) })?;
        let ended = self.processes.keys().zip(&descriptors).filter(|(_, pidfd)| pidfd.any() == Some(true));
        let ended: Vec<_> = ended.map(|(log, _)| log.clone()).collect();
        self.processes.retain(|log, _| !ended.contains(log));

        let stop = self.signals.read_signal()?.map(|_| Change::Stop);
        let mut changes = self.of_folder(stop.is_some())?;
        changes.extend(ended.into_iter().map(Change::Log).chain(stop));
        Ok(changes)
    }

    fn of_folder(&mut self, is_last_look: bool) -> Result<Vec<Change>> {
        let began = Instant::now();
        match &self.source {
            Source::Notices(inotify) => {
                let events = std::iter::from_fn(|| inotify.read_events().ok()).take(1024).flatten();
                let mut changes = Vec::new();
                for event in events {
                    let is_gone =
                        event.mask.intersects(Flags::IN_DELETE_SELF | Flags::IN_MOVE_SELF | Flags::IN_IGNORED);
                    ensure!(!is_gone, "{} was removed", self.dir.display());
                    changes.extend(match event.name.map(text::from_os).filter(|name| is_log_name(name)) {
                        Some(name) if event.mask.intersects(Flags::IN_DELETE | Flags::IN_MOVED_FROM) => {
                            Some(Change::Removed(name))
                        }
                        Some(name) => Some(Change::Log(name)),
                        None => event.mask.contains(Flags::IN_Q_OVERFLOW).then_some(Change::Unknown),
                    });
                }
                Ok(changes)
            }
            Source::Polling { next, .. } if began < *next && !is_last_look => Ok(Vec::new()),
            Source::Polling { sizes: before, .. } => {
                let sizes: HashMap<_, _> = self.list()?.into_iter().map(|(name, it)| (name, it.len())).collect();
                let grown = sizes.keys().filter(|name| before.get(*name) != sizes.get(*name)).cloned().map(Change::Log);
                let removed = before.keys().filter(|name| !sizes.contains_key(*name)).cloned().map(Change::Removed);
                let changes = grown.chain(removed).collect();
                let next = Instant::now() + SHORTEST_POLL.max(began.elapsed() * REST_PER_LISTING);
                self.source = Source::Polling { sizes, next };
                Ok(changes)
            }
        }
    }

    fn list(&self) -> Result<Vec<(String, fs::Metadata)>> {
        let entries = fs::read_dir(&self.dir).with_context(|| format!("cannot read {}", self.dir.display()))?;
        let log = |entry: fs::DirEntry| {
            Some((Some(text::from_os(entry.file_name())).filter(|name| is_log_name(name))?, entry.metadata().ok()?))
        };
        Ok(entries.flatten().filter_map(log).collect())
    }
}
