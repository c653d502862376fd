//! What each process of a family is: the program, a child, a debugger or its helper.

use std::collections::HashMap;

use crate::catalogue::{Family, launchers};
use crate::fs::root::Root;
use crate::gather::system::debugger;
use crate::snapshot::start::StartResult;
use crate::snapshot::{How, LoadId, Process, Role};

const DEEPEST_FAMILY: usize = 256;

/// `processes` are in the order of their starts. `launched` is the pid that gpuwhy itself started.
pub fn assign(processes: &mut [Process], launched: Option<u32>, root: &Root) {
    let mut latest: HashMap<(String, Option<u64>, u32), usize> = HashMap::new();
    let mut parents: Vec<Option<usize>> = Vec::new();
    for index in 0..processes.len() {
        let process = &processes[index];
        let key = |pid| (process.host.clone(), process.pid_ns, pid);
        let parent = latest.get(&key(process.ppid)).copied();
        parents.push(parent);
        latest.insert(key(process.pid), index);
        let mut ancestors = std::iter::successors(parent, |index| parents[*index]).take(DEEPEST_FAMILY);
        let under_driver = ancestors.any(|ancestor| processes[ancestor].driver_start().is_some());
        processes[index].role = match parent.map(|parent| processes[parent].role) {
            _ if debugger::is_gdb(root, &process.exe) => Role::Debugger,
            Some(Role::Helper) => Role::Helper,
            _ if is_backend_helper(process) => Role::Helper,
            _ if is_idle_fork(process, under_driver) => Role::IdleFork,
            Some(Role::Debugger) => Role::Program,
            None if launched.is_none_or(|pid| pid == process.pid) => Role::Program,
            _ => Role::Child,
        };
        processes[index].only_compiles = launchers::only_compiles(&processes[index].argv);
    }
}

/// In a program the driver opens the back end. In the helper it is the other way round, even if it has inherited a
/// preloaded driver.
fn is_backend_helper(process: &Process) -> bool {
    let mut own = process.mappings().filter(|mapping| mapping.load.how != How::Preload);
    let Some(first) = own.find(|mapping| mapping.found.file.family().is_some()) else { return false };
    let mut drivers = process.copies_of(Family::CudaDriver);
    let is_opened_by_driver = drivers.any(|driver| first.load.caller.as_ref() == Some(&driver.found.path));
    first.found.file.family() == Some(Family::CudaBackend) && !is_opened_by_driver
}

/// Whether a forked child did nothing of its own with a GPU. The CUDA driver forks too, and makes requests there.
fn is_idle_fork(process: &Process, under_driver: bool) -> bool {
    let has_started = if under_driver {
        process.starts.iter().flatten().any(|start| start.is_after_fork || start.result == StartResult::Held)
    } else {
        !process.started_copies().is_empty()
    };
    process.forked && !has_started && !asks_for_more(process)
}

/// Whether it asked for a GPU library that it had not inherited.
fn asks_for_more(process: &Process) -> bool {
    let is_reopening = |index: LoadId| process.loads[index].mapping.is_some_and(|first| first < index);
    process.numbered_loads().any(|(index, load)| !load.unwitnessed && load.family().is_some() && !is_reopening(index))
}
