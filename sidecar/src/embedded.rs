//! The files that the build script compiles and this program carries.

macro_rules! built {
    ($name:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name))
    };
}

pub const SHIM: &[u8] = built!("shim.so");
pub const DEMO_PROGRAM: &[u8] = built!("demo-program");
pub const DEMO_RUNTIME: &[u8] = built!("demo-runtime.so");
pub const DEMO_DBGAPI: &[u8] = built!("demo-dbgapi.so");
