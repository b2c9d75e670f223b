//! Reads and writes the registers and the signal state of a stopped tracee, on x86-64.

use super::request;
use libc::{c_int, c_uint, user_regs_struct};
use std::io;

const NT_X86_XSTATE: usize = 0x202;
const PTRACE_GETSIGMASK: c_uint = 0x420a;
const PTRACE_SETSIGMASK: c_uint = 0x420b;
const PTRACE_GET_RSEQ_CONFIGURATION: c_uint = 0x420f;

/// Reads the general-purpose registers.
pub fn registers(tid: u32) -> io::Result<user_regs_struct> {
    // SAFETY: all zeros is valid for integers, and the request writes that structure.
    unsafe {
        let mut registers: user_regs_struct = std::mem::zeroed();
        request(libc::PTRACE_GETREGS as _, tid, 0, (&raw mut registers).expose_provenance())?;
        Ok(registers)
    }
}

/// Writes the general-purpose registers.
pub fn set_registers(tid: u32, registers: &user_regs_struct) -> io::Result<()> {
    let place = std::ptr::from_ref(registers).expose_provenance();
    // SAFETY: the request reads that structure.
    unsafe { request(libc::PTRACE_SETREGS as _, tid, 0, place) }
}

/// Reads the floating-point and vector registers, as `xsave` lays them out.
pub fn xsave_area(tid: u32) -> io::Result<Vec<u8>> {
    let mut area = vec![0; 32 << 10];
    let mut vector = libc::iovec { iov_base: area.as_mut_ptr().cast(), iov_len: area.len() };
    let place = (&raw mut vector).expose_provenance();
    // SAFETY: the request writes within the vector, and says there how much it used.
    unsafe { request(libc::PTRACE_GETREGSET as _, tid, NT_X86_XSTATE, place) }?;
    area.truncate(vector.iov_len);
    Ok(area)
}

/// Writes back what [`xsave_area`] has read.
pub fn set_xsave_area(tid: u32, area: &[u8]) -> io::Result<()> {
    let mut vector = libc::iovec { iov_base: area.as_ptr().cast_mut().cast(), iov_len: area.len() };
    let place = (&raw mut vector).expose_provenance();
    // SAFETY: the request only reads the area, and writes the vector's length.
    unsafe { request(libc::PTRACE_SETREGSET as _, tid, NT_X86_XSTATE, place) }
}

/// The blocked signals. Bit 0 stands for signal 1.
pub fn signal_mask(tid: u32) -> io::Result<u64> {
    let mut mask = 0u64;
    // SAFETY: the request writes that many bytes.
    unsafe { request(PTRACE_GETSIGMASK, tid, 8, (&raw mut mask).expose_provenance()) }?;
    Ok(mask)
}

/// Blocks the signals in `mask`, and unblocks all others.
pub fn set_signal_mask(tid: u32, mask: u64) -> io::Result<()> {
    // SAFETY: the request reads that many bytes.
    unsafe { request(PTRACE_SETSIGMASK, tid, 8, (&raw const mask).expose_provenance()) }
}

/// A signal, and where it came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct SignalInfo {
    /// The signal's number.
    pub number: c_int,
    /// Its `si_code`, such as `SI_TIMER`.
    pub code: c_int,
}

/// The signal that the tracee is about to take, or `None` if that cannot be read.
pub fn current_signal(tid: u32) -> Option<SignalInfo> {
    read_signal(libc::PTRACE_GETSIGINFO as _, tid)
}

/// The first signal in the tracee's own queue, or `None` if there is none.
pub fn first_queued_signal(tid: u32) -> Option<SignalInfo> {
    read_signal(libc::PTRACE_PEEKSIGINFO as _, tid)
}

fn read_signal(kind: c_uint, tid: u32) -> Option<SignalInfo> {
    // Only PTRACE_PEEKSIGINFO reads this.
    let first = libc::ptrace_peeksiginfo_args { off: 0, flags: 0, nr: 1 };
    // SAFETY: all zeros is a valid siginfo, and both requests write at most one.
    let info = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        let place = (&raw mut info).expose_provenance();
        request(kind, tid, (&raw const first).expose_provenance(), place).ok()?;
        info
    };
    (info.si_signo != 0).then_some(SignalInfo { number: info.si_signo, code: info.si_code })
}

/// The address of the tracee's `struct rseq`, or `None` if it has registered none.
pub fn rseq_address(tid: u32) -> Option<u64> {
    // `struct ptrace_rseq_configuration` starts with the address.
    let mut configuration = [0u64; 3];
    let size = size_of_val(&configuration);
    let place = configuration.as_mut_ptr().expose_provenance();
    // SAFETY: the request writes at most that many bytes.
    unsafe { request(PTRACE_GET_RSEQ_CONFIGURATION, tid, size, place) }.ok()?;
    Some(configuration[0]).filter(|&address| address != 0)
}
