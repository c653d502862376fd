//! Many recordings as one report. Runs that are alike form a group, and the first of each speaks for it.

mod fingerprint;
mod merge;
mod names;

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use self::fingerprint::{Fingerprint, Part};
pub use self::names::ranks as name_ranks;
use super::{Report, Verdict};
use crate::rules::{Code, Judgement};
use crate::snapshot::{Origin, Snapshot};

/// Later groups keep their findings and lose their lists of loads, so that memory stays small when no two are alike.
const MOST_GROUPS_WITH_PROCESSES: usize = 64;
/// A larger number comes from a variable that means something else.
const MOST_RANKS: u32 = 1 << 22;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Cluster {
    /// The odd ones first, and the largest last.
    pub groups: Vec<Group>,
    /// Ranks that left no recording.
    pub missing: Vec<u32>,
    /// Ranks whose recordings are cut short or cannot be read.
    pub cut_off: Vec<u32>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Group {
    /// As in "ranks 0-510 on 64 hosts".
    pub name: String,
    pub ranks: Vec<u32>,
    /// The recordings that have no rank.
    pub recordings: Vec<String>,
    pub hosts: Vec<String>,
    pub verdict: Verdict,
    /// Why the verdict is `unknown`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The codes of its errors and warnings.
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub codes: Vec<Code>,
    /// The signal that killed the program.
    pub signal: Option<i32>,
    /// The program's exit status.
    pub status: Option<i32>,
    /// What it has that the largest group has not, and the reverse.
    pub differences: Vec<Difference>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Difference {
    /// A library, a debugger or a kernel module.
    pub what: &'static str,
    pub here: Vec<String>,
    pub elsewhere: Vec<String>,
}

/// One recording, judged.
pub struct Run {
    path: String,
    origin: Origin,
    fingerprint: Fingerprint,
    /// Only when no group is known for it.
    sample: Option<Box<Sample>>,
}

struct Sample {
    report: Report,
    parts: Vec<Part>,
    /// It was seen whole, did not fail, and loaded no runtime.
    needs_no_gpu: bool,
}

struct Alike {
    sample: Sample,
    fingerprint: Fingerprint,
    ranks: Vec<u32>,
    recordings: Vec<String>,
    hosts: BTreeSet<String>,
}

#[derive(Default)]
pub struct Census {
    positions: HashMap<Fingerprint, usize>,
    groups: Vec<Alike>,
    /// The numbers of ranks that the launchers gave.
    sizes: BTreeSet<u32>,
    cut_off: Vec<u32>,
    gaps: Vec<String>,
}

impl Census {
    /// The costly half of `add`, which many threads can do at once.
    pub fn examine(
        &self,
        path: &str,
        snapshot: &Snapshot,
        judgement: &Judgement,
        report: impl FnOnce() -> Report,
    ) -> Run {
        let parts = fingerprint::parts(snapshot);
        let fingerprint = Fingerprint::new(snapshot, judgement, &parts);
        let has_runtime = snapshot.programs().any(|process| process.runtimes().next().is_some());
        let needs_no_gpu = !has_runtime && !snapshot.program_failed() && snapshot.lost.is_empty();
        let is_new = !self.positions.contains_key(&fingerprint);
        let sample = is_new.then(|| Box::new(Sample { report: report(), parts, needs_no_gpu }));
        Run { path: path.to_owned(), origin: snapshot.origin.clone(), fingerprint, sample }
    }

    pub fn add(&mut self, Run { path, origin, fingerprint, sample }: Run) {
        let position = *self.positions.entry(fingerprint.clone()).or_insert(self.groups.len());
        if let Some(mut sample) = sample
            && position == self.groups.len()
        {
            if position >= MOST_GROUPS_WITH_PROCESSES {
                sample.report.processes = Vec::new();
                sample.report.trace = Vec::new();
            }
            let (ranks, recordings, hosts) = Default::default();
            self.groups.push(Alike { sample: *sample, fingerprint, ranks, recordings, hosts });
        }
        let group = &mut self.groups[position];
        match origin.rank.filter(|rank| rank.number < MOST_RANKS) {
            Some(rank) => {
                group.ranks.push(rank.number);
                self.sizes.extend(rank.of.filter(|size| *size <= MOST_RANKS));
            }
            None => group.recordings.push(path),
        }
        group.hosts.extend(Some(origin.host.clone()).filter(|host| !host.is_empty()));
    }

    pub fn add_unreadable(&mut self, rank: Option<u32>, why: String) {
        self.cut_off.extend(rank.filter(|rank| *rank < MOST_RANKS));
        self.gaps.push(why);
    }
}
