//! The layers between a program and its GPU, from the kernel up, and whether each knows a GPU's target.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde::Serialize;

use crate::catalogue::libraries::classify;
use crate::catalogue::targets::{self, Release};
use crate::catalogue::{Family, Vendor, amd, numbers, nvidia};
use crate::snapshot::device_code::Carrier;
use crate::snapshot::{Dbgapi, File, Setup, Snapshot};
use crate::sorting::Sort;
use crate::text::base_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Kernel,
    /// ROCr, or the CUDA driver.
    Driver,
    /// HIP, or the CUDA runtime.
    Runtime,
    Compiler,
    /// A vendor's library, or one from a package index.
    Library,
    Framework,
    /// The user's own program or library.
    Program,
    Debugger,
}

/// One layer of one program's stack.
pub struct Part<'a> {
    pub tier: Tier,
    pub name: &'a str,
    /// As users know it: "ROCm 6.4", "CUDA 13.0".
    pub release: Option<String>,
    pub path: Option<&'a str>,
    pub knowledge: Knowledge<'a>,
}

/// Where to learn which targets a layer knows.
pub enum Knowledge<'a> {
    /// The kernel knows each GPU that it lists.
    Listed,
    /// ROCr or HIP, by its own table.
    OwnTable(&'a File),
    /// By the catalogue: the releases of ROCm or CUDA that it may be from.
    Releases(RangeInclusive<Release>),
    /// The same, for a layer that also works on GPUs which came after it.
    UntilDropped(Release),
    DriverBranch(u32),
    Code(&'a Carrier),
    Dbgapi(&'a Dbgapi),
    None,
}

/// What the runtime makes of one file's device code, for one GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    MachineCode,
    /// The driver compiles its PTX.
    Ptx,
    /// It would run, but for this variable.
    SwitchedOff(&'static str),
    None,
    Unknown,
}

pub struct Stack<'a> {
    snapshot: &'a Snapshot,
    setup: &'a Setup,
    pub parts: Vec<Part<'a>>,
}

impl<'a> Stack<'a> {
    pub fn of(snapshot: &'a Snapshot, setup: &'a Setup) -> Self {
        let mut stack = Self { snapshot, setup, parts: Vec::new() };
        stack.add_kernel();
        let families: &[Family] = match setup.vendor {
            Vendor::Amd => &[Family::Hsa, Family::Hip, Family::Comgr],
            Vendor::Nvidia => &[Family::CudaDriver, Family::Cudart, Family::Nvrtc, Family::NvJitLink],
        };
        for family in families {
            stack.parts.extend(snapshot.library_in_use(setup, *family).map(|file| of_library(*family, file)));
        }
        stack.add_compilers();
        stack.add_device_code();
        stack.add_debugger();
        stack.parts.order_by(|part| part.tier);
        stack
    }

    fn add_kernel(&mut self) {
        let Some(host) = &self.snapshot.host else { return };
        let release = match self.setup.vendor {
            Vendor::Amd => match host.amd.vendor_driver.known() {
                Some(version) => Some(format!("amdgpu {version}")),
                None => host.kernel_release.known().map(|release| format!("Linux {release}")),
            },
            Vendor::Nvidia => host.nvidia.kernel_module.known().cloned(),
        };
        self.parts.push(Part { tier: Tier::Kernel, name: "kernel", release, path: None, knowledge: Knowledge::Listed });
    }

    fn add_compilers(&mut self) {
        if self.setup.vendor != Vendor::Nvidia {
            return;
        }
        for (path, release) in self.snapshot.device_code.iter().flat_map(|code| &code.compilers) {
            self.parts.push(Part {
                tier: Tier::Compiler,
                name: base_name(path),
                release: Some(release_name(Vendor::Nvidia, &(*release..=*release))),
                path: Some(path),
                knowledge: Knowledge::Releases(*release..=*release),
            });
        }
    }

    fn add_device_code(&mut self) {
        let Some(code) = &self.snapshot.device_code else { return };
        let files: Option<BTreeSet<_>> = self.snapshot.process_of(self.setup).map(|process| {
            process.mappings().map(|mapping| &mapping.found.file.real_path).chain([&process.exe]).collect()
        });
        for (carriers, is_own) in [(&code.libraries, false), (&code.carriers, true)] {
            for carrier in carriers {
                let is_loaded = files.as_ref().is_none_or(|files| files.contains(&carrier.path));
                if is_loaded && may_be_for(carrier, self.setup.vendor) {
                    let tier = if is_own { Tier::Program } else { self.tier_of_library(&carrier.path) };
                    self.parts.push(of_carrier(carrier, tier));
                }
            }
        }
    }

    fn tier_of_library(&self, path: &str) -> Tier {
        let mut of_frameworks = self.snapshot.software.frameworks.iter().flat_map(|build| &build.gpu_libraries);
        if of_frameworks.any(|(_, library)| library == path) { Tier::Framework } else { Tier::Library }
    }

    fn add_debugger(&mut self) {
        let Some(debugger) = self.snapshot.debugger(self.setup.vendor) else { return };
        let releases = debugger.version.as_deref().and_then(cuda_releases);
        let (release, knowledge) = match (&debugger.dbgapi, releases) {
            (Some(dbgapi), _) => (debugger.version.clone(), Knowledge::Dbgapi(dbgapi)),
            (None, Some(releases)) if debugger.vendor == Vendor::Nvidia => {
                (Some(release_name(Vendor::Nvidia, &releases)), Knowledge::Releases(releases))
            }
            (None, _) => (None, Knowledge::None),
        };
        let name = base_name(&debugger.path);
        self.parts.push(Part { tier: Tier::Debugger, name, release, path: Some(&debugger.path), knowledge });
    }

    /// `None` where nothing says.
    pub fn knows(&self, part: &Part, gpu: &str) -> Option<bool> {
        let support = || targets::architecture(gpu)?.releases;
        match &part.knowledge {
            Knowledge::Listed => Some(true),
            Knowledge::OwnTable(runtime) => self.snapshot.runtime_knows(runtime, gpu),
            Knowledge::Releases(releases) => {
                let (by_first, by_last) =
                    (support()?.includes(*releases.start()), support()?.includes(*releases.end()));
                // AMD's compilers have most targets before its runtimes do.
                (by_first == by_last && (by_first || self.setup.vendor == Vendor::Nvidia)).then_some(by_first)
            }
            Knowledge::UntilDropped(release) => Some(support()?.dropped.is_none_or(|dropped| *release < dropped)),
            Knowledge::DriverBranch(branch) => Some(nvidia::branches_for(support()?).contains(branch)),
            Knowledge::Code(carrier) => match self.fit(carrier, gpu) {
                Fit::MachineCode | Fit::Ptx => Some(true),
                Fit::SwitchedOff(_) | Fit::None => Some(false),
                Fit::Unknown => None,
            },
            Knowledge::Dbgapi(dbgapi) => dbgapi.supports(targets::without_features(gpu)),
            Knowledge::None => None,
        }
    }

    /// The runtime takes machine code if any fits, and compiles PTX if none does.
    pub fn fit(&self, carrier: &Carrier, gpu: &str) -> Fit {
        let Some(all) = &carrier.targets else { return Fit::Unknown };
        let mut fit = if all.is_complete { Fit::None } else { Fit::Unknown };
        let mut has_ptx = false;
        for target in &all.names {
            match (self.runs_on(target, gpu), nvidia::switch_against(target, &self.setup.env)) {
                (Some(true), None) if targets::is_ptx(target) => has_ptx = true,
                (Some(true), None) => return Fit::MachineCode,
                (Some(true), Some(variable)) if fit == Fit::None => fit = Fit::SwitchedOff(variable),
                (None, _) => fit = Fit::Unknown,
                _ => {}
            }
        }
        if has_ptx { Fit::Ptx } else { fit }
    }

    /// HIP picks generic code only from a family that it knows.
    fn runs_on(&self, target: &str, gpu: &str) -> Option<bool> {
        let answer = targets::runs_on(target, gpu);
        if answer == Some(true)
            && targets::is_generic(target)
            && let Some(hip) = self.snapshot.library_in_use(self.setup, Family::Hip)
        {
            return self.snapshot.runtime_knows(hip, target).or(answer);
        }
        answer
    }

    /// A compiler that is a program is listed only if it failed.
    pub fn is_failed_compiler(&self, part: &Part) -> bool {
        let code = self.snapshot.device_code.as_ref();
        code.zip(part.path).is_some_and(|(code, path)| code.compilers.contains_key(path))
    }

    /// The files with device code.
    pub fn code(&self) -> impl Iterator<Item = (&Part<'a>, &'a Carrier)> {
        self.parts.iter().filter_map(|part| match part.knowledge {
            Knowledge::Code(carrier) => Some((part, carrier)),
            _ => None,
        })
    }

    /// An architecture that an override can present `gpu` as, and that each of `parts` and both runtimes know.
    pub fn stand_in_for(&self, gpu: &str, parts: &[&Part]) -> Option<&'static str> {
        let runtimes = self.parts.iter().filter(|part| matches!(part.knowledge, Knowledge::OwnTable(_)));
        let all: Vec<_> = runtimes.chain(parts.iter().copied()).collect();
        let next = |target: &&str| targets::architecture(target)?.stands_for;
        let mut others = std::iter::successors(next(&gpu), next);
        others.find(|other| all.iter().all(|part| self.knows(part, other) != Some(false)))
    }
}

