//! What the loaders of glibc and musl say, wherever a program repeats it, and what a second copy of a library says.
//!
//! The summary of a message that names a library begins with that name.

use crate::catalogue::messages::line::Line;
use crate::catalogue::messages::{amd, any, nvidia};
use crate::rules::Code::{LoadFailed, MixedInstalls, RuntimeLoadedTwice};
use crate::rules::symptom::{Seen, Symptom};
use crate::rules::{Finding, Subject};

const FIND: &str =
    "install it, or put its directory on the search path; `gpuwhy run -- PROGRAM` shows where it was looked for";
const OTHER_RELEASE: &str = "a library of another release came first; `gpuwhy run -- PROGRAM` shows which, and why";
const TLS: &str = "load it at start-up, as with LD_PRELOAD, or rebuild it without -ftls-model=initial-exec";
const ASK_RUN: &str = "`gpuwhy run -- PROGRAM` says why";

#[rustfmt::skip]
pub const MESSAGES: &[Symptom] = &[
    any("other-torch", &[
        ": undefined symbol: _ZN3c10", ": undefined symbol: _ZNK3c10", ": undefined symbol: _ZN2at",
        ": undefined symbol: _ZN5torch",
    ])
        .naming(before)
        .error(LoadFailed, "was built for another PyTorch: it needs a symbol that is undefined in this one",
            "rebuild the extension, or install its build for this PyTorch and CUDA or ROCm release"),
    any("library-denied", &[": cannot open shared object file: Permission denied"])
        .naming(before)
        .error(LoadFailed, "may not be read", "let this user read it, and enter the directories above it"),
    any("library-missing", &[": cannot open shared object file"])
        .naming(before)
        .error(LoadFailed, "was not found by the loader", FIND),
    any("library-missing-musl", &["Error loading shared library…: No such file"])
        .naming(|line| line.file_after())
        .error(LoadFailed, "was not found by musl's loader", FIND),
    any("library-missing-ldd", &["=> not found"])
        .naming(before)
        .error(LoadFailed, "was not found by the loader", FIND),
    any("library-wrong-class", &[": wrong ELF class"])
        .naming(before)
        .error(LoadFailed, "has the wrong architecture (ELF class)",
            "take the other architecture's directory off the search path; `gpuwhy run -- PROGRAM` names the entry"),
    any("library-damaged", &[
        ": invalid ELF header", ": file too short", ": cannot read file data", ": ELF file OS ABI invalid",
        ": ELF load command",
    ])
        .naming(before)
        .error(LoadFailed, "is empty, damaged or no library",
            "reinstall it, or remove it if it hides a good copy; `gpuwhy run -- PROGRAM` says which"),
    any("library-lacks-version", &[": version `…not found", ": version '…not found"])
        .naming(before)
        .reading(|line| Some(required_by(line).to_owned()))
        .error(LoadFailed, "lacks a symbol version that is needed: it is older than what its user was built for",
            OTHER_RELEASE)
        .checked_by(also_about_user),
    any("symbol-undefined", &[": undefined symbol"])
        .naming(before)
        .error(LoadFailed, "needs a symbol that is undefined: no library that was loaded has it", OTHER_RELEASE),
    any("symbol-unversioned", &[": symbol …not defined in file"])
        .naming(before)
        .error(LoadFailed, "needs a version of a symbol that the library which was loaded lacks", OTHER_RELEASE),
    any("symbol-undefined-musl", &["Error relocating…: symbol not found"])
        .naming(|line| line.file_after())
        .error(LoadFailed, "needs a symbol that was not found: no library that was loaded has it",
            "a library that was built for glibc does not load on musl; else `gpuwhy run -- PROGRAM` shows the copies"),
    any("no-static-tls", &[": cannot allocate memory in static TLS block"])
        .naming(before)
        .error(LoadFailed, "uses initial-exec TLS, and no static TLS is left for it", TLS),
    any("no-static-tls-musl", &["Error relocating…initial-exec TLS"])
        .naming(|line| line.file_after())
        .error(LoadFailed, "uses initial-exec TLS, which musl does not allow after start-up", TLS),
    any("executable-stack", &[": cannot enable executable stack"])
        .naming(before)
        .error(LoadFailed, "wants an executable stack, which the loader refuses",
            "relink it with -z noexecstack, or run patchelf --clear-execstack on it"),
    any("library-not-mapped", &[": failed to map segment from shared object"])
        .naming(before)
        .error(LoadFailed, "could not be mapped",
            "move it off a file system that is mounted noexec, or raise `ulimit -v`"),
    // These say that a load failed, and not how. The loader's own words for the same library come first.
    any("library-refused", &["error while loading shared libraries:", "Error loading shared library"])
        .naming(after)
        .error(LoadFailed, "was refused by the loader", ASK_RUN)
        .or_caused_by(&[LoadFailed]),
    any("preload-ignored", &["ld.so: object …cannot be preloaded"])
        .naming(|line| line.file_after())
        .warning(LoadFailed, "could not be preloaded, and the program ran without it",
            "correct LD_PRELOAD, or unset it")
        .or_caused_by(&[LoadFailed]),
    amd("no-rocprofiler-sdk", &["rocprofiler_set_api_table not found"])
        .error(LoadFailed, "librocprofiler-sdk.so did not load, and the program was aborted",
            "put librocprofiler-sdk.so on the search path under that very name; .so.1 alone is not enough")
        .checked_by(|_, finding| Some(finding.about(Subject::Name("librocprofiler-sdk.so".to_owned())))),
    any("llvm-twice", &[
        "CommandLine Error: Option …registered more than once", "inconsistency in registered CommandLine options",
        "Option '…' already exists!",
    ])
        .error(RuntimeLoadedTwice, "LLVM was started twice in one process, and aborted",
            "`gpuwhy run -- PROGRAM` shows the copies, and who loaded each")
        .usually(&[
            "the program has an LLVM of its own, and libamd_comgr or an OpenCL driver brings another",
            "there are two copies of libamd_comgr, as from a wheel and from /opt/rocm",
            "a library that holds LLVM was closed and opened again",
        ]),
    amd("rocprofiler-twice", &["ROCPROFILER_REGISTER_LIBRARY is already set to"])
        .warning(RuntimeLoadedTwice, "a second copy of the ROCprofiler SDK was loaded",
            "take the program and the profiler from one ROCm install; `gpuwhy run -- COMMAND` shows both copies"),
    amd("registration-failed", &[
        "api registration failed with error code", "outside of valid rocprofiler configuration",
        "ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED",
    ])
        .error(RuntimeLoadedTwice, "a ROCm library registered with the ROCprofiler SDK after its start-up was over",
            "take the program and the profiler from one ROCm install; `gpuwhy run -- COMMAND` shows any second copy")
        .usually(&["the program carries its own ROCm, as wheels do, beside the profiler's"]),
    amd("api-table-twice", &["has non-null function pointer…first instance"])
        .error(RuntimeLoadedTwice, "a second copy of a ROCm library registered with the ROCprofiler SDK",
            "load ROCm from one install; `gpuwhy run -- PROGRAM` shows both copies"),
    nvidia("cudnn-mismatch", &[
        "cuDNN version incompatibility", "Loaded runtime CuDNN library: …but source was compiled with",
    ])
        .error(MixedInstalls, "the cuDNN that was loaded is from another release than the program or its other parts",
            "take the other cuDNN off LD_LIBRARY_PATH; `gpuwhy run -- PROGRAM` shows where each library came from"),
    nvidia("toolkit-outdated", &["Outdated cu…installation found", "Outdated CUDA installation found"])
        .error(MixedInstalls, "a CUDA library that was loaded is older than the one that the program was built with",
            "take the older toolkit off LD_LIBRARY_PATH; `gpuwhy run -- PROGRAM` shows where each library came from"),
];

fn required_by<'a>(line: &Line<'a>) -> &'a str {
    let rest = line.after.split_once("(required by ").unwrap_or_default().1;
    rest.split_once(')').unwrap_or_default().0
}

/// The program's own words name the library that it asked for, and are the same fault.
fn also_about_user(seen: &Seen, finding: Finding) -> Option<Finding> {
    match seen.sighting.subject.as_deref() {
        Some("") | None => Some(finding),
        Some(user) => Some(finding.about(Subject::Name(user.to_owned()))),
    }
}

/// A debugger that cannot start is `debugger-broken`.
fn before(line: &Line) -> Option<String> {
    if line.is_about_debugger() { None } else { line.file_before() }
}

fn after(line: &Line) -> Option<String> {
    if line.is_about_debugger() { None } else { line.file_after() }
}
