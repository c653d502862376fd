//! The findings of an earlier report, for `--baseline`.
//!
//! A finding is the same one if it has the same code, is no graver, and is about the same file and the same library,
//! symbol or target. Versions are taken out of all names first, so `libx.so.1.2` in `llvm-19` is `libx.so.2.0` in
//! `llvm-20`. A file that is in no package is known by its last part only, since its directory is the builder's.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use crate::rules::{Judged, Severity};
use crate::snapshot::Snapshot;
use crate::snapshot::package::Format;
use crate::text::base_name;

pub struct Baseline {
    /// By a code and the name of a file, without versions. The name is empty for a finding about no file.
    known: HashMap<(String, String), Vec<Known>>,
}

struct Known {
    path: String,
    severity: Severity,
    names: HashSet<String>,
}

#[derive(Deserialize)]
struct Report {
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    code: String,
    severity: String,
    summary: String,
    files: Vec<File>,
    names: Option<Vec<String>>,
    #[serde(default)]
    consequences: Vec<Finding>,
}

#[derive(Deserialize)]
struct File {
    path: String,
}

impl Baseline {
    pub fn parse(json: &[u8]) -> serde_json::Result<Self> {
        let report: Report = serde_json::from_str(&encoding_rs::UTF_8.decode(json).0)?;
        let mut baseline = Self { known: HashMap::new() };
        let mut pending = report.findings;
        while let Some(mut finding) = pending.pop() {
            pending.append(&mut finding.consequences);
            baseline.add(&finding);
        }
        Ok(baseline)
    }

    pub fn holds(&self, snapshot: &Snapshot, judged: &Judged) -> bool {
        let finding = &judged.finding;
        let own_path = finding.paths().next().unwrap_or_default();
        let owner = |path| snapshot.packages.as_ref()?.owner(path);
        let is_packaged = owner(own_path).is_some_and(|owner| owner.format != Format::Loose);
        let mut names = Vec::new();
        for name in finding.names() {
            // The file's path speaks for its package.
            if !finding.paths().filter_map(owner).any(|owner| owner.name == name) {
                names.push(word(name));
            }
        }
        let path = without_versions(own_path);
        let is_it = |known: &Known| {
            known.severity >= finding.severity
                && (known.path == path || !is_packaged)
                && names.iter().all(|name| known.names.contains(name))
        };
        let key = (judged.code.name().to_owned(), base_name(&path).to_owned());
        self.known.get(&key).is_some_and(|known| known.iter().any(is_it))
    }

    /// Like findings are reported as one, with all their files.
    fn add(&mut self, finding: &Finding) {
        let severities = [Severity::Error, Severity::Warning];
        let severity = severities.into_iter().find(|it| it.name() == finding.severity).unwrap_or(Severity::Note);
        let names: HashSet<_> = match &finding.names {
            Some(names) => names.iter().map(|name| word(name)).collect(),
            // A report of release 0.1 has its names only in the summary.
            None => finding.summary.split_whitespace().map(word).collect(),
        };
        let mut paths: Vec<_> = finding.files.iter().map(|file| without_versions(&file.path)).collect();
        if paths.is_empty() {
            paths.push(String::new());
        }
        for path in paths {
            let key = (finding.code.clone(), base_name(&path).to_owned());
            self.known.entry(key).or_default().push(Known { path, severity, names: names.clone() });
        }
    }
}

fn word(text: &str) -> String {
    without_versions(base_name(text.trim_end_matches([',', ':', ';'])))
}

/// Each run of numbers after a dot or a dash, each number before a dotted one, and each hash that a wheel's builder
/// adds becomes one `#`. The digits of `tool2` and `gfx90a` are no version.
fn without_versions(text: &str) -> String {
    let mut plain = String::new();
    let mut follows_separator = false;
    for piece in text.split_inclusive(['.', '-', '/']) {
        let part = piece.trim_end_matches(['.', '-', '/']);
        let is_number = !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let is_hash = part.len() >= 8 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
        if follows_separator && (is_number || is_hash) {
            let is_after_dot = plain.ends_with('.');
            let kept = plain.trim_end_matches(['.', '-']).trim_end_matches('#');
            let is_dotted = is_after_dot && !plain.ends_with("#.");
            plain.truncate(if is_dotted { kept.trim_end_matches(char::is_numeric).len() } else { kept.len() });
            plain.push('#');
            plain.push_str(&piece[part.len()..]);
        } else {
            plain.push_str(piece);
        }
        follows_separator = !piece.ends_with('/');
    }
    plain
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Baseline, without_versions};

    const REPORT: &str = r#"{"findings": [{"code": "broken-link", "severity": "error", "summary": "libx.so.1 dangles",
        "files": [{"path": "/usr/lib/x-1.2/libx.so.1"}], "consequences": []}]}"#;

    #[test]
    fn versions_go_and_other_digits_stay() {
        let same = [
            ("/usr/lib/llvm-19/libomp.so.19.1", "/usr/lib/llvm-20/libomp.so.20"),
            ("/opt/app-1.2.3/python3.11/x.cpython-311.so", "/opt/app-2.0/python4.0/x.cpython-40.so"),
            ("libx-1a2b3c4d.so.4.5.0", "libx-99ffe012.so.4"),
        ];
        for (one, other) in same {
            assert_eq!(without_versions(one), without_versions(other));
        }
        for (one, other) in
            [("tool1", "tool2"), ("libx.so", "libx.so.1"), ("k_gfx90a.co", "k_gfx908.co"), ("a1.so", "a2.so")]
        {
            assert_ne!(without_versions(one), without_versions(other));
        }
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn a_damaged_report_is_refused_or_holds_no_more(bytes in crate::properties::damaged(REPORT.into())) {
            prop_assert!(Baseline::parse(&bytes).map_or(0, |baseline| baseline.known.len()) <= 1);
        }
    }
}
