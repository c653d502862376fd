//! One folder for each finding code: its checks for runs, packages and logs, its manual page and its tests.

pub mod symptom;

use std::fmt;

use serde::{Serialize, Serializer};
use strum::{EnumString, IntoStaticStr, VariantArray};

use self::symptom::Symptom;
use super::finding::{Layer, Outcome};
use crate::snapshot::Snapshot;

/// Makes each line a variant of [`Code`], a module, and the link from the one to the other's `RULE`.
macro_rules! codes {
    ($($code:ident in $folder:ident,)*) => {
        $(mod $folder;)*

        /// What a finding is called. Its text, as in `load-failed`, is released interface.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumString, IntoStaticStr, VariantArray)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Code {
            $($code,)*
        }

        impl Code {
            pub fn rule(self) -> &'static Rule {
                match self {
                    $(Self::$code => &$folder::RULE,)*
                }
            }
        }
    };
}

// Among findings of one severity, those of an earlier code lead.
codes! {
    RuntimeNameMismatch in runtime_name_mismatch,
    StubLoaded in stub_loaded,
    RuntimeLoadedTwice in runtime_loaded_twice,
    RuntimeReloaded in runtime_reloaded,
    LoadFailed in load_failed,
    MixedInstalls in mixed_installs,
    RuntimeInChild in runtime_in_child,
    UnversionedName in unversioned_name,
    DebuggerBroken in debugger_broken,
    DebuggerVersionMismatch in debugger_version_mismatch,
    DebuggerBackendMissing in debugger_backend_missing,
    DriverMismatch in driver_mismatch,
    PtraceDenied in ptrace_denied,
    TmpdirUnusable in tmpdir_unusable,
    DeviceMissing in device_missing,
    DeviceAccessDenied in device_access_denied,
    DeviceHidden in device_hidden,
    KernelDebugUnsupported in kernel_debug_unsupported,
    GpuNotDebuggable in gpu_not_debuggable,
    DeviceBusy in device_busy,
    RuntimeStartFailed in runtime_start_failed,
    AskedTooEarly in asked_too_early,
    InjectionNotLoaded in injection_not_loaded,
    InjectionSettingInvalid in injection_setting_invalid,
    ProfilerConflict in profiler_conflict,
    ProfilerDenied in profiler_denied,
    ProfilerMissedProcess in profiler_missed_process,
    BrokenLink in broken_link,
    SplitCopies in split_copies,
    DlopenUndeclared in dlopen_undeclared,
    CodeTooNew in code_too_new,
    CodeWrongArch in code_wrong_arch,
    NoDebugInfo in no_debug_info,
    SourceMissing in source_missing,
}

/// Gives one outcome for each thing that it looked at, and none where it does not apply.
pub type Check = fn(&Snapshot) -> Vec<Outcome>;

pub struct Rule {
    pub layer: Layer,
    /// Markdown. The first line says in one sentence what the rule finds.
    pub page: &'static str,
    pub checks: &'static [Check],
    /// What tools and programs print when they meet this fault.
    pub messages: &'static [Symptom],
    /// The codes whose findings fold under this one's when both are about the same thing.
    pub explains: &'static [Code],
}

impl Code {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn headline(self) -> &'static str {
        self.rule().page.lines().next().unwrap_or_default()
    }
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(self.name())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::Code;

    #[test]
    fn every_page_says_how_its_rule_was_confirmed() {
        for code in Code::all() {
            assert!(code.rule().page.contains("\n**Confirmed:** "), "{code}");
        }
    }
}
