//! Fetch programs, which take a [`crate::snapshot`] at a probe. Each step gives one word, and there
//! are no loops. The agent interprets them, and the kernel engine translates them to BPF.

pub const MOST_STEPS: usize = 240;
/// The most that one step reads.
pub const LONGEST_READ: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Operation {
    /// Gives `number`.
    Constant = 0,
    /// Takes and gives the module's load bias, as the register [`crate::snapshot::BIAS`].
    Bias = 1,
    /// Takes and gives the register whose DWARF number is `number`; of a vector, its low 8 bytes.
    Register = 2,
    /// Takes `size` bytes at `number` past the first operand. Gives them unsigned, or 0 after a fault.
    Load = 3,
    /// Takes the string at the first operand, up to `number` bytes. Its word is of no use.
    Text = 4,
    /// Takes `number` bytes at the first operand, or none. Its word is of no use.
    Block = 5,
    Add = 6,
    Subtract = 7,
    Multiply = 8,
    And = 9,
    Or = 10,
    /// Shifts are by the low six bits of the second operand.
    ShiftLeft = 11,
    ShiftRight = 12,
    ShiftRightSigned = 13,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, align(8))]
pub struct Step {
    pub number: u64,
    pub operation: Operation,
    /// From 1 to 8.
    pub size: u8,
    /// The places of earlier steps.
    pub operands: [u8; 2],
}

impl Step {
    /// As it lies in memory.
    pub fn bytes(&self) -> impl Iterator<Item = u8> + use<> {
        let Self { number, operation, size, operands: [first, second] } = *self;
        number.to_ne_bytes().into_iter().chain([operation as u8, size, first, second, 0, 0, 0, 0])
    }
}
