mod log;

use crate::rules::common::host::each_setup;
use crate::rules::{Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::{AmdGpu, Dbgapi, Snapshot};
use crate::vendors::{Vendor, amd};

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[],
};

struct Obstacle {
    why: String,
    fix: &'static str,
    /// It keeps the other GPUs from being debugged too.
    blocks_all: bool,
}

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &[Vendor::Amd], |host, _| {
        let Some(gpus) = host.amd.gpus.known().filter(|gpus| !gpus.is_empty()) else {
            return Outcome::not_checked("the KFD topology lists no GPU");
        };
        let bits_count = host.has_mainline_debugging() == Some(true);
        let obstacles: Vec<_> = gpus.iter().filter_map(|gpu| obstacle(gpu, snapshot.dbgapi(), bits_count)).collect();
        let Some(worst) = obstacles.iter().min_by_key(|obstacle| !obstacle.blocks_all) else {
            return gpus
                .iter()
                .find_map(|gpu| doubt(gpu, snapshot.dbgapi()))
                .map_or(Outcome::Pass, Outcome::NotChecked);
        };
        let (severity, effect) = match worst.blocks_all || obstacles.len() == gpus.len() {
            true => (Severity::Error, "no GPU can be debugged"),
            false => (Severity::Warning, "one GPU cannot be debugged, though another can"),
        };
        let others = obstacles.iter().filter(|it| it.why != worst.why).map(|it| it.why.clone());
        Finding::new(severity, format!("{effect}: {}", worst.why)).any_evidence(others).fix(worst.fix).into()
    })
}

fn obstacle(gpu: &AmdGpu, dbgapi: Option<&Dbgapi>, bits_count: bool) -> Option<Obstacle> {
    let target = gpu.target.map(amd::target_name);
    let name = format!("{} (node {})", target.as_deref().unwrap_or("the GPU"), gpu.node);
    let lacks = |bit: u64| bits_count && gpu.capability != 0 && gpu.capability & bit == 0;
    let choose_another =
        "run on a supported GPU, chosen with ROCR_VISIBLE_DEVICES; HSA_OVERRIDE_GFX_VERSION does not help";
    let (why, fix, blocks_all) = if gpu.target.is_some_and(|target| target < amd::FIRST_DEBUGGABLE_TARGET) {
        (format!("{name} is older than gfx9"), "keep that GPU from the amdgpu driver, or remove it", true)
    } else if lacks(amd::CAPABILITY_TRAP_DEBUG) {
        (format!("the kernel has no trap debugging for {name}"), choose_another, lacks(amd::CAPABILITY_DEBUG_FIRMWARE))
    } else if lacks(amd::CAPABILITY_DEBUG_FIRMWARE) {
        (format!("the firmware of {name} is too old to debug"), "update the amdgpu firmware, and reboot", true)
    } else {
        let dbgapi =
            dbgapi.filter(|dbgapi| target.as_ref().and_then(|target| dbgapi.supports(target)) == Some(false))?;
        let is_in_later_release = amd::known_targets().any(|known| Some(known) == target.as_deref());
        let fix = if is_in_later_release { "use a ROCm release whose rocgdb has that target" } else { choose_another };
        (format!("dbgapi {} does not support {name}", dbgapi.version().unwrap_or_default()), fix, false)
    };
    Some(Obstacle { why, fix, blocks_all })
}

fn doubt(gpu: &AmdGpu, dbgapi: Option<&Dbgapi>) -> Option<String> {
    let Some(target) = gpu.target.map(amd::target_name) else {
        return Some(format!("this kernel does not give the target of node {}", gpu.node));
    };
    match dbgapi {
        None => Some(format!("no rocgdb was found to hold {target} against")),
        Some(dbgapi) => {
            dbgapi.supports(&target).is_none().then(|| format!("{} is not in this gpuwhy's tables", dbgapi.found.path))
        }
    }
}
