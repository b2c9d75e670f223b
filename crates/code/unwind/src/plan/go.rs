//! Plans from Go's own tables, which give the size of the frame at each instruction.

use super::{Plan, Planner};
use crate::arch::Chain;
use crate::row::{Row, Rule};
use tracewright_abi::ElfAddress;

/// What a Go function does with its stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GoRole {
    /// It keeps to the sizes in the table.
    Ordinary,
    /// It is the first on its stack.
    Outermost,
    /// It moves to another stack, such as the thread's own for a call of C.
    SwitchesStack,
    /// A signal's handler has made it look as if the interrupted instruction had called it.
    Injected,
}

/// The frame of a Go function at one instruction.
#[derive(Clone, Copy, Debug)]
pub struct GoFrame {
    /// How far the stack pointer is below what it was at the function's entry.
    pub size: u32,
    /// What the function does with its stack.
    pub role: GoRole,
}

/// The tables of a Go program.
pub trait GoFrames: Send + Sync {
    /// Returns `None` if the instruction at `address` is not Go's.
    fn at(&self, address: ElfAddress) -> Option<GoFrame>;
}

impl Planner<'_> {
    pub(super) fn is_in_go(&self, pc: u64) -> bool {
        self.table.go.as_ref().is_some_and(|go| go.at(ElfAddress(pc)).is_some())
    }

    pub(super) fn in_go(&self, pc: u64, is_return_address: bool) -> Option<Plan> {
        let go = self.table.go.as_ref()?;
        if let Some(row) = self.signal_return(pc) {
            return Some(Plan::Row(row));
        }
        let GoFrame { size, role } =
            go.at(ElfAddress(pc.wrapping_sub(is_return_address.into())))?;
        let machine = self.machine;
        let size = i64::from(size);
        let mut row = match (role, machine.linked()) {
            (GoRole::Outermost, _) => return Some(Plan::Outermost),
            // Its frame pointer stays with the stack that it was called on.
            (GoRole::SwitchesStack, None) if size > 0 && is_return_address => {
                let mut row = Row::new(machine.fp, 16, Rule::At(-8));
                // This allows that stack to be a lower one.
                row.rules.push((machine.sp, Rule::Is(0)));
                row
            }
            (GoRole::SwitchesStack, _) => return Some(Plan::FramePointer),
            (_, None) => Row::new(machine.sp, size + 8, Rule::At(-8)),
            (_, Some(linked)) if size == 0 => Row::new(machine.sp, 0, Rule::In(linked.set.link)),
            (_, Some(_)) => Row::new(machine.sp, size, Rule::At(-size)),
        };
        if size > 0 && matches!(machine.chain, Chain::Records { .. }) {
            // It is saved just below the return address.
            let slot = if machine.linked().is_some() { -size - 8 } else { -16 };
            row.rules.push((machine.fp, Rule::At(slot)));
        }
        row.is_signal_frame = role == GoRole::Injected;
        Some(Plan::Row(row))
    }
}
