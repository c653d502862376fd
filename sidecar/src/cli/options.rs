//! The flags that the judging commands share.

use anyhow::Result;
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, ValueHint};

use crate::gather::{Machine, caller};
use crate::render::{Format, Redactor};
use crate::text;

/// Takes any bytes, as paths and arguments may hold.
pub fn any_text() -> impl TypedValueParser<Value = String> {
    OsStringValueParser::new().map(text::from_os)
}

#[derive(Args)]
pub struct Options {
    /// How to write the report
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Write the report to FILE
    #[arg(short, long, value_name = "FILE", value_parser = any_text(), value_hint = ValueHint::FilePath)]
    pub output: Option<String>,
    /// The debugger to judge against: rocgdb, cuda-gdb or a librocm-dbgapi file [default: found on PATH and in the
    /// usual prefixes]
    #[arg(long, value_name = "PATH", value_parser = any_text(), value_hint = ValueHint::FilePath)]
    pub debugger: Option<String>,
    /// Hide home folders, user and host names, and program arguments [default: for Markdown]
    #[arg(long, overrides_with = "no_redact")]
    redact: bool,
    /// Hide nothing, even in Markdown
    #[arg(long)]
    no_redact: bool,
}

#[derive(Args)]
pub struct RootedOptions {
    #[command(flatten)]
    pub common: Options,
    /// Read the machine's devices, kernel settings and installs under DIR
    #[arg(long, value_name = "DIR", value_parser = any_text(), value_hint = ValueHint::DirPath)]
    pub root: Option<String>,
}

impl Options {
    /// It starts with the names of whoever runs gpuwhy.
    pub fn redactor(&self) -> Option<Redactor> {
        (self.redact || (self.format == Format::Markdown && !self.no_redact)).then(|| {
            let mut redactor = Redactor::default();
            redactor.learn(&caller::origin());
            redactor
        })
    }

    pub fn machine(&self) -> Result<Machine> {
        Machine::new(None, self.debugger.as_deref())
    }
}

impl RootedOptions {
    pub fn machine(&self) -> Result<Machine> {
        Machine::new(self.root.as_deref(), self.common.debugger.as_deref())
    }
}
