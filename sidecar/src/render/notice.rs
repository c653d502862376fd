//! What a person reads of a watch.

use super::{Block, layout};
use crate::report::notice::{Counts, Notice, Summary};
use crate::report::{NotChecked, Verdict};
use crate::text::count;

pub fn blocks(notice: &Notice, verbose: bool) -> Vec<Block> {
    match notice {
        Notice::Finding(alert) => {
            let source = Block::Detail(vec![format!("log: {} from {}", alert.log, alert.host), String::new()]);
            layout::finding(&alert.finding, verbose).into_iter().chain([source]).collect()
        }
        Notice::Gap { why } => vec![Block::Lines(vec![format!("not seen: {why}"), String::new()])],
        Notice::Trace { lines, .. } => {
            let spaced = lines.iter().cloned().chain([String::new()]);
            vec![Block::Folded { title: "Trace", lines: spaced.collect() }]
        }
        Notice::Summary { verdict, not_checked, counts, .. } => summary(*verdict, not_checked, counts, verbose),
    }
}

fn summary(verdict: Verdict, not_checked: &[NotChecked], counts: &Summary, verbose: bool) -> Vec<Block> {
    let mut clauses = vec![format!("{} judged: {}", count(counts.programs, "program"), findings(counts.reported))];
    if counts.earlier.errors + counts.earlier.warnings + counts.earlier.notes > 0 {
        clauses.push(format!("earlier watches reported {}", findings(counts.earlier)));
    }
    if counts.incomplete {
        clauses.push("stopped before every log was read".to_owned());
    } else if counts.partial_logs > 0 {
        clauses.push(format!("the trace is partial in {}", count(counts.partial_logs, "log")));
    } else if verdict == Verdict::Unknown {
        clauses.push(counts.early_end().unwrap_or("none loaded a GPU runtime").to_owned());
    }

    let mut blocks = Vec::new();
    if verbose && !not_checked.is_empty() {
        let skipped = not_checked.iter().map(|it| format!("not checked: {}: {}", it.code, it.why));
        blocks.push(Block::Lines(skipped.collect()));
    }
    if !not_checked.is_empty() {
        let hint = if verbose { "" } else { " (-v lists them)" };
        clauses.push(format!("{} not checked{hint}", not_checked.len()));
    }
    blocks.push(Block::Sentence(clauses.join("; ")));
    blocks
}

fn findings(Counts { errors, warnings, notes }: Counts) -> String {
    format!("{}, {}, {}", count(errors, "error"), count(warnings, "warning"), count(notes, "note"))
}
