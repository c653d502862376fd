//! What a check gives back.

use schemars::JsonSchema;
use serde::Serialize;

use crate::vendors::Vendor;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, JsonSchema)]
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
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

/// A change to the code that made a load, which the report spells in that code's language.
#[derive(Clone, Debug)]
pub enum Remedy {
    AskFor(String),
    KeepOpen,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub severity: Severity,
    pub summary: String,
    pub evidence: Vec<String>,
    pub fix: String,
    /// What it is about. Findings of one code about the same files are one finding.
    pub files: Vec<String>,
    pub vendor: Option<Vendor>,
    /// Set when it is not the rule's own.
    pub layer: Option<Layer>,
    /// An index into the snapshot's processes.
    pub process: Option<usize>,
    /// The loads of that process to show, each with a label.
    pub loads: Vec<(usize, &'static str)>,
    pub remedy: Option<(usize, Remedy)>,
    /// Whether `run --fix` is worth trying.
    pub correctable: bool,
}

impl Finding {
    pub fn new(severity: Severity, summary: impl Into<String>) -> Self {
        Self {
            severity,
            summary: summary.into(),
            evidence: Vec::new(),
            fix: String::new(),
            files: Vec::new(),
            vendor: None,
            layer: None,
            process: None,
            loads: Vec::new(),
            remedy: None,
            correctable: false,
        }
    }

    pub fn error(summary: impl Into<String>) -> Self {
        Self::new(Severity::Error, summary)
    }

    pub fn warning(summary: impl Into<String>) -> Self {
        Self::new(Severity::Warning, summary)
    }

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

    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: fix.into(), ..self }
    }

    pub fn file(mut self, path: &str) -> Self {
        if !self.files.iter().any(|known| known == path) {
            self.files.push(path.to_owned());
        }
        self
    }

    pub fn vendor(self, vendor: Vendor) -> Self {
        Self { vendor: Some(vendor), ..self }
    }

    pub fn load(mut self, index: usize, label: &'static str) -> Self {
        self.loads.push((index, label));
        self
    }

    pub fn remedy(self, load: usize, remedy: Remedy) -> Self {
        Self { remedy: Some((load, remedy)), ..self }
    }

    pub fn correctable(self, correctable: bool) -> Self {
        Self { correctable, ..self }
    }
}
