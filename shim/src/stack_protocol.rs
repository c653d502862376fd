//! What the shim and gpuwhy say to each other under `--stacks`, in native words. The sidecar includes this file too.
//!
//! The shim sends a `Question`, and then carries out orders of three words until the connection is closed.

/// What gpuwhy needs to begin. The rest it reads from the process's memory.
pub mod question {
    pub const SEQ: usize = 0;
    /// The address of the name that is asked for.
    pub const NAME: usize = 1;
    /// The address and the length of the log's file name.
    pub const LOG_NAME: usize = 2;
    pub const LOG_NAME_LENGTH: usize = 3;
    /// The caller's registers.
    pub const RETURN_ADDRESS: usize = 4;
    pub const STACK_POINTER: usize = 5;
    pub const FRAME_POINTER: usize = 6;
    pub const THREAD_POINTER: usize = 7;
    pub const WORDS: usize = 8;
}

pub const PAGE: usize = 4096;

/// Send the page at the second word: a 1 and its bytes, or a 0 if it cannot be read.
pub const SEND_PAGE: usize = 1;
/// In a copy of the process, call the second word with the third. Send what that prints on standard error, and a 0.
pub const PRINT_IN_COPY: usize = 2;
/// The same, but the third word is a function that gives the argument.
pub const PRINT_RESULT_IN_COPY: usize = 3;
