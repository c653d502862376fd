//! From the signs in a log to the starts of its runtimes, and what came of each.
//!
//! The CUDA driver opens `nvidiactl` and the GPUs' nodes even in a `cuInit` that fails, and then closes them all. So
//! what counts is whether they are open after the last sign. ROCr keeps `/dev/kfd` and the render nodes whether or not
//! it has a GPU, but the last step of a good `hsa_init` gives each GPU a trap handler. HIP has a table of
//! targets and a mask of its own, and makes a signal for each GPU that it takes.

use std::time::Duration;

use crate::catalogue::{Family, Vendor, major_minor};
use crate::formats::shim_log::{Sign, Watch, What};
use crate::snapshot::start::{RuntimeStart, StartResult};
use crate::snapshot::{Ending, Load, LoadId, Process, upgrade};

/// How long a running process must show nothing new, before its start counts as failed: when it has let go of the
/// device or never took it, and when it may still be at work. `cuInit` with the device open can take minutes.
const BRIEF_SILENCE: Duration = Duration::from_secs(1);
const LONG_SILENCE: Duration = Duration::from_secs(20);
const LAST_HIP_WITH_KNOWN_SIGNS: (u32, u32) = (7, 2);

#[derive(Default)]
pub struct Starts {
    /// The shim could not watch some runtime.
    is_blind: bool,
    has_inherited_gpu: bool,
    amd: Devices,
    nvidia: Devices,
}

/// What one vendor's runtimes have done with the devices.
#[derive(Default)]
struct Devices {
    /// The place of the latest start among those of the process.
    latest: Option<usize>,
    has_control: bool,
    has_gpu: bool,
    has_read_variables: bool,
    has_given_up: bool,
    /// ROCr has made a request of the kernel. One that makes none is judged by its nodes.
    has_asked_kernel: bool,
    /// In microseconds.
    last_sign: u64,
}

impl Starts {
    pub fn watched(&mut self, process: &mut Process, watch: Watch) {
        self.is_blind |= watch == Watch::Failed;
        self.has_inherited_gpu |= watch == Watch::Inherited;
        process.start_context.has_mute_runtime |= watch == Watch::Mute;
        process.starts.get_or_insert_default();
    }

    /// The driver opens itself by name inside `cuInit`. It also opens the program, with no name, when NVML calls it.
    /// A child that has inherited a GPU fails before that, so a request there is one of the driver's own helpers.
    pub fn request(&mut self, process: &mut Process, caller: LoadId, time: u64) {
        if runtime_of(process, caller) == Some(Vendor::Nvidia) && !self.has_inherited_gpu {
            self.begin(process, Vendor::Nvidia, caller, false);
            self.nvidia.last_sign = time;
        }
    }

    /// `source` is the load of the library that gave the sign.
    pub fn sign(&mut self, process: &mut Process, source: LoadId, sign: &Sign) {
        let seen = &mut process.start_context;
        match sign.what {
            What::Node => {
                seen.node_attempts.extend(sign.path.clone().map(|path| (path, sign.errno)));
                // The shim that logs nodes logs queues too.
                if sign.path.as_deref() == Some(Vendor::Amd.control_device()) {
                    seen.has_made_queue.get_or_insert(false);
                }
                return;
            }
            What::Queue => {
                seen.has_made_queue = Some(true);
                return;
            }
            What::Used => seen.has_used_inherited_driver = true,
            _ => {}
        }
        if process.load(source).and_then(Load::family) == Some(Family::Hip) {
            return self.sign_of_hip(process, source, sign);
        }
        // Any other source is the thunk, or a tool that stands in for ROCr.
        let own_vendor = runtime_of(process, source);
        let vendor = own_vendor.unwrap_or(Vendor::Amd);
        if own_vendor.is_some() && sign.what != What::Closed {
            self.begin(process, vendor, source, sign.what == What::Begin);
        }
        process.start_context.tracer = sign.tracer.or(process.start_context.tracer);
        let devices = vendor.pick(&mut self.amd, &mut self.nvidia);
        devices.take_in(sign);
        let Some(start) = devices.latest.and_then(|latest| process.starts.as_mut()?.get_mut(latest)) else { return };
        start.address_space_limit = sign.limit;
        start.result = devices.result(start, sign.what);
    }

    /// One copy that has a GPU speaks for the process.
    fn sign_of_hip(&mut self, process: &mut Process, copy: LoadId, sign: &Sign) {
        self.amd.last_sign = sign.time;
        let start = &mut process.start_context.hip_start;
        if start.is_none_or(|(_, result)| result != StartResult::Held) {
            *start = Some((copy, if sign.what == What::Ready { StartResult::Held } else { StartResult::Unfinished }));
        }
    }

