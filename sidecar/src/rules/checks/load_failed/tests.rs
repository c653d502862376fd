use crate::rules::Code::LoadFailed;
use crate::rules::testing::{Answer, DRIVER, ERROR, HSA, WARNING, answer, finding, library, program, run_of, with_gpu};
use crate::snapshot::{Cause, Ending, OpenRequest, Process, Snapshot};
use crate::vendors::Vendor::Amd;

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
