use crate::rules::Code::BrokenLink as CODE;
use crate::rules::common::package::testing::{audited, package};
use crate::rules::testing::{Answer, ERROR, answer};
use crate::snapshot::Snapshot;
use crate::snapshot::package::{BrokenLink, LinkFault};

fn dangling(path: &str, target: &str, depends: &[&str]) -> Snapshot {
    let mut packages = package(depends);
    packages.owners.insert(path.to_owned(), 0);
    let fault = LinkFault::Dangling { target: target.to_owned() };
    packages.broken_links.push(BrokenLink { path: path.to_owned(), fault });
    audited(packages)
}

#[test]
fn a_development_link_is_for_the_dependency_to_complete() {
    let with = |depends| answer(CODE, &dangling("/usr/lib/libfoo.so", "libfoo.so.1", depends));
    assert_eq!(with(&[]), ERROR);
    assert_eq!(with(&["libfoo1"]), Answer::Passed);
    assert_eq!(with(&["gpu-stack"]), Answer::NotChecked);
}

#[test]
fn the_last_link_of_a_chain_stays_with_its_file() {
    assert_eq!(answer(CODE, &dangling("/usr/lib/libfoo.so.1", "libfoo.so.1.5", &["libfoo1"])), ERROR);
}
