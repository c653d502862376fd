//! The code that a tapped slot points at: one stub for each tap, so that a call shows which slot it came through.
//!
//! No tapped function takes more than four arguments. A stub adds its own number, and a frame record.

use core::arch::naked_asm;

use super::taps::called;

pub const COUNT: usize = 64;
const BYTES: usize = 16;

pub fn address(number: usize) -> usize {
    stubs as *const () as usize + number * BYTES
}

#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
unsafe extern "C" fn stubs() {
    naked_asm!(
        ".cfi_startproc",
        ".set .Lstub_number, 0",
        ".rept {count}",
        "2: endbr64",
        "mov r8d, offset .Lstub_number",
        // A `jmp` of a fixed length.
        ".byte 0xe9",
        ".long 3f - . - 4",
        ".fill {bytes} - (. - 2b), 1, 0xcc",
        ".set .Lstub_number, .Lstub_number + 1",
        ".endr",
        "3: push rbp",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_rel_offset rbp, 0",
        "mov r9, rsp",
        "call {called}",
        "pop rbp",
        ".cfi_adjust_cfa_offset -8",
        ".cfi_restore rbp",
        "ret",
        ".cfi_endproc",
        count = const COUNT,
        bytes = const BYTES,
        called = sym called,
    )
}

#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
unsafe extern "C" fn stubs() {
    naked_asm!(
        ".cfi_startproc",
        ".set .Lstub_number, 0",
        ".rept {count}",
        "bti c",
        "mov x4, #.Lstub_number",
        "b 3f",
        "nop",
        ".set .Lstub_number, .Lstub_number + 1",
        ".endr",
        "3: stp x29, x30, [sp, #-16]!",
        ".cfi_adjust_cfa_offset 16",
        ".cfi_rel_offset x29, 0",
        ".cfi_rel_offset x30, 8",
        "mov x5, sp",
        "bl {called}",
        "ldp x29, x30, [sp], #16",
        ".cfi_adjust_cfa_offset -16",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
        count = const COUNT,
        called = sym called,
    )
}

/// Calls `target` as the object's own code would have through `slot`.
///
/// # Safety
/// `target` is what the loader had put in `slot`, and the arguments are those of a call through it.
#[cfg(target_arch = "x86_64")]
#[unsafe(naked)]
pub unsafe extern "C" fn pass_on(a: usize, b: usize, c: usize, d: usize, slot: usize, target: usize) -> usize {
    // `open` and `ioctl` are variadic, and `al` counts their vector arguments.
    naked_asm!(".cfi_startproc", "xor eax, eax", "jmp r9", ".cfi_endproc")
}

/// # Safety
/// As above.
#[cfg(target_arch = "aarch64")]
#[unsafe(naked)]
pub unsafe extern "C" fn pass_on(a: usize, b: usize, c: usize, d: usize, slot: usize, target: usize) -> usize {
    // Lazy binding learns from `x16` which slot to fill.
    naked_asm!(".cfi_startproc", "mov x16, x4", "mov x17, x5", "br x17", ".cfi_endproc")
}
