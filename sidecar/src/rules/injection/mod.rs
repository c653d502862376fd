//! Rules about tracers that a runtime loads because a variable names them.

pub mod injection_not_loaded;
pub mod injection_setting_invalid;
