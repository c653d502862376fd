//! Says why a debugger or tracer cannot see the GPU. `docs/design.md` describes how the modules fit together.

mod audit;
#[cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]
mod catalogue;
mod cli;
mod embedded;
mod fix;
#[cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]
mod formats;
mod fs;
mod gather;
mod launch;
#[cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]
mod loader;
mod parallel;
mod pipeline;
mod probe;
#[cfg(test)]
mod properties;
#[path = "../../shim/src/recorded.rs"]
mod recorded;
#[cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]
mod redaction;
#[cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]
mod render;
#[cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]
mod report;
#[cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]
mod rules;
mod run;
#[cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]
mod snapshot;
mod sorting;
mod stacks;
mod text;
mod watch;

fn main() -> std::process::ExitCode {
    cli::main()
}
