//! Where `pt_regs` has the values of a system call, in words.

use tracewright_abi::Arch;

pub struct Convention {
    pub arguments: [i16; 6],
    /// Where the first argument still is at the return.
    pub first_at_return: i16,
    /// Where the call's number is at the return.
    pub number: i16,
    pub sp: i16,
    /// How many words are worth copying.
    pub size: i16,
}

pub const HOST: Convention = match Arch::HOST {
    Arch::X86_64 | Arch::I386 => Convention {
        arguments: [14, 13, 12, 7, 9, 8],
        first_at_return: 14,
        number: 15,
        sp: 19,
        size: 21,
    },
    Arch::Aarch64 => Convention {
        arguments: [0, 1, 2, 3, 4, 5],
        first_at_return: 34,
        number: 35,
        sp: 31,
        size: 36,
    },
    Arch::Arm => Convention {
        arguments: [0, 1, 2, 3, 4, 5],
        first_at_return: 17,
        number: 7,
        sp: 13,
        size: 18,
    },
    Arch::Ppc64Le | Arch::Ppc64 => Convention {
        arguments: [3, 4, 5, 6, 7, 8],
        first_at_return: 34,
        number: 0,
        sp: 1,
        size: 40,
    },
};

/// The arguments of a 32-bit call on x86-64.
pub const I386_ARGUMENTS: [i16; 6] = [5, 11, 12, 13, 14, 4];

/// The architecture whose system calls this kernel also takes, from 32-bit code.
pub fn narrow_arch() -> Option<Arch> {
    match Arch::HOST {
        Arch::Aarch64 => Some(Arch::Arm),
        other => other.narrow(),
    }
}
