//! Snapshots built by hand, for the unit tests of the rules. They touch no file.

use super::{Code, Filter, Finding, Judged, Severity, judge};
use crate::catalogue::amd::Era;
use crate::catalogue::families::version_suffix;
use crate::catalogue::libraries::classify;
use crate::catalogue::{Family, Vendor};
use crate::snapshot::start::{RuntimeStart, StartResult};
use crate::snapshot::{
    Access, AmdGpu, Cause, Dbgapi, Debugger, DeviceNode, Directory, Ending, Env, Fact, Failure, File, Found, Gpu, Host,
    How, Load, LoadId, Nature, Process, ProcessId, Setup, Snapshot, Via, upgrade,
};
use crate::text::base_name;

pub const DRIVER: &str = "/usr/lib/libcuda.so.580.95.05";
pub const HSA: &str = "/opt/rocm/lib/libhsa-runtime64.so.1.14.0";

/// What one rule made of a snapshot.
#[derive(Debug, PartialEq)]
pub enum Answer {
    Found(Severity),
    NotChecked,
    Passed,
    /// It did not apply.
    Silent,
}

pub const ERROR: Answer = Answer::Found(Severity::Error);
pub const WARNING: Answer = Answer::Found(Severity::Warning);
pub const NOTE: Answer = Answer::Found(Severity::Note);

pub fn answer(code: Code, snapshot: &Snapshot) -> Answer {
    if let Some(finding) = finding(code, snapshot) {
        return Answer::Found(finding.severity);
    }
    let judgement = judge(snapshot, &Filter::default());
    if judgement.not_checked.iter().any(|(skipped, _)| *skipped == code) {
        Answer::NotChecked
    } else if judgement.passed.contains(&code) {
        Answer::Passed
    } else {
        Answer::Silent
    }
}

/// The gravest finding of `code`, folded or not.
pub fn finding(code: Code, snapshot: &Snapshot) -> Option<Finding> {
    let findings = judge(snapshot, &Filter::default()).findings;
    let all = findings.iter().flat_map(|judged| [judged].into_iter().chain(&judged.consequences));
    let own = all.filter(|judged: &&Judged| judged.code == code);
    own.map(|judged| judged.finding.clone()).min_by_key(|finding| std::cmp::Reverse(finding.severity))
}

pub fn env(pairs: &[(&str, &str)]) -> Env {
    pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect()
}

/// A library whose family, version and SONAME are those that its path suggests. Two paths are two files.
pub fn library(path: &str) -> File {
    let version = version_suffix(path);
    let family = classify(path).family();
    let major = match family {
        Some(Family::CudaDriver | Family::CudaBackend) => Some("1"),
        _ => version.and_then(|version| version.split('.').next()),
    };
    let stem = base_name(path).split(".so").next().unwrap_or_default();
    let gpu = family.map(|family| Gpu { version: version.map(str::to_owned), ..Gpu::new(family, Nature::Real) });
    File {
        real_path: path.to_owned(),
        soname: major.map(|major| format!("{stem}.so.{major}")),
        gpu: gpu.map(Box::new),
        ..File::default()
    }
}

pub fn stub(path: &str) -> File {
    File { gpu: Some(Box::new(Gpu::new(Family::CudaDriver, Nature::Stub))), ..library(path) }
}

pub fn found(file: File) -> Found {
    Found { path: file.real_path.clone(), file, via: Via::Path }
}

/// A program that ended with status 0, and has loaded nothing yet.
pub fn program() -> Process {
    Process {
        pid: 100,
        argv: vec!["app".to_owned()],
        exe: "/srv/app".to_owned(),
        ending: Ending::Status(0),
        ..Process::default()
    }
}

impl Process {
    /// A `dlopen` of `name` that maps `file`.
    pub fn opens(&mut self, name: &str, file: File) -> LoadId {
        let dir = crate::text::dir_name(&file.real_path).to_owned();
        let via = if name.contains('/') { Via::Path } else { Via::LibraryPath { entry: dir.clone() } };
        let found = Found { path: crate::text::join(&dir, name), file, via };
        let mapping = Some(self.next_load());
        self.asks(name, Load { ok: Some(true), found: Some(found), mapping, ..Load::default() })
    }

    pub fn fails_to_open(&mut self, name: &str, cause: Cause) -> LoadId {
        let failure = Failure { name: name.to_owned(), family: classify(name).family(), cause, ..Failure::default() };
        self.asks(name, Load { ok: Some(false), failure: Some(Box::new(failure)), ..Load::default() })
    }

    /// `cuInit` runs now, in the copy that `copy` mapped.
    pub fn starts_driver(&mut self, copy: LoadId) {
        upgrade::add_unwatched_start(self, copy, self.next_load());
    }

