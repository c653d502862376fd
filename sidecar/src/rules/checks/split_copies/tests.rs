use crate::rules::Code::SplitCopies;
use crate::rules::common::package::testing::{audited, package};
use crate::rules::testing::{Answer, ERROR, WARNING, answer, found, library};
use crate::snapshot::package::{Format, Split};

fn split(path: &str, format: Format) -> Answer {
    let mut packages = package(&[]);
    packages.packages[0].format = format;
    packages.owners.insert(path.to_owned(), 0);
    packages.splits.push(Split { unversioned: found(library(path)), versioned: found(library(&format!("{path}.1"))) });
    answer(SplitCopies, &audited(packages))
}

#[test]
fn two_copies_of_a_runtime_are_an_error_and_a_wheel_cannot_help_copying() {
    assert_eq!(split("/lib/libhsa-runtime64.so", Format::Deb), ERROR);
    assert_eq!(split("/lib/libhsa-runtime64.so", Format::Wheel), WARNING);
    assert_eq!(split("/lib/libfoo.so", Format::Wheel), Answer::Passed);
}
