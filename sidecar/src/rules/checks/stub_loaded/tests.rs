use crate::rules::Code::StubLoaded;
use crate::rules::testing::{Answer, DRIVER, ERROR, NOTE, answer, finding, healthy, library, program, run_of, stub};
use crate::vendors::Vendor;

const STUB: &str = "/usr/local/cuda/stubs/libcuda.so";

#[test]
fn a_stub_in_place_of_the_driver_names_the_entry_that_led_to_it() {
    let mut app = program();
    app.opens("libcuda.so.1", stub(STUB));
    let run = run_of([app]);
    assert_eq!(answer(StubLoaded, &run), ERROR);
    assert!(finding(StubLoaded, &run).unwrap().fix.contains("LD_LIBRARY_PATH entry /usr/local/cuda/stubs"));
    assert_eq!(answer(StubLoaded, &healthy(Vendor::Nvidia)), Answer::Passed);
}

#[test]
fn a_stub_that_came_before_the_driver_does_no_harm() {
    let mut app = program();
    app.opens(STUB, stub(STUB));
    let real = app.opens(DRIVER, library(DRIVER));
    app.starts_driver(real);
    assert_eq!(answer(StubLoaded, &run_of([app])), NOTE);
}
