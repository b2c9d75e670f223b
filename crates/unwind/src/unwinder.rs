//! The walk from the innermost frame outwards.

use crate::arch::{self, Machine};
use crate::cache::{Cache, Site};
use crate::memory::read_word;
use crate::plan::Plan;
use crate::progress::Progress;
use crate::row::Rule;
use crate::step::{Callee, guess_caller};
use crate::tiny::{Cursor, Tiny};
use crate::{AddressSpace, Code, End, Frame, MAX_FRAMES, Memory, Registers};
use std::convert::Infallible;
use tracewright_abi::RuntimeAddress;

/// Owns the rule cache, which serves any number of processes and never needs to be cleared.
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
    pub fn new() -> Self {
        Self { cache: Cache::new(), uses_tiny_rules: true }
    }

    /// A slower unwinder that must give the same results, for tests to compare.
    pub fn without_tiny_rules() -> Self {
        Self { uses_tiny_rules: false, ..Self::new() }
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
        let mut first = Frame { address: registers.pc(), is_return_address: false, guessed: false };
        leave_detour(space, &mut first, &mut registers);
        loop {
            frames.clear();
            frames.push(first);
            let Some(machine) = arch::machine(registers.arch) else { return End::UnsupportedArch };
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
                mode,
            };
            let Err(end) = walk.run();
            mode = match (mode, end) {
                (Mode::Tiny, _) if walk.lacked_a_register(end) => Mode::General,
                (Mode::Tiny | Mode::General, End::NoCode | End::NoTable) => Mode::MidThrow,
                _ => return walk.qualify(end),
            };
        }
    }
}

#[inline]
fn leave_detour(space: &impl AddressSpace, frame: &mut Frame, registers: &mut Registers) {
    if let Some((detour, sp)) = space.detour(frame.address).zip(registers.sp()) {
        (frame.address, frame.is_return_address) = (detour.address, detour.is_return_address);
        registers.pc = detour.address.0;
        registers.set(arch::stack_pointer(registers.arch), sp.0.wrapping_add(detour.pushed.into()));
    }
}

/// A stack that one way of walking fails on is walked again in the next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// Tiny rules drop most registers, though the lazy resolver's frame needs rbx.
    Tiny,
    General,
    /// Just before it jumps to a handler, libgcc copies the handler's return address and registers
    /// over its own saved ones. Its unwind table does not say so.
    MidThrow,
}

/// `registers`, `code` and `is_return_address` describe the frame that is to be left next.
struct Walk<'a, M, S> {
    machine: &'a Machine,
    memory: &'a M,
    space: &'a S,
    cache: &'a mut Cache,
    frames: &'a mut Vec<Frame>,
    registers: Registers,
    code: Code<'a>,
    is_return_address: bool,
    progress: Progress,
    stack_is_out_of_reach: bool,
    mode: Mode,
}

