//! What a check gives back.

use std::fmt;
use std::panic::Location;

use serde::Serialize;

use super::checks::Code;
use crate::catalogue::Vendor;
use crate::snapshot::fix::Change;
use crate::snapshot::{LoadId, ProcessId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Worth knowing; nothing fails.
    Note,
    /// Debugging or loading may fail, or will fail elsewhere.
    Warning,
    /// Debugging or loading will fail.
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Layer {
    Loader,
    Debugger,
    Host,
    Injection,
    Code,
    Package,
}

#[derive(Debug)]
pub enum Outcome {
    Pass,
    Fault(Box<Finding>),
    NotChecked(String),
}

impl Outcome {
    pub fn not_checked(why: impl Into<String>) -> Self {
        Self::NotChecked(why.into())
    }

    /// The faults, or one pass when there is none.
    pub fn all(findings: impl IntoIterator<Item = Finding>) -> Vec<Self> {
        let faults: Vec<_> = findings.into_iter().map(Self::from).collect();
        if faults.is_empty() { vec![Self::Pass] } else { faults }
    }

    pub fn map(self, change: impl FnOnce(Finding) -> Finding) -> Self {
        match self {
            Self::Fault(finding) => change(*finding).into(),
            other => other,
        }
    }
}

impl From<Finding> for Outcome {
    fn from(finding: Finding) -> Self {
        Self::Fault(Box::new(finding))
    }
}

impl From<Option<Finding>> for Outcome {
    fn from(finding: Option<Finding>) -> Self {
        finding.map_or(Self::Pass, Self::from)
    }
}

/// One thing that a finding is about. Merging, folding, `--fix` and `--ignore` go by these, never by the sentences.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// A load of the finding's process. The report shows it, with the label.
    Load {
        id: LoadId,
        label: &'static str,
    },
    File(String),
    /// A device node, by its path.
    Device(String),
    Variable(String),
    /// A library or package that is known only by its name.
    Name(String),
}

/// The ways to cure a finding, the best first. The report gives the first that holds.
#[derive(Clone, Debug, Default)]
pub struct Fix {
    pub candidates: Vec<Change>,
    /// The models lack the fact that decides, so a change that passes there would mislead.
    pub is_final: bool,
}

impl Fix {
    /// The change to the code that made a load, if there is one.
    pub fn in_source(&self) -> Option<&Change> {
        self.candidates.iter().find(|change| change.load().is_some())
    }

    #[cfg(test)]
    pub fn contains(&self, words: &str) -> bool {
        self.to_string().contains(words)
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.candidates.first().map_or(Ok(()), |change| change.fmt(out))
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    /// The line of the rule that made it. It tells the faults of one code apart, and `-vv` shows it.
    pub made_at: &'static Location<'static>,
    pub severity: Severity,
    pub summary: String,
    /// What proves it, the most telling first. The short report has room for only a few.
    pub evidence: Vec<String>,
    /// Where the evidence names no cause: the likeliest first.
    pub usual_causes: Vec<&'static str>,
    /// Further evidence, for `-v` and JSON.
    pub details: Vec<String>,
    pub fix: Fix,
    pub process: Option<ProcessId>,
    pub subjects: Vec<Subject>,
    pub vendor: Option<Vendor>,
    /// Set when it is not the rule's own.
    pub layer: Option<Layer>,
    /// The codes that can cause this finding, besides those that its rule lists.
    pub causes: &'static [Code],
}

impl Finding {
    #[track_caller]
    pub fn new(severity: Severity, summary: impl Into<String>) -> Self {
        Self {
            made_at: Location::caller(),
            severity,
            summary: summary.into(),
            evidence: Vec::new(),
            usual_causes: Vec::new(),
            details: Vec::new(),
            fix: Fix::default(),
            process: None,
            subjects: Vec::new(),
            vendor: None,
            layer: None,
            causes: &[],
        }
    }

    #[track_caller]
    pub fn error(summary: impl Into<String>) -> Self {
        Self::new(Severity::Error, summary)
    }

    #[track_caller]
    pub fn warning(summary: impl Into<String>) -> Self {
        Self::new(Severity::Warning, summary)
    }

    #[track_caller]
    pub fn note(summary: impl Into<String>) -> Self {
        Self::new(Severity::Note, summary)
    }

    pub fn evidence(self, sentence: impl Into<String>) -> Self {
        self.any_evidence([sentence.into()])
    }

    pub fn any_evidence(mut self, sentences: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(sentences);
        self
    }

    pub fn usually(mut self, causes: impl IntoIterator<Item = &'static str>) -> Self {
        self.usual_causes.extend(causes);
        self
    }

    /// The evidence, and then the usual causes.
    pub fn proof(&self) -> Vec<String> {
        let mut proof = self.evidence.clone();
        for (number, cause) in (1..).zip(&self.usual_causes) {
            proof.push(format!("usual cause {number}: {cause}"));
        }
        proof
    }

    pub fn detail(mut self, sentence: impl Into<String>) -> Self {
        self.details.push(sentence.into());
        self
    }

    /// Replaces any fix that it has.
    pub fn fix(self, change: impl Into<Change>) -> Self {
        Self { fix: Fix::default(), ..self }.or_fix(change)
    }

    /// Replaces any fix that it has, and keeps others from being guessed.
    pub fn only_fix(self, advice: &str) -> Self {
        Self { fix: Fix { candidates: vec![advice.into()], is_final: true }, ..self }
    }

    /// Adds a fix, for when those before it do not hold.
    pub fn or_fix(mut self, change: impl Into<Change>) -> Self {
        self.fix.candidates.push(change.into());
        self
    }

    pub fn about(mut self, subject: Subject) -> Self {
        if !self.subjects.contains(&subject) {
            self.subjects.push(subject);
        }
        self
    }

    pub fn file(self, path: &str) -> Self {
        self.about(Subject::File(path.to_owned()))
    }

    pub fn device(self, path: &str) -> Self {
        self.about(Subject::Device(path.to_owned()))
    }

    pub fn variable(self, name: &str) -> Self {
        self.about(Subject::Variable(name.to_owned()))
    }

    pub fn load(self, id: LoadId, label: &'static str) -> Self {
        self.about(Subject::Load { id, label })
    }

    pub fn vendor(self, vendor: Vendor) -> Self {
        Self { vendor: Some(vendor), ..self }
    }

    pub fn caused_by(self, causes: &'static [Code]) -> Self {
        Self { causes, ..self }
    }

    /// The files and devices that it is about.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.subjects.iter().filter_map(|subject| match subject {
            Subject::File(path) | Subject::Device(path) => Some(path.as_str()),
            _ => None,
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.subjects.iter().filter_map(|subject| match subject {
            Subject::Name(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// The loads that it is about, each with its label.
    pub fn loads(&self) -> impl Iterator<Item = (LoadId, &'static str)> {
        self.subjects.iter().filter_map(|subject| match subject {
            Subject::Load { id, label } => Some((*id, *label)),
            _ => None,
        })
    }
}
