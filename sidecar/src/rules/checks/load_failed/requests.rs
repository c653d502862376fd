//! GPU libraries that were asked for and never arrived.
//!
//! Programs probe: they try several spellings of one library, every vendor's runtime, and plug-ins that may not be
//! installed. So all the attempts at one library count as one, a later success cancels them, and what is left is
//! graded by who asked for it ([`Need`]).

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::words;
use crate::catalogue::families::stem;
use crate::catalogue::libraries::{Library, Need, classify, need};
use crate::catalogue::messages::line::Tone;
use crate::catalogue::tracers::{DEBUGGER_HOOK, HOOKS};
use crate::catalogue::{Family, Vendor};
use crate::rules::common::process::may_have_got_gpu;
use crate::rules::{Finding, Severity};
use crate::snapshot::start::GpuUse;
use crate::snapshot::{Cause, Failure, Load, LoadId, Process, Snapshot, Source, Transcript};
use crate::sorting::Sort;

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub id: LoadId,
    pub load: &'a Load,
    pub failure: &'a Failure,
    pub vendor: Vendor,
    /// The library of the catalogue that asked, if it was one.
    pub caller: Option<&'static Library>,
}

impl<'a> Attempt<'a> {
    /// The stem of what it was for. A file may be asked for under any name, and then its own is in the chain.
    pub fn wanted(&self) -> &'a str {
        stem(self.failure.chain.first().map_or(self.load.name(), String::as_str))
    }

    /// The runtime that it failed for want of, or that it was for.
    fn runtime(&self) -> Option<Family> {
        self.load.family().filter(|family| family.is_runtime())
    }

    /// Whether a GPU library or plug-in is not there at all, as against there and unusable or out of reach.
    fn is_not_installed(&self) -> bool {
        let said_so = self.failure.cause == Cause::Unexplained
            && self.load.error.as_ref().is_some_and(|message| message.contains("No such file"));
        let is_of_gpu = match self.runtime() {
            Some(runtime) => classify(&self.failure.name).family() == Some(runtime),
            None => self.failure.chain.is_empty() || classify(&self.failure.name).vendor().is_some(),
        };
        is_of_gpu && (self.failure.cause.is_not_installed() || said_so)
    }

    pub fn missing_library(&self) -> Option<&'static Library> {
        classify(&self.failure.name).library()
    }
}

/// What the whole run shows, against which one process's failures are weighed.
pub struct Run<'a> {
    snapshot: &'a Snapshot,
    runtimes: BTreeSet<Family>,
    may_have_gpu: bool,
    /// What the program printed.
    outputs: Vec<&'a Transcript>,
}

