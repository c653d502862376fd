//! The shim's log; `docs/shim-log.md` describes each event.

mod cycles;

use std::io::{BufRead, Read};

use serde::Deserialize;

use self::cycles::Cycles;
use crate::snapshot::Env;

const VERSION: u32 = 1;
const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();
const LONGEST_LINE: u64 = 8 << 20;
/// Of one log, not counting the cycles that repeat. Judging takes about 400 bytes for each.
pub const MOST_EVENTS: usize = 250_000;
/// Quotes are escaped within strings, so this is found nowhere else.
const START: &[u8] = br#"{"e":"start""#;
/// An empty file named as a log with this after it says that the log lacks events.
pub const CUT_SUFFIX: &str = ".cut";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has no complete first line")]
    Unstarted,
    #[error("it is not a gpuwhy log")]
    Foreign,
    #[error("it has log format {0}, and this gpuwhy reads up to {VERSION}; upgrade gpuwhy")]
    Newer(u64),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Start {
    pub pid: u32,
    pub ppid: u32,
    pub uid: Option<u32>,
    pub time: u64,
    pub host: String,
    pub pid_ns: Option<u64>,
    pub exe: String,
    pub argv: Vec<String>,
    pub cwd: String,
    pub env: Env,
    pub forked_from: Option<String>,
    pub wrapper: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Program,
    Loader,
    Vdso,
    Shim,
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Object {
    pub id: u64,
    pub path: String,
    pub dev: u64,
    pub ino: u64,
    pub build_id: Option<String>,
    pub soname: Option<String>,
    pub ns: i64,
    pub role: Option<Role>,
    pub watch: Option<Watch>,
    pub tid: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Request {
    pub seq: u64,
    pub tid: u32,
    pub time: u64,
    pub how: String,
    pub name: Option<String>,
    pub flags: i64,
    pub caller: Option<u64>,
    pub ns: Option<i64>,
    pub fix: bool,
    /// Never in the log: gpuwhy adds it under `--stacks`.
    #[serde(skip)]
    pub stack: Option<Box<crate::snapshot::stack::Stack>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Exec {
    pub pid: u32,
    pub time: u64,
    pub how: String,
    pub path: String,
    pub argv: Vec<String>,
    pub cwd: String,
    pub env: Env,
    pub traced: bool,
    /// Never in the log: how many events came before it.
    #[serde(skip)]
    pub position: usize,
}

impl Exec {
    /// Whether it starts a child, and does not replace the process.
    pub fn is_spawn(&self) -> bool {
        self.how.contains("spawn") || self.how == "system" || self.how == "popen"
    }

    pub fn replaces(&self, pid: u32) -> bool {
        self.pid == pid && !self.is_spawn()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Restricted {
    User,
    Root,
    Undumpable,
    Dumpable,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Restrict {
    pub pid: u32,
    pub what: Restricted,
    /// The new effective user.
    pub uid: Option<u32>,
    pub may_cut: bool,
}

/// How the shim watches a GPU runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Watch {
    Whole,
    Inherited,
    Mute,
    #[serde(other)]
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum What {
    Begin,
    Variables,
    Control,
    Refused,
    Gpu,
    Closed,
    Asked,
    Ready,
    Node,
    Queue,
    Used,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Sign {
    pub what: What,
    pub id: Option<u64>,
    pub time: u64,
    pub limit: Option<u64>,
    pub path: Option<String>,
    pub errno: i32,
    pub tracer: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Ended {
    pub pid: u32,
    pub time: u64,
    pub status: i32,
    pub signal: Option<i32>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "e", rename_all = "lowercase")]
pub enum Event {
    Object(Object),
    Ready,
    Request(Request),
    Returned {
        seq: u64,
    },
    Error {
        tid: u32,
        text: String,
    },
    Repeat {
        seq: u64,
        count: u64,
    },
    Close {
        seq: u64,
        id: Option<u64>,
    },
    Unload {
        id: u64,
    },
    Env {
        env: Env,
    },
    Cwd {
        cwd: String,
    },
    Exec(Exec),
    Redirect {
        seq: u64,
        name: String,
    },
    Restrict(Restrict),
    Init {
        id: u64,
    },
    Sign(Sign),
    Fork,
    Ended(Ended),
    Exit,
    /// Stands for the mark that the shim puts beside a log that lacks events.
    #[serde(skip)]
    Cut,
    /// Stands for the events after the first `MOST_EVENTS`.
    #[serde(skip)]
    TooLong,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Log {
    pub start: Start,
    pub events: Vec<Event>,
    /// With those of the cycles that were only counted.
    pub events_read: usize,
    /// Lines that were cut short or could not be read.
    pub damaged_lines: usize,
}

impl Log {
    pub fn new(start: Start, events: Vec<Event>) -> Self {
        Self { start, events_read: events.len(), events, damaged_lines: 0 }
    }
}

pub fn is_log_name(name: &str) -> bool {
    name.ends_with(".jsonl")
}

/// The path that the shim gave a log, from that of the log, of its compressed copy or of its mark.
pub fn as_written(path: &str) -> Option<&str> {
    let suffixes = ["", CUT_SUFFIX, ".gz", ".xz", ".zst", ".bz2"];
    suffixes.into_iter().find_map(|suffix| path.strip_suffix(suffix).filter(|rest| is_log_name(rest)))
}

/// The first log of `input`, and normally the only one.
pub fn parse(mut input: impl BufRead) -> Result<Log, Error> {
    parse_joined(&mut input)?.into_iter().next().ok_or(Error::Unstarted)
}

/// One log, or several that follow one another, as `cat` leaves them.
pub fn parse_joined(input: &mut dyn BufRead) -> Result<Vec<Log>, Error> {
    let mut logs: Vec<Log> = Vec::new();
    let mut line = Vec::new();
    let mut cycles = Cycles::default();
    loop {
        line.clear();
        match ((&mut *input).take(LONGEST_LINE).read_until(b'\n', &mut line), logs.last_mut()) {
            (Ok(0), None) => return Err(Error::Unstarted),
            (Ok(0), Some(_)) => return Ok(logs),
            (Ok(_), None) => logs.push(Log::new(parse_start(&line)?, Vec::new())),
            (Ok(_), Some(log)) => {
                if let Some(next) = add_line(log, &line, &mut cycles)? {
                    logs.push(next);
                    cycles = Cycles::default();
                }
            }
            (Err(error), None) => return Err(error.into()),
            // A compressed file that is cut short.
            (Err(_), Some(log)) => {
                log.damaged_lines += 1;
                return Ok(logs);
            }
        }
    }
}

/// Gives the next log, if one begins on this line. It does so in the middle if the last one was cut short.
fn add_line(log: &mut Log, line: &[u8], cycles: &mut Cycles) -> Result<Option<Log>, Error> {
    let (own, next) = line.split_at(memchr::memmem::rfind(line, START).unwrap_or(line.len()));
    let own = own.strip_prefix(BYTE_ORDER_MARK).unwrap_or(own);
    let mut is_damaged = false;
    match serde_json::from_slice(own) {
        Ok(mut event) if log.events.len() < MOST_EVENTS => {
            if let Event::Exec(exec) = &mut event {
                exec.position = log.events_read;
            }
            log.events_read += 1;
            log.events.push(event);
            cycles.fold(&mut log.events);
        }
        Ok(_) if matches!(log.events.last(), Some(Event::TooLong)) => {}
        Ok(_) => log.events.push(Event::TooLong),
        Err(_) => is_damaged = !own.trim_ascii().is_empty(),
    }
    let start = match (!next.is_empty()).then(|| parse_start(next)) {
        Some(Err(error @ Error::Newer(_))) => return Err(error),
        start => start.and_then(Result::ok),
    };
    log.damaged_lines += usize::from(is_damaged || (start.is_none() && !next.is_empty()));
    Ok(start.map(|start| Log::new(start, Vec::new())))
}

fn parse_start(line: &[u8]) -> Result<Start, Error> {
    let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    let value: serde_json::Value =
        serde_json::from_slice(line).map_err(|error| if error.is_eof() { Error::Unstarted } else { Error::Foreign })?;
    if value["e"] != "start" {
        return Err(Error::Foreign);
    }
    match value["v"].as_u64() {
        Some(version) if version > VERSION.into() => Err(Error::Newer(version)),
        Some(_) => serde_json::from_value(value).map_err(|_| Error::Foreign),
        None => Err(Error::Foreign),
    }
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::*;

    pub const SAMPLE: &[u8] = include_bytes!("../../../fixtures/formats/shim-log-1/sample.jsonl");

    #[test]
    fn a_log_cut_at_any_byte_keeps_its_whole_lines_and_counts_the_torn_one() {
        for length in 0..SAMPLE.len() {
            let whole_lines = SAMPLE[..=length].iter().filter(|byte| **byte == b'\n').count();
            let torn = length > 0 && SAMPLE[length] != b'\n' && SAMPLE[length - 1] != b'\n';
            match parse(&SAMPLE[..length]) {
                Ok(log) => assert_eq!((log.events.len() + 1, log.damaged_lines), (whole_lines, usize::from(torn))),
                Err(error) => assert!(whole_lines == 0 && matches!(error, Error::Unstarted), "{length}: {error}"),
            }
        }
    }

    #[test]
    fn logs_that_were_joined_come_apart_even_if_the_first_was_cut() {
        let whole = parse(SAMPLE).unwrap().events.len();
        for (cut, events, damaged) in [(0, whole, 0), (1, whole, 0), (5, whole - 1, 1)] {
            let logs = parse_joined(&mut [&SAMPLE[..SAMPLE.len() - cut], SAMPLE].concat().as_slice()).unwrap();
            let sizes: Vec<_> = logs.iter().map(|log| (log.events.len(), log.damaged_lines)).collect();
            assert_eq!(sizes, [(events, damaged), (whole, 0)]);
        }
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn no_line_of_a_damaged_log_counts_twice(bytes in crate::properties::damaged(SAMPLE.to_vec())) {
            if let Ok(log) = parse(bytes.as_slice()) {
                prop_assert!(log.events.len() + log.damaged_lines < bytes.split(|byte| *byte == b'\n').count());
            }
        }
    }
}
