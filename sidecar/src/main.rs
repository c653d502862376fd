//! Says why a debugger or tracer cannot see the GPU. `docs/design.md` describes how the modules fit together.

mod cli;
mod embedded;
#[cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]
mod formats;
mod fs;
mod gather;
mod launch;
#[cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]
mod loader;
mod pipeline;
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
#[cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]
mod snapshot;
mod text;
#[cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]
mod vendors;
mod watch;

fn main() -> std::process::ExitCode {
    cli::main()
}
