//! What all the rules together make of a snapshot.

use std::panic::Location;

use super::checks::Code;
use super::finding::{Finding, Layer, Subject};
use crate::catalogue::Vendor;
use crate::snapshot::fix::FindingKey;
use crate::snapshot::{ProcessId, Snapshot};

/// What makes two findings the same one, in two processes, two ranks or two runs. No sentence is part of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub code: Code,
    vendor: Option<Vendor>,
    /// A load stands here as the name that it asked for.
    pub subjects: Vec<Subject>,
    /// Left out where a process's files say enough, since the fault may be graver in one process than in another.
    made_at: Option<&'static Location<'static>>,
}

impl Identity {
    /// For comparing runs, in which some part of a path is seldom the same twice.
    pub fn with_paths(mut self, change: impl Fn(&str) -> String) -> Self {
        for subject in &mut self.subjects {
            if let Subject::File(path) | Subject::Device(path) | Subject::Name(path) = subject {
                *path = change(path);
            }
        }
        self
    }
}

pub struct Judged {
    pub code: Code,
    pub finding: Finding,
    /// The id of the message in a log that it was made from, if it was.
    pub message: Option<&'static str>,
    /// The other processes with the same finding.
    pub also_in: Vec<ProcessId>,
    /// In an audit: how many other files have the same fault.
    pub more_like_it: usize,
    pub consequences: Vec<Judged>,
}

impl Judged {
    pub fn new(code: Code, finding: Finding) -> Self {
        Self { code, finding, message: None, also_in: Vec::new(), more_like_it: 0, consequences: Vec::new() }
    }

    pub fn identity(&self, snapshot: &Snapshot) -> Identity {
        let finding = &self.finding;
        let process = finding.process.and_then(|id| snapshot.process(id));
        let is_known_by_files = process.is_some() && finding.paths().next().is_some();
        let mut subjects = Vec::new();
        for subject in &finding.subjects {
            match subject {
                Subject::Load { .. } if is_known_by_files => {}
                Subject::Load { id, .. } => {
                    let load = process.and_then(|process| process.load(*id));
                    subjects.extend(load.map(|load| Subject::Name(load.requested.clone())));
                }
                other => subjects.push(other.clone()),
            }
        }
        let made_at = if is_known_by_files { None } else { Some(finding.made_at) };
        Identity { code: self.code, vendor: finding.vendor, subjects, made_at }
    }

    pub fn key(&self) -> FindingKey {
        let finding = &self.finding;
        let variable = finding.subjects.iter().find_map(|subject| match subject {
            Subject::Variable(name) => Some(name.as_str()),
            _ => None,
        });
        FindingKey {
            code: self.code.name().to_owned(),
            process: finding.process,
            load: finding.loads().next().map(|(id, _)| id),
            subject: finding.paths().next().or(variable).map(str::to_owned),
        }
    }

    /// Whether a fault of that code can be the cause of this one.
    pub fn may_follow_from(&self, code: Code) -> bool {
        self.code.rule().causes.contains(&code) || self.finding.causes.contains(&code)
    }

    pub fn layer(&self) -> Layer {
        self.finding.layer.unwrap_or(self.code.rule().layer)
    }
}

#[derive(Default)]
pub struct Judgement {
    /// Root cause first.
    pub findings: Vec<Judged>,
    pub passed: Vec<Code>,
    /// Codes, each with the reason.
    pub not_checked: Vec<(Code, String)>,
    /// How many findings `--ignore` and `--baseline` left out.
    pub ignored: usize,
}
