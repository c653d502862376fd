use crate::rules::Code::DebuggerBackendMissing;
use crate::rules::testing::{Answer, ERROR, answer, found, healthy, library};
use crate::vendors::Vendor;

#[test]
fn a_driver_needs_a_back_end_from_branch_520() {
    let mut snapshot = healthy(Vendor::Nvidia);
    assert_eq!(answer(DebuggerBackendMissing, &snapshot), Answer::Passed);
    snapshot.setups[0].backend = Some(Err(Box::default()));
    assert_eq!(answer(DebuggerBackendMissing, &snapshot), ERROR);
    snapshot.setups[0].runtime = Some(found(library("/usr/lib/libcuda.so.515.105.01")));
    assert_eq!(answer(DebuggerBackendMissing, &snapshot), Answer::Passed);
}
