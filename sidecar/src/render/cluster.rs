//! The lines that open a report on many recordings: one for each group, the odd ones first.

use super::Block;
use crate::report::Verdict;
use crate::report::cluster::{Cluster, Difference, Group, name_ranks};
use crate::text::count;

const MOST_ODD_GROUPS: usize = 20;

pub fn block(cluster: &Cluster, verbose: bool) -> Block {
    let Some((usual, odd)) = cluster.groups.split_last() else { return Block::Lines(Vec::new()) };
    let shown = if verbose { odd.len() } else { odd.len().min(MOST_ODD_GROUPS) };
    let mut lines: Vec<_> = odd[..shown].iter().flat_map(group).collect();
    lines
        .extend((shown < odd.len()).then(|| format!("{} (-v lists them)", count(odd.len() - shown, "more odd group"))));
    for (ranks, what) in
        [(&cluster.missing, "missing: no recording"), (&cluster.cut_off, "cut off: unreadable recording")]
    {
        lines.extend((!ranks.is_empty()).then(|| format!("{} {what}", name_ranks(ranks))));
    }
    lines.extend(group(usual));
    Block::Lines(lines)
}

fn group(group: &Group) -> Vec<String> {
    let is_one = group.ranks.len() + group.recordings.len() == 1;
    let (has, uses) = if is_one { ("has", "uses") } else { ("have", "use") };
    let differences: Vec<_> = group.differences.iter().map(headline).collect();
    let differences = (!differences.is_empty()).then(|| format!("{uses} {}", differences.join(", ")));
    let ending = match (group.signal, group.status) {
        (Some(signal), _) => Some(format!("cut off by signal {signal}")),
        (None, status) => status.filter(|status| *status != 0).map(|status| format!("exited with {status}")),
    };
    let verdict = match (group.verdict, &group.reason) {
        (_, Some(reason)) => format!("not judged: {reason}"),
        (Verdict::Ok, _) if differences.is_none() && ending.is_none() => "healthy".to_owned(),
        (Verdict::Ok, _) => "no fault found".to_owned(),
        _ => format!("{has} {}", group.codes.iter().map(|code| code.name()).collect::<Vec<_>>().join(", ")),
    };
    let clauses: Vec<_> = differences.into_iter().chain(ending).chain([verdict]).collect();
    [format!("{} {}", group.name, clauses.join("; "))]
        .into_iter()
        .chain(group.differences.iter().flat_map(sides))
        .collect()
}

fn headline(Difference { what, here, elsewhere }: &Difference) -> String {
    match (here.len(), elsewhere.len()) {
        (0, _) => format!("no {what}"),
        (1, 0) => format!("the {what}"),
        (1, _) => format!("another {what}"),
        (copies, _) => format!("{copies} copies of the {what}"),
    }
}

fn sides(difference: &Difference) -> impl Iterator<Item = String> {
    let here = difference.here.iter().map(|name| format!("  here:       {name}"));
    here.chain(difference.elsewhere.iter().map(|name| format!("  elsewhere:  {name}")))
}
