//! Injected tracers: the variables that load one, and each tool's own settings.
//!
//! Sources: NVIDIA's CUPTI documentation; `LoadTools` in ROCm/ROCR-Runtime; ROCm/rocprofiler-register;
//! `src/env_config.cu` in facebookexperimental/CUTracer.

use std::collections::BTreeMap;

use super::Vendor;

/// A variable that makes a runtime load a tool.
pub struct Hook {
    pub variable: &'static str,
    pub vendor: Vendor,
    pub list: List,
    /// What happens when a tool cannot be loaded; it completes "the tool cannot load, and".
    pub on_failure: &'static str,
    /// The runtime calls one of these.
    pub entry_points: &'static [&'static str],
    /// The call in which the runtime reads the variable.
    pub read_in: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum List {
    /// The whole value is one name.
    One,
    /// Spaces separate names, unless they are in double quotes or follow a backslash.
    Words,
    Colons,
}

pub const HOOKS: [Hook; 3] = [
    Hook {
        variable: "CUDA_INJECTION64_PATH",
        vendor: Vendor::Nvidia,
        list: List::One,
        on_failure: "nothing says so",
        entry_points: &["InitializeInjection"],
        read_in: "cuInit",
    },
    Hook {
        variable: "HSA_TOOLS_LIB",
        vendor: Vendor::Amd,
        list: List::Words,
        on_failure: "the runtime only prints a line and goes on",
        entry_points: &["OnLoad"],
        read_in: "hsa_init",
    },
    Hook {
        variable: "ROCP_TOOL_LIBRARIES",
        vendor: Vendor::Amd,
        list: List::Colons,
        on_failure: "the SDK aborts the program",
        entry_points: &["rocprofiler_configure"],
        read_in: "hsa_init",
    },
];

/// cuda-gdb's own injection; debugging fails when the file is missing.
pub const DEBUGGER_HOOK: Hook = Hook {
    variable: "CUDBG_INJECTION_PATH",
    vendor: Vendor::Nvidia,
    list: List::One,
    on_failure: "nothing says so",
    entry_points: &[],
    read_in: "cuInit",
};

pub fn hook(variable: &str) -> Option<&'static Hook> {
    HOOKS.iter().find(|hook| hook.variable == variable)
}

impl Hook {
    pub fn names(&self, env: &BTreeMap<String, String>) -> Vec<String> {
        let Some(value) = env.get(self.variable) else { return Vec::new() };
        let mut names = match self.list {
            List::One => vec![value.clone()],
            List::Words => words(value),
            List::Colons => value.split(':').map(str::to_owned).collect(),
        };
        names.retain(|name| !name.is_empty());
        names
    }

    /// The SDK drops what follows the last colon, so `a:b` loads only `a`.
    pub fn dropped<'a>(&self, env: &'a BTreeMap<String, String>) -> Option<&'a str> {
        if self.list != List::Colons {
            return None;
        }
        let (_, last) = env.get(self.variable)?.rsplit_once(':')?;
        Some(last).filter(|last| !last.is_empty())
    }
}

fn words(value: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut is_quoted = false;
    let mut characters = value.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' => word.extend(characters.next()),
            ' ' if !is_quoted => words.push(std::mem::take(&mut word)),
            other => word.push(other),
        }
    }
    words.push(word);
    words
}

/// Every library that `env` asks one vendor's software to load.
pub fn injections(vendor: Vendor, env: &BTreeMap<String, String>) -> impl Iterator<Item = (&'static Hook, String)> {
    let hooks = HOOKS.iter().chain([&DEBUGGER_HOOK]).filter(move |hook| hook.vendor == vendor);
    hooks.flat_map(|hook| hook.names(env).into_iter().map(move |name| (hook, name)))
}

pub struct Tool {
    pub name: &'static str,
    pub vendor: Vendor,
    /// Every variable that begins so is meant for this tool.
    pub prefix: &'static str,
    pub settings: &'static [(&'static str, Value)],
}

impl Tool {
    pub fn is_in_use(&self, env: &BTreeMap<String, String>) -> bool {
        let is_its_library = |name: &String| name.to_lowercase().contains(&self.name.to_lowercase());
        env.keys().any(|name| name.starts_with(self.prefix))
            || HOOKS.iter().any(|hook| hook.names(env).iter().any(is_its_library))
    }
}

