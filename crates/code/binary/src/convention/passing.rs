//! The rules that hand out registers and stack slots.

use super::Convention;
use crate::{Prototype, Term, Type};
use std::ops::Range;
use tracewright_abi::Arch;

/// No convention passes an argument of more bytes in registers.
const LARGEST_IN_REGISTERS: u64 = 128;

/// Where an argument or a result is passed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Passing {
    /// In registers or stack words, in the order that the words would have in memory.
    Words(Vec<Term>),
    /// In one floating-point register.
    Float(Term),
    /// The members of a structure, each in a register of its own.
    Floats(Vec<Term>),
    /// In memory, at this address.
    Memory(Term),
}

impl Passing {
    pub(crate) fn takes_a_register(&self) -> bool {
        matches!(self, Self::Float(_)) || matches!(self, Self::Words(words) if !words.is_empty())
    }

    /// Whether all the registers that it uses are in `registers`, a bit set of DWARF numbers.
    pub(crate) fn is_within(&self, registers: u64) -> bool {
        let is_within =
            |term: &Term| !matches!(term, Term::Register(it @ ..64) if registers >> it & 1 == 0);
        match self {
            Self::Words(words) | Self::Floats(words) => words.iter().all(is_within),
            Self::Float(term) => is_within(term),
            Self::Memory(_) => true,
        }
    }
}

/// Except on x86-64, compilers differ on an empty class.
fn is_empty(kind: &Type) -> bool {
    matches!(kind, Type::Plain { size: 0, .. })
}

impl Convention {
    /// Where a result of this type is returned, or `None` if that is not certain.
    pub(crate) fn returning(&self, kind: &Type) -> Option<Passing> {
        let first = if self.has_save_area() { 3 } else { 0 };
        let words = |size: u64| {
            let registers = first..first + size.div_ceil(self.word()) as u16;
            Some(Passing::Words(registers.map(Term::Register).collect()))
        };
        match (self.0, kind) {
            (_, &Type::Float { size }) => self.float(self.float_arguments().start, size),
            (Arch::X86_64, Type::Plain { size: 17.., .. } | Type::Opaque { size: Some(17..) }) => {
                Some(Passing::Memory(Term::Register(0)))
            }
            (Arch::X86_64, &Type::Plain { size, are_floats, .. }) => {
                in_two_classes(size, are_floats, &mut (0..2), &mut (17..19))
            }
            _ if is_empty(kind) => None,
            (Arch::Ppc64, Type::Plain { .. }) => None,
            _ if self.as_floats(kind).is_some() => Allocator::new(*self, None)?.place(kind),
            (Arch::Aarch64 | Arch::Ppc64Le, &Type::Plain { size: size @ ..=16, .. })
            | (Arch::Arm, &Type::Plain { size: size @ ..=4, .. }) => words(size),
            _ => words(self.scalar_size(kind)?.into()),
        }
    }

    /// How the parameters are passed under `ms_abi`, where each has one slot and the first four
    /// slots are registers.
    pub(crate) fn microsoft_passings(&self, prototype: &Prototype) -> Vec<Passing> {
        const INTEGERS: [u16; 4] = [2, 1, 8, 9];
        let fits_a_slot = |kind: &Type| match kind {
            // Compilers differ on an empty class.
            Type::Plain { size: 0, .. } => None,
            Type::Plain { size, .. } => Some([1, 2, 4, 8].contains(size)),
            _ => self.scalar_size(kind).map(|_| true),
        };
        let Some(returns_in_register) = prototype.result.as_ref().map_or(Some(true), fits_a_slot)
        else {
            return Vec::new();
        };
        let slots = prototype.parameters.iter().zip(usize::from(!returns_in_register)..);
        let passing = |((_, kind), slot): (&(String, Type), usize)| {
            let home = self.stack_argument(8 * slot as u64);
            match (INTEGERS.get(slot).map(|&it| Term::Register(it)), fits_a_slot(kind)?, kind) {
                (Some(_), _, &Type::Float { size }) => {
                    self.float(self.float_arguments().start + slot as u16, size)
                }
                (Some(register), true, _) => Some(Passing::Words(vec![register])),
                (Some(address), false, _) => Some(Passing::Memory(address)),
                (None, true, _) => Some(Passing::Memory(home)),
                (None, false, _) => Some(Passing::Memory(home.load(8))),
            }
        };
        slots.map_while(passing).collect()
    }

