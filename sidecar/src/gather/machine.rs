//! The machine as the user named it, and what each command gathers from it.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;

use anyhow::{Result, bail, ensure};

use super::failures;
use super::system::debugger::Finder;
use super::system::description;
use super::system::software;
use super::system::start_up;
use super::system::{device_code, host, kernel_log, own_process, owners, profilers};
use super::trace::{self, Launch};
use crate::catalogue::{Family, Vendor};
use crate::fix;
use crate::formats::shim_log::{self, Event, Log};
use crate::fs::memo::Memo;
use crate::fs::root::Root;
use crate::loader::Files;
use crate::snapshot::{Debugger, Env, Fact, Snapshot};
use crate::text::{dir_name, join};

pub struct Machine {
    pub local: Root,
    /// What `--root` names.
    pub other: Option<Root>,
    pub env: Env,
    pub cwd: String,
    /// What `--debugger` names.
    debugger: Option<String>,
    /// That debugger, by its likely vendor. `report` asks once for each recording.
    examined: Memo<Option<Vendor>, Option<Debugger>>,
    found: Memo<Vendor, Option<Debugger>>,
}

impl Machine {
    pub fn new(root: Option<&str>, debugger: Option<&str>) -> Result<Self> {
        let (local, env, cwd) = (Root::this_machine(), own_process::env(), own_process::cwd());
        let root = root.map(|dir| (dir, join(&cwd, dir)));
        if let Some((dir, path)) = &root {
            ensure!(local.is_dir(path), "--root {dir} is not a directory");
        }
        let other = root
            .and_then(|(_, path)| local.resolve(&path).ok())
            .filter(|(dir, _)| dir != "/")
            .map(|(dir, _)| Root::at(&dir));
        let mut machine =
            Self { local, other, env, cwd, debugger: None, examined: Memo::default(), found: Memo::default() };
        machine.debugger = debugger.map(|name| machine.locate_debugger(name)).transpose()?;
        Ok(machine)
    }

    /// The same machine with nothing remembered, to see what a program has changed.
    pub fn afresh(&self) -> Self {
        let (local, other) = (self.local.afresh(), self.other.as_ref().map(Root::afresh));
        Self {
            local,
            other,
            env: self.env.clone(),
            cwd: self.cwd.clone(),
            debugger: self.debugger.clone(),
            examined: Memo::default(),
            found: Memo::default(),
        }
    }

    /// The machine as a process with a file system of its own sees it.
    pub fn within(&self, root: Root) -> Self {
        Self { local: root, ..self.afresh() }
    }

    /// Where the kernel's facts and the installs are read.
    pub fn root(&self) -> &Root {
        self.other.as_ref().unwrap_or(&self.local)
    }

    /// The file systems that a program here may have seen, the likeliest first.
    pub fn roots(&self) -> Vec<&Root> {
        [&self.local].into_iter().chain(&self.other).collect()
    }

    /// The processes of some shim logs, their debuggers and, if they ran here, the machine.
    pub fn traced(&self, logs: &[Log], launch: Option<&Launch>) -> Snapshot {
        let is_this_host = logs.iter().all(|log| log.start.host == own_process::host_name());
        let shares_files = launch.is_some() || logs.is_empty() || logs.iter().any(|log| self.has_loader_of(log));
        let ran_here = self.other.is_some() || (is_this_host && shares_files);
        self.traced_on(ran_here.then_some(self), logs, launch)
    }

    /// `its_machine` is the machine as the processes saw it, where that is known. The debuggers are this machine's.
    pub fn traced_on(&self, its_machine: Option<&Self>, logs: &[Log], launch: Option<&Launch>) -> Snapshot {
        let view = its_machine.unwrap_or(self);
        let mut snapshot = Snapshot { origin: own_process::origin(), ..Snapshot::default() };
        trace::add_processes(&mut snapshot, logs, launch, &view.roots());
        super::rights::mark(&mut snapshot.processes, logs);
        profilers::recognise(&mut snapshot, &view.local);
        let execs = logs.iter().flat_map(|log| &log.events).filter_map(|event| match event {
            Event::Exec(exec) => Some(exec),
            _ => None,
        });
        snapshot.static_programs =
            failures::static_programs(&view.local, launch.map(|launch| &launch.exec).into_iter().chain(execs));
        self.add_debuggers(&mut snapshot, its_machine.is_some());
        if its_machine.is_some() {
            view.add_host(&mut snapshot);
            kernel_log::add_crash_sites(&mut snapshot.processes, &self.local);
        } else {
            // What this machine lacks is not held against a program that ran elsewhere.
            for setup in &mut snapshot.setups {
                setup.temp_dir = Fact::Absent;
                setup.output_dirs.clear();
            }
        }
        fix::mark(view, logs, &mut snapshot);
        snapshot
    }

    /// Containers of one pod share a host name, and often an image, but not the device that the image is mounted as.
    fn has_loader_of(&self, log: &Log) -> bool {
        for event in &log.events {
            if let Event::Object(loader) = event
                && loader.role == Some(shim_log::Role::Loader)
                && let Some(path) = self.local.on_this_machine(&join(&log.start.cwd, &loader.path))
                && let Ok(metadata) = path.metadata()
                && (metadata.dev(), metadata.ino()) == (loader.dev, loader.ino)
            {
                return true;
            }
        }
        false
    }

