//! Which profilers a run had, and which of its processes are theirs.

use std::collections::HashSet;

use crate::formats::elf::Elf;
use crate::fs::root::Root;
use crate::loader::Files;
use crate::snapshot::profiler::{KernelFilter, Profiling};
use crate::snapshot::{Basis, Process, Role, Snapshot, Via};
use crate::text::base_name;
use crate::vendors::families::stem;
use crate::vendors::profilers::{self, Row, TABLE};
use crate::vendors::{Family, libraries, major_minor};

/// A tool is known by its library in a program, or by its own program.
pub fn recognise(snapshot: &mut Snapshot, root: &Root) {
    for row in &TABLE {
        let library = snapshot.processes.iter().find_map(|process| process.profiled_by(row.profiler));
        let library = library.map(|mapping| mapping.found.file.real_path.clone());
        let is_launcher = |process: &&Process| is_launcher(root, row, process, library.is_some());
        let launcher = snapshot.processes.iter().find(is_launcher).cloned();
        let Some(path) = launcher.as_ref().map(|process| process.exe.clone()).or(library) else { continue };
        set_its_processes_aside(snapshot, row, &path);
        snapshot.profilers.push(profiling(row, path, launcher));
    }
    let Snapshot { processes, setups, .. } = snapshot;
    setups.retain(|setup| setup.process.is_none_or(|id| processes[id].role != Role::Profiler));
}

/// The name spares reading every program. Then the contents decide, unless the tool's library has turned up.
fn is_launcher(root: &Root, row: &Row, process: &Process, has_library: bool) -> bool {
    let Some((name, mark)) = row.launcher else { return false };
    let is_named_so = base_name(&process.exe).starts_with(name) && process.profiled_by(row.profiler).is_none();
    let is_plainly_it = has_library && base_name(&process.exe) == name;
    is_named_so && (is_plainly_it || with_elf(root, &process.exe, |elf| elf.holds(mark)) == Some(true))
}

/// One that died in the loader is still judged, since that is why the tool failed.
fn set_its_processes_aside(snapshot: &mut Snapshot, row: &Row, launcher: &str) {
    let mut own_pids = HashSet::new();
    for process in snapshot.processes.iter_mut().filter(|process| process.basis != Basis::Predicted) {
        if process.exe == launcher || row.helpers.contains(&base_name(&process.exe)) {
            process.role = Role::Profiler;
            own_pids.insert(process.pid);
        } else if process.role == Role::Child && own_pids.contains(&process.ppid) && process.asks_for_gpu() {
            process.role = Role::Program;
        }
    }
}

fn profiling(row: &Row, path: String, launcher: Option<Process>) -> Profiling {
    let options = launcher.as_ref().and_then(|process| process.argv.get(1..)).unwrap_or_default();
    let has_option = |start: &&str| start.is_empty() || options.iter().any(|word| word.starts_with(start));
    let follows_forks = |option: &str| options.join("=").contains(option);
    let release = path.split('/').filter_map(|folder| major_minor(folder.rsplit('-').next()?)).find(|it| it.0 >= 2018);
    Profiling {
        profiler: row.profiler,
        release: release.map(|(year, number)| format!("{year}.{number}")),
        path,
        reads_counters: row.counter_options.iter().any(has_option),
        follows_forks: launcher.as_ref().map(|_| row.fork_option.is_none_or(follows_forks)),
        filter: row.filter_options.iter().find_map(|option| filter(options, option)),
        env: launcher.map(|process| process.env),
    }
}

fn filter(words: &[String], option: &str) -> Option<KernelFilter> {
    let joined = words.iter().find_map(|word| word.strip_prefix(option)?.strip_prefix('='));
    let apart = || words.windows(2).find(|pair| pair[0] == option).map(|pair| pair[1].as_str());
    Some(KernelFilter { option: option.to_owned(), name: joined.or_else(apart)?.to_owned(), is_in_files: None })
}

/// Reads what the rules about these tools need from the program's files.
pub fn examine(snapshot: &mut Snapshot, root: &Root) {
    let Snapshot { processes, profilers, .. } = snapshot;
    for tool in profilers {
        let Some(filter) = &mut tool.filter else { continue };
        // The words after the program's name are its own, and may hold a `-k` too.
        let profiled: Vec<_> = processes.iter().filter(|it| it.profiled_by(tool.profiler).is_some()).collect();
        let is_programs = |word: &String| word.split('=').next() == Some(&filter.option);
        if profiled.iter().any(|process| process.argv.iter().any(is_programs)) {
            tool.filter = None;
        } else {
            filter.is_in_files = is_kernel_in_files(root, &profiled, &filter.name);
        }
    }
    for process in processes.iter_mut().filter(|process| process.active_sdk().is_some()) {
        let runtime = process.copy_in_use(Family::Hsa).and_then(|copy| root.library(&copy.found.file.real_path).ok());
        let is_register = |name: &String| stem(name) == profilers::REGISTER;
        process.runtime_registers = runtime.map(|runtime| runtime.linkage.needed.iter().any(is_register));
    }
}

/// The host code that registers a kernel holds its name as text, plain or mangled, even where the cubin is compressed.
fn is_kernel_in_files(root: &Root, processes: &[&Process], filter: &str) -> Option<bool> {
    let part = filter.strip_prefix("regex:");
    let name = part.unwrap_or(filter);
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return None;
    }
    let forms = if part.is_some() {
        vec![name.to_owned()]
    } else {
        vec![format!("{}{name}", name.len()), format!("\0{name}\0")]
    };
    let mut paths = HashSet::new();
    for process in processes {
        paths.insert(&process.exe);
        let is_systems = |via: &Via| matches!(via, Via::Cache { .. } | Via::DefaultDir { .. } | Via::Interpreter);
        for mapping in process.mappings().filter(|mapping| !process.is_a_tools(mapping)) {
            let file = &mapping.found.file;
            if !is_systems(&mapping.found.via) || libraries::named(&file.real_path).is_some() {
                paths.insert(&file.real_path);
            }
        }
    }
    let holds_it = |elf: &Elf| forms.iter().any(|form| elf.holds(form));
    Some(paths.iter().any(|path| with_elf(root, path, holds_it) != Some(false)))
}

fn with_elf<T>(root: &Root, path: &str, read: impl FnOnce(&Elf) -> T) -> Option<T> {
    let contents = root.contents(&*root.library(path).ok()?)?;
    Some(read(&Elf::parse(&*contents).ok()?))
}
