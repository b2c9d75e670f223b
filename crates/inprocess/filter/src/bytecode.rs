//! The instruction set. It has an accumulator and a small stack, and jumps only forwards.
//!
//! An instruction is a byte and then the arguments named here, little-endian and unaligned. The
//! event is accepted if the code ends with an accumulator that is not zero.

/// The compiler evaluates the deeper operand first, so filling this takes over 65,000 operands.
pub const STACK_WORDS: usize = 16;

pub mod op {
    /// `value: u64`
    pub const CONSTANT: u8 = 1;
    /// `field: u16`
    pub const FIELD: u8 = 2;
    /// `field: u16, size: u8, index: u32`
    pub const ELEMENT: u8 = 3;
    pub const VPID: u8 = 4;
    pub const VTID: u8 = 5;
    pub const PUSH: u8 = 6;

    /// `unused_bits: u8`
    pub const EXTEND_SIGN: u8 = 7;
    pub const F32_TO_FLOAT: u8 = 8;
    pub const INTEGER_TO_FLOAT: u8 = 9;
    pub const FLOAT_TO_INTEGER: u8 = 10;
    pub const NEGATE: u8 = 11;
    pub const NEGATE_FLOAT: u8 = 12;
    pub const NOT: u8 = 13;
    pub const COMPLEMENT: u8 = 14;

    // These take a `pair`.
    pub const SHIFT_LEFT: u8 = 15;
    pub const SHIFT_RIGHT: u8 = 16;
    pub const BIT_AND: u8 = 17;
    pub const BIT_XOR: u8 = 18;
    pub const BIT_OR: u8 = 19;

    /// `relation: u8, pair`
    pub const COMPARE: u8 = 20;
    /// `relation: u8, pair`
    pub const COMPARE_FLOATS: u8 = 21;
    /// `relation: u8, text, text`
    pub const COMPARE_TEXTS: u8 = 22;
    /// `text, stars: u16`, and the pieces around the stars, each `length: u16` and its bytes.
    pub const GLOB: u8 = 23;
    /// `count: u16`, and that many of `first: u64, last: u64`. A range may wrap around.
    pub const IN_RANGES: u8 = 24;

    /// `length: u16` to skip if the accumulator is zero.
    pub const AND_THEN: u8 = 25;
    /// `length: u16` to skip if the accumulator is not zero, which then becomes 1.
    pub const OR_ELSE: u8 = 26;
    pub const UNSIGNED_TO_FLOAT: u8 = 27;
}

/// Where the operand that is not in the accumulator comes from.
pub mod pair {
    /// `value: u64`
    pub const RIGHT_CONSTANT: u8 = 0;
    pub const LEFT_POPPED: u8 = 1;
    pub const RIGHT_POPPED: u8 = 2;
}

pub mod text {
    /// `field: u16`
    pub const FIELD: u8 = 0;
    /// `length: u16`, and the bytes.
    pub const LITERAL: u8 = 1;
    pub const PROCNAME: u8 = 2;
}

/// A relation is the set of the outcomes for which it holds.
pub mod outcome {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    pub const UNORDERED: u8 = 8;
    /// Beside the outcomes: which integers are unsigned.
    pub const LEFT_UNSIGNED: u8 = 16;
    pub const RIGHT_UNSIGNED: u8 = 32;
}
