//! Fetch programs, which capture a [`crate::snapshot`] at a probe. Each step computes one word, and
//! there are no loops. The agent interprets them, and the kernel engine translates them to BPF.

/// The most steps that a program can have.
pub const MAX_STEPS: usize = 240;
/// The most bytes that one step reads.
pub const LONGEST_READ: u64 = 64 << 10;

/// What a [`Step`] does. To capture something is to add it to the snapshot. Arithmetic wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Operation {
    /// Results in `number`.
    Constant = 0,
    /// Captures the module's load bias as the register [`crate::snapshot::BIAS`], and results in
    /// it.
    Bias = 1,
    /// Captures the register whose DWARF number is `number`, and results in its low 8 bytes.
    Register = 2,
    /// Captures `size` bytes at `number` past the first operand. It results in their unsigned
    /// value, or in 0 after a fault.
    Load = 3,
    /// Captures the string at the first operand, up to `number` bytes. Its result must not be used.
    Text = 4,
    /// Captures all of `number` bytes at the first operand, or none. Its result must not be used.
    Block = 5,
    /// Results in the sum of the operands.
    Add = 6,
    /// Results in the first operand less the second.
    Subtract = 7,
    /// Results in the product of the operands.
    Multiply = 8,
    /// Results in the bits that are set in both operands.
    And = 9,
    /// Results in the bits that are set in either operand.
    Or = 10,
    /// Shifts the first operand left. Every shift is by the low six bits of the second operand.
    ShiftLeft = 11,
    /// Shifts the first operand right, and fills with zeros.
    ShiftRight = 12,
    /// Shifts the first operand right, and fills with its sign.
    ShiftRightSigned = 13,
}

/// One instruction of a fetch program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(C, align(8))]
pub struct Step {
    /// A constant, a register's number, an offset or a length, as the operation says.
    pub number: u64,
    /// What the step does.
    pub operation: Operation,
    /// How many bytes a `Load` reads, from 1 to 8.
    pub size: u8,
    /// The indices of the earlier steps whose results are the operands.
    pub operands: [u8; 2],
}

impl Step {
    /// Returns the step as it lies in memory, with zeros for its padding.
    pub fn bytes(&self) -> impl Iterator<Item = u8> + use<> {
        let Self { number, operation, size, operands: [first, second] } = *self;
        number.to_ne_bytes().into_iter().chain([operation as u8, size, first, second, 0, 0, 0, 0])
    }
}
