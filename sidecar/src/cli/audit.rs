use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueHint};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::options::{RootedOptions, any_text};
use super::output::{Output, Stream};
use crate::formats::archive::Limits;
use crate::gather::audit::{self, Job};
use crate::report::Verdict;

/// Judge packages, folders and ELF files without running them
#[derive(Args)]
pub struct Audit {
    /// ELF files, staging folders, .apk, .deb, .whl, .conda or tarballs, judged as installed together (on --root, if
    /// given); also APKINDEX files and recordings [default: all of --root]
    #[arg(value_name = "PATH", required_unless_present = "root")]
    #[arg(value_parser = any_text(), value_hint = ValueHint::AnyPath)]
    paths: Vec<String>,
    /// Dependencies to count as declared, as in "so:libhsa-runtime64.so.1 rocm-comgr"
    #[arg(long, value_name = "LIST")]
    depends: Vec<String>,
    /// Exit with 1 for a warning too
    #[arg(long)]
    strict: bool,
    /// Refuse an archive with more entries
    #[arg(long, value_name = "N", default_value_t = 500_000)]
    max_entries: u64,
    /// Refuse an archive that unpacks to more; K, M, G and T multiply by 1024
    #[arg(long, value_name = "BYTES", default_value = "64G", value_parser = size)]
    max_size: u64,
    #[command(flatten)]
    options: RootedOptions,
}

impl Audit {
    pub fn execute(self, verbose: bool) -> Result<ExitCode> {
        let machine = self.options.machine()?;
        let mut output = Output::open(&self.options.common, Stream::Output, &self.paths, verbose)?;
        let job = Job {
            paths: &self.paths,
            root: self.options.root.as_deref(),
            depends: &self.depends,
            limits: Limits { entries: self.max_entries, bytes: self.max_size },
            progress: progress_bar()?,
        };
        let snapshot = audit::snapshot(job, &machine)?;
        let report = self.options.common.pipeline().stored(&snapshot)?;
        let status = output.report(&report)?;
        Ok(if self.strict && report.verdict == Verdict::Warning { ExitCode::FAILURE } else { status })
    }
}

/// It is drawn on standard error if that is a terminal, and wiped when it is dropped.
fn progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} reading {bytes} of {total_bytes} {wide_bar} {elapsed}")?;
    let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    Ok(bar)
}

fn size(text: &str) -> Result<u64, String> {
    let unit = ["K", "M", "G", "T"].iter().zip(1..).find_map(|(unit, power)| Some((text.strip_suffix(unit)?, power)));
    let (digits, power) = unit.unwrap_or((text, 0));
    let bytes = digits.parse::<u64>().ok().and_then(|number| number.checked_mul(1024u64.pow(power)));
    bytes.ok_or_else(|| "expected a size such as 512M or 100G".to_owned())
}
