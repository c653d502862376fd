//! One thread's Python frames, read from the interpreter's memory while that thread waits.

use super::python_layout::Layout;
use super::python_lines::lines_after_first;
use super::{MOST_FRAMES, bytes_at, word_at};
use crate::formats::elf::Elf;
use crate::formats::source::Source;
use crate::snapshot::stack::{Frame, Language};

/// Other threads run on, so a list may change, or even loop, while it is read.
const LONGEST_LIST: usize = 4096;
const LONGEST_TEXT: u64 = 4096;
const LONGEST_LINE_TABLE: u64 = 16 << 20;
/// `pthread_self` is the thread pointer on x86-64, and lies at most this far below it on aarch64.
const THREAD_BLOCK: u64 = 4096;
const FIRST_OWNER_THAT_IS_C: u8 = 3;
/// Releases before 3.11 do not export their number, but each brought a function.
const FIRST_EXPORTED_BY: [(&str, u8); 3] = [("Py_NewRef", 10), ("PyFrame_GetBack", 9), ("PyConfig_Clear", 8)];

/// The file that holds CPython: `libpython`, or a program that has it built in. Extensions need its exports, so they
/// are there even when it is stripped.
#[derive(Clone, Copy)]
pub struct Python {
    /// The address of `_PyRuntime`, and the `N` of release 3.N. `None` for a release before 3.8.
    runtime: Option<(u64, u8)>,
}

impl Python {
    pub fn find(elf: &Elf) -> Option<Self> {
        let stated = elf.address_of("Py_Version").and_then(|address| elf.word_at(address));
        let by_exports = FIRST_EXPORTED_BY.iter().find(|(name, _)| elf.exports(name)).map(|(_, minor)| *minor);
        let minor = stated.map(|version| (version >> 16) as u8).or(by_exports);
        elf.exports("PyEval_EvalCode").then(|| Self { runtime: elf.address_of("_PyRuntime").zip(minor) })
    }

    /// `bias` is what the loader added to the file's addresses. A thread that runs no Python code has no frames.
    pub fn frames(self, memory: &dyn Source, bias: u64, thread_pointer: u64) -> Result<Vec<Frame>, String> {
        let (runtime, minor) = self.runtime.ok_or("the frames of a Python before 3.8 cannot be read")?;
        let runtime = runtime.wrapping_add(bias);
        let layout =
            Layout::of(minor, memory, runtime).ok_or(format!("the frames of Python 3.{minor} cannot be read"))?;
        let reader = FrameReader { memory, layout };
        let newest = reader.newest_frame(runtime, thread_pointer);
        let mut frames = Vec::new();
        for frame in reader.list(newest, layout.frame_previous).take(MOST_FRAMES).filter(|it| !reader.is_c(*it)) {
            frames.push(reader.frame(frame).ok_or(format!("a frame of Python 3.{minor} is not laid out as usual"))?);
        }
        Ok(frames)
    }
}

struct FrameReader<'a> {
    memory: &'a dyn Source,
    layout: Layout,
}

