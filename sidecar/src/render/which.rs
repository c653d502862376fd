//! The layout of `which`.

use super::Block;
use crate::report::which::{Identity, OtherName, Which};
use crate::text::base_name;

pub fn blocks(which: &Which) -> Vec<Block> {
    let mut blocks = vec![Block::Lines(winner(which))];
    if which.lost.is_empty() {
        blocks.push(Block::Sentence(format!("no {}copy was seen", if which.path.is_some() { "other " } else { "" })));
        return blocks;
    }
    let mut lines = vec!["copies that lose:".to_owned()];
    for loser in &which.lost {
        lines.push(format!("  {}{}", loser.path, description(&loser.file)));
        lines.push(format!("    {}", loser.why));
    }
    blocks.push(Block::Lines(lines));
    blocks
}

fn winner(which: &Which) -> Vec<String> {
    let asker = which.asker.as_deref().unwrap_or("a program with no search path of its own");
    let mut lines = vec![format!("{}, for {asker} ({}), gets", which.requested, which.loader)];
    match &which.path {
        Some(path) => lines.push(format!("  {path}{}", description(&which.file))),
        None => lines.push("  nothing".to_owned()),
    }
    let mut details = Vec::new();
    let when = if which.already_loaded { "loaded at the start, " } else { "" };
    details.extend(which.found_by_detail.iter().map(|via| format!("{when}found by {via}")));
    let real_path = which.file.real_path.as_ref().filter(|real_path| which.path.as_ref() != Some(real_path));
    details.extend(real_path.map(|real_path| format!("the file is {real_path}")));
    let lead = if which.path.is_some() { "it would not load: " } else { "" };
    details.extend(which.error.iter().map(|error| format!("{lead}{error}")));
    if which.path.is_none() && !which.requested.contains(['.', '/']) {
        details.push("nor is it a GPU library's short name, such as hsa, hip, cuda or cudart".to_owned());
    }
    details.extend(which.searched.iter().map(|place| format!("looked in {place}")));
    details.extend(which.other_name.iter().map(|other| comparison(which, other)));
    lines.extend(details.iter().map(|detail| format!("    {detail}")));
    lines
}

fn description(file: &Identity) -> String {
    match (file.library, &file.version) {
        (Some(library), Some(version)) => format!("   {library} {version}"),
        (Some(library), None) => format!("   {library}"),
        (None, _) => String::new(),
    }
}

fn comparison(which: &Which, other: &OtherName) -> String {
    let mut names = [base_name(&which.requested), base_name(&other.requested)];
    names.sort_unstable();
    let both = names.join(" and ");
    let other_name = base_name(&other.requested);
    match &other.path {
        None => format!("{other_name} would not be found"),
        Some(path) if which.path.is_none() => format!("{other_name} would get {path}"),
        Some(_) if other.same_file => format!("{both} are one file"),
        Some(path) if other.same_build => format!("{both} are two files of one build: {other_name} gets {path}"),
        Some(path) => format!("{both} are different files: {other_name} gets {path}"),
    }
}
