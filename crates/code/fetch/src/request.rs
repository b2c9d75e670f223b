//! Collects what a probe has to read, and compiles that into the steps of a fetch program.

use crate::pretty::MAX_SHOWN_BYTES;
use rustc_hash::FxHashMap;
use tracewright_binary::{Operator, Term, ValuePlan};
use tracewright_channel::steps::{LONGEST_READ, MAX_STEPS, Operation, Step};

#[derive(Clone, Debug, PartialEq)]
enum Item {
    Value(Term),
    /// A string or a block of memory, of at most `length` bytes.
    Bytes {
        operation: Operation,
        address: Term,
        length: u64,
    },
}

/// The values and the memory that a probe has to read at each hit.
#[derive(Clone, Debug, Default)]
pub struct FetchRequest {
    all: Vec<Item>,
    has_unknown: bool,
}

/// A program without loops that saves registers and memory into a snapshot.
#[derive(Default)]
pub struct Program {
    /// The steps, in the order in which they run. Operands are indices of earlier steps.
    pub steps: Vec<Step>,
    /// Whether some of the requested memory is not saved, so that only the live process has it.
    pub is_incomplete: bool,
    /// The index of each step, so that none is added twice.
    step_indices: FxHashMap<Step, u8>,
}

impl FetchRequest {
    /// Whether nothing has been requested.
    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && !self.has_unknown
    }

    /// Requests the registers and memory that `term` reads.
    pub fn value(&mut self, term: Term) {
        self.all.push(Item::Value(term));
    }

    /// Requests a zero-terminated string of at most `most` bytes.
    pub fn text(&mut self, address: Term, most: usize) {
        self.all.push(Item::Bytes { operation: Operation::Text, address, length: most as u64 });
    }

    /// Requests `length` bytes of memory.
    pub fn block(&mut self, address: Term, length: usize) {
        self.all.push(Item::Bytes { operation: Operation::Block, address, length: length as u64 });
    }

    /// Notes that memory is needed whose address will be known only after the hit.
    pub fn unknown(&mut self) {
        self.has_unknown = true;
    }

    /// Requests everything that [`pretty`](crate::pretty()) needs to show the value.
    pub fn reading(&mut self, reading: &ValuePlan) {
        match reading {
            ValuePlan::Number { bits, .. } => self.value(bits.clone()),
            ValuePlan::Text { address, length, ends_at_zero } => {
                let most = match length {
                    Some(Term::Constant(length)) => MAX_SHOWN_BYTES.min(*length as usize),
                    _ => MAX_SHOWN_BYTES,
                };
                length.iter().for_each(|length| self.value(length.clone()));
                match matches!(length, Some(Term::Constant(_))) && !ends_at_zero {
                    true => self.block(address.clone(), most),
                    false => self.text(address.clone(), most),
                }
            }
            ValuePlan::Members(members) => members.iter().for_each(|(_, it)| self.reading(it)),
            ValuePlan::Elements(elements, _) => elements.iter().for_each(|it| self.reading(it)),
            ValuePlan::Variants(variants) => variants.iter().for_each(|(test, _, it)| {
                self.value(test.clone());
                self.reading(it);
            }),
            ValuePlan::Hidden | ValuePlan::OptimisedOut | ValuePlan::Unknown(_) => {}
        }
    }

    /// Adds all of another request to this one.
    pub fn include(&mut self, other: &Self) {
        self.all.extend_from_slice(&other.all);
        self.has_unknown |= other.has_unknown;
    }

    /// Compiles the request. What does not fit is left out, and the program is marked incomplete.
    pub fn compile(&self) -> Program {
        let mut program = Program { is_incomplete: self.has_unknown, ..Program::default() };
        // Registers come first, as they cannot be read later.
        for Item::Value(term) | Item::Bytes { address: term, .. } in &self.all {
            program.save_registers(term);
        }
        for item in &self.all {
            let taken = match item {
                Item::Value(term) => program.save_memory(term),
                Item::Bytes { length, .. } if *length > LONGEST_READ => None,
                Item::Bytes { operation, address, length } => program
                    .compute(address)
                    .and_then(|at| program.add(*operation, *length, 0, [at, 0]))
                    .map(drop),
            };
            program.is_incomplete |= taken.is_none();
        }
        program
    }
}

impl Program {
    /// The numbers of the registers that the program saves.
    pub fn registers(&self) -> impl Iterator<Item = u16> {
        self.steps
            .iter()
            .filter(|it| it.operation == Operation::Register)
            .map(|it| it.number as u16)
    }

    /// Returns the index of a step, which is added if it is new. `None` means that the program is
    /// full.
    fn add(
        &mut self,
        operation: Operation,
        number: u64,
        size: u8,
        operands: [u8; 2],
    ) -> Option<u8> {
        let step = Step { number, operation, size, operands };
        if !self.step_indices.contains_key(&step) && self.steps.len() < MAX_STEPS {
            self.step_indices.insert(step, self.steps.len() as u8);
            self.steps.push(step);
        }
        self.step_indices.get(&step).copied()
    }

    fn save_registers(&mut self, term: &Term) {
        match term {
            Term::Constant(_) | Term::Input(_) => {}
            Term::Bias | Term::Register(_) => drop(self.compute(term)),
            Term::Load(address, _) => self.save_registers(address),
            Term::Binary(_, a, b) => [a, b].into_iter().for_each(|it| self.save_registers(it)),
            Term::Choice(parts) => parts.iter().for_each(|it| self.save_registers(it)),
        }
    }

    /// Saves the memory that the term reads. The arithmetic on it can be done later.
    fn save_memory(&mut self, term: &Term) -> Option<()> {
        match term {
            Term::Load(..) => self.compute(term).map(drop),
            Term::Binary(_, a, b) => self.save_memory(a).and(self.save_memory(b)),
            Term::Choice(parts) => parts.iter().try_for_each(|it| self.save_memory(it)),
            _ => Some(()),
        }
    }

    /// Adds the steps that compute the term, and returns the index of the last. `None` means that a
    /// fetch program cannot compute it.
    fn compute(&mut self, term: &Term) -> Option<u8> {
        match term {
            Term::Constant(number) => self.add(Operation::Constant, *number, 0, [0; 2]),
            Term::Bias => self.add(Operation::Bias, 0, 0, [0; 2]),
            Term::Register(number) => self.add(Operation::Register, (*number).into(), 0, [0; 2]),
            Term::Load(address, size) => {
                let (base, offset) = match &**address {
                    Term::Binary(Operator::Add, base, it) if let Term::Constant(offset) = **it => {
                        (base, offset)
                    }
                    _ => (address, 0),
                };
                let base = self.compute(base)?;
                self.add(Operation::Load, offset, *size, [base, 0])
            }
            Term::Binary(operator, a, b) => {
                let operation = operation(*operator)?;
                let operands = [self.compute(a)?, self.compute(b)?];
                self.add(operation, 0, 0, operands)
            }
            Term::Input(_) | Term::Choice(_) => None,
        }
    }
}

fn operation(operator: Operator) -> Option<Operation> {
    Some(match operator {
        Operator::Add => Operation::Add,
        Operator::Subtract => Operation::Subtract,
        Operator::Multiply => Operation::Multiply,
        Operator::And => Operation::And,
        Operator::Or => Operation::Or,
        Operator::ShiftLeft => Operation::ShiftLeft,
        Operator::ShiftRight => Operation::ShiftRight,
        Operator::ShiftRightSigned => Operation::ShiftRightSigned,
        _ => return None,
    })
}
