use crate::rules::Code::GpuNotDebuggable;
use crate::rules::testing::{Answer, ERROR, WARNING, answer, env, finding, healthy, node};
use crate::snapshot::{AmdGpu, Fact, Snapshot};
use crate::vendors::Vendor;

const GOOD: u64 = 0x2807_a280;
const NO_FIRMWARE: u64 = 0x0807_a280;

/// An MI210, and another GPU after it.
fn beside_mi210(target: u32, capability: u64, has_render_node: bool, mask: &str) -> Snapshot {
    let mut snapshot = healthy(Vendor::Amd);
    let render_node = if has_render_node { Fact::Known(node("/dev/dri/renderD129")) } else { Fact::Absent };
    let gpu = AmdGpu { node: 2, target: Some(target), capability, render_node, uuid: None };
    if let Fact::Known(gpus) = &mut snapshot.host.as_mut().unwrap().amd.gpus {
        gpus.push(gpu);
    }
    snapshot.setups[0].env = env(&[("ROCR_VISIBLE_DEVICES", mask)]);
    snapshot
}

#[test]
fn an_unsupported_gpu_counts_as_far_as_the_mask_leaves_it() {
    for (mask, expected) in [("0,1", WARNING), ("1", ERROR), ("0", Answer::Passed)] {
        assert_eq!(answer(GpuNotDebuggable, &beside_mi210(100_306, GOOD, true, mask)), expected, "{mask}");
    }
}

#[test]
fn old_firmware_blocks_all_unless_the_render_node_is_gone() {
    assert_eq!(answer(GpuNotDebuggable, &beside_mi210(90010, NO_FIRMWARE, true, "0")), ERROR);
    assert_eq!(answer(GpuNotDebuggable, &beside_mi210(90010, NO_FIRMWARE, false, "0")), Answer::Passed);
}

#[test]
fn no_firmware_update_is_advised_for_gfx1035() {
    let fix = finding(GpuNotDebuggable, &beside_mi210(100_305, NO_FIRMWARE, true, "0")).unwrap().fix;
    assert!(fix.starts_with("keep /dev/dri/renderD129 from the program"), "{fix}");
}
