use crate::rules::Code::CodeTooNew;
use crate::rules::common::package::testing::{carrier, package, with_code};
use crate::rules::testing::{Answer, ERROR, WARNING, answer, healthy};
use crate::snapshot::Snapshot;
use crate::snapshot::device_code::Carrier;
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

#[test]
fn so_is_one_in_another_file_of_the_package() {
    let mut packages = package(&[]);
    packages.owners.insert("/usr/lib/old.co".to_owned(), 0);
    let mut audit = with_code(Snapshot { packages: Some(packages), ..healthy(Vendor::Amd) }, carrier(&["gfx90a"]));
    let old = Carrier { path: "/usr/lib/old.co".to_owned(), ..carrier(&["gfx803"]) };
    audit.device_code.as_mut().unwrap().carriers.push(old);
    assert_eq!(answer(CodeTooNew, &audit), Answer::Passed);
}
