//! `debugger-version-mismatch` when auditing: a dbgapi that works with none of the runtimes beside it.

use super::dbgapi_against_runtime;
use crate::rules::{Finding, Outcome};
use crate::snapshot::{Dbgapi, File, Found, Snapshot, Via};

pub fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let Some(packages) = &snapshot.packages else { return Vec::new() };
    let against = |dbgapi: &Dbgapi, file: &File| {
        let runtime = Found { path: file.real_path.clone(), file: file.clone(), via: Via::Path };
        let name_packages = |finding: Finding| {
            finding.shipped(packages, &file.real_path).shipped(packages, &dbgapi.found.file.real_path)
        };
        dbgapi_against_runtime(dbgapi, &runtime).map(name_packages)
    };
    // Releases are often installed side by side, so the best match decides.
    let rank = |outcome: &Outcome| match outcome {
        Outcome::Pass => 0,
        Outcome::NotChecked(_) => 1,
        Outcome::Fault(_) => 2,
    };
    let best = |dbgapi| packages.hsa_runtimes.iter().map(|file| against(dbgapi, file)).min_by_key(rank);
    let dbgapis = packages.dbgapis.iter().chain(snapshot.dbgapi());
    dbgapis
        .map(|dbgapi| best(dbgapi).unwrap_or(Outcome::not_checked("no HSA runtime was audited with the dbgapi")))
        .collect()
}
