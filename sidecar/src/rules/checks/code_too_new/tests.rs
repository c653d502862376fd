use crate::rules::Code::CodeTooNew;
use crate::rules::common::package::testing::{carrier, with_code};
use crate::rules::testing::{Answer, ERROR, WARNING, answer, healthy};
use crate::snapshot::Snapshot;
use crate::vendors::Vendor;

#[test]
fn cubins_need_a_driver_of_their_major_release() {
    let on = |driver: Option<&str>| {
        let mut snapshot = with_code(Snapshot::default(), carrier(&["sm_90"]));
        snapshot.device_code.as_mut().unwrap().cuda_driver = driver.map(str::to_owned);
        answer(CodeTooNew, &snapshot)
    };
    assert_eq!(on(Some("575.57.08")), ERROR);
    assert_eq!(on(Some("580.95.05")), Answer::Passed);
    assert_eq!(on(None), Answer::NotChecked);
}

#[test]
fn one_target_that_the_dbgapi_knows_is_enough() {
    let with = |targets| answer(CodeTooNew, &with_code(healthy(Vendor::Amd), carrier(targets)));
    assert_eq!(with(&["gfx950"]), WARNING);
    assert_eq!(with(&["gfx950", "gfx90a"]), Answer::Passed);
}
