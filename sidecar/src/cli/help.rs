//! Groups the commands and the flags of `--help` by their jobs. clap has headings only for flags.

use std::fmt::Write;

use clap::Command;

const COMMANDS: [(&str, &[&str]); 5] = [
    ("Start here", &["run", "doctor", "log"]),
    ("Look closer", &["which", "inspect", "probe", "gdbinit"]),
    ("Many runs, or a long one", &["report", "diff", "watch", "shim"]),
    ("Packages and images", &["audit"]),
    ("Learn", &["demo", "explain", "generate"]),
];

/// By clap's names for them.
const FLAGS_OF_RUN: [(&str, &[&str]); 4] = [
    ("What to do in the run", &["fix", "stacks", "follow"]),
    ("What to judge against", &["debugger", "root"]),
    ("The report", &["trace", "format", "output", "record", "redact", "no_redact"]),
    ("As a gate for CI", &["fail_on", "error_exitcode", "ignore"]),
];

pub fn grouped(cli: Command) -> Command {
    let template = format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{}{{options}}{{after-help}}", commands(&cli));
    cli.help_template(template).mut_subcommand("run", with_headings)
}

/// The list of commands, and the heading of the flags that follow it.
fn commands(cli: &Command) -> String {
    let heading = cli.get_styles().get_header();
    let literal = cli.get_styles().get_literal();
    let mut text = String::new();
    for (title, names) in COMMANDS {
        let _ = writeln!(text, "{heading}{title}:{heading:#}");
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let about = textwrap::wrap(&about, 68).join(&format!("\n{:12}", ""));
            let _ = writeln!(text, "  {literal}{:10}{literal:#}{about}", command.get_name());
        }
        text.push('\n');
    }
    format!("{text}{heading}Options:{heading:#}\n")
}

fn with_headings(mut run: Command) -> Command {
    // Headings come in the order of their first flags, and a flag that is changed goes to the end.
    for (heading, names) in FLAGS_OF_RUN {
        for (order, name) in names.iter().enumerate() {
            run = run.mut_arg(name, |flag| flag.help_heading(heading).display_order(order));
        }
    }
    run
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_that_is_not_hidden_is_in_one_group() {
        let cli = crate::cli::Cli::command();
        let mut shown: Vec<_> = cli.get_subcommands().filter(|it| !it.is_hide_set()).map(Command::get_name).collect();
        let mut listed = COMMANDS.map(|(_, names)| names).concat();
        shown.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, shown);
    }
}
