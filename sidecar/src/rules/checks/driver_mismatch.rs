mod fabric;
mod parts;
mod profilers;

use crate::catalogue::{Family, Vendor, numbers};
use crate::rules::common::debugger::got_gpu;
use crate::rules::common::host::each_setup;
use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::{File, Found, Host, Setup, Snapshot, Via};
use crate::text::dir_name;

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("driver_mismatch.md"),
    checks: &[check, parts::nvml, parts::toolkit, fabric::check, profilers::check],
    causes: &[],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &[Vendor::Nvidia], |host, setup| judge(snapshot, host, setup))
}

fn judge(snapshot: &Snapshot, host: &Host, setup: &Setup) -> Outcome {
    let version = setup.runtime.as_ref().and_then(|driver| driver.file.version());
    let (Some(driver), Some(version)) = (&setup.runtime, version) else {
        return Outcome::not_checked("no CUDA driver of a known version was found");
    };
    if host.wsl || host.jetson {
        return Outcome::not_checked("on this platform the driver has no module version to match");
    }
    let module = &host.nvidia.kernel_module;
    match module.known() {
        None => Outcome::not_checked(module.why_unknown().unwrap_or("no NVIDIA kernel module is loaded")),
        Some(module) if fits(&driver.file, module) || got_gpu(snapshot, setup) => Outcome::Pass,
        Some(module) => mismatch(driver, version, module, fitting_copy(snapshot, setup, module)).into(),
    }
}

fn kernel_branches(driver: &File) -> &[u32] {
    driver.gpu.as_ref().map_or(&[], |gpu| &gpu.kernel_branches)
}

fn fits(driver: &File, module: &str) -> bool {
    let own = driver.version().map(numbers).unwrap_or_default();
    let kernel = numbers(module);
    let is_same = own.len() > 1 && own.iter().zip(&kernel).all(|(own, kernel)| own == kernel);
    is_same || (kernel < own && kernel.first().is_some_and(|branch| kernel_branches(driver).contains(branch)))
}

fn fitting_copy<'a>(snapshot: &'a Snapshot, setup: &Setup, module: &str) -> Option<&'a File> {
    let loads = setup.process.and_then(|index| snapshot.process(index)).into_iter().flat_map(|it| &it.loads);
    let mut copies =
        loads.flat_map(|load| &load.lost).map(|copy| &copy.file).chain(snapshot.installed.iter().flatten());
    copies.find(|file| file.family() == Some(Family::CudaDriver) && fits(file, module))
}

fn mismatch(driver: &Found, version: &str, module: &str, better: Option<&File>) -> Finding {
    let branches: Vec<_> = kernel_branches(&driver.file).iter().map(u32::to_string).collect();
    let is_in_the_way = better.is_some() || numbers(version) < numbers(module) && !branches.is_empty();
    let fix = match &driver.via {
        Via::Cache { conf: Some(conf) } if is_in_the_way => {
            format!("remove {} from {}, and run ldconfig", conf.dir, conf.file)
        }
        _ if is_in_the_way => format!("take {} off the search path", dir_name(&driver.path)),
        _ => "reboot, to load the installed driver's module; if they still differ, reinstall the driver".to_owned(),
    };
    Finding::error(format!("the CUDA driver library is version {version}, and the kernel module is {module}"))
        .evidence(format!("{} is found by {}", driver.path, driver.via))
        .any_evidence(
            (!branches.is_empty()).then(|| format!("it runs on older modules of branches {}", branches.join(", "))),
        )
        .any_evidence(better.map(|file| format!("{} fits the module, and lost", file.real_path)))
        .fix(fix)
        .file(&driver.file.real_path)
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::catalogue::platforms::Platform;
    use crate::rules::Code::DriverMismatch;
    use crate::rules::testing::{Answer, ERROR, WARNING, answer, healthy};
    use crate::snapshot::start::StartResult;
    use crate::snapshot::{Fabric, Fact, Host, LoadId};

    fn with(change: impl FnOnce(&mut Host)) -> Answer {
        let mut snapshot = healthy(Vendor::Nvidia);
        let host = snapshot.host.as_mut().unwrap();
        host.nvidia.fabric = Fact::Absent;
        change(host);
        snapshot.processes[0].starts = None;
        answer(DriverMismatch, &snapshot)
    }

    fn switches(manager_runs: bool, manager_version: Option<&str>) -> Fact<Fabric> {
        let manager_version = manager_version.map(str::to_owned);
        Fact::Known(Fabric { switches: 4, manager_runs: Fact::Known(manager_runs), manager_version })
    }

    #[test]
    fn the_module_has_to_be_of_the_librarys_version() {
        assert_eq!(with(|_| {}), Answer::Passed);
        assert_eq!(with(|host| host.nvidia.kernel_module = Fact::Known("580.82.07".to_owned())), ERROR);
    }

    #[test]
    fn nvswitches_need_a_running_fabric_manager() {
        assert_eq!(with(|host| host.nvidia.fabric = switches(true, None)), Answer::Passed);
        assert_eq!(with(|host| host.nvidia.fabric = switches(false, Some("580.95.05"))), WARNING);
        assert_eq!(with(|host| host.nvidia.fabric = switches(false, Some("580.82.07"))), ERROR);
    }

    #[test]
    fn a_container_cannot_see_the_hosts_fabric_manager() {
        let in_container = |host: &mut Host| {
            host.nvidia.fabric = switches(false, None);
            host.container = Some(Platform::Docker);
        };
        assert_eq!(with(in_container), Answer::NotChecked);
    }

    #[test]
    fn what_came_of_the_start_settles_the_doubt() {
        for (result, expected) in [(StartResult::Held, Answer::Passed), (StartResult::Failed, ERROR)] {
            let mut snapshot = healthy(Vendor::Nvidia);
            snapshot.host.as_mut().unwrap().nvidia.fabric = switches(false, None);
            snapshot.processes[0].starts = None;
            snapshot.processes[0].starts_runtime(Vendor::Nvidia, LoadId(0), result);
            assert_eq!(answer(DriverMismatch, &snapshot), expected);
        }
    }
}
