//! How far the real debugger got, for a test suite to act on.

use serde::Serialize;

use crate::catalogue::stages::Stage;
use crate::rules::Judgement;
use crate::rules::progress::{self, Blame};
use crate::snapshot::Snapshot;

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Probe {
    /// The debugger that was run. With none, the program ran alone.
    pub debugger: Option<String>,
    /// cuda-gdb stopped in a kernel, or rocgdb saw the runtime start with a GPU that it can debug.
    pub reached_gpu: bool,
    /// Whose fault it is; `null` when the probe passed.
    pub blame: Option<Blame>,
    /// The last stage that was reached.
    pub reached: Option<Stage>,
    /// The first that was not.
    pub failed: Option<Stage>,
    pub stages: Vec<Step>,
    pub timed_out: bool,
    /// The answer for `--kernel`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<Kernel>,
    /// What `librocm-dbgapi` said when it was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dbgapi: Option<Dbgapi>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Kernel {
    pub name: String,
    /// A breakpoint on it resolved in a code object (rocgdb), or was hit on the GPU (cuda-gdb).
    pub found: bool,
    /// The most similar name among the program's kernels, when it was not found.
    pub nearest: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Step {
    pub stage: Stage,
    pub ok: bool,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Dbgapi {
    pub version: String,
    /// The targets that it can debug.
    pub targets: Vec<String>,
}

impl Probe {
    pub fn new(snapshot: &Snapshot, judgement: &Judgement) -> Option<Self> {
        let probe = snapshot.probe.as_ref()?;
        let furthest = progress::stage_of_probe(snapshot);
        let step = |stage: &Stage| Step { stage: *stage, ok: Some(*stage) <= furthest };
        let stages: Vec<_> = probe.vendor.facts().stages.iter().map(step).collect();
        let dbgapi = snapshot.dbgapi().and_then(|dbgapi| dbgapi.answer.as_ref()).map(|answer| Dbgapi {
            version: answer.version.clone(),
            targets: answer.targets.iter().filter(|(_, has)| *has).map(|(name, _)| name.clone()).collect(),
        });
        let kernel = probe.kernel.as_ref().map(|search| {
            let found = search.breakpoint.is_in_kernel();
            Kernel { name: search.name.clone(), found, nearest: if found { None } else { search.nearest.clone() } }
        });
        Some(Self {
            debugger: probe.debugger.clone(),
            reached_gpu: progress::reached_gpu(snapshot),
            blame: progress::blame(snapshot, judgement),
            reached: stages.iter().rfind(|step| step.ok).map(|step| step.stage),
            failed: stages.iter().find(|step| !step.ok).map(|step| step.stage),
            stages,
            timed_out: probe.timed_out_after.is_some(),
            kernel,
            dbgapi,
        })
    }
}
