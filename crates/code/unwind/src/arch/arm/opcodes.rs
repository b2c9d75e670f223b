//! The unwinding instructions of ARM's exception-handling ABI, turned into a row.

use super::{LR, PC, SP};
use crate::row::{Row, Rule};

/// The virtual stack pointer, and where each register was popped from, as offsets from `base`.
struct Popped {
    base: u16,
    offset: i64,
    slots: [Option<i64>; 16],
}

/// Runs the instructions. The result is `None` if they refuse to unwind, or do what no row can
/// express.
pub(super) fn run(opcodes: &[u8]) -> Result<Option<Row>, &'static str> {
    const SPARE: &str = "has a reserved instruction";
    let mut state = Popped { base: SP, offset: 0, slots: [None; 16] };
    let mut bytes = opcodes.iter().copied();
    while let Some(opcode) = bytes.next() {
        let mut operand = || bytes.next().ok_or("ends inside an instruction");
        let doubles = |count: u8| 8 * (i64::from(count) + 1);
        // A popped stack pointer takes over, and a row cannot go on from there.
        if state.slots[usize::from(SP)].is_some() && opcode != 0xb0 {
            return Ok(None);
        }
        match opcode {
            0x00..=0x3f => state.offset += 4 * i64::from(opcode) + 4,
            0x40..=0x7f => state.offset -= 4 * i64::from(opcode & 0x3f) + 4,
            0x80..=0x8f => match u16::from_be_bytes([opcode & 15, operand()?]) {
                0 => return Ok(None),
                mask => state.pop(mask << 4),
            },
            0x9d | 0x9f => return Err(SPARE),
            0x90..=0x9f if state.slots.iter().any(Option::is_some) => return Ok(None),
            0x90..=0x9f => {
                state.base = (opcode & 15).into();
                state.offset = 0;
            }
            0xa0..=0xaf => state.pop(((2 << (opcode & 7)) - 1) << 4 | u16::from(opcode & 8) << 11),
            0xb0 => break,
            0xb1 | 0xc7 => match operand()? {
                mask @ 1..=15 if opcode == 0xb1 => state.pop(mask.into()),
                mask @ 1..=15 => state.offset += 4 * i64::from(mask.count_ones()),
                _ => return Err(SPARE),
            },
            0xb2 => {
                state.offset += 0x204;
                for shift in (2..32).step_by(7) {
                    let byte = operand()?;
                    state.offset += i64::from(byte & 0x7f) << shift;
                    if byte < 0x80 {
                        break;
                    }
                }
            }
            // Vector registers. The form of `fstmfdx` has one more word.
            0xb3 => state.offset += doubles(operand()? & 15) + 4,
            0xb8..=0xbf => state.offset += doubles(opcode & 7) + 4,
            0xc6 | 0xc8 | 0xc9 => state.offset += doubles(operand()? & 15),
            0xc0..=0xc5 | 0xd0..=0xd7 => state.offset += doubles(opcode & 7),
            // A return address's authentication code, and its modifier.
            0xb4 => state.offset += 4,
            0xb5 => {}
            _ => return Err(SPARE),
        }
    }
    Ok(Some(state.row()))
}

impl Popped {
    fn pop(&mut self, mask: u16) {
        for number in (0..16).filter(|number| mask >> number & 1 == 1) {
            self.slots[number] = Some(self.offset);
            self.offset += 4;
        }
    }

    fn row(&self) -> Row {
        let rule = |number: u16| Some(Rule::At(self.slots[usize::from(number)]? - self.offset));
        let mut row =
            Row::new(self.base, self.offset, rule(PC).or(rule(LR)).unwrap_or(Rule::In(LR)));
        row.is_signal_frame = [SP, LR, PC].into_iter().all(|number| rule(number).is_some());
        let restored = 0..if row.is_signal_frame { PC } else { LR };
        row.rules.extend(restored.filter_map(|number| Some((number, rule(number)?))));
        row
    }
}
