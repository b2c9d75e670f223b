//! Runs bytecode inside traced programs, in signal handlers and on tiny stacks.
//!
//! The program may have overwritten the bytecode, so nothing here may panic, recurse, allocate or
//! jump backwards.

mod cursor;
mod strings;

use crate::bytecode::{STACK_WORDS, op, outcome, pair};
use core::cmp::Ordering;
use cursor::Cursor;

/// The values of one event, as a filter reads them.
///
/// Indices are into the fields of the event type that the bytecode was compiled for, but damaged
/// bytecode may ask for any.
pub trait Event {
    /// Returns a scalar's bits, with its sign extended, or `None` if there is no such scalar.
    fn bits(&self, field: usize) -> Option<u64>;
    /// Returns the contents of a text, bytes or array field, or `None` for a null pointer.
    fn bytes(&self, field: usize) -> Option<&[u8]>;
    /// Returns whether an array's elements are not in this machine's byte order.
    fn is_swapped(&self, _field: usize) -> bool {
        false
    }
    /// Returns the process's id in its own pid namespace, for `$ctx.vpid`.
    fn vpid(&self) -> u32;
    /// Returns the thread's id in its own pid namespace, for `$ctx.vtid`.
    fn vtid(&self) -> u32;
    /// Returns the thread's name, for `$ctx.procname`. It may be padded with zero bytes.
    fn procname(&self) -> &[u8];
}

/// Returns whether the event passes the filter. Empty or malformed bytecode accepts nothing.
#[inline]
pub fn accepts(bytecode: &[u8], event: &impl Event) -> bool {
    // The commonest filter, a field against a constant, needs neither the loop nor the stack.
    if let Some((head, constant)) = bytecode.split_last_chunk()
        && let [op::FIELD, low, high, op::COMPARE, relation, pair::RIGHT_CONSTANT] = *head
    {
        let Some(bits) = event.bits(u16::from_le_bytes([low, high]).into()) else { return false };
        return compare(relation, bits, u64::from_le_bytes(*constant)) != 0;
    }
    evaluate(Cursor(bytecode), event).is_some_and(|value| value != 0)
}

/// Returns the final accumulator, or `None` if an instruction fails, as for an index out of range.
fn evaluate(mut code: Cursor, event: &impl Event) -> Option<u64> {
    let mut stack = Stack { words: [0; STACK_WORDS], depth: 0 };
    let mut value = 0u64;
    while let Some(instruction) = code.u8() {
        value = match instruction {
            op::CONSTANT => code.u64()?,
            op::FIELD => event.bits(code.u16()?)?,
            op::ELEMENT => {
                let field = code.u16()?;
                let size = code.u8()?;
                let bits = element(event.bytes(field)?, size.into(), code.u32()?)?;
                let swapped =
                    || bits.swap_bytes().checked_shr(64u32.checked_sub(8 * u32::from(size))?);
                if event.is_swapped(field) { swapped()? } else { bits }
            }
            op::VPID => event.vpid().into(),
            op::VTID => event.vtid().into(),
            op::PUSH => stack.push(value)?,
            op::EXTEND_SIGN => {
                let unused = code.u8()?.into();
                (value.wrapping_shl(unused) as i64).wrapping_shr(unused) as u64
            }
            op::F32_TO_FLOAT => f64::from(f32::from_bits(value as u32)).to_bits(),
            op::INTEGER_TO_FLOAT => (value as i64 as f64).to_bits(),
            op::UNSIGNED_TO_FLOAT => (value as f64).to_bits(),
            op::FLOAT_TO_INTEGER => f64::from_bits(value) as i64 as u64,
            op::NEGATE => value.wrapping_neg(),
            op::NEGATE_FLOAT => (-f64::from_bits(value)).to_bits(),
            op::NOT => (value == 0).into(),
            op::COMPLEMENT => !value,
            op::SHIFT_LEFT..=op::BIT_OR => bitwise(instruction, stack.pair(&mut code, value)?)?,
            op::COMPARE => {
                let relation = code.u8()?;
                let (left, right) = stack.pair(&mut code, value)?;
                compare(relation, left, right)
            }
            op::COMPARE_FLOATS => {
                let relation = code.u8()?;
                let (left, right) = stack.pair(&mut code, value)?;
                holds(relation, f64::from_bits(left).partial_cmp(&f64::from_bits(right)))
            }
            op::COMPARE_TEXTS => {
                let relation = code.u8()?;
                let left = strings::operand(&mut code, event)?;
                holds(relation, left.partial_cmp(strings::operand(&mut code, event)?))
            }
            op::GLOB => {
                let text = strings::operand(&mut code, event)?;
                strings::matches_glob(&mut code, text)?.into()
            }
            op::IN_RANGES => is_in_ranges(&mut code, value)?.into(),
            op::AND_THEN | op::OR_ELSE => {
                let length = code.u16()?;
                if (value != 0) == (instruction == op::OR_ELSE) {
                    code.bytes(length)?;
                }
                (value != 0).into()
            }
            _ => return None,
        };
    }
    Some(value)
}

