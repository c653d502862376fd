use crate::rules::Code::PtraceDenied;
use crate::rules::testing::{Answer, ERROR, answer, healthy};
use crate::snapshot::{Fact, Host};
use crate::vendors::Vendor;

fn with(change: impl FnOnce(&mut Host)) -> Answer {
    let mut snapshot = healthy(Vendor::Amd);
    change(snapshot.host.as_mut().unwrap());
    answer(PtraceDenied, &snapshot)
}

#[test]
fn scope_2_needs_the_capability() {
    assert_eq!(with(|host| host.ptrace.yama_scope = Fact::Known(2)), ERROR);
    let with_capability = |host: &mut Host| {
        host.ptrace.yama_scope = Fact::Known(2);
        host.ptrace.has_capability = true;
    };
    assert_eq!(with(with_capability), Answer::Passed);
}

#[test]
fn a_refused_call_is_a_fault() {
    assert_eq!(with(|host| host.ptrace.refused = Fact::Known(true)), ERROR);
    assert_eq!(with(|_| {}), Answer::Passed);
}
