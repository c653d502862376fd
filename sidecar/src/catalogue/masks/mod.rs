//! The variables that hide GPUs from a program. ROCr, HIP and CUDA each read theirs in a way of their own.
//!
//! Source: ROCr's `amd_filter_device.cpp`, HIP's `rocdevice.cpp` and `flags.cpp`, and CUDA driver 580 on an H100.

#[cfg(test)]
mod agreement;
pub mod overrides;

use std::collections::BTreeMap;

const ROCR_MASK: &str = "ROCR_VISIBLE_DEVICES";
const HIP_MASK: &str = "HIP_VISIBLE_DEVICES";
const CUDA_MASK: &str = "CUDA_VISIBLE_DEVICES";

const UUID_PREFIX: &str = "GPU-";
/// What ROCr calls a GPU that has no UUID.
const NO_UUID: &str = "GPU-XX";
/// More GPUs than any machine has.
const ANY_MACHINE: [Uuid; 1024] = [None; 1024];
const FIRST_HIP_WITH_UUIDS: (u32, u32) = (6, 2);
/// Some earlier releases take an empty mask for none.
pub const FIRST_HIP_WITH_EMPTY_MASK: (u32, u32) = (5, 6);

/// Who reads a mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaskParser {
    Rocr,
    /// With its release. One that is not known counts as today's.
    Hip(Option<(u32, u32)>),
    Cuda,
}

/// A GPU's UUID. AMD's consumer GPUs have none; NVIDIA's all have one, which may not be known.
pub type Uuid<'a> = Option<&'a str>;

/// Why a runtime will not even start with a mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    EmptyEntry,
    RepeatedEntry,
}

/// What one mask did.
#[derive(Debug)]
pub struct Step<'a> {
    pub reader: MaskParser,
    pub variable: &'static str,
    pub value: &'a str,
    /// How many GPUs it chose from.
    pub offered: usize,
    /// The GPUs that it leaves, by their place in the machine's own list.
    pub left: Vec<usize>,
    pub refusal: Option<Refusal>,
}

/// Applies the masks of `readers` in turn, each to the GPUs that the one before has left, until none is left.
pub fn apply<'a>(readers: &[MaskParser], env: &'a BTreeMap<String, String>, uuids: &[Uuid]) -> Vec<Step<'a>> {
    let mut steps = Vec::new();
    let mut left: Vec<usize> = (0..uuids.len()).collect();
    for &reader in readers {
        let Some((variable, value)) = reader.mask_in(env) else { continue };
        let offered: Vec<Uuid> = left.iter().map(|&gpu| uuids[gpu]).collect();
        let chosen = reader.choose(value, &offered);
        left = chosen.iter().flatten().map(|&index| left[index]).collect();
        steps.push(Step { reader, variable, value, offered: offered.len(), left: left.clone(), refusal: chosen.err() });
        if left.is_empty() {
            break;
        }
    }
    steps
}

/// The GPUs that are left after all of `steps`, of the `count` that the machine has.
pub fn left_after(steps: &[Step], count: usize) -> Vec<usize> {
    steps.last().map_or_else(|| (0..count).collect(), |step| step.left.clone())
}

/// ROCr's mask and HIP's, where each alone could leave a GPU, and together they leave none on any machine.
pub fn that_leave_none_together(env: &BTreeMap<String, String>) -> Option<[Step<'_>; 2]> {
    let named = env.get(ROCR_MASK)?.split(',').filter(|entry| entry.starts_with(UUID_PREFIX));
    let gpus: Vec<Uuid> = ANY_MACHINE.into_iter().chain(named.map(Some)).collect();
    let [first, second] = apply(&[MaskParser::Rocr, MaskParser::Hip(None)], env, &gpus).try_into().ok()?;
    let could_leave_one = !second.value.contains(UUID_PREFIX) && !second.reader.leaves_none_anywhere(second.value);
    (second.left.is_empty() && could_leave_one).then_some([first, second])
}

impl Step<'_> {
    pub fn names_only_uuids(&self) -> bool {
        self.value.split(',').all(|entry| entry.trim_ascii().starts_with(UUID_PREFIX))
    }
}

