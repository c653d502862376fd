//! For `--trace`: the loads of a process that have not been shown yet.

use super::finding_id;
use super::marks::{Mark, Progress};
use crate::render::{self, Block};
use crate::report::notice::Notice;
use crate::report::trace::{self, Detail, Step};
use crate::snapshot::{Load, LoadId, ProcessId, Snapshot};

/// Also gives the marks that keep it from being said again.
pub fn news(log: &str, snapshot: &Snapshot, progress: &Progress, detail: Detail) -> Option<(Notice, Vec<Mark>)> {
    let process = snapshot.processes.first()?;
    // A cycle that was shown as it began may since have been left out as a repeat, and a new load has its place.
    let is_new = |load: &Load| progress.last_traced.is_some_and(|last| load.seq > last);
    let first = process.loads.iter().take(progress.traced).position(is_new).unwrap_or(progress.traced);
    let mut trace = trace::since(snapshot, ProcessId(0), LoadId(first), detail)?;
    // What happens between two loads ends one piece of the trace, and would begin the next.
    let id_of = |loads: usize, event: &str| finding_id::of_text(&format!("{loads} {event}"));
    let was_said = |step: &Step| matches!(step, Step::Event(event) if progress.said.contains_key(&id_of(first, event)));
    let old = trace.steps.iter().take_while(|step| was_said(step)).count();
    trace.steps.drain(..old);
    trace.steps.first()?;

    let last = process.loads.iter().map(|load| load.seq).max().unwrap_or_default();
    let mut marks = vec![Mark::Traced(process.loads.len()), Mark::LastTraced(last)];
    for step in trace.steps.iter().rev() {
        let Step::Event(event) = step else { break };
        marks.push(Mark::Gap(id_of(process.loads.len(), event)));
    }
    let Block::Folded { lines, .. } = render::trace(&[trace])? else { return None };
    Some((Notice::Trace { log: log.to_owned(), host: process.host.clone(), pid: process.pid, lines }, marks))
}

/// Whether the outcome of the latest request is still to come.
pub fn is_in_a_load(snapshot: &Snapshot) -> bool {
    snapshot.processes.first().and_then(|process| process.loads.last()).is_some_and(|load| load.ok.is_none())
}