impl<M: Memory, S: AddressSpace> Walk<'_, M, S> {
    fn run(&mut self) -> Result<Infallible, End> {
        loop {
            if self.mode == Mode::Tiny {
                self.take_tiny_steps()?;
            }
            self.take_general_step()?;
        }
    }

    /// The hot loop. Stops at the first frame that takes more than a tiny rule.
    fn take_tiny_steps(&mut self) -> Result<(), End> {
        let (machine, memory, space, arch) =
            (self.machine, self.memory, self.space, self.registers.arch);
        let Some(sp) = self.registers.get(machine.sp) else { return Ok(()) };
        let mut cursor = Cursor { pc: self.registers.pc, sp, fp: self.registers.get(machine.fp) };
        let mut is_return_address = self.is_return_address;
        let mut code = self.code;
        let depth_before = self.frames.len();

        while let Some(table) = code.table
            && self.frames.len() < MAX_FRAMES
        {
            let pc = code.bias.to_elf(RuntimeAddress(cursor.pc));
            let step = match self.cache.tiny(machine, Site { table, pc, is_return_address }) {
                Tiny::Step(step) => step,
                Tiny::Outermost => return Err(End::Complete),
                Tiny::General => break,
            };
            let Some(caller) = step.apply(cursor, memory, arch) else { break };
            (cursor, is_return_address) = (caller, true);
            cursor.pc =
                space.detour(RuntimeAddress(cursor.pc)).map_or(cursor.pc, |to| to.address.0);
            let frame =
                Frame { address: RuntimeAddress(cursor.pc), is_return_address, guessed: false };
            code = space.locate(frame.lookup_address()).ok_or(End::NoCode)?;
            self.frames.push(frame);
        }

        if self.frames.len() > depth_before {
            (self.code, self.is_return_address) = (code, true);
            self.registers.retain(0);
            self.registers.pc = cursor.pc;
            self.registers.set(machine.sp, cursor.sp);
            if let Some(fp) = cursor.fp {
                self.registers.set(machine.fp, fp);
            }
        }
        Ok(())
    }

    fn take_general_step(&mut self) -> Result<(), End> {
        let Code { table: Some(table), bias } = self.code else { return self.guess() };
        let (machine, memory) = (self.machine, self.memory);
        let is_return_address = self.is_return_address;
        let site = Site { table, pc: bias.to_elf(self.registers.pc()), is_return_address };
        let callee = Callee { machine, registers: &self.registers, memory, table, bias };
        let row = match self.cache.plan(machine, site) {
            Plan::Row(row) => row,
            Plan::AfterClone(row) if callee.register(machine.syscall_result)? != 0 => row,
            Plan::AfterClone(_) | Plan::Outermost => return Err(End::Complete),
            Plan::MaybeFiberBase if (machine.is_fiber_base)(&self.registers)? => {
                self.last_frame().is_return_address = false;
                return Err(End::Complete);
            }
            Plan::MaybeFiberBase | Plan::FramePointer => return self.guess(),
            Plan::BadTable => return Err(End::BadTable),
        };
        let is_signal_frame = row.is_signal_frame;
        if is_signal_frame && let Some(trampoline) = self.frames.last_mut() {
            // The handler returns to the trampoline's first instruction, which no call precedes.
            trampoline.is_return_address = false;
        }
        let mut caller = callee.caller(row)?;
        if self.mode == Mode::MidThrow
            && !is_signal_frame
            && row.rule(machine.exception_register).is_some()
            && let Some(sp) = callee.above_original_of(&caller)
        {
            caller.set(machine.sp, sp);
        }
        if caller.pc == 0 && !is_signal_frame {
            return Err(End::Complete);
        }
        self.progress.check(self.frames.len(), row, &self.registers, &caller)?;
        // All but one row of an old glibc lock stub "return" to just after the stub's own call,
        // and only the row there leads out. That is one frame, not two.
        if matches!(row.return_address, Rule::IsExpression(_))
            && let Some(function) = table.function_range(site.pc)
            && function.contains(&bias.to_elf(caller.pc()))
        {
            (self.registers, self.is_return_address) = (caller, true);
            return Ok(());
        }
        if is_signal_frame {
            self.stack_is_out_of_reach = self.is_on_an_unreadable_stack(&caller);
        }
        let frame =
            Frame { address: caller.pc(), is_return_address: !is_signal_frame, guessed: false };
        self.enter(frame, caller, End::NoCode)
    }

    fn guess(&mut self) -> Result<(), End> {
        let caller =
            guess_caller(self.machine, &self.registers, self.memory).ok_or(End::NoTable)?;
        let frame = Frame { address: caller.pc(), is_return_address: true, guessed: true };
        self.enter(frame, caller, End::NoTable)
    }

    fn enter(
        &mut self,
        mut frame: Frame,
        mut registers: Registers,
        if_not_code: End,
    ) -> Result<(), End> {
        leave_detour(self.space, &mut frame, &mut registers);
        self.code = self.space.locate(frame.lookup_address()).ok_or(if_not_code)?;
        if self.frames.len() >= MAX_FRAMES {
            return Err(End::TooDeep);
        }
        self.frames.push(frame);
        (self.registers, self.is_return_address) = (registers, frame.is_return_address);
        Ok(())
    }

    fn last_frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("the first frame is pushed before the walk")
    }

    /// Tells another stack from the same one, cut short just above the signal frame.
    fn is_on_an_unreadable_stack(&self, interrupted: &Registers) -> bool {
        let Some((handler_sp, sp)) = self.registers.sp().zip(interrupted.sp()) else {
            return false;
        };
        sp.0.wrapping_sub(handler_sp.0) > self.machine.largest_signal_frame
            && read_word(self.memory, interrupted.arch, sp.0).is_none()
    }

    fn lacked_a_register(&self, end: End) -> bool {
        end == End::UnknownRegister
            || end == End::NoTable && self.registers.get(self.machine.fp).is_none()
    }

    fn qualify(&self, end: End) -> End {
        match end {
            End::Unreadable { address, .. } => {
                End::Unreadable { address, after_signal_frame: self.stack_is_out_of_reach }
            }
            end => end,
        }
    }
}
