//! Reads from the debugger's output, as it comes, which kernels it has seen and what became of the breakpoint.
//!
//! rocgdb lists these after each code object, between two marks:
//!
//! ```text
//! 0x00007ffff63b9a00  0x00007ffff63b9f80  Yes         file:///srv/app#offset=16384&size=9360
//! 0x00007ffff63b88c0  saxpy(float*) [clone .kd]
//! 1       breakpoint     keep y   0x00007ffff63b9acc in saxpy(float*) at saxpy.hip:12
//! ```
//!
//! cuda-gdb says each launch, and the hit:
//!
//! ```text
//! [Launch of CUDA Kernel 0 (saxpy<<<(1,1,1),(64,1,1)>>>) on Device 0, level 0]
//! CUDA thread hit Breakpoint 1, saxpy<<<(1,1,1),(64,1,1)>>> (x=0x7fffd7a00000) at saxpy.cu:2
//! ```

use std::collections::BTreeSet;
use std::ops::Range;

use crate::catalogue::Vendor;
use crate::catalogue::stages::{LISTING_END_MARK, LISTING_MARK, RUNTIME_KERNEL_PREFIX};
use crate::snapshot::{Breakpoint, KernelSearch};
use crate::text;

const LONGEST_LINE: usize = 16 << 10;
const MOST_NAMES: usize = 100_000;
const NAMES_KEPT: usize = 5;

pub struct KernelWatch<'a> {
    vendor: Vendor,
    /// What `--kernel` names.
    wanted: Option<&'a str>,
    line: Vec<u8>,
    is_in_listing: bool,
    code_objects: Vec<Range<u64>>,
    names: BTreeSet<String>,
    breakpoint: Breakpoint,
    /// The debugger has seen a code object, or a launch, of the program's own.
    pub has_seen_code: bool,
    /// As gdb words it.
    pub program_failure: Option<String>,
    /// The question is answered, and the program need not go on.
    pub is_answered: bool,
}

impl<'a> KernelWatch<'a> {
    pub fn new(vendor: Vendor, wanted: Option<&'a str>) -> Self {
        Self {
            vendor,
            wanted,
            line: Vec::new(),
            is_in_listing: false,
            code_objects: Vec::new(),
            names: BTreeSet::new(),
            breakpoint: Breakpoint::Pending,
            has_seen_code: false,
            program_failure: None,
            is_answered: false,
        }
    }

    /// Gives the part of `bytes` that came before the answer. What follows may be the effect of ending the debugger.
    pub fn feed<'b>(&mut self, bytes: &'b [u8]) -> &'b [u8] {
        let mut length = 0;
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if self.is_answered {
                break;
            }
            length += piece.len();
            self.line.extend(piece.iter().take(LONGEST_LINE - self.line.len()));
            if piece.ends_with(b"\n") {
                let line = text::from_bytes(&std::mem::take(&mut self.line));
                self.read_line(line.trim_end());
            }
        }
        &bytes[..length]
    }

    fn read_line(&mut self, line: &str) {
        if line.ends_with(LISTING_MARK) {
            self.is_in_listing = true;
            self.code_objects.clear();
        } else if line.ends_with(LISTING_END_MARK) {
            self.is_in_listing = false;
            self.is_answered = if self.wanted.is_some() { self.breakpoint.is_in_kernel() } else { self.has_seen_code };
        } else if self.is_in_listing {
            self.read_listing(line);
        } else if let Some(failure) = ending_in(line) {
            self.program_failure = failure;
            // cuda-gdb would go on to ask about a kernel that is not there.
            self.is_answered = self.vendor == Vendor::Nvidia && self.wanted.is_some();
        } else if self.vendor == Vendor::Nvidia && self.wanted.is_some() {
            self.read_cuda_gdb(line);
        }
    }

    fn read_listing(&mut self, line: &str) {
        let words: Vec<_> = line.split_whitespace().collect();
        let addresses: Vec<_> = words.iter().filter_map(|word| address(word)).collect();
        if let Some(symbol) = line.strip_suffix(" [clone .kd]").or(line.strip_suffix(".kd")) {
            let name = plain_name(symbol);
            if !name.starts_with(RUNTIME_KERNEL_PREFIX) {
                self.add_kernel(name);
            }
        } else if let [start, end] = addresses[..]
            && line.starts_with("0x")
        {
            self.code_objects.push(start..end);
            // The runtime's own code is built in memory.
            self.has_seen_code |= line.contains("file://");
        } else if let Some(location) = addresses.first() {
            if self.code_objects.iter().any(|range| range.contains(location)) {
                self.note(Breakpoint::in_kernel(line.contains(" at ")));
            } else if !line.contains("hsa_executable_freeze") {
                self.note(Breakpoint::OnHost);
            }
        }
    }

    fn read_cuda_gdb(&mut self, line: &str) {
        let kernel = line.split_once("<<<(").map(|(before, _)| plain_name(before));
        let after_word = line.split_once("Breakpoint ").map_or("", |(_, rest)| rest);
        if after_word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.').starts_with(',') {
            let is_on_gpu = kernel.is_some() || line.contains("CUDA thread hit");
            self.note(if is_on_gpu { Breakpoint::in_kernel(line.contains(") at ")) } else { Breakpoint::OnHost });
        } else if let Some(kernel) = kernel
            && line.contains("[Launch of CUDA Kernel")
        {
            self.add_kernel(kernel);
        }
    }

    fn add_kernel(&mut self, name: String) {
        self.has_seen_code = true;
        if self.names.len() < MOST_NAMES {
            self.names.insert(name);
        }
    }

    fn note(&mut self, location: Breakpoint) {
        self.breakpoint = self.breakpoint.max(location);
    }

    pub fn search(&self) -> Option<KernelSearch> {
        let name = self.wanted?;
        Some(KernelSearch {
            name: name.to_owned(),
            breakpoint: self.breakpoint,
            nearest: self.nearest_to(&plain_name(name)).cloned(),
            kernel_count: self.names.len(),
            first_kernels: self.names.iter().take(NAMES_KEPT).cloned().collect(),
        })
    }

    /// A misspelling, in any namespace, or else the shortest name that holds it, as a mangled one does.
    fn nearest_to(&self, typed: &str) -> Option<&String> {
        fn unqualified(name: &str) -> &str {
            name.rsplit("::").next().unwrap_or(name)
        }
        let typed = unqualified(typed);
        match text::closest(typed, self.names.iter().map(|name| unqualified(name))) {
            Some(closest) => self.names.iter().find(|name| unqualified(name) == closest),
            None => self.names.iter().filter(|name| name.contains(typed)).min_by_key(|name| name.len()),
        }
    }
}