    /// Makes sure that the vendor's latest start is one of `copy`, and gives it the variables of this moment.
    fn begin(&mut self, process: &mut Process, vendor: Vendor, copy: LoadId, is_first_sign: bool) {
        let after = process.next_load();
        if vendor == Vendor::Nvidia && process.starts.is_none() {
            upgrade::add_unwatched_start(process, copy, after);
            self.nvidia.latest = Some(0);
            return;
        }
        let env = process.env_at(LoadId::END).clone();
        let Some(starts) = &mut process.starts else { return };
        let devices = vendor.pick(&mut self.amd, &mut self.nvidia);
        let latest = devices.latest.and_then(|latest| starts.get_mut(latest)).filter(|start| start.copy == copy);
        match latest {
            Some(start) if start.result != StartResult::Held => start.env = env,
            // Only ROCr can be shut down and started again.
            Some(_) if !is_first_sign || vendor == Vendor::Nvidia => {}
            _ => {
                devices.latest = Some(starts.len());
                let is_after_fork = vendor == Vendor::Nvidia && self.has_inherited_gpu;
                let result = if devices.holds_nodes() { StartResult::Held } else { StartResult::Unfinished };
                starts.push(RuntimeStart {
                    vendor,
                    copy,
                    after,
                    result,
                    env,
                    address_space_limit: None,
                    is_after_fork,
                });
            }
        }
    }

    /// Decides the starts that got no GPU, once the ending of the process is known. `now` is in microseconds.
    pub fn settle(&self, process: &mut Process, now: u64) {
        if self.is_blind {
            process.starts.take_if(|starts| starts.is_empty());
            process.start_context.unmeasured = Some("the shim could not watch the runtime's calls".to_owned());
        }
        for (place, start) in process.starts.iter_mut().flatten().enumerate() {
            let devices = start.vendor.pick(&self.amd, &self.nvidia);
            let is_over =
                devices.latest != Some(place) || start.is_after_fork || devices.is_over(start, process.ending, now);
            if start.result == StartResult::Unfinished && is_over {
                start.result = StartResult::Failed;
            }
        }
        self.settle_hip(process, now);
    }

    /// A later HIP may take a GPU and make no signal, so the lack of one says nothing there.
    fn settle_hip(&self, process: &mut Process, now: u64) {
        let Some((copy, StartResult::Unfinished)) = process.start_context.hip_start else { return };
        let file = process.load(copy).and_then(|load| load.found.as_ref()).map(|found| &found.file);
        let release = file.and_then(|file| major_minor(file.version()?));
        let is_known = release.is_none_or(|release| release <= LAST_HIP_WITH_KNOWN_SIGNS);
        let is_over = process.starts_of(Vendor::Amd).any(|start| self.amd.is_over(start, process.ending, now));
        if is_known && is_over {
            process.start_context.hip_start = Some((copy, StartResult::Failed));
        }
    }
}

impl Devices {
    fn take_in(&mut self, sign: &Sign) {
        self.last_sign = sign.time;
        match sign.what {
            What::Begin | What::Variables => self.has_read_variables = true,
            What::Control => {
                self.has_control = true;
                self.has_given_up = false;
            }
            What::Gpu => self.has_gpu = true,
            What::Asked => self.has_asked_kernel = true,
            What::Refused | What::Closed => {
                self.has_control = false;
                self.has_gpu = false;
                self.has_given_up = true;
            }
            What::Ready | What::Node | What::Queue | What::Used | What::Other => {}
        }
    }

    fn holds_nodes(&self) -> bool {
        self.has_control && self.has_gpu && !self.has_asked_kernel
    }

    fn result(&self, start: &RuntimeStart, what: What) -> StartResult {
        // A refusal comes to a driver that has a GPU too, when descriptors run out.
        let stays_held = start.result == StartResult::Held && what != What::Closed;
        if stays_held || what == What::Ready || self.holds_nodes() {
            StartResult::Held
        } else {
            StartResult::Unfinished
        }
    }

    fn is_over(&self, start: &RuntimeStart, ending: Ending, now: u64) -> bool {
        const FAULTS: [i32; 5] = [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
        let is_idle = !self.has_control && (self.has_given_up || self.has_read_variables);
        let silence = Duration::from_micros(now.saturating_sub(self.last_sign));
        match ending {
            Ending::Orderly | Ending::Status(_) => true,
            Ending::Signal(signal) if FAULTS.contains(&signal) => true,
            Ending::Signal(_) | Ending::Abrupt => is_idle,
            Ending::Unknown if is_idle => silence > BRIEF_SILENCE,
            Ending::Unknown => silence > LONG_SILENCE && !(start.vendor == Vendor::Nvidia && self.has_control),
        }
    }
}

fn runtime_of(process: &Process, load: LoadId) -> Option<Vendor> {
    let file = &process.load(load)?.found.as_ref()?.file;
    let family = file.family().filter(|family| matches!(family, Family::Hsa | Family::CudaDriver))?;
    (!file.is_stub()).then(|| family.vendor())
}
