//! Facts about the gpuwhy process itself.

use std::os::unix::fs::MetadataExt;
use std::sync::LazyLock;

use super::root::Root;
use crate::snapshot::{Env, Origin, Rank};
use crate::text;

#[path = "../../../shim/src/recorded.rs"]
mod recorded;

/// Each launcher's variables for the rank and for the number of ranks. Slurm's are last, because they are also
/// set, to other values, around `mpirun` and `torchrun`.
const RANK_VARIABLES: [(&str, &str); 5] = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMIX_RANK", "SLURM_NTASKS"),
    ("PMI_RANK", "PMI_SIZE"),
    ("RANK", "WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
];

pub fn is_recorded(name: &str) -> bool {
    recorded::is_recorded(name.as_bytes())
}

/// The variables that the shim would record.
pub fn env() -> Env {
    let all = std::env::vars_os().map(|(name, value)| (text::from_os(name), text::from_os(value)));
    all.filter(|(name, _)| is_recorded(name)).collect()
}

pub fn cwd() -> String {
    std::env::current_dir().map_or_else(|_| "/".to_owned(), text::from_os)
}

pub fn host_name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| nix::unistd::gethostname().map(text::from_os).unwrap_or_default());
    &NAME
}

pub fn pid_namespace() -> Option<u64> {
    static INODE: LazyLock<Option<u64>> =
        LazyLock::new(|| std::fs::metadata("/proc/self/ns/pid").ok().map(|it| it.ino()));
    *INODE
}

pub fn rank(env: &Env) -> Option<Rank> {
    let number = |name: &str| env.get(name)?.trim().parse().ok();
    RANK_VARIABLES.iter().find_map(|(rank, size)| Some(Rank { number: number(rank)?, of: number(size) }))
}

pub fn origin() -> Origin {
    let variable = |name| std::env::var_os(name).map(text::from_os).filter(|value| !value.is_empty());
    let user =
        variable("USER").or_else(|| name_of(&Root::this_machine(), "/etc/passwd", nix::unistd::getuid().as_raw()));
    Origin {
        host: host_name().to_owned(),
        user: user.unwrap_or_default(),
        home: variable("HOME").unwrap_or_default(),
        rank: None,
    }
}

/// The name of `id` in `/etc/passwd` or `/etc/group`. Asking libc would load its NSS libraries, and the wrong root's.
pub fn name_of(root: &Root, database: &str, id: u32) -> Option<String> {
    let entries = root.text_or_empty(database);
    let entry = entries.lines().find(|line| line.split(':').nth(2).and_then(|field| field.parse().ok()) == Some(id));
    entry?.split(':').next().map(str::to_owned)
}
