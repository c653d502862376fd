mod log;

use crate::rules::common::host::each_setup;
use crate::rules::{Finding, Layer, Outcome, Rule};
use crate::snapshot::NOT_RECORDED;
use crate::snapshot::{Container, Fact, Snapshot};
use crate::vendors::Vendor;

pub const RULE: Rule = Rule {
    layer: Layer::Host,
    page: include_str!("page.md"),
    checks: &[check],
    messages: log::MESSAGES,
    explains: &[],
};

const SCOPE_FILE: &str = "/proc/sys/kernel/yama/ptrace_scope";

fn check(snapshot: &Snapshot) -> Vec<Outcome> {
    each_setup(snapshot, &Vendor::ALL, |host, _| {
        let in_docker = host.container == Some(Container::Docker);
        let finding = match (&host.ptrace.yama_scope, &host.ptrace.refused) {
            (Fact::Known(3..), _) => Finding::error("Yama forbids all tracing: kernel.yama.ptrace_scope is 3")
                .fix("set kernel.yama.ptrace_scope=1 in sysctl.d and reboot; the value cannot be lowered before")
                .file(SCOPE_FILE),
            (Fact::Known(2), _) if !host.ptrace.has_capability => {
                Finding::error("Yama lets only CAP_SYS_PTRACE trace: kernel.yama.ptrace_scope is 2")
                    .fix(if in_docker {
                        "start the container with --cap-add SYS_PTRACE"
                    } else {
                        "sudo sysctl kernel.yama.ptrace_scope=1"
                    })
                    .file(SCOPE_FILE)
            }
            (_, Fact::Known(true)) => Finding::error(
                "the ptrace system call is refused, so no debugger can start a program",
            )
            .fix(match in_docker {
                true => "start the container with --cap-add SYS_PTRACE --security-opt seccomp=unconfined",
                false => "run outside the seccomp filter or security module that refuses it",
            }),
            (_, Fact::Known(false)) => return Outcome::Pass,
            (Fact::Unreadable(why), _) | (_, Fact::Unreadable(why)) => return Outcome::not_checked(why),
            (_, Fact::NotRecorded) => return Outcome::not_checked(NOT_RECORDED),
            (_, Fact::Absent) if in_docker => {
                return Outcome::not_checked("a container's seccomp filter shows only from inside");
            }
            (_, Fact::Absent) => return Outcome::Pass,
        };
        finding.into()
    })
}
