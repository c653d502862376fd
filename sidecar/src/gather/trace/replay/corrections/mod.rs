//! What `run --fix` does about a call. The server that answers the shim asks here, and so does every fresh snapshot,
//! so that a report offers `--fix` only where it would change something.

mod choice;
mod marking;
mod safety;

pub use self::choice::{Action, Correction, Corrector, preload_for};
pub use self::marking::mark;
