//! Profilers and the tools that work like them: how to tell each one, and what it needs.
//!
//! Sources. NVIDIA: the files and behaviour of Nsight Compute 2025.3, its Nsight Systems, and compute-sanitizer 12.9
//! and 13. AMD: rocprofiler-sdk 1.0.0, rocprofiler-register and the debug agent in ROCm/rocm-systems.

use serde::{Deserialize, Serialize};

use super::Vendor::{self, Amd, Nvidia};
use super::families::stem;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Profiler {
    Ncu,
    Nsys,
    Sanitizer,
    Rocprofv3,
    DebugAgent,
    /// The program's own use of CUPTI, as by `torch.profiler`.
    Cupti,
    /// The program's own use of the ROCprofiler SDK.
    Rocprofiler,
}

pub struct Row {
    pub profiler: Profiler,
    pub name: &'static str,
    pub vendor: Vendor,
    /// The SONAMEs, up to `.so`, of the libraries that it puts into a program.
    pub libraries: &'static [&'static str],
    /// How the variables that it gives a program begin.
    pub variables: &'static [&'static str],
    /// Its own program: how that is usually named, and a text that it holds.
    pub launcher: Option<(&'static str, &'static str)>,
    /// The other programs that it runs.
    pub helpers: &'static [&'static str],
    /// It takes the driver's one place for a subscriber, which CUPTI and cuda-gdb want too.
    pub subscribes: bool,
    /// It reads hardware counters: always if this holds "", else with an option that begins so.
    pub counter_options: &'static [&'static str],
    /// Its option for following children.
    pub follow_option: Option<&'static str>,
    /// The option without which it loses a child that forks and does not `exec`.
    pub fork_option: Option<&'static str>,
    /// Its options that choose kernels by name.
    pub filter_options: &'static [&'static str],
    /// Its other options that can leave a profile empty.
    pub limits: &'static [Limit],
}

pub struct Limit {
    pub names: &'static [&'static str],
    pub applies_to: fn(&str) -> bool,
    /// Completes "it records nothing ...".
    pub condition: &'static str,
    /// Part of the name of a function that the program has to call.
    pub needs: Option<&'static str>,
}

const UNTIL_STARTED: Limit = Limit {
    names: &["--profile-from-start"],
    applies_to: is_off,
    condition: "until the program calls cudaProfilerStart",
    needs: Some("ProfilerStart"),
};

const NCU_LIMITS: &[Limit] = &[
    UNTIL_STARTED,
    Limit {
        names: &["-s", "--launch-skip", "--launch-skip-before-match"],
        applies_to: |value| value != "0",
        condition: "unless the program launches more kernels than that",
        needs: None,
    },
    Limit {
        names: &["--nvtx-include", "--range-filter"],
        applies_to: |_| true,
        condition: "outside such a range",
        needs: None,
    },
    Limit {
        names: &["--kernel-id", "--devices", "--native-include", "--python-include"],
        applies_to: |_| true,
        condition: "unless a launch matches it",
        needs: None,
    },
];

const NSYS_LIMITS: &[Limit] = &[
    Limit { names: &["-c", "--capture-range"], applies_to: |value| value == "cudaProfilerApi", ..UNTIL_STARTED },
    Limit {
        names: &["-c", "--capture-range"],
        applies_to: |value| value == "nvtx",
        condition: "outside the range that --nvtx-capture names",
        needs: None,
    },
    Limit {
        names: &["-y", "--delay"],
        applies_to: |value| value != "0",
        condition: "unless the program runs for more seconds than that",
        needs: None,
    },
];

