//! The real components that `tests/install-deps` installs. `tests/run` names their folder, and so asks for the full suite.

use std::path::PathBuf;

use anyhow::{Context, Result};

pub fn folder() -> Result<PathBuf> {
    std::env::var_os("GPUWHY_TEST_DEPS").map(PathBuf::from).context("this test is of the full suite; use tests/run")
}

pub fn is_full_suite() -> bool {
    folder().is_ok()
}
