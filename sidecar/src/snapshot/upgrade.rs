//! Brings a recording of an earlier release up to date. No other code knows that there are such recordings.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::start::{RuntimeStart, StartResult};
use super::{Command, Load, LoadId, NOT_RECORDED, Process, Sighting, Snapshot};
use crate::catalogue::Vendor;

/// All that release 1 knew of a start: the first request that the CUDA driver made, which it does inside `cuInit`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct DriverStart {
    copy: LoadId,
    after: LoadId,
}

pub fn upgrade(snapshot: &mut Snapshot) {
    // Recordings with no `command` read as `run`.
    if snapshot.command == Command::Run {
        snapshot.command = command_of(snapshot);
    }
    for transcript in &mut snapshot.transcripts {
        transcript.sightings.iter_mut().chain(transcript.sessions.iter_mut().flatten()).for_each(rename_message);
    }
    for process in &mut snapshot.processes {
        if let Some(DriverStart { copy, after }) = process.old_driver_start.take()
            && process.starts.is_none()
        {
            add_unwatched_start(process, copy, after);
        }
        let mut families = BTreeSet::new();
        for load in &mut process.loads {
            let is_second_copy = load.found.is_some() && load.family().is_some_and(|family| !families.insert(family));
            if load.correctable.is_none() && seems_correctable(load, is_second_copy) {
                load.correctable = Some(true);
            }
        }
    }
}

/// Release 0.1 had a message for each status, and several for one fault. Each with its id and subject of today.
#[rustfmt::skip]
const RENAMED_MESSAGES: &[(&str, &str, &str)] = &[
    ("stub", "status", "CUDA_ERROR_STUB_LIBRARY"),
    ("driver-insufficient", "status", "cudaErrorInsufficientDriver"),
    ("compat-unsupported", "status", "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE"),
    ("devices-busy", "status", "CUDA_ERROR_DEVICE_UNAVAILABLE"),
    ("fabric-not-ready", "status", "CUDA_ERROR_SYSTEM_NOT_READY"),
    ("invalid-device-function", "status", "cudaErrorInvalidDeviceFunction"),
    ("start-mps", "status", "CUDA_ERROR_MPS_CONNECTION_FAILED"),
    ("start-not-initialized", "status", "CUDA_ERROR_NOT_INITIALIZED"),
    ("start-unknown", "status", "CUDA_ERROR_UNKNOWN"),
    ("start-os-call", "status", "CUDA_ERROR_OPERATING_SYSTEM"),
    ("start-no-device", "status", "CUDA_ERROR_NO_DEVICE"),
    ("hsa-no-resources", "status", "HSA_STATUS_ERROR_OUT_OF_RESOURCES"),
    ("hip-no-device", "status", "hipErrorNoDevice"),
    ("nvml-denied", "status", "NVML_ERROR_NO_PERMISSION"),
    ("no-nvml-library", "status", "NVML_ERROR_LIBRARY_NOT_FOUND"),
    ("start-no-memory", "start-call-failed", ""),
    ("start-bad-mask", "start-call-failed", ""),
    ("start-failed", "start-call-failed", ""),
    ("hsa-failed", "start-call-failed", ""),
    ("rocminfo-denied", "node-denied", "/dev/kfd"),
    ("invalid-kernel-image", "no-code-for-gpu", ""),
    ("was-not-loaded", "could-not-load", ""),
    ("could-not-load-title", "could-not-load", ""),
    ("title-was-not-loaded", "could-not-load", ""),
    ("pattern-not-found", "could-not-load", ""),
];

fn rename_message(sighting: &mut Sighting) {
    if let Some((_, id, subject)) = RENAMED_MESSAGES.iter().find(|(old, ..)| *old == sighting.message) {
        sighting.message = (*id).to_owned();
        sighting.subject = (!subject.is_empty()).then(|| (*subject).to_owned());
    }
}

/// A `cuInit` whose result the shim of release 1 could not see.
pub fn add_unwatched_start(process: &mut Process, copy: LoadId, after: LoadId) {
    process.starts = Some(vec![RuntimeStart {
        vendor: Vendor::Nvidia,
        copy,
        after,
        result: StartResult::Unfinished,
        env: process.env_at(after).clone(),
        address_space_limit: None,
        is_after_fork: false,
    }]);
    process.start_context.unmeasured.get_or_insert_with(|| NOT_RECORDED.to_owned());
}

/// Release 1 did not record what `--fix` would have changed.
fn seems_correctable(load: &Load, is_second_copy: bool) -> bool {
    let Some(found) = &load.found else {
        let intended = load.failure.as_ref().and_then(|failure| failure.cause.intended_copy());
        return load.is_at_run_time() && intended.is_some();
    };
    let hides_driver = found.file.is_stub() && load.lost.iter().any(|copy| !copy.file.is_stub());
    let is_misnamed = load.requested.ends_with(".so") || found.file.is_stub() || is_second_copy;
    hides_driver || (load.is_at_run_time() && load.family().is_some() && (is_misnamed || load.unloaded_after.is_some()))
}

fn command_of(snapshot: &Snapshot) -> Command {
    if snapshot.probe.is_some() {
        Command::Probe
    } else if snapshot.installed.is_some() && snapshot.processes.is_empty() {
        Command::Doctor
    } else if snapshot.processes.iter().any(|process| process.live.is_some()) {
        Command::Inspect
    } else {
        Command::Run
    }
}
