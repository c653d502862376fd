//! The profilers of a run.

use serde::{Deserialize, Serialize};

use super::{Env, How, Load, LoadId, Mapping, Process};
use crate::catalogue::Family;
use crate::catalogue::families::stem;
use crate::catalogue::profilers::{self, Profiler};

/// One tool, and what its command line asks of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Profiling {
    pub profiler: Profiler,
    /// Its own program or, where that was not traced, its library.
    pub path: String,
    /// As in "2025.3", where its directory says.
    pub release: Option<String>,
    /// The variables that its own program was started with.
    pub env: Option<Env>,
    pub reads_counters: bool,
    /// `None` when its command line was not seen.
    pub follows_forks: Option<bool>,
    pub filter: Option<KernelFilter>,
    #[serde(default)]
    pub limits: Vec<LimitingOption>,
    /// It was told how to work under MPS.
    #[serde(default)]
    pub expects_mps: bool,
}

/// An option that can leave the profile empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LimitingOption {
    /// With its value.
    pub option: String,
    /// Completes "it records nothing ...".
    pub condition: String,
    /// Part of the name of a function that the program has to call.
    pub needs: Option<String>,
    /// No file of the program names that function.
    pub is_unmet: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct KernelFilter {
    pub option: String,
    pub name: String,
    /// Whether a file of the program holds such a name. `None` for a pattern that gpuwhy does not try.
    pub is_in_files: Option<bool>,
}

/// A program that was started without the shim, and so without any other preload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Untraced {
    pub path: String,
    /// Otherwise it ignores preloads, being static or set-uid.
    pub lost_its_variables: bool,
}

impl Mapping<'_> {
    /// What the library calls itself, up to `.so`.
    pub fn stem(&self) -> &str {
        stem(self.found.file.soname.as_ref().unwrap_or(&self.found.path))
    }
}

impl Process {
    pub fn library_called(&self, stem: &str) -> Option<Mapping<'_>> {
        self.mappings().find(|mapping| mapping.stem() == stem)
    }

    /// The library by which a tool is at work in this process.
    pub fn profiled_by(&self, profiler: Profiler) -> Option<Mapping<'_>> {
        match profiler {
            Profiler::Cupti => self.own_cuptis().into_iter().next(),
            Profiler::Rocprofiler if self.profiled_by(Profiler::Rocprofv3).is_some() => None,
            Profiler::Rocprofiler => self.active_sdk(),
            _ => self.mappings().find(|mapping| profiler.row().libraries.contains(&mapping.stem())),
        }
    }

    /// The copies of CUPTI that were called, and that no tool brought for itself. Frameworks link it whether or not
    /// they profile, and it opens the driver only once it is called.
    pub fn own_cuptis(&self) -> Vec<Mapping<'_>> {
        let was_called = |copy: &Mapping| {
            let is_its_request = |load: &Load| load.is_at_run_time() && load.caller_load == Some(copy.id);
            self.loads.iter().any(|load| is_its_request(load) && load.family() == Some(Family::CudaDriver))
        };
        self.copies_of(Family::Cupti).filter(|copy| was_called(copy) && !self.is_loaded_by_profiler(copy.id)).collect()
    }

    /// Frameworks link the SDK too, and it does nothing until a tool is named or the register library loads it.
    pub fn active_sdk(&self) -> Option<Mapping<'_>> {
        let sdk = self.copies_of(Family::RocprofilerSdk).next()?;
        let is_wanted = sdk.load.how == How::Preload
            || self.profiled_by(Profiler::Rocprofv3).is_some()
            || self.env_at(sdk.id).get("ROCP_TOOL_LIBRARIES").is_some_and(|names| !names.is_empty())
            || sdk.load.caller.as_deref().is_some_and(|caller| stem(caller) == profilers::REGISTER);
        is_wanted.then_some(sdk)
    }

    pub fn is_loaded_by_profiler(&self, load: LoadId) -> bool {
        self.ancestry(load).any(Load::is_of_a_profiler)
    }
}

impl Load {
    pub fn is_of_a_profiler(&self) -> bool {
        let name = self.found.as_ref().and_then(|found| found.file.soname.as_deref()).unwrap_or(self.name());
        Profiler::of_library(name).is_some()
    }
}

#[cfg(test)]
impl Profiling {
    pub fn of(profiler: Profiler) -> Self {
        let reads_counters = profiler == Profiler::Ncu;
        let path = format!("/usr/bin/{}", profiler.name());
        Self {
            profiler,
            path,
            release: None,
            env: None,
            reads_counters,
            follows_forks: None,
            filter: None,
            limits: Vec::new(),
            expects_mps: false,
        }
    }
}
