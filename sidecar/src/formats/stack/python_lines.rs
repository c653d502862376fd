//! CPython's tables from an instruction to its line; `Objects/lnotab_notes.txt` and `locations.md` describe them.

/// How many lines after its function's first the instruction at byte `offset` is. `None` if it has no line.
pub fn lines_after_first(minor: u8, table: &[u8], offset: u64) -> Option<i64> {
    match minor {
        ..=9 => Some(by_starts(table, offset)),
        10 => by_ranges(table, offset),
        _ => by_locations(table, offset),
    }
}

/// Pairs of bytes: after so much more code, the line moves by so much.
fn by_starts(table: &[u8], offset: u64) -> i64 {
    let mut start = 0;
    let mut line = 0;
    for [length, step] in table.as_chunks().0 {
        start += u64::from(*length);
        if start > offset {
            break;
        }
        line += i64::from(step.cast_signed());
    }
    line
}

/// Pairs of bytes: the line moves by so much, and then holds for so much code.
fn by_ranges(table: &[u8], offset: u64) -> Option<i64> {
    let mut end = 0;
    let mut line = 0;
    for [length, step] in table.as_chunks().0 {
        let step = Some(step.cast_signed()).filter(|step| *step != i8::MIN);
        end += u64::from(*length);
        line += i64::from(step.unwrap_or(0));
        if offset < end {
            return step.map(|_| line);
        }
    }
    None
}

/// Entries of varying length. Only the first byte of each has its top bit set: it holds the entry's kind, and how
/// many two-byte units of code it covers.
fn by_locations(table: &[u8], offset: u64) -> Option<i64> {
    const NO_LINE: u8 = 15;
    let mut end = 0;
    let mut line = 0;
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let (first, rest) = entry.split_first()?;
        let kind = first >> 3 & 15;
        end += 2 * (u64::from(first & 7) + 1);
        line += match kind {
            10..=12 => i64::from(kind - 10),
            13 | 14 => signed_number(rest),
            _ => 0,
        };
        if offset < end {
            return (kind != NO_LINE).then_some(line);
        }
    }
    None
}

/// Six bits a byte, the lowest first. The lowest bit of all is the sign.
fn signed_number(bytes: &[u8]) -> i64 {
    let mut number = 0;
    for (index, byte) in bytes.iter().take(6).enumerate() {
        number |= i64::from(byte & 63) << (6 * index);
        if byte & 64 == 0 {
            break;
        }
    }
    if number & 1 == 0 { number >> 1 } else { -(number >> 1) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn each_kind_of_table_gives_back_the_lines_that_it_was_made_from(steps in prop::collection::vec(-99..99_i8, 1..30)) {
            let mut tables = [vec![], vec![], vec![]];
            for (index, step) in steps.iter().enumerate() {
                let number = step.unsigned_abs() << 1 | u8::from(*step < 0);
                tables[0].extend([if index == 0 { 0 } else { 2 }, step.cast_unsigned()]);
                tables[1].extend([2, step.cast_unsigned()]);
                tables[2].extend([0x80 | 13 << 3, 64 | number & 63, number >> 6]);
            }
            let mut line = 0;
            for (index, step) in steps.iter().enumerate() {
                line += i64::from(*step);
                for (minor, table) in [9, 10, 11].into_iter().zip(&tables) {
                    prop_assert_eq!(lines_after_first(minor, table, 2 * index as u64), Some(line));
                }
            }
        }
    }
}
