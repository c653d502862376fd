use crate::rules::Code::UnversionedName;
use crate::rules::testing::{Answer, DRIVER, NOTE, WARNING, answer, found, healthy, library, program, run_of};
use crate::vendors::Vendor;

#[test]
fn it_is_a_warning_only_when_the_soname_is_another_build() {
    let mut app = program();
    let load = app.opens("libcuda.so", library(DRIVER));
    assert_eq!(answer(UnversionedName, &run_of([app.clone()])), NOTE);

    app.loads[load].by_soname = Some(Box::new(Ok(found(library("/opt/libcuda.so.575.57.08")))));
    assert_eq!(answer(UnversionedName, &run_of([app])), WARNING);
    assert_eq!(answer(UnversionedName, &healthy(Vendor::Nvidia)), Answer::Passed);
}
