//! Reads arrays of environment variables, which another thread may be changing.

use crate::json::Text;
use crate::memory::{self, Reader};
use crate::recorded::is_recorded;

/// The address of an array such as `environ`.
#[derive(Clone, Copy)]
pub struct Variables(pub usize);

impl Variables {
    fn select(self, wanted: impl Fn(&[u8]) -> bool) -> impl Iterator<Item = (&'static [u8], &'static [u8])> {
        let mut reader = Reader::new();
        memory::pointers(self.0).filter_map(move |entry| {
            let name = reader.until(entry, b'=').filter(|name| wanted(name))?;
            Some((name, reader.string(entry + name.len())?.strip_prefix(b"=")?))
        })
    }

    /// The value of `name`, unless it is unset or empty.
    pub fn get(self, name: &[u8]) -> Option<&'static [u8]> {
        self.select(|found| found == name).next().map(|(_, value)| value).filter(|value| !value.is_empty())
    }

    /// Changes when the recorded variables do.
    pub fn fingerprint(self) -> u64 {
        self.select(is_recorded).fold(0, |hash, (name, value)| fingerprint(fingerprint(hash, name), value))
    }

    /// Adds the recorded variables to an event, as its `env` member.
    pub fn write(self, event: &mut Text) {
        event.key("env").push(b'{');
        for (name, value) in self.select(is_recorded) {
            event.separate();
            event.quoted(name);
            event.push(b':');
            event.quoted(value);
        }
        event.push(b'}');
    }
}

/// Folds `bytes` into `hash`, a word at a time.
pub fn fingerprint(hash: u64, bytes: &[u8]) -> u64 {
    let mix = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
    let (words, rest) = bytes.as_chunks();
    let hash = words.iter().fold(mix(hash, bytes.len() as u64 + 1), |hash, word| mix(hash, u64::from_ne_bytes(*word)));
    rest.iter().fold(hash, |hash, &byte| mix(hash, byte.into()))
}