impl MaskParser {
    /// The variable that it reads first.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Rocr => ROCR_MASK,
            Self::Hip(_) => HIP_MASK,
            Self::Cuda => CUDA_MASK,
        }
    }

    /// Whether a mask leaves nothing on any machine.
    pub fn leaves_none_anywhere(self, mask: &str) -> bool {
        let names_uuid = mask.to_ascii_uppercase().contains(UUID_PREFIX);
        !names_uuid && !self.choose(mask, &ANY_MACHINE).is_ok_and(|chosen| !chosen.is_empty())
    }

    /// HIP reads only the first of its two that is set. To HIP an empty value is set, and an empty pair of quotes is not.
    fn mask_in(self, env: &BTreeMap<String, String>) -> Option<(&'static str, &str)> {
        let variables: &[&str] = match self {
            Self::Rocr => &[ROCR_MASK],
            Self::Hip(_) => &[HIP_MASK, CUDA_MASK],
            Self::Cuda => &[CUDA_MASK],
        };
        let mut masks = variables.iter().filter_map(|&variable| Some((variable, env.get(variable)?.as_str())));
        masks.find(|(_, value)| !matches!((self, *value), (Self::Hip(_), "\"\"")))
    }

    fn choose(self, mask: &str, gpus: &[Uuid]) -> Result<Vec<usize>, Refusal> {
        match self {
            Self::Rocr => as_rocr(mask, gpus),
            Self::Hip(release) => Ok(as_hip(mask, gpus, release.is_none_or(|it| it >= FIRST_HIP_WITH_UUIDS))),
            Self::Cuda => as_cuda(mask, gpus),
        }
    }
}

/// ROCr reads no more entries than there are GPUs, so `0,,1` is harmless with one GPU and fatal with two.
fn as_rocr(mask: &str, gpus: &[Uuid]) -> Result<Vec<usize>, Refusal> {
    let mut chosen = Vec::new();
    for entry in mask.split_terminator(',').take(gpus.len()) {
        let entry = entry.trim_ascii().to_ascii_uppercase();
        if entry.is_empty() {
            return Err(Refusal::EmptyEntry);
        }
        let index = if entry.starts_with('G') { only_gpu_beginning(&entry, gpus) } else { c_integer(&entry) };
        match index {
            Some(index) if index < gpus.len() && !chosen.contains(&index) => chosen.push(index),
            _ => break,
        }
    }
    Ok(chosen)
}

fn only_gpu_beginning(prefix: &str, gpus: &[Uuid]) -> Option<usize> {
    let fits = |index: &usize| gpus[*index].is_some_and(|uuid| uuid.to_ascii_uppercase().starts_with(prefix));
    let fitting: Vec<usize> = (0..gpus.len()).filter(fits).collect();
    if fitting.len() == 1 && prefix.len() > UUID_PREFIX.len() { Some(fitting[0]) } else { None }
}

/// All of `text`, in capitals, as `strtol` reads it with base 0.
fn c_integer(text: &str) -> Option<usize> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (digits, radix) = match unsigned.strip_prefix("0X") {
        Some(digits) => (digits, 16),
        None if unsigned.starts_with('0') => (unsigned, 8),
        None => (unsigned, 10),
    };
    if digits.starts_with('+') {
        return None;
    }
    let number = usize::from_str_radix(digits, radix).ok()?;
    (number == 0 || !text.starts_with('-')).then_some(number)
}

fn as_hip(mask: &str, gpus: &[Uuid], reads_uuids: bool) -> Vec<usize> {
    let mask = mask.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(mask);
    let mut chosen = Vec::new();
    for entry in mask.split(',') {
        let index = if reads_uuids && entry.starts_with(UUID_PREFIX) {
            gpus.iter().position(|uuid| uuid.unwrap_or(NO_UUID).starts_with(entry))
        } else {
            entry.parse().ok().filter(|index: &usize| index.to_string() == entry)
        };
        match index {
            Some(index) if chosen.contains(&index) => {}
            Some(index) if index < gpus.len() => chosen.push(index),
            _ => break,
        }
    }
    chosen
}

