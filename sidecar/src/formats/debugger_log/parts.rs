//! Reads a line by its parts: a status with the call that gave it, or something of the GPU stack beside a trouble.

use std::ops::Range;

use super::Found;
use super::patterns::{Patterns, StatusText};
use crate::catalogue::libraries::{Name, classify, titled};
use crate::catalogue::messages::STATUS;
use crate::catalogue::messages::line::{Tone, tone_of, trimmed};
use crate::catalogue::messages::parts::{
    API_FAMILIES, ApiFamily, DEVICE_NODES, NEGATED_WORDS, NEGATIONS, Part, START_CALLS, TOOLS, TROUBLE_WORDS, Trouble,
};
use crate::catalogue::statuses::{self, Api, STATUSES, Status};
use crate::catalogue::{Vendor, targets};
use crate::text::base_name;

/// Words that may stand between a title and its trouble. Any other makes it an adjective: "the CUDA plug-in".
#[rustfmt::skip]
const FILLERS: [&str; 46] = [
    "a", "an", "any", "are", "be", "been", "could", "compatible", "drivers", "dynamic", "dynamically", "enabled", "has",
    "is", "libraries", "library", "runtime", "shared", "suitable", "support", "the", "to", "version", "was", "were",
    "with", "backend", "usable", "supported", "valid", "capable", "installation", "toolkit", "offload", "api", "call",
    "driver", "device", "devices", "gpu", "gpus", "for", "does", "platform", "visible", "active",
];

struct Word<'a> {
    text: &'a str,
    lower: &'a str,
    start: usize,
    /// A stop, a comma, a colon or a bracket follows.
    ends_phrase: bool,
}

impl Word<'_> {
    fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

/// A part where the line has it.
struct Named {
    part: Part,
    at: usize,
    name: String,
    vendor: Option<Vendor>,
    /// It is an ordinary word, and not a name of a file or function.
    is_prose: bool,
}

struct Sentence<'a> {
    line: &'a str,
    lower: &'a str,
    words: Vec<Word<'a>>,
}

pub fn read(line: &str, status_text: Option<StatusText>, patterns: &Patterns) -> Option<Found> {
    let lower = line.to_ascii_lowercase();
    let sentence = Sentence::new(line, &lower);
    let named = sentence.parts();
    let troubles = sentence.troubles();
    sentence
        .status(&named, &troubles, status_text)
        .or_else(|| sentence.part_beside_trouble(&named, &troubles, patterns))
}

impl<'a> Sentence<'a> {
    fn new(line: &'a str, lower: &'a str) -> Self {
        let mut words = Vec::new();
        let mut start = 0;
        for piece in line.split_inclusive(|c: char| !c.is_ascii_alphanumeric() && !"_./+-'".contains(c)) {
            let text = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
            let at = start + text.len() - text.trim_start_matches('\'').len();
            let end = start + text.len();
            start += piece.len();
            let ends_phrase = !line[end..].starts_with(' ') || line[end..].starts_with(" (");
            // "GPU/TPU" and "Driver/library" are two words, and a path is one.
            let is_pair = text.matches('/').count() == 1 && !text.contains('.') && !text.starts_with('/');
            let middle = if is_pair { line[at..end].find('/').map(|slash| at + slash) } else { None };
            for span in middle.map_or([at..at, at..end], |slash| [at..slash, slash + 1..end]) {
                if !span.is_empty() {
                    words.push(Word {
                        text: &line[span.clone()],
                        lower: &lower[span.clone()],
                        start: span.start,
                        ends_phrase,
                    });
                }
            }
        }
        Self { line, lower, words }
    }

