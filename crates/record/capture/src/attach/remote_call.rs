//! Makes a stopped thread call the agent, and then restores the thread.

use super::image::offset_in_agent;
use super::memory::{RemoteMemory, bytes_of, write_if_writable};
use super::signal_frame::SignalFrame;
use super::tracee::{Tracee, poll_until};
use libc::user_regs_struct;
use std::io;
use std::time::Duration;
use tracewright_agent::ATTACHED;
use tracewright_channel::attach::{InjectedCall, outcome, symbol};
use tracewright_kernel::ptrace::{self, x86_64};

/// How long a thread that has finished waits for us to restore it, before it does so itself.
const THREAD_TIMEOUT_NS: u64 = 100_000_000;
/// How long we wait for the thread. It may itself wait for our plan for a module that has just been
/// loaded.
const RECORDER_TIMEOUT: Duration = Duration::from_secs(150);
/// The request's state until the agent has finished. No stack would hold this value by chance.
const IN_PROGRESS: u64 = 0x7477_5f76_6973_6974;
/// An upper bound on the size of the agent's entry code, in which a finished thread waits.
const ENTRY_CODE_SIZE: u64 = 128;

/// The addresses of the code in the process's libc that a call needs.
#[derive(Clone, Copy)]
pub struct LibcFunctions {
    /// Makes the system call `rt_sigreturn`.
    pub restorer: u64,
    pub mmap: u64,
}

/// A stopped thread, with all that is needed to restore it after a call.
pub struct RemoteCall<'a> {
    tracee: Tracee,
    memory: &'a RemoteMemory,
    registers: user_regs_struct,
    xsave: Vec<u8>,
    signal_mask: u64,
    frame: SignalFrame,
}

impl<'a> RemoteCall<'a> {
    /// Saves the thread's state, and writes a signal frame with it below the stack pointer.
    /// `sleep_syscall` is the last call that the thread was seen asleep in.
    ///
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
            size_of::<InjectedCall>() + 8,
        );
        // The stack frame of `mmap` will lie below ours, so check that there is room for it too.
        write_if_writable(
            tracee.tid,
            frame.address - 256,
            &[&[0; 256], &frame.bytes[..]].concat(),
        )?;
        Ok(Self { registers: tracee.registers, tracee, memory, xsave, signal_mask, frame })
    }

    /// Sets the thread up to call `function`, with all signals blocked. That returns into the
    /// signal frame, so from here on the thread can restore itself without us.
    fn call(&mut self, function: u64, [rdi, rsi, rdx, rcx, r8, r9]: [u64; 6]) -> io::Result<()> {
        const TRAP_AND_DIRECTION: u64 = 0x500;
        let rsp = self.frame.address;
        let eflags = self.registers.eflags & !TRAP_AND_DIRECTION;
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

    /// Runs the agent, and returns the request as the agent has left it. If the thread restored
    /// itself before we could read that, the call is taken to have succeeded.
    pub fn run(
        mut self,
        mut request: InjectedCall,
        libc_functions: LibcFunctions,
    ) -> io::Result<InjectedCall> {
        request.state = IN_PROGRESS;
        request.patience = [0, THREAD_TIMEOUT_NS];
        request.outcome = outcome::NO_MEMORY;
        if request.base == 0 {
            let access = libc::PROT_READ | libc::PROT_EXEC;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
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
        let place = self.frame.end();
        let image = if request.base == 0 { request.copy[0] } else { request.base };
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
            return Ok(InjectedCall { outcome: outcome::DONE, ..request });
        }
        let request = self.memory.read_value(place).unwrap_or(request);
        self.restore().map(|()| request)
    }

    /// Stops the thread, and returns whether it is still just past `code`. If it is not, it has
    /// restored itself.
    fn stop_within(&mut self, code: u64) -> bool {
        self.tracee.interrupt() && self.tracee.registers.rip.wrapping_sub(code) < ENTRY_CODE_SIZE
    }

    /// Restores the thread with ptrace. Unlike `rt_sigreturn`, this lets a sleep go on with the
    /// time that it had left.
    fn restore(&mut self) -> io::Result<()> {
        x86_64::set_xsave_area(self.tracee.tid, &self.xsave)?;
        x86_64::set_signal_mask(self.tracee.tid, self.signal_mask)?;
        self.tracee.set_registers(self.registers)
    }
}
