use crate::rules::Code::ProfilerMissedProcess;
use crate::rules::testing::{Answer, ERROR, WARNING, answer, healthy, library};
use crate::snapshot::profiler::Profiling;
use crate::vendors::Vendor;
use crate::vendors::profilers::Profiler;

#[test]
fn the_process_that_starts_the_runtime_has_to_have_the_tool() {
    let mut run = healthy(Vendor::Nvidia);
    run.profilers = vec![Profiling::of(Profiler::Nsys)];
    assert_eq!(answer(ProfilerMissedProcess, &run), ERROR);
    run.processes[0].opens("libToolsInjection64.so", library("/opt/nsys/libToolsInjection64.so"));
    assert_eq!(answer(ProfilerMissedProcess, &run), Answer::Passed);

    run.processes[0].forked = true;
    assert_eq!(answer(ProfilerMissedProcess, &run), WARNING);
    run.profilers[0].follows_forks = Some(true);
    assert_eq!(answer(ProfilerMissedProcess, &run), Answer::Passed);
}
