//! The environment variables that may appear in a log. The sidecar includes this file too.

const NAMES: [&[u8]; 20] = [
    b"LD_LIBRARY_PATH",
    b"LD_PRELOAD",
    b"LD_AUDIT",
    b"LD_BIND_NOW",
    b"GLIBC_TUNABLES",
    b"PATH",
    b"TMPDIR",
    b"KERNEL_FILTERS",
    b"GPU_DEVICE_ORDINAL",
    b"NVIDIA_VISIBLE_DEVICES",
    b"NVIDIA_DRIVER_CAPABILITIES",
    b"OMPI_COMM_WORLD_RANK",
    b"OMPI_COMM_WORLD_SIZE",
    b"PMIX_RANK",
    b"PMI_RANK",
    b"PMI_SIZE",
    b"RANK",
    b"WORLD_SIZE",
    b"SLURM_PROCID",
    b"SLURM_NTASKS",
];
const PREFIXES: [&[u8]; 9] =
    [b"CUDA_", b"CUDBG_", b"NV_DEBUG_", b"CUTRACER_", b"HSA_", b"HIP_", b"ROCR_", b"ROCM_", b"ROCP_"];
const SECRET_WORDS: [&[u8]; 4] = [b"KEY", b"TOKEN", b"SECRET", b"PASSW"];

/// Whether the variable called `name` may be written down.
pub fn is_recorded(name: &[u8]) -> bool {
    // Comparing first bytes spares nearly every call to `memcmp`, and this runs for each variable at each load.
    let begins = |text: &&[u8]| name.first() == text.first() && name.starts_with(text);
    let holds = |word: &&[u8]| name.windows(word.len()).any(|window| window == *word);
    NAMES.iter().any(|known| known.len() == name.len() && begins(known))
        || (PREFIXES.iter().any(begins) && !SECRET_WORDS.iter().any(holds))
}
