//! Looks for variables that do the work of `--fix`.
//!
//! Say that `--fix` opened `/opt/rocm/lib/libhsa-runtime64.so.1` in place of `libhsa-runtime64.so`. The guesses are to
//! put that directory on `LD_LIBRARY_PATH`, to preload that file, or both. For each guess, the program's own requests
//! are played through the loader model, in every process of the run. A guess is kept only if each request gets the file
//! that it got under `--fix`.

use std::collections::HashSet;

use super::rerun::rerun;
use crate::catalogue::Family;
use crate::formats::elf::Elf;
use crate::formats::shim_log::Exec;
use crate::fs::root::Root;
use crate::loader::{Files, preload_names};
use crate::snapshot::fix::Keep;
use crate::snapshot::{Basis, Env, Found, How, Load, Process, Snapshot, Via};
use crate::text::{base_name, dir_name, join};

/// A run under `--fix`.
pub struct FixedRun<'a> {
    pub root: &'a Root,
    pub snapshot: &'a Snapshot,
    pub launch: &'a Exec,
    pub shim: &'a str,
    /// The file that gpuwhy preloaded as a correction.
    pub preloaded: Option<&'a str>,
}

impl FixedRun<'_> {
    pub fn keep(&self) -> Option<Keep> {
        let files = self.corrected_files();
        if files.is_empty() || !self.snapshot.lost.is_empty() {
            return None;
        }
        let dirs = distinct(files.iter().map(|path| dir_name(path).to_owned()));
        for (library_path, preloads) in [(&dirs[..], &[][..]), (&[], &files), (&dirs, &files)] {
            let guess =
                Keep { library_path: library_path.into(), preloads: preloads.into(), argv: self.launch.argv.clone() };
            if can_be_listed(&guess) && self.holds_everywhere(&guess) {
                return Some(guess);
            }
        }
        None
    }

    fn corrected_files(&self) -> Vec<String> {
        let mut files = Vec::from_iter(self.preloaded.map(str::to_owned));
        for process in &self.snapshot.processes {
            let corrected = process.loads.iter().filter(|load| load.redirected.is_some() || self.is_by_shim(load));
            files.extend(corrected.filter_map(|load| Some(join(&process.cwd, &load.found.as_ref()?.path))));
        }
        distinct(files.into_iter())
    }

    fn is_by_shim(&self, load: &Load) -> bool {
        load.caller.as_deref() == Some(self.shim)
    }

    fn holds_everywhere(&self, guess: &Keep) -> bool {
        let mut plain = HashSet::new();
        for process in &self.snapshot.processes {
            let opens_nothing = !process.loads.iter().any(Load::is_at_run_time);
            if opens_nothing && !plain.insert((&process.exe, &process.env, &process.cwd)) {
                continue;
            }
            if !self.environments(process, guess).iter().all(|env| self.holds_in(process, env, guess) == Some(true)) {
                return false;
            }
        }
        true
    }

    /// What `process` may be started with. Where a launcher has changed `LD_LIBRARY_PATH`, the trace may not show
    /// whether it put the old value first, last or nowhere, and then the guess must hold for each.
    fn environments(&self, process: &Process, guess: &Keep) -> Vec<Env> {
        let value = |env: &Env, name: &str| env.get(name).cloned().unwrap_or_default();
        let preloads = value(&process.env, "LD_PRELOAD");
        let mut preloads = preload_names(&preloads);
        preloads.retain(|name| *name != self.shim && Some(*name) != self.preloaded);
        preloads.extend(guess.preloads.iter().map(String::as_str));

        let given = value(&self.launch.env, "LD_LIBRARY_PATH");
        let own = value(&process.env, "LD_LIBRARY_PATH");
        let added = guess.library_path.join(":");
        let paths = if own == given || added.is_empty() {
            vec![list(&added, &own)]
        } else if let Some(at) = format!(":{own}:").find(&format!(":{given}:"))
            && !given.is_empty()
        {
            vec![format!("{}{added}:{}", &own[..at], &own[at..])]
        } else {
            vec![list(&added, &own), list(&own, &added), own]
        };

        let mut environments = Vec::new();
        for path in paths {
            let mut env = process.env.clone();
            env.insert("LD_PRELOAD".to_owned(), preloads.join(":"));
            env.insert("LD_LIBRARY_PATH".to_owned(), path);
            environments.push(env);
        }
        environments
    }

    /// `None` where the model cannot tell.
    fn holds_in(&self, process: &Process, env: &Env, guess: &Keep) -> Option<bool> {
        if process.basis != Basis::Traced || process.loads.iter().any(|load| load.how == How::Dlmopen) {
            return None;
        }
        // What a forked child inherited is asked for by its path, and what the shim opened is not asked for at all.
        let mut plain = Process { env: env.clone(), forked: false, ..process.clone() };
        for load in plain.loads.iter_mut().filter(|load| self.is_by_shim(load)) {
            load.how = How::Needed;
        }
        let played = rerun(self.root, &plain, None)?.process;
        let alone = guess.preloads.iter().all(|path| self.stands_alone(&played, path));
        Some(
            played.basis == Basis::Traced
                && has_same_answers(&plain, &played)
                && self.has_same_files(process, &played)
                && alone,
        )
    }

    /// Whether every file of the run is there, and no other copy of a GPU library that the run had.
    fn has_same_files(&self, real: &Process, played: &Process) -> bool {
        let mapping_of = |found: &Found| played.mappings().find(|it| is_as_good(it.found, found));
        for load in &real.loads {
            let Some(found) = &load.found else { continue };
            if found.path == self.shim || found.via == Via::Interpreter {
                continue;
            }
            let Some(mapping) = mapping_of(found) else { return false };
            // Only a library that is there from the start outlives the program's `dlclose`.
            let was_kept_open = self.is_by_shim(load) && load.has_flag(libc::RTLD_NODELETE);
            if was_kept_open && played.ancestry(mapping.id).any(Load::is_at_run_time) {
                return false;
            }
        }
        played.mappings().all(|new| {
            let Some(family) = new.found.file.family() else { return true };
            let mut copies = real.mappings_of(family).peekable();
            copies.peek().is_none() || copies.any(|copy| copy.found.file.is_same(&new.found.file))
        })
    }

    /// A preloaded library takes the calls that are meant for any other with the same functions.
    fn stands_alone(&self, played: &Process, path: &str) -> bool {
        let Ok(preloaded) = self.root.library(path) else { return false };
        let functions = preloaded.file.family().map_or(&[][..], |family| family.exports().proof);
        let shares = |elf: &Elf| functions.iter().any(|name| elf.exports(name));
        played.mappings().map(|mapping| &mapping.found.file).all(|other| {
            let is_rival = other.gpu.is_some() && !other.is_same(&preloaded.file);
            !is_rival || self.root.with_elf_at(&other.real_path, shares) == Some(false)
        })
    }
}