fn as_cuda(mask: &str, gpus: &[Uuid]) -> Result<Vec<usize>, Refusal> {
    let mut chosen = Vec::new();
    for entry in mask.split(',').map(str::trim_ascii) {
        let is_instance = entry.starts_with("MIG-");
        let may_be_it = |uuid: &Uuid| uuid.is_none_or(|it| it.to_lowercase().starts_with(&entry.to_lowercase()));
        let index = if is_instance {
            // Nothing that gpuwhy reads says which GPU holds a MIG instance.
            Some(0)
        } else if entry.starts_with(UUID_PREFIX) {
            gpus.iter().position(may_be_it)
        } else {
            leading_number(entry)
        };
        let Some(index) = index.filter(|index| *index < gpus.len()) else { break };
        let is_guess = is_instance || (entry.starts_with(UUID_PREFIX) && gpus[index].is_none());
        if !chosen.contains(&index) {
            chosen.push(index);
        } else if !is_guess {
            return Err(Refusal::RepeatedEntry);
        }
    }
    Ok(chosen)
}

fn leading_number(entry: &str) -> Option<usize> {
    let digits = entry.strip_prefix('+').unwrap_or(entry);
    digits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn cuda_reads_a_mask_as_it_did_on_an_h100() {
        let choose = |mask| MaskParser::Cuda.choose(mask, &[Some("GPU-1234abcd-5678")]);
        for mask in ["0", "0,", "0,5", "00", "+0", "0x", " 0", "0 ", "GPU-1234"] {
            assert_eq!(choose(mask), Ok(vec![0]), "{mask}");
        }
        for mask in ["", "all", "none", "NoDevFiles", "-1", "5,0", "\"0\"", "GPU-9", "1234abcd-5678"] {
            assert_eq!(choose(mask), Ok(vec![]), "{mask}");
        }
        assert_eq!(choose("0,0"), Err(Refusal::RepeatedEntry));
    }

    #[test]
    fn cuda_entries_that_cannot_be_told_apart_are_not_called_repeated() {
        for mask in ["MIG-1,MIG-2", "GPU-1,GPU-2"] {
            assert!(MaskParser::Cuda.choose(mask, &[None, None]).is_ok_and(|chosen| !chosen.is_empty()), "{mask}");
        }
    }

    #[test]
    fn two_masks_hide_together_only_what_hip_counts_past() {
        let culprit = |rocr: &str, others: &[(&str, &str)]| {
            let settings = others.iter().copied().chain([(ROCR_MASK, rocr)]);
            let env = settings.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
            that_leave_none_together(&env).map(|[_, second]| second.variable)
        };
        assert_eq!(culprit("1", &[(CUDA_MASK, "1")]), Some(CUDA_MASK));
        assert_eq!(culprit("GPU-12ab", &[(HIP_MASK, "1")]), Some(HIP_MASK));
        assert_eq!(culprit("2,2", &[(HIP_MASK, "1")]), Some(HIP_MASK));
        assert_eq!(culprit("1", &[(CUDA_MASK, "1"), (HIP_MASK, "0")]), None);
        for mask in ["0", "1", "N", "GPU-12ab"] {
            assert_eq!(culprit("2,3", &[(HIP_MASK, mask)]), None, "{mask}");
        }
    }

    #[test]
    fn hip_reads_uuids_from_release_6_2() {
        let choose = |release| MaskParser::Hip(Some(release)).choose("GPU-ab", &[Some("GPU-abcd")]);
        assert_eq!(choose((6, 1)), Ok(vec![]));
        assert_eq!(choose((6, 2)), Ok(vec![0]));
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn any_mask_leaves_only_gpus_that_exist(mask in "([0-9,\" +-]|0x|GPU-|MIG-|\\PC){0,12}") {
            for reader in [MaskParser::Rocr, MaskParser::Hip(None), MaskParser::Cuda] {
                let chosen = reader.choose(&mask, &[Some("GPU-01"), None]).unwrap_or_default();
                prop_assert!(chosen.len() <= 2 && chosen.iter().all(|index| *index < 2));
            }
        }
    }
}
