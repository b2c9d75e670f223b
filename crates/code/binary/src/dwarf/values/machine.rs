//! Runs a DWARF expression on terms in place of numbers.

use super::Context;
use super::operand::{Class, Format, Operand};
use super::place::{CORRUPT, Piece, Place, TOO_COMPLEX, Unavailable, bounded};
use crate::Term;
use crate::dwarf::Reader;
use crate::dwarf::file::{EntryId, Unit, UnitId};
use crate::dwarf::prototype::number;
use gimli::{AttributeValue, Operation, Reader as _, UnitOffset};

/// The limit on the operations of one expression, summed over all its branches.
const MAX_OPERATIONS: u32 = 2000;
const MAX_NESTED_BRANCHES: u32 = 16;

/// What an expression is for. Each may only use those before it, so none leads back to itself.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Purpose {
    FrameAddress,
    FrameBase,
    Variable,
}

struct Machine<'c, 'a, 'data, 'code> {
    context: &'c Context<'a, 'data>,
    unit_id: UnitId,
    unit: Unit<'a, 'data>,
    code: Reader<'code>,
    purpose: Purpose,
    generic: Format,
    fuel: u32,
}

impl Context<'_, '_> {
    /// Evaluates a DWARF expression. `first`, if any, is on the stack at the start.
    pub(super) fn evaluate(
        &self,
        code: Reader,
        unit_id: UnitId,
        purpose: Purpose,
        first: Option<Term>,
    ) -> Result<Place, Unavailable> {
        let unit = self.types.files.unit(unit_id)?;
        let fuel = MAX_OPERATIONS;
        let generic = Format { class: Class::Generic, bits: 8 * self.binary.arch().word_size() };
        let mut machine = Machine { context: self, unit_id, unit, code, purpose, generic, fuel };
        let mut stack = Vec::from_iter(first.map(|term| machine.word(term)));
        let mut pieces = Vec::new();
        let mut at = 0;
        loop {
            let place = machine.run(at, std::mem::take(&mut stack), 0);
            // One piece that cannot be had leaves the others good.
            let Some((bits, skipped)) = machine.next_piece(&mut at)? else {
                return match pieces.is_empty() {
                    true => place,
                    false => Ok(Place::Pieces(pieces.into())),
                };
            };
            pieces.push(Piece { place: place.unwrap_or_else(Place::Missing), bits, skipped });
        }
    }
}

