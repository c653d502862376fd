//! The backtrace that Julia's `jlbacktracet` prints, one frame a line:
//!
//! ```text
//! ijl_load_dynamic_library at /cache/build/src/dlload.c:365
//! dlopen at ./libdl.jl:116 [inlined]
//! __init__ at /home/me/.julia/packages/Tool/src/Tool.jl:7
//! ```

use super::MOST_FRAMES;
use crate::snapshot::stack::{Frame, Language};

pub fn frames(backtrace: &str) -> Vec<Frame> {
    backtrace.lines().filter_map(frame).take(MOST_FRAMES).collect()
}

/// Whether the compiler stands between the top of the stack and the first Julia code.
pub fn is_compiling(backtrace: &str) -> bool {
    backtrace.lines().take_while(|line| frame(line).is_none()).any(|line| line.contains("jl_compile_"))
}

/// `None` for a frame of C code.
fn frame(line: &str) -> Option<Frame> {
    let (function, place) = line.strip_suffix(" [inlined]").unwrap_or(line).split_once(" at ")?;
    let (file, number) = place.rsplit_once(':')?;
    // Julia puts "./" before what is no path: its own files, `-e`, the REPL and notebooks' cells.
    let file = file.strip_prefix("./").unwrap_or(file);
    let is_native = [".c", ".h", ".cpp", ".cc", ".S", ".rs", ".inc"].iter().any(|ending| file.ends_with(ending));
    let is_header = file.contains("/include/");
    if (is_native || is_header) && !file.ends_with(".jl") {
        return None;
    }
    Some(Frame {
        language: Language::Julia,
        function: Some(function.to_owned()),
        file: Some(file.to_owned()),
        line: Some(number.parse().ok().filter(|number| *number > 0)?),
        ..Frame::default()
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn a_julia_frame_is_read_back_from_among_others(file in "/[a-z :é]{1,12}\\.jl", line in 1..9999_u32, noise in "[^:]*") {
            let backtrace = format!("jl_apply at /src/julia.h:2391 [inlined]\n{noise}\ntop-level scope at {file}:{line}\n");
            let places: Vec<_> = frames(&backtrace).iter().filter_map(Frame::place).collect();
            prop_assert_eq!(places, [format!("{file}:{line}")]);
        }
    }
}
