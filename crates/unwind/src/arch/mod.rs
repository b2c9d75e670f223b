//! What differs between architectures, as data.

mod x86_64;

use crate::End;
use crate::Registers;
use crate::plan::Gap;
use crate::row::Row;
use tracewright_abi::Arch;

/// Registers are given by DWARF number.
pub(crate) struct Machine {
    pub sp: u16,
    pub fp: u16,
    /// The number by which expressions read the program counter, if they can.
    pub pc: Option<u16>,
    /// A bit for each register that a function leaves as it found it, unless a rule says otherwise.
    pub callee_saved: u32,
    /// How many bytes below the stack pointer a signal leaves alone.
    pub red_zone: u64,
    /// The most that the kernel puts between interrupted code and a handler on the same stack.
    pub largest_signal_frame: u64,
    pub frame_record: FrameRecord,
    /// The row at an offset in a PLT section with these bytes.
    pub plt_row: fn(&[u8], usize) -> Option<Row>,
    /// The row at an offset in this code, if it is as simple as the C runtime's start-up files.
    /// The flag says that the offset follows a call.
    pub startup_row: fn(&[u8], usize, bool) -> Option<Row>,
    /// Tells whether a gap just before a thread's first function is the one in glibc's `clone`.
    pub clone_gap: fn(&Gap) -> Option<CloneGap>,
    /// The register that is zero in the child of `clone`.
    pub syscall_result: u16,
    /// Carries an exception to its handler. Only a function that jumps to handlers saves it.
    pub exception_register: u16,
    /// Whether the registers are as `makecontext` leaves them for its trampoline.
    pub is_fiber_base: fn(&Registers) -> Result<bool, End>,
}

/// Offsets from the frame pointer.
pub(crate) struct FrameRecord {
    pub caller_fp: u64,
    pub return_address: u64,
    pub caller_sp: u64,
}

pub(crate) enum CloneGap {
    ParentOnly,
    ParentOrChild,
}

#[inline]
pub(crate) fn machine(arch: Arch) -> Option<&'static Machine> {
    match arch {
        Arch::X86_64 => Some(&x86_64::MACHINE),
        Arch::Aarch64 | Arch::Arm | Arch::Ppc64Le | Arch::Ppc64 => None,
    }
}

#[inline]
pub(crate) fn stack_pointer(arch: Arch) -> u16 {
    match arch {
        Arch::X86_64 => x86_64::MACHINE.sp,
        Arch::Aarch64 => 31,
        Arch::Arm => 13,
        Arch::Ppc64Le | Arch::Ppc64 => 1,
    }
}
