//! Plans on machines with a link register.

use super::{MAX_ENTRY_CODE_SIZE, Plan, Planner};
use crate::arch::{self, Chain, KnownCode, Linked};
use crate::cfi::Damaged;
use crate::follow::{Follower, InferredRow, Position, Text};
use crate::row::{Cfa, Row, Rule};
use gimli::constants::{DW_OP_bregx, DW_OP_deref};

impl Planner<'_> {
    pub(super) fn plan_linked(
        &mut self,
        linked: &Linked,
        pc: u64,
        is_return_address: bool,
    ) -> Result<Plan, Damaged> {
        let machine = self.machine;
        let table = self.table;
        if table.is_signal_page {
            return Ok(Plan::Row(arch::row_in_signal_page()));
        }
        let text = &Text::new(&*table.code);
        let follower = Follower { machine, set: &linked.set, text, plt: &table.plt };
        let interpretations = (linked.interpretations)(text, pc, is_return_address);
        let is_after_clone =
            match interpretations.iter().find_map(|&at| (linked.recognise)(text, at)) {
                Some(KnownCode::SignalReturn(row)) => return Ok(Plan::Row(row)),
                Some(KnownCode::LastJump) => {
                    return Ok(Plan::Row(Row::new(machine.sp, 0, Rule::In(linked.set.link))));
                }
                Some(KnownCode::ThreadStart) => return Ok(Plan::Outermost),
                Some(KnownCode::LazyResolver) => {
                    match follower.to_return(Position::at(pc), is_return_address) {
                        Some(found) => return Ok(Plan::Row(found.row)),
                        None => false,
                    }
                }
                Some(KnownCode::AfterClone) => !is_return_address,
                None => false,
            };
        Ok(match self.plan_in_function(linked, &follower, &interpretations, is_return_address)? {
            Plan::Row(row) | Plan::Guess(row) if is_after_clone => Plan::AfterClone(row),
            plan => plan,
        })
    }

    fn plan_in_function(
        &mut self,
        linked: &Linked,
        follower: &Follower,
        interpretations: &[Position],
        is_return_address: bool,
    ) -> Result<Plan, Damaged> {
        let table = self.table;
        let pc = interpretations[0].address;
        let address = pc.wrapping_sub(is_return_address.into());
        let follows_no_call = is_return_address
            && (linked.follows_call)(follower.text, interpretations[0]) == Some(false);
        if follows_no_call && table.next_function_start(address) == Some(pc) {
            return Ok(Plan::FiberBase);
        }
        if let Some(function) = table.function(address)?
            && (linked.has_wrong_fde)(follower.text, Position::at(function.range().end))
            && let Some(found) = follower.to_return(interpretations[0], is_return_address)
        {
            return Ok(Plan::Row(found.row));
        }
        if self.opens_entry_code(address)? {
            return Ok(Plan::Outermost);
        }
        match self.row(address)? {
            Some(Row { return_address: Rule::Undefined, .. }) => return Ok(Plan::Outermost),
            Some(row) if linked.has_late_rows && !is_return_address => {
                return Ok(Plan::Row(corrected(row, follower, interpretations)));
            }
            Some(row) => return Ok(Plan::Row(self.with_back_chain(row))),
            None if table.damage.has_lost_entries() => return Err(Damaged),
            None if follows_no_call => return Ok(Plan::FramePointer),
            None => {}
        }
        if !is_return_address && let Some(plan) = self.in_plt(pc) {
            return Ok(plan);
        }
        // The code after `_start`'s last call is another function's, and must not be followed.
        if is_return_address && self.is_near_entry(address) {
            return Ok(Plan::Outermost);
        }
        let index = table.exception_index.as_ref();
        let at_calls = index.map_or(Ok(None), |index| index.row(address, &table.damage))?;
        // Assembly code may claim to have no frame, and yet make calls.
        let is_usable = |row: &Row| !is_return_address || matches!(row.return_address, Rule::At(_));
        Ok(match at_calls.filter(is_usable) {
            Some(row) if is_return_address => Plan::Row(row),
            at_calls => self.plan_from_code(follower, interpretations, is_return_address, at_calls),
        })
    }

    /// A row is a guess unless the code proves it, or two independent sources agree on it.
    fn plan_from_code(
        &self,
        follower: &Follower,
        interpretations: &[Position],
        is_return_address: bool,
        at_calls: Option<Row>,
    ) -> Plan {
        let mut inferred =
            interpretations.iter().map(|&at| follower.to_return(at, is_return_address));
        let likeliest = inferred.next().flatten();
        let other = inferred.next().flatten();
        let is_disputed = other.as_ref().is_some_and(|it| {
            !likeliest.as_ref().is_some_and(|likeliest| likeliest.row.agrees_with(&it.row))
        });
        let ahead = match likeliest {
            Some(InferredRow { row, is_certain: true, .. }) if !is_disputed => {
                return Plan::Row(row);
            }
            None if self.is_near_entry(interpretations[0].address) => return Plan::Outermost,
            finding => finding,
        };
        let unbuilt =
            (!is_return_address).then(|| follower.before_prologue(interpretations[0])).flatten();
        let behind = unbuilt
            .or_else(|| interpretations.iter().find_map(|&at| follower.since_prologues(at).next()));
        // That an indirect jump is a tail call is the weakest of the assumptions.
        let (strong, weak) = match ahead {
            Some(InferredRow { row, is_certain, .. })
                if is_certain || matches!(row.return_address, Rule::At(_)) =>
            {
                (Some(row), None)
            }
            weak => (None, weak.map(|it| it.row)),
        };
        let mut rows =
            [strong, behind, weak, other.map(|it| it.row), at_calls].into_iter().flatten();
        match rows.next() {
            Some(row) if rows.any(|it| it.agrees_with(&row)) => Plan::Row(row),
            Some(row) => Plan::Guess(row),
            None => Plan::FramePointer,
        }
    }

    /// Whether the address is in the first instructions of `_start`, whose table says only after
    /// them that it has no caller.
    fn opens_entry_code(&mut self, address: u64) -> Result<bool, Damaged> {
        const OPENING: u64 = 12;
        let Some(entry) = self.table.entry.filter(|it| address.wrapping_sub(it.0) < OPENING) else {
            return Ok(false);
        };
        let row = self.row(entry.0.wrapping_add(OPENING))?;
        Ok(row.is_some_and(|row| row.return_address == Rule::Undefined))
    }

    fn is_near_entry(&self, address: u64) -> bool {
        let Some(entry) = self.table.entry.map(|it| it.0 & !self.machine.mode_bit()) else {
            return false;
        };
        address.wrapping_sub(entry) < MAX_ENTRY_CODE_SIZE
            && self.table.next_function_start(entry).is_none_or(|next| address < next)
    }

    /// Rewrites a row to use the back chain in place of the frame pointer. Callees keep that
    /// register below the stack pointer for a while, where a sample does not reach. The back chain
    /// gives the same address, and is always there.
    fn with_back_chain(&self, mut row: Row) -> Row {
        if let (Chain::Back { .. }, &Cfa::Register { register, offset: 1.. }) =
            (&self.machine.chain, &row.cfa)
            && register == self.machine.fp
            && !row.is_signal_frame
        {
            row.cfa =
                Cfa::Expression([DW_OP_bregx.0, self.machine.sp as u8, 0, DW_OP_deref.0].into());
        }
        row
    }
}

/// Corrects a row by the depth that the code shows. GCC releases a large frame in two steps, and
/// describes only the second.
fn corrected(row: Row, follower: &Follower, interpretations: &[Position]) -> Row {
    let depth = |row: &Row| match row.cfa {
        Cfa::Register { register, offset } if register == follower.machine.sp => Some(offset),
        _ => None,
    };
    let (&[at], Some(described), false) = (interpretations, depth(&row), row.is_signal_frame)
    else {
        return row;
    };
    let differs = |found: &Row| {
        found.return_address == row.return_address && depth(found).is_some_and(|it| it != described)
    };
    // The same slot for the return address shows that the code was followed to the right end.
    follower.to_return(at, false).map(|it| it.row).filter(differs).unwrap_or(row)
}
