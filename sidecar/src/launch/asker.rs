//! Runs the asker (`sidecar/asker`), a short-lived child that loads one vendor library and prints what it says.
//!
//! Loading a library runs its code, so this is where gpuwhy decides whether it may. The child has gpuwhy's user and
//! groups, and so it is started for a library only if
//!
//! - a process with those same rights has just loaded it, or
//! - root or this user owns the library and all that it needs, and nobody else can replace them.
//!
//! Root always needs the second: a process that has given up root can still write anything into its log.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::unistd::geteuid;

use super::confinement;
use super::supervised::{self, End, Interrupted, Next};
use crate::embedded;
use crate::fs::root::{Root, Trusted};
use crate::gather::Machine;
use crate::gather::system::setup::with_plain_program;
use crate::loader::{Files, PROGRAM, Request};
use crate::snapshot::{self, Env, Process};
use crate::text::{self, join};

/// Begins each line on which the child answers.
const ANSWER_MARK: &str = "gpuwhy answers: ";
const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_OUTPUT: usize = 1 << 20;
const STICKY: u32 = 0o1000;
const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

pub struct Question<'a> {
    /// `cuda`, `hsa`, `r_version` or `dbgapi`.
    pub topic: &'static str,
    pub library: &'a snapshot::File,
    /// The recorded variables that the child is to have, in place of gpuwhy's own.
    pub env: &'a Env,
    pub loaded_by: Option<&'a Process>,
}

/// What the child printed before it ended.
pub struct Reply {
    output: String,
    end: End,
}

impl Reply {
    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.output.lines().filter_map(move |line| {
            let fact = line.strip_prefix(ANSWER_MARK)?;
            let (name, value) = fact.split_once(' ').unwrap_or((fact, ""));
            (name == key).then_some(value)
        })
    }

    pub fn has(&self, key: &str) -> bool {
        self.all(key).next().is_some()
    }

    /// The error says why the child did not get so far.
    pub fn get<'a>(&'a self, key: &'a str) -> Result<&'a str> {
        if let Some(value) = self.all(key).next() {
            return Ok(value);
        }
        match self.end {
            End::Crashed(signal) => bail!("it died of signal {signal}"),
            End::TimedOut | End::Stuck => bail!("it hung"),
            End::Exited | End::Interrupted(_) => {
                let last_line = self.output.lines().rfind(|line| !line.is_empty() && !line.starts_with(ANSWER_MARK));
                bail!("{}", self.all("error").next().or(last_line).unwrap_or("it ended without a word"))
            }
        }
    }
}

/// Fails with [`Interrupted`], or with the reason why the library may not be loaded.
pub fn ask(machine: &Machine, question: &Question) -> Result<Reply> {
    let Question { topic, library, env, loaded_by } = *question;
    ensure!(is_here(machine, library), "it is not a file of this machine, and nothing under --root is run");
    ensure!(
        !loaded_by.is_some_and(|process| process.start_context.has_other_rights),
        "the program loaded it as another user or in a sandbox; run gpuwhy there too"
    );
    let mut env = env.clone();
    env.retain(|name, _| !brings_in_a_tool(name));
    if loaded_by.is_none() || geteuid().is_root() {
        keep_to_trusted_files(machine, &library.real_path, &mut env)?;
    }

    // A file in memory needs no directory that can hold programs.
    let mut program = File::from(memfd_create("gpuwhy-asker", MFdFlags::MFD_CLOEXEC)?);
    program.write_all(&embedded::with_loader(embedded::ASKER, &loader_for(machine, loaded_by))?)?;
    let mut command = Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()));
    command.arg(topic).arg(text::to_path(&library.real_path));
    for (name, _) in std::env::vars_os() {
        let name = text::from_os(name);
        if machine.env.contains_key(&name) || brings_in_a_tool(&name) {
            command.env_remove(text::to_path(&name));
        }
    }
    command.envs(env.iter().map(|(name, value)| (name, text::to_path(value))));
    confinement::apply_to(&mut command);

    let mut output = Vec::new();
    let mut keep = |bytes: &[u8]| {
        output.extend(bytes.iter().take(LONGEST_OUTPUT - output.len()));
        Next::Listen
    };
    match supervised::run(command, PATIENCE, &mut keep)? {
        End::Interrupted(signal) => Err(Interrupted(signal).into()),
        end => Ok(Reply { output: text::from_bytes(&output), end }),
    }
}

pub fn is_here(machine: &Machine, library: &snapshot::File) -> bool {
    machine.local.library(&library.real_path).is_ok_and(|local| local.file.is_same(library))
}