/// Whether each `dlopen` gets the same file, or fails alike.
fn has_same_answers(real: &Process, played: &Process) -> bool {
    let [real, played] = [real, played].map(|process| process.loads.iter().filter(|load| load.how == How::Dlopen));
    real.zip(played).all(|(real, played)| match (&real.found, &played.found) {
        (Some(found), Some(predicted)) => is_as_good(predicted, found),
        (found, predicted) => found.is_none() && predicted.is_none(),
    })
}

/// The AMD debugger goes by the name in the link map.
fn is_as_good(predicted: &Found, found: &Found) -> bool {
    let is_name_watched = found.file.family() == Some(Family::Hsa);
    predicted.file.is_same(&found.file) && (!is_name_watched || base_name(&predicted.path) == base_name(&found.path))
}

/// The loaders split these lists, and expand `$`, with no way to escape either.
fn can_be_listed(guess: &Keep) -> bool {
    let splits = |path: &String, more: &[char]| path.contains([':', '$', '\n']) || path.contains(more);
    !guess.library_path.iter().any(|dir| splits(dir, &[';']))
        && !guess.preloads.iter().any(|it| splits(it, &[' ', '\t']))
}

fn list(first: &str, second: &str) -> String {
    let colon = if first.is_empty() || second.is_empty() { "" } else { ":" };
    format!("{first}{colon}{second}")
}

fn distinct(all: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = HashSet::new();
    all.filter(|text| seen.insert(text.clone())).collect()
}
