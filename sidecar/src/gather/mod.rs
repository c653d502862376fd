//! Reads processes, logs and the machine, and fills snapshots. It judges nothing.

pub mod audit;
mod doctor;
mod failures;
pub mod live;
mod machine;
pub mod probe;
pub mod stored;
pub mod system;
pub mod trace;
pub mod transcript;
pub mod which;

pub use self::machine::Machine;