/// A tool in the child might write over the program's own trace or log, or wait for a debugger.
fn brings_in_a_tool(variable: &str) -> bool {
    const PREFIXES: [&str; 8] =
        ["LD_PRELOAD", "LD_AUDIT", "CUDBG_", "ROCP", "NVTX_", "NV_NSIGHT_", "NV_SANITIZER_", "NSYS_"];
    variable.contains("INJECTION")
        || (variable.starts_with("HSA_") && variable.ends_with("_LIB"))
        || variable == "CUDA_LOG_FILE"
        || PREFIXES.iter().any(|prefix| variable.starts_with(prefix))
}

/// The program's own loader, which on Nix or under musl is not the machine's usual one.
fn loader_for(machine: &Machine, loaded_by: Option<&Process>) -> String {
    let root = &machine.local;
    let of_program = loaded_by.and_then(|process| root.library(&process.exe).ok()?.linkage.interpreter.clone());
    of_program.filter(|loader| is_trusted(machine, loader)).unwrap_or_else(|| root.native_interpreter())
}

/// Fails unless the library and all that it needs are trusted. Directories that are not trusted then leave the search
/// path, since the library may open more than its headers say.
fn keep_to_trusted_files(machine: &Machine, library: &str, env: &mut Env) -> Result<()> {
    let mut paths = vec![library.to_owned()];
    with_plain_program(&machine.local, env, &machine.cwd, |linker| {
        // The asker's own needs are searched for first. The real loader reports whatever is missing.
        let names = ["libdl.so.2", "libpthread.so.0", "libc.so.6", library];
        linker.map_what_is_found(&names.map(|name| Request::dlopen(name, PROGRAM)), PROGRAM + 1);
        paths.extend(linker.objects.iter().skip(PROGRAM + 1).map(|object| object.hit.path.clone()));
    });
    if let Some(path) = paths.iter().find(|path| !is_trusted(machine, path)) {
        bail!("another user could have replaced {path}");
    }
    if let Some(directories) = env.get_mut(LIBRARY_PATH) {
        // In a sticky directory such as /tmp nobody can replace a file, but anybody can add one.
        let is_closed = |path: &str| machine.local.resolve(path).is_ok_and(|(_, node)| node.mode & STICKY == 0);
        let is_safe = |directory: &&str| is_trusted(machine, directory) && is_closed(&join(&machine.cwd, directory));
        let trusted = directories.split([':', ';']).filter(is_safe);
        *directories = trusted.collect::<Vec<_>>().join(":");
    }
    Ok(())
}

fn is_trusted(machine: &Machine, path: &str) -> bool {
    static TRUSTED: LazyLock<Trusted> = LazyLock::new(|| {
        let root = Root::this_machine();
        let user = geteuid().as_raw();
        // In a user namespace the system's files belong to an unmapped user, who owns `/` too.
        let system = std::fs::metadata("/").map_or(0, |root| root.uid());
        // Conda's files, and all that is made under Ubuntu's umask, may be written by the owner's own group.
        let (accounts, groups) = (root.text_or_empty("/etc/passwd"), root.text_or_empty("/etc/group"));
        let groups = [0, user].into_iter().filter_map(|user| private_group(&accounts, &groups, user)).collect();
        Trusted { users: vec![user, system], groups }
    });
    machine.local.is_controlled_by(&TRUSTED, &join(&machine.cwd, path))
}

/// The user's primary group, if it has the user's name and no other member. The texts are `/etc/passwd` and
/// `/etc/group`.
fn private_group(accounts: &str, groups: &str, user: u32) -> Option<u32> {
    let accounts: Vec<Vec<&str>> = accounts.lines().map(|line| line.split(':').collect()).collect();
    let uid = user.to_string();
    let own = accounts.iter().find(|fields| fields.get(2) == Some(&uid.as_str()))?;
    let (name, gid) = (own[0], *own.get(3)?);
    let is_shared = accounts.iter().any(|fields| fields[0] != name && fields.get(3) == Some(&gid));
    let group: Vec<_> = groups.lines().find(|line| line.split(':').nth(2) == Some(gid))?.split(':').collect();
    if is_shared || group[0] != name || !["", name].contains(group.get(3)?) {
        return None;
    }
    gid.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::private_group;

    #[test]
    fn a_group_is_private_only_with_no_other_member() {
        let ada = "ada:x:1000:1001::/home/ada:/bin/sh\n";
        assert_eq!(private_group(ada, "ada:x:1001:\n", 1000), Some(1001));
        assert_eq!(private_group(ada, "ada:x:1001:bob\n", 1000), None);
        assert_eq!(private_group(ada, "users:x:1001:\n", 1000), None);
        assert_eq!(private_group(ada, "", 1000), None);
        assert_eq!(private_group(&format!("{ada}bob:x:1002:1001::/:\n"), "ada:x:1001:\n", 1000), None);
    }
}
