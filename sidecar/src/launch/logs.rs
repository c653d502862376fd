//! Where the shim writes during one run that gpuwhy started.

use std::io::{self, Read, Seek, SeekFrom};

use anyhow::Result;
use tempfile::TempDir;

use super::folders;
use crate::formats::shim_log::Log;
use crate::fs::disk;
use crate::gather::trace;
use crate::text;

pub struct Logs {
    scratch: TempDir,
}

impl Logs {
    pub fn new() -> Result<Self> {
        Ok(Self { scratch: folders::scratch()? })
    }

    /// A private folder that lasts as long as the logs do.
    pub fn dir(&self) -> String {
        text::from_os(self.scratch.path())
    }

    /// The variables that send the shim's events here.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        vec![("GPUWHY_DIR", self.dir())]
    }

    /// The JSON Lines of the log called `name`, from byte `offset` to as far as they are written.
    pub fn bytes_from(&self, name: &str, offset: u64) -> io::Result<Vec<u8>> {
        let path = text::join(&self.dir(), text::base_name(name));
        let (mut file, _) = disk::open_regular(&text::to_path(&path))?;
        file.seek(SeekFrom::Start(offset))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Every log, oldest first, and a sentence on each part of the trace that is lost.
    pub fn read_all(&self) -> (Vec<Log>, Vec<String>) {
        trace::read_logs(&trace::log_paths(&self.dir()))
    }
}
