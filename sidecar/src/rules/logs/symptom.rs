//! What a message in a log means.

use std::sync::LazyLock;

use super::{Said, statuses};
use crate::catalogue::libraries::{Name, classify};
use crate::catalogue::messages::line::Tone;
use crate::catalogue::messages::parts::Part;
use crate::catalogue::messages::{FACTS, LOGGED_STATUS, Message, SIGNS, STATUS, STATUS_WORDS, Texts, any};
use crate::catalogue::stages::Stage;
use crate::catalogue::statuses::general_fix;
use crate::formats::debugger_log::Patterns;
use crate::rules::Code;
use crate::rules::Judged;
use crate::rules::finding::{Finding, Severity, Subject};
use crate::snapshot::{Sighting, Snapshot, Source, Transcript};

/// All that a log is searched for.
pub static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| Patterns::new(messages()));

/// Faults after which a debugger or its back end fails with words that name no cause.
pub const OBSCURE_CAUSES: &[Code] = &[
    Code::RuntimeLoadedTwice,
    Code::StubLoaded,
    Code::DebuggerBroken,
    Code::DebuggerVersionMismatch,
    Code::DebuggerBackendMissing,
    Code::DriverMismatch,
    Code::TmpdirUnusable,
    Code::CodeTooNew,
];

pub struct Symptom {
    pub message: Message,
    code: Code,
    severity: Severity,
    /// `{}` stands for the call or the subject that the line names, or else for the GPU.
    summary: &'static str,
    fix: &'static str,
    /// For a message that does not name its cause: what it usually is, likeliest first.
    usual_causes: Texts,
    /// The codes of other faults that make a tool print it. A finding of one of them takes it as evidence.
    causes: &'static [Code],
    /// Healthy programs meet it too, and go on.
    is_survivable: bool,
    /// For a message whose meaning depends on the rest of the log: completes the finding, or withdraws it.
    check: Option<fn(&Seen, Finding) -> Option<Finding>>,
    /// For one whose code and words depend on a number.
    complete: Option<Completion>,
}

type Completion = fn(&Seen, Finding) -> Option<(Code, Finding)>;

const ASK_DOCTOR: &str = "`gpuwhy doctor` checks the machine";

/// A message where it was found.
pub struct Seen<'a> {
    pub snapshot: &'a Snapshot,
    /// The one debugging session that holds it.
    pub session: &'a Transcript,
    pub sighting: &'a Sighting,
}

/// One of the [`SIGNS`], which a check can make a symptom.
pub const fn sign(id: &'static str) -> Message {
    any(id, &[])
}

pub fn symptoms() -> impl Iterator<Item = &'static Symptom> {
    super::messages::TABLES.into_iter().flatten()
}

pub fn messages() -> impl Iterator<Item = &'static Message> {
    [SIGNS, FACTS, STATUS_WORDS].into_iter().flatten().chain(symptoms().map(|symptom| &symptom.message))
}

impl Message {
    pub const fn error(self, code: Code, summary: &'static str, fix: &'static str) -> Symptom {
        Symptom {
            message: self,
            code,
            severity: Severity::Error,
            summary,
            fix,
            usual_causes: &[],
            causes: &[],
            is_survivable: false,
            check: None,
            complete: None,
        }
    }

    pub const fn warning(self, code: Code, summary: &'static str, fix: &'static str) -> Symptom {
        Symptom { severity: Severity::Warning, ..self.error(code, summary, fix) }
    }

    pub const fn note(self, code: Code, summary: &'static str, fix: &'static str) -> Symptom {
        Symptom { severity: Severity::Note, ..self.error(code, summary, fix) }
    }

    /// Whether it is an error whatever else the log holds.
    pub fn is_fatal(&self) -> bool {
        symptoms().any(|it| it.message.id == self.id && it.severity == Severity::Error && it.check.is_none())
    }
}

impl Symptom {
    pub const fn usually(self, usual_causes: Texts) -> Self {
        Self { usual_causes, ..self }
    }

    pub const fn or_caused_by(self, causes: &'static [Code]) -> Self {
        Self { causes, ..self }
    }

    pub const fn checked_by(self, check: fn(&Seen, Finding) -> Option<Finding>) -> Self {
        Self { check: Some(check), ..self }
    }

    pub const fn completed_by(self, complete: Completion) -> Self {
        Self { complete: Some(complete), ..self }
    }

    pub const fn survivable(self) -> Self {
        Self { is_survivable: true, ..self }
    }

