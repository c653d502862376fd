//! Where `tests/install-deps` puts the real components.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

pub fn folder() -> Result<PathBuf> {
    let folder = |variable| env::var_os(variable).map(PathBuf::from);
    let cache = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
    folder("GPUWHY_TEST_DEPS").or_else(|| Some(cache?.join("gpuwhy-test-deps"))).context("HOME is unset")
}
