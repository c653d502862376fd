//! Runs a built case once, and collects all that it did.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::case::{Case, Folder};
use crate::events::Log;
use crate::mock_sidecar;
use crate::platform::Platform;

/// Only there to turn a deadlock into a failure.
const HANG_LIMIT: Duration = Duration::from_secs(120);
const SCRATCH_LABEL: &str = "$SCRATCH";

/// What the shim must not change.
#[derive(Debug, PartialEq)]
pub struct Behaviour {
    pub status: ExitStatus,
    pub output: Vec<String>,
    pub errors: String,
    pub mapped_files: BTreeSet<String>,
}

pub struct Run {
    pub behaviour: Behaviour,
    pub had_shim_mapped: bool,
    /// In the order in which they began.
    pub logs: Vec<Log>,
    scratch: TempDir,
}

impl Run {
    pub fn path_of(&self, mapped_file: &str) -> PathBuf {
        mapped_file.replace(SCRATCH_LABEL, &self.scratch.path().to_string_lossy()).into()
    }
}

pub fn run(case: &Case, platform: Platform, folder: &Path, shim: Option<&Path>) -> Result<Run> {
    let scratch = TempDir::new()?;
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let [logs, socket, stdout, stderr] = ["logs", "socket", "stdout", "stderr"].map(|name| scratch.path().join(name));
    fs::create_dir(&logs)?;

    let mut shims: Vec<_> = shim.map(text).into_iter().collect();
    if let Some(shim) = shim.filter(|_| case.has_second_shim) {
        shims.push(text(&scratch.path().join("second-shim.so")));
        fs::copy(shim, &shims[1])?;
    }
    let mut variables = case.variables.clone();
    variables.push(("SCRATCH".into(), text(scratch.path())));
    variables.push(("LD_PRELOAD".into(), [&shims[..], &case.preloads].concat().join(":")));
    let log_folder = match case.folder {
        Folder::Absolute => Some(text(&logs)),
        Folder::Relative => Some("../".repeat(folder.components().count() - 1) + &text(&logs)[1..]),
        Folder::Missing => Some(text(&logs.join("missing"))),
        Folder::Unset => None,
    };
    variables.extend(log_folder.map(|path| ("GPUWHY_DIR".into(), path)));
    variables.extend((!case.answers.is_empty()).then(|| ("GPUWHY_FIX".into(), text(&socket))));

    let mut command = platform.command(&folder.join("program"), &variables)?;
    command.current_dir(folder).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
    let status = mock_sidecar::serving(&socket, &logs, &case.answers, || finish(&mut command))??;

    let label = |text: &str| text.replace(&*scratch.path().to_string_lossy(), SCRATCH_LABEL);
    let read = |path| fs::read(path).map(|bytes| label(&String::from_utf8_lossy(&bytes)));
    let mut behaviour = Behaviour { status, output: Vec::new(), errors: read(&stderr)?, mapped_files: BTreeSet::new() };
    let mut had_shim_mapped = false;
    for line in read(&stdout)?.lines() {
        match line.strip_prefix("mapped ") {
            Some(path) if shims.iter().any(|shim| label(shim) == path) => had_shim_mapped = true,
            Some(path) => _ = behaviour.mapped_files.insert(path.into()),
            None => behaviour.output.push(line.into()),
        }
    }
    Ok(Run { behaviour, had_shim_mapped, logs: read_logs(&logs)?, scratch })
}

pub fn read_logs(folder: &Path) -> Result<Vec<Log>> {
    let mut logs = fs::read_dir(folder)?.map(|entry| Log::read(&entry?.path())).collect::<Result<Vec<_>>>()?;
    logs.sort_by_cached_key(|log| log.events[0]["time"].clone());
    Ok(logs)
}

pub fn finish(command: &mut Command) -> Result<ExitStatus> {
    let spawned = command.stdin(Stdio::null()).process_group(0).spawn();
    let mut child = spawned.with_context(|| format!("cannot run {command:?}"))?;
    let group = Pid::from_raw(child.id().try_into()?);
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(child.wait()));
    let Ok(status) = receiver.recv_timeout(HANG_LIMIT) else {
        killpg(group, Signal::SIGKILL)?;
        bail!("the program hangs");
    };
    Ok(status?)
}
