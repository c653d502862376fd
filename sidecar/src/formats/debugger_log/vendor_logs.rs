//! The vendors' own log formats. An error in one of them is evidence even when its words are new.

use super::Found;
use crate::catalogue::Vendor;
use crate::catalogue::messages::line::{Line, Tone};
use crate::catalogue::messages::runtime_logs::{self, CONTEXT_REASONS, HEALTHY_HIP_ERRORS, HEALTHY_KERNEL_ERRORS};
use crate::catalogue::messages::{GLOG_ERROR, KERNEL_ERROR, LOGGED_ERROR, LOGGED_STATUS, Message, STATUS};
use crate::catalogue::statuses;

const DRIVER_MARK: &str = "[CUDA][E] ";

/// Whose format a line has. Each number is where its message begins.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    /// `[09:40:54.861][139926643355968][CUDA][E] MESSAGE`
    CudaDriver,
    /// `:1:rocdevice.cpp   :450 : 0365257328 us: [pid:7 tid:0x7f] MESSAGE`, of level 0 or 1.
    HipError(usize),
    /// The same, of a higher level.
    HipTrace,
    /// `E0102 03:04:05.6 7 cuda_dnn.cc:439] MESSAGE`, or TensorFlow's `03:04:05.6: E cuda_dnn.cc:439] MESSAGE`.
    Glog {
        start: usize,
        vendor: Option<Vendor>,
        is_fatal: bool,
    },
    /// `NVRM: MESSAGE`, `amdgpu 0000:03:00.0: MESSAGE` or `kfd kfd: MESSAGE`.
    Kernel(usize, Vendor),
    Other,
}

impl Form {
    pub fn of(line: &str) -> Self {
        if line.contains(DRIVER_MARK) {
            return Self::CudaDriver;
        }
        // `contains` is several times as fast as a search that gives the place.
        let names_source = line.contains(".cpp") || line.contains(".cc:");
        let of_library = if names_source { hip(line).or_else(|| glog(line)) } else { None };
        of_library.or_else(|| kernel(line)).unwrap_or(Self::Other)
    }

    /// The kernel's drivers use the same words for other things.
    pub fn has_parts(self) -> bool {
        !matches!(self, Self::Kernel(..))
    }

    pub fn tone(self) -> Option<Tone> {
        matches!(self, Self::CudaDriver | Self::HipError(_) | Self::Glog { .. }).then_some(Tone::Fatal)
    }

    /// What a line with no known text shows, given what its parts say.
    pub fn choose(self, line: &str, by_parts: Option<Found>) -> Option<Found> {
        let whole = |message: &'static Message, start: usize, vendor| {
            let mut found = Found::new(message, start..line.len());
            found.sighting.vendor = vendor;
            found
        };
        let status = by_parts.as_ref().filter(|found| found.message.id == STATUS.id).map(|found| &found.sighting);
        match self {
            Self::HipTrace => {
                let (name, call) = (status?.subject.as_deref()?, status?.call.as_deref()?);
                if runtime_logs::is_expected(name, call, "") {
                    return None;
                }
                let mut found = by_parts?;
                found.message = &LOGGED_STATUS;
                found.sighting.message = LOGGED_STATUS.id.to_owned();
                Some(found)
            }
            Self::HipError(_) if HEALTHY_HIP_ERRORS.iter().any(|words| line.contains(words)) => None,
            Self::HipError(start) => by_parts.or_else(|| Some(whole(&LOGGED_ERROR, start, Some(Vendor::Amd)))),
            Self::Glog { start, vendor, is_fatal } if by_parts.is_none() && vendor.is_some() => {
                let mut found = whole(&GLOG_ERROR, start, vendor);
                found.sighting.tone = Some(if is_fatal { Tone::Fatal } else { Tone::Plain });
                Some(found)
            }
            Self::Kernel(start, vendor) => {
                let message = line[start..].to_ascii_lowercase();
                let is_error = ["error", "failed", "timeout", "fault", "hang"].iter().any(|it| has_word(&message, it));
                let is_healthy = HEALTHY_KERNEL_ERRORS.iter().any(|words| line.contains(words));
                (is_error && !is_healthy).then(|| whole(&KERNEL_ERROR, start, Some(vendor)))
            }
            _ => by_parts,
        }
    }
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphabetic()).any(|it| it == word)
}

