use crate::catalogue::platforms::Platform;
use crate::catalogue::{Vendor, nvidia};
use crate::rules::common::debugger::{asks_for_legacy_backend, driver_branch, has_legacy_backend};
use crate::rules::common::failure;
use crate::rules::{Change, Code, Finding, Layer, Outcome, Rule};
use crate::snapshot::{Failure, Found, Host, Lookup, Setup, Snapshot};
use crate::text::dir_name;

pub const RULE: Rule = Rule {
    layer: Layer::Debugger,
    page: include_str!("debugger_backend_missing.md"),
    checks: &[check],
    causes: &[Code::DebuggerVersionMismatch, Code::StubLoaded, Code::TmpdirUnusable],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for setup in snapshot.setups_of(Vendor::Nvidia) {
        let Some(driver) = &setup.runtime else { continue };
        outcomes.push(judge(snapshot, setup, driver).map(|finding| finding.vendor(Vendor::Nvidia)));
    }
    outcomes
}

fn judge(snapshot: &Snapshot, setup: &Setup, driver: &Found) -> Outcome {
    let is_early = driver_branch(setup).is_some_and(|branch| branch < nvidia::FIRST_BRANCH_WITH_BACKEND);
    // Both use the back end that is built into the driver.
    if is_early || (asks_for_legacy_backend(setup) && has_legacy_backend(snapshot, setup)) {
        return Outcome::Pass;
    }
    let host = snapshot.host.as_ref();
    match &setup.backend {
        None => Outcome::not_checked("the program's files cannot be read from here"),
        Some(Err(why)) => no_backend(why, driver, host).into(),
        // WSL's forwarder looks like a stub.
        Some(Ok(_)) if host.is_some_and(|host| host.wsl) => Outcome::Pass,
        Some(Ok(_)) => setup.helper_driver.as_ref().and_then(|lookup| no_driver_for_helper(lookup, driver)).into(),
    }
}

fn no_backend(why: &Failure, driver: &Found, host: Option<&Host>) -> Finding {
    let finding = failure::error("the CUDA driver will not find the debugger back end", why)
        .evidence(format!("predicted: {} opens it only under cuda-gdb, by its bare name", driver.path))
        .file(&driver.file.real_path);
    match why.cause.missed_copy() {
        Some(path) if why.cause.intended_copy().is_none() => {
            finding.fix(Change::prepend_to("LD_LIBRARY_PATH", dir_name(path)))
        }
        _ if why.cause.is_not_installed() && why.chain.is_empty() => finding.fix(where_to_get_it(host)),
        _ => finding,
    }
}

fn where_to_get_it(host: Option<&Host>) -> String {
    let name = nvidia::BACKEND_NAME;
    match host {
        Some(Host { jetson: true, .. }) => {
            format!("some Jetson releases ship no {name}: install L4T's debugger, or upgrade JetPack")
        }
        Some(Host { container: Some(Platform::Apptainer), .. }) => {
            format!("add {name} to Apptainer's nvliblist.conf, or bind the host's copy into the container")
        }
        Some(Host { container: Some(container), .. }) if container.is_oci() => {
            format!("install {name} on the host, and upgrade the NVIDIA Container Toolkit to mount it")
        }
        Some(Host { wsl: true, .. }) => format!("upgrade the Windows driver, which supplies {name} to WSL"),
        _ => format!("install the driver package that holds {name}, in the driver's own version"),
    }
}

fn no_driver_for_helper(lookup: &Lookup, driver: &Found) -> Option<Finding> {
    let what = "the debugger back end's helper program will not get the CUDA driver";
    let finding = match lookup {
        Err(why) => failure::error(what, why),
        Ok(found) if found.file.is_stub() => {
            Finding::error(format!("{what}: it gets the stub {}, by {}", found.path, found.via))
                .file(&found.file.real_path)
        }
        Ok(_) => return None,
    };
    Some(
        finding
            .evidence("cuda-gdb would say \"Debug Agent failed to initialize in the allotted time\"")
            .fix(Change::prepend_to("LD_LIBRARY_PATH", dir_name(&driver.file.real_path))),
    )
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::DebuggerBackendMissing;
    use crate::rules::testing::{Answer, ERROR, answer, found, healthy, library};

    #[test]
    fn a_driver_needs_a_back_end_from_branch_520() {
        let mut snapshot = healthy(Vendor::Nvidia);
        assert_eq!(answer(DebuggerBackendMissing, &snapshot), Answer::Passed);
        snapshot.setups[0].backend = Some(Err(Box::default()));
        assert_eq!(answer(DebuggerBackendMissing, &snapshot), ERROR);
        snapshot.setups[0].runtime = Some(found(library("/usr/lib/libcuda.so.515.105.01")));
        assert_eq!(answer(DebuggerBackendMissing, &snapshot), Answer::Passed);
    }
}
