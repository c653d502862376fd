//! One file for each finding code, with its checks and their tests, and its manual page beside it.

mod asked_too_early;
mod broken_link;
mod code_too_new;
mod code_wrong_arch;
mod cpu_build;
mod debugger_backend_missing;
mod debugger_broken;
mod debugger_version_mismatch;
mod device_access_denied;
mod device_busy;
mod device_hidden;
mod device_missing;
mod dlopen_undeclared;
mod driver_bundled;
mod driver_mismatch;
mod driver_shadowed;
mod gpu_call_failed;
mod gpu_not_debuggable;
mod gpu_unsupported;
mod injection_not_loaded;
mod injection_setting_invalid;
mod kernel_debug_unsupported;
mod kernel_not_found;
mod load_failed;
mod mixed_installs;
mod no_debug_info;
mod package_conflict;
mod profiler_conflict;
mod profiler_denied;
mod profiler_missed_process;
mod ptrace_denied;
mod runtime_in_child;
mod runtime_loaded_twice;
mod runtime_name_mismatch;
mod runtime_reloaded;
pub mod runtime_start_failed;
mod source_missing;
mod split_copies;
pub mod stub_loaded;
mod tmpdir_unusable;
mod unversioned_name;

use std::fmt;

use serde::{Serialize, Serializer};

use super::finding::{Layer, Outcome};
use crate::catalogue::profilers::Profiler;
use crate::snapshot::Snapshot;

/// Makes each line a variant of [`Code`], and links it to its module's `RULE`.
macro_rules! codes {
    ($($code:ident $name:literal in $module:ident for $audience:ident,)*) => {
        /// What a finding is called. Its text, as in `load-failed`, is released interface.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[expect(clippy::enum_variant_names, reason = "`code-too-new` is about device code")]
        pub enum Code {
            $($code,)*
        }

        impl Code {
            pub fn all() -> impl Iterator<Item = Self> {
                [$(Self::$code,)*].into_iter()
            }

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$code => $name,)*
                }
            }

            pub fn rule(self) -> &'static Rule {
                match self {
                    $(Self::$code => &$module::RULE,)*
                }
            }

            pub fn audience(self) -> Audience {
                match self {
                    $(Self::$code => Audience::$audience,)*
                }
            }
        }
    };
}

// Among findings of one severity, those of an earlier code lead.
codes! {
    RuntimeNameMismatch "runtime-name-mismatch" in runtime_name_mismatch for Debuggers,
    StubLoaded "stub-loaded" in stub_loaded for Everyone,
    RuntimeLoadedTwice "runtime-loaded-twice" in runtime_loaded_twice for Everyone,
    RuntimeReloaded "runtime-reloaded" in runtime_reloaded for Debuggers,
    DriverShadowed "driver-shadowed" in driver_shadowed for Debuggers,
    PackageConflict "package-conflict" in package_conflict for Everyone,
    CpuBuild "cpu-build" in cpu_build for Everyone,
    LoadFailed "load-failed" in load_failed for Everyone,
    MixedInstalls "mixed-installs" in mixed_installs for Everyone,
    RuntimeInChild "runtime-in-child" in runtime_in_child for Debuggers,
    UnversionedName "unversioned-name" in unversioned_name for Everyone,
    DebuggerBroken "debugger-broken" in debugger_broken for Debuggers,
    DebuggerVersionMismatch "debugger-version-mismatch" in debugger_version_mismatch for Debuggers,
    DebuggerBackendMissing "debugger-backend-missing" in debugger_backend_missing for Debuggers,
    DriverMismatch "driver-mismatch" in driver_mismatch for Everyone,
    PtraceDenied "ptrace-denied" in ptrace_denied for Debuggers,
    TmpdirUnusable "tmpdir-unusable" in tmpdir_unusable for Debuggers,
    DeviceMissing "device-missing" in device_missing for Everyone,
    DeviceAccessDenied "device-access-denied" in device_access_denied for Everyone,
    DeviceHidden "device-hidden" in device_hidden for Everyone,
    GpuUnsupported "gpu-unsupported" in gpu_unsupported for Everyone,
    KernelDebugUnsupported "kernel-debug-unsupported" in kernel_debug_unsupported for GpuDebugging,
    GpuNotDebuggable "gpu-not-debuggable" in gpu_not_debuggable for GpuDebugging,
    DeviceBusy "device-busy" in device_busy for Everyone,
    RuntimeStartFailed "runtime-start-failed" in runtime_start_failed for Everyone,
    AskedTooEarly "asked-too-early" in asked_too_early for Everyone,
    InjectionNotLoaded "injection-not-loaded" in injection_not_loaded for Everyone,
    InjectionSettingInvalid "injection-setting-invalid" in injection_setting_invalid for Everyone,
    ProfilerConflict "profiler-conflict" in profiler_conflict for Everyone,
    ProfilerDenied "profiler-denied" in profiler_denied for Everyone,
    ProfilerMissedProcess "profiler-missed-process" in profiler_missed_process for Everyone,
    DriverBundled "driver-bundled" in driver_bundled for Everyone,
    BrokenLink "broken-link" in broken_link for Everyone,
    SplitCopies "split-copies" in split_copies for Everyone,
    DlopenUndeclared "dlopen-undeclared" in dlopen_undeclared for Everyone,
    CodeTooNew "code-too-new" in code_too_new for Everyone,
    CodeWrongArch "code-wrong-arch" in code_wrong_arch for Everyone,
    KernelNotFound "kernel-not-found" in kernel_not_found for Debuggers,
    GpuCallFailed "gpu-call-failed" in gpu_call_failed for Everyone,
    NoDebugInfo "no-debug-info" in no_debug_info for Debuggers,
    SourceMissing "source-missing" in source_missing for Debuggers,
}

/// Whom a fault hurts. Someone who profiles gets no advice about debuggers.
#[derive(Clone, Copy)]
pub enum Audience {
    Everyone,
    Debuggers,
    /// Debuggers, and the ROCr debug agent, which is one as far as the kernel knows.
    GpuDebugging,
}

impl Audience {
    pub fn is_that_of(self, snapshot: &Snapshot) -> bool {
        let has_debug_agent = || snapshot.profilers.iter().any(|tool| tool.profiler == Profiler::DebugAgent);
        match self {
            Self::Everyone => true,
            Self::Debuggers => !snapshot.is_profiled(),
            Self::GpuDebugging => !snapshot.is_profiled() || has_debug_agent(),
        }
    }
}

/// Gives one outcome for each thing that it looked at, and none where it does not apply.
pub type Check = fn(&Snapshot) -> Vec<Outcome>;

pub struct Rule {
    pub layer: Layer,
    /// Markdown. The first line says in one sentence what the rule finds.
    pub page: &'static str,
    pub checks: &'static [Check],
    /// The codes that can cause this one. Its findings fold under theirs when both are about the same thing.
    pub causes: &'static [Code],
}

impl Code {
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
