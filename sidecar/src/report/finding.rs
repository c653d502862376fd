//! A finding with its loads spelt out, its files' owners and advice in the caller's language.

use serde::Serialize;

use super::caller::Caller;
use super::fix::{Checked, Fix};
use crate::redaction::without_secrets;
use crate::rules::{self, Change, Code, Identity, Judged, Layer, Severity};
use crate::snapshot::stack::Stack;
use crate::snapshot::{How, Load, Process, Role, Snapshot};
use crate::sorting::Sort;
use crate::text::{base_name, printable, shell_word};

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Finding {
    #[cfg_attr(test, schemars(with = "String"))]
    pub code: Code,
    pub severity: Severity,
    pub layer: Layer,
    pub summary: String,
    /// Sentences. The loads involved come first.
    pub evidence: Vec<String>,
    /// The smallest lasting change.
    pub fix: String,
    /// That change as a line for the shell, where it is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// How the fix was proven; `null` if it was not.
    pub fix_checked: Option<Checked>,
    /// That change, in the language of the code that made the load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub example: Option<String>,
    /// A command that works around it today.
    #[serde(rename = "try", skip_serializing_if = "Option::is_none")]
    pub workaround: Option<String>,
    /// Under `--stacks`: the first frame of `stack` that has a line and is no loader's wrapper, as `FILE:LINE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// Under `--stacks`: the stack that made the load.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<Stack>,
    pub files: Vec<NamedFile>,
    /// The libraries, symbols, targets and packages that it is about, and that are known only by name.
    pub names: Vec<String>,
    /// The processes that have it.
    pub pids: Vec<u32>,
    /// For many recordings: the ranks that have it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ranks: Vec<u32>,
    /// For many recordings: those with no rank that have it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recordings: Vec<String>,
    /// The findings that follow from this one.
    pub consequences: Vec<Finding>,
    #[serde(skip)]
    pub identity: Identity,
    #[serde(skip)]
    pub process: Option<String>,
    /// One for each of the first sentences of `evidence`.
    #[serde(skip)]
    pub links: Vec<Link>,
    /// How many of the sentences after those prove it. The rest are details.
    #[serde(skip)]
    pub proofs: usize,
    /// It is about a request whose author is not known to be the user.
    #[serde(skip)]
    pub is_in_others_code: bool,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct NamedFile {
    pub path: String,
    /// The package that installed it.
    pub owner: Option<String>,
}

/// One load: who asked, for what, and what came of it.
#[derive(Clone, Debug)]
pub struct Link {
    pub caller: String,
    pub request: String,
    pub result: String,
    /// The request names the file that it got.
    pub is_by_path: bool,
    pub label: &'static str,
}

impl Finding {
    pub fn new(snapshot: &Snapshot, judged: &Judged) -> Self {
        let finding = &judged.finding;
        let process = finding.process.and_then(|index| snapshot.process(index));
        let load_at = |index| process?.load(index);
        let mut shown = Vec::from_iter(finding.loads());
        shown.order_by(|(index, _)| *index);
        let links: Vec<_> =
            shown.iter().filter_map(|(index, label)| Some(Link::new(load_at(*index)?, label))).collect();
        let culprit = finding.fix.in_source().and_then(Change::load).or(shown.last().map(|(index, _)| *index));
        let caller = process.zip(culprit).and_then(|(process, index)| Caller::of(snapshot, process, index));

        let mut paths = Vec::from_iter(finding.paths().map(str::to_owned));
        paths.extend(
            caller.iter().map(|caller| caller.path.to_owned()).filter(|path| !finding.paths().any(|own| own == path)),
        );
        let named = |path: String| NamedFile { owner: snapshot.owners.get(&path).cloned(), path };
        let files: Vec<_> = paths.into_iter().map(named).collect();
        let loader = caller.as_ref().filter(|caller| caller.is_only_a_loader()).map(|caller| caller.path);
        let involved = files.iter().filter(|file| Some(file.path.as_str()) != loader);
        let owned = involved.filter_map(|file| Some(format!("{} is from {}", file.path, file.owner.as_ref()?)));
        let fix = Fix::new(snapshot, judged, caller.as_ref());
        let mut proof = finding.proof();
        let mut details = [finding.details.clone(), fix.refuted].concat();
        // With `--stacks`, the line is what the user has asked for.
        match &caller {
            Some(caller) if caller.stack.is_some() => drop(proof.splice(..0, caller.behind())),
            Some(caller) => details.extend(caller.behind()),
            None => {}
        }
        details.extend(owned);
        let evidence = links.iter().map(Link::sentence).chain(proof.iter().cloned()).chain(details).collect();

        let processes = finding.process.iter().chain(&judged.also_in).filter_map(|index| snapshot.process(*index));
        Self {
            code: judged.code,
            severity: finding.severity,
            layer: judged.layer(),
            summary: match judged.more_like_it {
                0 => finding.summary.clone(),
                more => format!("{} (and {more} more like it, {} in all)", finding.summary, more + 1),
            },
            evidence,
            place: caller.as_ref().and_then(|caller| caller.stack?.place()),
            stack: caller.as_ref().and_then(|caller| caller.stack.cloned()),
            fix: fix.sentence,
            command: fix.command,
            fix_checked: fix.checked,
            example: fix.example,
            workaround: if would_fix_change(process, finding) { workaround(snapshot) } else { None },
            files,
            names: finding.names().map(str::to_owned).collect(),
            identity: judged.identity(snapshot),
            pids: processes.map(|process| process.pid).collect(),
            ranks: Vec::new(),
            recordings: Vec::new(),
            consequences: judged.consequences.iter().map(|consequence| Self::new(snapshot, consequence)).collect(),
            process: process.map(Process::label),
            links,
            proofs: proof.len(),
            is_in_others_code: process.zip(culprit).is_some_and(|(process, id)| !snapshot.is_users_code(process, id)),
        }
    }
}

/// The code that makes the corrections was asked about each load when the snapshot was taken.
fn would_fix_change(process: Option<&Process>, finding: &rules::Finding) -> bool {
    if finding.severity == Severity::Note {
        return false;
    }
    let Some(process) = process else { return false };
    let mut loads = finding.loads().filter_map(|(id, _)| process.load(id));
    loads.any(|load| load.correctable == Some(true))
}

/// `None` if a word has a control character: the report would spell it out, and the shell take that literally.
fn workaround(snapshot: &Snapshot) -> Option<String> {
    let first = snapshot.processes.iter().find(|process| matches!(process.role, Role::Program | Role::Debugger))?;
    let mut words = vec!["gpuwhy", "run", "--fix"];
    words.extend(snapshot.flags_to_repeat.iter().map(String::as_str));
    words.push("--");
    let argv = without_secrets(&first.argv);
    words.extend(argv.iter().map(String::as_str));
    let line = words.into_iter().map(shell_word).collect::<Vec<_>>().join(" ");
    (snapshot.corrections.is_none() && printable(&line) == line).then_some(line)
}

impl Link {
    fn new(load: &Load, label: &'static str) -> Self {
        let name = &load.requested;
        let request = match load.how {
            How::Needed => format!("needs {name}"),
            How::Preload => format!("preloads {name}"),
            _ if load.unwitnessed => format!("has {name}"),
            How::Dlopen => format!("dlopen(\"{name}\")"),
            How::Dlmopen => format!("dlmopen(\"{name}\")"),
        };
        let result = match &load.found {
            Some(found) => format!("{}, found by {}", found.path, found.via),
            None if load.ok == Some(false) => "nothing".to_owned(),
            None => "nothing that was seen".to_owned(),
        };
        let caller =
            load.caller.as_deref().unwrap_or(if load.how == How::Preload { "LD_PRELOAD" } else { "the process" });
        let is_by_path = load.found.as_ref().is_some_and(|found| found.path == *name);
        Self { caller: caller.to_owned(), request, result, is_by_path, label }
    }

    pub fn short_caller(&self) -> &str {
        base_name(&self.caller)
    }

    fn sentence(&self) -> String {
        let label = if self.label.is_empty() { String::new() } else { format!(" ({})", self.label) };
        format!("{} {} and gets {}{label}", self.caller, self.request, self.result)
    }
}
