//! What the parts of a snapshot are built from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const NOT_RECORDED: &str = "the gpuwhy that made the recording did not record that";

/// Environment variables, from the allow-list only.
pub type Env = BTreeMap<String, String>;

/// Something that was looked for on a machine.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Fact<T> {
    Known(T),
    /// It was looked for, and is not there.
    Absent,
    Unreadable(String),
    /// Nobody looked: the recording is older than the field. A rule that needs it answers "not checked".
    #[default]
    NotRecorded,
}

impl<T> Fact<T> {
    pub fn known(&self) -> Option<&T> {
        match self {
            Self::Known(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }

    /// Why nothing can be said of it, not even that it is absent.
    pub fn why_unknown(&self) -> Option<&str> {
        match self {
            Self::Known(_) | Self::Absent => None,
            Self::Unreadable(why) => Some(why),
            Self::NotRecorded => Some(NOT_RECORDED),
        }
    }

    pub fn and_then<U>(self, convert: impl FnOnce(T) -> Fact<U>) -> Fact<U> {
        match self {
            Self::Known(value) => convert(value),
            Self::Absent => Fact::Absent,
            Self::Unreadable(why) => Fact::Unreadable(why),
            Self::NotRecorded => Fact::NotRecorded,
        }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Fact<U> {
        self.and_then(|value| Fact::Known(convert(value)))
    }
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
