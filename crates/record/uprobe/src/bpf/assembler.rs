//! Encodes the few BPF instructions that our programs need.

use super::helper::Helper;
use std::os::fd::{AsRawFd, OwnedFd};

/// The first byte of an instruction. An operation, a condition or a width is added to some.
mod opcode {
    pub const ALU64: u8 = 0x07;
    pub const JUMP: u8 = 0x05;
    pub const LOAD: u8 = 0x61;
    pub const STORE: u8 = 0x63;
    pub const LOAD_WIDE: u8 = 0x18;
    pub const ATOMIC_ADD: u8 = 0xdb;
    pub const CALL: u8 = 0x85;
    pub const EXIT: u8 = 0x95;
    /// The operand is a register, and not a number.
    pub const FROM_REGISTER: u8 = 0x08;
}

/// What the kernel takes a 64-bit constant to be.
enum Immediate {
    Number = 0,
    /// The descriptor of a map, which it replaces with the map.
    Map = 1,
    /// The descriptor of an array, which it replaces with the address of the first value.
    MapValue = 2,
    /// The distance to one of the program's own functions, which it replaces with that function.
    Function = 4,
}

/// Calls take their arguments in `R1` to `R5`, clobber those, and return in `R0`. The other
/// registers survive calls, and are named for their use.
#[derive(Clone, Copy)]
pub enum Register {
    R0 = 0,
    R1 = 1,
    R2 = 2,
    R3 = 3,
    R4 = 4,
    R5 = 5,
    /// The program's argument: for a probe, the thread's registers.
    Context = 6,
    /// The record that is being written.
    Record = 7,
    /// The snapshot entry that is being written.
    Entry = 8,
    /// Any other value that has to survive a call.
    Saved = 9,
    /// The frame pointer, which is read-only.
    Frame = 10,
}

#[derive(Clone, Copy)]
pub enum Operand {
    Register(Register),
    Number(i32),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<i32> for Operand {
    fn from(number: i32) -> Self {
        Self::Number(number)
    }
}

#[derive(Clone, Copy)]
pub enum Arithmetic {
    Add = 0x00,
    Subtract = 0x10,
    Multiply = 0x20,
    Or = 0x40,
    And = 0x50,
    ShiftLeft = 0x60,
    ShiftRight = 0x70,
    Xor = 0xa0,
    Move = 0xb0,
    ShiftRightSigned = 0xc0,
}

#[derive(Clone, Copy)]
pub enum Condition {
    Equal = 0x10,
    Above = 0x20,
    AtLeast = 0x30,
    NotEqual = 0x50,
    AtLeastSigned = 0x70,
    Below = 0xa0,
    AtMost = 0xb0,
}

/// The size of a load or a store, in bytes.
#[derive(Clone, Copy)]
pub enum Width {
    Four = 0x00,
    Eight = 0x18,
}

#[derive(Clone, Copy)]
pub struct Label(usize);

#[derive(Default)]
pub struct Assembler {
    code: Vec<u64>,
    labels: Vec<usize>,
    jumps: Vec<(usize, Label)>,
    /// The instructions that refer to a function.
    references: Vec<(usize, Label)>,
}

impl Assembler {
    fn emit(&mut self, opcode: u8, to: u8, from: u8, offset: i16, number: i32) {
        let low = u32::from(offset as u16) << 16 | u32::from(from << 4 | to) << 8;
        self.code.push(u64::from(number as u32) << 32 | u64::from(low) | u64::from(opcode));
    }

    fn emit_with(&mut self, opcode: u8, to: Register, operand: Operand) {
        match operand {
            Operand::Register(from) => {
                self.emit(opcode | opcode::FROM_REGISTER, to as u8, from as u8, 0, 0)
            }
            Operand::Number(number) => self.emit(opcode, to as u8, 0, 0, number),
        }
    }

    fn emit_wide(&mut self, to: Register, meaning: Immediate, number: u64) {
        self.emit(opcode::LOAD_WIDE, to as u8, meaning as u8, 0, number as i32);
        self.emit(0, 0, 0, 0, (number >> 32) as i32);
    }

    pub fn compute(&mut self, operation: Arithmetic, to: Register, with: impl Into<Operand>) {
        self.emit_with(opcode::ALU64 | operation as u8, to, with.into());
    }

    pub fn set(&mut self, to: Register, from: impl Into<Operand>) {
        self.compute(Arithmetic::Move, to, from);
    }

    /// Loads a 64-bit constant.
    pub fn set_wide(&mut self, to: Register, number: u64) {
        self.emit_wide(to, Immediate::Number, number);
    }

