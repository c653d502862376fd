//! The only code that starts programs or writes files of its own.

pub mod ask_runtime;
mod child;
pub mod demo;
mod fix;
pub mod folders;
pub mod inside_gdb;
mod logs;
pub mod probe;
pub mod recorder;
pub mod shim_file;
mod supervised;

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};

pub use self::child::{NotStarted, end_like};
use self::fix::FixServer;
use self::logs::Logs;
use crate::formats::shim_log::{Exec, Log};
use crate::gather::Machine;
use crate::gather::system::own_process;
use crate::gather::trace::Launch;
use crate::gather::trace::replay::corrections;
use crate::snapshot::{Ending, Snapshot};

/// Runs `command` under the shim, with gpuwhy's own standard streams, and gathers what it did.
pub fn traced(machine: &Machine, command: &[String], fix: bool) -> Result<(Snapshot, Ending)> {
    let held = child::HeldSignals::all()?;
    let shim = shim_file::for_one_run()?;
    let logs = Logs::new()?;
    let mut exec = Exec {
        time: now(),
        path: command.first().cloned().unwrap_or_default(),
        argv: command.to_vec(),
        cwd: machine.cwd.clone(),
        env: machine.env.clone(),
        traced: true,
        ..Exec::default()
    };
    let server = fix.then(|| FixServer::bind(&logs)).transpose().context("cannot set up --fix")?;
    let preloaded = if fix { corrections::preload_for(&machine.local, &exec) } else { None };
    let driver = preloaded.as_ref().map(|correction| correction.target.as_str());
    let preload = preload_list(machine, [shim.path.as_str()].into_iter().chain(driver));
    let mut variables = vec![("LD_PRELOAD", preload)];
    variables.extend(logs.variables());
    variables.extend(server.iter().map(|server| ("GPUWHY_FIX", server.path.clone())));

    let child = child::spawn(command, &variables, held)?;
    exec.pid = child.pid();
    let (ending, made) = match &server {
        Some(server) => server.serve_during(machine, || child.wait()),
        None => (child.wait(), Vec::new()),
    };
    let ending = ending.context("cannot wait for the program")?;
    let mut snapshot = gathered(machine, logs.read_all(), Some(&Launch { exec, ending }));
    snapshot.origin.rank = own_process::rank(&machine.env);
    if fix {
        snapshot.corrections = Some(preloaded.map(|correction| correction.sentence).into_iter().chain(made).collect());
    }
    Ok((snapshot, ending))
}

/// What some logs show. `lost` has a sentence on each part of the trace that is missing.
pub fn gathered(machine: &Machine, (logs, lost): (Vec<Log>, Vec<String>), launch: Option<&Launch>) -> Snapshot {
    let machine = machine.afresh();
    let mut snapshot = machine.traced(&logs, launch);
    corrections::mark(&machine, &logs, &mut snapshot);
    snapshot.lost.extend(lost);
    snapshot
}

/// `first`, then whatever the user preloads.
pub fn preload_list<'a>(machine: &'a Machine, first: impl IntoIterator<Item = &'a str>) -> String {
    let own = machine.env.get("LD_PRELOAD").map(String::as_str).filter(|list| !list.is_empty());
    first.into_iter().chain(own).collect::<Vec<_>>().join(":")
}

/// In the unit of the shim's log.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_micros() as u64)
}
