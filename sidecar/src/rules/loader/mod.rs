//! Rules about what a process asked for and what it got.

pub mod load_failed;
pub mod mixed_installs;
pub mod runtime_in_child;
pub mod runtime_loaded_twice;
pub mod runtime_name_mismatch;
pub mod runtime_reloaded;
pub mod stub_loaded;
pub mod unversioned_name;

use super::{Finding, Outcome};
use crate::snapshot::{Mapping, Process, Snapshot};
use crate::text::base_name;
use crate::vendors::nvidia;

pub fn each_program<O>(snapshot: &Snapshot, judge: impl Fn(&Process) -> O) -> Vec<Outcome>
where
    O: IntoIterator<Item = Outcome>,
{
    let programs = snapshot.processes.iter().enumerate().filter(|(_, process)| process.is_judged());
    let place = |index| move |outcome: Outcome| outcome.map(|finding| Finding { process: Some(index), ..finding });
    let hidden = snapshot.programs().filter_map(Process::why_hidden).map(Outcome::not_checked);
    programs.flat_map(|(index, process)| judge(process).into_iter().map(place(index))).chain(hidden).collect()
}

/// On WSL every `libcuda` is a small forwarder, so a stub or a second copy cannot be told from it.
fn unless_wsl(snapshot: &Snapshot, judge: impl FnOnce() -> Outcome) -> Outcome {
    match snapshot.host.as_ref().is_some_and(|host| host.wsl) {
        true => Outcome::not_checked("on WSL the CUDA driver's files are forwarders, which look like stubs and copies"),
        false => judge(),
    }
}

/// Whether cuda-gdb's back end mistakes this later mapping for the driver in use.
fn misleads_backend(later: &Mapping) -> bool {
    base_name(&later.found.file.real_path).starts_with(nvidia::DRIVER_FILE_NAME)
}

fn caller_name<'a>(mapping: &Mapping<'a>) -> &'a str {
    mapping.load.caller.as_deref().map_or("the program", base_name)
}

impl Finding {
    /// Shows the load that brought a file, and names the file.
    fn mapping(self, mapping: &Mapping, label: &'static str) -> Self {
        let vendor = mapping.found.file.family().map(|family| family.vendor());
        Self { vendor, ..self }.load(mapping.index, label).file(&mapping.found.file.real_path)
    }
}
