//! Explains a link map that was really seen. What was seen beats what the model predicts.

use std::sync::Arc;

use super::{Hit, Library, Linker, Request, Resolution, Step, same_file};
use crate::snapshot::Via;
use crate::text::base_name;

/// A library that was seen in a real link map.
#[derive(Clone, Debug)]
pub struct Seen {
    pub path: String,
    pub library: Arc<Library>,
    pub namespace: i64,
    pub tag: u64,
}

impl Linker<'_> {
    /// Meets `requests`, and the needs of every object from `first` on, with the libraries that were really seen.
    /// The model only explains them. What it explains leaves `seen`.
    pub fn account(&mut self, requests: &[Request], first: usize, seen: &mut Vec<Seen>) -> Vec<Step> {
        let mut steps = Vec::new();
        let _ = self.walk(requests, first, |linker, request| {
            let predicted = linker.resolve(request);
            let tagged = reconcile(request, predicted, seen);
            steps.extend(tagged.and_then(|(resolution, tag)| linker.apply(request, resolution, tag).ok()));
            Ok(())
        });
        steps
    }

    /// Maps what `requests`, and the needs of every object from `first` on, can be met with. A part of a system lacks
    /// most libraries, so a failure is passed over.
    pub fn map_what_is_found(&mut self, requests: &[Request], first: usize) {
        let _ = self.walk(requests, first, |linker, request| {
            let _ = linker.apply(request, linker.resolve(request), None);
            Ok(())
        });
    }
}

/// The answer to a request, with the tag of the seen library that it takes. `None` when none was seen.
fn reconcile(request: Request, predicted: Resolution, seen: &mut Vec<Seen>) -> Option<(Resolution, Option<u64>)> {
    let hit = match predicted {
        Resolution::Loaded(_) => return Some((predicted, None)),
        Resolution::New(hit) => Some(hit),
        Resolution::Failed(_) => None,
    };
    let position =
        |test: &dyn Fn(&Seen) -> bool| seen.iter().position(|it| it.namespace == request.namespace && test(it));
    let by_file = position(&|it| hit.as_ref().is_some_and(|hit| same_file(hit, &it.library)));
    let index = by_file.or_else(|| position(&|it| can_be_named(&it.path, request.name)))?;
    let Seen { path, library, tag, .. } = seen.remove(index);
    let via = match hit {
        Some(hit) if hit.path.trim_start_matches("./") == path.trim_start_matches("./") => hit.via,
        _ if request.name.contains('/') => Via::Path,
        _ => Via::Unknown,
    };
    Some((Resolution::New(Hit { path, library, via }), Some(tag)))
}

/// The link map keeps a plain path as it was asked for, and of any other request the last part.
fn can_be_named(path: &str, request: &str) -> bool {
    let is_plain_path = request.contains('/') && !request.contains('$');
    if is_plain_path { path == request } else { base_name(path) == base_name(request) }
}
