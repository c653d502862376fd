//! Short names for many ranks, recordings and hosts.

use crate::text::count;

const MOST_RANGES: usize = 12;
const MOST_NAMES: usize = 3;

/// "rank 3", or "ranks 0-2, 4". `ranks` is sorted.
pub fn ranks(ranks: &[u32]) -> String {
    let runs: Vec<_> = ranks.chunk_by(|one, next| next - one <= 1).collect();
    let range = |run: &&[u32]| match run {
        [first, .., last] if first != last => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let shown: Vec<_> = runs.iter().take(MOST_RANGES).map(range).collect();
    let more = match runs.iter().skip(MOST_RANGES).map(|run| run.len()).sum::<usize>() {
        0 => String::new(),
        number => format!(" and {number} more"),
    };
    format!("{} {}{more}", if ranks.len() == 1 { "rank" } else { "ranks" }, shown.join(", "))
}

/// The ranks and the recordings that have none.
pub fn members(numbers: &[u32], recordings: &[String]) -> String {
    let ranked = (!numbers.is_empty()).then(|| ranks(numbers));
    let unranked = (!recordings.is_empty()).then(|| few(recordings, "recording"));
    ranked.into_iter().chain(unranked).collect::<Vec<_>>().join(" and ")
}

/// The names, or how many there are.
pub fn few(names: &[String], noun: &str) -> String {
    if names.len() <= MOST_NAMES { names.join(", ") } else { count(names.len(), noun) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_given_as_ranges_and_a_long_list_is_cut() {
        assert_eq!(ranks(&[511]), "rank 511");
        assert_eq!(ranks(&[0, 1, 2, 2, 4, 6, 7]), "ranks 0-2, 4, 6-7");
        assert!(ranks(&(0..100).map(|it| it * 2).collect::<Vec<_>>()).ends_with("20, 22 and 88 more"));
    }
}
