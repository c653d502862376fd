mod log;

use crate::rules::{Layer, Rule};

pub const RULE: Rule =
    Rule { layer: Layer::Debugger, page: include_str!("page.md"), checks: &[], messages: log::MESSAGES, explains: &[] };
