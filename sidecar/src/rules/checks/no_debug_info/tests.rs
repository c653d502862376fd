use crate::rules::Code::NoDebugInfo;
use crate::rules::common::package::testing::{carrier, with_code};
use crate::rules::testing::{Answer, NOTE, answer};
use crate::snapshot::Snapshot;
use crate::snapshot::device_code::Carrier;

fn of(carrier: Carrier) -> Answer {
    answer(NoDebugInfo, &with_code(Snapshot::default(), carrier))
}

#[test]
fn one_image_with_lines_is_enough_and_unread_code_may_be_that_one() {
    let mut code = carrier(&["sm_80", "sm_90"]);
    assert_eq!(of(code.clone()), NOTE);
    assert_eq!(of(Carrier { unread: Some("is damaged".to_owned()), ..code.clone() }), Answer::NotChecked);
    code.images[1].has_lines = true;
    assert_eq!(of(code), Answer::Passed);
}
