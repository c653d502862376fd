use crate::rules::symptom::Symptom;

pub const MESSAGES: &[Symptom] = &[];