    pub fn set_sum(&mut self, to: Register, base: Register, offset: impl Into<i32>) {
        self.set(to, base);
        self.compute(Arithmetic::Add, to, offset.into());
    }

    /// Loads a reference to a map, as helpers take it.
    pub fn set_map(&mut self, to: Register, map: &OwnedFd) {
        self.emit_wide(to, Immediate::Map, map.as_raw_fd() as u64);
    }

    /// Loads the address of the value of an array that has only one.
    pub fn set_map_value(&mut self, to: Register, map: &OwnedFd) {
        self.emit_wide(to, Immediate::MapValue, map.as_raw_fd() as u64);
    }

    /// Sets `R0` to this CPU's value in a map that has one for each, or else exits.
    pub fn find_value_of_cpu(&mut self, map: &OwnedFd) {
        self.set(Register::R1, 0);
        self.store(Width::Four, Register::Frame, super::stack::SITE_INDEX, Register::R1);
        self.set_map(Register::R1, map);
        self.set_sum(Register::R2, Register::Frame, super::stack::SITE_INDEX);
        self.call(Helper::MapLookupElem);
        self.exit_unless(Condition::NotEqual, Register::R0, 0);
    }

    pub fn load(&mut self, width: Width, to: Register, base: Register, offset: i16) {
        self.emit(opcode::LOAD | width as u8, to as u8, base as u8, offset, 0);
    }

    pub fn store(&mut self, width: Width, base: Register, offset: i16, from: Register) {
        self.emit(opcode::STORE | width as u8, base as u8, from as u8, offset, 0);
    }

    pub fn add_atomically(&mut self, base: Register, offset: i16, from: Register) {
        self.emit(opcode::ATOMIC_ADD, base as u8, from as u8, offset, 0);
    }

    pub fn call(&mut self, helper: Helper) {
        self.emit(opcode::CALL, 0, 0, 0, helper as i32);
    }

    /// Calls one of the program's own functions. Those follow the end of its main one.
    pub fn call_function(&mut self, function: Label) {
        const OWN_FUNCTION: u8 = 1;
        self.references.push((self.code.len(), function));
        self.emit(opcode::CALL, 0, OWN_FUNCTION, 0, 0);
    }

    /// Loads a reference to such a function, as helpers take it.
    pub fn set_function(&mut self, to: Register, function: Label) {
        self.references.push((self.code.len(), function));
        self.emit_wide(to, Immediate::Function, 0);
    }

    /// Returns zero, which tells the kernel to keep the probe, and to make no perf sample.
    pub fn exit(&mut self) {
        self.exit_with(0);
    }

    pub fn exit_with(&mut self, result: i32) {
        self.set(Register::R0, result);
        self.emit(opcode::EXIT, 0, 0, 0, 0);
    }

    pub fn exit_unless(&mut self, test: Condition, left: Register, right: impl Into<Operand>) {
        let onward = self.label();
        self.jump_if(test, left, right, onward);
        self.exit();
        self.place(onward);
    }

    /// Makes a label, which [`Self::place`] has to put somewhere.
    pub fn label(&mut self) -> Label {
        self.labels.push(usize::MAX / 2);
        Label(self.labels.len() - 1)
    }

    pub fn place(&mut self, label: Label) {
        self.labels[label.0] = self.code.len();
    }

    pub fn jump(&mut self, to: Label) {
        self.jumps.push((self.code.len(), to));
        self.emit(opcode::JUMP, 0, 0, 0, 0);
    }

    pub fn jump_if(
        &mut self,
        test: Condition,
        left: Register,
        right: impl Into<Operand>,
        to: Label,
    ) {
        self.jumps.push((self.code.len(), to));
        self.emit_with(opcode::JUMP | test as u8, left, right.into());
    }

    pub fn assemble(mut self) -> Vec<u64> {
        for (from, to) in self.jumps {
            let distance = i16::try_from(self.labels[to.0].cast_signed() - from.cast_signed() - 1);
            let distance = distance.expect("jumps stay within one step").cast_unsigned();
            self.code[from] |= u64::from(distance) << 16;
        }
        for (from, to) in self.references {
            self.code[from] |= (self.labels[to.0].wrapping_sub(from + 1) as u64) << 32;
        }
        self.code
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_counts_a_wide_constant_as_two_instructions() {
        let mut code = Assembler::default();
        let end = code.label();
        code.jump_if(Condition::Equal, Register::R1, -1, end);
        code.set_wide(Register::Saved, 0x1122_3344_5566_7788);
        code.place(end);
        code.exit();
        let expected =
            [0xffff_ffff_0002_0115, 0x5566_7788_0000_0918, 0x1122_3344 << 32, 0xb7, 0x95];
        assert_eq!(code.assemble(), expected);
    }
}
