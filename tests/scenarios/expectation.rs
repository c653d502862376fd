//! Holds a command's outcome against the lines that follow it.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::shell::Outcome;

pub fn check(expected: &[String], outcome: &Outcome, report: Option<&Value>) -> Result<()> {
    let shown = || {
        let mut report = report.cloned().unwrap_or_default();
        report.as_object_mut().map(|fields| fields.remove("processes"));
        format!("\n--- status {}, output:\n{}\n--- report:\n{report}", outcome.status, outcome.output)
    };
    compare(expected, outcome, report).map_err(|error| anyhow::anyhow!("{error:#}{}", shown()))
}

fn compare(expected: &[String], outcome: &Outcome, report: Option<&Value>) -> Result<()> {
    let list = |field: &str| report.and_then(|report| report[field].as_array()).cloned().unwrap_or_default();
    let mut findings = list("findings");
    // A judged command's status is free unless a line gives it; any other must succeed.
    let mut status = report.is_none().then_some(0);
    for line in expected {
        let (head, fragments) = line.split_once(": ").unwrap_or((line, ""));
        let holds = |text: &str| {
            let lacking = fragments.split(" | ").find(|fragment| !text.contains(fragment));
            lacking.map_or(Ok(()), |fragment| bail!("`{line}` lacks `{fragment}`"))
        };
        match head.split_once(' ').unwrap_or((head, "")) {
            (severity @ ("error" | "warning" | "note"), code) => {
                ensure!(!findings.is_empty(), "no finding is left for `{line}`");
                let finding = findings.remove(0);
                ensure!(finding["severity"] == severity && finding["code"] == code, "the next finding is not `{head}`");
                holds(&plain(&finding))?;
            }
            ("only", layers) => findings.retain(|finding| layers.split(' ').any(|layer| finding["layer"] == layer)),
            ("ignore", codes) => findings.retain(|finding| codes.split(' ').all(|code| finding["code"] != code)),
            ("verdict", verdict) => ensure!(report.is_some_and(|it| it["verdict"] == verdict), "not `{line}`"),
            ("passed", code) => ensure!(list("passed").contains(&code.into()), "not `{line}`"),
            ("not-checked", code) => {
                let reasons: Vec<_> = list("not_checked").into_iter().filter(|it| it["code"] == code).collect();
                ensure!(!reasons.is_empty(), "not `{line}`");
                holds(&plain(&reasons.into()))?;
            }
            ("status", number) => status = Some(number.parse()?),
            ("report", "") => holds(&plain(report.context("there is no report")?))?,
            ("output", "") => holds(&outcome.output)?,
            ("lacks", "") => {
                let all = outcome.output.clone() + &report.map(plain).unwrap_or_default();
                ensure!(!fragments.split(" | ").any(|fragment| all.contains(fragment)), "not `{line}`");
            }
            _ => bail!("`{line}` is no expectation"),
        }
    }
    ensure!(findings.is_empty(), "a finding was not expected: {}", findings[0]["code"]);
    ensure!(status.is_none_or(|status| status == outcome.status), "the status is not {status:?}");
    Ok(())
}

/// Compact JSON, with the quotes inside strings as people write them.
fn plain(value: &Value) -> String {
    value.to_string().replace("\\\"", "\"")
}
