//! The walk from the innermost frame outwards.

use crate::arch::Machine;
use crate::cache::{Cache, Site};
use crate::memory::read_word;
use crate::plan::Plan;
use crate::program_counter::{code_of, frame_of, strip_pointer_authentication};
use crate::progress::Progress;
use crate::row::{Cfa, Rule};
use crate::step::Callee;
use crate::tiny::Tiny;
use crate::{AddressSpace, Code, End, Frame, MAX_FRAMES, Memory, Registers};
use std::convert::Infallible;
use tracewright_abi::{ElfAddress, RuntimeAddress};
use tracewright_channel::step::Cursor;

/// The ways to walk a stack. If one fails, the stack is walked again in the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// With tiny rules where possible. They drop most registers, though the lazy resolver's frame
    /// needs rbx.
    Tiny,
    /// With the general evaluator for every frame.
    General,
    /// As if an exception is being thrown. Just before it jumps to a handler, libgcc copies the
    /// handler's return address and registers over its own saved ones. Its unwind table does not
    /// say so.
    MidThrow,
}

/// One attempt to walk a stack. `registers`, `code` and `is_return_address` describe the frame that
/// is to be left next.
pub(crate) struct Walk<'a, M, S> {
    pub machine: &'a Machine,
    pub memory: &'a M,
    pub space: &'a S,
    pub cache: &'a mut Cache,
    pub frames: &'a mut Vec<Frame>,
    pub registers: Registers,
    pub code: Code<'a>,
    pub is_return_address: bool,
    pub progress: Progress,
    pub stack_is_out_of_reach: bool,
    /// False after a step by frame pointer, which misses any arguments that the callee would pop.
    pub is_sp_exact: bool,
    pub mode: Mode,
}

