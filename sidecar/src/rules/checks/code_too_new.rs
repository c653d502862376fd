use crate::catalogue::targets::{self, Release};
use crate::catalogue::{Vendor, major_minor, nvidia};
use crate::rules::common::device_code::{RunShows, each_carrier, severity_of_unusable, targets, unread};
use crate::rules::common::layers::{Fit, Stack, Tier};
use crate::rules::{Code, Finding, Layer, Outcome, Rule};
use crate::snapshot::Snapshot;
use crate::snapshot::device_code::{Carrier, Image};
use crate::text::base_name;

pub const RULE: Rule =
    Rule { layer: Layer::Code, page: include_str!("code_too_new.md"), checks: &[in_runs, check], causes: &[] };

/// Each program's driver, against the images that it would take for the program's GPU.
fn in_runs(snapshot: &Snapshot) -> Vec<Outcome> {
    let shows = RunShows::of(snapshot, Code::CodeTooNew);
    let mut outcomes = Vec::new();
    for setup in snapshot.setups_of(Vendor::Nvidia) {
        let stack = Stack::of(snapshot, setup);
        let gpu = snapshot.gpus(setup).into_iter().find(|gpu| gpu.index.is_some()).and_then(|gpu| gpu.target);
        let driver = setup.runtime.as_ref().and_then(|runtime| runtime.file.version());
        for (part, carrier) in stack.code() {
            let image = match &gpu {
                Some(gpu) => chosen(&stack, carrier, gpu),
                None => newest(carrier),
            };
            match for_driver(driver, carrier, image) {
                Outcome::Fault(finding) => {
                    let Some(severity) = severity_of_unusable(snapshot, setup, &stack, part, shows) else { continue };
                    let finding = finding.file(&carrier.path).vendor(Vendor::Nvidia);
                    outcomes.push(Finding { severity, process: setup.process, ..finding }.into());
                }
                // The release of a cubin is not in its header.
                outcome if part.tier == Tier::Program => outcomes.push(outcome),
                _ => {}
            }
        }
    }
    outcomes
}

fn chosen<'a>(stack: &Stack, carrier: &'a Carrier, gpu: &str) -> Option<(&'a Image, Release)> {
    let is_ptx = match stack.fit(carrier, gpu) {
        Fit::MachineCode => false,
        Fit::Ptx => true,
        Fit::SwitchedOff(_) | Fit::None | Fit::Unknown => return None,
    };
    let is_used = |image: &&Image| image.is_ptx == is_ptx && targets::runs_on(&image.target, gpu) == Some(true);
    with_latest_toolkit(carrier.images.iter().filter(is_used))
}

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    let debuggable = packages_with_debuggable_code(snapshot);
    let is_in_one = |carrier: &Carrier| {
        let owner = snapshot.packages.as_ref().and_then(|packages| packages.owners.get(&carrier.path));
        owner.is_some_and(|owner| debuggable.contains(owner))
    };
    each_carrier(snapshot, |carrier| match carrier.images.first().map(|image| image.vendor) {
        Some(Vendor::Amd) if is_in_one(carrier) => vec![Outcome::Pass],
        Some(Vendor::Amd) => vec![for_dbgapi(snapshot, carrier)],
        _ if snapshot.packages.is_some() => {
            let driver = snapshot.device_code.as_ref().and_then(|code| code.cuda_driver.as_deref());
            [for_driver(driver, carrier, newest(carrier))].into_iter().chain(for_cuda_gdb(snapshot, carrier)).collect()
        }
        _ => Vec::from_iter(for_cuda_gdb(snapshot, carrier)),
    })
}

/// A library may keep a file for each target. As in one file, it is enough that the debugger knows one of them.
fn packages_with_debuggable_code(snapshot: &Snapshot) -> Vec<usize> {
    let Some(packages) = &snapshot.packages else { return Vec::new() };
    let is_debuggable = |carrier: &&Carrier| matches!(for_dbgapi(snapshot, carrier), Outcome::Pass);
    let mut by_package = packages.carriers(snapshot.device_code.as_ref());
    by_package.retain(|_, carriers| carriers.iter().any(is_debuggable));
    by_package.into_keys().collect()
}

/// For a GPU that is not known, one of the cubins is taken to fit.
fn newest(carrier: &Carrier) -> Option<(&Image, Release)> {
    let has_cubins = carrier.images.iter().any(|image| !image.is_ptx);
    with_latest_toolkit(carrier.images.iter().filter(|image| image.is_ptx != has_cubins))
}

fn with_latest_toolkit<'a>(images: impl Iterator<Item = &'a Image>) -> Option<(&'a Image, Release)> {
    images.filter_map(|image| Some((image, image.toolkit?))).max_by_key(|(_, toolkit)| *toolkit)
}

