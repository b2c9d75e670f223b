//! Plans for code with no FDE, on machines whose calls push the return address.

use super::{MAX_ENTRY_CODE_SIZE, Plan, Planner};
use crate::arch::{Following, KnownCode};
use crate::follow::{Flow, Follower, InferredRow, Position, Text};
use crate::row::{Cfa, Row};

/// A call pushes so many bytes, on a stack that is aligned to twice that.
const WORD: i64 = 8;

/// What speaks for a row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// The code leaves no doubt, or two independent readings of it agree.
    Proof,
    /// The code leads to a return, if its calls do.
    Strong,
    /// It rests on a likely prologue, or on a jump that may be a tail call.
    Weak,
}

/// The rows that may hold at one address.
pub(crate) struct Candidates {
    /// The likeliest comes first.
    pub rows: Vec<Row>,
    /// What speaks for that one.
    pub first: Evidence,
    /// It is a return to the first instruction of a function, which is how `makecontext` arranges for
    /// `__start_context` to run. It could also follow a call that ends a function with no FDE.
    pub may_be_fiber_base: bool,
}

impl Planner<'_> {
    fn following(&self) -> Option<&Following> {
        self.machine.pushed()?.following.as_ref()
    }

    /// Whether a function can return to `pc`. It is `None` if the code does not show that.
    pub fn is_return_address(&self, pc: u64) -> Option<bool> {
        let following = self.following()?;
        let text = &Text::new(&*self.table.code);
        let at = Position::at(pc);
        Some(
            (following.follows_call)(text, at)?
                || (following.recognise)(text, at).is_some()
                || self.starts_function(pc)
                || self.is_in_go(pc),
        )
    }

    /// The row for a signal's trampoline, if one is at `pc`.
    pub(super) fn signal_return(&self, pc: u64) -> Option<Row> {
        match (self.following()?.recognise)(&Text::new(&*self.table.code), Position::at(pc))? {
            KnownCode::SignalReturn(row) => Some(row),
            _ => None,
        }
    }

    fn starts_function(&self, pc: u64) -> bool {
        self.table.next_function_start(pc.wrapping_sub(1)) == Some(pc)
    }

    pub(super) fn follow(&self, pc: u64, is_return_address: bool) -> Plan {
        let may_be_fiber_base = is_return_address && self.starts_function(pc);
        let mut found = Candidates { rows: Vec::new(), first: Evidence::Weak, may_be_fiber_base };
        let Some(following) = self.following() else { return Plan::Followed(found) };
        let text = &Text::new(&*self.table.code);
        let at = Position::at(pc);
        match (following.recognise)(text, at) {
            Some(KnownCode::SignalReturn(row)) => return Plan::Row(row),
            Some(_) => return Plan::Outermost,
            None if self.opens_program(following, text, pc, is_return_address) => {
                return Plan::Outermost;
            }
            None => {}
        }
        let follower =
            Follower { machine: self.machine, set: &following.set, text, plt: &self.table.plt };
        let mut last_resort = None;
        if let Some(ahead) = follower.to_return(at, is_return_address) {
            match self.weigh(&ahead) {
                Evidence::Weak => last_resort = Some(ahead.row),
                evidence => {
                    found.first = evidence;
                    found.rows.push(ahead.row);
                }
            }
        }
        if self.table.is_generated {
            // It may have changed since it ran, and what lies before it may be anything.
            found.first = if found.rows.is_empty() { Evidence::Weak } else { Evidence::Strong };
        } else if found.first != Evidence::Proof {
            found.add_prologues(follower.since_prologues(at));
        }
        found.rows.extend(last_resort);
        match found.first {
            // Tiny rules can then lead through it.
            Evidence::Proof if is_return_address && !may_be_fiber_base => {
                Plan::Row(found.rows.swap_remove(0))
            }
            _ => Plan::Followed(found),
        }
    }

    fn weigh(&self, ahead: &InferredRow) -> Evidence {
        let depth = match ahead.row.cfa {
            Cfa::Register { register, offset } if register == self.machine.sp => Some(offset),
            _ => None,
        };
        // A call that never returns leads on into the next function, which then seems to have
        // been called with a misaligned stack.
        let at_call = depth.zip(ahead.sp_at_call).map(|(depth, sp)| depth - sp);
        match at_call.map(|depth| depth % (2 * WORD) == 0) {
            _ if ahead.is_certain => Evidence::Proof,
            _ if ahead.rests_on_jump || at_call == Some(WORD) => Evidence::Weak,
            // The whole of the frame is still to be built.
            Some(true) if depth == Some(WORD) => Evidence::Proof,
            _ => Evidence::Strong,
        }
    }

    /// Whether the address is in the straight run of code from the entry point to its first call.
    fn opens_program(
        &self,
        following: &Following,
        text: &Text,
        pc: u64,
        is_return_address: bool,
    ) -> bool {
        let Some(entry) = self.table.entry.filter(|it| pc.wrapping_sub(it.0) < MAX_ENTRY_CODE_SIZE)
        else {
            return false;
        };
        let mut at = Position::at(entry.0);
        while let Some(instruction) = (following.set.decode)(text, at) {
            let goes_on = matches!(instruction.flow, Flow::Next) && at.address < pc;
            if !goes_on {
                let reached = if is_return_address { instruction.next } else { at };
                return reached.address == pc && (instruction.is_call() || !is_return_address);
            }
            at = instruction.next;
        }
        false
    }
}

impl Candidates {
    fn add_prologues(&mut self, rows: impl Iterator<Item = Row>) {
        for row in rows {
            match self.rows.iter().position(|known| known.agrees_with(&row)) {
                Some(0) if self.first == Evidence::Strong => {
                    self.first = Evidence::Proof;
                    return self.rows.truncate(1);
                }
                Some(_) => {}
                None => self.rows.push(row),
            }
        }
    }
}