    fn parts(&self) -> Vec<Named> {
        let mut named = Vec::new();
        let vendor_of_line = self.words.iter().find_map(|word| family_called(word)).map(|family| family.vendor);
        for (at, word) in self.words.iter().enumerate() {
            let mut add = |part, name: &str, vendor, is_prose| {
                named.push(Named { part, at, name: name.to_owned(), vendor, is_prose });
            };
            if word.text.bytes().all(|byte| !byte.is_ascii_alphabetic()) {
                continue;
            }
            if let Some((part, name, vendor)) = exact_part(word.text) {
                add(part, name, Some(vendor), false);
                continue;
            }
            let next = self.words.get(at + 1).map_or("", |next| next.lower);
            // As in `the "cuda" shared library`.
            let bare = if next == "shared" { classify(&format!("lib{}", word.text)).library() } else { None };
            // Every title of one word has a capital inside, and the look-up is slow.
            let may_be_title = word.text[1..] != word.lower[1..] && !["device", "devices"].contains(&next);
            let title = if may_be_title { titled(word.text) } else { None };
            if let Some(library) = bare.or(title) {
                add(Part::Library, library.stem, Some(library.vendor), true);
            }
            let family = family_called(word);
            let previous = self.words[..at].iter().rev().take(2).find_map(family_called).filter(|it| it.is_stack);
            match word.lower {
                "gpu" | "gpus" => add(Part::Gpu, word.text, vendor_of_line, true),
                "architecture" if vendor_of_line.is_some() => add(Part::Gpu, word.text, vendor_of_line, true),
                "amdgpu" => add(Part::Gpu, word.text, Some(Vendor::Amd), true),
                "device" | "devices" if previous.is_some() => add(Part::Gpu, word.text, vendor_of_line, true),
                "driver" | "drivers" if previous.is_some() => add(Part::Driver, word.text, vendor_of_line, true),
                _ if family.is_some() => add(Part::Stack, word.text, family.map(|it| it.vendor), true),
                _ => {}
            }
        }
        // Of "supported: [gfx1030 gfx1100], found: gfx1150", the GPU is the one that is in no list.
        let is_target = |at: usize| named.iter().any(|it| it.part == Part::Target && it.at == at);
        let is_listed = |it: &&Named| {
            let follows_bracket = self.line[..self.words[it.at].start].trim_end_matches('\'').ends_with('[');
            it.part == Part::Target && (follows_bracket || is_target(it.at + 1) || is_target(it.at.wrapping_sub(1)))
        };
        let listed: Vec<_> = named.iter().filter(is_listed).map(|it| it.at).collect();
        if named.iter().filter(|it| it.part == Part::Target).count() > listed.len() {
            named.retain(|it| !listed.contains(&it.at));
        }
        named
    }

    /// Each with the words that say it.
    fn troubles(&self) -> Vec<(Trouble, Range<usize>)> {
        let mut troubles = Vec::new();
        for (at, word) in self.words.iter().enumerate() {
            for (trouble, phrases) in TROUBLE_WORDS {
                let rest = &self.lower[word.start..];
                let is_here = |phrase: &&&str| begins(rest, phrase) && phrase.split(' ').next() == Some(word.lower);
                if let Some(phrase) = phrases.iter().find(is_here) {
                    troubles.push((*trouble, at..self.words.len().min(at + phrase.split(' ').count())));
                }
            }
            let Some((trouble, _)) = NEGATED_WORDS.iter().find(|(_, verbs)| verbs.contains(&word.lower)) else {
                continue;
            };
            if let Some(failure) = self.failure_after(at) {
                troubles.push((*trouble, at..failure + 1));
            } else if let Some(negation) = self.negation_before(at) {
                troubles.push((*trouble, negation..at + 1));
            }
        }
        troubles
    }

    /// "initialization failed", or "initializing the HSA runtime failed".
    fn failure_after(&self, verb: usize) -> Option<usize> {
        let mut at = verb + 1;
        if self.words[verb].lower.ends_with("ing") {
            at += self.words[at..].iter().take(4).take_while(|word| is_filler(word) && !word.ends_phrase).count();
        }
        ["failed", "failure", "error"].contains(&self.words.get(at)?.lower).then_some(at)
    }

    /// "could not be found", or "no compatible GPU was found", which reaches further.
    fn negation_before(&self, verb: usize) -> Option<usize> {
        for (distance, at) in (0..verb).rev().take(7).enumerate() {
            let word = &self.words[at];
            // A comma may be that of a list, as in "no OpenCL, HIP or CUDA platform found".
            let stops: &[char] = if distance < 3 { &[':', ',', '.', ';', ']'] } else { &[':', '.', ';', ']'] };
            if self.line[word.end()..].starts_with(stops) {
                return None;
            }
            let reaches_far = word.lower == "no" && self.words[at + 1].lower != "longer";
            if reaches_far || distance < 3 && NEGATIONS.contains(&word.lower) {
                return Some(at);
            }
        }
        None
    }

