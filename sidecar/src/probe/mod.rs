//! Runs the real debugger on a program, with the shim in the program only.

pub mod ask;
pub mod gather;
mod kernels;

use std::io::Write;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use self::kernels::KernelWatch;
use crate::catalogue::messages::{PROBE_DONE, PROGRAM_ENDED};
use crate::catalogue::stages;
use crate::formats::debugger_log::Scanner;
use crate::formats::shim_log::Exec;
use crate::gather::Machine;
use crate::gather::system::start_up;
use crate::gather::trace::Launch;
use crate::launch::shim_file;
pub use crate::launch::supervised::Interrupted;
use crate::launch::supervised::{self, End, Next};
use crate::loader::Files;
use crate::rules::symptom::PATTERNS;
use crate::run::capture::RuntimeLogs;
use crate::run::logs::Logs;
use crate::run::{gathered, now, preload_list};
use crate::snapshot::{self, Ending, Probe, Snapshot, Transcript};
use crate::text::{self, shell_word};

pub struct Request<'a> {
    pub command: &'a [String],
    /// What `--kernel` names.
    pub kernel: Option<&'a str>,
    pub timeout: Duration,
    /// Gets all that the debugger and the program print.
    pub log: &'a mut dyn Write,
    pub log_name: &'a str,
}

pub fn run(machine: &Machine, mut request: Request) -> Result<Snapshot> {
    let exec = locate(machine, request.command)?;
    let program = start_up::program_of(&machine.local, &exec);
    let (vendor, debugger) = gather::choose(machine, program.as_deref());
    // A bare dbgapi cannot be run. A broken debugger is, for what it then says.
    let runnable = debugger.as_ref().filter(|it| it.program.is_some() || it.fault.is_some()).map(|it| it.path.clone());

    let shim = shim_file::for_one_run()?;
    let logs = Logs::new()?;
    let mut variables = vec![("LD_PRELOAD", preload_list(machine, [shim.path.as_str()]))];
    variables.extend(logs.variables());
    let command = match &runnable {
        Some(path) => {
            let script = text::join(&logs.dir(), "probe.gdb");
            std::fs::write(text::to_path(&script), stages::loop_script(vendor))
                .with_context(|| format!("cannot write {script}"))?;
            under_debugger(machine, path, stages::commands(vendor, request.kernel, &script), &exec, &variables)
        }
        None => alone(&exec, &variables),
    };
    let mut watch = KernelWatch::new(vendor, request.kernel);
    let Session { transcript, end, not_started } = listen_to(command, &mut request, &mut watch)?;

    let ended_alone = transcript.has(PROGRAM_ENDED) || (runnable.is_none() && end != End::TimedOut);
    let mut snapshot = traced(machine, &logs, exec, ended_alone);
    snapshot.gaps.extend(not_started);
    snapshot.debuggers.retain(|other| other.vendor != vendor);
    snapshot.debuggers.extend(debugger);
    let machine_has_driver = gather::add_machine(machine, vendor, &mut snapshot);
    ask::everything(machine, &mut snapshot)?;
    let crashed = match end {
        End::Crashed(signal) if runnable.is_some() => Some(signal),
        _ => None,
    };
    let timed_out_after = (end == End::TimedOut).then_some(request.timeout.as_secs_f64());
    snapshot.command = snapshot::Command::Probe;
    snapshot.probe = Some(Probe {
        vendor,
        debugger: runnable,
        machine_has_driver,
        timed_out_after,
        crashed,
        kernel: watch.search(),
        has_seen_code: watch.has_seen_code,
        program_failure: watch.program_failure,
    });
    snapshot.transcripts.push(transcript);
    RuntimeLogs::read_once(&logs).add_to(&mut snapshot);
    Ok(snapshot)
}

/// What the debugger said, and how it ended.
struct Session {
    transcript: Transcript,
    end: End,
    /// A sentence, if it could not be run at all.
    not_started: Option<String>,
}

