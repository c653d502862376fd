//! One step up a native stack: by `.eh_frame` where the code has it, and else by the frame pointer, as in JIT code.

use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, EvaluationResult, Location, NativeEndian};
use gimli::{Register, RegisterRule, UnwindContext, UnwindExpression, UnwindSection, UnwindTableRow, Value};

use super::word_at;
use crate::formats::elf::Elf;
use crate::formats::source::Source;

/// DWARF's numbers for the stack pointer, the frame pointer and the return address.
const NUMBERS: [u16; 3] = if cfg!(target_arch = "aarch64") { [31, 29, 30] } else { [7, 6, 16] };
const STACK_POINTER: Register = Register(NUMBERS[0]);
const FRAME_POINTER: Register = Register(NUMBERS[1]);
const RETURN_ADDRESS: Register = Register(NUMBERS[2]);
/// Pointer authentication signs a return address in the bits above these.
const ADDRESS_BITS: u64 = if cfg!(target_arch = "aarch64") { (1 << 48) - 1 } else { u64::MAX };
const MOST_OPERATIONS: u32 = 64;

type Frames<'a> = EhFrame<EndianSlice<'a, NativeEndian>>;

/// The registers of a function that waits for a call to return, as far as they are known.
#[derive(Clone, Default)]
pub struct Registers([Option<u64>; 32]);

impl Registers {
    pub fn new(return_address: u64, stack_pointer: u64, frame_pointer: u64) -> Self {
        let mut registers = Self::default();
        registers.set(RETURN_ADDRESS, Some(return_address));
        registers.set(STACK_POINTER, Some(stack_pointer));
        registers.set(FRAME_POINTER, Some(frame_pointer));
        registers
    }

    /// An address inside the call. The return address itself may belong to the next line, or the next function.
    pub fn call_address(&self) -> Option<u64> {
        (self.get(RETURN_ADDRESS)? & ADDRESS_BITS).checked_sub(1)
    }

    pub fn caller_by_frame_pointer(&self, memory: &dyn Source) -> Option<Self> {
        let record = self.get(FRAME_POINTER).filter(|record| Some(*record) >= self.get(STACK_POINTER))?;
        Some(Self::new(word_at(memory, record, 8)?, record.checked_add(16)?, word_at(memory, record, 0)?))
    }

    fn get(&self, register: Register) -> Option<u64> {
        *self.0.get(usize::from(register.0))?
    }

    fn set(&mut self, register: Register, value: Option<u64>) {
        if let Some(slot) = self.0.get_mut(usize::from(register.0)) {
            *slot = value;
        }
    }
}

/// The unwind tables of one file.
pub struct Tables {
    index: Vec<u8>,
    frames: Vec<u8>,
    frames_address: u64,
    bases: BaseAddresses,
}

impl Tables {
    pub fn read(elf: &Elf) -> Option<Self> {
        let (index_address, index) = elf.unwind_index()?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index_address);
        let header = EhFrameHdr::new(&index, NativeEndian).parse(&bases, 8).ok()?;
        let frames_address = header.eh_frame_ptr().direct().ok()?;
        let frames = elf.rest_of_section(frames_address)?;
        Some(Self { index, frames, frames_address, bases: bases.set_eh_frame(frames_address) })
    }

    /// `address` is that of the call, as the file numbers it. `None` if the tables do not cover it.
    pub fn caller(&self, address: u64, own: &Registers, memory: &dyn Source) -> Option<Registers> {
        let frames = EhFrame::new(&self.frames, NativeEndian);
        let header = EhFrameHdr::new(&self.index, NativeEndian).parse(&self.bases, 8).ok()?;
        let entry = header.table()?.lookup(address, &self.bases).ok()?.direct().ok()?;
        let offset = usize::try_from(entry.checked_sub(self.frames_address)?).ok()?;
        let entry = frames.fde_from_offset(&self.bases, offset.into(), EhFrame::cie_from_offset).ok()?;
        let mut context = UnwindContext::new();
        let row = entry.unwind_info_for_address(&frames, &self.bases, &mut context, address).ok()?;
        Step { frames: &frames, encoding: entry.cie().encoding(), own, memory }.apply(row)
    }
}

struct Step<'a> {
    frames: &'a Frames<'a>,
    encoding: gimli::Encoding,
    own: &'a Registers,
    memory: &'a dyn Source,
}

impl Step<'_> {
    fn apply(&self, row: &UnwindTableRow<usize>) -> Option<Registers> {
        let frame_address = match row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => self.own.get(*register)?.wrapping_add_signed(*offset),
            CfaRule::Expression(expression) => self.evaluate(expression, None)?,
        };
        let mut caller = self.own.clone();
        caller.set(STACK_POINTER, Some(frame_address));
        caller.set(RETURN_ADDRESS, None);
        for (register, rule) in row.registers() {
            let saved_at = |address| word_at(self.memory, address, 0);
            let value = match rule {
                RegisterRule::SameValue => self.own.get(*register),
                RegisterRule::Register(other) => self.own.get(*other),
                RegisterRule::Offset(offset) => saved_at(frame_address.wrapping_add_signed(*offset)),
                RegisterRule::Expression(place) => self.evaluate(place, Some(frame_address)).and_then(saved_at),
                _ => None,
            };
            caller.set(*register, value);
        }
        Some(caller)
    }

    /// Signal frames, and functions that align their stack, give their places as expressions.
    fn evaluate(&self, expression: &UnwindExpression<usize>, frame_address: Option<u64>) -> Option<u64> {
        let mut evaluation = expression.get(self.frames).ok()?.evaluation(self.encoding);
        evaluation.set_max_iterations(MOST_OPERATIONS);
        if let Some(frame_address) = frame_address {
            evaluation.set_initial_value(frame_address);
        }
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(self.own.get(register)?))
                }
                EvaluationResult::RequiresMemory { address, .. } => {
                    evaluation.resume_with_memory(Value::Generic(word_at(self.memory, address, 0)?))
                }
                EvaluationResult::Complete => break,
                _ => return None,
            };
        }
        match evaluation.result().first()?.location {
            Location::Address { address } => Some(address),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::embedded::SHIM;

    proptest! {
        #![proptest_config(crate::properties::config())]

        #[test]
        fn damaged_tables_find_a_return_address_only_in_the_memory(bytes in crate::properties::damaged(SHIM.to_vec())) {
            let memory = vec![7; 1 << 16];
            let own = Registers::new(0x0707_0707_0707_0707, 0x1000, 0x2000);
            let Some(tables) = Elf::parse(&bytes).ok().and_then(|elf| Tables::read(&elf)) else { return Ok(()) };
            for address in (0..bytes.len() as u64).step_by(997) {
                let found = tables.caller(address, &own, &memory).and_then(|caller| caller.get(RETURN_ADDRESS));
                prop_assert!(found.is_none_or(|found| own.0.contains(&Some(found))));
            }
        }
    }
}
