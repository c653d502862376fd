use crate::rules::Code::SourceMissing;
use crate::rules::common::package::testing::{carrier, with_code};
use crate::rules::testing::{Answer, NOTE, WARNING, answer};
use crate::snapshot::Snapshot;
use crate::snapshot::device_code::Whereabouts::{self, Missing, Present};
use crate::snapshot::device_code::{Carrier, SourceFile};

fn with(sources: &[(&str, Whereabouts)], is_packaged: bool) -> Answer {
    let sources = sources.iter().map(|(path, it)| SourceFile { path: (*path).to_owned(), whereabouts: it.clone() });
    let code = Carrier { sources: sources.collect(), is_packaged, ..carrier(&["sm_90"]) };
    answer(SourceMissing, &with_code(Snapshot::default(), code))
}

#[test]
fn a_lost_source_counts_and_a_toolkits_header_does_not() {
    assert_eq!(with(&[("/src/k.cu", Missing)], false), WARNING);
    assert_eq!(with(&[("/src/k.cu", Missing)], true), NOTE);
    assert_eq!(with(&[("/src/k.cu", Present), ("/cuda/include/math.h", Missing)], false), Answer::Passed);
}
