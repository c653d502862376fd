use crate::rules::Code::DeviceAccessDenied;
use crate::rules::testing::{Answer, ERROR, answer, healthy, node};
use crate::snapshot::{Access, DeviceNode, Fact, Host};
use crate::vendors::Vendor;

fn with(change: impl FnOnce(&mut Host)) -> Answer {
    let mut snapshot = healthy(Vendor::Nvidia);
    let host = snapshot.host.as_mut().unwrap();
    host.nvidia.uvm = Fact::Absent;
    change(host);
    answer(DeviceAccessDenied, &snapshot)
}

fn denied(path: &str) -> DeviceNode {
    DeviceNode { access: Access::DeniedByPolicy, ..node(path) }
}

#[test]
fn a_denied_gpu_is_a_fault_only_when_no_other_is_granted() {
    assert_eq!(with(|host| host.nvidia.gpu_nodes = vec![denied("/dev/nvidia0")]), ERROR);
    assert_eq!(with(|host| host.nvidia.gpu_nodes.insert(0, denied("/dev/nvidia1"))), Answer::Passed);
}

#[test]
fn the_uvm_node_has_to_be_usable_too() {
    assert_eq!(with(|host| host.nvidia.uvm = Fact::Known(denied("/dev/nvidia-uvm"))), ERROR);
    assert_eq!(with(|host| host.nvidia.uvm = Fact::Known(node("/dev/nvidia-uvm"))), Answer::Passed);
    assert_eq!(with(|host| host.nvidia.uvm = Fact::NotRecorded), Answer::NotChecked);
}