    fn status(&self, named: &[Named], troubles: &[(Trouble, Range<usize>)], text: Option<StatusText>) -> Option<Found> {
        let by_name = self.words.iter().find_map(|word| status_named(word).map(|(name, vendor)| (name, vendor, word)));
        let (name, vendor, mut span) = match by_name {
            Some((name, vendor, word)) => (name, vendor, word.start..word.end()),
            None => {
                let by_text = text.map(|(status, span)| (self.in_own_api(status), span));
                let (status, span) =
                    by_text.or_else(|| self.by_common_text(named)).or_else(|| self.by_number(named))?;
                (status.names[0], status.api.vendor(), span)
            }
        };
        let calls = named.iter().filter(|it| matches!(it.part, Part::StartCall | Part::Call));
        let queue = self.words.iter().any(|word| word.lower == "queue").then(|| "a queue".to_owned());
        let call = calls.min_by_key(|call| self.words[call.at].start.abs_diff(span.start));
        let is_start = |(trouble, words): &(Trouble, Range<usize>)| {
            *trouble == Trouble::NotStarted && self.words[words.end - 1].end() < span.start
        };
        let mut found = Found::new(&STATUS, 0..0);
        found.sighting.subject = Some(name.to_owned());
        found.sighting.vendor = Some(vendor);
        found.sighting.call =
            call.map(|call| call.name.clone()).or(troubles.iter().any(is_start).then(|| "init".to_owned())).or(queue);

        // A name alone is no event: something has to say that it was returned.
        let has_trouble = self.words.iter().any(|word| ["failed", "fails", "failure", "error"].contains(&word.lower));
        let is_explained =
            self.line.get(span.end..).is_some_and(|after| after.starts_with(": ") || after.starts_with(" ("));
        let is_told = self.words.iter().any(|word| ["returned", "get", "got", "gives", "hit"].contains(&word.lower));
        let gap = |call: &Named| {
            self.words[call.at].end().abs_diff(span.start).min(self.words[call.at].start.abs_diff(span.end))
        };
        let follows_call = call.is_some_and(|call| gap(call) <= 8);
        let has_level = tone_of(&self.line[..span.start]) != Tone::Plain;
        if by_name.is_some() && !(has_trouble || is_explained || is_told || has_level || follows_call) {
            found.sighting.tone = Some(Tone::Unclear);
        }
        // The message begins with its call, or with the "CUDA error" before it.
        let leads = named.iter().filter(|it| matches!(it.part, Part::StartCall | Part::Call | Part::Stack));
        let lead =
            leads.map(|it| self.words[it.at].start).rfind(|start| *start < span.start && span.start - start < 120);
        span.start = lead.unwrap_or(span.start);
        found.span = span;
        Some(found)
    }

