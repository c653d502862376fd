//! What a person reads of a report, and in what order.

use super::Block;
use crate::report::{Comparison, Finding, Link, Machine, Report, Verdict};
use crate::rules::{Layer, Severity};
use crate::text::count;

pub fn blocks(report: &Report, verbose: bool) -> Vec<Block> {
    let mut blocks = Vec::from_iter(report.cluster.as_ref().map(|cluster| super::cluster::block(cluster, verbose)));
    blocks.extend(report.corrections.as_deref().map(|made| corrections(made, report)));
    blocks.extend(report.differences.iter().flat_map(|all| super::difference::blocks(all, verbose)));
    blocks.extend(report.findings.iter().flat_map(|it| finding(it, verbose)));
    blocks.extend(super::debugger_run::blocks(report, verbose));
    blocks.extend(report.audit.iter().flat_map(|audit| super::audit::blocks(audit, verbose)));
    blocks.extend([comparisons(&report.runtimes), machine(&report.machine)].map(Block::Lines));
    blocks.extend(report.processes.iter().filter_map(|it| Some(Block::Lines(it.live.as_ref()?.sentences.clone()))));
    let gaps = report.gaps.iter().filter(|gap| report.reason.as_ref() != Some(gap));
    blocks.push(Block::Lines(gaps.map(|gap| format!("not seen: {gap}")).collect()));
    if verbose {
        let passed = report.passed.iter().map(|code| format!("passed: {code}"));
        let skipped = report.not_checked.iter().map(|it| format!("not checked: {}: {}", it.code, it.why));
        blocks.push(Block::Lines(passed.chain(skipped).collect()));
    }
    if report.ignored > 0 {
        blocks.push(Block::Sentence(format!("{} ignored", count(report.ignored, "finding"))));
    }
    blocks.push(Block::Sentence(tally(report, verbose)));
    blocks.extend(report.corrected.iter().flat_map(|corrected| self::blocks(corrected, verbose)));
    blocks.retain(|block| !matches!(block, Block::Lines(lines) | Block::Detail(lines) if lines.is_empty()));
    blocks
}

pub fn finding(finding: &Finding, verbose: bool) -> [Block; 2] {
    let heading = Block::Heading { severity: finding.severity, code: finding.code, summary: finding.summary.clone() };
    let is_brief = finding.severity == Severity::Note && !verbose;
    [heading, Block::Detail(if is_brief { advice(finding) } else { detail(finding) })]
}

/// Rows with their columns lined up.
pub fn table<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(200);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(widths).filter(|(_, width)| *width > 0).map(|(cell, width)| format!("{cell:width$}"));
        cells.collect::<Vec<_>>().join("   ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

fn corrections(made: &[String], report: &Report) -> Block {
    let is_left = |finding: &Finding| finding.layer == Layer::Loader && finding.severity > Severity::Note;
    let left = report
        .findings
        .iter()
        .filter(|it| is_left(it))
        .map(|it| format!("--fix has no safe correction for {}", it.code));
    let unchanged = made.is_empty().then(|| "--fix changed nothing".to_owned());
    Block::Lines(
        made.iter()
            .map(|change| format!("--fix {change}"))
            .chain(unchanged)
            .chain(left)
            .chain(report.keep.iter().map(|command| format!("keep: {command}")))
            .collect(),
    )
}

fn detail(finding: &Finding) -> Vec<String> {
    let consequences =
        finding.consequences.iter().map(|it| format!("so also {}[{}]: {}", it.severity.name(), it.code, it.summary));
    let evidence = finding.evidence.iter().skip(finding.links.len()).cloned().chain(consequences).collect();
    let parts = [tree(finding), evidence, advice(finding)].into_iter().filter(|part| !part.is_empty());
    parts.flat_map(|part| [String::new()].into_iter().chain(part)).collect()
}

fn advice(finding: &Finding) -> Vec<String> {
    let fix = Some(&finding.fix).filter(|fix| !fix.is_empty()).map(|fix| format!("fix: {fix}"));
    let example = finding.example.as_ref().map(|example| format!("     {example}"));
    fix.into_iter().chain(example).chain(finding.workaround.iter().map(|command| format!("try: {command}"))).collect()
}

fn tree(finding: &Finding) -> Vec<String> {
    let Some(process) = &finding.process else { return Vec::new() };
    let others = finding.pids.len().saturating_sub(1);
    let mut lines =
        vec![if others == 0 { process.clone() } else { format!("{process} and {}", count(others, "more process")) }];
    for (position, link) in finding.links.iter().enumerate() {
        let (branch, below) = if position + 1 == finding.links.len() { ("└─", "  ") } else { ("├─", "│ ") };
        let Link { request, result, label, .. } = link;
        lines.push(format!("{branch} {}  {request}", link.short_caller()));
        lines.push(format!("{below} └─ {result}{}{label}", if label.is_empty() { "" } else { "   ← " }));
    }
    lines
}

fn comparisons(runtimes: &[Comparison]) -> Vec<String> {
    let header = ["", "requested", "got", "the debugger expects"].map(str::to_owned);
    let row = |it: &Comparison| {
        [
            it.library.to_owned(),
            it.requested.clone(),
            it.got.clone().unwrap_or("nothing".to_owned()),
            it.debugger_expects.clone(),
        ]
    };
    if runtimes.is_empty() {
        Vec::new()
    } else {
        table(&[header].into_iter().chain(runtimes.iter().map(row)).collect::<Vec<_>>())
    }
}

fn machine(machine: &Machine) -> Vec<String> {
    let items = machine.debuggers.iter().chain(&machine.installs);
    let rows: Vec<_> =
        items.map(|it| [it.name.to_owned(), it.version.clone().unwrap_or_default(), it.path.clone()]).collect();
    let platforms = (!machine.platforms.is_empty()).then(|| format!("platform: {}", machine.platforms.join(", ")));
    table(&rows).into_iter().chain(platforms).chain(machine.remarks.iter().cloned()).collect()
}

fn tally(report: &Report, verbose: bool) -> String {
    if let Some(reason) = &report.reason {
        return format!("unknown: {reason}");
    }
    if report.probe.is_none() && !report.logs.is_empty() {
        return super::debugger_run::tally_of_logs(report);
    }
    let mut skipped: Vec<_> = report.not_checked.iter().map(|it| it.code).collect();
    skipped.dedup();
    let verdict = if report.verdict == Verdict::Ok { "ok: " } else { "" };
    let passed = format!("{verdict}{} passed", count(report.passed.len(), "check"));
    match skipped.len() {
        0 => passed,
        number => format!("{passed}, {number} not checked{}", if verbose { "" } else { " (-v lists them)" }),
    }
}