impl<M: Memory, S: AddressSpace> Walk<'_, M, S> {
    pub fn run(&mut self) -> Result<Infallible, End> {
        loop {
            match (self.mode, self.machine.linked()) {
                (Mode::Tiny, None) => self.take_tiny_steps::<false>()?,
                (Mode::Tiny, Some(_)) => self.take_tiny_steps::<true>()?,
                _ => {}
            }
            self.take_general_step()?;
        }
    }

    /// The hot loop. Stops at the first frame that takes more than a tiny rule.
    fn take_tiny_steps<const IS_LINKED: bool>(&mut self) -> Result<(), End> {
        let machine = self.machine;
        let memory = self.memory;
        let space = self.space;
        let arch = self.registers.arch;
        let Some(sp) = self.registers.get(machine.sp) else { return Ok(()) };
        let mut cursor = Cursor { pc: self.registers.pc, sp, fp: self.registers.get(machine.fp) };
        let mut is_return_address = self.is_return_address;
        let mut code = self.code;
        let mode_bit = if IS_LINKED { machine.mode_bit() } else { 0 };
        let plain =
            |pc| if IS_LINKED { strip_pointer_authentication(machine, space, pc) } else { pc };
        let depth_before = self.frames.len();

        while let Some(table) = code.table
            && !table.is_generated
            && self.frames.len() < MAX_FRAMES
        {
            let pc = code.bias.to_elf(RuntimeAddress(cursor.pc));
            let step = match self.cache.tiny(machine, Site { table, pc, is_return_address }) {
                Tiny::Step(step) => step,
                Tiny::Outermost => return Err(End::Complete),
                Tiny::General => break,
            };
            let Some(caller) = step.apply(cursor, |at| read_word(memory, arch, at)) else { break };
            cursor = caller;
            is_return_address = true;
            cursor.pc = plain(cursor.pc);
            cursor.pc = space
                .detour(RuntimeAddress(cursor.pc & !mode_bit))
                .map_or(cursor.pc, |to| plain(to.address.0));
            let address = RuntimeAddress(cursor.pc & !mode_bit);
            let frame = Frame { sp: cursor.sp, ..Frame::new(address, is_return_address) };
            code = code_of(machine, space, frame).ok_or(End::NoCode)?;
            self.frames.push(frame);
        }

        if self.frames.len() > depth_before {
            self.code = code;
            self.is_return_address = true;
            self.is_sp_exact = true;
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
        if !self.is_sp_exact && table.is_generated && self.guess().is_ok() {
            return Ok(());
        }
        let machine = self.machine;
        let memory = self.memory;
        let is_return_address = self.is_return_address;
        let site = Site { table, pc: bias.to_elf(self.registers.pc()), is_return_address };
        let callee = Callee { machine, registers: &self.registers, memory, table, bias };
        let plan = self.cache.plan(machine, site);
        let mut guessed = matches!(plan, Plan::Guess(_));
        let is_fiber_base =
            || machine.pushed().map_or(Ok(false), |it| (it.is_fiber_base)(&self.registers));
        let row = match plan {
            Plan::Row(row) | Plan::Guess(row) => row,
            Plan::AfterClone(row) if callee.register(machine.syscall_result)? != 0 => row,
            Plan::AfterClone(_) | Plan::Outermost => return Err(End::Complete),
            Plan::FramePointer => return self.guess(),
            Plan::Followed(found) if !(found.may_be_fiber_base && is_fiber_base()?) => {
                let callers = found.rows.iter().map(|row| callee.caller(row)).collect();
                let first = found.first;
                return self.choose(callers, first);
            }
            Plan::Followed(_) | Plan::FiberBase => {
                self.last_frame().is_return_address = false;
                return Err(End::Complete);
            }
            Plan::BadTable => return Err(End::BadTable),
        };
        let is_signal_frame = row.is_signal_frame;
        if is_signal_frame && let Some(trampoline) = self.frames.last_mut() {
            // The handler returns to the trampoline's first instruction, which no call precedes.
            trampoline.is_return_address = false;
        }
        let mut caller = callee.caller(row).or_else(|end| {
            let sp = self.registers.sp().unwrap_or_default().0;
            let may_scan = match end {
                End::Unreadable { address, .. } => (1..=machine.red_zone).contains(&sp.wrapping_sub(address.0)),
                // A scratch register cannot be recovered in any mode.
                End::UnknownRegister => {
                    matches!(row.cfa, Cfa::Register { register: base @ ..64, .. } if machine.callee_saved >> base & 1 == 0)
                }
                _ => false,
            };
            let inside = ElfAddress(site.pc.0.wrapping_sub(is_return_address.into()));
            let cfa = may_scan.then(|| callee.cfa_by_scan(inside)).flatten().ok_or(end)?;
            guessed = true;
            callee.caller_above(cfa, row)
        })?;
        if self.mode == Mode::MidThrow
            && !is_signal_frame
            && machine.pushed().is_some_and(|it| row.rule(it.exception_register).is_some())
            && let Some(sp) = callee.sp_above_original_return_address(&caller)
        {
            caller.set(machine.sp, sp);
        }
        if caller.pc == 0 && !is_signal_frame && !guessed {
            return Err(End::Complete);
        }
        self.progress.check(self.frames.len(), row, &self.registers, &caller)?;
        // All but one row of an old glibc lock stub "return" to just after the stub's own call,
        // and only the row there leads out. That is one frame, not two.
        if matches!(row.return_address, Rule::IsExpression(_))
            && let Some(function) = table.function_range(site.pc)
            && function.contains(&bias.to_elf(caller.pc()))
        {
            self.registers = caller;
            self.is_return_address = true;
            return Ok(());
        }
        if is_signal_frame {
            self.stack_is_out_of_reach = self.is_on_an_unreadable_stack(&caller);
        }
        self.enter(caller, !is_signal_frame, guessed)
    }

    pub fn enter(
        &mut self,
        mut registers: Registers,
        is_return_address: bool,
        guessed: bool,
    ) -> Result<(), End> {
        let frame = Frame {
            guessed,
            ..frame_of(self.machine, self.space, &mut registers, is_return_address)
        };
        let if_not_code = if guessed { End::NoTable } else { End::NoCode };
        self.code = code_of(self.machine, self.space, frame).ok_or(if_not_code)?;
        if self.frames.len() >= MAX_FRAMES {
            return Err(End::TooDeep);
        }
        self.frames.push(frame);
        self.registers = registers;
        self.is_sp_exact = true;
        self.is_return_address = frame.is_return_address;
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

    pub fn lacked_a_register(&self, end: End) -> bool {
        end == End::UnknownRegister
            || end == End::NoTable && self.registers.get(self.machine.fp).is_none()
    }

    pub fn qualify(&self, end: End) -> End {
        match end {
            End::Unreadable { address, .. } => {
                End::Unreadable { address, after_signal_frame: self.stack_is_out_of_reach }
            }
            end => end,
        }
    }
}
