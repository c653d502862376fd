use crate::catalogue::Vendor;
use crate::rules::common::host::each_setup;
use crate::rules::{Change, Finding, Layer, Outcome, Rule};
use crate::snapshot::{Directory, Fact, Snapshot};

pub const RULE: Rule =
    Rule { layer: Layer::Host, page: include_str!("tmpdir_unusable.md"), checks: &[check], causes: &[] };

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &[Vendor::Nvidia], |_, setup| match &setup.temp_dir {
        Fact::Known(directory) => unusable(directory, setup.better_temp_dir.as_deref()).into(),
        other => Outcome::not_checked(other.why_unknown().unwrap_or("the program's files cannot be read from here")),
    })
}

fn unusable(directory: &Directory, better: Option<&str>) -> Option<Finding> {
    let fault = match directory {
        Directory { exists: false, .. } => "does not exist".to_owned(),
        Directory { unwritable: Some(why), .. } => format!("cannot be written ({why})"),
        Directory { noexec: true, .. } => "is mounted noexec, so its helper program cannot run".to_owned(),
        _ => return None,
    };
    let finding = Finding::error(format!("cuda-gdb keeps its session in TMPDIR, and {} {fault}", directory.path));
    let fix = match better {
        Some(path) => Change::set("TMPDIR", path),
        None => "point TMPDIR at a directory that exists, can be written and is not mounted noexec".into(),
    };
    Some(finding.fix(fix).file(&directory.path))
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::TmpdirUnusable;
    use crate::rules::testing::{Answer, ERROR, answer, healthy};
    use crate::snapshot::{Directory, Fact};

    #[test]
    fn the_directory_has_to_hold_a_program_for_cuda_gdb_alone() {
        let with_noexec = |vendor, noexec| {
            let mut snapshot = healthy(vendor);
            snapshot.setups[0].temp_dir = Fact::Known(Directory { exists: true, noexec, ..Directory::default() });
            answer(TmpdirUnusable, &snapshot)
        };
        assert_eq!(with_noexec(Vendor::Nvidia, true), ERROR);
        assert_eq!(with_noexec(Vendor::Nvidia, false), Answer::Passed);
        assert_eq!(with_noexec(Vendor::Amd, true), Answer::Silent);
    }
}
