//! The shim's log; `docs/shim-log.md` describes each event.

use std::io::{BufRead, Read};

use serde::Deserialize;

use crate::snapshot::Env;

const VERSION: u32 = 1;
const LONGEST_LINE: u64 = 8 << 20;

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
}

impl Exec {
    /// Whether it starts a child, and does not replace the process.
    pub fn is_spawn(&self) -> bool {
        self.how.contains("spawn")
    }

    pub fn replaces(&self, pid: u32) -> bool {
        self.pid == pid && !self.is_spawn()
    }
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
    Exit,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Log {
    pub start: Start,
    pub events: Vec<Event>,
    /// Lines that were cut short or could not be read.
    pub damaged_lines: usize,
}

pub fn is_log_name(name: &str) -> bool {
    name.ends_with(".jsonl")
}

pub fn parse(mut input: impl BufRead) -> Result<Log, Error> {
    let mut line = Vec::new();
    let mut next_line = |line: &mut Vec<u8>| {
        line.clear();
        input.by_ref().take(LONGEST_LINE).read_until(b'\n', line).map(|length| length > 0)
    };
    next_line(&mut line)?;
    let mut log = Log { start: parse_start(&line)?, events: Vec::new(), damaged_lines: 0 };
    while next_line(&mut line)? {
        match serde_json::from_slice(&line) {
            Ok(event) => log.events.push(event),
            Err(_) => log.damaged_lines += usize::from(!line.trim_ascii().is_empty()),
        }
    }
    Ok(log)
}

fn parse_start(line: &[u8]) -> Result<Start, Error> {
    let line = line.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(line);
    let value: serde_json::Value =
        serde_json::from_slice(line).map_err(|error| if error.is_eof() { Error::Unstarted } else { Error::Foreign })?;
    match value["v"].as_u64().filter(|_| value["e"] == "start") {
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