fn address(word: &str) -> Option<u64> {
    u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()
}

/// For the line on which gdb says that the program has ended: how it failed, if it did.
fn ending_in(line: &str) -> Option<Option<String>> {
    if let Some((_, signal)) = line.split_once("Program terminated with signal ") {
        return Some(Some(format!("died of {}", signal.split(',').next()?)));
    }
    let (_, how) = line.split_once("[Inferior ")?.1.split_once(") exited ")?;
    // gdb gives the status in octal.
    let status = how.strip_prefix("with code ").and_then(|code| u8::from_str_radix(code.trim_end_matches(']'), 8).ok());
    Some(status.map(|status| format!("ended with status {status}")))
}

/// The last name in `text`, without template arguments and parameters: `ns::add` of `void ns::add<int, 4>(int*)`.
fn plain_name(text: &str) -> String {
    let mut name = Vec::new();
    let mut depth = 0_usize;
    for c in text.chars().rev() {
        match c {
            ')' | '>' => depth += 1,
            '(' | '<' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            ' ' | '(' => break,
            _ => name.push(c),
        }
    }
    name.iter().rev().collect::<String>().trim_start_matches(':').to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LISTING: &str = "unfinished outputgpuwhy: the code objects so far
0x1000  0x2000  Yes (*)     memory://7#offset=0x5555&size=37376
0x0800  __amd_rocclr_copyBuffer.kd
0x0840  void ns::scale<float, 4>(float*) [clone .kd]
1       breakpoint     keep y   <MULTIPLE>
1.1                         y   0x9000 in scale() at host.cc:3
1.2                         y   0x1100 <void ns::scale<float, 4>(float*)+4>
gpuwhy: no more code objects
[Inferior 1 (process 7) exited with code 012]
";

    #[test]
    fn a_location_counts_only_inside_a_code_object() {
        let mut watch = KernelWatch::new(Vendor::Amd, Some("scale"));
        assert!(watch.feed(LISTING.as_bytes()).ends_with(b"no more code objects\n"));
        assert_eq!(watch.search().unwrap().breakpoint, Breakpoint::WithoutLines);

        let mut watch = KernelWatch::new(Vendor::Amd, Some("scael"));
        watch.feed(LISTING.replace("0x1100", "0x9100").as_bytes());
        let search = watch.search().unwrap();
        assert_eq!((search.breakpoint, search.kernel_count), (Breakpoint::OnHost, 1));
        assert_eq!(watch.nearest_to("scal").unwrap(), "ns::scale");
        assert_eq!(watch.program_failure.unwrap(), "ended with status 10");
    }

    #[test]
    fn the_runtimes_own_kernels_are_not_the_programs() {
        let mut watch = KernelWatch::new(Vendor::Amd, None);
        watch.feed(LISTING.replace(" [clone .kd]", "").as_bytes());
        assert!(!watch.has_seen_code && !watch.is_answered);
    }

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn the_pieces_of_any_output_make_no_difference(
            bytes in crate::properties::damaged(LISTING.into()),
            size in 1..50_usize,
        ) {
            let [mut whole, mut pieces] = [(); 2].map(|()| KernelWatch::new(Vendor::Amd, Some("scale")));
            let length: usize = bytes.chunks(size).map(|piece| pieces.feed(piece).len()).sum();
            prop_assert_eq!(whole.feed(&bytes).len(), length);
            prop_assert_eq!(whole.search(), pieces.search());
        }
    }
}
