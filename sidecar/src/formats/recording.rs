//! A snapshot on disk; `docs/formats.md` describes it.

use serde::{Deserialize, Serialize};

use crate::snapshot::upgrade::upgrade;
use crate::snapshot::{Process, Snapshot};

const FORMAT: &str = "gpuwhy-recording";
const VERSION: u32 = 1;
pub const LARGEST: u64 = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is not a gpuwhy recording")]
    Foreign,
    #[error("it is cut short")]
    CutShort,
    #[error("it has recording format {0}, and this gpuwhy reads up to {VERSION}; upgrade gpuwhy")]
    Newer(u32),
    #[error("it is damaged: {0}")]
    Damaged(String),
}

#[derive(Serialize, Deserialize)]
struct Recording<S> {
    format: String,
    version: u32,
    snapshot: S,
}

pub fn to_bytes(snapshot: &Snapshot) -> serde_json::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec(&Recording { format: FORMAT.to_owned(), version: VERSION, snapshot })?;
    bytes.push(b'\n');
    Ok(bytes)
}

pub fn parse(bytes: &[u8]) -> Result<Snapshot, Error> {
    // A byte order mark says whether it was saved as UTF-16.
    let (text, _, has_invalid_bytes) = encoding_rs::UTF_8.decode(bytes);
    // `dd conv=sync` and tapes fill the last block with zeros.
    let text = text.trim_end_matches('\0');
    let damage = match serde_json::from_str::<Recording<Snapshot>>(text) {
        Err(error) if error.is_eof() => return Err(Error::CutShort),
        _ if has_invalid_bytes => "it has bytes that are not text".to_owned(),
        Ok(Recording { format, version: ..=VERSION, mut snapshot }) if format == FORMAT => {
            upgrade(&mut snapshot);
            let dangling = || Error::Damaged("it refers to a process or a load that it does not hold".to_owned());
            return is_consistent(&snapshot).then_some(snapshot).ok_or_else(dangling);
        }
        Ok(_) => String::new(),
        Err(error) => error.to_string(),
    };
    // Only a failure pays for this second pass.
    match serde_json::from_str::<Recording<serde::de::IgnoredAny>>(text) {
        Ok(header) if header.format != FORMAT => Err(Error::Foreign),
        Ok(header) if header.version > VERSION => Err(Error::Newer(header.version)),
        Err(_) if !text.chars().take(64).collect::<String>().contains(FORMAT) => Err(Error::Foreign),
        _ => Err(Error::Damaged(damage)),
    }
}

fn is_consistent(snapshot: &Snapshot) -> bool {
    let holds_its_loads = |process: &Process| {
        let of_loads = process.loads.iter().flat_map(|load| [load.mapping, load.caller_load]);
        of_loads
            .flatten()
            .chain(process.starts.iter().flatten().map(|start| start.copy))
            .all(|index| process.load(index).is_some())
    };
    snapshot.processes.iter().all(holds_its_loads)
        && snapshot.setups.iter().filter_map(|setup| setup.process).all(|index| snapshot.process(index).is_some())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const SAMPLE: &[u8] = include_bytes!("../../../fixtures/formats/recording-1.json");

    #[test]
    fn a_recording_cut_at_any_byte_is_refused_as_cut_short() {
        for length in (0..SAMPLE.trim_ascii_end().len()).step_by(7) {
            assert!(matches!(parse(&SAMPLE[..length]), Err(Error::CutShort)), "{length}");
        }
    }

    #[test]
    fn a_character_that_is_cut_differs_from_one_that_is_damaged() {
        let start = br#"{"format":"gpuwhy-recording","version":1,"snapshot":{"lost":[""#;
        assert!(matches!(parse(&[start, &b"\xC3"[..]].concat()), Err(Error::CutShort)));
        assert!(matches!(parse(&[start, &b"\xC3\"]}}"[..]].concat()), Err(Error::Damaged(_))));
    }

    #[test]
    fn a_recording_that_was_saved_as_utf16_is_the_same() {
        let text = format!("\u{FEFF}{}", str::from_utf8(SAMPLE).unwrap());
        let saved: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(to_bytes(&parse(&saved).unwrap()).unwrap(), to_bytes(&parse(SAMPLE).unwrap()).unwrap());
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn what_is_read_from_a_damaged_recording_can_be_written_again(bytes in crate::properties::damaged(SAMPLE.to_vec())) {
            if let Ok(snapshot) = parse(&bytes) {
                prop_assert!(parse(&to_bytes(&snapshot).unwrap()).is_ok());
            }
        }
    }
}
