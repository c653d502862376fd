//! The findings that the user has asked not to see.

use std::str::FromStr;
use std::sync::Arc;

use glob::Pattern;

use crate::rules::{Code, Judged, Judgement, Subject};
use crate::snapshot::Snapshot;
use crate::text::{base_name, closest};

/// One `--ignore CODE[:GLOB]`.
#[derive(Clone, Debug)]
pub struct Ignore {
    pub code: Code,
    pub glob: Option<Pattern>,
}

/// Says whether a finding is in a baseline.
pub type IsKnown = Arc<dyn Fn(&Snapshot, &Judged) -> bool + Send + Sync>;

#[derive(Default)]
pub struct Filter {
    pub ignores: Vec<Ignore>,
    pub baseline: Option<IsKnown>,
}

impl Filter {
    pub(super) fn apply(&self, snapshot: &Snapshot, judgement: &mut Judgement) {
        let before = judgement.findings.len();
        judgement.findings.retain(|judged| !self.leaves_out(snapshot, judged));
        judgement.ignored = before - judgement.findings.len();
    }

    fn leaves_out(&self, snapshot: &Snapshot, judged: &Judged) -> bool {
        self.ignores.iter().any(|ignore| ignore.matches(snapshot, judged))
            || self.baseline.as_ref().is_some_and(|is_known| is_known(snapshot, judged))
    }
}

impl Ignore {
    /// The glob may fit any one thing that the finding is about, whole or by its last part.
    fn matches(&self, snapshot: &Snapshot, judged: &Judged) -> bool {
        if judged.code != self.code {
            return false;
        }
        let Some(glob) = &self.glob else { return true };
        names_in(snapshot, judged).iter().any(|name| glob.matches(name) || glob.matches(base_name(name)))
    }
}

fn names_in<'a>(snapshot: &'a Snapshot, judged: &'a Judged) -> Vec<&'a str> {
    let process = judged.finding.process.and_then(|id| snapshot.process(id));
    let mut names = Vec::new();
    for subject in &judged.finding.subjects {
        match subject {
            Subject::File(name) | Subject::Device(name) | Subject::Variable(name) | Subject::Name(name) => {
                names.push(name.as_str());
            }
            Subject::Load { id, .. } => {
                let Some(load) = process.and_then(|process| process.load(*id)) else { continue };
                names.push(&load.requested);
                names.extend(load.caller.as_deref());
                names.extend(load.found.as_ref().map(|found| found.path.as_str()));
                names.extend(load.failure.as_ref().map(|failure| failure.name.as_str()));
            }
        }
    }
    names
}

impl FromStr for Ignore {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (code, glob) = text.split_once(':').map_or((text, None), |(code, glob)| (code, Some(glob)));
        let glob = glob.map(Pattern::new).transpose().map_err(|error| format!("the glob is wrong: {error}"))?;
        Ok(Self { code: Code::named(code)?, glob })
    }
}

impl Code {
    /// The code that a user typed, or a sentence on why there is none.
    pub fn named(name: &str) -> Result<Self, String> {
        Self::all().find(|code| code.name() == name).ok_or_else(|| match closest(name, Self::all().map(Self::name)) {
            Some(meant) => format!("there is no finding {name}; did you mean {meant}?"),
            None => format!("there is no finding {name}; `gpuwhy explain` lists them"),
        })
    }
}
