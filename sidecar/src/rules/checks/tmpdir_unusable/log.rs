use crate::rules::symptom::Symptom;
use crate::vendors::messages::line::Line;
use crate::vendors::messages::nvidia;

#[rustfmt::skip]
pub const MESSAGES: &[Symptom] = &[
    nvidia("no-session-folder", &[
        "Error creating temporary directory", "Unable to create temporary directory…cuda-dbg",
        "Failed to create session directory", "A stale CUDA session directory was found",
    ])
        .error(
            "cuda-gdb cannot make its session folder in TMPDIR",
            "point TMPDIR at a folder that exists, can be written and is not mounted noexec",
        ),
    nvidia("no-lock-file", &["Failed to open lock file", "InterprocessLockFailed"])
        .only_if(is_from_ncu)
        .error(
            "Nsight Compute cannot take its lock file in TMPDIR, which may be another user's",
            "point TMPDIR at a folder of your own, or remove the stale nsight-compute-lock",
        ),
];

/// Many programs have lock files.
fn is_from_ncu(line: &Line) -> bool {
    line.words.starts_with("Interprocess") || line.before.contains("==ERROR==") || line.after.contains("nsight")
}
