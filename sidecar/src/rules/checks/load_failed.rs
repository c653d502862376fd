mod crashes;
mod package;
mod requests;
mod words;

use crate::catalogue::Vendor;
use crate::catalogue::libraries::classify;
use crate::rules::common::failure;
use crate::rules::common::process::each_program;
use crate::rules::{Code, Finding, Layer, Outcome, Rule};
use crate::snapshot::{Basis, Cause, Process, Snapshot, StaticProgram};
use crate::text::base_name;

pub const RULE: Rule = Rule {
    layer: Layer::Loader,
    page: include_str!("load_failed.md"),
    checks: &[in_programs, in_static_programs, of_the_driver, package::check],
    causes: &[Code::PackageConflict, Code::InjectionNotLoaded],
};

fn in_programs(snapshot: &Snapshot) -> Vec<Outcome> {
    let run = requests::Run::of(snapshot);
    let has_loaders_status = crashes::has_loaders_status(snapshot);
    each_program(snapshot, |process| {
        let mut findings = crashes::in_the_loader(process);
        if findings.is_empty() {
            findings = run.unmet_requests(process);
            findings.extend(run.missing_functions(process));
        }
        findings = findings.into_iter().map(|finding| for_the_platform(snapshot, process, finding)).collect();
        findings.extend(crashes::in_a_constructor(process));
        findings.extend(crashes::at_a_missing_function(process, has_loaders_status));
        if findings.is_empty() { Vec::from_iter(without_finding(process)) } else { Outcome::all(findings) }
    })
}

/// A container that was given no GPU was given no driver either, and a copy inside it would not fit the host's module.
fn for_the_platform(snapshot: &Snapshot, process: &Process, finding: Finding) -> Finding {
    let failure = finding.loads().find_map(|(id, _)| process.load(id)?.failure.as_deref());
    let Some((host, failure)) = snapshot.host.as_ref().zip(failure) else { return finding };
    let Some(library) = classify(&failure.name).library() else { return finding };
    let Some(advice) = host.how_to_pass_gpu(library.vendor) else { return finding };
    let is_in_compat = matches!(&failure.cause, Cause::OffPath { path } if path.contains("/compat/"));
    if library.comes_with_driver()
        && library.vendor == Vendor::Nvidia
        && (failure.cause.is_not_installed() || is_in_compat)
    {
        finding.only_fix(advice)
    } else {
        finding.evidence(format!("it has no GPU either: {advice}"))
    }
}

fn without_finding(process: &Process) -> Option<Outcome> {
    if !process.asks_for_gpu() {
        return None;
    }
    if matches!(process.basis, Basis::LinkMap | Basis::Maps) {
        return Some(Outcome::not_checked("only a trace shows failed loads; use gpuwhy run"));
    }
    let open = process.loads.iter().find(|load| load.ok.is_none() && load.failure.is_none() && load.family().is_some());
    Some(match open {
        Some(open) => Outcome::not_checked(format!("the outcome of opening {} was not seen", open.requested)),
        None => Outcome::Pass,
    })
}

/// No request of theirs can be seen, so nothing shows that they make one.
fn in_static_programs(snapshot: &Snapshot) -> Vec<Outcome> {
    let finding = |StaticProgram { path, names }: &StaticProgram| {
        Finding::warning(format!(
            "{} is a static musl program, and cannot load {}",
            base_name(path),
            names.join(" or ")
        ))
        .evidence(format!("{path} holds that name and calls dlopen, which always fails in static musl"))
        .fix("use a build that is linked dynamically, with glibc for the vendor's own libraries")
        .file(path)
    };
    snapshot.static_programs.iter().map(|program| finding(program).into()).collect()
}

/// What any program would get, for `doctor`. With no GPU, a driver that is not installed is no news.
fn of_the_driver(snapshot: &Snapshot) -> Vec<Outcome> {
    let has_gpu = snapshot.host.as_ref().is_some_and(|host| host.has_hardware(Vendor::Nvidia));
    let mut outcomes = Vec::new();
    for setup in snapshot.setups.iter().filter(|setup| setup.process.is_none()) {
        match &setup.helper_driver {
            Some(Ok(_)) => outcomes.push(Outcome::Pass),
            Some(Err(why)) if has_gpu || !why.cause.is_not_found() => {
                let finding = failure::error("programs cannot load the CUDA driver", why);
                outcomes.push(finding.vendor(Vendor::Nvidia).into());
            }
            Some(Err(_)) | None => {}
        }
    }
    outcomes
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor::Amd;
    use crate::rules::Code::LoadFailed;
    use crate::rules::testing::{
        Answer, DRIVER, ERROR, HSA, WARNING, answer, finding, library, program, run_of, with_gpu,
    };
    use crate::snapshot::{Cause, Ending, OpenRequest, Process, Snapshot};

    fn answer_for(app: &Process) -> Answer {
        answer(LoadFailed, &run_of([app.clone()]))
    }

    #[test]
    fn a_missing_runtime_is_an_error_unless_a_later_try_or_another_vendor_works() {
        let mut app = program();
        app.fails_to_open("libcuda.so", Cause::Absent);
        assert_eq!(answer_for(&app), ERROR);
        for path in [DRIVER, HSA] {
            let mut lucky = app.clone();
            lucky.opens(path, library(path));
            assert_eq!(answer_for(&lucky), Answer::Passed);
        }
    }

    #[test]
    fn a_fall_back_to_the_processor_is_a_warning_that_names_the_package() {
        let mut app = program();
        app.fails_to_open("libcublasLt.so.12", Cause::Absent);
        assert_eq!(answer_for(&app), WARNING);
        assert!(finding(LoadFailed, &run_of([app.clone()])).unwrap().fix.contains("nvidia-cublas-cu12"));
        app.ending = Ending::Status(1);
        assert_eq!(answer_for(&app), ERROR);
    }

    #[test]
    fn an_optional_library_or_plug_in_counts_only_if_the_program_dies_of_it() {
        for name in ["libnvinfer.so.10", "libggml-cuda.so"] {
            let mut app = program();
            app.fails_to_open(name, Cause::Absent);
            assert_eq!(answer_for(&app), Answer::Passed);
            app.ending = Ending::Status(1);
            assert_eq!(answer_for(&app), WARNING);
        }
    }

    #[test]
    fn a_library_for_another_vendors_gpu_counts_only_if_the_program_dies_of_it() {
        let mut app = program();
        app.fails_to_open("libcudnn.so.9", Cause::Absent);
        let on_amd = |app: &Process| answer(LoadFailed, &Snapshot { processes: vec![app.clone()], ..with_gpu(Amd) });
        assert_eq!(on_amd(&app), Answer::Passed);
        app.ending = Ending::Status(1);
        assert_eq!(on_amd(&app), WARNING);
    }

    #[test]
    fn two_llvms_are_a_fault_only_when_their_load_aborts() {
        let mut app = program();
        let own = app.opens("libLLVM-18.so", library("/srv/libLLVM-18.so"));
        let hip = app.opens("libamdhip64.so.6", library("/usr/lib/libamdhip64.so.6"));
        let other = app.opens("libLLVM-17.so", library("/usr/lib/libLLVM-17.so"));
        app.llvm_copies = vec![own, other];
        app.open_request = Some(OpenRequest { load: hip, initialising: Some(other) });
        assert_eq!(answer_for(&app), Answer::Passed);
        app.ending = Ending::Signal(libc::SIGABRT);
        assert_eq!(answer_for(&app), ERROR);
        app.open_request = Some(OpenRequest { load: hip, initialising: Some(hip) });
        assert_eq!(answer_for(&app), Answer::Passed);
    }
}