pub enum Value {
    Any,
    OneOf(&'static [&'static str]),
    OneOfInAnyCase(&'static [&'static str]),
    /// A comma-separated list, in which the tool looks for each of these words.
    Words(&'static [&'static str]),
    /// The same, in any case.
    WordsInAnyCase(&'static [&'static str]),
    Integer(i64, i64),
    Probability,
    /// Comma-separated parts of kernel names, used as they are, blanks included.
    Filters,
    /// Made if it does not exist.
    Directory,
    /// The tool warns of a value that is wrong, and takes its default.
    Forgiving(&'static Value),
}

const UNSIGNED: Value = Value::Integer(0, u32::MAX as i64);
const TRACE_FORMATS: Value = Value::OneOfInAnyCase(&["text", "zstd", "ndjson", "clp", "0", "1", "2", "3"]);
pub const INSTRUMENTS: &[&str] =
    &["opcode_only", "reg_trace", "mem_addr_trace", "mem_value_trace", "random_delay", "tma_trace"];

pub const TOOLS: [Tool; 1] = [Tool {
    name: "CUTracer",
    vendor: Vendor::Nvidia,
    prefix: "CUTRACER_",
    settings: &[
        ("CUTRACER_INSTRUMENT", Value::Words(INSTRUMENTS)),
        ("CUTRACER_ANALYSIS", Value::Words(&["proton_instr_histogram", "deadlock_detection", "random_delay"])),
        ("CUTRACER_INSTR_CATEGORIES", Value::Forgiving(&Value::WordsInAnyCase(&["mma", "tma", "sync"]))),
        ("CUTRACER_TRACE_FORMAT", TRACE_FORMATS),
        ("TRACE_FORMAT_NDJSON", TRACE_FORMATS),
        ("CUTRACER_ZSTD_LEVEL", Value::Forgiving(&Value::Integer(1, 22))),
        ("CUTRACER_OUTPUT_DIR", Value::Directory),
        ("KERNEL_FILTERS", Value::Filters),
        (
            "CUTRACER_CPU_CALLSTACK",
            Value::Forgiving(&Value::OneOf(&["auto", "auto_gil", "pytorch", "backtrace", "0", "1"])),
        ),
        ("CUTRACER_KERNEL_EVENTS", Value::Forgiving(&Value::OneOf(&["dedup", "full", "nostack", "0", "1"]))),
        ("CUTRACER_DELAY_MODE", Value::OneOf(&["random", "fixed", "cluster", "cluster_fixed"])),
        ("CUTRACER_DELAY_NS", UNSIGNED),
        ("CUTRACER_DELAY_MIN_NS", UNSIGNED),
        ("CUTRACER_DELAY_ENABLE_PROB", Value::Probability),
        ("CUTRACER_INSTRUMENT_IPOINT_UNIFORM", Value::OneOfInAnyCase(&["a", "after", "b", "before"])),
        ("CUTRACER_KERNEL_TIMEOUT_S", UNSIGNED),
        ("CUTRACER_NO_DATA_TIMEOUT_S", UNSIGNED),
        ("CUTRACER_TRACE_SIZE_LIMIT_MB", UNSIGNED),
        ("CUTRACER_CHANNEL_RECORDS", UNSIGNED),
        ("CUTRACER_CLUSTER_CTA_ID", Value::Any),
        ("CUTRACER_DEBUG", Value::Any),
        ("CUTRACER_DELAY_DUMP_PATH", Value::Any),
        ("CUTRACER_DELAY_LOAD_PATH", Value::Any),
        ("CUTRACER_DELAY_PATTERNS", Value::Any),
        ("CUTRACER_DELAY_WARPGROUP_ID", Value::Any),
        ("CUTRACER_DELAY_WARP_MASK", Value::Any),
        ("CUTRACER_DUMP_CUBIN", Value::Any),
        ("CUTRACER_INSTRUMENT_IPOINT", Value::Any),
    ],
}];

/// The variables that name a directory which a tool writes to.
pub fn directory_settings() -> impl Iterator<Item = &'static str> {
    TOOLS
        .iter()
        .flat_map(|tool| tool.settings)
        .filter(|(_, value)| matches!(value, Value::Directory))
        .map(|(name, _)| *name)
}
