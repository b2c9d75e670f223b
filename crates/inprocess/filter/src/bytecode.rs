//! The instruction set. It has an accumulator and a small stack, and jumps only forwards.
//!
//! An instruction is a byte and then the arguments named here, little-endian and unaligned. The
//! event is accepted if the code ends with an accumulator that is not zero.

/// The depth of the stack. The compiler evaluates the deeper operand first, so filling this would
/// take over 65,000 operands.
pub const STACK_WORDS: usize = 16;

/// The opcodes. Each instruction leaves its result in the accumulator. A float is an `f64`'s bits.
pub mod op {
    /// Loads a constant. Arguments: `value: u64`.
    pub const CONSTANT: u8 = 1;
    /// Loads a scalar field. Arguments: `field: u16`.
    pub const FIELD: u8 = 2;
    /// Loads an element of an array. Arguments: `field: u16, size: u8, index: u32`.
    pub const ELEMENT: u8 = 3;
    /// Loads the process's id.
    pub const VPID: u8 = 4;
    /// Loads the thread's id.
    pub const VTID: u8 = 5;
    /// Copies the accumulator to the stack.
    pub const PUSH: u8 = 6;

    /// Extends the sign of a narrow integer. Arguments: `unused_bits: u8`.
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

    /// Compares two integers. Arguments: `relation: u8, pair`.
    pub const COMPARE: u8 = 20;
    /// Compares two floats. Arguments: `relation: u8, pair`.
    pub const COMPARE_FLOATS: u8 = 21;
    /// Compares two strings by their bytes. Arguments: `relation: u8, text, text`.
    pub const COMPARE_TEXTS: u8 = 22;
    /// Matches a string with a pattern. Arguments: `text, stars: u16`, and then the pieces around
    /// the stars, each `length: u16` and its bytes.
    pub const GLOB: u8 = 23;
    /// Tests whether the accumulator is in any of some ranges, which may wrap around. Arguments:
    /// `count: u16`, and that many of `first: u64, last: u64`.
    pub const IN_RANGES: u8 = 24;

    /// Skips the right side of `&&` if the accumulator is zero. Arguments: `length: u16`.
    pub const AND_THEN: u8 = 25;
    /// Skips the right side of `||` if the accumulator is not zero, which then becomes 1.
    /// Arguments: `length: u16`.
    pub const OR_ELSE: u8 = 26;
    pub const UNSIGNED_TO_FLOAT: u8 = 27;
}

/// A `pair` argument says where the operand that is not in the accumulator comes from.
pub mod pair {
    /// The right operand follows, as `value: u64`.
    pub const RIGHT_CONSTANT: u8 = 0;
    /// The left operand is popped from the stack.
    pub const LEFT_POPPED: u8 = 1;
    /// The right operand is popped from the stack.
    pub const RIGHT_POPPED: u8 = 2;
}

/// A `text` argument says where a string comes from.
pub mod text {
    /// It is the field whose `field: u16` follows.
    pub const FIELD: u8 = 0;
    /// It follows, as `length: u16` and the bytes.
    pub const LITERAL: u8 = 1;
    /// It is the thread's name.
    pub const PROCNAME: u8 = 2;
}

/// The possible outcomes of a comparison. A `relation` is the set of those for which it holds.
pub mod outcome {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    /// One of the floats is NaN.
    pub const UNORDERED: u8 = 8;
    /// This bit and the next are no outcomes. They mark an integer operand as unsigned.
    pub const LEFT_UNSIGNED: u8 = 16;
    pub const RIGHT_UNSIGNED: u8 = 32;
}
