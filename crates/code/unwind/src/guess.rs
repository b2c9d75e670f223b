//! The steps out of code that no table describes: by what its instructions show, or by the chain of
//! frames.

use crate::arch::{Chain, Machine};
use crate::cache::Site;
use crate::memory::read_word;
use crate::plan::{Evidence, Plan};
use crate::program_counter::frame_of;
use crate::walk::Walk;
use crate::{AddressSpace, Code, End, Memory, Registers};
use tracewright_abi::RuntimeAddress;

impl<M: Memory, S: AddressSpace> Walk<'_, M, S> {
    /// Enters the first of `callers` whose return address follows a call, or else guesses by the chain.
    /// `first` is the evidence for the first one. The others have little.
    pub fn choose(
        &mut self,
        callers: Vec<Result<Registers, End>>,
        first: Evidence,
    ) -> Result<(), End> {
        let mut failure = End::NoTable;
        for (index, caller) in callers.into_iter().enumerate() {
            let evidence = if index == 0 { first } else { Evidence::Weak };
            let caller = match caller {
                Ok(caller) if caller.sp() > self.registers.sp() => caller,
                // The stack may be cut short, or a tiny rule may have dropped the register.
                Err(end @ (End::Unreadable { .. } | End::UnknownRegister))
                    if evidence != Evidence::Weak =>
                {
                    failure = end;
                    break;
                }
                _ => continue,
            };
            let follows_call = self.follows_call(&caller);
            if follows_call.unwrap_or(evidence != Evidence::Weak) {
                // Only one place on a stack returns to the code that has begun it.
                let is_sure = follows_call.is_some()
                    && (evidence == Evidence::Proof || self.is_outermost(&caller));
                return self.enter(caller, true, !is_sure);
            }
        }
        match failure {
            End::NoTable => self.guess(),
            End::Unreadable { .. } if first != Evidence::Proof => self.guess().or(Err(failure)),
            _ => Err(failure),
        }
    }

    fn is_outermost(&mut self, caller: &Registers) -> bool {
        let Some(Code { table: Some(table), bias }) = self.space.locate(caller.pc()) else {
            return false;
        };
        let site = Site { table, pc: bias.to_elf(caller.pc()), is_return_address: true };
        !table.is_generated && matches!(self.cache.plan(self.machine, site), Plan::Outermost)
    }

    /// Whether a call comes just before where `caller` resumes. It is `None` if that cannot be told, and
    /// where generated code has none, since that may push its return addresses by hand.
    fn follows_call(&mut self, caller: &Registers) -> Option<bool> {
        let frame = frame_of(self.machine, self.space, &mut caller.clone(), true);
        let Some(Code { table, bias }) = self.space.locate(frame.lookup_address()) else {
            return Some(false);
        };
        let table = table?;
        let found = self.cache.is_return_address(self.machine, table, bias.to_elf(frame.address));
        found.filter(|&follows_call| follows_call || !table.is_generated)
    }

    /// Takes a step by the chain of frames, or by the link register.
    pub fn guess(&mut self) -> Result<(), End> {
        let machine = self.machine;
        let space = self.space;
        // Go switches stacks, and links to a frame on the other one.
        let may_descend = self.code.table.is_some_and(|table| table.go.is_some());
        let by_chain = by_chain(machine, &self.registers, self.memory, may_descend);
        // After a call, the link register points into the function itself. So if it points into
        // described code, this is a leaf or a prologue, which the chain would skip the caller of.
        let by_link = by_link(machine, &self.registers).filter(|caller| {
            let call = frame_of(machine, space, &mut caller.clone(), true).lookup_address();
            let is_described = |Code { table, bias }: Code| {
                table.is_some_and(|it| {
                    self.code.table.is_none_or(|own| own.id() != it.id())
                        || it.function_range(bias.to_elf(call)).is_some()
                })
            };
            !self.is_return_address
                && !by_chain.as_ref().is_ok_and(|chained| chained.pc == caller.pc)
                && space.locate(call).is_some_and(is_described)
        });
        let caller = by_link.map_or(by_chain, Ok)?;
        if self.follows_call(&caller) == Some(false) {
            return Err(End::NoTable);
        }
        if may_descend && caller.sp() <= self.registers.sp() {
            self.progress.descend()?;
        }
        self.enter(caller, true, true)?;
        self.is_sp_exact = false;
        Ok(())
    }
}

/// The caller, if the registers point at something like a frame.
fn by_chain(
    machine: &Machine,
    callee: &Registers,
    memory: &impl Memory,
    may_descend: bool,
) -> Result<Registers, End> {
    let arch = callee.arch;
    let known = |number| callee.get(number).ok_or(End::NoTable);
    let read = |base: u64, offset| {
        let is_aligned = base.is_multiple_of(arch.word_size().into());
        let place = base.checked_add(offset).filter(|_| is_aligned);
        place.and_then(|at| read_word(memory, arch, at)).ok_or(End::NoTable)
    };
    let sp = known(machine.sp)?;
    let (pc, caller_sp, fp) = match machine.chain {
        Chain::Records { caller_fp, return_address, caller_sp } => match known(machine.fp)? {
            fp if fp == 0 || (fp < sp && !may_descend) => return Err(End::NoTable),
            fp => {
                (read(fp, return_address)?, fp.checked_add(caller_sp), Some(read(fp, caller_fp)?))
            }
        },
        Chain::Back { return_address } => match read(sp, 0)? {
            // The ABI ends every stack so.
            0 => return Err(End::Complete),
            back => (read(back, return_address)?, (back > sp).then_some(back), None),
        },
        Chain::None => return Err(End::NoTable),
    };
    let mut caller = Registers::new(arch, RuntimeAddress(pc));
    caller.set(machine.sp, caller_sp.ok_or(End::NoTable)?);
    if let Some(fp) = fp {
        caller.set(machine.fp, fp);
    }
    Ok(caller)
}

/// The caller of a function that has made no frame.
fn by_link(machine: &Machine, callee: &Registers) -> Option<Registers> {
    let mut caller = callee.clone();
    caller.pc = callee.get(machine.linked()?.set.link)?;
    caller.retain(machine.callee_saved | 1 << machine.sp);
    Some(caller)
}
