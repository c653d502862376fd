//! Which logs to look at next, and what is being held back.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

/// Events come in bursts, and a load's severity often depends on the `cuInit` just behind it.
const SETTLING: Duration = Duration::from_millis(40);
/// How long a program has to begin its log, to finish a torn line, and to try again after a failed load.
pub const GRACE: Duration = Duration::from_secs(1);
/// Logs of a batch share what is read of the machine. A larger one would keep news waiting.
const LARGEST_BATCH: usize = 32;

#[derive(Default)]
pub struct Schedule {
    due: HashMap<String, Instant>,
    /// Logs that were there before the watch, which give way to news.
    backlog: VecDeque<String>,
    /// For each log: since when each thing has been held back.
    held: HashMap<String, HashMap<u64, Instant>>,
}

/// What is held back during one look at a log.
#[derive(Default)]
pub struct Holds {
    earlier: HashMap<u64, Instant>,
    kept: HashMap<u64, Instant>,
    deadlines: Vec<Instant>,
}

impl Holds {
    /// Whether `id` has been there at every look for long enough.
    pub fn has_lasted(&mut self, id: u64) -> bool {
        let first_seen = self.earlier.get(&id).copied().unwrap_or_else(Instant::now);
        let deadline = *self.kept.entry(id).or_insert(first_seen) + GRACE;
        if Instant::now() < deadline {
            self.deadlines.push(deadline);
            return false;
        }
        true
    }

    /// How many times `has_lasted` has said no.
    pub fn waiting(&self) -> usize {
        self.deadlines.len()
    }
}

impl Schedule {
    pub fn set_backlog(&mut self, logs: Vec<String>) {
        self.backlog = logs.into();
    }

    pub fn changed(&mut self, log: String) {
        self.look_by(log, Instant::now() + SETTLING);
    }

    /// `None` when there is nothing to do.
    pub fn deadline(&self) -> Option<Instant> {
        if self.backlog.is_empty() { self.due.values().min().copied() } else { Some(Instant::now()) }
    }

    /// Programs that keep running must not keep a watch from ending. What came before `time` is held back at most
    /// three times: for a log to begin, for a gap to last, and to be pruned.
    pub fn owes_work_from(&self, time: Instant) -> bool {
        self.has_backlog() || self.deadline().is_some_and(|deadline| deadline <= time + 4 * GRACE)
    }

    pub fn has_backlog(&self) -> bool {
        !self.backlog.is_empty()
    }

    pub fn batch(&mut self) -> Vec<String> {
        let now = Instant::now();
        let mut ripe: Vec<_> = self.due.iter().filter(|(_, due)| **due <= now).map(|(log, due)| (*due, log)).collect();
        ripe.sort_unstable();
        let mut batch: Vec<_> = ripe.into_iter().take(LARGEST_BATCH).map(|(_, log)| log.clone()).collect();
        for log in &batch {
            self.due.remove(log);
        }
        // The backlog always moves, however much news there is.
        let room = (LARGEST_BATCH - batch.len()).max(1).min(self.backlog.len());
        batch.extend(self.backlog.drain(..room));
        if self.backlog.is_empty() {
            self.backlog.shrink_to_fit();
        }
        batch
    }

    pub fn take_holds(&mut self, log: &str) -> Holds {
        Holds { earlier: self.held.remove(log).unwrap_or_default(), ..Holds::default() }
    }

    pub fn keep_holds(&mut self, log: &str, holds: Holds) {
        if let Some(deadline) = holds.deadlines.iter().min() {
            self.look_by(log.to_owned(), *deadline);
            self.held.insert(log.to_owned(), holds.kept);
        }
    }

    pub fn look_by(&mut self, log: String, time: Instant) {
        self.due.entry(log).and_modify(|due| *due = time.min(*due)).or_insert(time);
    }
}
