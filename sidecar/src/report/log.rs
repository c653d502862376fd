//! A debugger's log, apart from its faults.

use schemars::JsonSchema;
use serde::Serialize;

use crate::rules::progress;
use crate::snapshot::{Sighting, Transcript};
use crate::vendors::messages::{Meaning, Message};
use crate::vendors::stages::Stage;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Log {
    pub name: String,
    pub lines: u64,
    /// The furthest stage that it shows.
    pub reached: Option<Stage>,
    /// Lines that look alarming, and are not.
    pub harmless: Vec<Harmless>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Harmless {
    /// The first few, counted from 1.
    pub lines: Vec<u64>,
    pub count: u64,
    pub text: String,
    pub why: &'static str,
    #[serde(skip)]
    pub place: String,
}

impl Log {
    pub fn new(transcript: &Transcript) -> Self {
        let harmless = |(message, sighting): (&Message, &Sighting)| {
            let Meaning::Harmless(why) = message.meaning else { return None };
            let (lines, text) = (sighting.lines.clone(), sighting.text.clone());
            Some(Harmless { lines, count: sighting.count, text, why, place: sighting.place() })
        };
        Self {
            name: transcript.name.clone(),
            lines: transcript.lines,
            reached: progress::stage_in(transcript),
            harmless: transcript.messages().filter_map(harmless).collect(),
        }
    }
}

/// `None` when the logs show a debugger on the GPU.
pub fn why_unknown(snapshot: &crate::snapshot::Snapshot) -> Option<String> {
    progress::why_gpu_not_seen(snapshot)
}
