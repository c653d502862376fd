//! Where the shim writes during one run that gpuwhy started: a shared mapping, and files for what that does not take.
//!
//! ```text
//! gpuwhy-XXXXXX/      under root, anyone may pass through it, and nobody may list it
//!   SECRET/           under root, for the logs of programs that are started as another user
//!     .gpuwhy-run/    GPUWHY_DIR, which is private: the link to the mapping, sockets, logs
//! ```

mod mapping;

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, DirBuilder, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use tempfile::TempDir;

use self::mapping::Mapping;
use self::mapping::layout::DIRECTORY_SUFFIX;
pub use self::mapping::layout::{CUDA_LOG_SUFFIX, HIP_LOG_SUFFIX};
use crate::formats::shim_log::{self, Log};
use crate::fs::disk;
use crate::gather::trace;
use crate::gather::trace::logs::{read_each, read_file};
use crate::launch::directories;
use crate::sorting::Sort;
use crate::text;

/// In all logs together. It bounds the memory for a server that starts a process for each request.
const MOST_EVENTS: usize = 1_000_000;

pub struct Logs {
    scratch: TempDir,
    for_other_users: PathBuf,
    /// Without one, every log is a file.
    mapping: Option<Mutex<Mapping>>,
}

impl Logs {
    pub fn new() -> Result<Self> {
        let scratch = directories::scratch()?;
        let for_other_users = scratch.path().join(format!("{:016x}", RandomState::new().hash_one(())));
        let dir = for_other_users.join(DIRECTORY_SUFFIX);
        DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        if nix::unistd::geteuid().is_root() {
            fs::set_permissions(&for_other_users, Permissions::from_mode(0o1733))?;
            fs::set_permissions(scratch.path(), Permissions::from_mode(0o711))?;
        }
        let mapping = Mapping::create(&dir).inspect_err(|error| log::debug!("no shared mapping: {error}"));
        Ok(Self { scratch, for_other_users, mapping: mapping.ok().map(Mutex::new) })
    }

    /// A private directory that lasts as long as the logs do.
    pub fn dir(&self) -> String {
        text::from_os(self.for_other_users.join(DIRECTORY_SUFFIX))
    }

    /// Where there may be logs.
    pub fn directories(&self) -> [String; 2] {
        [self.dir(), text::from_os(&self.for_other_users)]
    }

    /// For a process that will not run destructors.
    pub fn remove(&self) {
        let _ = fs::remove_dir_all(self.scratch.path());
    }

    /// Grows with each event.
    pub fn size(&self) -> u64 {
        let files = self.directories().into_iter().flat_map(|dir| trace::log_paths(&dir));
        let in_files: u64 = files.flat_map(|path| fs::metadata(text::to_path(&path))).map(|file| file.len()).sum();
        in_files + self.mapping().map_or(0, |mapping| mapping.size())
    }

