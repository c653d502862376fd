//! Processes and their loads, as the report gives them.

use serde::Serialize;

use super::live::Live;
use crate::rules::failure_reason;
use crate::snapshot::stack::Stack;
use crate::snapshot::start::GpuUse;
use crate::snapshot::{self, Basis, How, Rank, Role};

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Process {
    pub pid: u32,
    pub ppid: u32,
    pub host: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    pub argv: Vec<String>,
    pub exe: String,
    pub role: Role,
    pub basis: Basis,
    /// Its exit status, where gpuwhy started it or a traced process saw it fail.
    pub status: Option<i32>,
    /// The signal that killed it, where gpuwhy or a traced process waited for it.
    pub signal: Option<i32>,
    pub gpu: GpuUse,
    /// When `cuInit` was seen.
    pub cu_init: Option<CuInit>,
    /// From `inspect`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<Live>,
    pub loads: Vec<Load>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct CuInit {
    /// The index in `loads` of the copy that it ran in.
    pub load: usize,
    /// How many loads came before.
    pub after: usize,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Load {
    pub requested: String,
    pub how: How,
    pub caller: Option<String>,
    /// `null` when the process died before the outcome could be seen.
    pub ok: Option<bool>,
    /// The name in the link map, which is the one that a debugger sees.
    pub path: Option<String>,
    pub real_path: Option<String>,
    pub device: Option<u64>,
    pub inode: Option<u64>,
    pub found_by: Option<&'static str>,
    /// The exact entry behind `found_by`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found_by_detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_id: Option<String>,
    /// Which GPU library it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Other copies that the same search would have reached.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<String>,
    /// The loader's message or, after "inferred: ", the model's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inferred: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unloaded: bool,
    /// The name that `--fix` gave the loader instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub redirected: Option<String>,
    /// How many more times the same request was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<u64>,
    /// Under `--stacks`: the first frame of `stack` that has a line and is no loader's wrapper, as `FILE:LINE`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
    /// Under `--stacks`: the stack that made the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<Stack>,
}

impl Process {
    pub fn new(process: &snapshot::Process, rank: Option<Rank>) -> Self {
        Self {
            pid: process.pid,
            ppid: process.ppid,
            host: process.host.clone(),
            rank: rank.map(|rank| rank.number),
            argv: process.argv.clone(),
            exe: process.exe.clone(),
            role: process.role,
            basis: process.basis,
            status: process.ending.status(),
            signal: process.ending.signal(),
            gpu: process.gpu_use(),
            cu_init: process.driver_start().map(|start| CuInit { load: start.copy.0, after: start.after.0 }),
            live: Live::new(process),
            loads: process.loads.iter().map(Load::new).collect(),
        }
    }
}

impl Load {
    fn new(load: &snapshot::Load) -> Self {
        let found = load.found.as_ref();
        let file = found.map(|found| &found.file);
        let error = load.error.clone().or_else(|| inferred_error(load));
        Self {
            requested: load.requested.clone(),
            how: load.how,
            caller: load.caller.clone(),
            ok: load.ok,
            path: found.map(|found| found.path.clone()),
            real_path: file.map(|file| file.real_path.clone()),
            device: file.map(|file| file.device),
            inode: file.map(|file| file.inode),
            found_by: found.map(|found| found.via.kind()),
            found_by_detail: found.map(|found| found.via.to_string()),
            build_id: file.and_then(|file| file.build_id.clone()),
            library: file.and_then(snapshot::File::title),
            version: file.and_then(|file| file.version()).map(str::to_owned),
            lost: load.lost.iter().map(|copy| copy.path.clone()).collect(),
            inferred: error.is_some() && load.error.is_none(),
            error,
            unloaded: load.unloaded_after.is_some(),
            redirected: load.redirected.clone(),
            place: load.stack.as_deref().and_then(Stack::place),
            stack: load.stack.as_deref().cloned(),
            repeats: Some(load.repeats).filter(|repeats| *repeats > 0),
        }
    }
}

fn inferred_error(load: &snapshot::Load) -> Option<String> {
    if let Some(failure) = &load.failure {
        return Some(format!("inferred: {}", failure_reason(failure)));
    }
    (load.ok == Some(false)).then(|| "inferred: it was not loaded, and RTLD_NOLOAD loads nothing".to_owned())
}
