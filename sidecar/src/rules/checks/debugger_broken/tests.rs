use crate::rules::Code::DebuggerBroken;
use crate::rules::testing::{Answer, ERROR, answer, env, healthy};
use crate::snapshot::Fault;
use crate::vendors::Vendor;

#[test]
fn a_plain_gdb_is_a_fault_and_a_script_that_cannot_be_followed_is_not() {
    for (fault, expected) in
        [(Some(Fault::PlainGdb), ERROR), (Some(Fault::Opaque), Answer::NotChecked), (None, Answer::Passed)]
    {
        let mut snapshot = healthy(Vendor::Amd);
        snapshot.debuggers[0].fault = fault;
        assert_eq!(answer(DebuggerBroken, &snapshot), expected);
    }
}

#[test]
fn the_legacy_back_end_went_with_cuda_13() {
    let mut snapshot = healthy(Vendor::Nvidia);
    snapshot.setups[0].env = env(&[("CUDBG_USE_LEGACY_DEBUGGER", "1")]);
    assert_eq!(answer(DebuggerBroken, &snapshot), ERROR);
    snapshot.debuggers[0].version = Some("12.9".to_owned());
    assert_eq!(answer(DebuggerBroken, &snapshot), Answer::Passed);
}