    /// CUDA and HIP share most texts.
    fn in_own_api(&self, status: &'static Status) -> &'static Status {
        let mut families =
            self.words.iter().filter_map(|word| family_called(word).or_else(|| family_of_call(word.text)));
        let api = families.find_map(|family| family.api.filter(|api| matches!(api, Api::Cuda | Api::Hip)));
        STATUSES.iter().find(|it| Some(it.api) == api && it.text == status.text).unwrap_or(status)
    }

    /// The APIs that the line names, each with the number of its word.
    fn apis(&self, named: &[Named]) -> Vec<(Api, usize)> {
        let family = |word| family_called(word).or_else(|| family_of_call(word.text));
        named.iter().rev().filter_map(|it| Some((family(&self.words[it.at])?.api?, it.at))).collect()
    }

    /// "CUDA error: out of memory". Such a text counts only after its API's word and a colon, a comma or a quote.
    fn by_common_text(&self, named: &[Named]) -> Option<StatusText> {
        for (api, at) in self.apis(named) {
            for pair in self.words[at..].windows(2).take(14) {
                let word = &pair[1];
                let is_set_off = self.line[..word.start].trim_end().ends_with([':', ',', '\'', '"', '(', '-', '>'])
                    || pair[0].lower == "error";
                let rest = &self.lower[word.start..];
                let has_text = |status: &&Status| {
                    let text = rest.get(..status.text.len()).filter(|text| text.eq_ignore_ascii_case(status.text));
                    let goes_on = rest.get(status.text.len()..).is_some_and(|after| {
                        after.starts_with(char::is_alphanumeric) || status.text.len() < 12 && after.starts_with(' ')
                    });
                    status.api == api && text.is_some_and(|text| !text.is_empty()) && !goes_on
                };
                if !is_set_off {
                    continue;
                }
                if let Some(status) = STATUSES.iter().filter(has_text).max_by_key(|status| status.text.len()) {
                    // TensorFlow calls every error unknown, with its number, when it has no driver to ask for the name.
                    let is_numbered = rest.starts_with("unknown error (");
                    return (!is_numbered).then_some((status, word.start..word.start + status.text.len()));
                }
            }
        }
        None
    }

    /// "cuInit(0) failed with error code 100", or "CUDA error 35". Any other word before the number rules it out.
    fn by_number(&self, named: &[Named]) -> Option<StatusText> {
        #[rustfmt::skip]
        const LINKS: [&str; 29] = [
            "api", "call", "code", "cuda", "curesult", "driver", "err", "errno", "error", "failed", "fails", "failure",
            "gave", "gives", "hip", "hsa", "init", "library", "rc", "res", "result", "ret", "return", "returned",
            "returns", "runtime", "status", "unknown", "with",
        ];
        const UNITS: [&str; 9] = ["s", "ms", "us", "ns", "times", "calls", "devices", "gpus", "bytes"];
        for (api, at) in self.apis(named) {
            let mut from = self.words[at].end();
            // A call through a pointer is `(*name)(arguments)`.
            let after_name = self.line[from..].strip_prefix(')').unwrap_or(&self.line[from..]);
            let arguments = after_name.strip_prefix('(').or(after_name.strip_prefix(" (0"));
            if let Some((_, rest)) = arguments.and_then(|inside| inside.split_once(')')) {
                from = self.line.len() - rest.len();
            }
            // A column of a table, an offset in a backtrace, or a comparison.
            let rest = &self.line[from..];
            if rest.starts_with("   ") || ["+", "!", ",", ";", "=="].iter().any(|it| rest.trim_start().starts_with(it))
            {
                continue;
            }
            let following: Vec<_> = self.words[at..].iter().filter(|word| word.start >= from).take(9).collect();
            let links = following.iter().take_while(|word| LINKS.contains(&word.lower)).count();
            let is_after_failed_start = self.lower[..self.words[at].start].ends_with("failed to initialize ");
            let says_failure = is_after_failed_start && rest.starts_with(": ")
                || following[..links].iter().any(|it| it.lower.starts_with("err") || it.lower.starts_with("fail"));
            let is_call = family_of_call(self.words[at].text).is_some();
            let is_start = START_CALLS.contains(&self.words[at].text);
            let Some(number) = following.get(links) else { continue };
            if following.get(links + 1).is_some_and(|next| UNITS.contains(&next.lower)) {
                continue;
            }
            let Some(status) = status_numbered(api, number.lower) else { continue };
            // What cudaGetDeviceCount "returned" may be a count.
            let is_count = self.words[at].text.ends_with("Count") && status.number <= 16;
            if says_failure || is_call && !is_count && (is_start || links > 0) {
                return Some((status, number.start..number.end()));
            }
        }
        None
    }

    fn part_beside_trouble(
        &self,
        named: &[Named],
        troubles: &[(Trouble, Range<usize>)],
        patterns: &Patterns,
    ) -> Option<Found> {
        for message in &patterns.of_parts {
            let (part, wanted) = message.beside?;
            for it in named.iter().filter(|it| it.part == part) {
                let mut beside = troubles
                    .iter()
                    .filter(|(trouble, words)| wanted.contains(trouble) && self.is_about(it, *trouble, words));
                let Some((_, words)) = beside.next() else { continue };
                let span = self.words[it.at.min(words.start)].start..self.words[it.at.max(words.end - 1)].end();
                let line = crate::catalogue::messages::line::Line {
                    before: &self.line[..span.start],
                    words: &self.line[span.clone()],
                    after: &self.line[span.end..],
                };
                if message.only_if.is_some_and(|holds| !holds(&line)) {
                    continue;
                }
                let mut found = Found::new(message, span);
                found.sighting.vendor = it.vendor;
                match part {
                    Part::Library => found.sighting.library = Some(it.name.clone()),
                    Part::StartCall | Part::Call => found.sighting.call = Some(it.name.clone()),
                    _ if !it.is_prose => found.sighting.subject = Some(it.name.clone()),
                    _ => {}
                }
                return Some(found);
            }
        }
        None
    }

    /// Whether the trouble in those words is that part's.
    fn is_about(&self, named: &Named, trouble: Trouble, words: &Range<usize>) -> bool {
        let is_after = named.at >= words.end;
        let between = if is_after { words.end..named.at } else { (named.at + 1).min(words.start)..words.start };
        let between = &self.words[between];
        let says_no_other_thing = self.words[words.start].lower == "no" && words.len() > 2;
        let from_first_to_last = &self.words[named.at.min(words.start)..named.at.max(words.start)];
        let is_in_other_sentence = from_first_to_last.iter().any(|word| self.line[word.end()..].starts_with(". "));
        let is_after_preposition = between.first().is_some_and(|word| ["to", "for", "with"].contains(&word.lower));
        match named.part {
            _ if trouble == Trouble::FallsBack => true,
            // "no CUDA device found", but neither "no CUDA errors found" nor "cuda: no file found".
            _ if named.is_prose && self.words[words.start].lower == "no" => {
                words.contains(&named.at) && self.words[named.at..words.end - 1].iter().skip(1).all(is_filler)
            }
            // In "no debugging symbols found in libcuda.so", the library is there.
            Part::Library | Part::Tool if is_after && says_no_other_thing => false,
            // In "the order is not visible to CUDA", so is CUDA.
            _ if named.is_prose && trouble == Trouble::Missing && is_after && is_after_preposition => false,
            _ if trouble == Trouble::NotBuilt => between.len() <= 5,
            Part::Target if trouble == Trouble::Missing && is_in_other_sentence => false,
            // Its line is about little else.
            Part::Target | Part::DeviceNode => between.len() <= 20,
            // "error: undefined symbol: cuInit" is the linker's, and "failed call to cuInit" is a program's.
            Part::StartCall | Part::Call if is_after => {
                let is_link = |word: &Word| ["call", "calling", "to", "in", "from", "when", "on"].contains(&word.lower);
                between.iter().all(is_link) && !self.line[self.words[words.end - 1].end()..].starts_with(':')
            }
            // Only its arguments may come between. A start's own words come after a colon.
            Part::StartCall | Part::Call => {
                let gap = &self.line
                    [self.words[named.at].end()..self.words[words.start].start.max(self.words[named.at].end())];
                let is_own = named.part == Part::StartCall && gap.starts_with(": ") && between.len() <= 2;
                let is_noun = self.words[words.start].lower == "error" && !self.words[words.start].ends_phrase;
                let gap = gap.rsplit_once(')').map_or(gap, |(_, rest)| rest).trim_matches([' ', ':', '\'', '`', '"']);
                is_own || ["", "call", "returned", "returned an"].contains(&gap) && !is_noun
            }
            _ if !named.is_prose => between.len() <= if is_after { 6 } else { 4 },
            _ => {
                // In "failed to load TensorRT engine", the noun is the engine.
                let mut following = self.words[named.at..].windows(2).take_while(|pair| !pair[0].ends_phrase);
                let is_preposition =
                    |word: &Word| ["on", "in", "at", "from", "by", "with", "or", "and"].contains(&word.lower);
                let next = following.find(|pair| is_preposition(&pair[1]) || !is_filler(&pair[1]));
                let ends_here = next.is_none_or(|pair| is_preposition(&pair[1]));
                let is_label = is_after && self.line[self.words[words.end - 1].end()..].starts_with([':', ']']);
                between.len() <= 4 && between.iter().all(is_filler) && (!is_after || ends_here) && !is_label
            }
        }
    }
}

/// Each word is held against whole tables, and nearly always differs in its first letter.
fn begins(text: &str, start: &str) -> bool {
    text.as_bytes().first() == start.as_bytes().first() && text.starts_with(start)
}

fn is_filler(word: &Word) -> bool {
    FILLERS.contains(&word.lower) || family_called(word).is_some() || word.text.starts_with(char::is_numeric)
}

/// A part that has a name of its own.
fn exact_part(word: &str) -> Option<(Part, &str, Vendor)> {
    let name = base_name(word);
    if name.starts_with("lib") || name.contains(".so") {
        let file = trimmed(word);
        match classify(file) {
            // A header or a directory may be named like a library.
            Name::Library(library) if file.contains(".so") || !base_name(file).contains('.') => {
                return Some((Part::Library, file, library.vendor));
            }
            Name::PlugIn(vendor) if file.contains(".so") => return Some((Part::Library, file, vendor)),
            _ => {}
        }
    }
    if let Some((_, vendor)) = DEVICE_NODES.iter().find(|(node, _)| begins(word, node)) {
        return Some((Part::DeviceNode, word, *vendor));
    }
    if let Some((tool, vendor)) = TOOLS.iter().find(|(tool, _)| name.strip_suffix(".10.bc").unwrap_or(name) == *tool) {
        return Some((Part::Tool, tool, *vendor));
    }
    if let Some(family) = family_of_call(word) {
        return Some((if START_CALLS.contains(&word) { Part::StartCall } else { Part::Call }, word, family.vendor));
    }
    // rocBLAS and hipBLASLt keep a file of kernels for each target.
    let word = if name.starts_with("Tensile") { name.rsplit('_').next()?.split('.').next()? } else { word };
    // "gfx11" is a whole generation.
    let is_target = [("gfx", 3), ("sm_", 2), ("compute_", 2)].into_iter().any(|(prefix, shortest)| {
        word.strip_prefix(prefix)
            .is_some_and(|rest| (shortest..=5).contains(&rest.len()) && rest.starts_with(char::is_numeric))
    });
    if is_target {
        return Some((Part::Target, word, targets::vendor(word)));
    }
    for vendor in Vendor::ALL {
        if word == vendor.debugger() {
            return Some((Part::Debugger, word, vendor));
        }
        if vendor.prefix_variables().contains(&word) {
            return Some((Part::InstallVariable, word, vendor));
        }
    }
    let vendor = if word.starts_with("CUDA") { Vendor::Nvidia } else { Vendor::Amd };
    word.ends_with("_VISIBLE_DEVICES").then_some((Part::VisibilityVariable, word, vendor))
}

/// "CUDA", "cuBLAS" or "ROCm-capable".
fn family_called(word: &Word) -> Option<&'static ApiFamily> {
    let stem = ["-capable", "-enabled", "-compatible"].iter().find_map(|suffix| word.lower.strip_suffix(suffix));
    let name = stem.unwrap_or(word.lower);
    API_FAMILIES.iter().find(|family| begins(name, family.prefix) && family.prefix == name && name != "cu")
}