struct Stack {
    words: [u64; STACK_WORDS],
    depth: usize,
}

impl Stack {
    #[inline]
    fn push(&mut self, value: u64) -> Option<u64> {
        *self.words.get_mut(self.depth)? = value;
        self.depth += 1;
        Some(value)
    }

    #[inline]
    fn pop(&mut self) -> Option<u64> {
        self.depth = self.depth.checked_sub(1)?;
        self.words.get(self.depth).copied()
    }

    /// Reads a `pair` argument, and returns the left and the right operand.
    #[inline]
    fn pair(&mut self, code: &mut Cursor, accumulator: u64) -> Option<(u64, u64)> {
        match code.u8()? {
            pair::RIGHT_CONSTANT => Some((accumulator, code.u64()?)),
            pair::LEFT_POPPED => Some((self.pop()?, accumulator)),
            pair::RIGHT_POPPED => Some((accumulator, self.pop()?)),
            _ => None,
        }
    }
}

#[inline]
fn element(array: &[u8], size: usize, index: usize) -> Option<u64> {
    let rest = array.get(index.checked_mul(size)?..)?;
    Some(match size {
        1 => (*rest.first()?).into(),
        2 => u16::from_ne_bytes(*rest.first_chunk()?).into(),
        4 => u32::from_ne_bytes(*rest.first_chunk()?).into(),
        _ => u64::from_ne_bytes(*rest.first_chunk()?),
    })
}

#[inline]
fn bitwise(instruction: u8, (left, right): (u64, u64)) -> Option<u64> {
    match instruction {
        op::SHIFT_LEFT => left.checked_shl(right.try_into().ok()?),
        op::SHIFT_RIGHT => left.checked_shr(right.try_into().ok()?),
        op::BIT_AND => Some(left & right),
        op::BIT_XOR => Some(left ^ right),
        _ => Some(left | right),
    }
}

/// Compares two integers by their true values, whether each is signed or not.
#[inline]
fn compare(relation: u8, left: u64, right: u64) -> u64 {
    let ordered = |bits: u64, unsigned: u8| (relation & unsigned != 0 || bits as i64 >= 0, bits);
    let ordering =
        ordered(left, outcome::LEFT_UNSIGNED).cmp(&ordered(right, outcome::RIGHT_UNSIGNED));
    holds(relation, Some(ordering))
}

#[inline]
fn holds(relation: u8, ordering: Option<Ordering>) -> u64 {
    let outcome = match ordering {
        Some(Ordering::Less) => outcome::LESS,
        Some(Ordering::Equal) => outcome::EQUAL,
        Some(Ordering::Greater) => outcome::GREATER,
        None => outcome::UNORDERED,
    };
    (relation & outcome != 0).into()
}

#[inline]
fn is_in_ranges(code: &mut Cursor, value: u64) -> Option<bool> {
    let mut is_inside = false;
    for _ in 0..code.u16()? {
        let first = code.u64()?;
        let last = code.u64()?;
        is_inside |= value.wrapping_sub(first) <= last.wrapping_sub(first);
    }
    Some(is_inside)
}
