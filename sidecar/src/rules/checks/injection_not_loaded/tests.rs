use crate::rules::Code::InjectionNotLoaded;
use crate::rules::testing::{Answer, ERROR, NOTE, answer, env, finding, found, healthy, library};
use crate::snapshot::{How, Injection, Live, Snapshot};
use crate::vendors::{Vendor, tracers};

/// A run whose variables name tools that exist, of which `loaded` were opened.
fn naming(variable: &str, value: &str, loaded: &[&str]) -> Snapshot {
    let mut run = healthy(Vendor::Amd);
    let setup = &mut run.setups[0];
    setup.env = env(&[(variable, value)]);
    for (_, name) in tracers::injections(Vendor::Amd, &setup.env) {
        let lookup = Some(Ok(found(library(&name))));
        setup.injections.push(Injection { variable: variable.to_owned(), name, lookup, has_entry_point: true });
    }
    run.processes[0].env = setup.env.clone();
    for path in loaded {
        run.processes[0].opens(path, library(path));
    }
    run
}

fn preload_sdk(run: &mut Snapshot) {
    let sdk = run.processes[0].opens("librocprofiler-sdk.so.1", library("/opt/rocm/lib/librocprofiler-sdk.so.1"));
    run.processes[0].loads[sdk].how = How::Preload;
}

fn fix(run: &Snapshot) -> String {
    finding(InjectionNotLoaded, run).unwrap().fix
}

#[test]
fn lists_are_read_as_the_runtimes_read_them() {
    for value in [r#""/a b/t.so""#, r"/a\ b/t.so"] {
        assert_eq!(answer(InjectionNotLoaded, &naming("HSA_TOOLS_LIB", value, &["/a b/t.so"])), Answer::Passed);
    }
    assert!(fix(&naming("ROCP_TOOL_LIBRARIES", "/a.so:/b.so", &["/a.so"])).contains("add a colon"));
    let whole = naming("ROCP_TOOL_LIBRARIES", "/a.so:/b.so:", &["/a.so", "/b.so"]);
    assert_eq!(answer(InjectionNotLoaded, &whole), Answer::Passed);
}

#[test]
fn the_sdk_makes_rocr_skip_the_old_variable() {
    let mut run = naming("HSA_TOOLS_LIB", "/t.so", &[]);
    assert!(!fix(&run).contains("V1_TOOLS"));
    preload_sdk(&mut run);
    assert!(fix(&run).contains("HSA_TOOLS_ROCPROFILER_V1_TOOLS=1"));
}

#[test]
fn a_runtime_that_cannot_reach_the_sdk_blinds_it() {
    let mut run = healthy(Vendor::Amd);
    preload_sdk(&mut run);
    run.processes[0].runtime_registers = Some(true);
    run.processes[0].env = env(&[("ROCPROFILER_REGISTER_FORCE_LOAD", "0")]);
    assert_eq!(answer(InjectionNotLoaded, &run), Answer::Silent);
    run.processes[0].runtime_registers = Some(false);
    assert_eq!(answer(InjectionNotLoaded, &run), ERROR);
}

#[test]
fn only_inspect_mentions_attaching() {
    let mut run = healthy(Vendor::Amd);
    run.processes[0].opens("librocprofiler-register.so.0", library("/opt/rocm/lib/librocprofiler-register.so.0"));
    assert_eq!(answer(InjectionNotLoaded, &run), Answer::Silent);
    run.processes[0].live = Some(Live::default());
    assert_eq!(answer(InjectionNotLoaded, &run), NOTE);
}
