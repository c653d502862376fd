//! The layout of `diff`.

use super::Block;
use crate::report::Difference;
use crate::text::count;

/// Later loads mostly differ because the first did, so only the first GPU library among them is shown too.
pub fn blocks(all: &[Difference], verbose: bool) -> Vec<Block> {
    let (loads, settings): (Vec<_>, Vec<_>) = all.iter().partition(|difference| difference.cause.is_some());
    let first_of_gpu = loads.iter().position(|load| load.is_gpu_library);
    let shown = loads.iter().enumerate().filter(|(at, _)| verbose || *at == 0 || Some(*at) == first_of_gpu);
    let mut blocks: Vec<_> =
        shown.map(|(at, load)| block(if at == 0 { "first load" } else { "later load" }, load)).collect();
    match loads.len() - blocks.len() {
        0 if loads.is_empty() => blocks.push(Block::Sentence("no load that matters differs".to_owned())),
        0 => {}
        more => blocks.push(Block::Sentence(format!("and {} (-v lists them)", count(more, "more load")))),
    }
    blocks.extend(settings.iter().map(|setting| block(setting.kind, setting)));
    blocks
}

fn block(kind: &str, Difference { what, good, bad, cause, .. }: &Difference) -> Block {
    let lines = [format!("{kind} that differs: {what}"), format!("  good:  {good}"), format!("  bad:   {bad}")];
    Block::Lines(lines.into_iter().chain(cause.iter().map(|cause| format!("  cause: {cause}"))).collect())
}
