//! What differs between architectures, as data.

mod aarch64;
mod arm;
mod i386;
mod ppc64;
mod x86_64;

use crate::End;
use crate::Registers;
use crate::follow::{InstructionSet, Position, Text};
use crate::plan::Gap;
use crate::row::Row;
use tracewright_abi::Arch;

pub(crate) use arm::{exidx::ExceptionIndex, signal::row_in_signal_page};

type RowInCode = fn(&[u8], usize) -> Option<Row>;

/// Everything that the unwinder knows of one architecture. Registers are given by their DWARF
/// numbers.
pub(crate) struct Machine {
    pub sp: u16,
    pub fp: u16,
    /// The number by which expressions read the program counter, if they can.
    pub pc: Option<u16>,
    /// A bit for each register that a function leaves as it found it, unless a rule says otherwise.
    pub callee_saved: u64,
    /// How many bytes below the stack pointer a signal leaves alone.
    pub red_zone: u64,
    /// The most that the kernel puts between interrupted code and a handler on the same stack.
    pub largest_signal_frame: u64,
    pub chain: Chain,
    /// The row at an offset in a PLT section with these bytes.
    pub plt_row: RowInCode,
    /// The register that is zero in the child of `clone`.
    pub syscall_result: u16,
    pub calls: Calls,
}

/// Where a call leaves its return address.
pub(crate) enum Calls {
    Pushed(Pushed),
    Linked(Linked),
}

/// The rules for an architecture whose calls push the return address, as x86's do.
pub(crate) struct Pushed {
    /// `None` if its instructions are not followed.
    pub following: Option<Following>,
    /// The row at an offset in this code, if that is code whose FDE is known to be wrong or missing.
    pub corrected_row: Option<RowInCode>,
    /// Tells whether a gap just before a thread's first function is the one in glibc's `clone`.
    pub clone_gap: fn(&Gap) -> Option<CloneGap>,
    /// Carries an exception to its handler. Only a function that jumps to handlers saves it.
    pub exception_register: u16,
    /// Whether the registers are as `makecontext` leaves them for its trampoline.
    pub is_fiber_base: fn(&Registers) -> Result<bool, End>,
}

/// What such an architecture knows of code that has no table.
pub(crate) struct Following {
    pub set: InstructionSet,
    /// Whether a call ends here. It is `None` if the code cannot be read.
    pub follows_call: fn(&Text, Position) -> Option<bool>,
    /// The target of the call that ends here, if the instruction names it.
    pub direct_callee: fn(&Text, Position) -> Option<Position>,
    /// Recognises what a function may return to without having been called from there, and the end of a
    /// thread.
    pub recognise: fn(&Text, Position) -> Option<KnownCode>,
}

/// The rules for an architecture whose calls leave the return address in a link register.
pub(crate) struct Linked {
    pub set: InstructionSet,
    /// The widths of address that kernels offer, widest first. The bits above may hold a pointer
    /// authentication code.
    pub address_bits: &'static [u32],
    /// The bit of a code address that chooses the instruction set, if one does.
    pub mode_bit: u64,
    /// The instruction sets that the code at an address may be in, likeliest first. The flag marks
    /// a return address.
    pub interpretations: fn(&Text, u64, bool) -> Vec<Position>,
    pub follows_call: fn(&Text, Position) -> Option<bool>,
    /// Whether the function that ends here is one whose FDE is known to be wrong.
    pub has_wrong_fde: fn(&Text, Position) -> bool,
    /// Whether compilers may describe a frame only some instructions after they have changed it.
    pub has_late_rows: bool,
    pub recognise: fn(&Text, Position) -> Option<KnownCode>,
}

/// Code that is recognised by its bytes, since its unwind tables are missing or misleading.
pub(crate) enum KnownCode {
    SignalReturn(Row),
    /// The jump that ends a function, whose FDE may not say that the frame has gone.
    LastJump,
    /// The loader's lazy resolver, which has no table, and no prologue to confirm what its code
    /// says.
    LazyResolver,
    /// The code just after the `clone` system call, which parent and child both run.
    AfterClone,
    ThreadStart,
}

/// How frames are linked where no table describes them.
pub(crate) enum Chain {
    /// Frame records that the frame pointer links. The fields are offsets from it.
    Records {
        caller_fp: u64,
        return_address: u64,
        caller_sp: u64,
    },
    /// A back chain: the stack pointer points at the caller's, and the return address is this far
    /// above that.
    Back {
        return_address: u64,
    },
    None,
}

/// Which threads can be at an instruction of `clone` that has no FDE.
pub(crate) enum CloneGap {
    ParentOnly,
    ParentOrChild,
}

impl Machine {
    #[inline]
    pub fn pushed(&self) -> Option<&Pushed> {
        if let Calls::Pushed(pushed) = &self.calls { Some(pushed) } else { None }
    }

    #[inline]
    pub fn linked(&self) -> Option<&Linked> {
        if let Calls::Linked(linked) = &self.calls { Some(linked) } else { None }
    }

    #[inline]
    pub fn mode_bit(&self) -> u64 {
        self.linked().map_or(0, |linked| linked.mode_bit)
    }
}

#[inline]
pub(crate) fn machine(arch: Arch) -> Option<&'static Machine> {
    match arch {
        Arch::X86_64 => Some(&x86_64::MACHINE),
        Arch::I386 => Some(&i386::MACHINE),
        Arch::Aarch64 => Some(&aarch64::MACHINE),
        Arch::Arm => Some(&arm::MACHINE),
        Arch::Ppc64Le => Some(&ppc64::MACHINE),
        Arch::Ppc64 => None,
    }
}

/// DWARF's number for the stack pointer.
#[inline]
pub fn stack_pointer(arch: Arch) -> u16 {
    machine(arch).unwrap_or(&ppc64::MACHINE).sp
}
