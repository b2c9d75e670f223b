//! From one frame's registers to its caller's: the general evaluator.

use crate::arch::Machine;
use crate::memory::read_word;
use crate::row::{Cfa, Row, Rule};
use crate::{End, Memory, Registers, Table};
use tracewright_abi::{LoadBias, RuntimeAddress};

pub(crate) fn unreadable(address: u64) -> End {
    End::Unreadable { address: RuntimeAddress(address), after_signal_frame: false }
}

/// The frame being left.
pub(crate) struct Callee<'a, M> {
    pub machine: &'a Machine,
    pub registers: &'a Registers,
    pub memory: &'a M,
    pub table: &'a Table,
    pub bias: LoadBias,
}

impl<M: Memory> Callee<'_, M> {
    pub fn caller(&self, row: &Row) -> Result<Registers, End> {
        let cfa = match &row.cfa {
            Cfa::Register { register, offset } => {
                self.register(*register)?.wrapping_add_signed(*offset)
            }
            Cfa::Expression(expression) => self.evaluate(expression, None)?,
        };
        self.caller_above(cfa, row)
    }

    /// The same, where the canonical frame address is known.
    pub fn caller_above(&self, cfa: u64, row: &Row) -> Result<Registers, End> {
        let Machine { sp: sp_number, callee_saved, .. } = *self.machine;
        let sp = self.register(sp_number)?;
        // Signal frames, `longjmp` and `setcontext` may lead to any stack.
        let sp_rule = row.rule(sp_number).filter(|rule| !matches!(rule, Rule::Undefined));
        let is_ordinary = sp_rule.is_none() && !row.is_signal_frame;
        // A lock stub in old glibc starts at `rsp-128`, but reads nothing there.
        if is_ordinary && cfa < sp && matches!(row.return_address, Rule::At(_)) {
            return Err(End::NoProgress);
        }

        let mut caller = self.registers.clone();
        caller.retain(callee_saved);
        caller.pc = self.apply(&row.return_address, cfa)?;
        caller.set(sp_number, sp_rule.map_or(Ok(cfa), |rule| self.apply(rule, cfa))?);
        for (number, rule) in row.rules.iter().filter(|(number, _)| *number != sp_number) {
            let value = match is_ordinary && self.is_restored(row, rule, sp, cfa) {
                true => self.register(*number),
                false => self.apply(rule, cfa),
            };
            match value {
                Ok(value) => caller.set(*number, value),
                // This matters only if an outer frame needs the register.
                Err(_) => caller.forget(*number),
            }
        }
        Ok(caller)
    }

    /// Where the stack pointer belongs if `caller`'s return address is a copy of one further out.
    pub fn sp_above_original_return_address(&self, caller: &Registers) -> Option<u64> {
        const MAX_WORDS: u64 = 8192;
        let word = u64::from(caller.arch.word_size());
        let sp = caller.sp()?.0;
        let slots = (0..MAX_WORDS).map_while(|index| sp.checked_add(index * word));
        let mut words = slots.map_while(|at| Some((at, read_word(self.memory, caller.arch, at)?)));
        words.find(|&(_, value)| value == caller.pc)?.0.checked_add(word)
    }

    /// Reads a register. The program counter reads as it is, even where the row was found at the
    /// address before it: the stubs of old glibc locks compute their return address from it.
    pub fn register(&self, number: u16) -> Result<u64, End> {
        if self.machine.pc == Some(number) {
            return Ok(self.registers.pc);
        }
        self.registers.get(number).ok_or(End::UnknownRegister)
    }

    fn apply(&self, rule: &Rule, cfa: u64) -> Result<u64, End> {
        let read = |at| read_word(self.memory, self.registers.arch, at).ok_or(unreadable(at));
        match rule {
            Rule::Undefined => Err(End::UnknownRegister),
            Rule::In(register) => self.register(*register),
            Rule::At(offset) => read(cfa.wrapping_add_signed(*offset)),
            Rule::Is(offset) => Ok(cfa.wrapping_add_signed(*offset)),
            Rule::AtExpression(expression) => read(self.evaluate(expression, Some(cfa))?),
            Rule::IsExpression(expression) => self.evaluate(expression, Some(cfa)),
        }
    }

    /// Whether an epilogue has already loaded the register from the slot that `rule` still names.
    fn is_restored(&self, row: &Row, rule: &Rule, sp: u64, cfa: u64) -> bool {
        match rule {
            Rule::At(offset) => {
                row.was_inside_frame(*offset) && cfa.wrapping_add_signed(*offset) < sp
            }
            Rule::AtExpression(expression) => {
                let just_below = sp.saturating_sub(self.machine.red_zone)..sp;
                self.has_left_realigned_frame(row, sp, cfa)
                    || self.evaluate(expression, Some(cfa)).is_ok_and(|at| just_below.contains(&at))
            }
            _ => false,
        }
    }

    /// Where GCC realigns the stack, registers are saved relative to rbp, itself at `[rbp+0]`.
    /// Those rules stay in force after `pop %rbp`, when they point into some other frame.
    fn has_left_realigned_frame(&self, row: &Row, sp: u64, cfa: u64) -> bool {
        let (Cfa::Register { .. }, Some(Rule::AtExpression(slot))) =
            (&row.cfa, row.rule(self.machine.fp))
        else {
            return false;
        };
        self.evaluate(slot, Some(cfa)).is_ok_and(|at| !(sp..cfa).contains(&at))
    }
}
