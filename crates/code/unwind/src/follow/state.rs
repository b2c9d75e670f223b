//! Registers and stack slots, in terms of the registers at the place where following began.

use super::instruction::Effect;
use crate::arch::{Linked, Machine};
use crate::registers::{SLOTS, slot};
use crate::row::{Row, Rule};

/// A register's first value, plus an offset.
type Sum = (u16, i64);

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
    linked: &'a Linked,
    registers: [Value; SLOTS],
    stored: Vec<(Sum, Value)>,
}

impl<'a> State<'a> {
    pub fn new(machine: &'a Machine, linked: &'a Linked) -> Self {
        let mut state =
            Self { machine, linked, registers: [Value::Unknown; SLOTS], stored: Vec::new() };
        for number in (0..32).filter(|&it| Some(it) != machine.pc).chain([linked.link]) {
            state.set(number, Value::Is((number, 0)));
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
        let Value::Is((base, offset)) = self.get(number) else { return None };
        Some((base, offset + amount))
    }

    fn load(&self, place: Sum) -> Value {
        self.stored.iter().find(|(at, _)| *at == place).map_or(Value::At(place), |&(_, it)| it)
    }

    pub fn apply(&mut self, effects: &[Effect]) {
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
            Value::Is((source, 0)) => Rule::In(source),
            Value::At((from, offset)) if from == base => Rule::At(offset - depth),
            _ => Rule::Undefined,
        };
        let mut row = Row::new(base, depth, rule(register));
        let kept = self.machine.callee_saved | self.linked.kept_by_helpers;
        row.rules.extend((0..32).filter(|it| kept >> it & 1 == 1).map(|it| (it, rule(it))));
        let is_sound = !matches!(row.return_address, Rule::Undefined)
            && (depth >= 0 || base != self.machine.sp);
        is_sound.then_some(row)
    }

    /// The row for here, given that following began at the function's entry.
    pub fn row_since_entry(&self) -> Option<Row> {
        let sp = self.machine.sp;
        let link = self.linked.link;
        let is_saved = |number: &u16| self.machine.callee_saved >> number & 1 == 1;
        let mut bases = [sp, self.machine.fp].into_iter().chain((0..32).rev().filter(is_saved));
        let (base, offset) = bases.find_map(|number| {
            let (from, offset) = self.sum(number, 0)?;
            (from == sp).then_some((number, offset))
        })?;
        let rule = |number| {
            let original = Value::Is((number, 0));
            match self.stored.iter().find(|&&((from, _), it)| from == sp && it == original) {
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
