//! One of the agent's messages about a wait, as `channel::locks::step` lays it out.

use crate::agent::stack_copy::stack_copy;
use crate::moment::Moment;
use tracewright_channel::locks::{LockType, MAX_HOLDS, step};
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{Amendment, Converter, UserState};
use tracewright_recording::StackId;

pub struct WaitMessage {
    pub at: Moment,
    pub step: u16,
    pub since: u64,
    pub address: u64,
    pub sort: LockType,
    pub flags: u64,
    pub shared: Option<(u64, u64)>,
    pub words: [u64; 4],
    /// The locks that a waiter holds.
    pub holds: Vec<(u64, LockType)>,
    pub stack: Option<UserState>,
    /// That stack, if an earlier stage has unwound it.
    pub unwound: Option<StackId>,
}

fn sort(fields: &mut Fields) -> Result<LockType, Short> {
    LockType::ALL.get(fields.u64()? as usize).copied().ok_or(Short)
}

impl WaitMessage {
    pub fn read(step: u16, mut body: Fields, at: Moment) -> Result<Self, Short> {
        let fields = &mut body;
        let (since, address, of_lock, flags) =
            (fields.u64()?, fields.u64()?, sort(fields)?, fields.u64()?);
        let (count, has_stack) = match step {
            step::NEW | step::WAIT | step::RELEASE => (4, true),
            step::CALL => (0, true),
            step::DONE => (1, false),
            _ => (0, false),
        };
        let mut words = [0; 4];
        words.iter_mut().zip(fields.words(count)?).for_each(|(place, word)| *place = word);
        let held = Some(if step == step::WAIT { words[3] } else { 0 });
        let holds = (0..held.filter(|&held| held <= MAX_HOLDS as u64).ok_or(Short)?)
            .map(|_| Ok((fields.u64()?, sort(fields)?)));
        let holds = holds.collect::<Result<_, _>>()?;
        let stack = has_stack.then(|| stack_copy(fields)).transpose()?.map(|(stack, _)| stack);
        Ok(Self {
            at,
            step,
            since,
            address,
            sort: of_lock,
            flags,
            shared: None,
            words,
            holds,
            stack,
            unwound: None,
        })
    }

    pub fn unwind(
        &self,
        pid: u32,
        converter: &mut Converter,
        amend: impl FnOnce(&mut Amendment),
    ) -> StackId {
        converter.stack(pid, self.stack.as_ref().unwrap_or(&UserState::Absent), true, amend)
    }

    pub fn has(&self, flag: u64) -> bool {
        self.flags & flag != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_waiter_that_claims_more_locks_than_the_agent_keeps_is_refused() {
        let holds = [MAX_HOLDS, MAX_HOLDS + 1].map(|count| {
            let mut body = vec![0; 1024];
            body[56..64].copy_from_slice(&(count as u64).to_ne_bytes());
            WaitMessage::read(step::WAIT, Fields(&body), Moment { time: 0, thread: <_>::default() })
                .ok()
                .map(|told| told.holds.len())
        });
        assert_eq!(holds, [Some(MAX_HOLDS), None]);
    }
}
