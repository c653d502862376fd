use crate::rules::Code::RuntimeReloaded;
use crate::rules::testing::{Answer, DRIVER, ERROR, answer, library, program, run_of};

#[test]
fn reloading_the_driver_does_harm_only_before_cuinit() {
    let mut app = program();
    let first = app.opens("libcuda.so.1", library(DRIVER));
    app.loads[first].unloaded_after = Some(app.next_load());
    let mut started_first = app.clone();

    let again = app.opens("libcuda.so.1", library(DRIVER));
    app.starts_driver(again);
    assert_eq!(answer(RuntimeReloaded, &run_of([app])), ERROR);

    started_first.starts_driver(first);
    started_first.opens("libcuda.so.1", library(DRIVER));
    assert_eq!(answer(RuntimeReloaded, &run_of([started_first])), Answer::Passed);
}
