//! The machine with no program: its installs, and what a program would get from each vendor.

use super::Machine;
use super::system::{host, installs, own_process, setup};
use crate::snapshot::{Debugger, File, Host, Snapshot};
use crate::text::dir_name;
use crate::vendors::tracers::{self, TOOLS};
use crate::vendors::{Family, Vendor};

impl Machine {
    pub fn doctor(&self) -> Snapshot {
        let (root, env, cwd) = (self.root(), &self.env, self.cwd.as_str());
        let host = host::read(root, env);
        let named = self.named_debugger(Vendor::ALL.into_iter().find(|vendor| host.has_hardware(*vendor)));
        let of_vendor =
            |vendor| named.clone().filter(|it| it.vendor == vendor).or_else(|| self.finder(root).find(vendor));
        let own: Vec<_> = Vendor::ALL.into_iter().filter_map(of_vendor).collect();
        let dbgapi_dir = own.iter().find_map(|it| Some(dir_name(&it.dbgapi.as_ref()?.found.file.real_path).to_owned()));
        let installed = installs::all(root, env, cwd, dbgapi_dir.as_slice());
        let vendors = self.vendors_of_concern(&host, &installed, &own, named.as_ref());

        let copies = |family| installed.iter().filter(move |file| file.family() == Some(family));
        let debugger = |vendor: &Vendor| {
            let bare = || self.finder(root).bare_dbgapi(&copies(Family::Dbgapi).next()?.real_path);
            let found = own.iter().find(|it| it.vendor == *vendor).cloned().or_else(|| self.find_debugger(*vendor));
            found.or_else(|| bare().filter(|_| *vendor == Vendor::Amd))
        };
        let debuggers = vendors.iter().filter_map(debugger).collect();
        let hsa = copies(Family::Hsa).min_by_key(|file| Some(dir_name(&file.real_path)) != dbgapi_dir.as_deref());
        let setup = |vendor: &Vendor| setup::of_machine(root, *vendor, env, cwd, vendor.pick(hsa, None));
        let setups = vendors.iter().map(setup).collect();
        let (origin, host, installed) = (own_process::origin(), Some(host), Some(installed));
        Snapshot { origin, setups, debuggers, host, installed, ..Snapshot::default() }
    }

    /// Beside a vendor with both hardware and software, another's stray library or display chip is of no concern.
    fn vendors_of_concern(
        &self,
        host: &Host,
        installed: &[File],
        debuggers: &[Debugger],
        named: Option<&Debugger>,
    ) -> Vec<Vendor> {
        let has_software = |vendor: Vendor| {
            let mut families = installed.iter().filter_map(File::family).filter(|family| family.vendor() == vendor);
            families.any(|family| family.is_runtime() || family == Family::Dbgapi)
                || debuggers.iter().any(|it| it.vendor == vendor)
        };
        let is_asked_for = |vendor: Vendor| {
            named.is_some_and(|debugger| debugger.vendor == vendor)
                || tracers::injections(vendor, &self.env).next().is_some()
                || TOOLS.iter().any(|tool| tool.vendor == vendor && tool.is_in_use(&self.env))
        };
        let presence = |vendor: Vendor| u8::from(host.has_hardware(vendor)) + u8::from(has_software(vendor));
        let fullest = Vendor::ALL.map(presence).into_iter().fold(1, u8::max);
        Vendor::ALL.into_iter().filter(|vendor| presence(*vendor) == fullest || is_asked_for(*vendor)).collect()
    }
}
