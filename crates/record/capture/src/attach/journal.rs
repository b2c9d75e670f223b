//! Applies the jumps in the agent's journal, and undoes everything in it, while all threads are
//! stopped.

use super::memory::RemoteMemory;
use super::refusal::process_gone;
use super::signal_frame::{SavedPc, saved_pcs};
use super::tracee::{Tracee, poll_until, stop_all};
use crate::Error;
use std::io;
use std::mem::offset_of;
use std::time::Duration;
use tracewright_channel::Header;
use tracewright_channel::attach::{Change, Journal, MAX_CHANGES, change};
use tracewright_ingest::Planted;
use tracewright_sort::SharedSort;

/// The length in bytes of a jump that leads to a trampoline.
const SHORT_JUMP: u32 = 2;
const PAGE: u64 = 4096;
const SYSCALL: u16 = u16::from_le_bytes([0x0f, 0x05]);

/// Changes one process as its journal says.
pub struct JournalEditor<'a> {
    pub pid: u32,
    pub memory: &'a RemoteMemory,
    /// The journal's address in the process.
    pub journal: u64,
}

/// A jump in the padding between functions, for a function that has room only for a short jump.
struct Trampoline {
    jump: Change,
    /// The address of the short jump that leads to it.
    origin: u64,
}

/// Which way a change is written.
#[derive(Clone, Copy)]
enum Direction {
    Apply,
    Undo,
}

/// Separates the trampolines from all other changes of code. Raised semaphores are left out.
fn split_trampolines(changes: &[Change]) -> (Vec<Trampoline>, Vec<Change>) {
    let is_short = |it: &&Change| it.kind == change::JUMP && it.length == SHORT_JUMP;
    let mut trampolines = Vec::new();
    let mut others = Vec::new();
    for (index, &change) in changes.iter().enumerate().filter(|(_, it)| it.kind != change::RAISED) {
        match changes.get(index + 1).filter(is_short) {
            Some(short) => trampolines.push(Trampoline { jump: change, origin: short.address }),
            None => others.push(change),
        }
    }
    (trampolines, others)
}

