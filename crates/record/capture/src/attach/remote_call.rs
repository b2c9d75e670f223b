//! Borrows a stopped thread to run the agent, and puts it back.

use super::image::offset_in_agent;
use super::memory::{RemoteMemory, bytes_of, write_if_writable};
use super::signal_frame::SignalFrame;
use super::tracee::{Tracee, poll_until};
use libc::user_regs_struct;
use std::io;
use std::time::Duration;
use tracewright_agent::ATTACHED;
use tracewright_channel::attach::{Visit, outcome, symbol};
use tracewright_kernel::ptrace::{self, x86_64};

/// How long a thread that has finished waits for us, in nanoseconds.
const THREAD_TIMEOUT_NS: u64 = 100_000_000;
/// It may have to wait for the recorder's plan for a module that has just been loaded.
const RECORDER_TIMEOUT: Duration = Duration::from_secs(150);
/// Nothing that a stack would hold by chance.
const IN_PROGRESS: u64 = 0x7477_5f76_6973_6974;
/// More than the agent's way in has.
const ENTRY_CODE_SIZE: u64 = 128;

/// Addresses in libc.
#[derive(Clone, Copy)]
pub struct LibcFunctions {
    pub restorer: u64,
    pub mmap: u64,
}

pub struct RemoteCall<'a> {
    tracee: Tracee,
    memory: &'a RemoteMemory,
    registers: user_regs_struct,
    xsave: Vec<u8>,
    signal_mask: u64,
    frame: SignalFrame,
}

impl<'a> RemoteCall<'a> {
    /// Nothing has been changed if this fails, as it does when the thread's stack has no room.
    pub fn new(
        tracee: Tracee,
        memory: &'a RemoteMemory,
        restorer: u64,
        sleep_syscall: Option<u64>,
    ) -> io::Result<Self> {
        let xsave = x86_64::xsave_area(tracee.tid)?;
        let signal_mask = x86_64::signal_mask(tracee.tid)?;
        let frame = SignalFrame::new(
            &tracee,
            &xsave,
            signal_mask,
            sleep_syscall,
            restorer,
            size_of::<Visit>() + 8,
        );
        // The frame of `mmap` lies below.
        write_if_writable(
            tracee.tid,
            frame.address - 256,
            &[&[0; 256], &frame.bytes[..]].concat(),
        )?;
        Ok(Self { registers: tracee.registers, tracee, memory, xsave, signal_mask, frame })
    }

    /// The function returns to the signal frame. So from here on, the thread needs us no more.
    fn call(&mut self, function: u64, [rdi, rsi, rdx, rcx, r8, r9]: [u64; 6]) -> io::Result<()> {
        const TRAP_AND_DIRECTION: u64 = 0x500;
        let (rsp, eflags) = (self.frame.address, self.registers.eflags & !TRAP_AND_DIRECTION);
        let call = user_regs_struct {
            rip: function,
            rsp,
            eflags,
            orig_rax: u64::MAX,
            rax: 0,
            rdi,
            rsi,
            rdx,
            rcx,
            r8,
            r9,
            ..self.registers
        };
        self.tracee.set_registers(call)?;
        x86_64::set_signal_mask(self.tracee.tid, u64::MAX)
    }

    /// Gives the visit as the agent has left it. If we were too slow to see that, it is taken to be done.
    pub fn run(mut self, mut request: Visit, libc_functions: LibcFunctions) -> io::Result<Visit> {
        (request.state, request.patience, request.outcome) =
            (IN_PROGRESS, [0, THREAD_TIMEOUT_NS], outcome::NO_MEMORY);
        if request.base == 0 {
            let (access, flags) =
                (libc::PROT_READ | libc::PROT_EXEC, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            self.call(
                libc_functions.mmap,
                [0, ATTACHED.len() as u64, access as u64, flags as u64, u64::MAX, 0],
            )?;
            self.tracee.finish_next_syscall()?;
            request.copy = [self.tracee.registers.rax, ATTACHED.len() as u64];
            let copied = match request.copy[0] as i64 {
                errno @ -4095..0 => Err(io::Error::from_raw_os_error(-errno as i32)),
                _ => self.memory.write(request.copy[0], ATTACHED),
            };
            if let Err(cause) = copied {
                if self.stop_within(self.tracee.registers.rip) {
                    self.restore()?;
                }
                return Err(cause);
            }
        }
        let (place, image) =
            (self.frame.end(), if request.base == 0 { request.copy[0] } else { request.base });
        let entry = image + offset_in_agent(symbol::ENTER);
        self.memory.write(place, bytes_of(&[request]))?;
        self.call(entry, [place, 0, 0, 0, 0, 0])?;
        ptrace::resume(self.tracee.tid, None)?;
        let has_finished = || self.memory.read_value(place) != Some(IN_PROGRESS);
        poll_until(RECORDER_TIMEOUT, || {
            (has_finished() || self.tracee.has_stopped()).then_some(())
        });
        if !has_finished() {
            return Err(io::Error::other("its thread did not finish in time, or was stopped"));
        } else if !self.stop_within(entry) {
            return Ok(Visit { outcome: outcome::DONE, ..request });
        }
        let request = self.memory.read_value(place).unwrap_or(request);
        self.restore().map(|()| request)
    }

    /// False if the thread has gone back by itself.
    fn stop_within(&mut self, code: u64) -> bool {
        self.tracee.interrupt() && self.tracee.registers.rip.wrapping_sub(code) < ENTRY_CODE_SIZE
    }

    /// Unlike `rt_sigreturn`, this lets a sleep go on with the time that it had left.
    fn restore(&mut self) -> io::Result<()> {
        x86_64::set_xsave_area(self.tracee.tid, &self.xsave)?;
        x86_64::set_signal_mask(self.tracee.tid, self.signal_mask)?;
        self.tracee.set_registers(self.registers)
    }
}
