//! The rules that hand out registers and stack slots.

use super::Convention;
use crate::{Term, Type};
use tracewright_abi::Arch;

/// No convention passes more in registers.
const LARGEST_IN_REGISTERS: u64 = 128;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Passing {
    /// In the order that they would have in memory.
    Words(Vec<Term>),
    Float(Term),
    Memory(Term),
}

/// Except on x86-64, such structures have rules that need more than [`Type::Plain`] tells.
fn may_be_all_floats(kind: &Type) -> bool {
    matches!(kind, Type::Plain { size: ..=64, are_floats: [true, true] })
}

impl Convention {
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
            (Arch::X86_64, &Type::Plain { size, are_floats }) => {
                in_two_classes(size, are_floats, &mut (0..2), &mut (17..19))
            }
            _ if may_be_all_floats(kind) => None,
            (Arch::Aarch64 | Arch::Ppc64Le, &Type::Plain { size: size @ ..=16, .. })
            | (Arch::Arm, &Type::Plain { size: size @ ..=4, .. }) => words(size),
            _ => words(self.scalar_size(kind)?.into()),
        }
    }

    fn float(&self, register: u16, size: u8) -> Option<Passing> {
        Some(Passing::Float(self.contents(register, 8 * u64::from(size))?.0))
    }

    /// Whether the address for the result comes before the arguments. None if that is not certain.
    fn has_hidden_argument(&self, result: &Type) -> Option<bool> {
        match (self.0, result) {
            (Arch::Aarch64, _) | (_, Type::Opaque { size: Some(0) }) => Some(false),
            (Arch::X86_64, Type::Opaque { size: Some(17..) }) => Some(true),
            // In C++ a small one may go to memory too.
            (_, Type::Opaque { size }) => ((*size)? > LARGEST_IN_REGISTERS).then_some(true),
            (Arch::X86_64, Type::Plain { size, .. }) => Some(*size > 16),
            (Arch::Ppc64, Type::Plain { .. }) => Some(true),
            _ if may_be_all_floats(result) => None,
            _ => Some(self.returning(result).is_none()),
        }
    }
}

/// On x86-64 each word of a small structure goes by what it holds.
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

    /// None if its place is not certain, and so neither is that of any later one.
    pub fn place(&mut self, kind: &Type) -> Option<Passing> {
        let size = match *kind {
            Type::Plain { size: size @ 1..0x1000_0000, .. } => size,
            _ => self.convention.scalar_size(kind)?.into(),
        };
        match self.convention.0 {
            Arch::X86_64 => Some(self.on_x86_64(kind, size)),
            Arch::I386 => None,
            _ if may_be_all_floats(kind) => None,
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
        (self.integers, self.floats) = (all.len() - integers.len(), 0xff >> floats.len());
        passing
    }

    fn on_aarch64(&mut self, kind: &Type, size: u64) -> Option<Passing> {
        if size > 16 {
            return Some(Passing::Memory(self.take_word()));
        }
        let in_registers = if let Type::Float { size } = *kind {
            self.take_float(size)
        } else if self.integers + size.div_ceil(8) as usize <= 8 {
            Some(self.take_words(size))
        } else {
            self.integers = 8;
            None
        };
        in_registers.or_else(|| Some(Passing::Memory(self.take_stack(size))))
    }

    fn on_arm(&mut self, kind: &Type, size: u64) -> Option<Passing> {
        if let Type::Float { .. } = kind {
            // A `float` fills the gap that aligning a `double` has left.
            let (step, mask) = if size == 8 { (2, 3) } else { (1, 1) };
            if let Some(free) = (0..16).step_by(step).find(|at| self.floats & mask << at == 0) {
                self.floats |= mask << free;
                let register = if size == 8 { 256 + free / 2 } else { 64 + free };
                return self.convention.float(register, size as u8);
            }
            (self.floats, self.stack) = (u32::MAX, self.stack.next_multiple_of(size));
            return Some(Passing::Memory(self.take_stack(size)));
        }
        let is_structure = matches!(kind, Type::Plain { .. });
        let is_doubtful = is_structure && size.is_multiple_of(8);
        if is_doubtful && self.integers % 2 == 1 {
            return None;
        } else if size == 8 {
            self.integers = self.integers.next_multiple_of(2);
        }
        let fits = self.integers + size.div_ceil(4) as usize <= 4;
        if fits || (self.integers < 4 && self.stack == 0) {
            return (size <= LARGEST_IN_REGISTERS).then(|| self.take_words(size));
        } else if is_doubtful && !self.stack.is_multiple_of(8) {
            return None;
        }
        (self.integers, self.stack) =
            (4, self.stack.next_multiple_of(if size == 8 { 8 } else { 4 }));
        Some(Passing::Memory(self.take_stack(size)))
    }

    /// Every argument has its words in one sequence, of which the first eight are in registers.
    fn on_ppc64(&mut self, kind: &Type, size: u64) -> Option<Passing> {
        let words = (size <= LARGEST_IN_REGISTERS).then(|| self.take_words(size))?;
        if let Type::Float { size } = *kind { self.take_float(size) } else { Some(words) }
    }

    fn take_float(&mut self, size: u8) -> Option<Passing> {
        let register = self.convention.float_arguments().nth(self.floats.count_ones() as usize)?;
        self.floats = self.floats << 1 | 1;
        self.convention.float(register, size)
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
