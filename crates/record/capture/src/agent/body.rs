//! Decodes the typed parts of a message's body, and the agent's copies of stacks.

use crate::sink::Sink;
use std::iter;
use tracewright_abi::RuntimeAddress;
use tracewright_channel::body::StackHeader;
use tracewright_ingest::perf_event::{Fields, Short};
use tracewright_ingest::{Extras, UserState};
use tracewright_recording::Thread;

/// Takes words from the front of `body`, for the `decode` functions of the channel's types.
#[inline(always)]
pub fn words_of(body: &mut Fields) -> impl Iterator<Item = u64> {
    iter::from_fn(move || body.u64().ok())
}

/// Reads the extras of a thread's stack, and passes their definitions on.
pub fn read_extras(stream: &[u8], thread: Thread, sink: &mut Sink) -> Result<Extras, Short> {
    let mut extras = Extras::default();
    extras.read(stream)?;
    extras.take_definitions(thread).into_iter().for_each(|record| sink.push(record));
    Ok(extras)
}

/// The agent's copy of a thread's registers and stack.
pub struct StackCopy {
    pub user: UserState,
    /// The return address of the frame that the stack should start with, or 0 for the innermost.
    pub call_site: RuntimeAddress,
}

impl StackCopy {
    /// Takes a copy from the front of `body`.
    pub fn read(body: &mut Fields) -> Result<Self, Short> {
        let header = StackHeader::decode(&mut words_of(body)).ok_or(Short)?;
        let registers = body.words(header.register_mask.count_ones().into())?.collect();
        let user = UserState::Copy {
            is_32_bit: usize::BITS == 32,
            registers,
            register_mask: header.register_mask,
            stack: body.take(header.length)?.into(),
            hit_limit: header.is_truncated,
        };
        Ok(Self { user, call_site: RuntimeAddress(header.call_site) })
    }
}
