//! A stable sort that is compiled once.
//!
//! The standard library's is compiled anew for each key, at 15 KB of code a time. Nearly all of gpuwhy's lists are
//! short, so this one sorts their indices through a function pointer, and then moves the items.

use std::cmp::Ordering;

pub trait Sort<T> {
    /// As `sort_by_key`.
    fn order_by<K: Ord>(&mut self, key: impl Fn(&T) -> K);

    /// As `sort_by`.
    fn order_with(&mut self, compare: impl Fn(&T, &T) -> Ordering);
}

impl<T> Sort<T> for [T] {
    fn order_by<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_with(|one, other| key(one).cmp(&key(other)));
    }

    fn order_with(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        for (place, source) in swaps(self.len(), &|one, other| compare(&self[one], &self[other])) {
            self.swap(place, source);
        }
    }
}

/// The swaps that put the items in order.
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    let mut sources = Vec::from_iter(0..count);
    sources.sort_by(|one, other| compare(*one, *other));
    let mut swaps = Vec::new();
    // Each cycle of the permutation is followed once. A place that has its item is marked as its own source.
    for start in 0..count {
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut sources[place], place);
            if source == start {
                break;
            }
            swaps.push((place, source));
            place = source;
        }
    }
    swaps
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Sort;

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn it_agrees_with_the_standard_stable_sort(mut items in prop::collection::vec((0..9u8, any::<u16>()), 0..200)) {
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            items.order_by(|item| item.0);
            prop_assert_eq!(items, expected);
        }
    }
}
