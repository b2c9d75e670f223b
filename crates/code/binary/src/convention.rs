//! Calling conventions: where functions take their arguments and leave their results. The file's
//! architecture decides, not the host's.

mod passing;
mod registers;

pub(crate) use passing::Passing;

use crate::{Operator, Prototype, Term, Type};
use passing::Allocator;
use tracewright_abi::Arch;

/// An architecture's calling convention.
///
/// That is System V on x86-64, AAPCS64, ARM's hard-float EABI, ELFv2 on little-endian PPC64, and
/// ELFv1 on big-endian PPC64. On i386 the compiler chooses for each function, so no location there
/// is certain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convention(Arch);

impl Convention {
    /// The standard convention of `arch`.
    pub fn of(arch: Arch) -> Self {
        Self(arch)
    }

    /// A term for each parameter at the function's entry, extended to 64 bits as its type requires.
    /// It is `None` for a structure, and for all parameters from the first whose location is not
    /// certain.
    pub fn parameters(&self, prototype: &Prototype) -> Vec<Option<Term>> {
        let mut passings = self.passings(prototype).into_iter();
        prototype.parameters.iter().map(|(_, kind)| self.scalar(passings.next()?, kind)).collect()
    }

    /// A term for the result as the function returns, or `None` for a structure.
    pub fn result(&self, kind: &Type) -> Option<Term> {
        self.scalar(self.returning(kind)?, kind)
    }

    /// A term for an argument at the entry of a function that takes only word-sized integers. The
    /// first argument has the number 1.
    pub fn argument(&self, number: usize) -> Term {
        let index = number.saturating_sub(1);
        let registers = self.integer_arguments();
        registers.get(index).map(|&register| Term::Register(register)).unwrap_or_else(|| {
            let offset = ((index - registers.len()) as u64).wrapping_mul(self.word());
            self.stack_argument(offset).load(self.0.word_size())
        })
    }

    /// A term for the return address at a function's entry. On ARM its lowest bit marks Thumb code.
    pub fn return_address(&self) -> Term {
        match self.0 {
            Arch::X86_64 | Arch::I386 => {
                Term::Register(self.stack_pointer()).load(self.0.word_size())
            }
            Arch::Aarch64 => Term::Register(30),
            Arch::Arm => Term::Register(14),
            Arch::Ppc64 | Arch::Ppc64Le => Term::Register(65),
        }
    }

    /// The canonical frame address, at the entry.
    pub(crate) fn frame_address(&self) -> Term {
        let is_pushed = matches!(self.0, Arch::X86_64 | Arch::I386);
        Term::Register(self.stack_pointer()).plus(if is_pushed {
            self.0.word_size().into()
        } else {
            0
        })
    }

    /// Whether a function may store its register arguments in its caller's frame.
    pub(crate) fn has_save_area(&self) -> bool {
        matches!(self.0, Arch::Ppc64 | Arch::Ppc64Le)
    }

    /// How each parameter is passed, up to the first whose location is not certain.
    pub(crate) fn passings(&self, prototype: &Prototype) -> Vec<Passing> {
        let Some(mut allocator) = Allocator::new(*self, prototype.result.as_ref()) else {
            return Vec::new();
        };
        prototype.parameters.iter().map_while(|(_, kind)| allocator.place(kind)).collect()
    }

    fn word(&self) -> u64 {
        self.0.word_size().into()
    }

    fn stack_argument(&self, offset: u64) -> Term {
        let first = match self.0 {
            Arch::X86_64 => 8,
            Arch::I386 => 4,
            Arch::Aarch64 | Arch::Arm => 0,
            Arch::Ppc64Le => 32 + 64,
            Arch::Ppc64 => 48 + 64,
        };
        Term::Register(self.stack_pointer()).plus(offset.wrapping_add(first).cast_signed())
    }

    pub(crate) fn scalar_size(&self, kind: &Type) -> Option<u8> {
        match *kind {
            Type::Integer { size, .. } | Type::Float { size } => Some(size.clamp(1, 8)),
            Type::Bool => Some(1),
            Type::Pointer | Type::Text => Some(self.0.word_size()),
            Type::Plain { .. } | Type::Opaque { .. } => None,
        }
    }

    pub(crate) fn scalar(&self, passing: Passing, kind: &Type) -> Option<Term> {
        let size = self.scalar_size(kind)?;
        let whole = match passing {
            Passing::Memory(address) => address.load(size),
            Passing::Float(bits) => bits,
            Passing::Floats(_) => return None,
            Passing::Words(words) => words.into_iter().rev().reduce(|high, low| {
                let high = high.with(Operator::ShiftLeft, Term::Constant(32));
                high.with(Operator::Or, low.bits(0, 32, false))
            })?,
        };
        Some(whole.bits(0, 8 * size, matches!(kind, Type::Integer { is_signed: true, .. })))
    }
}
