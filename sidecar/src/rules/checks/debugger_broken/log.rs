use crate::vendors::messages::Message;

pub const MESSAGES: &[Message] = &[];