impl<'a> Run<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let runtimes = snapshot.programs().flat_map(Process::runtimes).collect();
        let outputs = snapshot.transcripts.iter().filter(|transcript| transcript.source == Source::Output).collect();
        Self { snapshot, runtimes, outputs, may_have_gpu: may_have_got_gpu(snapshot) }
    }

    pub fn unmet_requests(&self, process: &Process) -> Vec<Finding> {
        let unmet = unmet(process);
        let sought_runtime =
            |vendor| unmet.values().flatten().any(|attempt| attempt.runtime().is_some() && attempt.vendor == vendor);
        let probes_every_vendor = Vendor::ALL.into_iter().all(sought_runtime);

        let mut faults = Vec::new();
        for attempts in unmet.values() {
            let says_least = |it: &&Attempt| (it.is_not_installed(), it.failure.cause == Cause::Unexplained);
            let Some(telling) = attempts.iter().min_by_key(says_least) else { continue };
            if probes_every_vendor && telling.is_not_installed() && !process.has_failed() {
                continue;
            }
            if let Some(severity) = self.severity(process, telling) {
                faults.push(words::Fault { severity, attempt: *telling, spellings: attempts.len() });
            }
        }
        faults.order_by(|fault| (Reverse(fault.severity), fault.attempt.id));
        words::findings(self.snapshot, process, faults)
    }

    /// The functions that were looked up in a GPU library, were not there, and were missed.
    pub fn missing_functions(&self, process: &Process) -> Vec<Finding> {
        let mut findings = Vec::new();
        for mapping in process.mappings() {
            let symbols = &mapping.load.missing_symbols;
            let Some(last) = symbols.last() else { continue };
            let has_no_gpu = process.gpu_use() != GpuUse::Held;
            let runtime_needs_it = caller_of(process, mapping.load).is_some_and(|caller| {
                caller.family() == Some(caller.vendor.runtime()) && need(caller, mapping.load.name()) == Need::Needed
            });
            let has_called_null = process.ending.signal() == Some(libc::SIGSEGV);
            // Bindings look up every function that any release has, so most of these mean nothing.
            let symbol = match symbols.iter().rfind(|symbol| self.program_complained_of(symbol)) {
                Some(symbol) => symbol,
                None if has_no_gpu && (has_called_null || runtime_needs_it) => last,
                None => continue,
            };
            let severity = if process.has_failed() { Severity::Error } else { Severity::Warning };
            findings.push(words::missing_function(self.snapshot, severity, &mapping, symbol));
        }
        findings
    }

    fn severity(&self, process: &Process, attempt: &Attempt) -> Option<Severity> {
        let need = attempt.caller.map(|caller| need(caller, attempt.load.name()));
        if need == Some(Need::Optional) {
            return None;
        }
        if let Some(runtime) = attempt.runtime() {
            return self.severity_for_runtime(process, attempt, runtime);
        }
        let is_needed_by_a_runtime = attempt.caller.and_then(Library::family).is_some_and(Family::is_runtime);
        match need {
            Some(Need::Needed) if is_needed_by_a_runtime || process.has_failed() => Some(Severity::Error),
            Some(Need::Needed) => Some(Severity::Warning),
            Some(_) => self.severity_for_vendors_request(process, attempt),
            None => self.severity_for_programs_request(process, attempt),
        }
    }

    fn uses_other_vendor(&self, vendor: Vendor) -> bool {
        self.runtimes.iter().any(|runtime| runtime.vendor() != vendor)
    }

    fn machine_has(&self, vendor: Vendor) -> bool {
        self.snapshot.host.as_ref().is_some_and(|host| host.has_hardware(vendor))
    }

    /// Whether the program printed a failed load that names `word`, and not just in passing.
    fn program_complained_of(&self, word: &str) -> bool {
        let mut sightings = self.outputs.iter().flat_map(|output| &output.sightings);
        sightings.any(|it| it.tone.is_some_and(|tone| tone != Tone::Aside) && it.text.contains(word))
    }

    fn severity_for_runtime(&self, process: &Process, attempt: &Attempt, runtime: Family) -> Option<Severity> {
        let vendor = runtime.vendor();
        // HIP and cudart are layers, which a program that has the runtime below them can do without.
        let has_the_one_below = runtime != vendor.runtime() && self.runtimes.contains(&vendor.runtime());
        if !attempt.is_not_installed() {
            let does_without = (self.uses_other_vendor(vendor) || has_the_one_below) && !process.has_failed();
            return Some(if does_without { Severity::Warning } else { Severity::Error });
        }
        if self.uses_other_vendor(vendor) {
            None
        } else if has_the_one_below {
            let is_only_a_probe = attempt.wanted() == runtime.library().stem && !process.has_failed();
            (!is_only_a_probe || self.program_complained_of(attempt.wanted())).then_some(Severity::Warning)
        } else {
            Some(Severity::Error)
        }
    }

    /// A vendor's library asked for something that the catalogue says nothing of. They probe all the time, so a
    /// failure of the program's counts only where nothing else explains it.
    fn severity_for_vendors_request(&self, process: &Process, attempt: &Attempt) -> Option<Severity> {
        let has_failed_on_it = process.has_failed() && was_the_end(process, attempt);
        if self.program_complained_of(attempt.wanted()) {
            return Some(if has_failed_on_it { Severity::Error } else { Severity::Warning });
        }
        let has_got_no_gpu = process.gpu_use_of(attempt.vendor) == GpuUse::Failed;
        let has_printed_nothing = self.outputs.iter().map(|output| output.lines).max() == Some(0);
        let has_no_other_reason = !self.may_have_gpu || has_printed_nothing;
        (has_got_no_gpu || (has_failed_on_it && has_no_other_reason)).then_some(Severity::Warning)
    }

    fn severity_for_programs_request(&self, process: &Process, attempt: &Attempt) -> Option<Severity> {
        let uses_vendor = self.runtimes.iter().any(|runtime| runtime.vendor() == attempt.vendor);
        let is_foreign = !uses_vendor && !self.machine_has(attempt.vendor);
        let is_absent = attempt.is_not_installed();
        if is_absent && is_foreign && self.uses_other_vendor(attempt.vendor) {
            return None;
        }
        let has_failed_on_it = process.has_failed() && was_the_end(process, attempt);
        let is_for_other_gpus = is_foreign && Vendor::ALL.into_iter().any(|vendor| self.machine_has(vendor));
        if is_absent && is_for_other_gpus {
            return has_failed_on_it.then_some(Severity::Warning);
        }
        let has_complained = self.program_complained_of(stem(&attempt.failure.name));
        let has_mattered = has_complained || !self.may_have_gpu;
        let is_needed = self.is_needed_by_programs(process, attempt);
        if is_absent && !is_needed {
            // Programs look for this in case it is there.
            let has_lost_its_back_end = attempt.missing_library().is_none() && has_complained && !self.may_have_gpu;
            return ((has_failed_on_it && has_mattered) || has_lost_its_back_end).then_some(Severity::Warning);
        }
        Some(if has_failed_on_it {
            Severity::Error
        } else if is_needed || has_mattered {
            Severity::Warning
        } else {
            Severity::Note
        })
    }

    fn is_needed_by_programs(&self, process: &Process, attempt: &Attempt) -> bool {
        let Some(library) = attempt.missing_library() else { return false };
        let caller = attempt.load.caller_load.and_then(|id| process.load(id));
        // hwloc and UCX try every plug-in that they have, on any machine.
        let is_plug_in_without_gpu =
            !attempt.failure.chain.is_empty() && library.comes_with_driver() && !self.machine_has(attempt.vendor);
        !library.is_optional && !caller.is_some_and(Load::is_of_a_profiler) && !is_plug_in_without_gpu
    }
}

