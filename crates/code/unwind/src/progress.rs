//! Ending walks that go nowhere.
//!
//! Not every step moves up the stack: a lock stub or `vfork` has no frame of its own, and a signal
//! frame may lead to a lower stack. A cycle needs such steps without end, so they are rationed.

use crate::row::{Row, Rule};
use crate::{End, Registers, arch};

const MAX_STALLS_IN_A_ROW: u32 = 8;
const MAX_DESCENTS: u32 = 8;

#[derive(Default)]
pub(crate) struct Progress {
    stalls: u32,
    depth_of_last_stall: usize,
    descents: u32,
}

impl Progress {
    /// Accounts for a step to a lower stack.
    pub fn descend(&mut self) -> Result<(), End> {
        self.descents += 1;
        if self.descents > MAX_DESCENTS { Err(End::NoProgress) } else { Ok(()) }
    }

    /// Accounts for the step from the frame at `depth`. Steps that pop a return address off a
    /// growing stack may go unreported.
    pub fn check(
        &mut self,
        depth: usize,
        row: &Row,
        callee: &Registers,
        caller: &Registers,
    ) -> Result<(), End> {
        // Under any other rule, the stack pointer could climb while one slot is read for ever.
        let pops = matches!(row.return_address, Rule::At(_))
            && row.rule(arch::stack_pointer(callee.arch)).is_none();
        if !pops || caller.sp() == callee.sp() {
            self.stalls = if depth <= self.depth_of_last_stall + 1 { self.stalls + 1 } else { 1 };
            self.depth_of_last_stall = depth;
        }
        self.descents += u32::from(caller.sp() < callee.sp());
        let repeats = (caller.pc, caller.sp()) == (callee.pc, callee.sp());
        if repeats || self.stalls > MAX_STALLS_IN_A_ROW || self.descents > MAX_DESCENTS {
            return Err(End::NoProgress);
        }
        Ok(())
    }
}
