//! Each architecture's registers, by their DWARF numbers.

use super::Convention;
use crate::{Operator, Term};
use tracewright_abi::Arch;

const X86_64_NAMES: [&str; 8] = ["ax", "dx", "cx", "bx", "si", "di", "bp", "sp"];

static IN_ORDER: [u16; 32] = [
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
    26, 27, 28, 29, 30, 31,
];

impl Convention {
    /// The DWARF number of a named register. The name of a part, such as `edi` or `w0`, gives the
    /// whole register.
    pub fn register_named(&self, name: &str) -> Option<u16> {
        let numbered = |name: &str, prefix, last| {
            let digits = name.strip_prefix(prefix)?;
            let is_plain = digits == "0" || !digits.starts_with(['0', '+']);
            digits.parse().ok().filter(|&it: &u16| it <= last && is_plain)
        };
        match (self.0, name) {
            (_, "sp") => Some(self.stack_pointer()),
            (_, "pc")
            | (Arch::X86_64, "rip" | "eip" | "ip")
            | (Arch::Ppc64 | Arch::Ppc64Le, "nip") => Some(self.program_counter()),
            (Arch::X86_64, _) => {
                let short = name.strip_prefix(['r', 'e']).unwrap_or(name);
                let old = X86_64_NAMES.iter().position(|&it| it == short).map(|it| it as u16);
                let whole = name.strip_suffix(['d', 'w', 'b']).unwrap_or(name);
                old.or_else(|| numbered(whole, 'r', 15).filter(|&it| it >= 8))
            }
            (Arch::I386, _) => None,
            (Arch::Aarch64, "fp") => Some(29),
            (Arch::Aarch64, "lr") => Some(30),
            (Arch::Aarch64, _) => numbered(name, 'x', 30).or_else(|| numbered(name, 'w', 30)),
            (Arch::Arm, "fp") => Some(11),
            (Arch::Arm, "ip") => Some(12),
            (Arch::Arm, "lr") => Some(14),
            (Arch::Arm, _) => numbered(name, 'r', 15),
            (Arch::Ppc64 | Arch::Ppc64Le, "lr" | "link") => Some(65),
            (Arch::Ppc64 | Arch::Ppc64Le, "ctr") => Some(66),
            (Arch::Ppc64 | Arch::Ppc64Le, _) => numbered(name, 'r', 31),
        }
    }

    /// The DWARF numbers of the integer registers, with the stack pointer but not the program
    /// counter.
    pub fn general_registers(&self) -> &'static [u16] {
        match self.0 {
            Arch::X86_64 => &IN_ORDER[..16],
            Arch::I386 => &IN_ORDER[..8],
            Arch::Arm => &IN_ORDER[..15],
            Arch::Aarch64 | Arch::Ppc64 | Arch::Ppc64Le => &IN_ORDER,
        }
    }

    /// The DWARF number of the stack pointer.
    pub fn stack_pointer(&self) -> u16 {
        match self.0 {
            Arch::X86_64 => 7,
            Arch::I386 => 4,
            Arch::Aarch64 => 31,
            Arch::Arm => 13,
            Arch::Ppc64 | Arch::Ppc64Le => 1,
        }
    }

    /// The DWARF number of the program counter. PPC64 has none for it, so there it is `u16::MAX`.
    pub fn program_counter(&self) -> u16 {
        match self.0 {
            Arch::X86_64 => 16,
            Arch::I386 => 8,
            Arch::Aarch64 => 32,
            Arch::Arm => 15,
            Arch::Ppc64 | Arch::Ppc64Le => u16::MAX,
        }
    }

    pub(super) fn integer_arguments(&self) -> &'static [u16] {
        match self.0 {
            Arch::X86_64 => &[5, 4, 1, 2, 8, 9],
            Arch::I386 => &[],
            Arch::Aarch64 => &IN_ORDER[..8],
            Arch::Arm => &IN_ORDER[..4],
            Arch::Ppc64 | Arch::Ppc64Le => &IN_ORDER[3..11],
        }
    }

    pub(super) fn float_arguments(&self) -> std::ops::Range<u16> {
        match self.0 {
            Arch::X86_64 => 17..25,
            Arch::I386 => 0..0,
            Arch::Aarch64 => 64..72,
            Arch::Arm => 256..264,
            Arch::Ppc64 | Arch::Ppc64Le => 33..46,
        }
    }

    /// Whether the register can hold a parameter at a function's entry.
    pub(crate) fn carries_arguments(&self, register: u16) -> bool {
        self.integer_arguments().contains(&register)
            || self.float_arguments().contains(&register)
            || matches!((self.0, register), (Arch::Aarch64, 8) | (Arch::Arm, 64..80))
    }

    /// A term for a value of `bits` bits in a register, and how many bits of that term are valid.
    /// It is `None` for registers that a term cannot read, such as the x87 stack.
    pub(crate) fn contents(&self, register: u16, bits: u64) -> Option<(Term, u64)> {
        let whole = Term::Register(register);
        match (self.0, register) {
            (Arch::Arm, 0..16) => Some((whole, 32)),
            // Two single-precision registers make up each double-precision one.
            (Arch::Arm, 64..96) => {
                let double = Term::Register(256 + (register - 64) / 2);
                Some((double.bits(32 * (register % 2) as u8, 32, false), 32))
            }
            (Arch::Ppc64 | Arch::Ppc64Le, 32..=63) if bits == 32 => Some((narrowed(whole), 32)),
            (Arch::X86_64, 0..33)
            | (Arch::Aarch64, 0..33 | 64..96)
            | (Arch::Arm, 256..288)
            | (Arch::Ppc64 | Arch::Ppc64Le, 0..=63 | 65 | 66) => Some((whole, 64)),
            _ => None,
        }
    }
}

/// Converts the bits of a `double` to those of a `float`, since PPC64's registers hold both in the
/// wider format.
fn narrowed(double: Term) -> Term {
    use Operator::{LessSigned, Or, ShiftLeft, ShiftRight, Subtract};
    let field = |first, count| double.clone().bits(first, count, false);
    let moved = |term: Term, by| term.with(ShiftLeft, Term::Constant(by));
    let normal = moved(field(62, 1), 30).with(Or, field(29, 30));
    let mantissa = field(0, 52).with(Or, Term::Constant(1 << 52));
    let subnormal = mantissa.with(ShiftRight, Term::Constant(926).with(Subtract, field(52, 11)));
    let is_below = |exponent| field(52, 11).with(LessSigned, Term::Constant(exponent));
    let small = Term::Choice([is_below(874), Term::Constant(0), subnormal].into());
    moved(field(63, 1), 31).with(Or, Term::Choice([is_below(897), small, normal].into()))
}
