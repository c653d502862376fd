use crate::rules::Code::MixedInstalls;
use crate::rules::testing::{Answer, HSA, WARNING, answer, library, program, run_of};

fn answer_with_hip(hip: &str) -> Answer {
    let mut app = program();
    app.opens(HSA, library(HSA));
    app.opens(hip, library(hip));
    answer(MixedInstalls, &run_of([app]))
}

#[test]
fn two_folders_are_a_fault_only_with_two_releases() {
    assert_eq!(answer_with_hip("/srv/libamdhip64.so.5.7.1"), WARNING);
    assert_eq!(answer_with_hip("/srv/libamdhip64.so.6.2.0"), Answer::Passed);
    assert_eq!(answer_with_hip("/opt/rocm/lib/libamdhip64.so.5.7.1"), Answer::Passed);
}
