//! Decodes the agent's copy of a thread's registers and stack.

use tracewright_abi::RuntimeAddress;
use tracewright_ingest::UserState;
use tracewright_ingest::perf_event::{Fields, Short};

/// Also gives the call site.
pub fn stack_copy(body: &mut Fields) -> Result<(UserState, RuntimeAddress), Short> {
    let (length, hit_limit, call_site) = (body.u64()?, body.u64()? != 0, body.u64()?);
    let (register_mask, is_32_bit) = (body.u64()?, usize::BITS == 32);
    let registers = body.words(register_mask.count_ones().into())?.collect();
    let stack = body.take(length)?.into();
    Ok((
        UserState::Copy { is_32_bit, registers, register_mask, stack, hit_limit },
        RuntimeAddress(call_site),
    ))
}
