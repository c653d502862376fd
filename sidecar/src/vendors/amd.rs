//! What each ROCm release needs in order to debug.
//!
//! Source: the release tags of ROCm/ROCdbgapi and ROCm/ROCR-Runtime, and Linux's `kfd_ioctl.h` and `kfd_sysfs.h`.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Family, major_minor, numbers};

/// How a dbgapi finds the runtime and talks to the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Era {
    /// ROCm 3.5 to 4.3: waits for a library of one name, and needs AMD's own kernel driver.
    WatchesName,
    /// ROCm 4.5 to 5.6: needs AMD's own kernel driver.
    VendorKernel,
    /// ROCm 5.7 and later: needs the debug interface of mainline Linux.
    MainlineKernel,
}

pub const FIRST_ERA_EXPORT: &str = "amd_dbgapi_report_shared_library";
pub const SECOND_ERA_STRING: &str = "debug support version";
/// A structure in the runtime whose first word is `r_version`.
pub const R_DEBUG_SYMBOL: &str = "_amdgpu_r_debug";

/// The first KFD interface with debugging, and the Linux release that brought it.
pub const KFD_WITH_DEBUGGING: (u32, u32) = (1, 13);
pub const LINUX_WITH_DEBUGGING: (u32, u32) = (6, 5);
/// AMD's own driver has that interface from this `amdgpu` module version (ROCm 5.7) on.
pub const VENDOR_DRIVER_WITH_DEBUGGING: (u32, u32) = (6, 2);

/// Parts of the release names of kernels that take drivers from later ones.
pub const ENTERPRISE_KERNELS: [&str; 3] = [".el8", ".el9", "-150"];

pub const CAPABILITY_TRAP_DEBUG: u64 = 0x8000;
pub const CAPABILITY_DEBUG_FIRMWARE: u64 = 0x2000_0000;
pub const FIRST_DEBUGGABLE_TARGET: u32 = 90000;
pub const PCI_VENDOR: &str = "0x1002";

type Version = [u32; 3];
const NEWEST_KNOWN_DBGAPI: Version = [0, 77, 4];

fn version(text: &str) -> Option<Version> {
    let numbers = numbers(text);
    Some([*numbers.first()?, *numbers.get(1)?, numbers.get(2).copied().unwrap_or(0)])
}

/// The `r_version`s that a dbgapi accepts; `None` for one that the table does not know.
pub fn accepted_r_versions(dbgapi: &str, era: Era) -> Option<RangeInclusive<u32>> {
    Some(match version(dbgapi)? {
        [0, 21..=42, _] => 2..=2,
        [0, 46..=49, _] => 5..=5,
        // 0.70.1 shipped with both ROCm 5.6 and 5.7.
        [0, 56..=70, _] if era != Era::MainlineKernel => 7..=7,
        [0, 70 | 71, _] => 8..=9,
        [0, 76, _] | [0, 77, ..=3] => 8..=10,
        NEWEST_KNOWN_DBGAPI => 8..=11,
        _ => return None,
    })
}

/// ROCr's minor file version, its `r_version`, and the ROCm releases that shipped it.
type RocrRow = (RangeInclusive<u32>, u32, RangeInclusive<(u32, u32)>);
const ROCR: [RocrRow; 7] = [
    (1..=2, 2, (3, 5)..=(4, 1)),
    (3..=3, 5, (4, 2)..=(4, 3)),
    (4..=9, 7, (4, 5)..=(5, 6)),
    (11..=13, 9, (5, 7)..=(6, 1)),
    (14..=14, 10, (6, 2)..=(6, 3)),
    (15..=15, 10, (6, 4)..=(6, 4)),
    (18..=18, 11, (7, 0)..=(7, 2)),
];

fn rocr(file_version: &str) -> Option<&'static RocrRow> {
    let (major, minor) = major_minor(file_version)?;
    ROCR.iter().find(|row| major == 1 && row.0.contains(&minor))
}

pub fn r_version_of(rocr_file_version: &str) -> Option<u32> {
    rocr(rocr_file_version).map(|row| row.1)
}

/// The ROCm releases that a library can be from, by its file version and its place.
pub fn releases(family: Family, file_version: Option<&str>, real_path: &str) -> Option<RangeInclusive<(u32, u32)>> {
    let exactly = |release: (u32, u32)| release..=release;
    // AMD's builds end in the release: libhsa-runtime64.so.1.14.60200 is from 6.2.0.
    let stamped = file_version.and_then(|version| numbers(version).get(2).copied()).filter(|stamp| *stamp >= 30000);
    let by_folder = || real_path.split('/').find_map(|folder| major_minor(folder.strip_prefix("rocm-")?)).map(exactly);
    match family {
        Family::Hip => file_version.and_then(major_minor).map(exactly).or_else(by_folder),
        _ => (stamped.map(|stamp| exactly((stamp / 10000, stamp / 100 % 100))).or_else(by_folder))
            .or_else(|| rocr(file_version.filter(|_| family == Family::Hsa)?).map(|row| row.2.clone())),
    }
}

