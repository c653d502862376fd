//! Says why a debugger or tracer cannot see the GPU. `docs/design.md` describes how the modules fit together.

mod agent;
mod cli;
mod embedded;
mod formats;
mod gather;
mod launch;
mod loader;
#[cfg(test)]
mod properties;
mod render;
mod report;
mod rules;
mod snapshot;
mod text;
mod vendors;

fn main() -> std::process::ExitCode {
    cli::main()
}
