//! A profiler, or the CUPTI behind one, that does not fit the CUDA driver.

use crate::catalogue::families::version_suffix;
use crate::catalogue::profilers::{self, Profiler};
use crate::catalogue::{Family, major_minor, numbers, nvidia};
use crate::rules::common::process::each_program;
use crate::rules::{Finding, Outcome};
use crate::snapshot::{Mapping, Process, Snapshot};

pub fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    if snapshot.profilers.is_empty() {
        return Vec::new();
    }
    each_program(snapshot, |process| judge(snapshot, process).map(Outcome::from))
}

fn judge(snapshot: &Snapshot, process: &Process) -> Option<Finding> {
    let driver = process.copy_in_use(Family::CudaDriver)?;
    let version = driver.found.file.version()?;
    let branch = nvidia::branch(version)?;
    for (name, library, toolkit) in needs(snapshot, process) {
        if let Some(least) = nvidia::least_branch(toolkit).filter(|least| branch < *least) {
            let summary = format!("{name} is from CUDA {toolkit} and needs driver {least}; this one is {version}");
            let fix = format!("use the {name} of an older CUDA, or upgrade the driver");
            return Some(Finding::error(summary).mapping(&library, "").load(driver.id, "").fix(fix));
        }
    }
    // nsys ships a CUPTI for each driver that it knows, and falls back to its newest.
    let cupti = process.copies_of(Family::Cupti).find(|copy| process.is_loaded_by_profiler(copy.id))?;
    process.profiled_by(Profiler::Nsys)?;
    let toolkit = toolkit_of(&cupti)?;
    nvidia::least_branch(toolkit + 1).filter(|next| branch >= *next)?;
    let summary = format!("driver {version} is newer than this nsys, which falls back to the CUPTI of CUDA {toolkit}");
    Some(Finding::warning(summary).mapping(&cupti, "").load(driver.id, "").fix("use a newer Nsight Systems"))
}

/// Each tool in the process whose release of CUDA is known.
fn needs<'a>(snapshot: &Snapshot, process: &'a Process) -> Vec<(&'static str, Mapping<'a>, u32)> {
    let mut needs = Vec::new();
    for cupti in process.own_cuptis() {
        needs.extend(toolkit_of(&cupti).map(|toolkit| ("CUPTI", cupti, toolkit)));
    }
    let ncu = snapshot.profilers.iter().find(|tool| tool.profiler == Profiler::Ncu);
    let toolkit = ncu.and_then(|ncu| profilers::toolkit_of_ncu(major_minor(ncu.release.as_ref()?)?));
    needs.extend(process.profiled_by(Profiler::Ncu).zip(toolkit).map(|(library, toolkit)| ("ncu", library, toolkit)));
    needs
}

/// The file is named by year, and only the SONAME by CUDA's release.
fn toolkit_of(cupti: &Mapping) -> Option<u32> {
    numbers(version_suffix(cupti.found.file.soname.as_ref()?)?).first().copied().filter(|major| *major < 100)
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::catalogue::profilers::Profiler;
    use crate::rules::Code::DriverMismatch;
    use crate::rules::testing::{Answer, ERROR, answer, healthy, library};
    use crate::snapshot::profiler::Profiling;
    use crate::snapshot::{Fact, LoadId};

    #[test]
    fn ncu_needs_the_driver_of_its_own_cuda() {
        for (release, expected) in [("2025.3", ERROR), ("2025.2", Answer::Passed)] {
            let mut run = healthy(Vendor::Nvidia);
            let driver = library("/usr/lib/libcuda.so.575.57.08");
            run.host.as_mut().unwrap().nvidia.kernel_module = Fact::Known("575.57.08".to_owned());
            run.setups[0].runtime.as_mut().unwrap().file = driver.clone();
            run.processes[0].loads[LoadId(0)].found.as_mut().unwrap().file = driver;
            run.processes[0].opens("libcuda-injection.so", library("/opt/ncu/libcuda-injection.so"));
            run.profilers = vec![Profiling { release: Some(release.to_owned()), ..Profiling::of(Profiler::Ncu) }];
            assert_eq!(answer(DriverMismatch, &run), expected);
        }
    }
}