    /// The size and the number of a structure's members, if it is passed in floating-point
    /// registers.
    fn as_floats(&self, kind: &Type) -> Option<(u8, u16)> {
        let &Type::Plain { size, float_size: Some(float_size @ (4 | 8)), .. } = kind else {
            return None;
        };
        let most = match self.0 {
            Arch::Aarch64 | Arch::Arm => 4,
            Arch::Ppc64Le => 8,
            Arch::Ppc64 => 1,
            Arch::X86_64 | Arch::I386 => 0,
        };
        let count = size / u64::from(float_size);
        (1..=most).contains(&count).then_some((float_size, count as u16))
    }

    fn floats(&self, registers: Range<u16>, size: u8, kind: &Type) -> Option<Passing> {
        if let Type::Float { .. } = kind {
            return self.float(registers.start, size);
        }
        let members = registers.map(|it| Some(self.contents(it, 8 * u64::from(size))?.0));
        members.collect::<Option<_>>().map(Passing::Floats)
    }

    fn float(&self, register: u16, size: u8) -> Option<Passing> {
        Some(Passing::Float(self.contents(register, 8 * u64::from(size))?.0))
    }

    /// Whether the address for the result is passed before the arguments. It is `None` if that is
    /// not certain.
    fn has_hidden_argument(&self, result: &Type) -> Option<bool> {
        match (self.0, result) {
            (Arch::Aarch64, _) | (_, Type::Opaque { size: Some(0) }) => Some(false),
            (Arch::X86_64, Type::Opaque { size: Some(17..) }) => Some(true),
            // In C++ a small one may go to memory too.
            (_, Type::Opaque { size }) => ((*size)? > LARGEST_IN_REGISTERS).then_some(true),
            (Arch::X86_64, Type::Plain { size, .. }) => Some(*size > 16),
            (Arch::Ppc64, Type::Plain { .. }) => Some(true),
            _ if is_empty(result) => None,
            _ => Some(self.returning(result).is_none()),
        }
    }
}

/// Assigns registers to a small structure on x86-64, where each word goes in an integer or a
/// floating-point register according to what it holds.
fn in_two_classes(
    size: u64,
    are_floats: [bool; 2],
    integers: &mut impl Iterator<Item = u16>,
    floats: &mut impl Iterator<Item = u16>,
) -> Option<Passing> {
    let words = are_floats.get(..size.div_ceil(8) as usize)?.iter();
    let registers = words.map(|&is_float| if is_float { floats.next() } else { integers.next() });
    registers.map(|it| it.map(Term::Register)).collect::<Option<_>>().map(Passing::Words)
}

/// Assigns registers and stack slots to a function's parameters, one at a time.
pub(super) struct Allocator {
    convention: Convention,
    /// How many integer registers are taken.
    integers: usize,
    /// A bit for each float register that is taken. On ARM, for each single-precision one.
    floats: u32,
    /// How many bytes of the stack are taken.
    stack: u64,
}

impl Allocator {
    pub fn new(convention: Convention, result: Option<&Type>) -> Option<Self> {
        let is_hidden = result.map_or(Some(false), |it| convention.has_hidden_argument(it))?;
        Some(Self { convention, integers: is_hidden.into(), floats: 0, stack: 0 })
    }

    /// Assigns the next parameter. `None` means that its location is not certain, and so neither is
    /// that of any later one.
    pub fn place(&mut self, kind: &Type) -> Option<Passing> {
        let size = match *kind {
            Type::Plain { size: size @ ..0x1000_0000, .. } => size,
            _ => self.convention.scalar_size(kind)?.into(),
        };
        match self.convention.0 {
            Arch::X86_64 => Some(self.on_x86_64(kind, size)),
            Arch::I386 => None,
            _ if is_empty(kind) => None,
            Arch::Aarch64 => self.on_aarch64(kind, size),
            Arch::Arm => self.on_arm(kind, size),
            Arch::Ppc64 | Arch::Ppc64Le => self.on_ppc64(kind, size),
        }
    }

