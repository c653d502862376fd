use crate::rules::Code::ProfilerDenied;
use crate::rules::testing::{Answer, ERROR, NOTE, answer, healthy};
use crate::snapshot::Fact;
use crate::snapshot::profiler::Profiling;
use crate::vendors::Vendor;
use crate::vendors::profilers::Profiler;

#[test]
fn the_drivers_default_is_an_alarm_only_for_who_reads_counters() {
    let mut run = healthy(Vendor::Nvidia);
    run.host.as_mut().unwrap().nvidia.profiling_admin_only = Fact::Known(true);
    run.profilers = vec![Profiling::of(Profiler::Sanitizer)];
    assert_eq!(answer(ProfilerDenied, &run), Answer::Silent);
    run.installed = Some(Vec::new());
    assert_eq!(answer(ProfilerDenied, &run), NOTE);
    run.profilers = vec![Profiling::of(Profiler::Ncu)];
    assert_eq!(answer(ProfilerDenied, &run), ERROR);
    run.host.as_mut().unwrap().has_cap_perfmon = Fact::Known(true);
    assert_eq!(answer(ProfilerDenied, &run), Answer::Passed);
}
