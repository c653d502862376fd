mod log;
mod package;

use crate::rules::Code;
use crate::rules::common::process::{caller_name, each_program, misleads_backend, unless_wsl};
use crate::rules::{Finding, Layer, Outcome, Remedy, Rule};
use crate::snapshot::{Found, Mapping, Nature, Process, Snapshot, Via};
use crate::text::base_name;
use crate::vendors::{Family, Vendor};

pub const RULE: Rule = Rule {
    layer: Layer::Loader,
    page: include_str!("page.md"),
    checks: &[in_programs, on_the_search_path, package::check],
    messages: log::MESSAGES,
    explains: &[Code::UnversionedName, Code::DebuggerBackendMissing],
};

pub const WHAT_A_STUB_DOES: &str =
    "a stub is only for linking: every call returns error 34, and cuda-gdb finds no driver";

fn in_programs(snapshot: &Snapshot) -> Vec<Outcome> {
    each_program(snapshot, |process| {
        let drivers: Vec<_> = process.mappings_of(Family::CudaDriver).collect();
        let has = |nature| drivers.iter().find(|driver| driver.found.file.nature() == Some(nature));
        let judge = || match (has(Nature::Stub), has(Nature::Unread)) {
            (Some(stub), _) => stub_in(process, stub).into(),
            (None, Some(unread)) => Outcome::not_checked(format!("{} cannot be read", unread.found.path)),
            (None, None) => Outcome::Pass,
        };
        (!drivers.is_empty()).then(|| unless_wsl(snapshot, judge))
    })
}

fn stub_in(process: &Process, stub: &Mapping) -> Finding {
    let real = process.copies_of(Family::CudaDriver).next();
    let finding = match (&real, process.driver_start) {
        (None, _) => {
            Finding::error("the program got CUDA's link stub in place of the driver").evidence(WHAT_A_STUB_DOES)
        }
        (Some(_), None) => Finding::warning("CUDA's link stub is loaded beside the driver, and no cuInit was seen"),
        (Some(real), Some(start)) if (real.id..start.after).contains(&stub.id) && stub.is_mapped_at(start.after) => {
            let what = "CUDA's link stub was loaded after the driver and before cuInit";
            match misleads_backend(stub) {
                true => Finding::error(format!("{what}, which crashes cuda-gdb's back end")),
                false => {
                    Finding::warning(format!("{what}; cuda-gdb works only because the file is not named libcuda.so"))
                }
            }
        }
        (Some(_), Some(_)) => Finding::note("CUDA's link stub is loaded, but cuInit ran in the real driver"),
    };
    let mut finding = finding.mapping(stub, "stub");
    let mut later = process.numbered_loads().skip(stub.id.0 + 1);
    if let Some((index, _)) = later.find(|(_, load)| load.mapping == Some(stub.id) && load.name() != stub.load.name()) {
        finding = finding.load(index, "the stub answers to this name too");
    }
    if let Some(real) = &real {
        finding = finding.load(real.id, "real driver");
    }
    let by_soname =
        stub.load.by_soname.as_deref().and_then(|lookup| lookup.as_ref().ok()).filter(|it| !it.file.is_stub());
    let lost = stub.load.lost.iter().find(|copy| !copy.file.is_stub()).or(by_soname);
    finding = finding.any_evidence(lost.map(|copy| format!("the real driver lost: {} ({})", copy.path, copy.via)));
    let soname = Vendor::Nvidia.runtime_name();
    match stub.load.is_at_run_time() && (by_soname.is_some() || stub.found.via == Via::Path) {
        true => finding
            .fix(format!("make {} open \"{soname}\", not \"{}\"", caller_name(stub), stub.load.name()))
            .remedy(stub.id, Remedy::AskFor(soname.to_owned())),
        false => finding.fix(removal(stub.found)),
    }
}

/// What any program would get, for `doctor`.
fn on_the_search_path(snapshot: &Snapshot) -> Vec<Outcome> {
    let setups = snapshot.setups.iter().filter(|setup| setup.process.is_none());
    let drivers = setups.filter_map(|setup| setup.helper_driver.as_ref()?.as_ref().ok());
    let stub = |found: &Found| {
        Finding::error(format!("programs get CUDA's link stub for {}", base_name(&found.path)))
            .evidence(format!("{} is found by {}", found.path, found.via))
            .evidence(WHAT_A_STUB_DOES)
            .fix(removal(found))
            .file(&found.file.real_path)
            .vendor(Vendor::Nvidia)
    };
    drivers.map(|found| unless_wsl(snapshot, || found.file.is_stub().then(|| stub(found)).into())).collect()
}

fn removal(stub: &Found) -> String {
    match &stub.via {
        Via::LibraryPath { .. } | Via::Rpath { .. } | Via::Runpath { .. } | Via::PathFile { .. } => {
            format!("remove {}; pass a stubs folder to the linker only, with -L", stub.via)
        }
        Via::Cache { conf: Some(conf) } => format!("remove {} from {}, and run ldconfig", conf.dir, conf.file),
        _ => format!("remove {}, and install the driver", stub.path),
    }
}
