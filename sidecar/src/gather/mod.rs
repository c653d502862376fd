//! The only code that reads the machine. It fills snapshots.

mod address_space;
mod at_rest;
pub mod audit;
pub mod caller;
pub mod changes;
mod debugger;
mod device_code;
pub mod disk;
pub mod followed;
mod host;
mod identify;
mod installs;
mod ledger;
pub mod live;
mod machine;
mod owners;
pub mod probe;
mod processor;
mod procfs;
pub mod replay;
mod roles;
pub mod root;
mod setup;
pub mod start_up;
pub mod stored;
mod system;
pub mod trace;
pub mod transcript;

pub use self::debugger::is_gdb;
pub use self::machine::Machine;
