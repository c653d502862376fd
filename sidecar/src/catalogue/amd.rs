//! What each ROCm release needs in order to debug.
//!
//! Source: the release tags of ROCm/ROCdbgapi and ROCm/ROCR-Runtime, and Linux's `kfd_ioctl.h` and `kfd_sysfs.h`.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::targets::{self, Release};
use super::{Family, major_minor, numbers};

/// How a dbgapi finds the runtime and talks to the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
/// The kernel never reports debug firmware for gfx1013 and gfx1035, whatever they have.
pub const TARGETS_WITHOUT_DEBUG_FIRMWARE: [u32; 2] = [100_103, 100_305];
/// It makes the runtime take each GPU for another target.
pub const OVERRIDE_VARIABLE: &str = "HSA_OVERRIDE_GFX_VERSION";
/// What pip's `rocgdb` imports, and the directories in `site-packages` that it starts the real one from, in order.
pub const WHEEL_LAUNCHER: &str = "rocm_sdk_core._cli";
pub const WHEEL_PREFIXES: [&str; 2] = ["_rocm_sdk_devel*", "_rocm_sdk_core*"];
pub const PCI_VENDOR: &str = "0x1002";

type Version = [u32; 3];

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
        [0, 77..=80, _] => 8..=11,
        _ => return None,
    })
}

/// From this release on, a library's file version no longer says which ROCm it is from.
const FIRST_UNTOLD_RELEASE: Release = (7, 3);
const LATEST_RELEASE: Release = (u32::MAX, 0);

/// ROCr's minor file version, its `r_version`, and the ROCm releases that shipped it.
type RocrRow = (RangeInclusive<u32>, u32, RangeInclusive<Release>);
const ROCR: [RocrRow; 8] = [
    (1..=2, 2, (3, 5)..=(4, 1)),
    (3..=3, 5, (4, 2)..=(4, 3)),
    (4..=9, 7, (4, 5)..=(5, 6)),
    (11..=13, 9, (5, 7)..=(6, 1)),
    (14..=14, 10, (6, 2)..=(6, 3)),
    (15..=15, 10, (6, 4)..=(6, 4)),
    (18..=18, 11, (7, 0)..=(7, 13)),
    // Inferred: no dbgapi whose source was read accepts more.
    (19..=21, 11, FIRST_UNTOLD_RELEASE..=LATEST_RELEASE),
];

fn rocr(file_version: &str) -> Option<&'static RocrRow> {
    let (major, minor) = major_minor(file_version)?;
    ROCR.iter().find(|row| major == 1 && row.0.contains(&minor))
}

pub fn r_version_of(rocr_file_version: &str) -> Option<u32> {
    rocr(rocr_file_version).map(|row| row.1)
}

/// The ROCm releases that a library can be from, by its file version and its place.
pub fn releases(family: Family, file_version: Option<&str>, real_path: &str) -> Option<RangeInclusive<Release>> {
    let by_directory = release_of_directory(real_path);
    let by_version = if family == Family::Hip { file_version.and_then(major_minor) } else { stamp(file_version) };
    let is_version_telling = by_version.max(by_directory) < Some(FIRST_UNTOLD_RELEASE);
    if let Some(release) = by_version.filter(|_| is_version_telling).or(by_directory) {
        return Some(release..=release);
    }
    match family {
        _ if !is_version_telling => Some(FIRST_UNTOLD_RELEASE..=LATEST_RELEASE),
        Family::Hsa => rocr(file_version?).map(|row| row.2.clone()),
        _ => None,
    }
}

/// Of `/opt/rocm-6.2.0/lib`, or of `/opt/rocm/core-7.14/lib`.
fn release_of_directory(path: &str) -> Option<Release> {
    let in_core_directory = path.split_once("/rocm/core-").and_then(|(_, rest)| major_minor(rest));
    in_core_directory.or_else(|| path.split('/').find_map(|directory| major_minor(directory.strip_prefix("rocm-")?)))
}

/// AMD's builds used to end in the release: libhsa-runtime64.so.1.14.60200 is from 6.2.0.
fn stamp(file_version: Option<&str>) -> Option<Release> {
    let stamp = *numbers(file_version?).get(2)?;
    (stamp >= 30000).then_some((stamp / 10000, stamp / 100 % 100))
}

/// Why a value of [`OVERRIDE_VARIABLE`] leaves the runtime with no GPU.
#[derive(Debug, PartialEq, Eq)]
pub enum BadOverride {
    /// `hsa_init` fails.
    NoVersion,
    /// `hsa_init` succeeds, and passes over every GPU.
    NoSuchTarget(String),
}

pub fn bad_override(value: &str) -> Option<BadOverride> {
    let parts: Option<Vec<u8>> = value.split('.').map(|part| part.trim_ascii_start().parse().ok()).collect();
    let Some(&[major @ ..64, minor, step]) = parts.as_deref() else { return Some(BadOverride::NoVersion) };
    let target = format!("gfx{major}{minor:x}{step:x}");
    let is_listed = targets::architecture(&target).is_some();
    // The list holds every target of these generations only.
    ((9..=12).contains(&major) && !is_listed).then_some(BadOverride::NoSuchTarget(target))
}

#[cfg(test)]
mod tests {
    use super::{Family, releases};

    fn may_be_one_release(hip: (&str, &str), rocr: (&str, &str)) -> bool {
        let hip = releases(Family::Hip, Some(hip.0), hip.1).unwrap();
        let rocr = releases(Family::Hsa, Some(rocr.0), rocr.1).unwrap();
        hip.start() <= rocr.end() && rocr.start() <= hip.end()
    }

    #[test]
    fn todays_file_versions_do_not_tell_releases_apart_and_directories_do() {
        assert!(may_be_one_release(("7.16.0", "/opt/rocm/core-10.1/lib"), ("1.21.0", "/opt/rocm/core-10.1/lib")));
        assert!(may_be_one_release(("7.16.0", "/usr/lib"), ("1.21.0", "/opt/rocm/core-10.1/lib")));
        assert!(!may_be_one_release(("7.16.0", "/opt/rocm/core-10.1/lib"), ("1.21.0", "/opt/rocm/core-7.14/lib")));
        assert!(!may_be_one_release(("6.2.41133", "/usr/lib"), ("1.21.0", "/usr/lib")));
    }
}