    fn on_x86_64(&mut self, kind: &Type, size: u64) -> Passing {
        let are_floats = match *kind {
            Type::Plain { are_floats, .. } => are_floats,
            _ => [matches!(kind, Type::Float { .. }); 2],
        };
        let all = self.convention.integer_arguments();
        let mut integers = all[self.integers..].iter().copied();
        let mut floats = self.convention.float_arguments();
        floats.start += self.floats.count_ones() as u16;
        let Some(passing) = in_two_classes(size, are_floats, &mut integers, &mut floats) else {
            return Passing::Memory(self.take_stack(size));
        };
        self.integers = all.len() - integers.len();
        self.floats = 0xff >> floats.len();
        passing
    }

    /// Like [`Convention::as_floats`], but also accepts a single float.
    fn floats_of(&self, kind: &Type) -> Option<(u8, u16)> {
        if let Type::Float { size } = *kind {
            Some((size, 1))
        } else {
            self.convention.as_floats(kind)
        }
    }

    fn on_aarch64(&mut self, kind: &Type, size: u64) -> Option<Passing> {
        let in_registers = if let Some(floats) = self.floats_of(kind) {
            self.take_floats(floats, kind)
        } else if size > 16 {
            Some(Passing::Memory(self.take_word()))
        } else if self.integers + size.div_ceil(8) as usize <= 8 {
            Some(self.take_words(size))
        } else {
            self.integers = 8;
            None
        };
        in_registers.or_else(|| Some(Passing::Memory(self.take_stack(size))))
    }

    fn on_arm(&mut self, kind: &Type, size: u64) -> Option<Passing> {
        let alignment = match *kind {
            Type::Plain { alignment, .. } => alignment.into(),
            _ => size,
        };
        if let Some((float_size, count)) = self.floats_of(kind) {
            // A `float` fills the gap that aligning a `double` has left.
            let step = u16::from(float_size / 4).max(1);
            let mask = (1 << (step * count)) - 1;
            let mut starts = (0..=16 - step * count).step_by(step.into());
            if let Some(free) = starts.find(|at| self.floats & mask << at == 0) {
                self.floats |= mask << free;
                let first = if float_size == 8 { 256 + free / 2 } else { 64 + free };
                return self.convention.floats(first..first + count, float_size, kind);
            }
            self.floats = u32::MAX;
        } else {
            self.integers = self.integers.next_multiple_of(if alignment == 8 { 2 } else { 1 });
            let fits = self.integers + size.div_ceil(4) as usize <= 4;
            if fits || (self.integers < 4 && self.stack == 0) {
                return (size <= LARGEST_IN_REGISTERS).then(|| self.take_words(size));
            }
            self.integers = 4;
        }
        self.stack = self.stack.next_multiple_of(alignment.max(4));
        Some(Passing::Memory(self.take_stack(size)))
    }

    /// Every argument has its words in one sequence, of which the first eight are in registers.
    fn on_ppc64(&mut self, kind: &Type, size: u64) -> Option<Passing> {
        let words = (size <= LARGEST_IN_REGISTERS).then(|| self.take_words(size))?;
        self.floats_of(kind).map_or(Some(words), |floats| self.take_floats(floats, kind))
    }

    /// Takes floating-point registers. If too few are left, no later argument gets one either.
    fn take_floats(&mut self, (size, count): (u8, u16), kind: &Type) -> Option<Passing> {
        let all = self.convention.float_arguments();
        let first = all.start + self.floats.count_ones() as u16;
        let fits = first + count <= all.end;
        self.floats = if fits { !(!self.floats << count) } else { u32::MAX };
        self.convention.floats(first..first + count, size, kind).filter(|_| fits)
    }

    fn take_word(&mut self) -> Term {
        let Some(&register) = self.convention.integer_arguments().get(self.integers) else {
            return self.take_stack(1).load(self.convention.0.word_size());
        };
        self.integers += 1;
        Term::Register(register)
    }

    fn take_words(&mut self, size: u64) -> Passing {
        Passing::Words(
            (0..size.div_ceil(self.convention.word())).map(|_| self.take_word()).collect(),
        )
    }

    fn take_stack(&mut self, size: u64) -> Term {
        let address = self.convention.stack_argument(self.stack);
        self.stack += size.next_multiple_of(self.convention.word());
        address
    }
}