    /// It is read from a sequence of a debugger's messages, or from the lack of one.
    pub fn needs_whole_session(&self) -> bool {
        self.message.texts.is_empty() && self.message.beside.is_none() && self.check.is_some()
    }

    /// Its first evidence is the line: "gdb.log, lines 7, 9 and 2 more: TEXT".
    pub(super) fn said(&self, seen: &Seen) -> Option<Said> {
        let sighting = seen.sighting;
        let named_part = sighting.call.as_deref().or(sighting.subject.as_deref()).filter(|it| !it.is_empty());
        let summary = match &sighting.library {
            Some(library) => format!("{library} {}", self.summary),
            None => self.summary.replace("{}", named_part.unwrap_or("this GPU")),
        };
        let place = match seen.session.source {
            Source::Log => format!("{}, {}", seen.session.name, sighting.place()),
            _ => seen.session.name.clone(),
        };
        let mut finding = Finding::new(self.severity, summary).evidence(format!("{place}: {}", sighting.text));
        finding.causes = self.causes;
        finding.vendor = named(self.message.id)?.vendor.or(sighting.vendor());
        finding.subjects.extend(sighting.library.clone().map(Subject::Name));
        let advice = Some(seen.advice(self.fix)).filter(|advice| !advice.is_empty());
        let advice = advice.unwrap_or_else(|| finding.vendor.map_or(ASK_DOCTOR, general_fix).to_owned());
        finding = finding.fix(advice).usually(self.usual_causes.iter().copied());
        if let Some(check) = self.check {
            finding = check(seen, finding)?;
        }
        let (code, mut finding) = match self.complete {
            Some(complete) => complete(seen, finding)?,
            None => (self.code, finding),
        };
        finding.severity = finding.severity.min(self.most_severe(sighting, &finding));
        if sighting.tone == Some(Tone::Unclear) {
            finding.evidence.insert(1, "the line may only speak of this, and not report it".to_owned());
        }
        let is_status = [STATUS.id, LOGGED_STATUS.id].contains(&self.message.id);
        Some(Said {
            judged: Judged { message: Some(self.message.id), ..Judged::new(code, finding) },
            is_survivable: self.is_survivable || is_status && statuses::is_survivable(sighting),
            may_be_error: self.severity == Severity::Error || self.is_survivable,
            only_joins: false,
            source: Source::Log,
        })
    }

    /// Programs try libraries and GPUs that they can do without, so such a failure is as grave as its line makes it.
    fn most_severe(&self, sighting: &Sighting, finding: &Finding) -> Severity {
        let library = sighting.library.as_deref().map(classify);
        let is_optional = library.and_then(Name::library).is_some_and(|library| library.is_optional);
        match sighting.tone {
            Some(Tone::Unclear) => Severity::Note,
            _ if self.complete.is_some() => Severity::Error,
            None | Some(Tone::Fatal) => Severity::Error,
            Some(Tone::Aside) => Severity::Note,
            _ if is_optional => Severity::Note,
            Some(Tone::Warning) if library.is_some() && finding.vendor.is_none() => Severity::Note,
            // A call or a node that failed, with no level at all, is how a C program ends.
            Some(Tone::Plain) if matches!(self.message.beside, Some((Part::StartCall | Part::DeviceNode, _))) => {
                Severity::Error
            }
            Some(Tone::Plain | Tone::Warning) => Severity::Warning,
        }
    }
}

impl Seen<'_> {
    /// A table's advice ends with what `run` would add. Whoever has just run it is not sent there again.
    pub fn advice(&self, clauses: &str) -> String {
        let is_of_use = |clause: &&str| self.session.source == Source::Log || !clause.contains("`gpuwhy run");
        clauses.split("; ").filter(is_of_use).collect::<Vec<_>>().join("; ")
    }
}

fn named(id: &str) -> Option<&'static Message> {
    messages().find(|message| message.id == id)
}

impl Transcript {
    /// Each sighting with its message. One that a later release recorded is left out.
    pub fn messages(&self) -> impl Iterator<Item = (&'static Message, &Sighting)> {
        self.sightings.iter().filter_map(|sighting| Some((named(&sighting.message)?, sighting)))
    }

    pub fn proven_stage(&self) -> Option<Stage> {
        self.messages().filter_map(|(message, _)| message.proves).max()
    }

    pub fn shows_gpu(&self) -> bool {
        self.proven_stage() >= Some(Stage::DeviceSeen)
    }
}
