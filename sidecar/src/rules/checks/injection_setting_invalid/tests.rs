use crate::rules::Code::InjectionSettingInvalid;
use crate::rules::testing::{Answer, ERROR, WARNING, answer, env, healthy};
use crate::vendors::Vendor;

#[test]
fn each_setting_is_judged_as_cutracer_would() {
    for (settings, expected) in [
        ("TRACE_FORMAT=NDJSON", Answer::Passed),
        ("TRACE_FORMAT=json", ERROR),
        ("ZSTD_LEVEL=30", WARNING),
        ("ANALYSIS=random_delay", ERROR),
        ("ANALYSIS=random_delay DELAY_NS=10 DELAY_MIN_NS=10", Answer::Passed),
        ("DELAY_NS=10 DELAY_MIN_NS=11", ERROR),
        ("DELAY_DUMP_PATH=a DELAY_LOAD_PATH=b", ERROR),
        ("DELAY_DUMP_PATH=a", Answer::Passed),
        ("DELAY_MODE=", ERROR),
        ("DELAY_ENABLE_PROB=2", ERROR),
        ("DELAY_ENABLE_PROB=0.5", Answer::Passed),
        ("DELAY_MODE=cluster DELAY_WARP_MASK=0x3", ERROR),
        ("DELAY_MODE=cluster DELAY_WARP_MASK=0x0 DELAY_WARPGROUP_ID=-1", Answer::Passed),
        ("INSTRUMENT_IPOINT=a INSTRUMENT=reg_trace INSTRUMENT_IPOINT_UNIFORM=a", ERROR),
        ("INSTRUMENT_IPOINT=a INSTRUMENT=tma_trace ANALYSIS=deadlock_detection", ERROR),
        ("INSTRUMENT_IPOINT=a,b INSTRUMENT=tma_trace ANALYSIS=deadlock_detection", Answer::Passed),
    ] {
        let mut run = healthy(Vendor::Nvidia);
        let pairs = settings.split(' ').filter_map(|setting| setting.split_once('='));
        run.setups[0].env = pairs.map(|(name, value)| (format!("CUTRACER_{name}"), value.to_owned())).collect();
        assert_eq!(answer(InjectionSettingInvalid, &run), expected, "{settings}");
    }
}

#[test]
fn only_a_backslash_at_the_very_end_hangs_rocr() {
    for (value, expected) in [(r"a.so\", ERROR), (r"a\ b.so", Answer::Silent)] {
        let mut run = healthy(Vendor::Amd);
        run.setups[0].env = env(&[("HSA_TOOLS_LIB", value)]);
        assert_eq!(answer(InjectionSettingInvalid, &run), expected, "{value}");
    }
}