/// The library of the catalogue that made `load`, if it was one.
fn caller_of(process: &Process, load: &Load) -> Option<&'static Library> {
    process.load(load.caller_load?)?.found.as_ref()?.file.library()
}

/// The failed attempts at each library that the process never got, by its stem.
fn unmet(process: &Process) -> BTreeMap<&str, Vec<Attempt<'_>>> {
    if process.loads.iter().all(|load| load.failure.is_none()) {
        return BTreeMap::new();
    }
    let mut arrived = HashSet::new();
    for load in process.loads.iter().filter(|load| load.ok == Some(true)) {
        arrived.insert(stem(load.name()));
        let Some(found) = &load.found else { continue };
        arrived.extend(found.file.family().map(|family| family.library().stem));
        arrived.extend(found.file.soname.as_deref().map(stem));
    }
    let mut unmet: BTreeMap<&str, Vec<Attempt>> = BTreeMap::new();
    for (id, load) in process.numbered_loads() {
        let Some(failure) = load.failure.as_deref() else { continue };
        let caller = caller_of(process, load);
        let Some(vendor) = load.vendor().or(caller.map(|caller| caller.vendor)) else { continue };
        let attempt = Attempt { id, load, failure, vendor, caller };
        // A missing back end is the debugger's fault to have, and a missing tool has a rule of its own.
        let has_another_rule = load.family() == Some(Family::CudaBackend) || is_injected(process, id, load);
        if !arrived.contains(attempt.wanted()) && !has_another_rule {
            // Many plug-ins that fail for want of one runtime are one fault.
            let stem = attempt.runtime().map_or(attempt.wanted(), |runtime| runtime.library().stem);
            unmet.entry(stem).or_default().push(attempt);
        }
    }
    unmet
}

/// Whether a runtime asked for it because a variable such as `HSA_TOOLS_LIB` names it.
fn is_injected(process: &Process, id: LoadId, load: &Load) -> bool {
    let mut hooks = HOOKS.iter().chain([&DEBUGGER_HOOK]);
    caller_of(process, load).is_some() && hooks.any(|hook| hook.names(process.env_at(id)).contains(&load.requested))
}

/// Whether the process got no further GPU library after the attempt.
fn was_the_end(process: &Process, attempt: &Attempt) -> bool {
    !process.mappings().any(|mapping| mapping.id > attempt.id && mapping.found.file.library().is_some())
}
