//! The device code of the user's own programs, and where its sources are now.

use std::collections::BTreeSet;

use crate::formats::device_code::{self, Contents};
use crate::formats::elf::Elf;
use crate::fs::root::Root;
use crate::loader::Files;
use crate::snapshot::device_code::{Carrier, DeviceCode, SourceFile, Whereabouts};
use crate::snapshot::{Process, Snapshot};
use crate::text::{base_name, dir_name, join};
use crate::vendors::Vendor;

/// The report is due as soon as the program ends, and this much is expanded in a few hundredths of a second.
const BUDGET: u64 = 16 << 20;

/// Only programs are read. The libraries that they load are mostly the vendors', which nobody builds for debugging.
pub fn add(snapshot: &mut Snapshot, root: &Root) {
    let mut seen = BTreeSet::new();
    let programs = snapshot.programs().filter(|it| it.asks_for_gpu() && !it.files_unseen && seen.insert(&it.exe));
    let carriers = programs.filter_map(|process| of_program(root, process)).collect();
    let driver = snapshot.setups_of(Vendor::Nvidia).find_map(|setup| setup.runtime.as_ref()?.file.version());
    snapshot.device_code = Some(DeviceCode { carriers, cuda_driver: driver.map(str::to_owned) });
}

fn of_program(root: &Root, process: &Process) -> Option<Carrier> {
    let program = root.library(&process.exe).ok()?;
    let source = root.contents(&program)?;
    let elf = Elf::parse(&*source).ok()?;
    let contents = device_code::of_elf(&*source, &elf, &elf.sections()?, BUDGET)?;
    Some(carrier(&process.exe, &contents, &process.cwd, |path| root.exists(path)))
}

/// `cwd` is where the debugger is started.
pub fn carrier(path: &str, contents: &Contents, cwd: &str, exists: impl Fn(&str) -> bool) -> Carrier {
    let nearby = [cwd, dir_name(path), dir_name(dir_name(path))];
    let locate = |(source, never_on_disk): (&String, &bool)| {
        // gdb tries the recorded path, and then the bare name in its own folder.
        let is_present = exists(&join(cwd, source)) || exists(&join(cwd, base_name(source)));
        let lost = if *never_on_disk { Whereabouts::NeverOnDisk } else { Whereabouts::Missing };
        let whereabouts =
            if is_present { Whereabouts::Present } else { moved(source, &nearby, &exists).unwrap_or(lost) };
        SourceFile { path: source.clone(), whereabouts }
    };
    Carrier {
        path: path.to_owned(),
        is_packaged: false,
        images: contents.images.iter().cloned().collect(),
        sources: contents.sources.iter().map(locate).collect(),
        unread: contents.unread.map(|why| why.to_string()),
    }
}

/// Looks for the longest end of `source` below one of `dirs`.
fn moved(source: &str, dirs: &[&str], exists: impl Fn(&str) -> bool) -> Option<Whereabouts> {
    source.match_indices('/').filter(|(at, _)| *at > 0).find_map(|(at, _)| {
        let to = dirs.iter().find(|dir| exists(&join(dir, &source[at + 1..])))?;
        Some(Whereabouts::Moved { from: source[..at].to_owned(), to: (*to).to_owned() })
    })
}
