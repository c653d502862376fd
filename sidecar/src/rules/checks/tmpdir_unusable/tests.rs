use crate::rules::Code::TmpdirUnusable;
use crate::rules::testing::{Answer, ERROR, answer, healthy};
use crate::snapshot::{Fact, Folder};
use crate::vendors::Vendor;

#[test]
fn the_folder_has_to_hold_a_program_for_cuda_gdb_alone() {
    let with_noexec = |vendor, noexec| {
        let mut snapshot = healthy(vendor);
        snapshot.setups[0].temp_dir = Fact::Known(Folder { exists: true, noexec, ..Folder::default() });
        answer(TmpdirUnusable, &snapshot)
    };
    assert_eq!(with_noexec(Vendor::Nvidia, true), ERROR);
    assert_eq!(with_noexec(Vendor::Nvidia, false), Answer::Passed);
    assert_eq!(with_noexec(Vendor::Amd, true), Answer::Silent);
}