impl JournalEditor<'_> {
    fn read(&self) -> Result<Journal, Error> {
        self.memory.read_value(self.journal).ok_or_else(|| process_gone(self.pid))
    }

    /// Whether the recorder that the agent last connected to is still alive.
    pub fn has_recorder(&self) -> Result<bool, Error> {
        Ok(self.memory.read_value(self.read()?.recorder).is_some_and(Header::is_live_recorder))
    }

    fn changes(&self, journal: Journal) -> Vec<Change> {
        let mut all = self
            .memory
            .read_array::<Change>(journal.changes, (journal.count as usize).min(MAX_CHANGES));
        all.retain(|it| it.length <= 8 && it.address < 1 << 63);
        all
    }

    /// Stops every thread at a moment when the agent is not adding to the journal, and reads the
    /// changes. If no change `is_wanted`, it stops nothing and returns nothing.
    fn stop_world(
        &self,
        is_wanted: impl Fn(&Change) -> bool,
    ) -> Result<(Vec<Tracee>, Vec<Change>), Error> {
        // A fork may have copied the flag while another thread had it set, so it is not waited for long.
        for tries_left in (0..20).rev() {
            let idle = poll_until(Duration::from_millis(100), || {
                self.read().ok().filter(|it| it.is_busy == 0)
            });
            if idle.is_some_and(|it| !self.changes(it).iter().any(&is_wanted)) {
                break;
            } else if idle.is_some() || tries_left == 0 {
                let threads = stop_all(self.pid)?;
                let journal = self.read()?;
                if journal.is_busy == 0 || tries_left == 0 {
                    return Ok((threads, self.changes(journal)));
                }
            }
        }
        Ok((Vec::new(), Vec::new()))
    }

    /// Moves each thread's program counter, and each one that a signal handler will return to,
    /// wherever `place` gives a new one. `place` is also told whether the thread is in a system
    /// call.
    fn move_threads(
        &self,
        threads: &mut [Tracee],
        place: impl Fn(u64, bool) -> Option<u64>,
    ) -> io::Result<()> {
        for thread in threads {
            if let Some(rip) = place(thread.registers.rip, thread.is_in_syscall()) {
                thread.set_registers(libc::user_regs_struct { rip, ..thread.registers })?;
            }
            for SavedPc { address, pc } in saved_pcs(thread, self.memory) {
                place(pc, false).map_or(Ok(()), |pc| self.memory.write(address, &[pc]))?;
            }
        }
        Ok(())
    }

    /// Writes the changes in one direction, wherever the expected bytes are still there. Changes
    /// that lie close together go in one write, which our death can cut only between pages.
    fn rewrite(&self, mut changes: Vec<Change>, direction: Direction) -> io::Result<()> {
        changes.shared_sort_by_key(|it| it.address);
        for run in changes.chunk_by(|a, b| a.kind == b.kind && b.address - a.address < PAGE) {
            let start = run[0].address;
            let last = run[run.len() - 1];
            let found = self
                .memory
                .read_array::<u8>(start, (last.address - start) as usize + last.length as usize);
            let mut contents = found.clone();
            for change in run {
                let (from, to) = match direction {
                    Direction::Apply => (change.old, change.new),
                    Direction::Undo => (change.new, change.old),
                };
                let length = change.length as usize;
                let place = contents
                    .get_mut((change.address - start) as usize..)
                    .and_then(|it| it.get_mut(..length));
                if let Some(place) = place.filter(|it| **it == from[..length]) {
                    place.copy_from_slice(&to[..length]);
                }
            }
            if contents != found {
                self.memory.write(start, &contents)?;
            }
        }
        Ok(())
    }

    /// The address in a stub of the instruction that was at `pc`, or `None` if it has not been
    /// moved. `is_copy` chooses among several.
    fn in_stub(&self, planted: &[Planted], pc: u64, is_copy: impl Fn(u64) -> bool) -> Option<u64> {
        planted.iter().find_map(|Planted { start, bias, stubs }| {
            let address = pc.wrapping_sub(bias.0);
            stubs.moved.binary_search(&address).ok()?;
            let places = stubs
                .places
                .iter()
                .filter(|&&(_, target, pushed)| target == address && pushed == 0);
            places.map(|place| start.0 + u64::from(place.0)).find(|&it| is_copy(it))
        })
    }

    /// Moves threads out of the instructions that are about to be overwritten, and writes the
    /// jumps.
    pub fn plant(&self, planted: &[Planted]) -> Result<(), Error> {
        let (mut threads, mut jumps) = self.stop_world(|it| it.kind == change::JUMP)?;
        jumps.retain(|it| it.kind == change::JUMP);
        self.move_threads(&mut threads, |pc, is_in_syscall| {
            // To restart a system call, the kernel steps back over the instruction.
            let is_syscall = |address| self.memory.read_value(address) == Some(SYSCALL);
            let call = is_in_syscall.then(|| self.in_stub(planted, pc - 2, is_syscall)).flatten();
            let other = || {
                self.in_stub(planted, pc, |_| true)
                    .filter(|_| !is_in_syscall && jumps.iter().all(|it| it.address != pc))
            };
            call.map(|it| it + 2).or_else(other)
        })?;
        let (trampolines, others) = split_trampolines(&jumps);
        self.rewrite(trampolines.into_iter().map(|it| it.jump).collect(), Direction::Apply)?;
        Ok(self.rewrite(others, Direction::Apply)?)
    }

    /// Restores the original code and lowers the semaphores. The stubs stay, so a thread that is in
    /// one goes on from there.
    pub fn undo(&self) -> Result<(), Error> {
        let (mut threads, changes) = self.stop_world(|_| true)?;
        if changes.is_empty() {
            return Ok(());
        }
        let (trampolines, others) = split_trampolines(&changes);
        self.rewrite(others, Direction::Undo)?;
        self.move_threads(&mut threads, |pc, _| {
            trampolines.iter().find(|it| it.jump.address == pc).map(|it| it.origin)
        })?;
        self.rewrite(trampolines.into_iter().map(|it| it.jump).collect(), Direction::Undo)?;
        // Empty the journal first, in case we die: a semaphore that stays raised costs little, but
        // lowering one twice would switch off another tracer's probe.
        self.memory.write(self.journal + offset_of!(Journal, count) as u64, &[0u64])?;
        for raised in changes.iter().filter(|it| it.kind == change::RAISED) {
            if let Some(count @ 1..) = self.memory.read_value::<u16>(raised.address) {
                self.memory.write(raised.address, &[count - 1])?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_jump_before_a_short_one_is_its_trampoline() {
        let entry = |address, kind, length| Change { address, kind, length, ..Change::default() };
        let (trampolines, others) = split_trampolines(&[
            entry(0x10, change::JUMP, 5),
            entry(0x20, change::JUMP, 5),
            entry(0x30, change::JUMP, SHORT_JUMP),
            entry(0x40, change::RAISED, 2),
            entry(0x50, change::MADE, 8),
        ]);
        let trampolines = trampolines.iter().map(|it| (it.origin, it.jump.address));
        assert_eq!(Vec::from_iter(trampolines), [(0x30, 0x20)]);
        assert_eq!(Vec::from_iter(others.iter().map(|it| it.address)), [0x10, 0x30, 0x50]);
    }
}
