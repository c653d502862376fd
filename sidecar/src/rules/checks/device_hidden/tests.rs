use crate::rules::Code::DeviceHidden;
use crate::rules::testing::{Answer, ERROR, NOTE, WARNING, answer, env, healthy, library, node};
use crate::snapshot::start::{RuntimeStart, StartResult};
use crate::snapshot::{Access, DeviceNode, Env, LoadId, ProcessId, Setup};
use crate::vendors::Vendor;

fn with(vendor: Vendor, variable: &str, value: &str) -> Answer {
    let mut snapshot = healthy(vendor);
    snapshot.setups[0].env = env(&[(variable, value)]);
    answer(DeviceHidden, &snapshot)
}

#[test]
fn one_mask_hides_all_from_one_vendor_and_not_from_the_other() {
    assert_eq!(with(Vendor::Amd, "ROCR_VISIBLE_DEVICES", "0x"), ERROR);
    assert_eq!(with(Vendor::Nvidia, "CUDA_VISIBLE_DEVICES", "0x"), Answer::Passed);
    assert_eq!(with(Vendor::Amd, "ROCR_VISIBLE_DEVICES", "0,0"), Answer::Passed);
    assert_eq!(with(Vendor::Nvidia, "CUDA_VISIBLE_DEVICES", "0,0"), ERROR);
}

#[test]
fn hips_mask_counts_only_in_a_program_that_has_hip() {
    let with_hip = |file: Option<&str>| {
        let mut snapshot = healthy(Vendor::Amd);
        snapshot.setups[0].env = env(&[("HIP_VISIBLE_DEVICES", "")]);
        if let Some(file) = file {
            snapshot.processes[0].opens(file, library(file));
        }
        answer(DeviceHidden, &snapshot)
    };
    assert_eq!(with_hip(None), Answer::Passed);
    assert_eq!(with_hip(Some("/usr/lib/libamdhip64.so.6.2.41133")), ERROR);
    assert_eq!(with_hip(Some("/usr/lib/libamdhip64.so.5.2.21153")), WARNING);
}

#[test]
fn an_override_has_to_be_the_version_of_a_target() {
    for value in ["gfx90a", "", "9.0", "9.9.9"] {
        assert_eq!(with(Vendor::Amd, "HSA_OVERRIDE_GFX_VERSION", value), ERROR, "{value}");
    }
    assert_eq!(with(Vendor::Amd, "HSA_OVERRIDE_GFX_VERSION", "9.0.10"), Answer::Passed);
}

#[test]
fn cuda_does_not_count_the_gpus_of_other_jobs() {
    for (access, expected) in [(Access::DeniedByPolicy, ERROR), (Access::Granted, Answer::Passed)] {
        let mut snapshot = healthy(Vendor::Nvidia);
        snapshot.setups[0].env = env(&[("CUDA_VISIBLE_DEVICES", "1")]);
        snapshot.host.as_mut().unwrap().nvidia.gpu_nodes.push(DeviceNode { access, ..node("/dev/nvidia1") });
        assert_eq!(answer(DeviceHidden, &snapshot), expected);
    }
}

#[test]
fn a_masked_worker_is_a_note_once_its_parent_has_a_gpu() {
    for (result, expected) in [(StartResult::Held, NOTE), (StartResult::Failed, ERROR)] {
        let mut snapshot = healthy(Vendor::Nvidia);
        let mask = env(&[("CUDA_VISIBLE_DEVICES", "")]);
        snapshot.processes.push(snapshot.processes[0].clone());
        snapshot.setups.push(Setup { process: Some(ProcessId(1)), env: mask, ..snapshot.setups[0].clone() });
        let start = RuntimeStart {
            vendor: Vendor::Nvidia,
            copy: LoadId(0),
            after: LoadId(1),
            result,
            env: Env::new(),
            address_space_limit: None,
            is_after_fork: false,
        };
        snapshot.processes[0].starts = Some(vec![start]);
        assert_eq!(answer(DeviceHidden, &snapshot), expected);
    }
}
