use crate::rules::Code::ProfilerConflict;
use crate::rules::testing::{Answer, ERROR, NOTE, answer, found, healthy, library};
use crate::snapshot::{Injection, Snapshot};
use crate::vendors::Vendor;

fn with_tool(path: &str, is_chosen: bool) -> Snapshot {
    let mut snapshot = healthy(Vendor::Amd);
    let lookup = Some(Ok(found(library(path))));
    let variable = "HSA_TOOLS_LIB".to_owned();
    snapshot.setups[0].injections.push(Injection { variable, name: path.to_owned(), lookup, has_entry_point: true });
    snapshot.debuggers[0].is_chosen = Some(is_chosen);
    snapshot
}

#[test]
fn the_debug_agent_conflicts_with_rocgdb_and_with_nothing_else() {
    let agent = "/opt/rocm/lib/librocm-debug-agent.so.2";
    assert_eq!(answer(ProfilerConflict, &with_tool(agent, true)), ERROR);
    assert_eq!(answer(ProfilerConflict, &with_tool(agent, false)), NOTE);
    assert_eq!(answer(ProfilerConflict, &with_tool("/opt/rocm/lib/libroctracer64.so.4", true)), Answer::Silent);
    let no_rocgdb = Snapshot { debuggers: Vec::new(), ..with_tool(agent, true) };
    assert_eq!(answer(ProfilerConflict, &no_rocgdb), Answer::Silent);
}
