use crate::rules::Code::KernelDebugUnsupported;
use crate::rules::testing::{Answer, ERROR, answer, healthy};
use crate::snapshot::{Fact, Host};
use crate::vendors::Vendor;

fn with(change: impl FnOnce(&mut Host)) -> Answer {
    let mut snapshot = healthy(Vendor::Amd);
    let host = snapshot.host.as_mut().unwrap();
    host.amd.cwsr_enable = Fact::Known(1);
    change(host);
    answer(KernelDebugUnsupported, &snapshot)
}

#[test]
fn debugging_begins_with_interface_1_13() {
    assert_eq!(with(|host| host.amd.kfd_interface = Fact::Known((1, 12))), ERROR);
    assert_eq!(with(|host| host.amd.kfd_interface = Fact::Known((1, 13))), Answer::Passed);
}

#[test]
fn two_parameters_of_the_module_rule_it_out() {
    assert_eq!(with(|host| host.amd.sched_policy = Fact::Known(2)), ERROR);
    assert_eq!(with(|host| host.amd.sched_policy = Fact::Known(1)), Answer::Passed);
    assert_eq!(with(|host| host.amd.cwsr_enable = Fact::Known(0)), ERROR);
    assert_eq!(with(|host| host.amd.cwsr_enable = Fact::NotRecorded), Answer::NotChecked);
}
