mod package;

use std::cmp::Ordering;

use crate::catalogue::{Vendor, major_minor, numbers, nvidia};
use crate::rules::Code;
use crate::rules::common::debugger::{driver_branch, not_found, offer_alternative};
use crate::rules::common::failure;
use crate::rules::{Change, Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::{Dbgapi, Debugger, Found, Setup, Snapshot};
use crate::text::dir_name;

pub const RULE: Rule = Rule {
    layer: Layer::Debugger,
    page: include_str!("debugger_version_mismatch.md"),
    checks: &[rocm, cuda, package::check],
    causes: &[Code::RuntimeLoadedTwice],
};

fn rocm(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    outcomes.extend(snapshot.debugger(Vendor::Amd).and_then(dbgapi_against_rocgdb).map(Outcome::from));
    for setup in snapshot.setups_of(Vendor::Amd) {
        outcomes.push(match (snapshot.dbgapi(), &setup.runtime) {
            (Some(dbgapi), Some(runtime)) => dbgapi_against_runtime(dbgapi, runtime),
            (None, _) if snapshot.debugger(Vendor::Amd).is_some() => {
                Outcome::not_checked("rocgdb's dbgapi was not found")
            }
            (None, _) => Outcome::not_checked(not_found(Vendor::Amd)),
            (_, None) => Outcome::not_checked("no HSA runtime was found"),
        });
    }
    let complete = |finding: Finding| match snapshot.debugger(Vendor::Amd) {
        Some(debugger) if debugger.own_dbgapi.is_none() => offer_alternative(finding, snapshot, debugger),
        _ => finding,
    };
    outcomes.into_iter().map(|outcome| outcome.map(|finding| complete(finding).vendor(Vendor::Amd))).collect()
}

fn dbgapi_against_rocgdb(debugger: &Debugger) -> Option<Finding> {
    let what = "rocgdb gets another librocm-dbgapi than it was built for";
    if let Some(why) = debugger.dbgapi_failure() {
        return Some(failure::error(what, why));
    }
    let got = debugger.dbgapi.as_ref()?;
    let got_version = got.version()?;
    let own = debugger.own_dbgapi.as_ref()?;
    let own_version = own.file.version()?;
    let severity = match major_minor(got_version)?.cmp(&major_minor(own_version)?) {
        Ordering::Less => Severity::Error,
        Ordering::Equal => return None,
        Ordering::Greater => Severity::Warning,
    };
    let advice = || format!("take {} off the search path of {}", dir_name(&got.found.path), debugger.path).into();
    Some(
        Finding::new(severity, format!("{what}: {got_version} and not {own_version}"))
            .evidence(format!("{} wins, by {}", got.found.path, got.found.via))
            .evidence(format!("its own is {}", own.path))
            .fix(failure::take_off_path([&got.found]).unwrap_or_else(advice))
            .file(&got.found.file.real_path)
            .file(&own.path),
    )
}

pub fn dbgapi_against_runtime(dbgapi: &Dbgapi, runtime: &Found) -> Outcome {
    let untold = |what: String| Outcome::not_checked(format!("{what}; `doctor --ask` asks it"));
    let Some(version) = dbgapi.version() else {
        return untold(format!("{} does not say its version", dbgapi.found.path));
    };
    let Some(accepted) = dbgapi.accepted_r_versions() else {
        return untold(format!("dbgapi {version} is not in this gpuwhy's tables"));
    };
    let Some(r_version) = runtime.file.gpu.as_ref().and_then(|gpu| gpu.r_version) else {
        return untold(format!("the r_version of {} is not known", runtime.file.real_path));
    };
    let range = match accepted[..] {
        _ if accepted.contains(&r_version) => return Outcome::Pass,
        [] => "none".to_owned(),
        [only] => only.to_string(),
        [first, .., last] => format!("{first} to {last}"),
    };
    Finding::error(format!("the HSA runtime has r_version {r_version}, and dbgapi {version} accepts {range}"))
        .evidence(format!("the runtime is {}", runtime.file.real_path))
        .evidence(format!("dbgapi is {}", dbgapi.found.file.real_path))
        .fix("use the rocgdb from the same ROCm release as the runtime")
        .file(&runtime.file.real_path)
        .file(&dbgapi.found.file.real_path)
        .into()
}

fn cuda(snapshot: &Snapshot) -> Vec<Outcome> {
    let mut outcomes = Vec::new();
    for setup in snapshot.setups_of(Vendor::Nvidia) {
        let Some(driver) = &setup.runtime else { continue };
        let outcome = match (driver_branch(setup), helper_against_driver(setup, driver)) {
            (None, _) => Outcome::not_checked(format!("{} does not say its version", driver.path)),
            (_, Some(finding)) => finding.into(),
            (Some(branch), None) => backend_against_driver(setup, driver, branch),
        };
        outcomes.push(outcome.map(|finding| finding.vendor(Vendor::Nvidia)));
    }
    outcomes
}

fn backend_against_driver(setup: &Setup, driver: &Found, branch: u32) -> Outcome {
    let backend = match &setup.backend {
        _ if branch < nvidia::FIRST_BRANCH_WITH_BACKEND => {
            return Outcome::not_checked(format!("driver {branch} is older than this gpuwhy's tables"));
        }
        Some(Ok(backend)) => backend,
        _ => return Outcome::not_checked("there is no debugger back end to compare with the driver"),
    };
    let Some(own) = backend.file.version().and_then(nvidia::branch) else {
        return Outcome::not_checked(format!("{} does not say its version", backend.path));
    };
    let finding = match own.cmp(&branch) {
        Ordering::Equal => return Outcome::Pass,
        Ordering::Greater => {
            Finding::error(format!("the debugger back end ({own}) is newer than the CUDA driver ({branch})"))
                .evidence("the driver would treat it as missing: \"Could not find CUDA Debugger back-end\"")
        }
        Ordering::Less => {
            Finding::warning(format!("the debugger back end ({own}) is older than the CUDA driver ({branch})"))
        }
    };
    finding
        .evidence(format!("{} is found by {}", backend.path, backend.via))
        .fix(format!("let the {} that came with {} be found first", nvidia::BACKEND_NAME, driver.file.real_path))
        .file(&backend.file.real_path)
        .file(&driver.file.real_path)
        .into()
}

fn helper_against_driver(setup: &Setup, driver: &Found) -> Option<Finding> {
    let helpers = setup.helper_driver.as_ref()?.as_ref().ok()?;
    let theirs = helpers.file.version()?;
    let own = driver.file.version()?;
    (numbers(theirs) != numbers(own)).then(|| {
        Finding::error(format!("the program uses CUDA driver {own}, and cuda-gdb's helper program gets {theirs}"))
            .evidence(format!("the helper opens the bare name, and gets {} by {}", helpers.path, helpers.via))
            .evidence("cuda-gdb would report error 10")
            .fix(Change::prepend_to("LD_LIBRARY_PATH", dir_name(&driver.file.real_path)))
            .file(&driver.file.real_path)
            .file(&helpers.file.real_path)
    })
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::DebuggerVersionMismatch;
    use crate::rules::testing::{Answer, ERROR, WARNING, answer, found, healthy, library};
    use crate::snapshot::{DbgapiAnswer, Snapshot};

    fn with_r_version(r_version: u32) -> Snapshot {
        let mut snapshot = healthy(Vendor::Amd);
        snapshot.setups[0].runtime.as_mut().unwrap().file.gpu.as_mut().unwrap().r_version = Some(r_version);
        snapshot
    }

    #[test]
    fn dbgapi_has_to_accept_the_runtime() {
        assert_eq!(answer(DebuggerVersionMismatch, &with_r_version(11)), ERROR);
        assert_eq!(answer(DebuggerVersionMismatch, &with_r_version(10)), Answer::Passed);
    }

    #[test]
    fn its_own_answer_beats_the_tables() {
        let mut snapshot = with_r_version(11);
        let version = "0.77.0".to_owned();
        let said =
            DbgapiAnswer { version, targets: Vec::new(), lists_every_target: true, r_versions: Some(vec![10, 11]) };
        snapshot.debuggers[0].dbgapi.as_mut().unwrap().answer = Some(said);
        assert_eq!(answer(DebuggerVersionMismatch, &snapshot), Answer::Passed);
    }

    #[test]
    fn a_newer_back_end_is_worse_than_an_older_one() {
        for (version, expected) in [("590.48.01", ERROR), ("575.57.08", WARNING), ("580.82.07", Answer::Passed)] {
            let mut snapshot = healthy(Vendor::Nvidia);
            snapshot.setups[0].backend = Some(Ok(found(library(&format!("/usr/lib/libcudadebugger.so.{version}")))));
            assert_eq!(answer(DebuggerVersionMismatch, &snapshot), expected, "{version}");
        }
    }
}
