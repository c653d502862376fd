use crate::catalogue::Vendor;
use crate::rules::common::device_code::{each_carrier, targets, unread};
use crate::rules::{Finding, Layer, Outcome, Rule, Severity};
use crate::snapshot::device_code::Carrier;
use crate::snapshot::{Breakpoint, Probe, Snapshot};
use crate::text::base_name;

pub const RULE: Rule =
    Rule { layer: Layer::Code, page: include_str!("no_debug_info.md"), checks: &[check, probed_kernel], causes: &[] };

/// Julia compiles its kernels as it runs.
pub fn advice(snapshot: &Snapshot, vendor: Vendor) -> &'static str {
    let is_julia = snapshot.programs().any(|process| base_name(&process.exe) == "julia");
    if is_julia { "start Julia with -g2" } else { vendor.facts().debug_info_advice }
}

/// Code that is compiled at run time is in no file, so only the debugger can tell. cuda-gdb does in a message.
fn probed_kernel(snapshot: &Snapshot) -> Vec<Outcome> {
    let Some(Probe { vendor: Vendor::Amd, kernel: Some(search), .. }) = &snapshot.probe else { return Vec::new() };
    let is_known_from_files = check(snapshot).iter().any(|outcome| matches!(outcome, Outcome::Fault(_)));
    if search.breakpoint != Breakpoint::WithoutLines || is_known_from_files {
        return Vec::new();
    }
    let finding = Finding::warning(format!("{} has no line table, so rocgdb lists no source", search.name));
    vec![finding.fix(advice(snapshot, Vendor::Amd)).vendor(Vendor::Amd).into()]
}

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    // Release builds are meant to be like this. It matters only to someone who is debugging.
    let severity = if snapshot.probe.is_some() { Severity::Warning } else { Severity::Note };
    each_carrier(snapshot, |carrier| judge(carrier, severity))
}

/// One image with lines is enough: those of the libraries that were linked in never have any.
fn judge(carrier: &Carrier, severity: Severity) -> Option<Outcome> {
    // A release is not meant to have any.
    if carrier.is_packaged {
        return None;
    }
    if carrier.images.iter().any(|image| image.has_lines) {
        return Some(Outcome::Pass);
    }
    let vendor = carrier.images.first()?.vendor;
    let name = base_name(&carrier.path);
    let debugger = vendor.debugger();
    let finding = Finding::new(
        severity,
        format!("the kernels in {name} have no debug information, so {debugger} lists no source"),
    )
    .evidence(format!("{} has code for {}, and no line table", carrier.path, targets(&carrier.images)))
    .fix(vendor.facts().debug_info_advice);
    Some(unread(carrier).unwrap_or(finding.into()))
}

#[cfg(test)]
mod tests {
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
}
