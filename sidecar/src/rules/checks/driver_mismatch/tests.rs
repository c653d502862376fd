use crate::rules::Code::DriverMismatch;
use crate::rules::testing::{Answer, ERROR, WARNING, answer, healthy};
use crate::snapshot::start::{RuntimeStart, StartResult};
use crate::snapshot::{Container, Env, Fabric, Fact, Host, LoadId};
use crate::vendors::Vendor;

fn with(change: impl FnOnce(&mut Host)) -> Answer {
    let mut snapshot = healthy(Vendor::Nvidia);
    let host = snapshot.host.as_mut().unwrap();
    host.nvidia.fabric = Fact::Absent;
    change(host);
    snapshot.processes[0].starts = None;
    answer(DriverMismatch, &snapshot)
}

fn switches(manager_runs: bool, manager_version: Option<&str>) -> Fact<Fabric> {
    let manager_version = manager_version.map(str::to_owned);
    Fact::Known(Fabric { switches: 4, manager_runs: Fact::Known(manager_runs), manager_version })
}

#[test]
fn the_module_has_to_be_of_the_librarys_version() {
    assert_eq!(with(|_| {}), Answer::Passed);
    assert_eq!(with(|host| host.nvidia.kernel_module = Fact::Known("580.82.07".to_owned())), ERROR);
}

#[test]
fn nvswitches_need_a_running_fabric_manager() {
    assert_eq!(with(|host| host.nvidia.fabric = switches(true, None)), Answer::Passed);
    assert_eq!(with(|host| host.nvidia.fabric = switches(false, Some("580.95.05"))), WARNING);
    assert_eq!(with(|host| host.nvidia.fabric = switches(false, Some("580.82.07"))), ERROR);
}

#[test]
fn a_container_cannot_see_the_hosts_fabric_manager() {
    let in_container = |host: &mut Host| {
        host.nvidia.fabric = switches(false, None);
        host.container = Some(Container::Docker);
    };
    assert_eq!(with(in_container), Answer::NotChecked);
}

#[test]
fn what_came_of_the_start_settles_the_doubt() {
    for (result, expected) in [(StartResult::Held, Answer::Passed), (StartResult::Failed, ERROR)] {
        let mut snapshot = healthy(Vendor::Nvidia);
        snapshot.host.as_mut().unwrap().nvidia.fabric = switches(false, None);
        let start = RuntimeStart {
            vendor: Vendor::Nvidia,
            copy: LoadId(0),
            after: LoadId(1),
            result,
            env: Env::new(),
            address_space_limit: None,
            is_after_fork: false,
        };
        snapshot.processes[0].starts = Some(vec![start]);
        assert_eq!(answer(DriverMismatch, &snapshot), expected);
    }
}
