//! Starts a GPU runtime in a short-lived child of gpuwhy, to hear its error or to learn its GPUs.
//!
//! That runs a user's library. So it is done only by `doctor`, and where the program has just done the same; never
//! under `--root`, `watch`, `inspect` or `report`.

use anyhow::{Result, ensure};

use super::asker::{Question, ask};
use super::supervised::Interrupted;
use crate::catalogue::{Vendor, major_minor, nvidia};
use crate::gather::Machine;
use crate::rules::{Code, Judgement, Severity};
use crate::snapshot::start::{Answer, GpuUse};
use crate::snapshot::{File, Host, Process, ProcessId, Setup, Snapshot};

/// For `run` and `probe`. The program has ended, and its report is due even if the user interrupts the question.
/// Gives whether there was anything to ask, and so whether the snapshot has to be judged again.
pub fn after_program(machine: &Machine, snapshot: &mut Snapshot, judgement: &Judgement) -> bool {
    let mut wanted = unexplained_failures(snapshot, judgement);
    wanted.extend(holder_of_unknown_gpu(snapshot));
    let is_wanted = |setup: &Setup| setup.process.is_some_and(|process| wanted.contains(&(process, setup.vendor)));
    if let Err(interrupted) = ask_each(machine, snapshot, is_wanted) {
        snapshot.gaps.push(format!("the runtime was not asked: {interrupted}"));
    }
    !wanted.is_empty()
}

/// For `doctor`.
pub fn on_machine(machine: &Machine, snapshot: &mut Snapshot) -> Result<(), Interrupted> {
    ask_each(machine, snapshot, |_| true)
}

fn unexplained_failures(snapshot: &Snapshot, judgement: &Judgement) -> Vec<(ProcessId, Vendor)> {
    let has_failed = |process: &Process| Vendor::ALL.iter().any(|it| process.gpu_use_of(*it) == GpuUse::Failed);
    if !snapshot.programs().any(has_failed) {
        return Vec::new();
    }
    let mut failures = Vec::new();
    for judged in &judgement.findings {
        if judged.code == Code::RuntimeStartFailed && judged.finding.severity == Severity::Error {
            failures.extend(judged.finding.process.zip(judged.finding.vendor));
        }
    }
    failures
}

/// Device code has to be held against a compute capability, and the name of a new GPU does not give one.
fn holder_of_unknown_gpu(snapshot: &Snapshot) -> Option<(ProcessId, Vendor)> {
    let code = snapshot.device_code.as_ref()?;
    // Starting the driver takes a while, and other people's libraries matter only in a run that failed.
    let has_code = !code.carriers.is_empty() || (!code.libraries.is_empty() && snapshot.program_failed());
    let (holder, _) = snapshot.holders(Vendor::Nvidia).next()?;
    (has_code && snapshot.nvidia_architectures().is_none()).then_some((holder, Vendor::Nvidia))
}

fn ask_each(machine: &Machine, snapshot: &mut Snapshot, is_wanted: impl Fn(&Setup) -> bool) -> Result<(), Interrupted> {
    if machine.other.is_some() {
        return Ok(());
    }
    for setup in snapshot.setups.iter_mut().filter(|setup| is_wanted(setup)) {
        let Some(runtime) = &setup.runtime else { continue };
        let loaded_by = setup.process.and_then(|id| snapshot.processes.get(id.0));
        let answer = match &snapshot.host {
            Some(host) if loaded_by.is_none() && setup.vendor == Vendor::Nvidia => has_nvidia_nodes(host),
            _ => Ok(()),
        };
        let answer = answer.and_then(|()| start(machine, setup, &runtime.file, loaded_by));
        setup.answer = match answer.map_err(anyhow::Error::downcast) {
            Ok(answer) => Some(answer),
            Err(Ok(interrupted)) => return Err(interrupted),
            Err(Err(error)) => Some(Answer::Silent(format!("{error:#}"))),
        };
        if let Some(Answer::Started { architectures, .. }) = &setup.answer
            && let Some(host) = &mut snapshot.host
            && !architectures.is_empty()
        {
            host.nvidia.architectures = Some(architectures.clone());
        }
        if setup.answer == Some(Answer::StartedUnseen) {
            distrust_signs(&mut snapshot.processes, setup.vendor);
        }
    }
    Ok(())
}

fn distrust_signs(processes: &mut [Process], vendor: Vendor) {
    let why = format!("this {} starts without opening {}", vendor.runtime().title(), vendor.control_device());
    for process in processes.iter_mut().filter(|process| process.gpu_use_of(vendor) == GpuUse::Failed) {
        process.start_context.unmeasured = Some(why.clone());
    }
}

/// The first CUDA program after a boot loads the modules and makes the nodes. The child may not, so it would fail
/// where a program works.
fn has_nvidia_nodes(host: &Host) -> Result<()> {
    let is_ready = !host.nvidia.control.is_absent() && (host.wsl || host.jetson || !host.nvidia.uvm.is_absent());
    let missing = if host.nvidia.control.is_absent() { Vendor::Nvidia.control_device() } else { nvidia::UVM_DEVICE };
    ensure!(is_ready, "it was not started, since it would have to make {missing}; try gpuwhy run on a program");
    Ok(())
}

fn start(machine: &Machine, setup: &Setup, library: &File, loaded_by: Option<&Process>) -> Result<Answer> {
    let topic = match setup.vendor {
        Vendor::Amd => "hsa",
        Vendor::Nvidia => "cuda",
    };
    let reply = ask(machine, &Question { topic, library, env: &setup.env, loaded_by })?;
    let status = reply.get("status")?.parse()?;
    if status != 0 {
        // ROCr's name for a status is followed by a paragraph.
        let words = reply.get("words").ok().and_then(|words| words.split(':').next());
        return Ok(Answer::Refused { status, words: words.map(str::to_owned) });
    }
    if reply.has("open") && !reply.all("open").any(|path| path == setup.vendor.control_device()) {
        return Ok(Answer::StartedUnseen);
    }
    reply.get("done")?;
    let capability = |gpu| major_minor(gpu).filter(|(major, _)| *major != 0);
    let architectures: Option<Vec<_>> = reply.all("gpu").map(capability).collect();
    Ok(Answer::Started { gpus: reply.all("gpu").count(), architectures: architectures.unwrap_or_default() })
}
