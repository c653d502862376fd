//! Reads a scenario, and runs its commands in order.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::expectation;
use crate::shell::Shell;

struct Step<'a> {
    line: usize,
    /// `$` sets up, `!` is checked by its output, and `?` by its report too.
    kind: char,
    command: String,
    expected: Vec<&'a str>,
}

/// Marks a scenario that needs more than a plain user with a C compiler has.
const FULL_SUITE: &str = "needs: full suite";

pub fn needs_full_suite(path: &Path) -> Result<bool> {
    Ok(std::fs::read_to_string(path)?.lines().any(|line| line == FULL_SUITE))
}

pub fn run(path: &Path) -> Result<()> {
    let text = std::fs::read_to_string(path)?;
    let steps = parse(&text)?;
    ensure!(steps.iter().any(|step| step.kind != '$'), "the scenario checks nothing");
    let mut shell = Shell::new()?;
    // Later commands seldom depend on a check, so every failed check is shown.
    let mut failures = Vec::new();
    for step in steps {
        if let Err(error) = perform(&mut shell, &step) {
            failures.push(format!("line {}: {}\n{error:#}", step.line, step.command));
            if step.kind == '$' {
                break;
            }
        }
    }
    ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    Ok(())
}

fn parse(text: &str) -> Result<Vec<Step<'_>>> {
    let mut steps: Vec<Step> = Vec::new();
    for (line, content) in (1..).zip(text.lines()).filter(|(_, it)| !it.is_empty() && !it.starts_with('#')) {
        match (content.split_at_checked(2), steps.last_mut()) {
            (Some((kind @ ("$ " | "! " | "? "), command)), _) => {
                steps.push(Step {
                    line,
                    kind: kind.as_bytes()[0].into(),
                    command: command.to_owned(),
                    expected: Vec::new(),
                });
            }
            _ if content == FULL_SUITE => {}
            (Some(("> ", more)), Some(step)) => step.command += &format!("\n{more}"),
            (_, Some(step)) if step.kind != '$' => step.expected.push(content),
            _ => bail!("line {line} follows no checked command"),
        }
    }
    Ok(steps)
}

fn perform(shell: &mut Shell, step: &Step) -> Result<()> {
    let expected: Vec<_> = step.expected.iter().map(|line| shell.expand(line)).collect();
    match step.kind {
        '$' => shell.set_up(&step.command),
        '!' => expectation::check(&expected, &shell.run(&step.command)?, None),
        _ => {
            let (command, is_recorded) = with_report_flags(shell, &step.command)?;
            let outcome = shell.run(&command)?;
            let report = shell.take_json("report.json").with_context(|| outcome.output.clone())?;
            expectation::check(&expected, &outcome, Some(&report))?;
            if is_recorded { same_from_recording(shell, &report) } else { Ok(()) }
        }
    }
}

/// Also says whether the command now makes a recording.
fn with_report_flags(shell: &Shell, command: &str) -> Result<(String, bool)> {
    let (before, after) = command.rsplit_once("gpuwhy ").context("no gpuwhy command")?;
    let (verb, rest) = after.split_once(' ').unwrap_or((after, ""));
    let takes_root = !["report", "diff", "log", "audit"].contains(&verb) && !rest.contains("--root");
    let root = if takes_root && shell.has("root") { "--root $T/root" } else { "" };
    let is_recorded = verb == "run" && !rest.contains("--record");
    let record = if is_recorded { "--record $T/recording.json" } else { "" };
    Ok((format!("{before}gpuwhy {verb} --format json --output $T/report.json {root} {record} {rest}"), is_recorded))
}

fn same_from_recording(shell: &Shell, report: &Value) -> Result<()> {
    let outcome = shell.run("gpuwhy report --format json --output $T/report.json $T/recording.json")?;
    shell.take_json("recording.json")?;
    ensure!(shell.take_json("report.json").context(outcome.output)? == *report, "the recording gives another report");
    ensure!(outcome.status == i32::from(report["verdict"] == "error"), "report exits with {}", outcome.status);
    Ok(())
}
