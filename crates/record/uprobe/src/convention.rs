//! Where `pt_regs` has the values of a system call, in words.

use crate::bpf::assembler::{Arithmetic::*, Assembler, Register::*, Width::*};
use crate::bpf::helper::Helper;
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

/// Where `pt_regs` has the first argument at a call's return, in bytes.
pub const FIRST_AT_RETURN: i64 = HOST.first_at_return as i64 * size_of::<usize>() as i64;

/// Where `pt_regs` has the argument with this index at a call's entry, in bytes.
pub fn argument_offset(index: usize) -> Option<i64> {
    Some(i64::from(*HOST.arguments.get(index)?) * size_of::<usize>() as i64)
}

/// Emits code that reads eight bytes at `offset` from the kernel's address in `R3`, into `R2`.
pub fn load_from_kernel(code: &mut Assembler, offset: i32, temporary: i16) {
    code.compute(Add, R3, offset);
    code.set_sum(R1, Frame, temporary);
    code.set(R2, 8);
    code.call(Helper::ProbeReadKernel);
    code.load(Eight, R2, Frame, temporary);
}

/// Emits code that sets `R2` to 1 in a 32-bit call on a 64-bit kernel, and otherwise to 0. The
/// variable `saved_at` has the address of `pt_regs`.
pub fn load_is_narrow(code: &mut Assembler, saved_at: i16, temporary: i16) {
    // On x86-64 `thread_info` starts the task, and has this bit during a 32-bit call.
    const STATUS_OFFSET: i32 = 16;
    const TS_COMPAT_BIT: i32 = 1;
    // On AArch64 the saved state has this bit in 32-bit code.
    const PSTATE_OFFSET: i32 = 33 * 8;
    const MODE_32_BIT: i32 = 4;
    match Arch::HOST {
        Arch::X86_64 => {
            code.call(Helper::GetCurrentTask);
            code.set(R3, R0);
            load_from_kernel(code, STATUS_OFFSET, temporary);
            code.compute(ShiftRight, R2, TS_COMPAT_BIT);
        }
        Arch::Aarch64 => {
            code.load(Eight, R3, Frame, saved_at);
            load_from_kernel(code, PSTATE_OFFSET, temporary);
            code.compute(ShiftRight, R2, MODE_32_BIT);
        }
        _ => code.set(R2, 0),
    }
    code.compute(And, R2, 1);
}
