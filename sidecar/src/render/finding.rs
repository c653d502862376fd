//! The layout of one finding: the loads as a tree, the evidence, then the advice.

use super::Block;
use crate::report::{Finding, Link};
use crate::rules::Severity;
use crate::text::count;

/// What is left of 80 columns beside the branches and the arrow.
const ROOM_FOR_RESULT: usize = 66;

pub fn blocks(finding: &Finding, verbose: bool) -> Vec<Block> {
    let heading = Block::Heading { severity: finding.severity, code: finding.code, summary: finding.summary.clone() };
    let is_brief = finding.severity == Severity::Note && !verbose;
    let mut blocks = vec![heading, Block::Detail(if is_brief { advice(finding) } else { detail(finding) })];
    if let Some(command) = finding.workaround.clone() {
        blocks.push(Block::Command { label: "try", command, is_detail: true });
    }
    blocks
}

fn detail(finding: &Finding) -> Vec<String> {
    let mut lines = Vec::new();
    for part in [tree(finding), evidence(finding), advice(finding)] {
        if !part.is_empty() {
            lines.push(String::new());
            lines.extend(part);
        }
    }
    lines
}

fn tree(finding: &Finding) -> Vec<String> {
    let Some(process) = &finding.process else { return Vec::new() };
    let mut lines = vec![match finding.pids.len() {
        0 | 1 => process.clone(),
        all => format!("{process} and {}", count(all - 1, "more process")),
    }];
    for (position, link) in finding.links.iter().enumerate() {
        let (branch, below) = if position + 1 == finding.links.len() { ("└─", "  ") } else { ("├─", "│ ") };
        let Link { request, result, label, .. } = link;
        lines.push(format!("{branch} {}  {request}", link.short_caller()));
        if label.is_empty() {
            lines.push(format!("{below} └─ {result}"));
        } else if result.len() + label.len() <= ROOM_FOR_RESULT {
            lines.push(format!("{below} └─ {result}   ← {label}"));
        } else {
            lines.extend([format!("{below} └─ {result}"), format!("{below}    ← {label}")]);
        }
    }
    lines
}

/// The first sentences are those that the tree shows.
fn evidence(finding: &Finding) -> Vec<String> {
    let mut lines: Vec<_> = finding.evidence.iter().skip(finding.links.len()).cloned().collect();
    for Finding { severity, code, summary, .. } in &finding.consequences {
        lines.push(format!("so also {}[{code}]: {summary}", severity.name()));
    }
    lines
}

fn advice(finding: &Finding) -> Vec<String> {
    let mut lines = Vec::new();
    if !finding.fix.is_empty() {
        lines.push(format!("fix: {}", finding.fix));
    }
    lines.extend(finding.example.iter().map(|example| format!("     {example}")));
    lines
}
