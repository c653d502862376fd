use crate::rules::Code::DebuggerVersionMismatch;
use crate::rules::testing::{Answer, ERROR, WARNING, answer, found, healthy, library};
use crate::snapshot::{DbgapiAnswer, Snapshot};
use crate::vendors::Vendor;

fn with_r_version(r_version: u32) -> Snapshot {
    let mut snapshot = healthy(Vendor::Amd);
    snapshot.setups[0].runtime.as_mut().unwrap().file.gpu.as_mut().unwrap().r_version = Some(r_version);
    snapshot
}

#[test]
fn dbgapi_has_to_accept_the_runtime() {
    assert_eq!(answer(DebuggerVersionMismatch, &with_r_version(11)), ERROR);
    assert_eq!(answer(DebuggerVersionMismatch, &with_r_version(10)), Answer::Passed);
}

#[test]
fn its_own_answer_beats_the_tables() {
    let mut snapshot = with_r_version(11);
    let version = "0.77.0".to_owned();
    let said = DbgapiAnswer { version, targets: Vec::new(), lists_every_target: true, r_versions: Some(vec![10, 11]) };
    snapshot.debuggers[0].dbgapi.as_mut().unwrap().answer = Some(said);
    assert_eq!(answer(DebuggerVersionMismatch, &snapshot), Answer::Passed);
}

#[test]
fn a_newer_back_end_is_worse_than_an_older_one() {
    for (version, expected) in [("590.48.01", ERROR), ("575.57.08", WARNING), ("580.82.07", Answer::Passed)] {
        let mut snapshot = healthy(Vendor::Nvidia);
        snapshot.setups[0].backend = Some(Ok(found(library(&format!("/usr/lib/libcudadebugger.so.{version}")))));
        assert_eq!(answer(DebuggerVersionMismatch, &snapshot), expected, "{version}");
    }
}