    /// The start is witnessed now, with the variables that the process has.
    pub fn starts_runtime(&mut self, vendor: Vendor, copy: LoadId, result: StartResult) {
        if self.start_context.unmeasured.take_if(|why| why == crate::snapshot::NOT_RECORDED).is_some() {
            self.starts = None;
        }
        let after = self.next_load();
        let env = self.env_at(after).clone();
        let start = RuntimeStart { vendor, copy, after, result, env, address_space_limit: None, is_after_fork: false };
        self.starts.get_or_insert_default().push(start);
    }

    fn asks(&mut self, name: &str, outcome: Load) -> LoadId {
        let id = self.next_load();
        let caller = Some(self.exe.clone());
        self.loads.push(Load { requested: name.to_owned(), how: How::Dlopen, caller, ..outcome });
        id
    }
}

/// Processes, and nothing of their machine.
pub fn run_of(processes: impl Into<Vec<Process>>) -> Snapshot {
    Snapshot { processes: processes.into(), ..Snapshot::default() }
}

/// As [`healthy`], and the program was seen to get the GPU. That overrules what a test would say of the machine.
pub fn with_gpu(vendor: Vendor) -> Snapshot {
    let mut snapshot = healthy(vendor);
    snapshot.processes[0].starts_runtime(vendor, LoadId(0), StartResult::Held);
    snapshot
}

/// A program that has loaded the vendor's runtime, on a machine with one GPU and a debugger, and nothing wrong.
pub fn healthy(vendor: Vendor) -> Snapshot {
    let mut app = program();
    let runtime = app.opens(vendor.runtime_name(), library(vendor.pick(HSA, DRIVER)));
    if vendor == Vendor::Nvidia {
        app.starts_driver(runtime);
    }
    let runtime = app.loads[runtime].found.clone();
    let is_nvidia = vendor == Vendor::Nvidia;
    let setup = Setup {
        process: Some(ProcessId(0)),
        backend: is_nvidia.then(|| Ok(found(library("/usr/lib/libcudadebugger.so.580.95.05")))),
        helper_driver: runtime.clone().filter(|_| is_nvidia).map(Ok),
        temp_dir: Fact::Known(Directory { path: "/tmp".to_owned(), exists: true, ..Directory::default() }),
        runtime,
        ..Setup::new(vendor, Env::new())
    };
    Snapshot { setups: vec![setup], debuggers: vec![debugger(vendor)], host: Some(host(vendor)), ..run_of([app]) }
}

pub fn node(path: &str) -> DeviceNode {
    DeviceNode { path: path.to_owned(), mode: 0o660, group: "render".to_owned(), access: Access::Granted }
}

fn host(vendor: Vendor) -> Host {
    let mut host = Host { kernel_release: Fact::Known("6.12.0".to_owned()), ..Host::default() };
    host.ptrace.yama_scope = Fact::Known(1);
    host.ptrace.refused = Fact::Known(false);
    host.amd.kfd = Fact::Absent;
    host.amd.vendor_driver = Fact::Absent;
    host.nvidia.control = Fact::Absent;
    host.nvidia.kernel_module = Fact::Absent;
    host.amd.cwsr_enable = Fact::Known(1);
    host.nvidia.uvm = Fact::Known(node("/dev/nvidia-uvm"));
    host.nvidia.fabric = Fact::Absent;
    if vendor == Vendor::Amd {
        let render_node = Fact::Known(node("/dev/dri/renderD128"));
        let mi210 = AmdGpu { node: 1, target: Some(90010), capability: 0x2c77_a280, render_node, ..AmdGpu::default() };
        host.amd.kfd = Fact::Known(node("/dev/kfd"));
        host.amd.kfd_interface = Fact::Known((1, 17));
        host.amd.gpus = Fact::Known(vec![mi210]);
    } else {
        host.nvidia.kernel_module = Fact::Known("580.95.05".to_owned());
        host.nvidia.control = Fact::Known(node("/dev/nvidiactl"));
        host.nvidia.gpu_nodes = vec![node("/dev/nvidia0")];
    }
    host
}

/// Made from JSON, so that the fields that a test does not care about may grow.
fn debugger(vendor: Vendor) -> Debugger {
    let path = format!("/usr/bin/{}", vendor.debugger());
    let library = found(library("/opt/rocm/lib/librocm-dbgapi.so.0.77.0"));
    let dbgapi = serde_json::json!({"found": library, "era": Era::MainlineKernel});
    let dbgapi: Option<Dbgapi> = (vendor == Vendor::Amd).then(|| serde_json::from_value(dbgapi).unwrap());
    let version = vendor.pick("dbgapi 0.77.0", "13.0");
    let fields = serde_json::json!({"vendor": vendor, "path": path, "program": path, "version": version});
    Debugger { dbgapi, ..serde_json::from_value(fields).unwrap() }
}