fn of_library(family: Family, file: &File) -> Part<'_> {
    let vendor = family.vendor();
    let releases = match vendor {
        Vendor::Amd => amd::releases(family, file.version(), &file.real_path),
        Vendor::Nvidia => file.version().and_then(cuda_releases),
    };
    let mut release = releases.as_ref().map(|releases| release_name(vendor, releases));
    let (tier, knowledge) = match family {
        Family::Hsa => (Tier::Driver, Some(Knowledge::OwnTable(file))),
        Family::Hip => (Tier::Runtime, Some(Knowledge::OwnTable(file))),
        Family::CudaDriver => {
            release = file.version().map(str::to_owned);
            (Tier::Driver, file.version().and_then(nvidia::branch).map(Knowledge::DriverBranch))
        }
        Family::Cudart => (Tier::Runtime, releases.map(|releases| Knowledge::UntilDropped(*releases.start()))),
        _ => (Tier::Compiler, releases.map(Knowledge::Releases)),
    };
    let knowledge = knowledge.unwrap_or(Knowledge::None);
    Part { tier, name: family.title(), release, path: Some(&file.real_path), knowledge }
}

fn of_carrier(carrier: &Carrier, tier: Tier) -> Part<'_> {
    let name = match classify(&carrier.path).library() {
        Some(library) if library.parts.is_empty() => library.title,
        _ => base_name(&carrier.path),
    };
    Part { tier, name, release: None, path: Some(&carrier.path), knowledge: Knowledge::Code(carrier) }
}

