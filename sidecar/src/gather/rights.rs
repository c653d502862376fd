//! Which processes had other rights than gpuwhy has.

use std::collections::HashSet;

use nix::unistd::geteuid;

use crate::formats::shim_log::{Event, Log, Restricted};
use crate::gather::system::own_process;
use crate::snapshot::Process;

/// Marks those that ran as another user or in another pid namespace, or that changed their user, their root
/// directory or their system calls; and of all that they started. `logs` are in the order in which they began.
pub fn mark(processes: &mut [Process], logs: &[Log]) {
    let mut pids = HashSet::new();
    for Log { start, events, .. } in logs {
        let is_other_user = start.uid != Some(geteuid().as_raw());
        let is_elsewhere = start.pid_ns.is_some() && start.pid_ns != own_process::pid_namespace();
        if is_other_user || is_elsewhere || pids.contains(&start.ppid) {
            pids.insert(start.pid);
        }
        for event in events {
            if let Event::Restrict(restriction) = event
                && !matches!(restriction.what, Restricted::Undumpable | Restricted::Dumpable)
            {
                pids.insert(restriction.pid);
            }
        }
    }
    for process in processes {
        process.start_context.has_other_rights = pids.contains(&process.pid);
    }
}
