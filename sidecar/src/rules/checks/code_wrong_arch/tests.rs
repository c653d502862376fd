use crate::rules::Code::CodeWrongArch;
use crate::rules::common::package::testing::{audited, carrier, package, with_code};
use crate::rules::testing::{Answer, ERROR, answer, env, finding, healthy};
use crate::snapshot::Snapshot;
use crate::snapshot::device_code::Carrier;
use crate::snapshot::package::Packages;
use crate::vendors::Vendor;

fn on_nvidia(architecture: (u32, u32), code: Carrier) -> Snapshot {
    let mut run = with_code(healthy(Vendor::Nvidia), code);
    run.host.as_mut().unwrap().nvidia.architectures = Some(vec![architecture]);
    run
}

#[test]
fn a_cubin_stays_in_its_major_version_and_ptx_goes_forward() {
    let on = |gpu, target| answer(CodeWrongArch, &on_nvidia(gpu, carrier(&[target])));
    for (gpu, target) in [((9, 0), "sm_80"), ((8, 0), "sm_86"), ((8, 9), "compute_90"), ((10, 0), "compute_90a")] {
        assert_eq!(on(gpu, target), ERROR, "{target}");
    }
    for (gpu, target) in [((8, 9), "sm_80"), ((9, 0), "compute_52"), ((9, 0), "compute_90a"), ((10, 3), "sm_100")] {
        assert_eq!(on(gpu, target), Answer::Passed, "{target}");
    }
    let fix = finding(CodeWrongArch, &on_nvidia((9, 0), carrier(&["sm_80"]))).unwrap().fix;
    assert!(fix.ends_with("-gencode arch=compute_90,code=sm_90"));
}

#[test]
fn an_unknown_gpu_unread_code_or_an_old_recording_is_not_checked() {
    assert_eq!(answer(CodeWrongArch, &with_code(healthy(Vendor::Nvidia), carrier(&["sm_80"]))), Answer::NotChecked);
    let mut code = carrier(&["sm_80"]);
    code.targets.as_mut().unwrap().is_complete = false;
    assert_eq!(answer(CodeWrongArch, &on_nvidia((9, 0), code.clone())), Answer::NotChecked);
    assert_eq!(answer(CodeWrongArch, &on_nvidia((9, 0), Carrier { targets: None, ..code })), Answer::NotChecked);
}

#[test]
fn amd_code_has_to_be_for_the_gpu_or_for_what_the_override_makes_of_it() {
    assert_eq!(answer(CodeWrongArch, &with_code(healthy(Vendor::Amd), carrier(&["gfx90a"]))), Answer::Passed);
    let mut run = with_code(healthy(Vendor::Amd), carrier(&["gfx10-3-generic"]));
    assert!(finding(CodeWrongArch, &run).unwrap().fix.ends_with("--offload-arch=gfx90a"));
    run.setups[0].env = env(&[("HSA_OVERRIDE_GFX_VERSION", "10.3.0")]);
    assert_eq!(answer(CodeWrongArch, &run), Answer::Passed);
}

#[test]
fn a_required_target_has_to_be_there_itself() {
    let requiring = |target: &str| {
        let packages = Packages { required_targets: vec![target.to_owned()], ..package(&[]) };
        answer(CodeWrongArch, &with_code(audited(packages), carrier(&["sm_80", "compute_80"])))
    };
    assert_eq!(requiring("sm_80"), Answer::Passed);
    assert_eq!(requiring("sm_86"), ERROR);
    assert_eq!(requiring("gfx90a"), ERROR);
}
