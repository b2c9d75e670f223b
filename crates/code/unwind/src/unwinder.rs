//! The unwinder, which walks a stack in one way after another until one works.

use crate::arch;
use crate::cache::{Cache, Site};
use crate::memory::read_word;
use crate::plan::Plan;
use crate::program_counter::frame_of;
use crate::progress::Progress;
use crate::row::{Cfa, Row};
use crate::tiny::Tiny;
use crate::walk::{Mode, Walk};
use crate::{AddressSpace, End, Frame, Memory, Registers};
use tracewright_abi::{Arch, RuntimeAddress};
use tracewright_channel::step::{Cursor, Step};

/// Unwinds stacks. It owns the rule cache, which serves any number of processes and never needs to
/// be cleared.
pub struct Unwinder {
    cache: Cache,
    uses_tiny_rules: bool,
}

impl Default for Unwinder {
    fn default() -> Self {
        Self::new()
    }
}

impl Unwinder {
    /// Makes an unwinder with an empty cache.
    pub fn new() -> Self {
        Self { cache: Cache::new(), uses_tiny_rules: true }
    }

    /// A slower unwinder that must give the same results, for tests to compare.
    pub fn without_tiny_rules() -> Self {
        Self { uses_tiny_rules: false, ..Self::new() }
    }

    /// The canonical frame address of a function, from the return address, stack pointer and frame
    /// pointer at one of its calls. It is `None` unless the table gives it as an offset from one of
    /// those two pointers.
    pub fn frame_address(
        &mut self,
        arch: Arch,
        [pc, sp, fp]: [u64; 3],
        space: &impl AddressSpace,
    ) -> Option<u64> {
        let machine = arch::machine(arch)?;
        let code = space.locate(RuntimeAddress(pc.wrapping_sub(1)))?;
        let site = Site {
            table: code.table?,
            pc: code.bias.to_elf(RuntimeAddress(pc)),
            is_return_address: true,
        };
        let &Plan::Row(Row { cfa: Cfa::Register { register, offset }, .. }) =
            self.cache.plan(machine, site)
        else {
            return None;
        };
        let base = [(machine.sp, sp), (machine.fp, fp)].into_iter().find(|it| it.0 == register)?;
        base.1.checked_add_signed(offset)
    }

    /// Returns the steps between `frames`, which [`Self::unwind`] has found to be the whole
    /// stack. It is `None` if that takes more than tiny rules, or if they give other frames.
    pub fn tiny_walk(
        &mut self,
        registers: &Registers,
        memory: &impl Memory,
        space: &impl AddressSpace,
        frames: &[Frame],
    ) -> Option<Vec<Step>> {
        let arch = registers.arch;
        let machine = arch::machine(arch)?;
        let sp = registers.get(machine.sp)?;
        let mut cursor = Cursor { pc: registers.pc, sp, fp: registers.get(machine.fp) };
        let mut walk = Vec::with_capacity(frames.len());
        for (depth, frame) in frames.iter().enumerate() {
            let pc = cursor.pc;
            let detour = space.detour(RuntimeAddress(pc));
            let (address, pushed) = detour.map_or((pc, 0), |to| (to.address.0, to.pushed));
            if address != frame.address.0 || pushed != 0 {
                return None;
            }
            // A fiber's base is reached as a return address, although no call precedes it.
            let is_return_address = depth > 0 || frame.is_return_address;
            let code = space.locate(Frame { is_return_address, ..*frame }.lookup_address())?;
            let site =
                Site { table: code.table?, pc: code.bias.to_elf(frame.address), is_return_address };
            if depth + 1 == frames.len() {
                let is_outermost = match self.cache.plan(machine, site) {
                    Plan::Outermost | Plan::FiberBase => true,
                    Plan::Followed(found) => found.may_be_fiber_base,
                    _ => false,
                };
                return is_outermost.then_some(walk);
            }
            let Tiny::Step(step) = self.cache.tiny(machine, site) else { return None };
            cursor = step.apply(cursor, |at| read_word(memory, arch, at))?;
            walk.push(step);
        }
        None
    }

    /// Replaces `frames` with the stack, innermost first. The first frame is always there; the
    /// others only if they lie in code.
    pub fn unwind(
        &mut self,
        mut registers: Registers,
        memory: &impl Memory,
        space: &impl AddressSpace,
        frames: &mut Vec<Frame>,
    ) -> End {
        let mut mode = if self.uses_tiny_rules { Mode::Tiny } else { Mode::General };
        frames.clear();
        let Some(machine) = arch::machine(registers.arch) else {
            frames.push(Frame::new(registers.pc(), false));
            return End::UnsupportedArch;
        };
        let first = frame_of(machine, space, &mut registers, false);
        loop {
            frames.clear();
            frames.push(first);
            let Some(code) = space.locate(first.lookup_address()) else { return End::NoCode };
            let mut walk = Walk {
                machine,
                memory,
                space,
                cache: &mut self.cache,
                frames,
                registers: registers.clone(),
                code,
                is_return_address: first.is_return_address,
                progress: Progress::default(),
                stack_is_out_of_reach: false,
                is_sp_exact: true,
                mode,
            };
            let Err(end) = walk.run();
            mode = match (mode, end) {
                (Mode::Tiny, _) if walk.lacked_a_register(end) => Mode::General,
                (Mode::Tiny | Mode::General, End::NoCode | End::NoTable)
                    if machine.pushed().is_some() =>
                {
                    Mode::MidThrow
                }
                _ => return walk.qualify(end),
            };
        }
    }
}
