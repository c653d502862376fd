mod log;

use crate::rules::Code;
use crate::rules::common::host::each_setup;
use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::NOT_RECORDED;
use crate::snapshot::{Fact, Folder, Snapshot};
use crate::vendors::Vendor;

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[Code::DebuggerBackendMissing],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &[Vendor::Nvidia], |_, setup| {
        let folder = match &setup.temp_dir {
            Fact::Known(folder) => folder,
            Fact::Absent => return Outcome::not_checked("the program's files cannot be read from here"),
            Fact::Unreadable(why) => return Outcome::not_checked(why),
            Fact::NotRecorded => return Outcome::not_checked(NOT_RECORDED),
        };
        let fault = match folder {
            Folder { exists: false, .. } => "does not exist".to_owned(),
            Folder { unwritable: Some(why), .. } => format!("cannot be written ({why})"),
            Folder { noexec: true, .. } => {
                "is mounted noexec, and the back end runs a helper program from it".to_owned()
            }
            _ => return Outcome::Pass,
        };
        Finding::error(format!("cuda-gdb keeps its session in TMPDIR, and {} {fault}", folder.path))
            .fix("point TMPDIR at a folder that exists, can be written and is not mounted noexec")
            .file(&folder.path)
            .into()
    })
}
