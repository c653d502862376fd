//! As root, the real CUDA driver makes device nodes. So the full suite runs with a `/dev` of its own.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

const IS_INSIDE: &str = "GPUWHY_TEST_OWN_DEV";
const SCRIPT: &str = r#"
    dev=$(mktemp -d)
    mount -t tmpfs -o mode=755 none "$dev"
    for name in null zero full random urandom tty ptmx fd stdin stdout stderr; do cp -a "/dev/$name" "$dev"; done
    for name in pts shm; do mkdir "$dev/$name"; mount --bind "/dev/$name" "$dev/$name"; done
    mount --move "$dev" /dev
    rmdir "$dev"
    exec "$@""#;

/// Starts this program again in a mount namespace, unless it is there already or could make no node.
pub fn enter() -> Result<()> {
    if env::var_os(IS_INSIDE).is_some() || !nix::unistd::geteuid().is_root() {
        return Ok(());
    }
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-ec", SCRIPT, "-"]).arg(env::current_exe()?).args(env::args_os().skip(1));
    Err(command.env(IS_INSIDE, "1").exec()).context("cannot run unshare")
}
