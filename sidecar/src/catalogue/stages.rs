//! How far a debugger gets with a program, and the commands that make it show that.
//!
//! Source: the manuals of gdb, cuda-gdb and ROCgdb.

use serde::Serialize;

use super::Vendor;

/// Each implies those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Started,
    Attached,
    DriverHooked,
    BackEndUp,
    DeviceSeen,
    CodeSeen,
    StoppedInKernel,
    SourceListed,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Started => "started",
            Self::Attached => "attached",
            Self::DriverHooked => "driver hooked",
            Self::BackEndUp => "back end up",
            Self::DeviceSeen => "device seen",
            Self::CodeSeen => "code seen",
            Self::StoppedInKernel => "stopped in a kernel",
            Self::SourceListed => "source listed",
        }
    }
}

pub const STARTED_MARK: &str = "gpuwhy: the debugger has started";
pub const SOURCE_MARK: &str = "gpuwhy: the source of this stop";
pub const DONE_MARK: &str = "gpuwhy: no more questions";

pub const LISTING_MARK: &str = "gpuwhy: the code objects so far";
pub const LISTING_END_MARK: &str = "gpuwhy: no more code objects";

/// HIP and OpenCL load kernels of their own, for copies and fills.
pub const RUNTIME_KERNEL_PREFIX: &str = "__amd_rocclr_";

/// One `-ex` argument for each. gdb goes on after one that fails, so a command that a release lacks does no harm.
/// `script` is the path of a file that holds [`loop_script`].
pub fn commands(vendor: Vendor, kernel: Option<&str>, script: &str) -> Vec<String> {
    let echo = |mark: &str| format!("echo {mark}\\n");
    let run_script = format!("source {script}");
    let mut commands = vec![echo(STARTED_MARK)];
    let mut add = |more: &[&str]| commands.extend(more.iter().map(|command| (*command).to_owned()));
    // Julia, Go and Java use these signals in normal work, and each would end the `run`.
    add(&["handle SIGSEGV SIGPIPE SIGUSR1 SIGUSR2 SIGPWR SIGXCPU nostop noprint pass", "set breakpoint pending on"]);
    if let Some(kernel) = kernel {
        add(&[&format!("break {kernel}")]);
    }
    if vendor == Vendor::Amd {
        if kernel.is_some() {
            // It only has to resolve, and a stop on the host would get in the way.
            add(&["ignore $bpnum 2000000000"]);
        }
        // The setting has had two names. Only from this level does dbgapi say that it has seen the runtime start.
        add(&["set debug amdgpu log-level info", "set debug amd-dbgapi-lib log-level info"]);
        add(&["tbreak -qualified hsa_init", "run", "finish", "info agents"]);
        // gdb can lose a thread of a program that is ending, and then needs another `continue` to learn its status.
        add(&["break -qualified hsa_executable_freeze", &run_script, "continue"]);
    } else {
        match kernel {
            Some(_) => add(&["set cuda kernel_events application", "run", &run_script]),
            None => add(&["set cuda break_on_launch application", "run"]),
        }
        // A bare `list` would show the host's source when the kernel has none.
        add(&["info cuda devices", "list *$pc", &echo(SOURCE_MARK), "info source"]);
    }
    add(&[&echo(DONE_MARK)]);
    commands
}

/// A loop needs a file. It ends at its first error, which comes when the program has ended.
pub fn loop_script(vendor: Vendor) -> String {
    let body = match vendor {
        // `catch load` does not fire for a code object. gdb has read one when `hsa_executable_freeze` returns.
        // Each kernel has a descriptor, whose symbol ends in `.kd`.
        Vendor::Amd => format!(
            "continue\nfinish\necho {LISTING_MARK}\\n\ninfo sharedlibrary ://\ninfo variables -q \\.kd]*$\n\
            info breakpoints\necho {LISTING_END_MARK}\\n"
        ),
        // The name may be that of a host function too. Only on the GPU are the host's registers unknown.
        Vendor::Nvidia => "if $_isvoid($rip) && $_isvoid($x0)\nloop_break\nend\ncontinue".to_owned(),
    };
    format!("while 1\n{body}\nend\n")
}