impl<'code> Machine<'_, '_, '_, 'code> {
    fn word(&self, term: Term) -> Operand {
        Operand { term, format: self.generic }
    }

    fn next(&mut self, at: &mut usize) -> Result<Option<Operation<Reader<'code>>>, Unavailable> {
        let mut rest = self.code;
        rest.skip(*at)?;
        if rest.is_empty() {
            return Ok(None);
        }
        self.fuel = self.fuel.checked_sub(1).ok_or(TOO_COMPLEX)?;
        let operation = Operation::parse(&mut rest, self.unit.encoding())?;
        *at = self.code.len() - rest.len();
        Ok(Some(operation))
    }

    /// Moves past the end of a piece. Returns its size and its offset, both in bits.
    fn next_piece(&mut self, at: &mut usize) -> Result<Option<(u64, u64)>, Unavailable> {
        while let Some(operation) = self.next(at)? {
            if let Operation::Piece { size_in_bits, bit_offset } = operation {
                return Ok(Some((size_in_bits, bit_offset.unwrap_or(0))));
            }
        }
        Ok(None)
    }

    /// Runs the operations from `at` up to the end of a piece.
    fn run(
        &mut self,
        mut at: usize,
        mut stack: Vec<Operand>,
        depth: u32,
    ) -> Result<Place, Unavailable> {
        let jump = |from: usize, by: i16| from.checked_add_signed(by.into()).ok_or(CORRUPT);
        let place = loop {
            match self.next(&mut at)? {
                None | Some(Operation::Piece { .. }) => {
                    return Ok(Place::Memory(
                        stack.pop().ok_or(Unavailable::OptimisedOut)?.extended(false),
                    ));
                }
                Some(Operation::Register { register }) => {
                    self.check_ready(register.0)?;
                    break Place::Register(register.0);
                }
                Some(Operation::StackValue) => {
                    let top = stack.pop().ok_or(CORRUPT)?;
                    break match top.format.class {
                        Class::Signed => Place::Value(top.extended(true), 64),
                        Class::Unsigned => Place::Value(top.extended(false), 64),
                        _ => Place::Value(top.term, top.format.bits.into()),
                    };
                }
                Some(Operation::ImplicitValue { data }) => break Place::Bytes(data.slice().into()),
                // In a split file, gcc leaves out what it points to.
                Some(Operation::ImplicitPointer { value, .. }) if value.0 == 0 => {
                    return Err(Unavailable::OptimisedOut);
                }
                Some(Operation::ImplicitPointer { value, byte_offset }) => {
                    let from = EntryId { unit: self.unit_id, offset: UnitOffset(0) };
                    let target =
                        self.context.types.files.follow(from, AttributeValue::DebugInfoRef(value));
                    break Place::Pointer(target.ok_or(CORRUPT)?, byte_offset);
                }
                Some(Operation::Skip { target }) => at = jump(at, target)?,
                Some(Operation::Bra { target }) => {
                    match stack.pop().ok_or(CORRUPT)?.extended(false) {
                        Term::Constant(0) => {}
                        Term::Constant(_) => at = jump(at, target)?,
                        _ if depth == MAX_NESTED_BRANCHES => return Err(TOO_COMPLEX),
                        test => {
                            let taken = self.run(jump(at, target)?, stack.clone(), depth + 1)?;
                            return either(test, taken, self.run(at, stack, depth + 1)?);
                        }
                    }
                }
                Some(operation) => self.step(operation, &mut stack)?,
            }
        };
        match self.next(&mut at)? {
            None | Some(Operation::Piece { .. }) => Ok(place),
            Some(Operation::Uninitialized) => Err(Unavailable::OptimisedOut),
            Some(_) => Err(CORRUPT),
        }
    }

    fn step(
        &self,
        operation: Operation<Reader>,
        stack: &mut Vec<Operand>,
    ) -> Result<(), Unavailable> {
        use Operation::*;
        let mut pop = || stack.pop().ok_or(CORRUPT);
        let Operand { term, format } = match operation {
            Nop => return Ok(()),
            Drop => return pop().map(drop),
            Swap | Rot => {
                let first = stack.len().checked_sub(if operation == Swap { 2 } else { 3 });
                stack[first.ok_or(CORRUPT)?..].rotate_right(1);
                return Ok(());
            }
            Pick { index } => stack.iter().nth_back(index.into()).ok_or(CORRUPT)?.clone(),
            Abs | Neg | Not | PlusConstant { .. } => pop()?.unary(&operation)?,
            And | Div | Minus | Mod | Mul | Or | Plus | Shl | Shr | Shra | Xor | Eq | Ge | Gt
            | Le | Lt | Ne => {
                let second = pop()?;
                pop()?.binary(&operation, second, self.generic)?
            }
            Deref { base_type, size: size @ 1..=8, space: false } => {
                Operand { format: self.format(base_type)?, term: pop()?.extended(false).load(size) }
            }
            Convert { base_type } => pop()?.converted(self.format(base_type)?)?,
            Reinterpret { base_type } => Operand { format: self.format(base_type)?, ..pop()? },
            TLS => return Err(Unavailable::Unknown("it is thread-local")),
            _ => self.leaf(operation)?,
        };
        stack.push(Operand { term: bounded(term)?, format });
        Ok(())
    }

    /// An operation that takes nothing from the stack.
    fn leaf(&self, operation: Operation<Reader>) -> Result<Operand, Unavailable> {
        use Operation::*;
        let context = self.context;
        Ok(self.word(match operation {
            UnsignedConstant { value } => Term::Constant(value),
            SignedConstant { value } => Term::Constant(value.cast_unsigned()),
            ConstantIndex { index } => Term::Constant(self.unit.address(index)?),
            Address { address } => self.address(address)?,
            AddressIndex { index } => self.address(self.unit.address(index)?)?,
            CallFrameCFA if self.purpose > Purpose::FrameAddress => context.frame_address()?,
            FrameOffset { offset } if self.purpose > Purpose::FrameBase => {
                context.frame_slot(offset)?
            }
            TypedLiteral { base_type, value } => {
                let format = self.format(base_type)?;
                return Ok(Operand {
                    term: Term::Constant(context.integer(value.slice())),
                    format,
                });
            }
            RegisterOffset { register, offset, base_type } => {
                return self.register(register.0, offset, base_type);
            }
            EntryValue { mut expression } if context.is_at_entry() => {
                return match Operation::parse(&mut expression, self.unit.encoding())? {
                    _ if !expression.is_empty() => Err(Unavailable::OptimisedOut),
                    Register { register } => self.register(register.0, 0, UnitOffset(0)),
                    inner @ RegisterOffset { .. } => self.leaf(inner),
                    _ => Err(Unavailable::OptimisedOut),
                };
            }
            EntryValue { .. } | ParameterRef { .. } | Uninitialized => {
                return Err(Unavailable::OptimisedOut);
            }
            _ => {
                return Err(Unavailable::Unknown(
                    "its location takes an unsupported DWARF operation",
                ));
            }
        }))
    }

    fn address(&self, address: u64) -> Result<Term, Unavailable> {
        // The linker marks what it has discarded.
        let is_gone = address == 0 || address >= (u64::MAX >> (64 - self.generic.bits)) - 1;
        if is_gone { Err(Unavailable::OptimisedOut) } else { Ok(Term::address(address)) }
    }

    fn register(
        &self,
        number: u16,
        offset: i64,
        base_type: UnitOffset,
    ) -> Result<Operand, Unavailable> {
        self.check_ready(number)?;
        let format = self.format(base_type)?;
        let contents = self.context.convention.contents(number, format.bits.into());
        let contents = contents.filter(|(_, width)| *width >= format.bits.into());
        let (term, _) =
            contents.ok_or(Unavailable::Unknown("it is in a register that cannot be read"))?;
        Ok(Operand { term: term.plus(offset), format })
    }

    /// Refuses a register that holds nothing yet at the entry. Compilers describe the prologue as
    /// if it had already run.
    fn check_ready(&self, register: u16) -> Result<(), Unavailable> {
        match self.context.is_at_entry() && !self.context.convention.carries_arguments(register) {
            true => Err(Unavailable::BeforePrologue),
            false => Ok(()),
        }
    }

    fn format(&self, base_type: UnitOffset) -> Result<Format, Unavailable> {
        if base_type.0 == 0 {
            return Ok(self.generic);
        }
        let entry = self.unit.entry(base_type)?;
        let Some(AttributeValue::Encoding(encoding)) = entry.attr_value(gimli::DW_AT_encoding)
        else {
            return Err(CORRUPT);
        };
        let class = match encoding {
            gimli::DW_ATE_signed | gimli::DW_ATE_signed_char => Class::Signed,
            gimli::DW_ATE_unsigned | gimli::DW_ATE_unsigned_char => Class::Unsigned,
            gimli::DW_ATE_boolean | gimli::DW_ATE_UTF => Class::Unsigned,
            _ => Class::Float,
        };
        // LLVM gives the width of a one-bit type only in its name.
        let name = self.context.types.name(EntryId { unit: self.unit_id, offset: base_type });
        let named =
            name.and_then(|it| it.strip_prefix("DW_ATE_")?.rsplit('_').next()?.parse().ok());
        match named.or_else(|| number(&entry, gimli::DW_AT_byte_size)?.checked_mul(8)) {
            Some(bits @ 1..=64) => Ok(Format { class, bits: bits as u8 }),
            _ => Err(Unavailable::Unknown("it has to be computed in more than 64 bits")),
        }
    }
}

fn either(test: Term, first: Place, second: Place) -> Result<Place, Unavailable> {
    let choose = |first, second| bounded(Term::Choice([test, first, second].into()));
    match (first, second) {
        (Place::Memory(a), Place::Memory(b)) => Ok(Place::Memory(choose(a, b)?)),
        (Place::Value(a, bits), Place::Value(b, other)) => {
            Ok(Place::Value(choose(a, b)?, bits.min(other)))
        }
        _ => Err(TOO_COMPLEX),
    }
}
