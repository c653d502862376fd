//! What has been said about each log, kept beside the logs so that a restart repeats nothing and memory stays small.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;

use crate::fs::disk;
use crate::rules::Severity;
use crate::text;

/// Stands for a log's name, for what concerns all logs.
pub const SHARED: &str = "shared";
const SEVERITIES: [Severity; 3] = [Severity::Note, Severity::Warning, Severity::Error];

/// One line of a log's marks.
pub enum Mark {
    Finding(u64, Severity),
    Gap(u64),
    /// A part of the trace is missing in which a GPU library could have been loaded.
    Lost(u64),
    /// Nothing is owed on this many events.
    Settled(usize),
    /// This many loads have been shown.
    Traced(usize),
    /// The highest number of a request among them.
    LastTraced(u64),
    /// Its process was over, and it had this size.
    Done(u64),
}

#[derive(Debug, Default, PartialEq)]
pub struct Progress {
    /// Gaps have no severity.
    pub said: HashMap<u64, Option<Severity>>,
    pub has_loss: bool,
    pub settled: usize,
    pub traced: usize,
    pub last_traced: Option<u64>,
    pub done_at: Option<u64>,
}

impl Progress {
    /// A line that a full disk tore is skipped.
    fn read(&mut self, marks: &str) {
        for line in marks.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
            let Some((word, number)) = line.split_once(' ') else { continue };
            let Ok(number) = number.parse() else { continue };
            let severity = SEVERITIES.into_iter().find(|severity| severity.name() == word);
            match word {
                "settled" => self.settled = number as usize,
                "traced" => self.traced = number as usize,
                "last-traced" => self.last_traced = Some(number),
                "lost" => self.has_loss = true,
                "done" => self.done_at = Some(number),
                _ if word == "gap" || severity.is_some() => _ = self.said.insert(number, severity),
                _ => {}
            }
        }
    }
}

impl Mark {
    fn line(&self) -> String {
        match self {
            Self::Finding(id, severity) => format!("{} {id}\n", severity.name()),
            Self::Gap(id) => format!("gap {id}\n"),
            Self::Lost(id) => format!("lost {id}\n"),
            Self::Settled(events) => format!("settled {events}\n"),
            Self::Traced(loads) => format!("traced {loads}\n"),
            Self::LastTraced(seq) => format!("last-traced {seq}\n"),
            Self::Done(size) => format!("done {size}\n"),
        }
    }
}

pub struct Marks {
    /// `None` when no private directory can be had.
    dir: Option<PathBuf>,
    /// What could not be written.
    in_memory: HashMap<String, Progress>,
}

impl Marks {
    pub fn open(logs: &Path) -> Self {
        let dir = logs.join(format!(".gpuwhy-watch-{}", geteuid()));
        let _ = DirBuilder::new().mode(0o700).create(&dir);
        // In a directory that all may write to, another user could have made it first.
        let is_private = |it: fs::Metadata| it.is_dir() && it.uid() == geteuid().as_raw() && it.mode() & 0o022 == 0;
        Self { dir: fs::symlink_metadata(&dir).is_ok_and(is_private).then_some(dir), in_memory: HashMap::new() }
    }

    pub fn will_last(&self) -> bool {
        self.dir.as_ref().is_some_and(|dir| nix::unistd::access(dir, nix::unistd::AccessFlags::W_OK).is_ok())
    }

    /// The logs that have marks on disk.
    pub fn names(&self) -> impl Iterator<Item = String> + use<> {
        let entries = self.dir.as_ref().and_then(|dir| fs::read_dir(dir).ok());
        entries.into_iter().flatten().flatten().map(|entry| text::from_os(entry.file_name()))
    }

    pub fn of(&self, log: &str) -> Progress {
        let mut progress = Progress::default();
        let mut marks = Vec::new();
        if let Some(Ok((mut file, _))) = self.path(log).map(|path| disk::open_regular(&path)) {
            let _ = file.read_to_end(&mut marks);
        }
        progress.read(&text::from_bytes(&marks));
        if let Some(unwritten) = self.in_memory.get(log) {
            progress.said.extend(&unwritten.said);
            progress.has_loss |= unwritten.has_loss;
            progress.settled = progress.settled.max(unwritten.settled);
            if unwritten.last_traced.is_some() {
                (progress.traced, progress.last_traced) = (unwritten.traced, unwritten.last_traced);
            }
            progress.done_at = progress.done_at.max(unwritten.done_at);
        }
        progress
    }

    pub fn add(&mut self, log: &str, mark: &Mark) {
        if self.append(log, &mark.line()).is_none() {
            self.in_memory.entry(log.to_owned()).or_default().read(&mark.line());
        }
    }

    pub fn remove(&mut self, log: &str) {
        self.in_memory.remove(log);
        let _ = self.path(log).map(fs::remove_file);
    }

    fn append(&self, log: &str, line: &str) -> Option<()> {
        let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(self.path(log)?).ok()?;
        file.write_all(line.as_bytes()).ok()
    }

    fn path(&self, log: &str) -> Option<PathBuf> {
        Some(self.dir.as_ref()?.join(text::to_path(log)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn marks_cut_at_any_byte_claim_nothing_that_was_not_written(id: u64, size: u64, cut in 0..90usize) {
            let marks = [Mark::Finding(id, Severity::Error), Mark::Settled(31), Mark::Done(size)];
            let text = marks.map(|mark| mark.line()).concat();
            let mut progress = Progress::default();
            progress.read(&text[..cut.min(text.len())]);
            prop_assert!(progress.said.iter().all(|said| said == (&id, &Some(Severity::Error))));
            prop_assert!([0, 31].contains(&progress.settled));
            prop_assert_eq!(progress.done_at, (cut >= text.len()).then_some(size));
        }
    }
}
