//! Pure functions from a snapshot to findings. One rule is one file, with its manual page beside it.

mod code;
mod debugger;
mod failure;
mod finding;
mod host;
mod injection;
mod judgement;
mod loader;
mod package;
pub mod progress;
mod transcript;

pub use self::failure::reason as failure_reason;
pub use self::finding::*;
pub use self::judgement::{Judged, Judgement, judge};
use crate::snapshot::Snapshot;

/// Gives one outcome for each thing that it looked at, and none where it does not apply.
pub type Check = fn(&Snapshot) -> Vec<Outcome>;

pub struct Rule {
    pub code: &'static str,
    pub layer: Layer,
    /// Markdown. The first line says in one sentence what the rule finds.
    pub page: &'static str,
    pub checks: &'static [Check],
    /// The codes whose findings fold under this one's when both are about the same thing.
    pub explains: &'static [&'static str],
}

/// Among findings of one severity, those of an earlier rule lead.
pub const RULES: &[Rule] = &[
    loader::runtime_name_mismatch::RULE,
    loader::stub_loaded::RULE,
    loader::runtime_loaded_twice::RULE,
    loader::runtime_reloaded::RULE,
    loader::load_failed::RULE,
    loader::mixed_installs::RULE,
    loader::runtime_in_child::RULE,
    loader::unversioned_name::RULE,
    debugger::debugger_broken::RULE,
    debugger::debugger_version_mismatch::RULE,
    debugger::debugger_backend_missing::RULE,
    host::driver_mismatch::RULE,
    host::ptrace_denied::RULE,
    host::tmpdir_unusable::RULE,
    host::device_missing::RULE,
    host::device_access_denied::RULE,
    host::device_hidden::RULE,
    host::kernel_debug_unsupported::RULE,
    host::gpu_not_debuggable::RULE,
    host::device_busy::RULE,
    debugger::asked_too_early::RULE,
    injection::injection_not_loaded::RULE,
    injection::injection_setting_invalid::RULE,
    package::broken_link::RULE,
    package::split_copies::RULE,
    package::dlopen_undeclared::RULE,
    code::code_too_new::RULE,
    code::no_debug_info::RULE,
    code::source_missing::RULE,
];

impl Rule {
    pub fn named(code: &str) -> Option<&'static Self> {
        RULES.iter().find(|rule| rule.code == code)
    }

    pub fn headline(&self) -> &'static str {
        self.page.lines().next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_page_says_how_its_rule_was_confirmed() {
        for rule in RULES {
            assert!(rule.page.contains("\n**Confirmed:** "), "{}", rule.code);
        }
    }

    #[test]
    fn rules_explain_only_codes_that_exist() {
        assert!(RULES.iter().flat_map(|rule| rule.explains).all(|code| Rule::named(code).is_some()));
    }
}
