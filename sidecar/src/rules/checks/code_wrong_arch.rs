mod package;

use std::collections::BTreeMap;

use crate::catalogue::masks::overrides;
use crate::catalogue::{Vendor, targets};
use crate::rules::common::device_code::{RunShows, severity_of_unusable, unread};
use crate::rules::common::layers::{Fit, Part, Stack, Tier};
use crate::rules::{Change, Code, Finding, Layer, Outcome, Rule, Severity, Subject};
use crate::snapshot::device_code::{Carrier, Targets};
use crate::snapshot::gpus::Device;
use crate::snapshot::{Setup, Snapshot};
use crate::sorting::Sort;
use crate::text::count;

pub const RULE: Rule = Rule {
    layer: Layer::Code,
    page: include_str!("code_wrong_arch.md"),
    checks: &[check, package::check],
    causes: &[Code::GpuUnsupported],
};

/// A finding names this many files, and counts the others.
const MOST_FILES: usize = 4;

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let shows = RunShows::of(snapshot, Code::CodeWrongArch);
    let mut outcomes = Vec::new();
    for setup in &snapshot.setups {
        let stack = Stack::of(snapshot, setup);
        let all = snapshot.gpus(setup);
        let gpus: Vec<_> = all.iter().filter(|gpu| gpu.index.is_some()).collect();
        // Another rule says why none is left.
        if gpus.is_empty() && !all.is_empty() {
            continue;
        }
        let case = Case { snapshot, setup, stack: &stack, gpus: &gpus, is_only_gpu: all.len() == 1, shows };
        for outcome in case.judge() {
            outcomes.push(outcome.map(|finding| Finding { process: setup.process, ..finding.vendor(setup.vendor) }));
        }
    }
    outcomes
}

struct Case<'a> {
    snapshot: &'a Snapshot,
    setup: &'a Setup,
    stack: &'a Stack<'a>,
    /// Those that the program gets, by their indices.
    gpus: &'a [&'a Device],
    is_only_gpu: bool,
    shows: RunShows,
}

/// What the files of one finding have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Misfit {
    severity: Severity,
    /// The index of the GPU.
    gpu: usize,
    /// The variable that keeps code which would fit from being used.
    switch: Option<&'static str>,
    is_own: bool,
}

type File<'a> = (&'a Part<'a>, &'a Carrier);

