//! The GPUs as one program numbers them, after every mask and override.

use super::{AmdGpu, Host, amd_mask_readers};
use crate::catalogue::masks::{self, MaskParser, Step, overrides};
use crate::catalogue::{Family, Vendor, amd, nvidia, targets};
use crate::snapshot::start::Answer;
use crate::snapshot::{File, Setup, Snapshot};
use crate::sorting::Sort;
use crate::text::dir_name;

#[derive(Clone, Debug, Default)]
pub struct Device {
    /// `None` for one that the program does not get.
    pub index: Option<usize>,
    /// CUDA puts the fastest GPU first, and nothing says which of unlike ones that is.
    pub is_index_guessed: bool,
    pub name: Option<String>,
    /// What the runtime takes it for, with the features whose mode is known: `gfx90a:xnack-`.
    pub target: Option<String>,
    pub overridden: Option<Override>,
    /// The mask that hides it.
    pub hidden_by: Option<&'static str>,
    /// The runtime that passes over it, since it does not know the target.
    pub refused_by: Option<Family>,
    /// A mask, and the entry by which that names it.
    pub mask_entry: Option<(&'static str, String)>,
    /// The variable that would override its target, and no other GPU's.
    pub own_override: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Override {
    pub variable: String,
    pub real_target: Option<String>,
}

impl Device {
    /// Without features.
    pub fn architecture(&self) -> Option<&str> {
        self.target.as_deref().map(targets::without_features)
    }

    /// "GPU 0 (gfx90a, Instinct MI200)".
    pub fn label(&self) -> String {
        let number = match self.index {
            Some(index) if !self.is_index_guessed => format!("GPU {index}"),
            _ => "a GPU".to_owned(),
        };
        let facts: Vec<_> = self.architecture().into_iter().chain(self.name.as_deref()).collect();
        if facts.is_empty() { number } else { format!("{number} ({})", facts.join(", ")) }
    }
}

impl Snapshot {
    /// Every GPU that `setup` could open: those that it gets, by their indices, and then the others.
    pub fn gpus(&self, setup: &Setup) -> Vec<Device> {
        let Some(host) = &self.host else { return Vec::new() };
        let (mut devices, left) = match setup.vendor {
            Vendor::Amd => self.amd_gpus(host, setup),
            Vendor::Nvidia => nvidia_gpus(host, setup),
        };
        for (index, place) in left.into_iter().enumerate() {
            devices[place].index = Some(index);
        }
        devices.order_by(|device| device.index.unwrap_or(usize::MAX));
        devices
    }

    /// The copy of a library that the program of `setup` uses. With no program, it is the one that is installed beside
    /// the runtime, or else the only one.
    pub fn library_in_use<'a>(&'a self, setup: &'a Setup, family: Family) -> Option<&'a File> {
        let runtime = setup.runtime.as_ref().map(|runtime| &runtime.file);
        if family == setup.vendor.runtime() {
            return runtime;
        }
        if let Some(process) = self.process_of(setup) {
            return process.copies_of(family).next().map(|copy| &copy.found.file);
        }
        let copies: Vec<_> = self.installed.iter().flatten().filter(|file| file.family() == Some(family)).collect();
        let directory = runtime.map(|runtime| dir_name(&runtime.real_path));
        let beside = copies.iter().find(|file| Some(dir_name(&file.real_path)) == directory);
        beside.or(if copies.len() == 1 { copies.first() } else { None }).copied()
    }

    /// Whether a copy of ROCr or HIP takes a GPU of this target. `None` if its table could not be read.
    pub fn runtime_knows(&self, runtime: &File, target: &str) -> Option<bool> {
        let names = self.device_code.as_ref()?.runtimes.get(&runtime.real_path)?;
        let architecture = targets::without_features(target);
        let is_only_named = runtime.family() == Some(Family::Hip) && targets::REFUSED_BY_HIP.contains(&architecture);
        Some(names.contains(architecture) && !is_only_named)
    }

    /// ROCr and then HIP each apply their mask, and then drop the GPUs that they do not know. Also gives the places of
    /// those that are left, in order.
    fn amd_gpus(&self, host: &Host, setup: &Setup) -> (Vec<Device>, Vec<usize>) {
        let gpus = host.amd_gpus_in_reach();
        let mut devices: Vec<_> = gpus.iter().map(|gpu| amd_device(host, setup, gpu)).collect();
        let mut left: Vec<_> = (0..gpus.len()).collect();
        for reader in amd_mask_readers(self.process_of(setup)) {
            for (entry, place) in left.iter().enumerate() {
                devices[*place].mask_entry = Some((reader.variable(), entry.to_string()));
            }
            let uuids: Vec<_> = left.iter().map(|place| gpus[*place].uuid.as_deref()).collect();
            left = apply_mask(&masks::apply(&[reader], &setup.env, &uuids), &left, &mut devices);

            let family = if reader == MaskParser::Rocr { Family::Hsa } else { Family::Hip };
            let runtime = self.library_in_use(setup, family);
            for place in &left {
                let device = &mut devices[*place];
                let knows = runtime.zip(device.target.as_ref()).and_then(|(it, gpu)| self.runtime_knows(it, gpu));
                let is_lost =
                    host.amd_override(gpus[*place], setup).is_some_and(|it| amd::bad_override(it.1).is_some());
                if is_lost || knows == Some(false) {
                    device.refused_by = Some(family);
                }
            }
            left.retain(|place| devices[*place].refused_by.is_none());
        }
        (devices, left)
    }
}

/// Gives those of `offered` that are left.
fn apply_mask(steps: &[Step], offered: &[usize], devices: &mut [Device]) -> Vec<usize> {
    let left: Vec<_> = masks::left_after(steps, offered.len()).into_iter().map(|entry| offered[entry]).collect();
    for place in offered.iter().filter(|place| !left.contains(place)) {
        devices[*place].hidden_by = steps.last().map(|step| step.variable);
    }
    left
}

fn amd_device(host: &Host, setup: &Setup, gpu: &AmdGpu) -> Device {
    let real_target = gpu.target_name();
    let name = real_target.as_deref().and_then(targets::product).map(str::to_owned);
    let overridden = host.amd_override(gpu, setup);
    let architecture = overridden.and_then(|(_, value)| overrides::target(value)).or(real_target.clone());
    let is_alone = host.amd_gpus_in_reach().len() == 1;
    let for_all = is_alone.then(|| overridden.map_or(amd::OVERRIDE_VARIABLE, |(variable, _)| variable).to_owned());
    Device {
        name,
        target: architecture.map(|architecture| with_features(architecture, host, setup, gpu)),
        overridden: overridden.map(|(variable, _)| Override { variable: variable.to_owned(), real_target }),
        own_override: for_all.or_else(|| host.amd_node_override(gpu, setup)),
        ..Device::default()
    }
}

fn with_features(mut target: String, host: &Host, setup: &Setup, gpu: &AmdGpu) -> String {
    let switch = |variable| match setup.env.get(variable)?.as_str() {
        "0" => Some(false),
        "1" => Some(true),
        _ => None,
    };
    let has_ecc = (gpu.capability != 0).then_some(gpu.capability & overrides::CAPABILITY_SRAMECC != 0);
    let sramecc = switch(overrides::SRAMECC_VARIABLE).or(has_ecc);
    let xnack = overrides::xnack_mode(&target, switch(overrides::XNACK_VARIABLE), host.amd.retries_faults);
    let features = targets::architecture(&target).map_or(&[][..], |row| row.features);
    for (feature, mode) in [(targets::SRAMECC, sramecc), (targets::XNACK, xnack)] {
        if let Some(is_on) = mode
            && features.contains(&feature)
        {
            target += &format!(":{feature}{}", if is_on { '+' } else { '-' });
        }
    }
    target
}

fn nvidia_gpus(host: &Host, setup: &Setup) -> (Vec<Device>, Vec<usize>) {
    let mut uuids = host.nvidia_uuids();
    let capabilities = host.nvidia.architectures.as_deref().unwrap_or_default();
    // WSL and Jetson have no node for each GPU.
    if uuids.is_empty() && (host.wsl || host.jetson) {
        uuids = vec![None; capabilities.len()];
    }
    let mut devices = Vec::new();
    for (place, uuid) in uuids.iter().enumerate() {
        let name = entry_for(&host.nvidia.models, place, uuids.len());
        let by_name = name.and_then(|name| targets::of_nvidia_model(name)).map(|row| row.name.to_owned());
        let entry = uuid.filter(|uuid| !uuid.contains('?')).map_or(place.to_string(), str::to_owned);
        devices.push(Device {
            name: name.cloned(),
            target: by_name.or(entry_for(capabilities, place, uuids.len()).map(cubin_target)),
            mask_entry: Some((MaskParser::Cuda.variable(), entry)),
            ..Device::default()
        });
    }
    let all: Vec<_> = (0..devices.len()).collect();
    let steps = masks::apply(&[MaskParser::Cuda], &setup.env, &uuids);
    let left = apply_mask(&steps, &all, &mut devices);
    if let Some(Answer::Started { architectures, .. }) = &setup.answer
        && architectures.len() == left.len()
    {
        let left = in_order_of_driver(architectures, left, &mut devices);
        return (devices, left);
    }
    let are_alike = devices.iter().all(|device| device.target == devices[0].target);
    let is_in_bus_order = setup.env.get(nvidia::ORDER_VARIABLE).is_some_and(|order| order == nvidia::BUS_ORDER);
    let is_by_uuid = steps.last().is_some_and(|step| step.names_only_uuids()) && uuids.iter().all(Option::is_some);
    for device in &mut devices {
        device.is_index_guessed = !are_alike && !is_in_bus_order && !is_by_uuid;
    }
    (devices, left)
}

/// A list that is not one of the `count` GPUs in reach speaks for each only if its entries are all the same.
fn entry_for<T: PartialEq>(list: &[T], place: usize, count: usize) -> Option<&T> {
    if list.len() == count {
        return list.get(place);
    }
    list.first().filter(|first| list.iter().all(|other| other == *first))
}

fn cubin_target((major, minor): &(u32, u32)) -> String {
    format!("sm_{major}{minor}")
}

/// The driver has listed the compute capabilities that the program gets, and that beats the names and the guessed order.
fn in_order_of_driver(capabilities: &[(u32, u32)], mut left: Vec<usize>, devices: &mut [Device]) -> Vec<usize> {
    for (index, capability) in capabilities.iter().enumerate() {
        let target = Some(cubin_target(capability));
        if devices[left[index]].target != target
            && let Some(other) =
                (0..devices.len()).find(|it| devices[*it].target == target && !left[..index].contains(it))
        {
            match left.iter().position(|place| *place == other) {
                Some(later) => left.swap(index, later),
                None => {
                    devices[left[index]].hidden_by = devices[other].hidden_by.take();
                    left[index] = other;
                }
            }
        }
        devices[left[index]].target = target;
    }
    left
}
