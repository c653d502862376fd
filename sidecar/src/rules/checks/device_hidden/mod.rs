mod log;

use crate::rules::Code;
use crate::rules::common::host::each_setup;
use crate::rules::{Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::{Env, Host, Setup, Snapshot};
use crate::text::count;
use crate::vendors::{Family, Vendor};

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[Code::DeviceMissing],
};

/// The GPUs that a mask chooses from, each with its UUID where that is known.
type Gpus<'a> = Vec<Option<&'a str>>;

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &Vendor::ALL, |host, setup| match setup.vendor {
        Vendor::Amd => {
            let gpus = host.amd.gpus.known().into_iter().flatten().map(|gpu| gpu.uuid.as_deref());
            apply(&amd_masks(snapshot, setup), &setup.env, gpus.collect())
        }
        Vendor::Nvidia => apply(&["CUDA_VISIBLE_DEVICES"], &setup.env, nvidia_gpus(host)),
    })
}

/// In the order that they apply. HIP reads only the first of its two that is set.
fn amd_masks(snapshot: &Snapshot, setup: &Setup) -> Vec<&'static str> {
    let process = setup.process.and_then(|index| snapshot.process(index));
    let may_use_hip = process.is_none_or(|process| process.copies_of(Family::Hip).next().is_some());
    let of_hip = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"].into_iter().find(|name| setup.env.contains_key(*name));
    ["ROCR_VISIBLE_DEVICES"].into_iter().chain(of_hip.filter(|_| may_use_hip)).collect()
}

/// `/proc` may list GPUs that this container has no node for, and then nothing says which is which.
fn nvidia_gpus(host: &Host) -> Gpus<'_> {
    let (nodes, uuids) = (host.nvidia.gpu_nodes.len(), &host.nvidia.uuids);
    (0..nodes).map(|index| uuids.get(index).filter(|_| uuids.len() == nodes).map(String::as_str)).collect()
}

fn apply(masks: &[&str], env: &Env, mut gpus: Gpus) -> Outcome {
    let mut steps = Vec::new();
    for (name, value) in masks.iter().filter_map(|name| Some((*name, env.get(*name)?))) {
        let first = value.split(',').next().unwrap_or_default().trim();
        if gpus.is_empty() && (first.parse::<u32>().is_ok() || is_uuid(first)) {
            return Outcome::not_checked(format!("no GPU is known to hold {name} against"));
        }
        let left = chosen(value, &gpus);
        steps.push(format!("{name}=\"{value}\" leaves {} of {}", left.len(), count(gpus.len(), "GPU")));
        if left.is_empty() {
            // Releases of HIP differ on whether an empty mask hides all or none.
            let is_certain = !value.is_empty() || masks.first() == Some(&name);
            let fix = match steps.len() {
                1 => format!("unset {name}, or give it the index of a GPU, counted from 0"),
                _ => format!("unset {name}: it counts from 0 among the GPUs that {} leaves", masks[0]),
            };
            let severity = if is_certain { Severity::Error } else { Severity::Warning };
            return Finding::new(severity, format!("{name} hides every GPU"))
                .any_evidence(steps)
                .fix(fix)
                .variable(name)
                .into();
        }
        gpus = left;
    }
    Outcome::Pass
}

/// Both vendors stop at the first entry that names no GPU.
fn chosen<'a>(mask: &str, gpus: &Gpus<'a>) -> Gpus<'a> {
    let choose = |entry: &str| match entry.parse::<usize>() {
        Ok(index) => gpus.get(index).copied(),
        Err(_) if entry.starts_with("MIG-") => Some(None),
        Err(_) if is_uuid(entry) => {
            let may_be_it =
                |uuid: &Option<&str>| uuid.is_none_or(|uuid| uuid.to_lowercase().starts_with(&entry.to_lowercase()));
            gpus.iter().copied().find(may_be_it)
        }
        Err(_) => None,
    };
    mask.split(',').map(str::trim).map_while(choose).collect()
}

fn is_uuid(entry: &str) -> bool {
    entry.starts_with("GPU-") || entry.starts_with("MIG-")
}
