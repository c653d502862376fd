//! What an audit found in the packages, apart from any fault.

mod baseline;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::baseline::Baseline;
use crate::snapshot::Snapshot;
use crate::snapshot::device_code::Targets;
use crate::snapshot::package::Standing;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Audit {
    /// From `audit`: the packages that were audited, and those of an image or a root that hold device code.
    pub packages: Vec<Package>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Package {
    /// What it calls itself, or else the path that it was given by.
    pub name: String,
    /// The GPUs that it has code for, such as `gfx90a` and `sm_90`. PTX is listed as `compute_90`.
    pub targets: Vec<String>,
    /// False if it also has device code whose target could not be told.
    pub targets_complete: bool,
}

impl Audit {
    pub fn new(snapshot: &Snapshot) -> Option<Self> {
        let audited = snapshot.packages.as_ref()?;
        let carriers = audited.carriers(snapshot.device_code.as_ref());
        let mut packages = Vec::new();
        for (index, package) in audited.packages.iter().enumerate() {
            let own = carriers.get(&index).map_or(&[][..], Vec::as_slice);
            if package.standing == Standing::Audited || !own.is_empty() {
                let all = Targets::of_all(own);
                let targets = all.in_order().into_iter().map(str::to_owned).collect();
                packages.push(Package { name: package.name.clone(), targets, targets_complete: all.is_complete });
            }
        }
        Some(Self { packages })
    }
}
