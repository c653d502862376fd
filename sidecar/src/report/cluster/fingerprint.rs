//! What makes two runs alike: the same GPU software, findings and ending. Pids, hosts and inodes do not count.

use std::collections::BTreeSet;

use super::Difference;
use crate::rules::{Code, Judged, Judgement, Severity};
use crate::snapshot::{Ending, Role, Snapshot};

/// One piece of GPU software that a run used.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Part {
    what: &'static str,
    name: String,
    /// Tells two builds under one name apart.
    build_id: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    parts: Vec<Part>,
    findings: BTreeSet<(Code, Severity, String)>,
    not_checked: BTreeSet<Code>,
    gaps: BTreeSet<String>,
    pub status: Option<i32>,
    pub signal: Option<i32>,
}

impl Fingerprint {
    pub fn new(snapshot: &Snapshot, judgement: &Judgement, parts: &[Part]) -> Self {
        let outline = |Judged { code, finding, .. }: &Judged| {
            (
                *code,
                finding.severity,
                without_numbers(&format!("{} {:?}", finding.summary, Vec::from_iter(finding.paths()))),
            )
        };
        // Only the process that gpuwhy started has a status that was seen and not predicted.
        let mut endings = snapshot.processes.iter().filter(|it| it.role != Role::Child).map(|it| it.ending);
        let ending = endings.rfind(|ending| matches!(ending, Ending::Status(_) | Ending::Signal(_)));
        Self {
            parts: parts.to_vec(),
            findings: judgement.findings.iter().map(outline).collect(),
            not_checked: judgement.not_checked.iter().map(|(code, _)| *code).collect(),
            gaps: snapshot.lost.iter().chain(&snapshot.gaps).map(|gap| without_numbers(gap)).collect(),
            status: ending.and_then(Ending::status),
            signal: ending.and_then(Ending::signal),
        }
    }
}

/// Each rank has its own pids, device nodes and scratch folders.
fn without_numbers(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "")
}

pub fn parts(snapshot: &Snapshot) -> Vec<Part> {
    let part = |what, path: &str, version: Option<&str>| {
        let name = version.map_or(path.to_owned(), |version| format!("{path} (version {version})"));
        Part { what, name, build_id: None }
    };
    let libraries = snapshot.programs().flat_map(|process| process.mappings()).filter_map(|mapping| {
        let (path, file) = (&mapping.found.path, &mapping.found.file);
        Some(Part { build_id: file.build_id.clone(), ..part(file.family()?.title(), path, file.version()) })
    });
    let debuggers = snapshot.debuggers.iter().map(|it| part(it.vendor.debugger(), &it.path, it.version.as_deref()));
    let modules = snapshot.host.iter().flat_map(|host| {
        let versions = [("nvidia", &host.nvidia.kernel_module), ("amdgpu", &host.amd.vendor_driver)];
        versions.into_iter().filter_map(|(name, version)| Some(part("kernel module", name, Some(version.known()?))))
    });
    libraries.chain(debuggers).chain(modules).collect::<BTreeSet<_>>().into_iter().collect()
}

pub fn differences(here: &[Part], elsewhere: &[Part]) -> Vec<Difference> {
    let is_shared = |part: &&Part| here.contains(part) && elsewhere.contains(part);
    let kinds: BTreeSet<_> = here.iter().chain(elsewhere).filter(|it| !is_shared(it)).map(|part| part.what).collect();
    let names = |what, own: &[Part], other: &[Part]| {
        let is_ambiguous = |part: &Part| other.iter().any(|it| it.name == part.name && it != part);
        let name = |part: &Part| match part.build_id.as_ref().filter(|_| is_ambiguous(part)) {
            Some(build_id) => format!("{}, build {build_id:.12}", part.name),
            None => part.name.clone(),
        };
        own.iter().filter(|part| part.what == what).map(name).collect()
    };
    let difference =
        |what| Difference { what, here: names(what, here, elsewhere), elsewhere: names(what, elsewhere, here) };
    kinds.into_iter().map(difference).collect()
}
