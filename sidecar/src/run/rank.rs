//! Which rank of a parallel job this process is.

use crate::gather::system::procfs::Running;
use crate::snapshot::Rank;
use crate::sorting::Sort;

/// Each launcher's variables for the rank and for the number of ranks, in the order in which they usually nest, the
/// innermost first.
const LAUNCHERS: [(&str, &str); 5] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMIX_RANK", "SLURM_NTASKS"),
    ("PMI_RANK", "PMI_SIZE"),
    TORCHRUN,
    SLURM,
];
const TORCHRUN: (&str, &str) = ("RANK", "WORLD_SIZE");
const SLURM: (&str, &str) = ("SLURM_PROCID", "SLURM_NTASKS");
/// Slurm numbers its batch, external and interactive steps from here.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

fn number(name: &str) -> Option<u32> {
    std::env::var(name).ok()?.trim().parse().ok()
}

fn is_set(name: &str) -> bool {
    std::env::var_os(name).is_some()
}

/// The rank that the innermost launcher gave.
pub fn own() -> Option<Rank> {
    let mut launchers = LAUNCHERS.to_vec();
    // Job operators set `RANK` for a whole node. With these it is a worker's.
    if is_set("TORCHELASTIC_RUN_ID") || is_set("LOCAL_RANK") {
        launchers.order_by(|launcher| *launcher != TORCHRUN);
    }
    launchers.retain(|(rank, _)| number(rank).is_some());
    let (rank, size) = innermost(launchers)?;
    let rank = Rank { number: number(rank)?, of: number(size) };

    // A batch script is told that it is task 0 of all that the job may start.
    let is_in_step = number("SLURM_STEP_ID").or(number("SLURM_STEPID")).is_some_and(|step| step < FIRST_SPECIAL_STEP);
    let has_other_launcher = LAUNCHERS.iter().any(|launcher| *launcher != SLURM && is_set(launcher.0));
    if rank.number != 0 || is_in_step || has_other_launcher {
        Some(rank)
    } else if is_set("SLURM_JOB_ID") {
        None
    } else {
        Some(Rank { of: None, ..rank })
    }
}

/// Goes up through the ancestors, to the first that lacks the variables of one of `launchers`: that one set them.
fn innermost(launchers: Vec<(&'static str, &'static str)>) -> Option<(&'static str, &'static str)> {
    let mut pid = std::os::unix::process::parent_id();
    while launchers.len() > 1 {
        let ancestor = Running { pid };
        let env = ancestor.env();
        let differs = |name: &str| env.get(name) != std::env::var(name).ok().as_ref();
        if let Some(launcher) = launchers.iter().find(|(rank, size)| differs(rank) || differs(size)) {
            return Some(*launcher);
        }
        let Some(parent) = ancestor.status("PPid") else { break };
        pid = parent;
    }
    launchers.first().copied()
}
