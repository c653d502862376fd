//! What a debugger said.

use serde::{Deserialize, Serialize};

use crate::vendors::Vendor;

/// The known messages in one log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Transcript {
    pub name: String,
    pub lines: u64,
    /// In the order of their first lines.
    pub sightings: Vec<Sighting>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sighting {
    /// The `id` of a row in `vendors::messages`.
    pub message: String,
    /// The first few lines that hold it, counted from 1.
    pub lines: Vec<u64>,
    pub last_line: u64,
    pub count: u64,
    /// The first of them.
    pub text: String,
}

impl Transcript {
    pub fn sighting(&self, message: &str) -> Option<&Sighting> {
        self.sightings.iter().find(|sighting| sighting.message == message)
    }

    pub fn has(&self, message: &str) -> bool {
        self.sighting(message).is_some()
    }
}

/// One run of a real debugger. What it said is the snapshot's first transcript.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub vendor: Vendor,
    /// Whether the debugger itself came up.
    pub started: bool,
    pub timed_out: bool,
    /// The signal that killed the debugger.
    pub crashed: Option<i32>,
}
