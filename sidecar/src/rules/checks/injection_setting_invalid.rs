mod cutracer;
mod empty_profile;
mod values;

use crate::catalogue::tracers::{HOOKS, List, TOOLS, Tool};
use crate::rules::{Change, Finding, Layer, Outcome, Rule};
use crate::snapshot::{Directory, Env, Fact, Snapshot};
use crate::text::closest;

pub const RULE: Rule = Rule {
    layer: Layer::Injection,
    page: include_str!("injection_setting_invalid.md"),
    checks: &[check, empty_profile::check],
    causes: &[],
};

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    if snapshot.setups.is_empty() {
        return snapshot.programs().next().map(|process| judge(&process.env, &[])).unwrap_or_default();
    }
    snapshot.setups.iter().flat_map(|setup| judge(&setup.env, &setup.output_dirs)).collect()
}

fn judge(env: &Env, directories: &[(String, Fact<Directory>)]) -> Vec<Outcome> {
    let mut outcomes = Vec::from_iter(endless_lists(env).map(Outcome::from));
    for tool in TOOLS.iter().filter(|tool| tool.is_in_use(env)) {
        for (name, value) in env {
            let outcome = match tool.settings.iter().find(|(known, _)| known == name) {
                Some(_) if value.is_empty() || cutracer::is_overridden(name, env) => continue,
                Some((_, kind)) => values::Setting { tool, name, value }.judge(kind, directories),
                None if name.starts_with(tool.prefix) => unknown_name(tool, name),
                None => continue,
            };
            outcomes.push(outcome.map(|finding| finding.variable(name)));
        }
        outcomes.extend(cutracer::combinations(env).into_iter().map(Outcome::from));
    }
    outcomes
}

fn endless_lists(env: &Env) -> impl Iterator<Item = Finding> {
    let ends_in_backslash = |value: &String| (value.len() - value.trim_end_matches('\\').len()) % 2 == 1;
    let hooks =
        HOOKS.iter().filter(move |it| it.list == List::Words && env.get(it.variable).is_some_and(ends_in_backslash));
    hooks.map(|hook| {
        let list = &env[hook.variable];
        Finding::error(format!("{} ends in a backslash, which makes {} hang", hook.variable, hook.read_in))
            .fix(Change::set(hook.variable, &list[..list.len() - 1]))
            .variable(hook.variable)
    })
}

fn unknown_name(tool: &Tool, name: &str) -> Outcome {
    // The shared prefix would make every name look like every other.
    let bare = |name: &'static str| name.strip_prefix(tool.prefix).unwrap_or(name);
    let meant = closest(&name[tool.prefix.len()..], tool.settings.iter().map(|(known, _)| bare(known)));
    match tool.settings.iter().find(|(known, _)| Some(bare(known)) == meant) {
        Some((meant, _)) => Finding::warning(format!("{} ignores {name}; did you mean {meant}?", tool.name))
            .fix(Change::RenameVariable { name: name.to_owned(), new_name: (*meant).to_owned() })
            .into(),
        None => Outcome::not_checked(format!("{name} is not in this gpuwhy's table of {} settings", tool.name)),
    }
}

#[cfg(test)]
mod tests {
    use crate::catalogue::Vendor;
    use crate::rules::Code::InjectionSettingInvalid;
    use crate::rules::testing::{Answer, ERROR, WARNING, answer, env, healthy};

    #[test]
    fn each_setting_is_judged_as_cutracer_would() {
        for (settings, expected) in [
            ("TRACE_FORMAT=NDJSON", Answer::Passed),
            ("TRACE_FORMAT=json", ERROR),
            ("ZSTD_LEVEL=30", WARNING),
            ("ANALYSIS=random_delay", ERROR),
            ("ANALYSIS=random_delay DELAY_NS=10 DELAY_MIN_NS=10", Answer::Passed),
            ("DELAY_NS=10 DELAY_MIN_NS=11", ERROR),
            ("DELAY_DUMP_PATH=a DELAY_LOAD_PATH=b", ERROR),
            ("DELAY_DUMP_PATH=a", Answer::Passed),
            ("DELAY_MODE=", ERROR),
            ("DELAY_ENABLE_PROB=2", ERROR),
            ("DELAY_ENABLE_PROB=0.5", Answer::Passed),
            ("DELAY_MODE=cluster DELAY_WARP_MASK=0x3", ERROR),
            ("DELAY_MODE=cluster DELAY_WARP_MASK=0x0 DELAY_WARPGROUP_ID=-1", Answer::Passed),
            ("INSTRUMENT_IPOINT=a INSTRUMENT=reg_trace INSTRUMENT_IPOINT_UNIFORM=a", ERROR),
            ("INSTRUMENT_IPOINT=a INSTRUMENT=tma_trace ANALYSIS=deadlock_detection", ERROR),
            ("INSTRUMENT_IPOINT=a,b INSTRUMENT=tma_trace ANALYSIS=deadlock_detection", Answer::Passed),
        ] {
            let mut run = healthy(Vendor::Nvidia);
            let pairs = settings.split(' ').filter_map(|setting| setting.split_once('='));
            run.setups[0].env = pairs.map(|(name, value)| (format!("CUTRACER_{name}"), value.to_owned())).collect();
            assert_eq!(answer(InjectionSettingInvalid, &run), expected, "{settings}");
        }
    }

    #[test]
    fn only_a_backslash_at_the_very_end_hangs_rocr() {
        for (value, expected) in [(r"a.so\", ERROR), (r"a\ b.so", Answer::Silent)] {
            let mut run = healthy(Vendor::Amd);
            run.setups[0].env = env(&[("HSA_TOOLS_LIB", value)]);
            assert_eq!(answer(InjectionSettingInvalid, &run), expected, "{value}");
        }
    }
}
