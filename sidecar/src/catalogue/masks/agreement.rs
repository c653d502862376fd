//! Holds the grammars against the real ROCr and HIP, on seeded random masks and the emulated device.
//!
//! `AGREEMENT_MASKS=5000 cargo test masks::agreement` is the long run.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;

use super::{CUDA_MASK, HIP_MASK, MaskParser, ROCR_MASK, Uuid, apply, left_after};

type Env = BTreeMap<String, String>;

const QUICK_MASKS: usize = 500;
/// Two share a long prefix, and one has no UUID.
const UUIDS: [Uuid; 3] = [Some("GPU-abcd01123456789f"), Some("GPU-abcd02123456789f"), None];
const MACHINE: [&str; 6] = ["--gpu", "mi210", "--gpu", "mi210", "--gpu", "mi210,unique_id=0"];
const ODD_ENTRIES: [&str; 18] =
    ["", " ", "-1", "-0", "3", "7", "08", "0x", "1x", "1.0", "+", "++1", "0x+1", "all", "G", "GPU-", "GPU-XX", "GPU-9"];

fn index_entry(rng: &mut Rng) -> String {
    let before = rng.choice(["0", "00", "+", "0x", "0X0", " ", "\""]).filter(|_| rng.u8(..5) == 0);
    let after = rng.choice([" ", "\""]).filter(|_| rng.u8(..12) == 0);
    format!("{}{}{}", before.unwrap_or(""), rng.usize(..UUIDS.len()), after.unwrap_or(""))
}

fn uuid_entry(rng: &mut Rng) -> String {
    let uuid = UUIDS[rng.usize(..2)].unwrap();
    let part = if rng.bool() { uuid } else { &uuid[..rng.usize(4..uuid.len())] };
    match rng.u8(..8) {
        0 => part.to_uppercase(),
        1 => part.to_lowercase(),
        2 => format!("{part}0"),
        3 => format!(" {part}"),
        _ => part.to_owned(),
    }
}

fn mask(rng: &mut Rng) -> String {
    let mut entries = Vec::new();
    for _ in 0..rng.usize(1..=4) {
        entries.push(match rng.u8(..10) {
            0..6 => index_entry(rng),
            6..8 => uuid_entry(rng),
            _ => rng.choice(ODD_ENTRIES).unwrap().to_owned(),
        });
    }
    let list = entries.join(",");
    if rng.u8(..10) == 0 { format!("\"{list}\"") } else { list }
}

fn rocr_setting(rng: &mut Rng) -> Env {
    Env::from([(ROCR_MASK.to_owned(), mask(rng))])
}

/// Some have both of HIP's variables, and some have ROCr's below them.
fn hip_setting(rng: &mut Rng) -> Env {
    let mut env = Env::from([(if rng.u8(..4) == 0 { CUDA_MASK } else { HIP_MASK }.to_owned(), mask(rng))]);
    for variable in [CUDA_MASK, ROCR_MASK] {
        if rng.u8(..5) == 0 {
            env.insert(variable.to_owned(), mask(rng));
        }
    }
    env
}

/// The GPUs that each setting really leaves.
fn truths(lab: &Path, program: &str, runtime: &str, settings: &[Env]) -> Vec<Vec<usize>> {
    let mut input = tempfile::tempfile().unwrap();
    for env in settings {
        let pairs: Vec<_> = env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        writeln!(input, "{}", pairs.join("\t")).unwrap();
    }
    input.rewind().unwrap();
    let mut command = Command::new("/usr/bin/python3");
    command.env_clear().arg(lab.join("machine.py")).args(MACHINE).arg(lab.join(program)).arg(runtime);
    let output = command.stdin(input).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let numbers = |line: &str| line.split_whitespace().map(|number| number.parse().unwrap()).collect();
    String::from_utf8(output.stdout).unwrap().lines().map(numbers).collect()
}

fn compare(program: &str, runtime: &str, readers: &[MaskParser], settings: &[Env]) {
    let Some(deps) = std::env::var_os("GPUWHY_TEST_DEPS") else {
        eprintln!("skipped: it needs the full suite");
        return;
    };
    let truths = truths(&PathBuf::from(deps).join("amd-lab"), program, runtime, settings);
    assert_eq!(truths.len(), settings.len());
    let mut disagreements = Vec::new();
    for (env, truth) in settings.iter().zip(&truths) {
        let predicted = left_after(&apply(readers, env, &UUIDS), UUIDS.len());
        if predicted != *truth {
            disagreements.push(format!("{env:?} leaves {truth:?}, and not {predicted:?}"));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    for count in 0..=UUIDS.len() {
        assert!(truths.iter().any(|truth| truth.len() == count), "no mask leaves {count} GPUs");
    }
}

fn settings(seed: u64, make: fn(&mut Rng) -> Env) -> Vec<Env> {
    let count = std::env::var("AGREEMENT_MASKS").map_or(QUICK_MASKS, |count| count.parse().unwrap());
    let mut rng = Rng::with_seed(seed);
    (0..count).map(|_| make(&mut rng)).collect()
}

/// HIP's test runs ROCr 6.3.3, so this one takes another release.
#[test]
fn the_grammar_agrees_with_rocr() {
    compare("masks-6.1.2", "rocr", &[MaskParser::Rocr], &settings(1, rocr_setting));
}

#[test]
fn the_grammar_agrees_with_hip() {
    compare("masks-6.3.3", "hip", &[MaskParser::Rocr, MaskParser::Hip(Some((6, 3)))], &settings(2, hip_setting));
}
