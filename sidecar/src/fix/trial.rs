//! Tries each finding's fixes on the models, and notes the results in the snapshot.
//!
//! The processes are played again twice, as they were and with the change, and both are judged. Comparing these two,
//! and not the change with the real run, keeps a gap in the model from passing for a cure.

use std::collections::HashSet;

use super::guesses::candidates;
use super::rerun::{rerun, with_symlink};
use crate::gather::{Machine, failures, trace};
use crate::rules::{self, Change, Code, Filter, Identity, Judged, Judgement, Layer, Severity};
use crate::snapshot::fix::Trial;
use crate::snapshot::{Command, LoadId, Process, ProcessId, Snapshot};

const MOST_FINDINGS: usize = 8;
const MOST_CANDIDATES: usize = 8;
/// A change may grow by one entry of its list at a time, as when the next library is off the path too.
const MOST_STEPS: usize = 16;
/// The workers of one program are alike, so a few processes stand for all.
const MOST_PROCESSES: usize = 3;

pub fn try_fixes(machine: &Machine, snapshot: &mut Snapshot, judgement: &Judgement) {
    // Under `--fix` the requests are not the program's own.
    if snapshot.corrections.is_some() || !matches!(snapshot.command, Command::Run | Command::Probe | Command::Doctor) {
        return;
    }
    let machine = machine.afresh();
    let mut trials = Vec::new();
    for judged in judgement.findings.iter().filter(|judged| is_modelled_alarm(judged)).take(MOST_FINDINGS) {
        let changes = candidates(snapshot, judged);
        if changes.is_empty() {
            continue;
        }
        let Some(bench) = Bench::new(&machine, snapshot, judged) else {
            log::debug!("{}: the models do not show it, so no fix is tried", judged.code);
            continue;
        };
        for change in changes.into_iter().take(MOST_CANDIDATES) {
            let cure = bench.cure_from(&change);
            log::debug!("{}: trying {change:?} gives the cure {cure:?}", judged.code);
            let cures = cure.is_some();
            trials.push(Trial { finding: judged.key(), change: cure.unwrap_or(change), cures });
            if cures {
                break;
            }
        }
    }
    snapshot.trials = trials;
}

/// The others rest on facts that the models cannot work out again.
fn is_modelled_alarm(judged: &Judged) -> bool {
    let codes = [Code::DeviceHidden, Code::DriverMismatch];
    judged.finding.severity > Severity::Note && (judged.layer() == Layer::Loader || codes.contains(&judged.code))
}

/// What the models make of the run.
struct Outcome {
    snapshot: Snapshot,
    alarms: Vec<(Identity, Judged)>,
    met: HashSet<(ProcessId, LoadId)>,
}

struct Bench<'a> {
    machine: &'a Machine,
    real: &'a Snapshot,
    judged: &'a Judged,
    /// The real snapshot, less what a trial works out again or cannot.
    blank: Snapshot,
    processes: Vec<ProcessId>,
    /// The requests that the finding is about, and that failed.
    failed: Vec<(ProcessId, LoadId)>,
    /// With no change: the requests that are met, and the alarms other than this one.
    met: HashSet<(ProcessId, LoadId)>,
    other_alarms: HashSet<Identity>,
}

impl<'a> Bench<'a> {
    /// `None` if the models do not show the finding.
    fn new(machine: &'a Machine, real: &'a Snapshot, judged: &'a Judged) -> Option<Self> {
        let mut bench = Self {
            machine,
            real,
            judged,
            blank: blank(real),
            processes: processes_for(real, judged),
            failed: failed_requests(real, judged),
            met: HashSet::new(),
            other_alarms: HashSet::new(),
        };
        let unchanged = bench.outcome(None)?;
        bench.met = unchanged.met;
        bench.other_alarms = unchanged.alarms.into_iter().map(|(identity, _)| identity).collect();
        let is_shown = bench.other_alarms.remove(&judged.identity(real));
        let fails_alike = !bench.failed.is_empty() && bench.failed.iter().all(|request| !bench.met.contains(request));
        (is_shown || fails_alike).then_some(bench)
    }

    /// `change`, with as many more entries as it takes.
    fn cure_from(&self, change: &Change) -> Option<Change> {
        let mut change = change.clone();
        for _ in 0..MOST_STEPS {
            let outcome = self.outcome(Some(&change))?;
            if !self.met.is_subset(&outcome.met) {
                return None;
            }
            let Some((_, left)) = outcome.alarms.iter().find(|(it, _)| !self.other_alarms.contains(it)) else {
                return self.failed.iter().all(|request| outcome.met.contains(request)).then_some(change);
            };
            log::debug!("{change:?} leaves {}: {}", left.code, left.finding.summary);
            change = candidates(&outcome.snapshot, left).iter().find_map(|next| change.extended_by(next))?;
        }
        None
    }

    fn outcome(&self, change: Option<&Change>) -> Option<Outcome> {
        let mut machine = self.machine.afresh();
        machine.local = match change {
            Some(Change::Symlink { link, target }) => with_symlink(&self.machine.local, link, target)?,
            _ => self.machine.local.clone(),
        };
        let mut snapshot = self.blank.clone();
        let mut met = HashSet::new();
        if self.real.command == Command::Doctor {
            if let Some(change) = change {
                change.apply_to(&mut machine.env);
            }
            snapshot = machine.doctor();
        }
        for &id in &self.processes {
            // A change to the source names a load of the finding's own process.
            let change = change.filter(|it| it.load().is_none() || Some(id) == self.judged.finding.process);
            let played = rerun(&machine.local, &self.real.processes[id], change)?;
            met.extend(played.met.into_iter().map(|load| (id, load)));
            trace::add(&mut snapshot, (played.process, played.setups));
        }
        failures::explain(&mut snapshot, &machine.local);
        let mut alarms = Vec::new();
        for mut judged in rules::judge(&snapshot, &Filter::default()).findings {
            let consequences = std::mem::take(&mut judged.consequences);
            let modelled = [judged].into_iter().chain(consequences).filter(is_modelled_alarm);
            alarms.extend(modelled.map(|judged| (judged.identity(&snapshot), judged)));
        }
        Some(Outcome { snapshot, alarms, met })
    }
}

fn blank(real: &Snapshot) -> Snapshot {
    let mut blank = real.clone();
    blank.command = Command::Run;
    blank.processes.clear();
    blank.setups.clear();
    blank.transcripts.clear();
    blank.probe = None;
    blank.device_code = None;
    blank
}

/// The finding's own process, and others that use a GPU.
fn processes_for(real: &Snapshot, judged: &Judged) -> Vec<ProcessId> {
    let mut chosen = Vec::from_iter(judged.finding.process);
    for (id, process) in real.numbered_programs().filter(|(_, process)| process.asks_for_gpu() && !process.forked) {
        let is_alike = |other: &Process| other.exe == process.exe && other.loads.len() == process.loads.len();
        let is_new = !chosen.iter().any(|other| is_alike(&real.processes[*other])) && !judged.also_in.contains(&id);
        if is_new && chosen.len() < MOST_PROCESSES {
            chosen.push(id);
        }
    }
    chosen
}

fn failed_requests(real: &Snapshot, judged: &Judged) -> Vec<(ProcessId, LoadId)> {
    let Some(id) = judged.finding.process else { return Vec::new() };
    let has_failed = |load: &LoadId| real.processes[id].load(*load).is_some_and(|load| load.failure.is_some());
    judged.finding.loads().map(|(load, _)| load).filter(has_failed).map(|load| (id, load)).collect()
}