fn hip(line: &str) -> Option<Form> {
    let (head, rest) = line.split_once(".cpp")?;
    let head = head.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_/.-".contains(c));
    let [.., b':', level @ b'0'..=b'5', b':'] = head.as_bytes() else { return None };
    if *level > b'1' {
        return Some(Form::HipTrace);
    }
    let mut message = rest.trim_start().strip_prefix(':')?.split_once(':')?.1;
    message = message.split_once(" us:").map_or(message, |(_, rest)| rest).trim_start();
    if message.contains("tid:") {
        message = message.split_once(']').map_or(message, |(_, rest)| rest).trim_start();
    }
    Some(Form::HipError(line.len() - message.len()))
}

fn glog(line: &str) -> Option<Form> {
    let (source, _) = line.match_indices("] ").find(|(at, _)| {
        let file = line[..*at].trim_end_matches(|c: char| c.is_ascii_digit());
        file.ends_with(".cc:") || file.ends_with(".cpp:")
    })?;
    let (head, file) = line[..source].rsplit_once(' ')?;
    let is_level = |word: &&str| matches!(word.len(), 1 | 5 | 9) && word.bytes().skip(1).all(|it| it.is_ascii_digit());
    let mut words = head.split([' ', '[', ':']).rev().filter(is_level);
    let level = words.find(|word| word.starts_with(['I', 'W', 'E', 'F']))?;
    if level.starts_with(['I', 'W']) {
        return None;
    }
    let file = file.to_ascii_lowercase();
    let is_of = |marks: &[&str]| marks.iter().any(|mark| file.contains(mark));
    let nvidia = is_of(&["cuda", "nccl", "cupti", "ptx"]).then_some(Vendor::Nvidia);
    let vendor = nvidia.or(is_of(&["rocm", "rocprof", "hip.", "hip_", "hsa", "amdgpu"]).then_some(Vendor::Amd));
    Some(Form::Glog { start: source + 2, vendor, is_fatal: level.starts_with('F') })
}

fn kernel(line: &str) -> Option<Form> {
    let marks = ["NVRM: ", "amdgpu 0000:", "kfd kfd: ", "] amdgpu: ", "kernel: amdgpu: ", "[amdgpu]] "];
    let mark = marks.into_iter().find(|mark| line.contains(mark))?;
    Some(Form::Kernel(line.find(mark)?, if mark == "NVRM: " { Vendor::Nvidia } else { Vendor::Amd }))
}

/// The CUDA driver logs why a call fails, on one or more lines, and then the status that it returns.
#[derive(Clone, Default)]
pub struct DriverLog {
    /// The last reason since the last status.
    reason: String,
}

impl DriverLog {
    /// The driver cuts a long record with no line end, so a line may hold several.
    pub fn read(&mut self, line: &str) -> Vec<Found> {
        let mut all_found = Vec::new();
        for (mark, _) in line.match_indices(DRIVER_MARK) {
            let start = mark + DRIVER_MARK.len();
            let record = line[start..].split('[').next().unwrap_or_default();
            let record = record.split(", to get more information").next().unwrap_or_default();
            let span = start..start + record.len();
            let Some((name, call)) = returned(record) else {
                self.reason = record.to_owned();
                // cudart's own errors have a reason and no status.
                if !CONTEXT_REASONS.iter().any(|words| record.starts_with(words)) {
                    all_found.push(Found::new(&LOGGED_ERROR, span));
                }
                continue;
            };
            let reason = std::mem::take(&mut self.reason);
            if runtime_logs::is_expected(name, call, &reason) {
                continue;
            }
            let mut found = Found::new(&LOGGED_STATUS, span);
            found.sighting.subject = Some(statuses::named(name).map_or(name, |status| status.names[0]).to_owned());
            found.sighting.call = Some(call.to_owned());
            if !reason.is_empty() && !reason.starts_with("Sticky") {
                found.sighting.reason = Some(super::quote::alone(&Line { before: "", words: &reason, after: "" }));
            }
            all_found.push(found);
        }
        for found in &mut all_found {
            found.sighting.vendor = Some(Vendor::Nvidia);
        }
        all_found
    }
}

/// The status and the call of `Returning 2 (CUDA_ERROR_OUT_OF_MEMORY) from cuMemAlloc_v2`.
fn returned(record: &str) -> Option<(&str, &str)> {
    let (name, call) = record.strip_prefix("Returning ")?.split_once('(')?.1.split_once(") from ")?;
    Some((name, call.trim()))
}