fn for_driver(driver: Option<&str>, carrier: &Carrier, image: Option<(&Image, Release)>) -> Outcome {
    let Some((driver, branch)) = driver.and_then(|version| Some((version, nvidia::branch(version)?))) else {
        return Outcome::not_checked("there is no CUDA driver of a known version to compare the device code with");
    };
    // A cubin runs on any driver of its major release. PTX needs a driver that is as new as its toolkit.
    let needs = |(image, toolkit): (&Image, (u32, u32))| {
        let least = if image.is_ptx { nvidia::branch_of_toolkit(toolkit) } else { nvidia::least_branch(toolkit.0) };
        Some((image.is_ptx, toolkit, least?))
    };
    let Some((is_ptx, (major, minor), least)) = image.and_then(needs) else {
        return Outcome::not_checked(format!("{} has no code for this GPU from a known toolkit", carrier.path));
    };
    if branch >= least {
        return unread(carrier).unwrap_or(Outcome::Pass);
    }
    let name = base_name(&carrier.path);
    let form = match (is_ptx, carrier.images.iter().all(|image| image.is_ptx)) {
        (false, _) => "cubins",
        (true, true) => "only PTX",
        (true, false) => "no cubin for this GPU, and PTX",
    };
    let rebuild = if is_ptx { "compile a cubin for this GPU (-arch=sm_NN)" } else { "build with an older toolkit" };
    Finding::error(format!(
        "{name} has {form} of CUDA {major}.{minor}, which needs driver {least}; this one is {driver}"
    ))
    .evidence(format!("{} has code for {}", carrier.path, targets(&carrier.images)))
    .fix(format!("{rebuild}, or update the driver to {least} or later"))
    .into()
}

fn for_cuda_gdb(snapshot: &Snapshot, carrier: &Carrier) -> Option<Outcome> {
    let debugger = snapshot.debugger(Vendor::Nvidia)?;
    let Some((own_major, own_minor)) = debugger.version.as_deref().and_then(major_minor) else {
        return Some(Outcome::not_checked(format!("{} does not say its release", debugger.path)));
    };
    let (_, (major, minor)) = newest(carrier)?;
    let name = base_name(&carrier.path);
    let finding =
        Finding::warning(format!("{name} is from CUDA {major}.{minor}, and cuda-gdb from {own_major}.{own_minor}"))
            .evidence(format!("{} may not read the cubins of a later major release", debugger.path))
            .fix(format!("use the cuda-gdb of CUDA {major}.{minor} or later"));
    Some((major > own_major).then_some(finding).into())
}

fn for_dbgapi(snapshot: &Snapshot, carrier: &Carrier) -> Outcome {
    let packaged = || snapshot.packages.as_ref()?.dbgapis.first();
    let Some(dbgapi) = snapshot.dbgapi().or_else(packaged) else {
        return Outcome::not_checked("there is no rocgdb or dbgapi to compare the device code with");
    };
    // Generic code runs on a whole family of GPUs, so its name says nothing about the one in use.
    let answer = |image: &Image| if image.target.ends_with("generic") { None } else { dbgapi.supports(&image.target) };
    let version = dbgapi.version().unwrap_or("of an unknown version");
    if carrier.images.iter().any(|image| answer(image) == Some(true)) {
        return Outcome::Pass;
    }
    if carrier.images.iter().any(|image| answer(image).is_none()) {
        return Outcome::not_checked(format!("whether dbgapi {version} has {} is not known", targets(&carrier.images)));
    }
    let name = base_name(&carrier.path);
    let targets = targets(&carrier.images);
    let finding = Finding::warning(format!("{name} has code only for {targets}, which dbgapi {version} cannot debug"))
        .evidence(format!("dbgapi is {}", dbgapi.found.file.real_path))
        .fix("use the rocgdb of a ROCm release that supports this GPU");
    unread(carrier).unwrap_or(finding.into())
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::CodeTooNew;
    use crate::rules::common::package::testing::{audited, carrier, package, with_code};
    use crate::rules::testing::{Answer, ERROR, WARNING, answer, healthy};
    use crate::snapshot::Snapshot;
    use crate::snapshot::device_code::Carrier;

    #[test]
    fn cubins_need_a_driver_of_their_major_release() {
        let on = |driver: Option<&str>| {
            let mut snapshot = with_code(audited(package(&[])), carrier(&["sm_90"]));
            snapshot.device_code.as_mut().unwrap().cuda_driver = driver.map(str::to_owned);
            answer(CodeTooNew, &snapshot)
        };
        assert_eq!(on(Some("575.57.08")), ERROR);
        assert_eq!(on(Some("580.95.05")), Answer::Passed);
        assert_eq!(on(None), Answer::NotChecked);
    }

    #[test]
    fn one_target_that_the_dbgapi_knows_is_enough() {
        let with = |targets| answer(CodeTooNew, &with_code(healthy(Vendor::Amd), carrier(targets)));
        assert_eq!(with(&["gfx950"]), WARNING);
        assert_eq!(with(&["gfx950", "gfx90a"]), Answer::Passed);
    }

    #[test]
    fn so_is_one_in_another_file_of_the_package() {
        let mut packages = package(&[]);
        packages.owners.insert("/usr/lib/old.co".to_owned(), 0);
        let mut audit = with_code(Snapshot { packages: Some(packages), ..healthy(Vendor::Amd) }, carrier(&["gfx90a"]));
        let old = Carrier { path: "/usr/lib/old.co".to_owned(), ..carrier(&["gfx803"]) };
        audit.device_code.as_mut().unwrap().carriers.push(old);
        assert_eq!(answer(CodeTooNew, &audit), Answer::Passed);
    }
}
