//! Borrows a stopped thread to run the agent, and puts it back.

use super::image::offset_in_agent;
use super::memory::{Memory, bytes_of, put_as_owner};
use super::signal_frame::SignalFrame;
use super::tracee::{Tracee, await_some};
use libc::user_regs_struct;
use std::io;
use std::time::Duration;
use tracewright_agent::ATTACHED;
use tracewright_channel::attach::{Visit, outcome, symbol};
use tracewright_kernel::ptrace::{self, x86_64};

/// How long a thread that has finished waits for us, in nanoseconds.
const THREADS_PATIENCE: u64 = 100_000_000;
/// It may have to wait for the recorder's plan for a module that has just been loaded.
const OUR_PATIENCE: Duration = Duration::from_secs(150);
/// Nothing that a stack would hold by chance.
const UNDER_WAY: u64 = 0x7477_5f76_6973_6974;
/// More than the agent's way in has.
const LENGTH_OF_WAY_IN: u64 = 128;

/// Addresses in libc.
#[derive(Clone, Copy)]
pub struct Helpers {
    pub restorer: u64,
    pub mmap: u64,
}

pub struct Borrowed<'a> {
    tracee: Tracee,
    memory: &'a Memory,
    registers: user_regs_struct,
    state: Vec<u8>,
    blocked: u64,
    frame: SignalFrame,
}

impl<'a> Borrowed<'a> {
    /// Nothing has been changed if this fails, as it does when the thread's stack has no room.
    pub fn new(
        tracee: Tracee,
        memory: &'a Memory,
        restorer: u64,
        sleep: Option<u64>,
    ) -> io::Result<Self> {
        let state = x86_64::xsave_area(tracee.tid)?;
        let blocked = x86_64::signal_mask(tracee.tid)?;
        let frame =
            SignalFrame::new(&tracee, &state, blocked, sleep, restorer, size_of::<Visit>() + 8);
        // The frame of `mmap` lies below.
        put_as_owner(tracee.tid, frame.address - 256, &[&[0; 256], &frame.bytes[..]].concat())?;
        Ok(Self { registers: tracee.registers, tracee, memory, state, blocked, frame })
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
    pub fn run(mut self, mut visit: Visit, helpers: Helpers) -> io::Result<Visit> {
        (visit.state, visit.patience, visit.outcome) =
            (UNDER_WAY, [0, THREADS_PATIENCE], outcome::NO_MEMORY);
        if visit.base == 0 {
            let (access, flags) =
                (libc::PROT_READ | libc::PROT_EXEC, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            self.call(
                helpers.mmap,
                [0, ATTACHED.len() as u64, access as u64, flags as u64, u64::MAX, 0],
            )?;
            self.tracee.finish_next_call()?;
            visit.copy = [self.tracee.registers.rax, ATTACHED.len() as u64];
            let copied = match visit.copy[0] as i64 {
                errno @ -4095..0 => Err(io::Error::from_raw_os_error(-errno as i32)),
                _ => self.memory.put(visit.copy[0], ATTACHED),
            };
            if let Err(cause) = copied {
                if self.stop_within(self.tracee.registers.rip) {
                    self.put_back()?;
                }
                return Err(cause);
            }
        }
        let (place, image) =
            (self.frame.end(), if visit.base == 0 { visit.copy[0] } else { visit.base });
        let way_in = image + offset_in_agent(symbol::ENTER);
        self.memory.put(place, bytes_of(&[visit]))?;
        self.call(way_in, [place, 0, 0, 0, 0, 0])?;
        ptrace::resume(self.tracee.tid, None)?;
        let has_finished = || self.memory.get(place) != Some(UNDER_WAY);
        await_some(OUR_PATIENCE, || (has_finished() || self.tracee.has_stopped()).then_some(()));
        if !has_finished() {
            return Err(io::Error::other("its thread did not finish in time, or was stopped"));
        } else if !self.stop_within(way_in) {
            return Ok(Visit { outcome: outcome::DONE, ..visit });
        }
        let visit = self.memory.get(place).unwrap_or(visit);
        self.put_back().map(|()| visit)
    }

    /// False if the thread has gone back by itself.
    fn stop_within(&mut self, code: u64) -> bool {
        self.tracee.interrupt() && self.tracee.registers.rip.wrapping_sub(code) < LENGTH_OF_WAY_IN
    }

    /// Unlike `rt_sigreturn`, this lets a sleep go on with the time that it had left.
    fn put_back(&mut self) -> io::Result<()> {
        x86_64::set_xsave_area(self.tracee.tid, &self.state)?;
        x86_64::set_signal_mask(self.tracee.tid, self.blocked)?;
        self.tracee.set_registers(self.registers)
    }
}