/// How ncu and rocprofiler-register read a switch.
pub fn is_off(value: &str) -> bool {
    value.parse() == Ok(0_u64) || ["off", "false", "no", "n", "f"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

const PLAIN: Row = Row {
    profiler: Profiler::Cupti,
    name: "",
    vendor: Nvidia,
    libraries: &[],
    variables: &[],
    launcher: None,
    helpers: &[],
    subscribes: false,
    counter_options: &[],
    follow_option: None,
    fork_option: None,
    filter_options: &[],
    limits: &[],
};

const TREE_LAUNCHER: &[&str] = &["TreeLauncherSubreaper", "TreeLauncherTargetLdPreloadHelper"];

/// In the order of `Profiler`.
pub const TABLE: [Row; 7] = [
    Row {
        profiler: Profiler::Ncu,
        name: "ncu",
        libraries: &["libcuda-injection"],
        variables: &["NV_NSIGHT_INJECTION_"],
        launcher: Some(("ncu", "libcuda-injection.so")),
        helpers: TREE_LAUNCHER,
        subscribes: true,
        counter_options: &[""],
        follow_option: Some("--target-processes all"),
        filter_options: &["-k", "--kernel-name"],
        limits: NCU_LIMITS,
        ..PLAIN
    },
    Row {
        profiler: Profiler::Nsys,
        name: "nsys",
        libraries: &["libToolsInjectionProxy64", "libToolsInjection64"],
        variables: &["NSYS_PROFILING_SESSION_ID"],
        launcher: Some(("nsys", "NVIDIA Nsight Systems")),
        helpers: &["nsys-launcher", "QdstrmImporter"],
        subscribes: true,
        counter_options: &["--gpu-metrics-device"],
        fork_option: Some("--trace-fork-before-exec=true"),
        limits: NSYS_LIMITS,
        ..PLAIN
    },
    Row {
        profiler: Profiler::Sanitizer,
        name: "compute-sanitizer",
        libraries: &["libsanitizer-collection"],
        variables: &["NV_SANITIZER_INJECTION_"],
        launcher: Some(("compute-sanitizer", "libsanitizer-collection.so")),
        helpers: TREE_LAUNCHER,
        subscribes: true,
        follow_option: Some("--target-processes all"),
        ..PLAIN
    },
    Row {
        profiler: Profiler::Rocprofv3,
        name: "rocprofv3",
        vendor: Amd,
        libraries: &["librocprofiler-sdk-tool"],
        variables: &["ROCPROFILER_LIBRARY_CTOR", "ROCPROF_"],
        ..PLAIN
    },
    Row {
        profiler: Profiler::DebugAgent,
        name: "the ROCr debug agent",
        vendor: Amd,
        libraries: &["librocm-debug-agent"],
        ..PLAIN
    },
    Row { profiler: Profiler::Cupti, name: "CUPTI", subscribes: true, ..PLAIN },
    Row { profiler: Profiler::Rocprofiler, name: "the ROCprofiler SDK", vendor: Amd, ..PLAIN },
];

/// ROCr and HIP offer their function tables to this library, which then loads the SDK if a tool wants it.
pub const REGISTER: &str = "librocprofiler-register";
pub const ATTACH: &str = "librocprofiler-sdk-attach";
pub const ATTACH_VARIABLE: &str = "ROCP_TOOL_ATTACH";
/// Switched off, it keeps the SDK from ever hearing of the runtime.
pub const REGISTER_ENABLED: &str = "ROCPROFILER_REGISTER_ENABLED";
/// The same, for a tool that is not preloaded.
pub const REGISTER_FORCE_LOAD: &str = "ROCPROFILER_REGISTER_FORCE_LOAD";
/// The same again, when it is 1. ROCr reads this one.
pub const DISABLE_REGISTER: &str = "HSA_TOOLS_DISABLE_REGISTER";
/// Without it ROCr passes over `HSA_TOOLS_LIB` once the SDK is active.
pub const OLD_TOOLS_VARIABLE: &str = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";

impl Profiler {
    pub fn row(self) -> &'static Row {
        &TABLE[self as usize]
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The tool that a library of this SONAME belongs to.
    pub fn of_library(soname: &str) -> Option<Self> {
        TABLE.iter().find(|row| row.libraries.contains(&stem(soname))).map(|row| row.profiler)
    }

    /// Whether the program brings it by itself, so that it is only ever meant for one process.
    pub fn is_in_process(self) -> bool {
        self.row().libraries.is_empty()
    }
}

/// From this driver on, `CAP_PERFMON` does as well as `CAP_SYS_ADMIN`.
pub const FIRST_BRANCH_WITH_PERFMON: u32 = 565;
/// From this one, read access to the node of the `profiler-device` capability is enough.
pub const FIRST_BRANCH_WITH_PROFILER_NODE: u32 = 610;

/// From CUDA 13.3 and driver 610, CUPTI's v2 calls take several subscribers. CUPTI numbers that release 2026.2, and a
/// wheel's file gives only the major release.
pub fn may_take_several_subscribers(cupti_version: &[u32], driver_branch: u32) -> bool {
    let is_older = match *cupti_version {
        [year, number, ..] if year > 2000 => (year, number) < (2026, 2),
        [major, minor, ..] => (major, minor) < (13, 3),
        [major] => major < 13,
        [] => false,
    };
    driver_branch >= 610 && !is_older
}

/// The major release of CUDA that a release of Nsight Compute came with.
pub fn toolkit_of_ncu(release: (u32, u32)) -> Option<u32> {
    if release >= (2025, 3) { Some(13) } else { (release >= (2022, 4)).then_some(12) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_is_in_the_order_of_the_enum() {
        assert!(super::TABLE.iter().enumerate().all(|(index, row)| row.profiler as usize == index));
    }
}
