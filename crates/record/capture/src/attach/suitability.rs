//! Judges from a stopped thread's stack whether it can safely load a library.

use super::layout::{ProcessLayout, Role};
use super::memory::RemoteMemory;
use super::tracee::Tracee;
use tracewright_abi::{Arch, RuntimeAddress};
use tracewright_kernel::ptrace::x86_64;
use tracewright_unwind::{End, Frame, Registers, Unwinder};

/// How well a thread is suited to calling the agent, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suitability {
    /// It sleeps in a system call, so the call delays no work.
    Asleep,
    /// It runs the program's own code, and holds none of libc's locks.
    Running,
    /// It may hold a lock that loading needs. Another thread can be used, which would wait for that
    /// lock.
    Unsafe,
    /// It is in the loader, or in the agent of an earlier recorder, so no thread may be used now.
    BlocksAll,
}

/// The thread's registers, by their DWARF numbers.
fn registers_of(tracee: &Tracee) -> Registers {
    let it = &tracee.registers;
    let general = [it.rax, it.rdx, it.rcx, it.rbx, it.rsi, it.rdi, it.rbp, it.rsp];
    let numbered = [it.r8, it.r9, it.r10, it.r11, it.r12, it.r13, it.r14, it.r15];
    let mut registers = Registers::new(Arch::X86_64, RuntimeAddress(it.rip));
    (0..)
        .zip(general.into_iter().chain(numbered))
        .for_each(|(number, value)| registers.set(number, value));
    registers
}

/// Whether it waits for one of libc's own locks. Those use a plain futex wait, while conditions,
/// semaphores and joins use `FUTEX_WAIT_BITSET`.
fn waits_for_a_lock(tracee: &Tracee) -> bool {
    tracee.registers.orig_rax as i64 == libc::SYS_futex
        && tracee.registers.rsi as i32 & 0x7f != libc::FUTEX_WAIT_BITSET
}

/// Whether it is in an rseq critical section. The kernel would not abort one that we had taken the
/// thread out of and back into.
pub fn is_in_restartable_sequence(tracee: &Tracee, memory: &RemoteMemory) -> bool {
    let sequence =
        x86_64::rseq_address(tracee.tid).and_then(|area| memory.read_value::<u64>(area + 8));
    let words = sequence.filter(|&it| it != 0).map(|it| memory.read_array::<u64>(it, 3));
    matches!(words.as_deref(), Some(&[_, start, length]) if tracee.registers.rip.wrapping_sub(start) < length)
}

/// Takes out the frames of each signal that came while the program was waiting for signals. A
/// process may never leave such a handler: PostgreSQL 15 forks its workers in one.
fn drop_accepted_signals(frames: &mut Vec<Frame>, layout: &ProcessLayout) {
    let is_in_libc = |frame: &&Frame| layout.role_at(frame.lookup_address()) == Role::Libc;
    // The innermost frame is followed by at least the signal trampoline and the interrupted frame.
    while let Some(interrupted) = (2..frames.len()).rfind(|&it| !frames[it].is_return_address) {
        let end = interrupted + frames[interrupted..].iter().take_while(is_in_libc).count();
        if end == interrupted || !layout.accepts_signals_at(frames[end - 1].lookup_address()) {
            return;
        }
        frames.drain(interrupted - 1..end);
    }
}

/// Unwinds the thread's stack, and judges it by the modules that its frames are in.
pub fn assess(
    tracee: &Tracee,
    memory: &RemoteMemory,
    layout: &ProcessLayout,
    unwinder: &mut Unwinder,
) -> Suitability {
    let mut frames = Vec::new();
    let end = unwinder.unwind(registers_of(tracee), memory, layout, &mut frames);
    drop_accepted_signals(&mut frames, layout);
    let roles: Vec<_> = frames.iter().map(|frame| layout.role_at(frame.lookup_address())).collect();
    if roles.contains(&Role::Loader) || roles[0] == Role::Agent {
        return Suitability::BlocksAll;
    }
    let is_asleep = tracee.is_asleep() && !waits_for_a_lock(tracee);
    // libc may have started the thread, and may be where it sleeps. In any other frame of libc, the
    // thread is in the middle of something.
    let mut runs: Vec<_> = roles.chunk_by(|a, b| a == b).map(|run| run[0]).collect();
    if let [.., Role::Libc, Role::Other] = runs[..]
        && roles.ends_with(&[Role::Libc, Role::Other])
    {
        runs.pop();
    }
    runs.pop_if(|last| *last == Role::Libc);
    let inner = &runs[usize::from(is_asleep && runs.first() == Some(&Role::Libc))..];
    let is_safe = end == End::Complete
        && !inner.is_empty()
        && inner.iter().all(|role| matches!(role, Role::Other | Role::Agent))
        && frames[1..].iter().all(|frame| frame.is_return_address)
        && (is_asleep || !layout.has_hidden_allocator)
        && !is_in_restartable_sequence(tracee, memory);
    match (is_safe, is_asleep) {
        (false, _) => Suitability::Unsafe,
        (true, true) => Suitability::Asleep,
        (true, false) => Suitability::Running,
    }
}
