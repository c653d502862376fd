use crate::rules::Code::RuntimeNameMismatch;
use crate::rules::testing::{Answer, ERROR, HSA, NOTE, answer, healthy, library, program};
use crate::snapshot::Snapshot;
use crate::vendors::Vendor;

fn opened_as(name: &str, watches: Option<&str>) -> Snapshot {
    let mut app = program();
    app.opens(name, library(HSA));
    let mut snapshot = Snapshot { processes: vec![app], ..healthy(Vendor::Amd) };
    snapshot.debuggers[0].dbgapi.as_mut().unwrap().watches = watches.map(str::to_owned);
    snapshot
}

#[test]
fn the_name_matters_to_an_early_dbgapi_alone() {
    let soname = "libhsa-runtime64.so.1";
    assert_eq!(answer(RuntimeNameMismatch, &opened_as("libhsa-runtime64.so", Some(soname))), ERROR);
    assert_eq!(answer(RuntimeNameMismatch, &opened_as(soname, Some(soname))), Answer::Passed);
    assert_eq!(answer(RuntimeNameMismatch, &opened_as("libhsa-runtime64.so", None)), Answer::Passed);
}

#[test]
fn with_no_debugger_it_is_a_note() {
    let snapshot = Snapshot { debuggers: Vec::new(), ..opened_as("libhsa-runtime64.so", None) };
    assert_eq!(answer(RuntimeNameMismatch, &snapshot), NOTE);
}
