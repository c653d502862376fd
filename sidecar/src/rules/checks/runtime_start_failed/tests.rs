use crate::rules::Code::RuntimeStartFailed;
use crate::rules::testing::{
    self, DRIVER, ERROR, HSA, NOTE, answer, env, finding, healthy, library, program, with_gpu,
};
use crate::snapshot::start::{Answer, StartResult};
use crate::snapshot::{Process, Snapshot};
use crate::vendors::Vendor;

fn started(vendor: Vendor, result: StartResult) -> Process {
    let mut app = program();
    let copy = app.opens(vendor.runtime_name(), library(vendor.pick(HSA, DRIVER)));
    app.starts_runtime(vendor, copy, result);
    app
}

fn on_h100(processes: impl Into<Vec<Process>>) -> Snapshot {
    Snapshot { processes: processes.into(), ..healthy(Vendor::Nvidia) }
}

#[test]
fn a_failed_start_is_a_note_beside_a_process_that_got_a_gpu() {
    let failed = started(Vendor::Nvidia, StartResult::Failed);
    let held = started(Vendor::Nvidia, StartResult::Held);
    assert_eq!(answer(RuntimeStartFailed, &with_gpu(Vendor::Nvidia)), testing::Answer::Passed);
    assert_eq!(answer(RuntimeStartFailed, &on_h100([failed.clone()])), ERROR);
    assert_eq!(answer(RuntimeStartFailed, &on_h100([failed, held])), NOTE);
}

#[test]
fn a_vendor_with_no_hardware_may_fail_when_the_other_works() {
    let tried = started(Vendor::Amd, StartResult::Failed);
    let held = started(Vendor::Nvidia, StartResult::Held);
    assert_eq!(answer(RuntimeStartFailed, &on_h100([held, tried.clone()])), testing::Answer::Passed);
    assert_eq!(answer(RuntimeStartFailed, &on_h100([tried])), ERROR);
}

#[test]
fn a_start_that_was_cut_short_or_not_recorded_is_not_checked() {
    let cut_short = started(Vendor::Nvidia, StartResult::Unfinished);
    let not_recorded = Process { starts: None, ..cut_short.clone() };
    for process in [cut_short, not_recorded] {
        assert_eq!(answer(RuntimeStartFailed, &on_h100([process])), testing::Answer::NotChecked);
    }
}

#[test]
fn the_sanitizer_is_blamed_only_while_it_guards_the_gap_and_a_fresh_process_starts() {
    let is_blamed = |options, reply| {
        let mut app = started(Vendor::Nvidia, StartResult::Failed);
        app.circumstances.has_address_sanitizer = true;
        app.env = env(&[("ASAN_OPTIONS", options)]);
        let mut snapshot = on_h100([app]);
        snapshot.setups[0].answer = Some(reply);
        finding(RuntimeStartFailed, &snapshot).unwrap().fix.contains("protect_shadow_gap=0")
    };
    let works = || Answer::Started { gpus: 1, architectures: Vec::new() };
    assert!(is_blamed("", works()));
    assert!(is_blamed("protect_shadow_gap=0:protect_shadow_gap=1", works()));
    assert!(!is_blamed("detect_leaks=0,protect_shadow_gap=false", works()));
    assert!(!is_blamed("", Answer::Refused { status: 802, words: None }));
}
