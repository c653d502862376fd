//! What a person reads of a watch.

use super::{Block, layout};
use crate::report::Verdict;
use crate::report::notice::{Counts, Notice};
use crate::text::count;

pub fn blocks(notice: &Notice, verbose: bool) -> Vec<Block> {
    match notice {
        Notice::Finding(alert) => {
            let source = Block::Detail(vec![format!("log: {} from {}", alert.log, alert.host), String::new()]);
            layout::finding(&alert.finding, verbose).into_iter().chain([source]).collect()
        }
        Notice::Gap { why } => vec![Block::Lines(vec![format!("not seen: {why}"), String::new()])],
        Notice::Summary { verdict, not_checked, counts, .. } => {
            let mut clauses =
                vec![format!("{} judged: {}", count(counts.programs, "program"), findings(counts.reported))];
            let earlier = counts.earlier.errors + counts.earlier.warnings + counts.earlier.notes;
            clauses.extend((earlier > 0).then(|| format!("earlier watches reported {}", findings(counts.earlier))));
            clauses.extend(match verdict {
                _ if counts.incomplete => Some("stopped before every log was read".to_owned()),
                _ if counts.partial_logs > 0 => {
                    Some(format!("the trace is partial in {}", count(counts.partial_logs, "log")))
                }
                Verdict::Unknown => Some("none loaded a GPU runtime".to_owned()),
                _ => None,
            });
            let hint = if verbose { "" } else { " (-v lists them)" };
            clauses.extend((!not_checked.is_empty()).then(|| format!("{} not checked{hint}", not_checked.len())));
            let skipped = not_checked.iter().map(|it| format!("not checked: {}: {}", it.code, it.why));
            let skipped = (verbose && !not_checked.is_empty()).then(|| Block::Lines(skipped.collect()));
            skipped.into_iter().chain([Block::Sentence(clauses.join("; "))]).collect()
        }
    }
}

fn findings(Counts { errors, warnings, notes }: Counts) -> String {
    format!("{}, {}, {}", count(errors, "error"), count(warnings, "warning"), count(notes, "note"))
}
