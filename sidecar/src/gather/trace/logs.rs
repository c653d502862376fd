//! Reads shim logs from files, as the shim wrote them or as users joined and compressed them.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::formats::compression::Codec;
use crate::formats::shim_log::{self, CUT_SUFFIX, Event, Log};
use crate::fs::disk;
use crate::fs::root::Root;
use crate::gather::system::own_process;
use crate::loader::Files;
use crate::parallel;
use crate::sorting::Sort;
use crate::text::{self, join};

fn open(path: &str) -> Result<Box<dyn BufRead>, shim_log::Error> {
    let mut file = BufReader::new(disk::open_regular(&text::to_path(path))?.0);
    Ok(match Codec::of(file.fill_buf()?) {
        Some(codec) => Box::new(BufReader::new(codec.decoder(file))),
        None => Box::new(file),
    })
}

/// Whether the shim has said, by a file beside the log, that it could not write all of it.
pub fn is_marked_cut(path: &str) -> bool {
    shim_log::as_written(path).is_some_and(|log| text::to_path(&format!("{log}{CUT_SUFFIX}")).exists())
}

/// Reads a file that holds one log.
pub fn read_log(path: &str) -> Result<Log, shim_log::Error> {
    let mut log = shim_log::parse(open(path)?)?;
    log.events.extend(is_marked_cut(path).then_some(Event::Cut));
    Ok(log)
}

/// The paths of the logs in a directory, and of the marks beside them.
pub fn log_paths(dir: &str) -> Vec<String> {
    let dir = join(&own_process::cwd(), dir);
    let names = Root::this_machine().names_in(&dir).into_iter().filter(|name| shim_log::as_written(name).is_some());
    names.map(|name| join(&dir, &name)).collect()
}

/// The logs that can be read, oldest first, and a sentence on each that cannot.
pub fn read_logs(paths: &[String]) -> (Vec<Log>, Vec<String>) {
    read_each(paths, usize::MAX, &read_file)
}

/// The logs in one file: its own, or several that were joined.
pub fn read_file(path: &str) -> Result<Vec<Log>, shim_log::Error> {
    let mut logs = shim_log::parse_joined(&mut open(path)?)?;
    if let [log] = logs.as_mut_slice() {
        log.events.extend(is_marked_cut(path).then_some(Event::Cut));
    }
    Ok(logs)
}

type ReadLogs<'a> = &'a (dyn Fn(&str) -> Result<Vec<Log>, shim_log::Error> + Sync);

/// As [`read_logs`], but each path is read by `read`, and those after the first `most_events` are left out.
pub fn read_each(paths: &[String], most_events: usize, read: ReadLogs) -> (Vec<Log>, Vec<String>) {
    let is_mark = |path: &&String| path.ends_with(CUT_SUFFIX) && shim_log::as_written(path).is_some();
    let (marks, paths): (Vec<_>, Vec<_>) = paths.iter().partition(is_mark);
    let events = AtomicUsize::new(0);
    let results = parallel::map_if_many(paths.len(), &paths, |path| {
        if events.load(Relaxed) > most_events {
            return None;
        }
        let logs = read(path);
        events.fetch_add(logs.iter().flatten().map(|log| log.events.len()).sum(), Relaxed);
        Some(logs)
    });

    let (mut logs, mut lost, mut left_out) = (Vec::new(), Vec::new(), 0);
    for (path, result) in paths.iter().zip(results) {
        match result {
            Some(Ok(read)) => logs.extend(read),
            Some(Err(error)) => lost.push(format!("{path} was left out: {error}")),
            None => left_out += 1,
        }
    }
    let tried: HashSet<_> = paths.iter().filter_map(|path| shim_log::as_written(path)).collect();
    for path in marks.iter().filter_map(|mark| shim_log::as_written(mark)).filter(|log| !tried.contains(log)) {
        lost.push(format!("{path} is missing: its process could not write it"));
    }
    if left_out > 0 {
        let processes = text::count(left_out, "later process");
        lost.push(format!("{processes} not judged: the limit is {most_events} events; gpuwhy watch has none"));
    }
    logs.order_by(|log| log.start.time);
    (logs, lost)
}
