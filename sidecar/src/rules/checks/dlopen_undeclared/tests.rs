use crate::rules::Code::DlopenUndeclared;
use crate::rules::common::package::testing::{audited, opening, package};
use crate::rules::testing::{Answer, WARNING, answer, finding};
use crate::snapshot::package::{Format, Package, Packages, Standing};

fn fix(packages: Packages) -> String {
    finding(DlopenUndeclared, &audited(packages)).unwrap().fix
}

fn listed(name: &str) -> Package {
    Package { name: name.to_owned(), format: Format::Deb, standing: Standing::Listed, ..Package::default() }
}

#[test]
fn an_opened_library_has_to_be_a_dependency_unless_the_driver_brings_it() {
    let with = |name, depends| {
        answer(DlopenUndeclared, &audited(Packages { requests: opening(&[name]).requests, ..package(depends) }))
    };
    assert_eq!(with("libamdhip64.so.%d", &["zlib1g"]), WARNING);
    assert_eq!(with("libamdhip64.so.%d", &["libamdhip64-5"]), Answer::Passed);
    assert_eq!(with("libcuda.so.1", &[]), Answer::Passed);
}

#[test]
fn a_line_to_paste_names_a_package_that_exists_or_none() {
    assert!(fix(opening(&["librocm_smi64.so.5", "librocm_smi64.so.1.0"])).ends_with("Depends: librocm-smi64-1"));
    for name in ["libamdhip64.so.4", "libamdhip64.so", "libamdhip64.so.%d"] {
        assert!(fix(opening(&[name])).ends_with("apt-file search libamdhip64.so"));
    }
    let mut with_index = opening(&["libamdhip64.so"]);
    with_index.packages.extend(["libamdhip64-9", "libamdhip64-10", "libamdhip64-dev"].map(listed));
    assert!(fix(with_index).ends_with("Depends: libamdhip64-10"));
}

#[test]
fn what_a_dependency_only_suggests_is_not_installed() {
    let through = |optional: &[&str]| {
        let mut packages = Packages { requests: opening(&["libamdhip64.so.5"]).requests, ..package(&["tools"]) };
        let optional = optional.iter().map(|name| (*name).to_owned()).collect();
        packages.packages.push(Package {
            depends: Some(vec!["libamdhip64-5".to_owned()]),
            optional,
            ..listed("tools")
        });
        answer(DlopenUndeclared, &audited(packages))
    };
    assert_eq!(through(&["libamdhip64-5"]), WARNING);
    assert_eq!(through(&[]), Answer::Passed);
}