    /// The variables that send the shim's events here.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        vec![("GPUWHY_DIR", self.dir())]
    }

    fn mapping(&self) -> Option<MutexGuard<'_, Mapping>> {
        Some(self.mapping.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The JSON Lines of the log called `name`, from byte `offset` to as far as they are written.
    pub fn bytes_from(&self, name: &str, offset: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open(name, offset)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn open(&self, name: &str, offset: u64) -> io::Result<Box<dyn Read>> {
        // The file goes on where the mapping ends, so it is opened first: by then the mapping's part is whole.
        let opened = disk::open_regular(&text::to_path(&text::join(&self.dir(), text::base_name(name))));
        let mut mapping = self.mapping();
        let mapped = mapping.as_mut().and_then(|mapping| mapping.logs().get(name)).map_or(&[][..], Vec::as_slice);
        let start = io::Cursor::new(mapped.get(offset as usize..).unwrap_or_default().to_vec());
        match opened {
            Ok((mut file, size)) => {
                let position = file.seek(SeekFrom::Start(offset.saturating_sub(mapped.len() as u64)))?;
                Ok(Box::new(start.chain(file.take(size.saturating_sub(position)))))
            }
            Err(error) if mapped.is_empty() => Err(error),
            Err(_) => Ok(Box::new(start)),
        }
    }

    /// Every log, oldest first, and a sentence on each part of the trace that is lost.
    pub fn read_all(&self) -> (Vec<Log>, Vec<String>) {
        let (mut logs, mut lost) = self.read_own();
        for (owner, paths) in self.paths_of_other_users() {
            let (theirs, unread) = trace::read_logs(&paths);
            // What a log says of its user is that user's own word.
            logs.extend(
                theirs.into_iter().map(|log| Log { start: shim_log::Start { uid: Some(owner), ..log.start }, ..log }),
            );
            lost.extend(unread);
        }
        logs.order_by(|log| log.start.time);
        lost.extend(self.mapping().and_then(|mut mapping| why_incomplete(&mut mapping)));
        (logs, lost)
    }

    fn read_own(&self) -> (Vec<Log>, Vec<String>) {
        let dir = self.dir();
        // A file goes on where the mapping ends, so the files are listed first: by then their mapped parts are whole.
        let files: HashSet<_> = trace::log_paths(&dir).into_iter().collect();
        let mut mapping = self.mapping();
        let mapped = mapping.as_mut().map(|mapping| mapping.logs());
        let mut paths = files.clone();
        paths.extend(mapped.iter().flat_map(|logs| logs.keys()).map(|name| text::join(&dir, name)));
        let mut paths = Vec::from_iter(paths);
        // After the pid, a name holds the time.
        paths.sort_by_cached_key(|path| text::base_name(path).split_once('-').unwrap_or_default().1.to_owned());

        read_each(&paths, MOST_EVENTS, &|path| {
            let Some(start) = mapped.and_then(|logs| logs.get(text::base_name(path))) else { return read_file(path) };
            let mut start = start.as_slice();
            if files.contains(path)
                && let Ok((rest, _)) = disk::open_regular(&text::to_path(path))
            {
                return shim_log::parse_joined(&mut start.chain(BufReader::new(rest)));
            }
            shim_log::parse_joined(&mut start)
        })
    }

    fn paths_of_other_users(&self) -> BTreeMap<u32, Vec<String>> {
        let mut paths: BTreeMap<u32, Vec<String>> = BTreeMap::new();
        for path in trace::log_paths(&text::from_os(&self.for_other_users)) {
            if let Ok(metadata) = fs::symlink_metadata(text::to_path(&path))
                && metadata.is_file()
            {
                paths.entry(metadata.uid()).or_default().push(path);
            }
        }
        paths
    }
}

fn why_incomplete(mapping: &mut Mapping) -> Option<String> {
    if mapping.is_damaged() {
        return Some("events were lost: a traced process overwrote the memory that held them".to_owned());
    }
    let sentence = "events were lost: the memory for them was full, and no file could be written instead";
    (mapping.cut_logs() > 0).then(|| sentence.to_owned())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use proptest::prelude::*;

    use super::mapping::RecordReader;
    use super::mapping::layout::{COMPLETE, FIRST_RECORD_AT};

    fn after_header(records: impl IntoIterator<Item = u64>) -> Vec<AtomicU64> {
        [0; FIRST_RECORD_AT].into_iter().chain(records).map(AtomicU64::new).collect()
    }

    #[test]
    fn a_record_that_is_not_complete_hides_no_other_and_is_read_once_it_is() {
        let text = |bytes: &[u8; 8]| u64::from_ne_bytes(*bytes);
        let words = after_header([7 << 32 | 3, 1, text(b"one....."), COMPLETE | 8 << 32 | 3, 2, text(b"two....."), 0]);
        let mut reader = RecordReader::new();
        reader.catch_up(&words);
        assert_eq!(reader.logs, [("8-2.jsonl".to_owned(), b"two".to_vec())].into());
        words[FIRST_RECORD_AT].fetch_or(COMPLETE, Relaxed);
        reader.catch_up(&words);
        assert_eq!(reader.logs["7-1.jsonl"], b"one");
        assert_eq!(reader.logs["8-2.jsonl"], b"two");
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn no_word_is_read_twice(records in prop::collection::vec(prop_oneof![any::<u64>(), COMPLETE..COMPLETE + 40], 0..60)) {
            let words = after_header(records);
            let mut reader = RecordReader::new();
            reader.catch_up(&words);
            reader.catch_up(&words);
            prop_assert!(reader.logs.values().map(Vec::len).sum::<usize>() <= 8 * words.len());
        }
    }
}
