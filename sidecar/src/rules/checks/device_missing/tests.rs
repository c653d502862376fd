use crate::rules::Code::DeviceMissing;
use crate::rules::testing::{Answer, ERROR, answer, healthy, node};
use crate::snapshot::{Fact, Host};
use crate::vendors::Vendor;

fn with(change: impl FnOnce(&mut Host)) -> Answer {
    let mut snapshot = healthy(Vendor::Amd);
    change(snapshot.host.as_mut().unwrap());
    answer(DeviceMissing, &snapshot)
}

#[test]
fn amd_needs_kfd_except_on_wsl() {
    assert_eq!(with(|_| {}), Answer::Passed);
    assert_eq!(with(|host| host.amd.kfd = Fact::Absent), ERROR);
    let on_wsl = |host: &mut Host| {
        host.amd.kfd = Fact::Absent;
        host.wsl = true;
        host.nvidia.control = Fact::Known(node("/dev/dxg"));
    };
    assert_eq!(with(on_wsl), Answer::NotChecked);
}

#[test]
fn an_absent_uvm_node_is_a_fault_only_after_the_driver_was_started() {
    let mut snapshot = healthy(Vendor::Nvidia);
    snapshot.host.as_mut().unwrap().nvidia.uvm = Fact::Absent;
    assert_eq!(answer(DeviceMissing, &snapshot), ERROR);
    snapshot.processes[0].driver_start = None;
    assert_eq!(answer(DeviceMissing, &snapshot), Answer::Passed);
}

#[test]
fn a_stale_uvm_node_is_a_fault() {
    for (is_stale, expected) in [(true, ERROR), (false, Answer::Passed)] {
        let mut snapshot = healthy(Vendor::Nvidia);
        let nvidia = &mut snapshot.host.as_mut().unwrap().nvidia;
        nvidia.uvm = Fact::Known(node("/dev/nvidia-uvm"));
        nvidia.uvm_is_stale = Fact::Known(is_stale);
        assert_eq!(answer(DeviceMissing, &snapshot), expected);
    }
}