impl FrameReader<'_> {
    fn word(&self, address: u64, offset: u64) -> Option<u64> {
        word_at(self.memory, address, offset)
    }

    fn pointer(&self, address: u64, offset: u64) -> Option<u64> {
        self.word(address, offset).filter(|pointer| *pointer != 0)
    }

    fn number(&self, address: u64, offset: u64) -> Option<i32> {
        bytes_at(self.memory, address, offset).map(i32::from_ne_bytes)
    }

    fn list(&self, first: Option<u64>, next: u64) -> impl Iterator<Item = u64> {
        std::iter::successors(first, move |entry| self.pointer(*entry, next)).take(LONGEST_LIST)
    }

    fn newest_frame(&self, runtime: u64, thread_pointer: u64) -> Option<u64> {
        let layout = &self.layout;
        for interpreter in self.list(self.pointer(runtime, layout.runtime_interpreters), layout.interpreter_next) {
            for thread in self.list(self.pointer(interpreter, layout.interpreter_threads), layout.thread_next) {
                let is_ours = thread_pointer.wrapping_sub(self.word(thread, layout.thread_id)?) < THREAD_BLOCK;
                if let Some(frame) = is_ours.then(|| self.frame_of(thread)).flatten() {
                    return Some(frame);
                }
            }
        }
        None
    }

    fn frame_of(&self, thread: u64) -> Option<u64> {
        let frame_or_record = self.pointer(thread, self.layout.thread_frame)?;
        self.layout.record_frame.map_or(Some(frame_or_record), |offset| self.pointer(frame_or_record, offset))
    }

    fn is_c(&self, frame: u64) -> bool {
        let owner = self.layout.frame_owner.and_then(|offset| bytes_at(self.memory, frame, offset));
        owner.is_some_and(|[owner]| owner >= FIRST_OWNER_THAT_IS_C)
    }

    fn frame(&self, frame: u64) -> Option<Frame> {
        // From 3.14 on, the low bits say how the reference is counted.
        let code = self.word(frame, self.layout.frame_code)? & !7;
        Some(Frame {
            language: Language::Python,
            function: Some(self.string(self.word(code, self.layout.code_name)?)?),
            file: Some(self.string(self.word(code, self.layout.code_file)?)?),
            line: self.line(frame, code),
            ..Frame::default()
        })
    }

    fn line(&self, frame: u64, code: u64) -> Option<u32> {
        let layout = &self.layout;
        let offset = match layout.minor {
            ..=9 => u64::try_from(self.number(frame, layout.frame_instruction)?).ok()?,
            10 => 2 * u64::try_from(self.number(frame, layout.frame_instruction)?).ok()?,
            _ => self.word(frame, layout.frame_instruction)?.checked_sub(self.instructions(frame, code)?)?,
        };
        let table = self.word(code, layout.code_lines)?;
        let length = self.word(table, layout.object_header).filter(|length| *length <= LONGEST_LINE_TABLE)?;
        // The length and the hash come before the bytes.
        let table = self.memory.read(table.checked_add(layout.object_header + 16)?, length).ok()?;
        let first = i64::from(self.number(code, layout.code_first_line)?);
        u32::try_from(first + lines_after_first(layout.minor, &table, offset)?).ok()
    }

    fn instructions(&self, frame: u64, code: u64) -> Option<u64> {
        let Some((index, list)) = self.layout.copies else { return code.checked_add(self.layout.code_instructions) };
        // The list begins with its length.
        let index = u64::try_from(self.number(frame, index)?).ok()?;
        self.word(self.word(code, list)?, 8 * (index + 1))
    }

    /// Names in code objects are always compact: their text follows their header.
    fn string(&self, string: u64) -> Option<String> {
        let layout = &self.layout;
        let length = self.word(string, layout.object_header).filter(|length| *length <= LONGEST_TEXT)?;
        let flags = self.number(string, layout.object_header + 16)? >> layout.kind_bit;
        let width = Some(flags as u64 & 7).filter(|width| width.is_power_of_two())?;
        let is_ascii = flags & 16 != 0;
        let start = string.checked_add(if is_ascii { layout.text.0 } else { layout.text.1 })?;
        let bytes = self.memory.read(start, length * width).ok()?;
        let mut utf8 = Vec::new();
        for unit in bytes.chunks_exact(width as usize) {
            let code_point = unit.iter().rev().fold(0, |high, byte| high << 8 | u32::from(*byte));
            match char::from_u32(code_point) {
                Some(c) => utf8.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
                // A path's byte that is not UTF-8 travels as the low half of a surrogate.
                None => utf8.push(code_point as u8),
            }
        }
        Some(crate::text::from_bytes(&utf8))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::properties::config())]

        /// Small words point back into the memory, so its lists loop.
        #[test]
        fn any_memory_gives_few_frames(words in prop::collection::vec(0..100_u64, 200), minor in 7..17_u8) {
            let memory: Vec<u8> = words.iter().flat_map(|word| (8 * word).to_ne_bytes()).collect();
            let frames = Python { runtime: Some((0, minor)) }.frames(&memory, 0, 1000);
            prop_assert!(frames.unwrap_or_default().len() <= MOST_FRAMES);
        }
    }
}
