//! What gpuwhy stored earlier: recordings and shim logs, alone or in folders.

use std::io::Read;

use anyhow::{Context, Result, ensure};

use super::trace;
use crate::formats::recording;
use crate::formats::shim_log::is_log_name;
use crate::fs::disk;
use crate::snapshot::Snapshot;
use crate::text;

const STANDARD_INPUT: &str = "-";

#[derive(Default)]
pub struct Stored {
    pub recordings: Vec<String>,
    pub logs: Vec<String>,
}

/// Sorts `paths`, and the files in those that are folders, by what they hold.
pub fn find(paths: &[String]) -> Result<Stored> {
    let mut stored = Stored::default();
    for path in paths {
        if text::to_path(path).is_dir() {
            let entries = std::fs::read_dir(text::to_path(path)).with_context(|| format!("cannot read {path}"))?;
            let mut files: Vec<_> = entries.filter_map(|entry| Some(text::from_os(entry.ok()?.path()))).collect();
            // Ranks come in the order of their numbers.
            files.sort_by(|one, other| (one.len(), one).cmp(&(other.len(), other)));
            let before = stored.recordings.len() + stored.logs.len();
            stored.recordings.extend(files.iter().filter(|file| file.ends_with(".json")).cloned());
            stored.logs.extend(files.into_iter().filter(|file| is_log_name(file)));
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
    let is_named_so = || is_log_name(path) && recording(path).is_err();
    rank_in_name(path).is_none() && (is_named_so() || trace::read_log(path).is_ok())
}

pub fn name_for_rank(rank: u32) -> String {
    format!("rank-{rank}.json")
}

/// A recording that cannot be read still says by its name whose it is.
pub fn rank_in_name(path: &str) -> Option<u32> {
    text::base_name(path).strip_prefix("rank-")?.strip_suffix(".json")?.parse().ok()
}

pub fn recording(path: &str) -> Result<Snapshot> {
    let read = || -> Result<Snapshot> {
        let mut bytes = Vec::new();
        match path {
            STANDARD_INPUT => std::io::stdin().take(recording::LARGEST).read_to_end(&mut bytes)?,
            _ => {
                let (mut file, size) = disk::open_regular(&text::to_path(path))?;
                ensure!(size <= recording::LARGEST, "it is larger than {} MiB", recording::LARGEST >> 20);
                file.read_to_end(&mut bytes)?
            }
        };
        ensure!(!bytes.is_empty(), "it is empty");
        Ok(recording::parse(&bytes)?)
    };
    read().with_context(|| format!("cannot read {path}"))
}
