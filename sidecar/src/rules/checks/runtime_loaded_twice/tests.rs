use crate::rules::Code::RuntimeLoadedTwice;
use crate::rules::testing::{Answer, DRIVER, ERROR, NOTE, WARNING, answer, library, program, run_of};
use crate::snapshot::Process;

const BUNDLED: &str = "/srv/lib/libcuda.so.575.57.08";

fn answer_for(app: Process) -> Answer {
    answer(RuntimeLoadedTwice, &run_of([app]))
}

#[test]
fn a_second_driver_is_an_error_only_if_it_came_before_cuinit() {
    let mut app = program();
    let first = app.opens("libcuda.so.1", library(DRIVER));
    let mut late = app.clone();

    let second = app.opens(BUNDLED, library(BUNDLED));
    assert_eq!(answer_for(app.clone()), WARNING);
    app.starts_driver(second);
    assert_eq!(answer_for(app), ERROR);

    late.starts_driver(first);
    late.opens(BUNDLED, library(BUNDLED));
    assert_eq!(answer_for(late), NOTE);
}

#[test]
fn copies_that_were_never_mapped_together_are_no_fault() {
    let mut app = program();
    let first = app.opens("libamdhip64.so.6", library("/opt/rocm/lib/libamdhip64.so.6.2.0"));
    app.opens("/srv/libamdhip64.so", library("/srv/libamdhip64.so"));
    assert_eq!(answer_for(app.clone()), ERROR);
    app.loads[first].unloaded_after = Some(crate::snapshot::LoadId(1));
    assert_eq!(answer_for(app), Answer::Passed);
}
