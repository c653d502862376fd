use crate::rules::Code::DeviceBusy;
use crate::rules::testing::{Answer, NOTE, WARNING, answer, healthy, node};
use crate::snapshot::Host;
use crate::vendors::Vendor;

fn with(change: impl FnOnce(&mut Host)) -> Answer {
    let mut snapshot = healthy(Vendor::Nvidia);
    change(snapshot.host.as_mut().unwrap());
    answer(DeviceBusy, &snapshot)
}

#[test]
fn mps_is_a_warning() {
    assert_eq!(with(|host| host.nvidia.mps = Some("/tmp/nvidia-mps/control".to_owned())), WARNING);
}

#[test]
fn a_display_matters_only_when_no_gpu_is_free() {
    assert_eq!(with(|host| host.nvidia.displays = 1), NOTE);
    let add_a_free_gpu = |host: &mut Host| {
        host.nvidia.displays = 1;
        host.nvidia.gpu_nodes.push(node("/dev/nvidia1"));
    };
    assert_eq!(with(add_a_free_gpu), Answer::Passed);
}
