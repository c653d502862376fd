//! The stack that made a request, under `--stacks`.

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::text::base_name;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Stack {
    /// Innermost first. An interpreter's own frames give way to those of the code that it runs.
    pub frames: Vec<Frame>,
    /// Why some or all of the frames are missing.
    #[serde(skip_serializing_if = "is_default")]
    pub unreadable: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Frame {
    pub language: Language,
    #[serde(skip_serializing_if = "is_default")]
    pub function: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub line: Option<u32>,
    /// For native code: the program or library that holds it.
    #[serde(skip_serializing_if = "is_default")]
    pub object: Option<String>,
    /// The address of the call in `object`, as `addr2line` takes it.
    #[serde(skip_serializing_if = "is_default")]
    pub address: Option<u64>,
    /// It only passes a request on, as `ctypes`, `Libdl` and `libloading` do.
    #[serde(skip_serializing_if = "is_default")]
    pub wrapper: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Language {
    #[default]
    Native,
    Python,
    Julia,
}

impl Stack {
    /// The frame that chose the name. It has no line if it is native code without debug information.
    pub fn asker(&self) -> Option<&Frame> {
        self.frames.iter().find(|frame| !frame.wrapper)
    }

    /// The first frame that is no wrapper and has a line: the asker, or else the code that led to it.
    pub fn first_line(&self) -> Option<&Frame> {
        self.frames.iter().find(|frame| !frame.wrapper && frame.line.is_some())
    }

    /// That frame, as `FILE:LINE`.
    pub fn place(&self) -> Option<String> {
        self.first_line()?.place()
    }
}

impl Frame {
    pub fn place(&self) -> Option<String> {
        Some(format!("{}:{}", self.file.as_ref()?, self.line?))
    }

    pub fn object_name(&self) -> &str {
        base_name(self.object.as_deref().unwrap_or_default())
    }
}