    /// Adds the kernel, the devices and the device code, if a process uses a GPU.
    pub fn add_host(&self, snapshot: &mut Snapshot) {
        add_links(snapshot, &self.local);
        failures::explain(snapshot, &self.local);
        snapshot.software = software::in_use(&self.local, snapshot);
        // A framework's CPU build asks for no GPU, and is judged against the machine's all the same.
        let has_framework = !snapshot.software.frameworks.is_empty();
        let of_process = || Some(&snapshot.programs().find(|process| has_framework || process.asks_for_gpu())?.env);
        let env = snapshot.setups.first().map(|setup| &setup.env).or_else(of_process);
        snapshot.host = env.map(|env| host::read(self.root(), env));
        // MPI and the like load every vendor's runtime to see what is there. One with no GPU is of no concern.
        let has_gpu = |vendor| snapshot.host.as_ref().is_some_and(|host| host.has_hardware(vendor));
        let working: Vec<_> =
            snapshot.setups.iter().map(|setup| setup.vendor).filter(|vendor| has_gpu(*vendor)).collect();
        if !working.is_empty() {
            snapshot.setups.retain(|setup| working.contains(&setup.vendor));
            snapshot.debuggers.retain(|debugger| working.contains(&debugger.vendor));
        }
        host::platform::mark_linux_builds(snapshot, &self.local);
        trace::unmeasured::mark(snapshot, self.other.is_some());
        device_code::add(snapshot, &self.local);
        profilers::examine(snapshot, &self.local);
    }

    /// Adds what is worth reading only for the files in findings.
    pub fn attribute(&self, snapshot: &mut Snapshot, files: &[String], callers: &[String]) {
        let root = if snapshot.processes.is_empty() { self.root() } else { &self.local };
        snapshot.owners.extend(owners::find(root, &[files, callers].concat()));
        snapshot.rust_callers.extend(callers.iter().filter(|path| owners::is_rust(root, path)).cloned());
    }

    /// Adds what a bug report should say of the machine. The packages take a while to find.
    pub fn describe(&self, snapshot: &mut Snapshot) {
        snapshot.description = Some(description::read(self.root(), &self.local, snapshot));
    }

    /// The debugger that `--debugger` names. `likely` is its vendor if its files do not say.
    pub fn named_debugger(&self, likely: Option<Vendor>) -> Option<Debugger> {
        let path = self.debugger.as_ref()?;
        self.examined.get(&likely, || self.finder(self.root_holding(path)?).examine(path, likely.or(Some(Vendor::Amd))))
    }

    /// Under `--root`, that root's own comes first, and then one that the user's variables lead to.
    pub fn find_debugger(&self, vendor: Vendor) -> Option<Debugger> {
        self.found.get(&vendor, || self.finder(self.root()).find(vendor).or_else(|| self.debugger_outside_root(vendor)))
    }

    pub fn debugger_outside_root(&self, vendor: Vendor) -> Option<Debugger> {
        self.other.as_ref()?;
        self.finder(&self.local).find_by_variables(vendor)
    }

    /// The program of a command, and each of its words as a path: a script is only an argument.
    pub fn files_named_by(&self, command: &[String]) -> Vec<String> {
        let mut paths = Vec::new();
        for word in command.iter().filter(|word| *word != "-") {
            paths.push(word.clone());
            paths.extend(word.split_once('=').map(|(_, value)| value.to_owned()));
            paths.extend(start_up::which(&self.local, word, &self.env, &self.cwd));
        }
        paths
    }

    pub fn finder<'a>(&'a self, root: &'a Root) -> Finder<'a> {
        Finder { root, env: &self.env, cwd: &self.cwd }
    }

    fn root_holding(&self, path: &str) -> Option<&Root> {
        self.other.iter().chain([&self.local]).find(|root| root.exists(path) || root.link_target(path).is_some())
    }

    fn locate_debugger(&self, name: &str) -> Result<String> {
        let on_path = if name.contains('/') { None } else { start_up::which(self.root(), name, &self.env, &self.cwd) };
        let path = on_path.unwrap_or_else(|| join(&self.cwd, name.strip_prefix("./").unwrap_or(name)));
        let Some(root) = self.root_holding(&path) else { bail!("--debugger {name} does not exist") };
        ensure!(
            !root.is_dir(&path),
            "--debugger {name} is a directory; name rocgdb, cuda-gdb or a librocm-dbgapi file"
        );
        let is_other_library =
            root.library(&path).is_ok_and(|it| it.file.soname.is_some() && it.file.family() != Some(Family::Dbgapi));
        ensure!(!is_other_library, "--debugger {name} is a library, and not librocm-dbgapi");
        Ok(path)
    }
}

fn add_links(snapshot: &mut Snapshot, root: &Root) {
    let mut known = HashMap::new();
    for process in snapshot.processes.iter_mut().filter(|process| !process.files_unseen) {
        for load in &mut process.loads {
            let Some(found) = load.found.as_ref().filter(|found| found.file.gpu.is_some()) else { continue };
            let ends = (join(&process.cwd, &found.path), found.file.real_path.clone());
            load.links.clone_from(known.entry(ends).or_insert_with_key(|(path, file)| links_between(root, path, file)));
        }
    }
}

/// Empty unless `path` still leads to that file, and so has no loop in it.
fn links_between(root: &Root, path: &str, real_path: &str) -> Vec<String> {
    let mut links = Vec::new();
    if root.resolve(path).is_ok_and(|(now, _)| now == real_path) {
        let mut path = path.to_owned();
        while let Some(target) = root.link_target(&path) {
            path = join(dir_name(&path), &target);
            links.push(target);
        }
    }
    links
}