fn listen_to(command: Command, request: &mut Request, watch: &mut KernelWatch) -> Result<Session> {
    let program = text::from_os(command.get_program());
    let mut scanner = Scanner::new(&PATTERNS, crate::snapshot::Source::Log);
    let mut logged = Ok(());
    let mut listener = |bytes: &[u8]| {
        if logged.is_ok() {
            logged = request.log.write_all(bytes);
        }
        scanner.feed(watch.feed(bytes));
        if watch.is_answered {
            Next::EndNow
        } else if has_no_more_to_say(scanner.so_far()) {
            Next::EndSoon
        } else {
            Next::Listen
        }
    };
    let (end, not_started) = match supervised::run(command, request.timeout, &mut listener) {
        Ok(End::Interrupted(signal)) => return Err(Interrupted(signal).into()),
        Ok(end) => (end, None),
        Err(error) => (End::Exited, Some(format!("{program} could not be run: {error}"))),
    };
    logged.with_context(|| format!("cannot write {}", request.log_name))?;
    Ok(Session { transcript: scanner.finish(request.log_name), end, not_started })
}

/// cuda-gdb often hangs once its back end has failed, and any debugger may on its way out.
fn has_no_more_to_say(transcript: &Transcript) -> bool {
    let mut said = transcript.messages().map(|(message, _)| message);
    said.any(|message| message.id == PROBE_DONE || (message.is_fatal() && message.proves.is_some()))
}

fn locate(machine: &Machine, command: &[String]) -> Result<Exec> {
    let name = command.first().map_or("", String::as_str);
    let Some(path) = start_up::which(&machine.local, name, &machine.env, &machine.cwd) else {
        let exists = name.contains('/') && machine.local.exists(&text::join(&machine.cwd, name));
        bail!("cannot run {name}: {}", if exists { "it is not an executable file" } else { "it was not found" });
    };
    let cwd = machine.cwd.clone();
    let env = machine.env.clone();
    Ok(Exec { time: now(), path, argv: command.to_vec(), cwd, env, traced: true, ..Exec::default() })
}

fn under_debugger(
    machine: &Machine,
    path: &str,
    commands: Vec<String>,
    exec: &Exec,
    variables: &[(&str, String)],
) -> Command {
    // gdb starts the wrapper through $SHELL, and the words are quoted for a POSIX one.
    let own_shell = std::env::var_os("SHELL").map(|shell| ("SHELL", text::from_os(shell)));
    let settings = variables.iter().chain(&own_shell).map(|(name, value)| shell_word(&format!("{name}={value}")));
    let wrapper = format!("set exec-wrapper env {}", settings.collect::<Vec<_>>().join(" "));
    let mut command = Command::new(text::to_path(path));
    // Fetching debug info over the network could use up all the time.
    command.env("SHELL", "/bin/sh").args(["-nx", "-batch", "-iex", "set debuginfod enabled off"]);
    for line in [wrapper].into_iter().chain(commands) {
        command.arg("-ex").arg(text::to_path(&line));
    }
    // gdb cannot start a script, but follows an `exec` of one.
    let is_script = machine.local.library(&exec.path).is_ok_and(|file| file.defect.is_some());
    command.arg("--args").args(is_script.then_some("env")).args(words(exec));
    command
}

fn alone(exec: &Exec, variables: &[(&str, String)]) -> Command {
    let mut command = Command::new(text::to_path(&exec.path));
    command.args(words(exec).skip(1)).envs(variables.iter().map(|(name, value)| (name, text::to_path(value))));
    command
}

fn words(exec: &Exec) -> impl Iterator<Item = std::path::PathBuf> {
    [&exec.path].into_iter().chain(exec.argv.iter().skip(1)).map(|word| text::to_path(word))
}

fn traced(machine: &Machine, logs: &Logs, exec: Exec, ended_alone: bool) -> Snapshot {
    let (logs, lost) = logs.read_all();
    // With no log, the loader's model says why the shim did not start.
    let launch = (ended_alone && logs.is_empty()).then_some(Launch { exec, ending: Ending::Unknown });
    let mut snapshot = gathered(machine, (logs, lost), launch.as_ref());
    // A process that the probe killed did not die of a load.
    for process in snapshot.processes.iter_mut().filter(|process| process.ending == Ending::Abrupt && !ended_alone) {
        process.ending = Ending::Unknown;
        process.unbound = None;
    }
    snapshot
}
