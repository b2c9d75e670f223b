//! One of the agent's messages about a wait, decoded.

use super::body::words_of;
use crate::moment::Moment;
use tracewright_channel::locks::LockType;
use tracewright_channel::waits::{HeldLock, WaitHeader, WaitStep};
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{Converter, StackEditor, UserState};
use tracewright_recording::StackId;

pub struct WaitMessage {
    pub at: Moment,
    pub step: WaitStep,
    /// For a release, when the hold began. It is 0 if that was not measured.
    pub held_since: u64,
    /// The address of the lock or, for a call that may sleep, of the function.
    pub address: u64,
    pub lock_type: LockType,
    pub flags: u64,
    /// The file and the offset of a lock that processes share.
    pub shared: Option<(u64, u64)>,
    /// The locks that a waiter holds.
    pub holds: Vec<HeldLock>,
    pub stack: Option<UserState>,
    /// That stack, if an earlier stage has unwound it.
    pub unwound: Option<StackId>,
}

impl WaitMessage {
    /// `id` comes from the message's head, and says which step this is. Any stack is left in `body`.
    pub fn read(id: u16, body: &mut Fields, at: Moment) -> Result<Self, Short> {
        let WaitHeader { held_since, address, lock_type, flags } =
            WaitHeader::decode(&mut words_of(body)).ok_or(Short)?;
        let step = WaitStep::decode(id, lock_type, &mut words_of(body)).ok_or(Short)?;
        let held_count = match step {
            WaitStep::Wait { held_count, .. } => held_count,
            _ => 0,
        };
        let holds = (0..held_count)
            .map(|_| HeldLock::decode(&mut words_of(body)).ok_or(Short))
            .collect::<Result<_, _>>()?;
        Ok(Self {
            at,
            step,
            held_since,
            address,
            lock_type,
            flags,
            shared: None,
            holds,
            stack: None,
            unwound: None,
        })
    }

    /// Unwinds the message's stack. `amend` may add frames to it.
    pub fn unwind(
        &self,
        pid: u32,
        converter: &mut Converter,
        amend: impl FnOnce(&mut StackEditor),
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
    use tracewright_channel::locks::{MAX_HOLDS, step};

    #[test]
    fn a_waiter_that_claims_more_locks_than_the_agent_keeps_is_refused() {
        let holds = [MAX_HOLDS, MAX_HOLDS + 1].map(|count| {
            let mut body = vec![0; 1024];
            body[56..64].copy_from_slice(&(count as u64).to_ne_bytes());
            WaitMessage::read(
                step::WAIT,
                &mut Fields(&body),
                Moment { time: 0, thread: <_>::default() },
            )
            .ok()
            .map(|message| message.holds.len())
        });
        assert_eq!(holds, [Some(MAX_HOLDS), None]);
    }
}
