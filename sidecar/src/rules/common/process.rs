//! Rules about what a process asked for and what it got.

use crate::rules::{Finding, Outcome};
use crate::snapshot::{Mapping, Process, Snapshot};
use crate::text::base_name;
use crate::vendors::nvidia;

pub fn each_program<O>(snapshot: &Snapshot, judge: impl Fn(&Process) -> O) -> Vec<Outcome>
where
    O: IntoIterator<Item = Outcome>,
{
    let programs = snapshot.numbered_programs();
    let place = |index| move |outcome: Outcome| outcome.map(|finding| Finding { process: Some(index), ..finding });
    let hidden = snapshot.programs().filter_map(Process::why_hidden).map(Outcome::not_checked);
    programs.flat_map(|(index, process)| judge(process).into_iter().map(place(index))).chain(hidden).collect()
}

/// On WSL every `libcuda` is a small forwarder, so a stub or a second copy cannot be told from it.
pub fn unless_wsl(snapshot: &Snapshot, judge: impl FnOnce() -> Outcome) -> Outcome {
    match snapshot.host.as_ref().is_some_and(|host| host.wsl) {
        true => Outcome::not_checked("on WSL the CUDA driver's files are forwarders, which look like stubs and copies"),
        false => judge(),
    }
}

/// Whether cuda-gdb's back end mistakes this later mapping for the driver in use.
pub fn misleads_backend(later: &Mapping) -> bool {
    base_name(&later.found.file.real_path).starts_with(nvidia::DRIVER_FILE_NAME)
}

pub fn caller_name<'a>(mapping: &Mapping<'a>) -> &'a str {
    mapping.load.caller.as_deref().map_or("the program", base_name)
}

impl Finding {
    /// Shows the load that brought a file, and names the file.
    pub fn mapping(self, mapping: &Mapping, label: &'static str) -> Self {
        let vendor = mapping.found.file.family().map(|family| family.vendor());
        Self { vendor, ..self }.load(mapping.id, label).file(&mapping.found.file.real_path)
    }
}