impl Case<'_> {
    fn judge(&self) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        let mut groups: BTreeMap<Misfit, Vec<File>> = BTreeMap::new();
        for (part, carrier) in self.stack.code() {
            match self.misfit(part, carrier) {
                Ok(misfit) => groups.entry(misfit).or_default().push((part, carrier)),
                Err(outcome) => outcomes.extend(outcome),
            }
        }
        for (misfit, mut files) in groups {
            files.order_by(|(part, _)| part.tier != Tier::Framework);
            outcomes.push(self.finding(misfit, &files).into());
        }
        outcomes
    }

    fn fit(&self, carrier: &Carrier, gpu: &Device) -> Fit {
        gpu.target.as_ref().map_or(Fit::Unknown, |target| self.stack.fit(carrier, target))
    }

    fn runs(&self, carrier: &Carrier, gpu: &Device) -> bool {
        matches!(self.fit(carrier, gpu), Fit::MachineCode | Fit::Ptx)
    }

    /// A program uses device 0 unless it chooses another. So a later GPU with no code counts only where the run says
    /// that code was missing, and device 0 with no code only as far as the run failed.
    fn misfit(&self, part: &Part, carrier: &Carrier) -> Result<Misfit, Option<Outcome>> {
        let is_lacking = |gpu: &&Device| matches!(self.fit(carrier, gpu), Fit::None | Fit::SwitchedOff(_));
        let Some(index) = self.gpus.iter().position(is_lacking) else {
            return Err(self.without_misfit(part, carrier));
        };
        let gpu = self.gpus[index];
        let mut severity = severity_of_unusable(self.snapshot, self.setup, self.stack, part, self.shows);
        if !self.gpus.iter().all(is_lacking) {
            let has_failed = self.shows.is_failure(self.snapshot.process_of(self.setup));
            let at_most = match (self.shows.is_said, index, gpu.is_index_guessed) {
                (true, ..) => Some(Severity::Error),
                (false, _, true) if has_failed => Some(Severity::Warning),
                (false, 0, false) if has_failed => Some(Severity::Error),
                (false, 0, _) | (false, _, true) => Some(Severity::Note),
                (false, ..) => None,
            };
            severity = severity.min(at_most);
        }
        let switch = if let Fit::SwitchedOff(variable) = self.fit(carrier, gpu) { Some(variable) } else { None };
        match severity {
            Some(severity) => Ok(Misfit { severity, gpu: index, switch, is_own: part.tier == Tier::Program }),
            None => Err(None),
        }
    }

    fn without_misfit(&self, part: &Part, carrier: &Carrier) -> Option<Outcome> {
        if self.gpus.first().is_some_and(|gpu| self.runs(carrier, gpu)) {
            return Some(Outcome::Pass);
        }
        let Some(targets) = &carrier.targets else {
            return Some(Outcome::not_checked("this recording does not list the targets of its device code"));
        };
        if targets.names.is_empty() {
            return if part.tier == Tier::Library { None } else { unread(carrier) };
        }
        Some(Outcome::not_checked(match self.gpus.first().and_then(|gpu| gpu.target.as_ref()) {
            Some(gpu) => format!("whether the device code of {} runs on {gpu} could not be told", carrier.path),
            None => format!("the architecture of the {} GPU is not known", self.setup.vendor.name()),
        }))
    }

    fn finding(&self, misfit: Misfit, files: &[File]) -> Finding {
        let gpu = self.gpus[misfit.gpu];
        let mut finding = Finding::new(misfit.severity, self.summary(misfit, files));
        for (_, carrier) in files.iter().take(MOST_FILES) {
            let has = Vec::from_iter(carrier.targets.iter().flat_map(|all| self.spelt(all, gpu))).join(", ");
            finding = finding.file(&carrier.path).evidence(match &carrier.data_directory {
                Some(directory) => format!("{} reads its kernels from {directory}, which has {has}", carrier.path),
                None => format!("{} has code for {has}", carrier.path),
            });
        }
        if let Some(overridden) = &gpu.overridden {
            let real = overridden.real_target.as_deref().unwrap_or("the GPU");
            let target = gpu.architecture().unwrap_or_default();
            finding = finding.evidence(format!("{} presents {real} as {target}", overridden.variable));
        }
        if misfit.gpu == 0 && self.gpus.len() > 1 && !gpu.is_index_guessed {
            finding = finding.evidence("a program uses GPU 0 unless it chooses another");
        }
        finding = finding.about(Subject::Name(gpu.architecture().unwrap_or_default().to_owned()));
        self.fixes(misfit, files).into_iter().fold(finding, Finding::or_fix)
    }

    /// Features are spelt out only where they are what stands in the way.
    fn spelt<'t>(&self, all: &'t Targets, gpu: &Device) -> Vec<&'t str> {
        let mut of_gpu = all.names.iter().map(String::as_str).collect::<Vec<_>>();
        of_gpu.retain(|name| name.contains(':') && Some(targets::without_features(name)) == gpu.architecture());
        if !of_gpu.is_empty() {
            return of_gpu;
        }
        let mut names = all.in_order();
        names.retain(|name| targets::vendor(name) == self.setup.vendor);
        names
    }

    fn summary(&self, misfit: Misfit, files: &[File]) -> String {
        let gpu = self.gpus[misfit.gpu];
        let (first, carrier) = files[0];
        let has = Vec::from_iter(carrier.targets.iter().flat_map(|all| self.spelt(all, gpu)));
        let subject = match files.iter().filter(|(_, other)| other.path != carrier.path).count() {
            0 => format!("{} has", first.name),
            more => format!("{} and {} have", first.name, count(more, "more file")),
        };
        if let Some(variable) = misfit.switch {
            return format!("{subject} no code for {} that {variable} lets the driver use", gpu.label());
        }
        if files.len() > 1 || has.len() > MOST_FILES {
            return format!("{subject} no code for {}", gpu.label());
        }
        let is_by_feature = has.iter().any(|name| name.contains(':'));
        let target = if is_by_feature { gpu.target.as_deref() } else { gpu.architecture() }.unwrap_or_default();
        let which = match gpu.index {
            _ if self.is_only_gpu => "the GPU".to_owned(),
            Some(index) if !gpu.is_index_guessed => format!("GPU {index}"),
            _ => "a GPU".to_owned(),
        };
        format!("{subject} code only for {}, and {which} is {target}", has.join(", "))
    }

    /// A change to the environment comes first, where one makes all the files fit.
    fn fixes(&self, misfit: Misfit, files: &[File]) -> Vec<Change> {
        let gpu = self.gpus[misfit.gpu];
        let target = gpu.target.as_deref().unwrap_or_default();
        let all_run_on = |target: &str| files.iter().all(|(part, _)| self.stack.knows(part, target) == Some(true));
        let mut fixes = Vec::from_iter(misfit.switch.map(Change::unset));
        if let Some(overridden) = &gpu.overridden
            && overridden.real_target.as_deref().is_some_and(all_run_on)
        {
            fixes.push(Change::unset(&overridden.variable));
        }
        for (from, to, value) in [("xnack-", "xnack+", "1"), ("xnack+", "xnack-", "0")] {
            let can_be_chosen = overrides::xnack_mode(targets::without_features(target), Some(true), false).is_some();
            if can_be_chosen && target.contains(from) && all_run_on(&target.replace(from, to)) {
                fixes.push(Change::set(overrides::XNACK_VARIABLE, value));
            }
        }
        let fitting = self.gpus.iter().filter(|other| other.target.as_deref().is_some_and(all_run_on));
        let entries: Vec<_> = fitting.filter_map(|other| other.mask_entry.as_ref()).collect();
        if let Some((variable, _)) = entries.first() {
            let mask = Vec::from_iter(entries.iter().map(|(_, entry)| entry.as_str())).join(",");
            fixes.push(Change::set(variable, &mask));
        }
        if !misfit.is_own {
            let parts = Vec::from_iter(self.stack.code().map(|(part, _)| part).filter(|it| it.tier != Tier::Library));
            let parts = Vec::from_iter(files.iter().map(|(part, _)| *part).chain(parts));
            let value = self.stack.stand_in_for(target, &parts).and_then(overrides::value);
            fixes.extend(gpu.own_override.as_ref().zip(value).map(|(name, value)| Change::set(name, &value)));
        }
        fixes.push(self.other_build(misfit, target).into());
        fixes
    }

    fn other_build(&self, misfit: Misfit, target: &str) -> String {
        if misfit.is_own {
            return format!("build with {}", targets::flag_for(target));
        }
        let architecture = targets::without_features(target);
        let support = targets::architecture(target).and_then(|row| row.releases);
        let hint = match support {
            Some(support) if self.setup.vendor == Vendor::Nvidia => match (support.dropped, support.since) {
                (Some((major, _)), _) => format!(": CUDA {major} dropped it, so take one for CUDA {}", major - 1),
                (None, (major, minor)) => format!(", which takes CUDA {major}.{minor} or later"),
            },
            _ => String::new(),
        };
        format!("install a build that has code for {architecture}{hint}")
    }
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::CodeWrongArch;
    use crate::rules::common::package::testing::{self, audited, carrier, package};
    use crate::rules::testing::{Answer, ERROR, answer, env, finding, healthy};
    use crate::snapshot::Snapshot;
    use crate::snapshot::device_code::Carrier;
    use crate::snapshot::package::Packages;

    /// The code is the program's own.
    fn with_code(mut snapshot: Snapshot, code: Carrier) -> Snapshot {
        snapshot.processes.iter_mut().for_each(|process| process.exe = code.path.clone());
        testing::with_code(snapshot, code)
    }

    fn on_nvidia(architecture: (u32, u32), code: Carrier) -> Snapshot {
        let mut run = with_code(healthy(Vendor::Nvidia), code);
        run.host.as_mut().unwrap().nvidia.architectures = Some(vec![architecture]);
        run
    }

    #[test]
    fn a_cubin_stays_in_its_major_version_and_ptx_goes_forward() {
        let on = |gpu, target| answer(CodeWrongArch, &on_nvidia(gpu, carrier(&[target])));
        for (gpu, target) in [((9, 0), "sm_80"), ((8, 0), "sm_86"), ((8, 9), "compute_90"), ((10, 0), "compute_90a")] {
            assert_eq!(on(gpu, target), ERROR, "{target}");
        }
        for (gpu, target) in [((8, 9), "sm_80"), ((9, 0), "compute_52"), ((9, 0), "compute_90a"), ((10, 3), "sm_100")] {
            assert_eq!(on(gpu, target), Answer::Passed, "{target}");
        }
        let fix = finding(CodeWrongArch, &on_nvidia((9, 0), carrier(&["sm_80"]))).unwrap().fix;
        assert!(fix.to_string().ends_with("-gencode arch=compute_90,code=sm_90"));
    }

    #[test]
    fn an_unknown_gpu_unread_code_or_an_old_recording_is_not_checked() {
        assert_eq!(answer(CodeWrongArch, &with_code(healthy(Vendor::Nvidia), carrier(&["sm_80"]))), Answer::NotChecked);
        let mut code = carrier(&["sm_80"]);
        code.targets.as_mut().unwrap().is_complete = false;
        assert_eq!(answer(CodeWrongArch, &on_nvidia((9, 0), code.clone())), Answer::NotChecked);
        assert_eq!(answer(CodeWrongArch, &on_nvidia((9, 0), Carrier { targets: None, ..code })), Answer::NotChecked);
    }

    #[test]
    fn amd_code_has_to_be_for_the_gpu_or_for_what_the_override_makes_of_it() {
        assert_eq!(answer(CodeWrongArch, &with_code(healthy(Vendor::Amd), carrier(&["gfx90a"]))), Answer::Passed);
        let mut run = with_code(healthy(Vendor::Amd), carrier(&["gfx10-3-generic"]));
        assert!(finding(CodeWrongArch, &run).unwrap().fix.contains("--offload-arch=gfx90a"));
        run.setups[0].env = env(&[("HSA_OVERRIDE_GFX_VERSION", "10.3.0")]);
        assert_eq!(answer(CodeWrongArch, &run), Answer::Passed);
    }

    #[test]
    fn a_required_target_has_to_be_there_itself() {
        let requiring = |target: &str| {
            let packages = Packages { required_targets: vec![target.to_owned()], ..package(&[]) };
            answer(CodeWrongArch, &with_code(audited(packages), carrier(&["sm_80", "compute_80"])))
        };
        assert_eq!(requiring("sm_80"), Answer::Passed);
        assert_eq!(requiring("sm_86"), ERROR);
        assert_eq!(requiring("gfx90a"), ERROR);
    }
}
