//! Which debugger a snapshot is judged against: the one that was named, else the one that is running, else the one that
//! the user would get by typing its name.

use std::collections::HashMap;

use super::Machine;
use super::system::debugger::{self, Finder};
use crate::catalogue::profilers::Profiler;
use crate::catalogue::{Family, Vendor, nvidia};
use crate::formats::elf::Binding;
use crate::fs::root::Root;
use crate::snapshot::{Basis, Debugger, Fact, Fault, Load, Process, ProcessTree, Role, Setup, Shadow, Snapshot};
use crate::sorting::Sort;
use crate::text::{base_name, dir_name, join};

impl Machine {
    pub fn add_debuggers(&self, snapshot: &mut Snapshot, ran_here: bool) {
        let mut commands = gdb_processes(snapshot).into_iter().flat_map(|gdb| &gdb.argv);
        snapshot.follows_children = commands.any(|word| word.contains("follow-fork-mode child"));

        let vendors = vendors_asked_for(snapshot);
        let mut given = Vec::from_iter(self.named_debugger(vendors.first().copied()));
        given.extend(self.running_debuggers(snapshot, &vendors));
        // The debug agent keeps rocgdb out, which its user should know. Other tools have no bearing on a debugger.
        let has_agent = snapshot.profilers.iter().any(|tool| tool.profiler == Profiler::DebugAgent);
        let may_search = ran_here && (has_agent || !snapshot.is_profiled());

        let mut debuggers = Vec::new();
        for &vendor in &vendors {
            if let Some(debugger) = given.iter().find(|debugger| debugger.vendor == vendor) {
                debuggers.push(debugger.clone());
            } else if may_search && snapshot.uses(vendor) {
                debuggers.extend(self.find_debugger(vendor));
            }
        }
        if vendors.is_empty() {
            debuggers.extend(self.debugger_that_did_not_start(snapshot));
        }
        snapshot.debuggers = debuggers;
        if ran_here {
            self.add_alternatives(snapshot);
        }
        if snapshot.debugger(Vendor::Nvidia).is_some() {
            add_shadows(snapshot, &self.local);
        }
    }

    /// Examining a cuda-gdb means reading all of it, so those are looked for only when there is a fault to cure.
    pub fn add_alternatives(&self, snapshot: &mut Snapshot) {
        let runtime = snapshot.setups_of(Vendor::Amd).find_map(|setup| setup.runtime.as_ref());
        let runtime_prefix = runtime.map(|runtime| dir_name(dir_name(&runtime.file.real_path)).to_owned());
        for debugger in &mut snapshot.debuggers {
            if debugger.vendor == Vendor::Amd || debugger.fault.is_some() {
                let root = if self.root().exists(&debugger.path) { self.root() } else { &self.local };
                debugger.alternatives = self.finder(root).alternatives_to(debugger, runtime_prefix.as_deref());
            }
        }
    }

    fn running_debuggers(&self, snapshot: &Snapshot, vendors: &[Vendor]) -> Vec<Debugger> {
        let processes = gdb_processes(snapshot);
        let mut debuggers: Vec<_> = processes.iter().filter_map(|gdb| self.examine_as(gdb, &gdb.exe)).collect();
        if processes.is_empty() || debuggers.iter().any(|debugger| vendors.contains(&debugger.vendor)) {
            return debuggers;
        }
        // A gdb that a program only runs for a backtrace is not the user's debugger.
        let tree = ProcessTree::of(snapshot);
        let mut gpu_users = snapshot.programs().filter(|process| process.asks_for_gpu());
        if let Some(gdb) = gpu_users.find_map(|process| tree.debugger_of(process)) {
            debuggers.extend(vendors.iter().map(|vendor| debugger::without_support(*vendor, &gdb.exe)));
        }
        debuggers
    }

    /// The command was a debugger, or the script of one, and it died before it could run a program.
    fn debugger_that_did_not_start(&self, snapshot: &Snapshot) -> Option<Debugger> {
        let processes = gdb_processes(snapshot);
        let debugger = match processes.first() {
            Some(gdb) if gdb.basis == Basis::Predicted || gdb.has_failed() => self.examine_as(gdb, &gdb.exe)?,
            Some(_) => return None,
            None => {
                let shell = snapshot.processes.first()?;
                let script = shell.argv.get(1)?;
                Vendor::ALL.into_iter().find(|vendor| base_name(script) == vendor.debugger())?;
                self.examine_as(shell, &join(&shell.cwd, script))?
            }
        };
        match debugger.fault {
            None | Some(Fault::Opaque | Fault::PlainGdb) => None,
            Some(_) => Some(debugger),
        }
    }

