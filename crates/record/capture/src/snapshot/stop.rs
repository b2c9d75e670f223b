//! Stops a thread for its registers, on x86-64, where any system call can be restarted.

use crate::Error;
use crate::attach::stop_one;
use tracewright_abi::Arch;
use tracewright_ingest::registers_as_sampled;
use tracewright_recording::Thread;

/// Calls `read` with the mask and the values that a sample's registers would have, while the thread
/// is stopped. Returns `None` if it has ended.
pub fn while_stopped<T>(
    thread: Thread,
    read: impl FnOnce(u64, Vec<u64>) -> T,
) -> Result<Option<T>, Error> {
    let Some(tracee) = stop_one(thread.pid, thread.tid)? else { return Ok(None) };
    let it = tracee.registers;
    let in_dwarf_order = [
        it.rax, it.rdx, it.rcx, it.rbx, it.rsi, it.rdi, it.rbp, it.rsp, it.r8, it.r9, it.r10,
        it.r11, it.r12, it.r13, it.r14, it.r15,
    ];
    let value = |number: u16| in_dwarf_order.get(usize::from(number)).copied();
    Ok(registers_as_sampled(Arch::X86_64, it.rip, value).map(|(mask, values)| read(mask, values)))
}
