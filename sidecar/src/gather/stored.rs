//! What gpuwhy stored earlier: recordings and shim logs, alone or in directories.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::errno::Errno;
use nix::fcntl::{Flock, FlockArg};

use super::trace;
use crate::formats::compression::Codec;
use crate::formats::shim_log::as_written;
use crate::formats::{archive, recording};
use crate::fs::disk;
use crate::snapshot::Snapshot;
use crate::sorting::Sort;
use crate::text;

const STANDARD_INPUT: &str = "-";

#[derive(Default)]
pub struct Stored {
    pub recordings: Vec<String>,
    pub logs: Vec<String>,
}

/// Sorts `paths`, and the files in those that are directories, by what they hold.
pub fn find(paths: &[String]) -> Result<Stored> {
    let mut stored = Stored::default();
    for path in paths {
        if text::to_path(path).is_dir() {
            let entries = std::fs::read_dir(text::to_path(path)).with_context(|| format!("cannot read {path}"))?;
            let mut files: Vec<_> = entries.filter_map(|entry| Some(text::from_os(entry.ok()?.path()))).collect();
            // Ranks come in the order of their numbers.
            files.order_with(|one, other| (one.len(), one).cmp(&(other.len(), other)));
            let before = stored.recordings.len() + stored.logs.len();
            stored.recordings.extend(files.iter().filter(|file| uncompressed_name(file).ends_with(".json")).cloned());
            stored.logs.extend(files.into_iter().filter(|file| as_written(file).is_some()));
            ensure!(stored.recordings.len() + stored.logs.len() > before, "{path} holds no recording and no shim log");
        } else if is_log(path) {
            stored.logs.push(path.clone());
        } else {
            stored.recordings.push(path.clone());
        }
    }
    Ok(stored)
}

fn is_log(path: &str) -> bool {
    let is_named_so = || as_written(path).is_some() && recording(path).is_err();
    rank_in_name(path).is_none() && (is_named_so() || trace::read_log(path).is_ok())
}

/// A recording that cannot be read still says by its name whose it is. A second one of rank 3 is `rank-3.2.json`.
pub fn rank_in_name(path: &str) -> Option<u32> {
    let numbers = text::base_name(uncompressed_name(path)).strip_prefix("rank-")?.strip_suffix(".json")?;
    numbers.split('.').next()?.parse().ok()
}

/// When a job is killed, its recordings are finished a moment after its launcher has ended. Their writers hold a lock.
/// So do those of a job that is still running, whose checkpoints are then read.
fn open_when_written(path: &str) -> Result<(File, u64)> {
    const FOR_A_NEWER_ONE: Duration = Duration::from_secs(5);
    const FOR_THE_FIRST: Duration = Duration::from_secs(30);
    const PAUSE: Duration = Duration::from_millis(20);
    // The limits are for all recordings together.
    static FIRST_WAIT: LazyLock<Instant> = LazyLock::new(Instant::now);
    let path = text::to_path(path);
    loop {
        let (file, size) = disk::open_regular(&path)?;
        let limit = if size == 0 { FOR_THE_FIRST } else { FOR_A_NEWER_ONE };
        match Flock::lock(file, FlockArg::LockSharedNonblock) {
            Ok(file) if file.metadata().is_ok_and(|metadata| metadata.nlink() > 0) => {
                return Ok((file.unlock().map_err(|(_, errno)| errno)?, size));
            }
            Err((_, Errno::EWOULDBLOCK)) if FIRST_WAIT.elapsed() < limit => std::thread::sleep(PAUSE),
            // The writer may have renamed another file into place just before it let go of this one.
            _ => return Ok(disk::open_regular(&path)?),
        }
    }
}

pub fn recording(path: &str) -> Result<Snapshot> {
    read_recording(path).with_context(|| format!("cannot read {path}"))
}

fn read_recording(path: &str) -> Result<Snapshot> {
    let too_large = format!("it is larger than {} MiB", recording::LARGEST >> 20);
    let mut bytes = Vec::new();
    let mut input: Box<dyn BufRead> = if path == STANDARD_INPUT {
        Box::new(std::io::stdin().lock())
    } else {
        let (file, size) = open_when_written(path)?;
        ensure!(size <= recording::LARGEST, too_large);
        bytes.try_reserve(size as usize)?;
        Box::new(BufReader::with_capacity(size.clamp(1, 1 << 20) as usize, file))
    };
    let contents = match Codec::of(input.fill_buf()?) {
        Some(codec) => codec.decoder(input),
        None => input,
    };
    contents.take(recording::LARGEST + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= recording::LARGEST, too_large);
    ensure!(!bytes.is_empty(), "it is empty");
    let parsed = recording::parse(&bytes);
    let is_archive = parsed.is_err() && (archive::is_stream(&bytes) || archive::is_zip(&bytes));
    ensure!(!is_archive, "it is an archive; unpack it first");
    let is_piped_log = path == STANDARD_INPUT && bytes.starts_with(br#"{"e":"start""#);
    ensure!(!is_piped_log, "it is a shim log; save it to a file, and name that");
    Ok(parsed?)
}

/// "a.json" of "a.json.gz".
fn uncompressed_name(path: &str) -> &str {
    [".gz", ".xz", ".zst", ".bz2"].iter().find_map(|suffix| path.strip_suffix(suffix)).unwrap_or(path)
}
