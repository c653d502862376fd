//! What was found on the machine, apart from any fault.

use schemars::JsonSchema;
use serde::Serialize;

use crate::snapshot::{Container, File, Host, Snapshot};
use crate::vendors::{Vendor, nvidia};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Machine {
    /// Any of `WSL`, `Jetson`, `Docker` and `Apptainer`.
    pub platforms: Vec<&'static str>,
    pub debuggers: Vec<Item>,
    /// From `doctor`: the GPU libraries that are installed.
    pub installs: Vec<Item>,
    /// Vendors that were skipped, and hints that are no verdict.
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Item {
    pub name: &'static str,
    pub version: Option<String>,
    pub path: String,
}

impl Machine {
    pub fn new(snapshot: &Snapshot) -> Self {
        let debuggers = snapshot.debuggers.iter();
        let debuggers =
            debuggers.map(|it| Item { name: it.vendor.debugger(), version: it.version.clone(), path: it.path.clone() });
        let install = |file: &File| {
            Some(Item { name: file.title()?, version: file.version().map(str::to_owned), path: file.real_path.clone() })
        };
        let unused = Vendor::ALL.into_iter().filter(|vendor| snapshot.installed.is_some() && !snapshot.uses(*vendor));
        let mut remarks: Vec<_> = unused.map(|vendor| skipped(snapshot, vendor)).collect();
        let is_wsl = snapshot.host.as_ref().is_some_and(|host| host.wsl);
        remarks.extend((is_wsl && snapshot.uses(Vendor::Nvidia)).then(|| nvidia::WSL_HINT.to_owned()));
        Self {
            platforms: snapshot.host.as_ref().map(platforms).unwrap_or_default(),
            debuggers: debuggers.collect(),
            installs: snapshot.installed.iter().flatten().filter_map(install).collect(),
            remarks,
        }
    }
}

fn platforms(host: &Host) -> Vec<&'static str> {
    let all = [
        (host.wsl, "WSL"),
        (host.jetson, "Jetson"),
        (host.container == Some(Container::Docker), "Docker"),
        (host.container == Some(Container::Apptainer), "Apptainer"),
    ];
    all.into_iter().filter_map(|(is_it, name)| is_it.then_some(name)).collect()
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
