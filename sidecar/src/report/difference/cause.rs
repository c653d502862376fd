//! Why a load differs between two runs: a preload, the request, the search path, or else the file.

use super::loads::ComparedLoad;
use super::masked;
use crate::snapshot::{How, Via};

pub fn of(good: Option<&ComparedLoad>, bad: Option<&ComparedLoad>) -> String {
    if let Some(cause) = preload(good, bad) {
        return cause;
    }
    match (good, bad) {
        (Some(good), Some(bad)) => {
            request(good, bad).or_else(|| library_path(good, bad)).unwrap_or_else(|| search_or_file(good, bad))
        }
        (_, Some(only)) => format!("{} asks for \"{}\" only in the bad run", caller(only), only.load.requested),
        (only, None) => format!("{} asks for it only in the good run", only.map(caller).unwrap_or_default()),
    }
}

fn preload(good: Option<&ComparedLoad>, bad: Option<&ComparedLoad>) -> Option<String> {
    match (good.and_then(preload_behind), bad.and_then(preload_behind)) {
        (good, Some(name)) if good != Some(name) => Some(format!("LD_PRELOAD has {name} only in the bad run")),
        (Some(name), None) => Some(format!("LD_PRELOAD has {name} only in the good run")),
        _ => None,
    }
}

fn request(good: &ComparedLoad, bad: &ComparedLoad) -> Option<String> {
    if masked(&good.load.requested) == masked(&bad.load.requested) || !bad.load.is_at_run_time() {
        return None;
    }
    Some(format!(
        "the request: {} asks for \"{}\" and not \"{}\"",
        caller(bad),
        bad.load.requested,
        good.load.requested
    ))
}

fn library_path(good: &ComparedLoad, bad: &ComparedLoad) -> Option<String> {
    for (run, other, name) in [(bad, good, "bad"), (good, bad, "good")] {
        if let Some(entry) = winning_entry(run)
            && !library_path_of(other).split([':', ';']).any(|own| own == entry)
        {
            return Some(format!("LD_LIBRARY_PATH has {entry} only in the {name} run"));
        }
    }
    let could_matter = winning_entry(good).is_some() || winning_entry(bad).is_some() || bad.load.found.is_none();
    let differs = library_path_of(good) != library_path_of(bad);
    (differs && could_matter).then(|| "LD_LIBRARY_PATH has other entries, or another order".to_owned())
}

fn search_or_file(good: &ComparedLoad, bad: &ComparedLoad) -> String {
    if let (Some(one), Some(other)) = (via(good), via(bad))
        && one != other
    {
        return format!("the search: {other} wins in the bad run");
    }
    let path = good.load.found.as_ref().map_or(&good.load.requested, |found| &found.path);
    format!("the file: {path} is changed or gone")
}

/// The preload that brought the library, directly or not.
fn preload_behind<'a>(entry: &ComparedLoad<'a>) -> Option<&'a str> {
    let preload = entry.process.ancestry(entry.id).find(|load| load.how == How::Preload)?;
    Some(&preload.requested)
}

fn caller<'a>(entry: &ComparedLoad<'a>) -> &'a str {
    entry.load.caller.as_ref().unwrap_or(&entry.process.exe)
}

/// How the file was found; for a failed load, the file that is to blame.
fn via<'a>(entry: &ComparedLoad<'a>) -> Option<&'a Via> {
    match &entry.load.found {
        Some(found) => Some(&found.via),
        None => Some(&entry.load.failure.as_ref()?.cause.provider()?.found.via),
    }
}

fn winning_entry<'a>(entry: &ComparedLoad<'a>) -> Option<&'a str> {
    match via(entry)? {
        Via::LibraryPath { entry } => Some(entry),
        _ => None,
    }
}

fn library_path_of<'a>(entry: &ComparedLoad<'a>) -> &'a str {
    entry.process.env.get("LD_LIBRARY_PATH").map_or("", String::as_str)
}
