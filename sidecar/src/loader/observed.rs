//! Explains a link map that was really seen. What was seen beats what the model predicts.

use std::sync::Arc;

use super::files::Library;
use super::link_map::Hit;
use super::linker::{Linker, Request, Resolution};
use super::walk::Step;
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

impl Linker {
    /// Meets `requests`, and the needs of every object from `first` on, with the libraries that were really seen.
    /// The model only explains them. What it explains leaves `seen`.
    pub fn account(&mut self, requests: &[Request], first: usize, seen: &mut Vec<Seen>) -> Vec<Step> {
        let mut steps = Vec::new();
        let _ = self.walk(requests, first, |linker, request| {
            steps.extend(linker.meet_with_seen(request, seen));
            Ok(())
        });
        steps
    }

    /// `None` when nothing that is loaded or was seen answers the request.
    fn meet_with_seen(&mut self, request: Request, seen: &mut Vec<Seen>) -> Option<Step> {
        let predicted = match self.resolve(request) {
            loaded @ Resolution::Loaded(_) => return self.apply(request, loaded, None).ok(),
            Resolution::New(hit) => Some(hit),
            Resolution::Failed(_) => None,
        };
        let Seen { path, library, tag, .. } = seen.remove(position_of_answer(request, predicted.as_ref(), seen)?);
        let via = match predicted {
            Some(hit) if hit.path.trim_start_matches("./") == path.trim_start_matches("./") => hit.via,
            _ if request.name.contains('/') => Via::Path,
            _ => Via::Unknown,
        };
        self.apply(request, Resolution::New(Hit { path, library, via }), Some(tag)).ok()
    }
}

/// The predicted file if that was seen, or else one whose name fits.
fn position_of_answer(request: Request, predicted: Option<&Hit>, seen: &[Seen]) -> Option<usize> {
    let mut by_name = None;
    for (position, library) in seen.iter().enumerate() {
        if library.namespace != request.namespace {
            continue;
        }
        if predicted.is_some_and(|hit| hit.file().is_same(&library.library.file)) {
            return Some(position);
        }
        if by_name.is_none() && can_be_named(&library.path, request.name) {
            by_name = Some(position);
        }
    }
    by_name
}

/// The link map keeps a plain path as it was asked for, and of any other request the last part.
fn can_be_named(path: &str, request: &str) -> bool {
    let is_plain_path = request.contains('/') && !request.contains('$');
    if is_plain_path { path == request } else { base_name(path) == base_name(request) }
}
