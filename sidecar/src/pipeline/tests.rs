//! Property tests of the whole way through, from a stored run that parses but makes no sense to its report.

use proptest::prelude::*;
use proptest::sample::Index;

use super::Pipeline;
use crate::formats::{recording, shim_log};
use crate::gather::Machine;
use crate::render::{self, Format, Style};
use crate::snapshot::Snapshot;

const RECORDING: &str = include_str!("../../../fixtures/formats/recording-1.json");
const LOG: &str = include_str!("../../../fixtures/formats/shim-log-1/sample.jsonl");

/// `sample` with some of its numbers, which are mostly indices and ids, replaced.
fn renumbered(sample: &'static str) -> impl Strategy<Value = String> {
    let number = prop_oneof![4 => 0..12u64, 1 => Just(u32::MAX.into()), 1 => Just(u64::MAX)];
    prop::collection::vec((any::<Index>(), number), 1..8).prop_map(move |edits| {
        let mut pieces: Vec<String> = sample.split("\":").map(str::to_owned).collect();
        let numeric: Vec<_> = (0..pieces.len()).filter(|at| pieces[*at].starts_with(char::is_numeric)).collect();
        for (at, number) in edits {
            let piece = &mut pieces[*at.get(&numeric)];
            *piece = format!("{number}{}", piece.trim_start_matches(char::is_numeric));
        }
        pieces.join("\":")
    })
}

fn text_of(snapshot: &Snapshot) -> String {
    let report = Pipeline::default().stored(snapshot).unwrap();
    render::document(
        &report,
        &render::report(&report, true),
        Style { format: Format::Text, width: 80, on_one_line: false },
    )
    .unwrap()
}

proptest! {
    #![proptest_config(crate::properties::config())]

    #[test]
    fn a_recording_with_wrong_numbers_is_refused_or_judged(text in renumbered(RECORDING)) {
        if let Ok(snapshot) = recording::parse(text.as_bytes()) {
            prop_assert!(text_of(&snapshot).contains("passed"));
        }
    }

    #[test]
    fn a_log_with_wrong_numbers_and_order_gives_a_recording_that_opens(
        text in renumbered(LOG),
        swaps in prop::collection::vec(any::<(Index, Index)>(), 0..4),
    ) {
        static MACHINE: std::sync::LazyLock<Machine> = std::sync::LazyLock::new(|| Machine::new(None, None).unwrap());
        if let Ok(mut log) = shim_log::parse(text.as_bytes()) {
            let events = log.events.len();
            swaps.iter().for_each(|(one, other)| log.events.swap(one.index(events), other.index(events)));
            let snapshot = MACHINE.traced(&[log], None);
            let reopened = recording::parse(&recording::to_bytes(&snapshot).unwrap()).unwrap();
            prop_assert_eq!(text_of(&reopened), text_of(&snapshot));
        }
    }
}
