//! Deciding how to leave the frame at an address, above all where no FDE covers it.

mod followed;
mod go;
mod linked;

pub(crate) use followed::{Candidates, Evidence};
pub use go::{GoFrame, GoFrames, GoRole};

use crate::Table;
use crate::arch::{CloneGap, Machine};
use crate::cfi::{Context, Damaged};
use crate::row::{Row, Rule};
use tracewright_abi::ElfAddress;

/// The most bytes that entry code may have. ld.so's `_start` and `_dl_start_user` are under 100.
/// Older linkers also give libraries an entry point, at the start of `.text`; crtstuff is there,
/// and that is longer.
const MAX_ENTRY_CODE_SIZE: u64 = 128;

/// How to get from the frame at one address to its caller's.
pub(crate) enum Plan {
    Row(Row),
    /// A row that was read from the code, and may be wrong.
    Guess(Row),
    Outermost,
    /// A return to the first instruction of a function, with no call before it.
    FiberBase,
    /// Just after `clone`'s system call: the row for the parent, while the child has no caller.
    AfterClone(Row),
    /// Rows that were read from the code. The stack has to show which one is right, if any is.
    Followed(Candidates),
    FramePointer,
    BadTable,
}

/// A position in the code between two FDEs.
pub(crate) struct Gap {
    pub length: u64,
    pub offset: u64,
}

pub(crate) struct Planner<'a> {
    pub machine: &'a Machine,
    pub table: &'a Table,
    pub context: &'a mut Context,
}

impl Planner<'_> {
    pub fn plan(&mut self, pc: u64, is_return_address: bool) -> Plan {
        if let Some(plan) = self.in_go(pc, is_return_address) {
            return plan;
        }
        if let Some(linked) = self.machine.linked() {
            return self.plan_linked(linked, pc, is_return_address).unwrap_or(Plan::BadTable);
        }
        if !is_return_address && let Some(row) = self.corrected_row(pc) {
            return Plan::Row(row);
        }
        match self.row(pc.wrapping_sub(is_return_address.into())) {
            Ok(Some(Row { return_address: Rule::Undefined, .. })) => Plan::Outermost,
            Ok(Some(row)) => Plan::Row(row),
            Ok(None) => self.plan_without_fde(pc, is_return_address),
            Err(Damaged) => Plan::BadTable,
        }
    }

    fn row(&mut self, address: u64) -> Result<Option<Row>, Damaged> {
        let function = self.table.function(address)?;
        function.map(|it| it.row(address, self.context, &self.table.damage)).transpose()
    }

    fn plan_without_fde(&mut self, pc: u64, is_return_address: bool) -> Plan {
        let address = pc.wrapping_sub(is_return_address.into());
        if self.table.damage.has_lost_entries() {
            return Plan::BadTable;
        }
        if !is_return_address && let Some(plan) = self.in_plt(pc).or_else(|| self.in_clone(pc)) {
            return plan;
        }
        if self.is_entry_code(address) {
            return Plan::Outermost;
        }
        self.follow(pc, is_return_address)
    }

    fn corrected_row(&self, pc: u64) -> Option<Row> {
        let correct = self.machine.pushed()?.corrected_row?;
        let code = self.table.code.around(ElfAddress(pc))?;
        correct(&code.data, code.offset_of(pc)?)
    }

    fn in_plt(&self, pc: u64) -> Option<Plan> {
        let row = |plt: &crate::Section| (self.machine.plt_row)(&plt.data, plt.offset_of(pc)?);
        self.table.plt.iter().find_map(row).map(Plan::Row)
    }

    /// The plan inside glibc's `clone`, which is recognised by what follows its gap: a thread's
    /// outermost function.
    fn in_clone(&mut self, pc: u64) -> Option<Plan> {
        let start = self.table.previous_function(pc)?.range().end;
        let end = self.table.next_function_start(pc)?;
        let gap = Gap { length: end.checked_sub(start)?, offset: pc.checked_sub(start)? };
        let threads = (self.machine.pushed()?.clone_gap)(&gap)?;
        let is_entry = self.table.entry.is_some_and(|entry| entry.0 == end);
        if is_entry || !matches!(self.row(end).ok()??.return_address, Rule::Undefined) {
            return None;
        }
        let row = self.row(start.checked_sub(1)?).ok()??;
        Some(match threads {
            CloneGap::ParentOnly => Plan::Row(row),
            CloneGap::ParentOrChild => Plan::AfterClone(row),
        })
    }

    fn is_entry_code(&self, address: u64) -> bool {
        let Some(entry) = self.table.entry.map(|entry| entry.0).filter(|&entry| entry != 0) else {
            return false;
        };
        matches!(self.table.function(entry), Ok(None))
            && self.table.next_function_start(entry).is_some_and(|end| {
                (entry..end).contains(&address) && end - entry <= MAX_ENTRY_CODE_SIZE
            })
    }
}
