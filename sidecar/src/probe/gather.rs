//! What `probe` reads from the machine, before the debugger runs and after.

use nix::errno::Errno;
use nix::sys::wait::{Id, WaitPidFlag, waitid};

use std::cmp::Reverse;

use crate::catalogue::libraries::classify;
use crate::catalogue::{Family, Vendor};
use crate::fs::root::Root;
use crate::gather::Machine;
use crate::gather::system::{host, installs, setup};
use crate::loader::{Files, Library};
use crate::snapshot::{Debugger, Snapshot};
use crate::sorting::Sort;

/// The vendor to probe, and its debugger if there is one: the one that was named, or the likeliest for `program`.
pub fn choose(machine: &Machine, program: Option<&Library>) -> (Vendor, Option<Debugger>) {
    let installed_here = machine.doctor();
    // What is going to be run must be on this machine, whatever `--root` says.
    let finder = machine.finder(&machine.local);
    let mut candidates = Vendor::ALL.map(|vendor| (vendor, finder.find(vendor)));
    candidates.order_by(|(vendor, debugger)| {
        let needed = program.iter().flat_map(|program| &program.linkage.needed);
        Reverse((
            needed.filter_map(|name| classify(name).library()).any(|library| library.vendor == *vendor),
            installed_here.host.as_ref().is_some_and(|host| host.has_hardware(*vendor)),
            debugger.as_ref().map(|debugger| debugger.program.is_some()),
            installed_here.uses(*vendor),
        ))
    });
    let [likeliest, _] = candidates;
    machine.named_debugger(Some(likeliest.0)).map_or(likeliest, |named| (named.vendor, Some(named)))
}

/// A program that never got to its runtime leaves the machine unjudged, though the machine may be the reason.
/// Says whether the machine has the vendor's real runtime.
pub fn add_machine(machine: &Machine, vendor: Vendor, snapshot: &mut Snapshot) -> bool {
    let Machine { local, env, cwd, .. } = machine;
    // ROCm's runtime is usually off the search path.
    let installed = if vendor == Vendor::Amd { installs::all(local, env, cwd, &[]) } else { Vec::new() };
    let setup =
        setup::of_machine(local, vendor, env, cwd, installed.iter().find(|it| it.family() == Some(Family::Hsa)));
    let has_runtime = setup.runtime.is_some();
    if snapshot.setups.is_empty() && snapshot.debugger(vendor).is_some() {
        snapshot.setups.push(setup);
        snapshot.host = Some(host::read(machine.root(), env));
    }
    machine.add_alternatives(snapshot);
    has_runtime
}

/// The pids of gpuwhy's own children, dead ones included.
pub fn own_children() -> Vec<i32> {
    // Reading all of /proc takes milliseconds, and there is seldom a child to find.
    let without_reaping = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT | WaitPidFlag::__WALL;
    if waitid(Id::All, without_reaping) == Err(Errno::ECHILD) {
        return Vec::new();
    }
    let root = Root::this_machine();
    let own = std::process::id().to_string();
    // The parent is the second field after the name, which may hold anything.
    let is_child = |pid: &i32| {
        let stat = root.text_or_empty(&format!("/proc/{pid}/stat"));
        stat.rsplit_once(") ").and_then(|(_, fields)| fields.split(' ').nth(1)) == Some(&own)
    };
    root.names_in("/proc").iter().filter_map(|name| name.parse().ok()).filter(is_child).collect()
}
