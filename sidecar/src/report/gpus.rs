//! The GPUs as the program numbers them, and whether each layer of its stack knows each.

use serde::Serialize;

use crate::catalogue::Vendor;
use crate::rules::layers::{Stack, Tier};
use crate::rules::{Code, Judgement};
use crate::snapshot::gpus::Device;
use crate::snapshot::start::GpuUse;
use crate::snapshot::{Setup, Snapshot};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Gpu {
    /// The program's number for it; `null` if a mask hides it or a runtime passes over it.
    pub index: Option<usize>,
    /// The GPUs are unlike, and CUDA puts the fastest first, unless `CUDA_DEVICE_ORDER` is `PCI_BUS_ID`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub index_is_guessed: bool,
    pub vendor: Vendor,
    pub name: Option<String>,
    /// What the runtime takes it for, such as `gfx90a` or `sm_90`.
    pub target: Option<String>,
    /// What it is, when an override presents it as `target`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub real_target: Option<String>,
    /// The mask that hides it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden_by: Option<&'static str>,
    /// From the kernel up.
    pub layers: Vec<GpuLayer>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct GpuLayer {
    pub layer: Tier,
    pub name: String,
    /// As users know it, such as `ROCm 6.4`.
    pub release: Option<String>,
    pub path: Option<String>,
    /// Whether it knows the GPU's target, or has code for it; `null` if that was not checked.
    pub knows: Option<bool>,
}

/// Whether the table of GPUs is part of what a finding of this code says.
pub fn is_about_a_gpu(code: Code) -> bool {
    matches!(code, Code::GpuUnsupported | Code::CodeWrongArch | Code::CodeTooNew | Code::GpuNotDebuggable)
}

pub fn all(snapshot: &Snapshot, judgement: &Judgement) -> Vec<Gpu> {
    let mut gpus = Vec::new();
    for setup in Vendor::ALL.into_iter().filter_map(|vendor| telling_setup(snapshot, judgement, vendor)) {
        let stack = Stack::of(snapshot, setup);
        gpus.extend(snapshot.gpus(setup).iter().map(|device| Gpu::new(device, setup.vendor, &stack)));
    }
    gpus
}

/// That of the first finding about a GPU, or else of the first process that got one.
fn telling_setup<'a>(snapshot: &'a Snapshot, judgement: &Judgement, vendor: Vendor) -> Option<&'a Setup> {
    let finding = judgement.findings.iter().find(|judged| is_about_a_gpu(judged.code));
    let at_fault = finding.and_then(|judged| judged.finding.process);
    snapshot.setups_of(vendor).min_by_key(|setup| {
        let has_gpu = snapshot.process_of(setup).is_some_and(|process| process.gpu_use_of(vendor) == GpuUse::Held);
        (setup.process != at_fault, !has_gpu)
    })
}

impl Gpu {
    fn new(device: &Device, vendor: Vendor, stack: &Stack) -> Self {
        let real_target = device.overridden.as_ref().and_then(|overridden| overridden.real_target.clone());
        let mut layers = Vec::new();
        for part in &stack.parts {
            // The debugger asks the kernel, which no override reaches.
            let for_debugger = if part.tier == Tier::Debugger { real_target.as_ref() } else { None };
            let knows = match for_debugger.or(device.target.as_ref()) {
                Some(target) => stack.knows(part, target),
                None => (part.tier == Tier::Kernel).then_some(true),
            };
            layers.push(GpuLayer {
                layer: part.tier,
                name: part.name.to_owned(),
                release: part.release.clone(),
                path: part.path.map(str::to_owned),
                knows,
            });
        }
        Self {
            index: device.index,
            index_is_guessed: device.is_index_guessed,
            vendor,
            name: device.name.clone(),
            target: device.architecture().map(str::to_owned),
            real_target,
            hidden_by: device.hidden_by,
            layers,
        }
    }
}
