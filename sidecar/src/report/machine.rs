//! What was found on the machine, apart from any fault.

use serde::Serialize;

use crate::catalogue::{Vendor, nvidia};
use crate::snapshot::profiler::Profiling;
use crate::snapshot::{Debugger, Description, File, Host, Snapshot};

#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Machine {
    /// Any of `WSL`, `Jetson`, `Docker` and `Apptainer`.
    pub platforms: Vec<&'static str>,
    pub debuggers: Vec<Item>,
    /// The profilers and other tools that the program ran under.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub profilers: Vec<Item>,
    /// From `doctor`: the GPU libraries that are installed.
    pub installs: Vec<Item>,
    /// Vendors that were skipped, and hints that are no verdict.
    pub remarks: Vec<String>,
    /// For a bug report: each fact, with what it is of.
    #[serde(skip)]
    pub description: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Item {
    pub name: &'static str,
    pub version: Option<String>,
    pub path: String,
}

impl Machine {
    pub fn new(snapshot: &Snapshot) -> Self {
        let debugger =
            |it: &Debugger| Item { name: it.vendor.debugger(), version: it.version.clone(), path: it.path.clone() };
        let profiler =
            |it: &Profiling| Item { name: it.profiler.name(), version: it.release.clone(), path: it.path.clone() };
        let install = |file: &File| {
            Some(Item { name: file.title()?, version: file.version().map(str::to_owned), path: file.real_path.clone() })
        };
        Self {
            platforms: snapshot.host.as_ref().map(platforms).unwrap_or_default(),
            debuggers: if snapshot.is_profiled() {
                Vec::new()
            } else {
                snapshot.debuggers.iter().map(debugger).collect()
            },
            profilers: snapshot.profilers.iter().map(profiler).collect(),
            installs: snapshot.installed.iter().flatten().filter_map(install).collect(),
            remarks: remarks(snapshot),
            description: Vec::new(),
        }
    }

    /// What an older recording does not hold is left out.
    pub fn describe(&mut self, snapshot: &Snapshot) {
        let Description { distribution, kernel, c_library, nvidia_models, packages } =
            snapshot.description.clone().unwrap_or_default();
        let host = snapshot.host.clone().unwrap_or_default();
        let amd_targets = host.amd.gpus.known().into_iter().flatten().filter_map(|gpu| gpu.target_name());
        let gpus: Vec<_> = nvidia_models.into_iter().chain(amd_targets).collect();
        let gpus = gpus.chunk_by(PartialEq::eq).map(|alike| format!("{} × {}", alike.len(), alike[0]));

        let mut add = |what, values: Vec<String>| self.description.extend(values.into_iter().map(|it| (what, it)));
        add("distribution", Vec::from_iter(distribution));
        add("kernel", Vec::from_iter(kernel.or(host.kernel_release.known().cloned())));
        add("C library", Vec::from_iter(Some(c_library).filter(|name| !name.is_empty())));
        add("GPU", gpus.collect());
        add("NVIDIA kernel driver", Vec::from_iter(host.nvidia.kernel_module.known().cloned()));
        add("AMD kernel driver", Vec::from_iter(host.amd.vendor_driver.known().cloned()));
        add("in use", packages);
    }
}

fn remarks(snapshot: &Snapshot) -> Vec<String> {
    let unused = Vendor::ALL.into_iter().filter(|vendor| snapshot.installed.is_some() && !snapshot.uses(*vendor));
    let mut remarks: Vec<_> = unused.map(|vendor| skipped(snapshot, vendor)).collect();
    if snapshot.host.as_ref().is_some_and(|host| host.wsl) && snapshot.uses(Vendor::Nvidia) && !snapshot.is_profiled() {
        remarks.push(nvidia::WSL_HINT.to_owned());
    }
    remarks
}

fn platforms(host: &Host) -> Vec<&'static str> {
    let container = host.container.map(|container| container.row().name);
    [host.wsl.then_some("WSL"), host.jetson.then_some("Jetson"), container].into_iter().flatten().collect()
}

fn skipped(snapshot: &Snapshot, vendor: Vendor) -> String {
    let has_library =
        snapshot.installed.iter().flatten().filter_map(File::family).any(|family| family.vendor() == vendor);
    let lacks = match (snapshot.host.as_ref().is_some_and(|host| host.has_hardware(vendor)), has_library) {
        (true, _) => "no software",
        (false, true) => "no hardware",
        (false, false) => "no hardware and no software",
    };
    format!("{}: skipped, with {lacks}", vendor.name())
}