/// "gfx90a" of the kernel's 90010.
pub fn target_name(target: u32) -> String {
    format!("gfx{}{:x}{:x}", target / 10000, target / 100 % 100, target % 100)
}

/// LLVM's `EF_AMDGPU_MACH` numbers, which are the low byte of a code object's flags.
#[rustfmt::skip]
const MACHINES: [(u8, &str); 39] = [
    (0x2A, "803"), (0x2C, "900"), (0x2D, "902"), (0x2E, "904"), (0x2F, "906"), (0x30, "908"), (0x31, "909"),
    (0x3F, "90a"), (0x32, "90c"), (0x40, "940"), (0x4B, "941"), (0x4C, "942"), (0x4F, "950"),
    (0x33, "1010"), (0x34, "1011"), (0x35, "1012"), (0x42, "1013"), (0x36, "1030"), (0x37, "1031"), (0x38, "1032"),
    (0x39, "1033"), (0x3E, "1034"), (0x3D, "1035"), (0x45, "1036"), (0x41, "1100"), (0x46, "1101"), (0x47, "1102"),
    (0x44, "1103"), (0x43, "1150"), (0x4A, "1151"), (0x55, "1152"), (0x48, "1200"), (0x4E, "1201"),
    (0x51, "9-generic"), (0x5F, "9-4-generic"), (0x52, "10-1-generic"), (0x53, "10-3-generic"), (0x54, "11-generic"),
    (0x59, "12-generic"),
];

/// The target that a code object is for.
pub fn target_of_machine(machine: u8) -> String {
    let row = MACHINES.iter().find(|row| row.0 == machine);
    row.map_or_else(|| format!("AMDGPU machine {machine:#04x}"), |row| format!("gfx{}", row.1))
}

/// Targets, the first dbgapi that has them, and the first that has dropped them.
const TARGETS: [(&[&str], Version, Option<Version>); 9] = [
    (&["gfx900", "gfx906", "gfx908", "gfx1010", "gfx1011", "gfx1012"], [0, 0, 0], None),
    (&["gfx1030", "gfx1031"], [0, 36, 0], None),
    (&["gfx90a"], [0, 46, 0], None),
    (&["gfx1032"], [0, 67, 0], None),
    (&["gfx1100", "gfx1101", "gfx1102"], [0, 70, 0], None),
    (&["gfx940", "gfx941"], [0, 71, 0], Some([0, 77, 4])),
    (&["gfx942"], [0, 71, 0], None),
    (&["gfx1200", "gfx1201"], [0, 77, 0], None),
    (&["gfx950", "gfx1150", "gfx1151"], [0, 77, 4], None),
];

/// Whether a dbgapi can debug a target; `None` where the table cannot say.
pub fn supports(dbgapi: &str, target: &str) -> Option<bool> {
    let own = version(dbgapi)?;
    let row = TARGETS.iter().find(|row| row.0.contains(&target));
    let listed = row.is_some_and(|(_, from, dropped)| own >= *from && dropped.is_none_or(|dropped| own < dropped));
    (own <= NEWEST_KNOWN_DBGAPI).then_some(listed)
}

/// Every target that some dbgapi in the table has.
pub fn known_targets() -> impl Iterator<Item = &'static str> {
    TARGETS.iter().flat_map(|row| row.0).copied()
}

/// The numbers that name targets in ELF files, and to dbgapi. Source: LLVM's `EF_AMDGPU_MACH` values.
#[rustfmt::skip]
pub const ELF_MACHINES: [(&str, u32); 32] = [
    ("gfx803", 0x2a), ("gfx900", 0x2c), ("gfx902", 0x2d), ("gfx904", 0x2e), ("gfx906", 0x2f), ("gfx908", 0x30),
    ("gfx909", 0x31), ("gfx90a", 0x3f), ("gfx90c", 0x32), ("gfx940", 0x40), ("gfx941", 0x4b), ("gfx942", 0x4c),
    ("gfx950", 0x4f), ("gfx1010", 0x33), ("gfx1011", 0x34), ("gfx1012", 0x35), ("gfx1013", 0x42), ("gfx1030", 0x36),
    ("gfx1031", 0x37), ("gfx1032", 0x38), ("gfx1033", 0x39), ("gfx1034", 0x3e), ("gfx1035", 0x3d), ("gfx1036", 0x45),
    ("gfx1100", 0x41), ("gfx1101", 0x46), ("gfx1102", 0x47), ("gfx1103", 0x44), ("gfx1150", 0x43), ("gfx1151", 0x4a),
    ("gfx1200", 0x48), ("gfx1201", 0x4e),
];
