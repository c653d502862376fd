//! The machine with no program: its installs, and what a program would get from each vendor.

use super::Machine;
use super::system::software;
use super::system::{device_code, host, installs, own_process, setup};
use crate::catalogue::tracers::{self, TOOLS};
use crate::catalogue::{Family, Vendor};
use crate::snapshot::{Command, Debugger, Env, File, Host, Snapshot};
use crate::text::dir_name;

impl Machine {
    pub fn doctor(&self) -> Snapshot {
        let root = self.root();
        let host = host::read(root, &self.env);
        let named = self.named_debugger(Vendor::ALL.into_iter().find(|vendor| host.has_hardware(*vendor)));
        let mut own = Vec::new();
        for vendor in Vendor::ALL {
            let of_vendor = named.clone().filter(|debugger| debugger.vendor == vendor);
            own.extend(of_vendor.or_else(|| self.finder(root).find(vendor)));
        }
        let dbgapi = own.iter().find_map(|debugger| debugger.dbgapi.as_ref());
        let dbgapi_dir = dbgapi.map(|dbgapi| dir_name(&dbgapi.found.file.real_path).to_owned());
        let installed = installs::all(root, &self.env, &self.cwd, dbgapi_dir.as_slice());
        // ROCm's runtime is usually off the search path. The one beside the debugger is the likeliest to be used.
        let runtimes = installed.iter().filter(|file| file.family() == Some(Family::Hsa));
        let hsa = runtimes.min_by_key(|file| Some(dir_name(&file.real_path)) != dbgapi_dir.as_deref());

        let mut snapshot = Snapshot { command: Command::Doctor, origin: own_process::origin(), ..Snapshot::default() };
        for vendor in self.vendors_of_concern(&host, &installed, &own, named.as_ref()) {
            let found = own.iter().find(|debugger| debugger.vendor == vendor).cloned();
            snapshot.debuggers.extend(found.or_else(|| self.debugger_outside_root(vendor)));
            snapshot.setups.push(setup::of_machine(root, vendor, &self.env, &self.cwd, vendor.pick(hsa, None)));
        }
        snapshot.host = Some(host);
        snapshot.installed = Some(installed);
        snapshot.software = software::installed(&self.local, &self.env, &self.cwd);
        self.add_alternatives(&mut snapshot);
        host::platform::mark_linux_builds(&mut snapshot, root);
        device_code::add_installed(&mut snapshot, root, &self.local);
        snapshot
    }

    /// Beside a vendor with both hardware and software, another's stray library or display chip is of no concern.
    fn vendors_of_concern(
        &self,
        host: &Host,
        installed: &[File],
        debuggers: &[Debugger],
        named: Option<&Debugger>,
    ) -> Vec<Vendor> {
        let presence =
            |vendor| u8::from(host.has_hardware(vendor)) + u8::from(has_software(vendor, installed, debuggers));
        let fullest = Vendor::ALL.map(presence).into_iter().fold(1, u8::max);
        let mut vendors = Vec::new();
        for vendor in Vendor::ALL {
            let is_named = named.is_some_and(|debugger| debugger.vendor == vendor);
            if presence(vendor) == fullest || is_named || has_tracer(vendor, &self.env) {
                vendors.push(vendor);
            }
        }
        vendors
    }
}

fn has_software(vendor: Vendor, installed: &[File], debuggers: &[Debugger]) -> bool {
    let mut families = installed.iter().filter_map(File::family).filter(|family| family.vendor() == vendor);
    families.any(|family| family.is_runtime() || family == Family::Dbgapi)
        || debuggers.iter().any(|debugger| debugger.vendor == vendor)
}

fn has_tracer(vendor: Vendor, env: &Env) -> bool {
    tracers::injections(vendor, env).next().is_some()
        || TOOLS.iter().any(|tool| tool.vendor == vendor && tool.is_in_use(env))
}