fn may_be_for(carrier: &Carrier, vendor: Vendor) -> bool {
    let names = carrier.targets.as_ref().map(|targets| &targets.names).filter(|names| !names.is_empty());
    names.is_none_or(|names| names.iter().any(|target| targets::vendor(target) == vendor))
}

/// A wheel's file is named by its major release alone. NVRTC's is `11.2` in all of CUDA 11 from that release on.
fn cuda_releases(version: &str) -> Option<RangeInclusive<Release>> {
    match numbers(version)[..] {
        [] => None,
        [major] => Some((major, 0)..=(major, u32::MAX)),
        [11, 2] => Some((11, 2)..=(11, u32::MAX)),
        [major, minor, ..] => Some((major, minor)..=(major, minor)),
    }
}

/// "ROCm 6.4", "ROCm 6.2 to 6.3", "CUDA 13".
pub fn release_name(vendor: Vendor, releases: &RangeInclusive<Release>) -> String {
    let product = if vendor == Vendor::Amd { "ROCm" } else { "CUDA" };
    let (major, minor) = *releases.start();
    match *releases.end() {
        last if last == (major, minor) => format!("{product} {major}.{minor}"),
        (u32::MAX, _) => format!("{product} {major}.{minor} or later"),
        (_, u32::MAX) => format!("{product} {major}"),
        (last_major, last_minor) => format!("{product} {major}.{minor} to {last_major}.{last_minor}"),
    }
}