/// `cuMemAlloc_v2`, `cublasSgemm` or `hsa_init`, but not the title `cuDNN` or the type `hipError_t`.
fn family_of_call(word: &str) -> Option<&'static ApiFamily> {
    let family = API_FAMILIES.iter().find(|family| begins(word, family.prefix))?;
    let rest = &word[family.prefix.len()..];
    let is_camel = matches!(rest.as_bytes(), [b'A'..=b'Z', b'a'..=b'z', ..]);
    let is_snake = rest.starts_with('_') && ["hsa", "rocblas", "amdsmi", "rsmi"].contains(&family.prefix);
    let is_constant = ["Err", "Success", "Status", "_status", "Exception"].iter().any(|it| rest.contains(it));
    let is_name = rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !rest.ends_with("_t");
    ((is_camel || is_snake) && is_name && (!is_constant || rest == "GetLastError")).then_some(family)
}

/// A status of the catalogue under its first name, or any other that has the form of one.
fn status_named<'a>(word: &Word<'a>) -> Option<(&'a str, Vendor)> {
    // Python's enums come with their type.
    let (name, lower) = (word.text.rsplit('.').next()?, word.lower.rsplit('.').next()?);
    let family = API_FAMILIES.iter().find(|family| begins(lower, family.prefix))?;
    if let Some(status) = statuses::named(name) {
        return Some((status.names[0], status.api.vendor()));
    }
    let rest = lower[family.prefix.len()..].trim_start_matches('_');
    let detail = rest.strip_prefix("error").or(rest.strip_prefix("status")).map(|it| it.trim_start_matches('_'));
    let is_other = |detail: &str| {
        ["success", "string", "name", "check", "info", "to", "code"].iter().any(|it| detail.starts_with(it))
    };
    let has_form = detail.is_some_and(|detail| detail.len() > 4 && !is_other(detail))
        || name.starts_with("CUFFT_") && (lower.ends_with("_error") || lower.ends_with("_failed"));
    (has_form && family.prefix != "cu" && !name.contains(['/', '-'])).then_some((name, family.vendor))
}

fn status_numbered(api: Api, word: &str) -> Option<&'static Status> {
    if let Some(digits) = word.strip_prefix("0x") {
        return api.status(u32::from_str_radix(digits, 16).ok()?);
    }
    // Some programs print HSA's in hexadecimal with no 0x.
    let bare_hex = || api.status(u32::from_str_radix(word, 16).ok().filter(|number| *number >= 0x1000)?);
    api.status(word.parse().ok()?).or_else(bare_hex)
}