    /// The debugger at `path`, with the variables that `process` had.
    fn examine_as(&self, process: &Process, path: &str) -> Option<Debugger> {
        Finder { root: &self.local, env: &process.env, cwd: &process.cwd }.examine(path, None)
    }
}

fn vendors_asked_for(snapshot: &Snapshot) -> Vec<Vendor> {
    let families = || snapshot.programs().flat_map(|process| &process.loads).filter_map(|load| load.family());
    let is_asked_for = |vendor: &Vendor| {
        snapshot.uses(*vendor) || families().any(|family| family.is_runtime() && family.vendor() == *vendor)
    };
    Vendor::ALL.into_iter().filter(is_asked_for).collect()
}

/// One process for each gdb program. cuda-gdb's script tries several builds and then runs one, so the latest that
/// started comes first.
fn gdb_processes(snapshot: &Snapshot) -> Vec<&Process> {
    let mut processes: Vec<&Process> = Vec::new();
    for process in snapshot.processes.iter().rev().filter(|process| process.role == Role::Debugger && !process.forked) {
        if !processes.iter().any(|later| later.exe == process.exe) {
            processes.push(process);
        }
    }
    processes.order_by(|process| process.basis == Basis::Predicted);
    processes
}

/// This reads the symbol table of every library that came before the driver, so it waits until there is a cuda-gdb.
fn add_shadows(snapshot: &mut Snapshot, root: &Root) {
    let mut symbols = HookSymbols { root, by_path: HashMap::new() };
    for setup in &mut snapshot.setups {
        if let Setup { vendor: Vendor::Nvidia, process: Some(id), .. } = setup {
            setup.shadow = shadow_in(&snapshot.processes[*id], &mut symbols);
        }
    }
}

/// How each file defines the symbol by which cuda-gdb finds the driver.
struct HookSymbols<'a> {
    root: &'a Root,
    by_path: HashMap<String, Option<Binding>>,
}

impl HookSymbols<'_> {
    fn binding_in(&mut self, path: &str) -> Option<Binding> {
        let read = || self.root.with_elf_at(path, |elf| elf.binding_of(nvidia::HOOK_SYMBOL)).flatten();
        *self.by_path.entry(path.to_owned()).or_insert_with(read)
    }
}

/// cuda-gdb looks for the symbol once when the program has started, and then in each library as that arrives. It stays
/// with the first definition that it finds. gdb prefers a global symbol to a local one, so a local one does no harm
/// beside a driver that is there from the start.
fn shadow_in(process: &Process, symbols: &mut HookSymbols) -> Fact<Shadow> {
    if process.files_unseen || process.basis == Basis::Maps {
        return Fact::Unreadable("the files that were loaded before the driver, or their order, cannot be read".into());
    }
    let Some(driver) = process.copies_of(Family::CudaDriver).next() else { return Fact::Absent };
    let is_driver_there_at_start = !process.ancestry(driver.id).any(Load::is_at_run_time);
    // Under `--fix` the shim opens the driver when the program's request has been logged, and not yet been served.
    let is_opened_by_shim = driver.load.caller.as_deref().is_some_and(|path| base_name(path).starts_with("libgpuwhy"));
    let arrival = driver.id.0.saturating_sub(usize::from(is_opened_by_shim));
    let mut earlier = vec![(None, &process.exe)];
    for mapping in process.mappings().take_while(|mapping| mapping.id.0 < arrival) {
        // A stub has a rule of its own.
        if mapping.found.file.family() != Some(Family::CudaDriver) {
            earlier.push((Some(mapping.id), &mapping.found.file.real_path));
        }
    }
    for (load, path) in earlier {
        match symbols.binding_in(path) {
            None => {}
            Some(Binding::Local) if is_driver_there_at_start => {}
            Some(_) => return Fact::Known(Shadow { path: path.clone(), load }),
        }
    }
    Fact::Absent
}
