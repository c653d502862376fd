mod named;
mod rocprofiler;

use crate::catalogue::profilers::Profiler;
use crate::catalogue::tracers::{HOOKS, Hook};
use crate::rules::{Change, Code, Finding, Layer, Outcome, Rule};
use crate::snapshot::{Basis, Env, LoadId, Process, Setup, Snapshot};

pub const RULE: Rule = Rule {
    layer: Layer::Injection,
    page: include_str!("injection_not_loaded.md"),
    checks: &[named::check, changed_values, with_no_runtime, rocprofiler::check],
    causes: &[Code::ProfilerConflict, Code::ProfilerMissedProcess],
};

/// The tools that were named at some time, but not when it counted.
fn changed_values(snapshot: &Snapshot) -> Vec<Outcome> {
    let run = named::Run::of(snapshot);
    let mut outcomes = Vec::new();
    for setup in &snapshot.setups {
        let Some(process) = snapshot.process_of(setup) else { continue };
        for hook in HOOKS.iter().filter(|hook| hook.vendor == setup.vendor) {
            outcomes.extend(changed_value(&run, process, setup, hook).map(Outcome::from));
        }
    }
    outcomes
}

fn changed_value(run: &named::Run, process: &Process, setup: &Setup, hook: &Hook) -> Option<Finding> {
    let variable = hook.variable;
    let counted = hook.names(&setup.env);
    let lost_from =
        |env: &Env| hook.names(env).into_iter().find(|name| !counted.contains(name) && !run.has_loaded(name));
    // A program may also mend a value that it was given, with a name that works.
    let was_mended = |name: &String| {
        let is_broken = process.missing_tools.contains(name);
        is_broken && counted.iter().any(|name| run.has_loaded(name))
    };
    let finding = if let Some(name) = lost_from(&process.env).filter(|name| !was_mended(name)) {
        Finding::error(format!("the program overwrote {variable}, so {name} was never loaded"))
            .fix(format!("make the program leave {variable} alone, or add to it"))
            .file(&name)
    } else {
        let last_env = process.env_at(LoadId::END);
        let name = lost_from(last_env)?;
        Finding::error(format!("{variable} was set too late, so {name} was never loaded"))
            .detail(format!("it has to be set before {}", hook.read_in))
            .fix(Change::set(variable, last_env.get(variable)?))
            .file(&name)
    };
    let value = setup.env.get(variable).map_or("unset".to_owned(), |value| format!("\"{value}\""));
    let evidence = format!("when the {} started, it was {value}", hook.vendor.runtime().title());
    Some(finding.evidence(evidence).variable(variable).vendor(hook.vendor))
}

fn with_no_runtime(snapshot: &Snapshot) -> Vec<Outcome> {
    let program = snapshot.programs().find(|process| process.basis == Basis::Traced);
    if !snapshot.setups.is_empty() {
        return Vec::new();
    }
    let Some(program) = program else { return Vec::new() };
    let mut outcomes = Vec::new();
    for hook in &HOOKS {
        // A profiler sets the variable for any program that it is given.
        let Some(name) = hook.names(&program.env).into_iter().find(|name| Profiler::of_library(name).is_none()) else {
            continue;
        };
        let title = hook.vendor.runtime().title();
        let finding = Finding::warning(format!("{} names {name}, but the {title} never started", hook.variable))
            .fix(format!("trace a run that reaches {}", hook.read_in));
        outcomes.push(finding.variable(hook.variable).vendor(hook.vendor).into());
    }
    outcomes
}

#[cfg(test)]
mod tests {
    use crate::catalogue::{Vendor, tracers};
    use crate::rules::Code::InjectionNotLoaded;
    use crate::rules::testing::{Answer, ERROR, NOTE, answer, env, finding, found, healthy, library};
    use crate::snapshot::{How, Injection, Live, Snapshot};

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
        finding(InjectionNotLoaded, run).unwrap().fix.to_string()
    }

    #[test]
    fn lists_are_read_as_the_runtimes_read_them() {
        for value in [r#""/a b/t.so""#, r"/a\ b/t.so"] {
            assert_eq!(answer(InjectionNotLoaded, &naming("HSA_TOOLS_LIB", value, &["/a b/t.so"])), Answer::Passed);
        }
        assert!(fix(&naming("ROCP_TOOL_LIBRARIES", "/a.so:/b.so", &["/a.so"])).contains("=/a.so:/b.so:"));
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
}
