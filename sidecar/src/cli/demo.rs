use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::options::RootedOptions;
use super::output::{Output, Stream};
use crate::gather::Machine;
use crate::render::Format;
use crate::rules::Code;
use crate::sorting::Sort;
use crate::{launch, run};

const INTRODUCTION: &str = "\
A built-in program opens the HSA runtime, and then a plug-in's own copy of it, which every rocgdb trips over. It also
asks for the first as libhsa-runtime64.so, which blinded rocgdb up to ROCm 4.3. It runs twice under the shim: as it is,
then with --fix. The trace is real. The runtime and the debugger's library are stand-ins, and no GPU is used.

";

/// Trace a built-in example, with no GPU or vendor software
#[derive(Args)]
pub struct Demo {
    #[command(flatten)]
    options: RootedOptions,
}

impl Demo {
    pub fn execute(self, verbose: bool) -> Result<ExitCode> {
        let demo = launch::demo::unpack()?;
        let options = &self.options;
        let machine =
            Machine::new(options.root.as_deref(), options.common.debugger.as_deref().or(Some(&demo.debugger)))?;
        let mut output = Output::open(&options.common, Stream::Output, &[], verbose)?;
        let pipeline = options.common.pipeline();
        let run = |fix| {
            let (mut snapshot, _) = run::traced(&machine, &demo.command, fix)?;
            // The stand-ins need nothing from this machine, so its own GPUs and tracers are beside the point.
            if options.root.is_none() {
                snapshot.setups.clear();
                snapshot.host = None;
            }
            snapshot.processes.iter_mut().for_each(|process| process.env.clear());
            pipeline.stored(&snapshot)
        };
        let mut report = run(false)?;
        report.corrected = Some(Box::new(run(true)?));
        report.findings.order_by(|finding| finding.code == Code::RuntimeNameMismatch);
        // The files are gone when the report is read.
        report.findings.iter_mut().for_each(|finding| finding.workaround = None);
        if options.common.format == Format::Text {
            output.write(INTRODUCTION)?;
        }
        output.report(&report).map(|_| ExitCode::SUCCESS)
    }
}
