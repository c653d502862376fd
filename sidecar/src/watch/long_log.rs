//! Keeps the cost of a long log in step with its length.
//!
//! To judge a log is to go through all of it, so doing that whenever it grows would take time that rises with the
//! square of its length. Instead, only the new lines are read, and are fed to a replay. If that shows something new
//! about a GPU library, the log is judged at once. More of the same waits for a pause that grows with the log, so
//! each judgement is paid for by the time that has passed since the last.

use std::collections::HashSet;
use std::io::{Read, Seek, SeekFrom};
use std::time::{Duration, Instant};

use super::schedule::GRACE;
use crate::formats::shim_log::{Event, Log};
use crate::fs::disk;
use crate::fs::root::Root;
use crate::gather::system::procfs::Running;
use crate::gather::trace;
use crate::gather::trace::replay::{Cursor, Replay};
use crate::snapshot::Ending;
use crate::text;

/// A shorter log is cheap to read again, so nothing of it is kept in memory. Its events are no measure of that, as
/// cycles that repeat are read and then only counted.
pub const FEWEST_BYTES: u64 = 32 << 10;
const PAUSE_PER_EVENT: Duration = Duration::from_micros(200);

pub struct LongLog {
    path: String,
    is_local: bool,
    cursor: Cursor,
    replay: Replay,
    events: usize,
    /// How many loads have been looked at for news.
    loads: usize,
    /// The name and the caller of each request for a GPU library.
    gpu_requests: HashSet<(String, Option<String>)>,
    has_started_driver: bool,
    judged_at: Instant,
    /// Something may be held back for its time of grace, and must not wait longer than that.
    may_hold_news: bool,
}

impl LongLog {
    /// For a log that has just been judged.
    pub fn open(root: &Root, path: &str) -> Option<Self> {
        let mut cursor = Cursor::default();
        let log = read_on(path, &mut cursor)?;
        Some(Self {
            path: path.to_owned(),
            is_local: trace::is_local(&log),
            cursor,
            replay: Replay::of(root, &log),
            events: log.events_read,
            loads: 0,
            gpu_requests: HashSet::new(),
            has_started_driver: false,
            judged_at: Instant::now(),
            may_hold_news: true,
        })
    }

    /// Reads the new lines. `None` if the log is to be judged now, or else the time until which that can wait.
    pub fn can_wait(&mut self) -> Option<Instant> {
        let news = read_on(&self.path, &mut self.cursor)?;
        self.replay.feed(&news.events);
        self.events += news.events_read;
        self.may_hold_news |= news.events.iter().any(|event| matches!(event, Event::Exec(_)));
        let has_signs = news.events.iter().any(|event| matches!(event, Event::Sign(_)));
        if self.has_gpu_news() || has_signs || self.has_ended() {
            self.may_hold_news = true;
            return None;
        }
        let pause = PAUSE_PER_EVENT * u32::try_from(self.events).unwrap_or(u32::MAX);
        let due = self.judged_at + if self.may_hold_news { pause.min(GRACE) } else { pause };
        if Instant::now() < due {
            return Some(due);
        }
        self.may_hold_news = false;
        None
    }

    /// `holds_news` says whether that judgement held something back.
    pub fn was_judged(&mut self, holds_news: bool) {
        self.judged_at = Instant::now();
        self.may_hold_news |= holds_news;
    }

    /// Since the last call.
    fn has_gpu_news(&mut self) -> bool {
        let process = &self.replay.load_list.process;
        let mut has_news = process.driver_start().is_some() && !self.has_started_driver;
        self.has_started_driver = process.driver_start().is_some();
        for load in process.loads[self.loads..].iter().filter(|load| load.family().is_some()) {
            has_news |= self.gpu_requests.insert((load.requested.clone(), load.caller.clone()));
        }
        self.loads = process.loads.len();
        has_news
    }

    fn has_ended(&self) -> bool {
        let process = &self.replay.load_list.process;
        process.ending == Ending::Orderly || (self.is_local && Running { pid: process.pid }.has_ended())
    }
}

/// `None` also for a file that has shrunk.
fn read_on(path: &str, cursor: &mut Cursor) -> Option<Log> {
    let (mut file, size) = disk::open_regular(&text::to_path(path)).ok()?;
    let length = size.checked_sub(cursor.offset())?;
    file.seek(SeekFrom::Start(cursor.offset())).ok()?;
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes).ok()?;
    cursor.advance(&bytes).ok()
}
