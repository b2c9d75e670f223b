//! Registers and stack slots, in terms of the registers at the place where following began.

use super::InstructionSet;
use super::instruction::Effect;
use crate::arch::Machine;
use crate::registers::{SLOTS, slot};
use crate::row::{Cfa, Row, Rule};

#[derive(Clone, Copy, PartialEq)]
enum Base {
    /// A register's first value.
    Register(u16),
    /// What memory held at first, at this offset from that. Code that realigns its stack keeps the old
    /// stack pointer so.
    Loaded(u16, i64),
}

/// A base, plus an offset.
type Sum = (Base, i64);

#[derive(Clone, Copy, PartialEq)]
enum Value {
    Unknown,
    Is(Sum),
    /// What memory held at first.
    At(Sum),
}

#[derive(Clone)]
pub(super) struct State<'a> {
    machine: &'a Machine,
    set: &'a InstructionSet,
    registers: [Value; SLOTS],
    stored: Vec<(Sum, Value)>,
}

impl<'a> State<'a> {
    pub fn new(machine: &'a Machine, set: &'a InstructionSet) -> Self {
        let mut state =
            Self { machine, set, registers: [Value::Unknown; SLOTS], stored: Vec::new() };
        for number in (0..32).filter(|&it| Some(it) != machine.pc).chain([set.link]) {
            state.set(number, Value::Is((Base::Register(number), 0)));
        }
        state
    }

    fn get(&self, number: u16) -> Value {
        slot(number).map_or(Value::Unknown, |slot| self.registers[slot])
    }

    fn set(&mut self, number: u16, value: Value) {
        if let Some(slot) = slot(number) {
            self.registers[slot] = value;
        }
    }

    fn sum(&self, number: u16, amount: i64) -> Option<Sum> {
        match self.get(number) {
            Value::Is((base, offset)) => Some((base, offset + amount)),
            Value::At((Base::Register(base), offset)) if self.set.pushes_calls() => {
                Some((Base::Loaded(base, offset), amount))
            }
            _ => None,
        }
    }

    /// How far a register is from the stack pointer's first value, if that is known.
    fn offset_from_sp(&self, number: u16) -> Option<i64> {
        let (base, offset) = self.sum(number, 0)?;
        (base == Base::Register(self.machine.sp)).then_some(offset)
    }

    /// How far the stack pointer has moved, if that is known.
    pub fn sp_offset(&self) -> Option<i64> {
        self.offset_from_sp(self.machine.sp)
    }

    fn load(&self, place: Sum) -> Value {
        self.stored.iter().find(|(at, _)| *at == place).map_or(Value::At(place), |&(_, it)| it)
    }

    pub fn apply(&mut self, effects: &[Effect]) {
        if effects.is_empty() {
            return;
        }
        let mut registers = self.registers;
        for effect in effects {
            let (target, value) = match *effect {
                Effect::Add { target, source, amount: 0 } => (target, Some(self.get(source))),
                Effect::Add { target, source, amount } => {
                    (target, self.sum(source, amount).map(Value::Is))
                }
                Effect::Load { target, base, offset } => {
                    (target, self.sum(base, offset).map(|it| self.load(it)))
                }
                Effect::Clobber(target) => (target, None),
                Effect::Store { source, base, offset } => {
                    if let Some(place) = self.sum(base, offset) {
                        self.stored.retain(|(at, _)| *at != place);
                        self.stored.push((place, self.get(source)));
                    }
                    continue;
                }
            };
            if let Some(slot) = slot(target) {
                registers[slot] = value.unwrap_or(Value::Unknown);
            }
        }
        self.registers = registers;
    }

    pub fn call(&mut self) {
        let kept = self.machine.callee_saved | 1 << self.machine.sp;
        for slot in (0..SLOTS).filter(|slot| kept >> slot & 1 == 0) {
            self.registers[slot] = Value::Unknown;
        }
    }

    /// The row for where following began, given that the function now returns through `register`.
    pub fn row_on_leaving(&self, register: u16) -> Option<Row> {
        let (base, depth) = self.sum(self.machine.sp, 0)?;
        let rule = |number| match self.get(number) {
            Value::Is((Base::Register(source), 0)) => Rule::In(source),
            Value::At((from, offset)) if from == base => Rule::At(offset - depth),
            _ => Rule::Undefined,
        };
        let mut row = match base {
            Base::Register(base) => Row::new(base, depth, rule(register)),
            Base::Loaded(base, offset) => Row {
                cfa: Cfa::loaded(base, offset, depth),
                ..Row::new(base, depth, rule(register))
            },
        };
        let kept = self.machine.callee_saved | self.set.kept_by_helpers;
        row.rules.extend((0..32).filter(|it| kept >> it & 1 == 1).map(|it| (it, rule(it))));
        let is_sound = !matches!(row.return_address, Rule::Undefined)
            && (depth >= 0 || base != Base::Register(self.machine.sp));
        is_sound.then_some(row)
    }

    /// The row for here, given that following began at the function's entry. Its base is `preferred` if that
    /// register can be.
    pub fn row_since_entry(&self, preferred: u16) -> Option<Row> {
        let sp = self.machine.sp;
        let link = self.set.link;
        let is_saved = |number: &u16| self.machine.callee_saved >> number & 1 == 1;
        let mut bases =
            [preferred, sp, self.machine.fp].into_iter().chain((0..32).rev().filter(is_saved));
        let (base, offset) = bases.find_map(|it| Some((it, self.offset_from_sp(it)?)))?;
        let rule = |number| {
            let original = Value::Is((Base::Register(number), 0));
            let is_its_slot =
                |&&((from, _), it): &&(Sum, Value)| from == Base::Register(sp) && it == original;
            match self.stored.iter().find(is_its_slot) {
                Some(&((_, at), _)) if base != sp || at >= offset => Rule::At(at),
                _ if self.get(number) == original => Rule::In(number),
                _ => Rule::Undefined,
            }
        };
        let mut row = Row::new(base, -offset, rule(link));
        row.rules.extend((0..32).filter(is_saved).map(|it| (it, rule(it))));
        (!matches!(row.return_address, Rule::Undefined)).then_some(row)
    }
}
