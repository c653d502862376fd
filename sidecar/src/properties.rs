//! What the parsers' property tests share: a fixed seed, and damaged copies of a valid sample.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

/// `PROPTEST_CASES` raises the number of cases for a long run.
pub fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(0x6770_7577_6879), failure_persistence: None, ..Default::default() }
}

/// `sample` with a few runs of bytes overwritten, and sometimes cut short.
pub fn damaged(sample: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0xFF), Just(b'9')];
    let edits = prop::collection::vec((any::<Index>(), byte, 1..9usize), 0..8);
    (edits, prop::option::weighted(0.3, any::<Index>())).prop_map(move |(edits, cut)| {
        let mut bytes = sample.clone();
        for (at, byte, length) in edits {
            bytes.iter_mut().skip(at.index(sample.len())).take(length).for_each(|old| *old = byte);
        }
        bytes.truncate(cut.map_or(sample.len(), |cut| cut.index(sample.len())));
        bytes
    })
}
