//! "Requested", "got" and "the debugger expects", side by side.

use serde::Serialize;

use crate::catalogue::libraries::classify;
use crate::catalogue::{Family, Vendor};
use crate::snapshot::{Dbgapi, Load, Process, Snapshot};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Comparison {
    pub library: &'static str,
    pub requested: String,
    /// The name in the link map.
    pub got: Option<String>,
    pub debugger_expects: String,
}

pub fn all(snapshot: &Snapshot) -> Vec<Comparison> {
    let mut rows = Vec::new();
    for process in snapshot.programs() {
        for vendor in Vendor::ALL {
            for load in telling_loads(process, vendor.runtime()) {
                let row = Comparison {
                    library: load
                        .found
                        .as_ref()
                        .and_then(|found| found.file.title())
                        .unwrap_or(vendor.runtime().title()),
                    requested: load.requested.clone(),
                    got: load.found.as_ref().map(|found| found.path.clone()),
                    debugger_expects: expectation(snapshot, vendor),
                };
                if !rows.contains(&row) {
                    rows.push(row);
                }
            }
        }
    }
    rows
}

/// The loads that mapped a copy or, when none did, the last try.
fn telling_loads(process: &Process, family: Family) -> Vec<&Load> {
    let mapped: Vec<_> = process.mappings_of(family).map(|mapping| mapping.load).collect();
    let last_try = || {
        process.loads.iter().rfind(|load| load.failure.is_some() && classify(&load.requested).family() == Some(family))
    };
    if mapped.is_empty() { last_try().into_iter().collect() } else { mapped }
}

fn expectation(snapshot: &Snapshot, vendor: Vendor) -> String {
    match (vendor, snapshot.dbgapi()) {
        _ if snapshot.is_profiled() => "one real copy, by any name".to_owned(),
        (Vendor::Nvidia, _) => "one real copy, by any name".to_owned(),
        (Vendor::Amd, Some(Dbgapi { watches: Some(name), .. })) => name.clone(),
        (Vendor::Amd, Some(_)) => "one copy, by any name".to_owned(),
        (Vendor::Amd, None) => format!("{} up to ROCm 4.3 (no rocgdb found)", vendor.runtime_name()),
    }
}
