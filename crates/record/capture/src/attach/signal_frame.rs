//! Builds a signal frame, from which `rt_sigreturn` restores a thread exactly, should we die during
//! a call.

use super::memory::{RemoteMemory, bytes_of};
use super::tracee::{Tracee, restart};
use libc::user_regs_struct;

const RED_ZONE: u64 = 128;
/// The code and stack segment selectors of a 64-bit program, as one word of a `sigcontext`.
const SEGMENTS: u64 = 0x2b << 48 | 0x33;
/// How many bytes of a stack are searched for signal frames.
const SCAN_LIMIT: u64 = 256 << 10;

/// The kernel's `struct rt_sigframe`, followed by the thread's `xsave` area.
pub struct SignalFrame {
    /// Where it goes on the stack. Its first word is a return address, and it is aligned as at a
    /// function's entry.
    pub address: u64,
    pub bytes: Vec<u8>,
}

/// Cuts an `xsave` area down to the parts in use, which is all that the kernel would accept back,
/// and adds the magic numbers that a signal frame has.
fn xsave_for_signal_frame(xsave: &[u8]) -> Vec<u8> {
    const FP_XSTATE_MAGIC1: u32 = 0x4650_5853;
    const FP_XSTATE_MAGIC2: u32 = 0x4650_5845;
    const SW_RESERVED: usize = 464;
    const HEADER: usize = 512;
    let in_use = u64::from_ne_bytes(*xsave[HEADER..].first_chunk().expect("it has a header"));
    let ends = (2..64).filter(|bit| in_use >> bit & 1 == 1).map(|bit| {
        let part = std::arch::x86_64::__cpuid_count(0xd, bit);
        (part.ebx + part.eax) as usize
    });
    let size = ends.max().unwrap_or(HEADER + 64).min(xsave.len());
    let mut bytes = xsave[..size].to_vec();
    let description =
        [u64::from(FP_XSTATE_MAGIC1) | (size as u64 + 4) << 32, in_use | 3, size as u64, 0, 0, 0];
    bytes[SW_RESERVED..HEADER].copy_from_slice(bytes_of(&description));
    bytes.extend(FP_XSTATE_MAGIC2.to_ne_bytes());
    bytes
}

impl SignalFrame {
    /// Lays out a frame below the thread's red zone, with `room_above` bytes left free in between.
    ///
    /// `sleep_syscall` is the call that a `restart_syscall` stands for. Returning from a signal
    /// cancels such a restart, so the frame makes the original call again.
    pub fn new(
        tracee: &Tracee,
        xsave: &[u8],
        signal_mask: u64,
        sleep_syscall: Option<u64>,
        restorer: u64,
        room_above: usize,
    ) -> Self {
        const HAS_STATE_AND_STACK_SEGMENT: u64 = 7;
        const WORDS_OF_SIGINFO: usize = 16;
        let mut it: user_regs_struct = tracee.registers;
        if tracee.is_asleep()
            || (tracee.is_in_syscall() && it.rax as i64 == restart::ERESTARTNOINTR)
        {
            let is_resumed = it.orig_rax as i64 == libc::SYS_restart_syscall;
            it.rax = sleep_syscall.filter(|_| is_resumed).unwrap_or(it.orig_rax);
            // Step back over the `syscall` instruction.
            it.rip -= 2;
        }
        let xsave = xsave_for_signal_frame(xsave);
        let xsave_address = (it.rsp - RED_ZONE - (room_above + xsave.len()) as u64) & !63;
        let words = [
            // An alternate stack of no size is refused, which leaves the thread's own alone.
            &[restorer, HAS_STATE_AND_STACK_SEGMENT, 0, 0, 0, 0][..],
            &[it.r8, it.r9, it.r10, it.r11, it.r12, it.r13, it.r14, it.r15],
            &[it.rdi, it.rsi, it.rbp, it.rbx, it.rdx, it.rax, it.rcx, it.rsp, it.rip, it.eflags],
            &[it.ss << 48 | it.cs, 0, 0, 0, 0, xsave_address],
            &[0; 8],
            &[signal_mask],
            &[0; WORDS_OF_SIGINFO],
        ]
        .concat();
        let address = xsave_address - 8 * words.len() as u64;
        assert_eq!(address % 16, 8);
        Self { address, bytes: [bytes_of(&words), &xsave].concat() }
    }

    /// The address of the free room above the frame.
    pub fn end(&self) -> u64 {
        (self.address + self.bytes.len() as u64).next_multiple_of(8)
    }
}

/// A program counter in a signal frame.
pub struct SavedPc {
    /// Where on the stack it is.
    pub address: u64,
    pub pc: u64,
}

/// Searches the thread's stack for the frames of running signal handlers, and returns the program
/// counters that those will return to.
pub fn saved_pcs(tracee: &Tracee, memory: &RemoteMemory) -> Vec<SavedPc> {
    let bottom = tracee.registers.rsp & !7;
    let thread_pointer = tracee.registers.fs_base;
    let length = thread_pointer.checked_sub(bottom).map_or(SCAN_LIMIT, |it| it.min(SCAN_LIMIT));
    let words = memory.read_array::<u64>(bottom, length as usize / 8);
    let found = (0..).zip(words.windows(3)).filter(|(_, it)| it[2] == SEGMENTS);
    found.map(|(index, it)| SavedPc { address: bottom + 8 * index, pc: it[0] }).collect()
}
