//! Asks a real `librocm-dbgapi` for its version and targets. It can abort or hang, so a child of gpuwhy loads it.

use std::ffi::{CStr, CString, c_void};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::launch::supervised::{self, End};
use crate::snapshot::DbgapiAnswer;
use crate::text;
use crate::vendors::amd::ELF_MACHINES;

const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_ANSWER: usize = 1 << 16;
/// More than any release has. Each only checks that its own are not null.
const CALLBACKS: usize = 32;
const SUCCESS: i32 = 0;

/// Runs `gpuwhy ask-dbgapi`, which calls [`answer`].
pub fn ask(path: &str) -> Result<DbgapiAnswer> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["ask-dbgapi", "--"]).arg(text::to_path(path));
    let mut output = Vec::new();
    let mut keep = |bytes: &[u8]| {
        output.extend(bytes.iter().take(LONGEST_ANSWER - output.len()));
        false
    };
    let end = supervised::run(command, PATIENCE, &mut keep)?;
    let output = text::from_bytes(&output);
    let last_line = output.lines().last().unwrap_or_default();
    match (serde_json::from_str(last_line), end) {
        (_, End::Interrupted(signal)) => Err(super::Interrupted(signal).into()),
        (Ok(answer), _) => Ok(answer),
        (_, End::Crashed(signal)) => bail!("it died of signal {signal}"),
        (_, End::Exited) => bail!("{}", last_line.trim_start_matches("gpuwhy: ")),
        (_, End::TimedOut | End::Stuck) => bail!("it hung"),
    }
}

/// Loads the library into this process.
pub fn answer(path: &str) -> Result<DbgapiAnswer> {
    extern "C" fn ignore() -> i32 {
        SUCCESS
    }
    type GetVersion = unsafe extern "C" fn(&mut u32, &mut u32, &mut u32);
    type Initialize = unsafe extern "C" fn(&[*const c_void; CALLBACKS]) -> i32;
    type GetArchitecture = unsafe extern "C" fn(u32, &mut u64) -> i32;

    let path = CString::new(text::to_bytes(path))?;
    // SAFETY: the path is a C string, and this process exists only to run the library's code.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) };
    // SAFETY: after a failure, `dlerror` gives a C string.
    ensure!(!library.is_null(), "{}", text::from_bytes(unsafe { CStr::from_ptr(libc::dlerror()) }.to_bytes()));
    let function = |name: &CStr| {
        // SAFETY: the handle is open, and the name is a C string.
        let address = unsafe { libc::dlsym(library, name.as_ptr()) };
        (!address.is_null()).then_some(address).with_context(|| format!("it has no {}", name.to_string_lossy()))
    };
    let mut callbacks = [ignore as *const c_void; CALLBACKS];
    callbacks[..2].copy_from_slice(&[libc::malloc as *const c_void, libc::free as *const c_void]);
    let (mut major, mut minor, mut patch) = (0, 0, 0);
    // SAFETY: every release declares the three functions so, and its first two callbacks allocate and free. With no
    // process attached, the only other one that it calls is the log's, which may do nothing.
    unsafe {
        let get_version = std::mem::transmute::<*mut c_void, GetVersion>(function(c"amd_dbgapi_get_version")?);
        let initialize = std::mem::transmute::<*mut c_void, Initialize>(function(c"amd_dbgapi_initialize")?);
        let get_architecture =
            std::mem::transmute::<*mut c_void, GetArchitecture>(function(c"amd_dbgapi_get_architecture")?);
        get_version(&mut major, &mut minor, &mut patch);
        let status = initialize(&callbacks);
        ensure!(status == SUCCESS, "amd_dbgapi_initialize gave {status}");
        let targets = ELF_MACHINES.map(|(name, number)| (name.to_owned(), get_architecture(number, &mut 0) == SUCCESS));
        Ok(DbgapiAnswer { version: format!("{major}.{minor}.{patch}"), targets: targets.into() })
    }
}
