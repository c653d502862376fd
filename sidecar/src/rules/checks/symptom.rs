pub use crate::vendors::messages::Message as Symptom;
