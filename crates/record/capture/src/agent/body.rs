//! Decodes the typed parts of a message's body, and the agent's copies of stacks.

use std::iter;
use tracewright_abi::RuntimeAddress;
use tracewright_channel::body::StackHeader;
use tracewright_ingest::UserState;
use tracewright_ingest::perf_event::{Fields, Short};

/// Takes words from the front of `body`, for the `decode` functions of the channel's types.
#[inline(always)]
pub fn words_of(body: &mut Fields) -> impl Iterator<Item = u64> {
    iter::from_fn(move || body.u64().ok())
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
