//! A log, apart from its faults.

use serde::Serialize;

use crate::catalogue::messages::AGENTS;
use crate::catalogue::stages::Stage;
use crate::rules::progress;
use crate::snapshot::{Snapshot, Transcript};

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Log {
    pub name: String,
    pub lines: u64,
    /// The furthest stage that it shows.
    pub reached: Option<Stage>,
    /// Lines that look alarming, and are not.
    pub harmless: Vec<Harmless>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
        let mut harmless = Vec::new();
        for (message, sighting) in transcript.messages() {
            let Some(why) = message.harmless else { continue };
            harmless.push(Harmless {
                lines: sighting.lines.clone(),
                count: sighting.count,
                text: sighting.text.clone(),
                why,
                place: sighting.place(),
            });
        }
        Self {
            name: transcript.name.clone(),
            lines: transcript.lines,
            reached: progress::stage_in(transcript),
            harmless,
        }
    }
}

/// `None` when every log, and every session in it, shows a debugger on the GPU.
pub fn why_unknown(snapshot: &Snapshot) -> Option<String> {
    snapshot.transcripts.iter().find_map(why_gpu_not_seen)
}

fn why_gpu_not_seen(log: &Transcript) -> Option<String> {
    const RUN: &str = "`gpuwhy run -- COMMAND` watches the command itself, and `gpuwhy doctor` checks the machine";
    const PROBE: &str = "a blind debugger often says nothing, so try `gpuwhy probe -- PROGRAM`";
    let name = &log.name;
    if log.lines == 0 {
        return Some(format!("{name} is empty; most tools write to standard error, so capture that too, with 2>&1"));
    }
    if log.sightings.is_empty() {
        return Some(format!("{name} holds no message that gpuwhy knows; {RUN}"));
    }
    if log.shows_gpu() {
        let blind = log.split().into_iter().find(|session| session.proven_stage().is_some() && !session.shows_gpu())?;
        let line = blind.sightings.first()?.lines.first()?;
        return Some(format!("in {name}, the session from line {line} shows no GPU, though another does; {PROBE}"));
    }
    if log.has(AGENTS) {
        return Some(format!("{name} lists agents, as rocgdb does even when it never notices the runtime; {PROBE}"));
    }
    let next = if log.proven_stage().is_some() { PROBE } else { RUN };
    Some(format!("{name} shows no known fault, and no GPU either; {next}"))
}
