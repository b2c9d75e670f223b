//! What the stand-in for LTTng-UST and the recorder tell each other.
//!
//! A description in the catalog is a module's name or path, a zero byte, one of the words below or
//! else a tracepoint's signature, a zero byte, and the rest. Numbers take 8 bytes, and texts end
//! with a zero byte.

use core::sync::atomic::AtomicU64;

/// The rest: the event's name, its level, and for each field its name, 1 if it is not written
/// plus 2 if filters do not see it, and a [`shape`].
pub const EVENT: &[u8] = b"lttng";
/// The rest: the length of the module's build id in one byte, and that id. The answer takes the
/// place of a filter, and is a list of [`step`]s, each with an ELF address and a count.
pub const PLAN: &[u8] = b"plan";

pub mod complaint {
    /// The rest: a provider's name, and its interface version in digits.
    pub const VERSION: &[u8] = b"version";
    /// The rest: an event whose call site and provider disagree about its arguments.
    pub const ARGUMENTS: &[u8] = b"arguments";
}

pub mod shape {
    /// Then its bits, its alignment in bits, and its [`super::flag`]s.
    pub const NUMBER: u64 = 0;
    pub const STRING: u64 = 1;
    /// Then a count; for each entry its first and last value, 1 if those are automatic, and its
    /// label; and a `NUMBER`.
    pub const ENUM: u64 = 2;
    /// Then whether it is text, its length, and a `NUMBER`.
    pub const ARRAY: u64 = 3;
    /// Then whether it is text, and a `NUMBER`. The field before it has its length.
    pub const SEQUENCE: u64 = 4;
    /// Then LTTng's number for the type.
    pub const UNKNOWN: u64 = 5;
}

pub mod flag {
    pub const SIGNED: u64 = 1;
    pub const SWAPPED: u64 = 2;
    pub const HEX: u64 = 4;
    pub const FLOAT: u64 = 8;
}

pub mod step {
    pub const TRACEPOINTS: u64 = 0;
    pub const PROVIDER: u64 = 1;
    pub const CONSTRUCTOR: u64 = 2;
    pub const TEXT_EVENTS: u64 = 3;
}

pub const MOST_BINDINGS: usize = 1 << 16;
pub const UNBOUND: u64 = u64::MAX;

/// An LTTng call site tests a word in the program's own memory, so to switch one the recorder has
/// to write there. This, in the agent's data, says where.
#[repr(C)]
pub struct Directory {
    /// The channel's.
    pub key: AtomicU64,
    /// The agent sets this, and then waits while the header's `is_switching` is set. The recorder
    /// sets that, and then leaves the process alone while this is set.
    pub is_unloading: AtomicU64,
    /// The address of `count` [`Binding`]s.
    pub bindings: AtomicU64,
    pub count: AtomicU64,
}

#[repr(C)]
pub struct Binding {
    /// The address of a 32-bit word.
    pub state: AtomicU64,
    /// The event's place in the catalog, or [`UNBOUND`].
    pub id: AtomicU64,
}

impl Directory {
    pub const fn empty() -> Self {
        Self {
            key: AtomicU64::new(0),
            is_unloading: AtomicU64::new(0),
            bindings: AtomicU64::new(0),
            count: AtomicU64::new(0),
        }
    }
}

/// One step of the answer to a [`PLAN`] request. Addresses are ELF addresses in the module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlanStep {
    /// Registers a table of pointers to tracepoints.
    Tracepoints {
        /// The address of the table's first pointer.
        address: u64,
        /// How many pointers the table has.
        count: u64,
    },
    /// Registers a provider.
    Provider {
        /// The address of its `lttng_ust_probe_desc`.
        address: u64,
    },
    /// Runs one of LTTng's constructors early.
    Constructor {
        /// The address of the function.
        address: u64,
    },
    /// Registers the events of `tracef` and `tracelog`, which the module uses.
    TextEvents,
}

impl PlanStep {
    /// Returns the [`step`] number, the address and the count, with 0 for what the step lacks.
    #[inline]
    pub fn encode(self) -> [u64; 3] {
        match self {
            Self::Tracepoints { address, count } => [step::TRACEPOINTS, address, count],
            Self::Provider { address } => [step::PROVIDER, address, 0],
            Self::Constructor { address } => [step::CONSTRUCTOR, address, 0],
            Self::TextEvents => [step::TEXT_EVENTS, 0, 0],
        }
    }

    /// Returns `None` for an unknown step number.
    #[inline]
    pub fn decode([number, address, count]: [u64; 3]) -> Option<Self> {
        match number {
            step::TRACEPOINTS => Some(Self::Tracepoints { address, count }),
            step::PROVIDER => Some(Self::Provider { address }),
            step::CONSTRUCTOR => Some(Self::Constructor { address }),
            step::TEXT_EVENTS => Some(Self::TextEvents),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plan_steps_round_trip_through_their_words() {
        for (step, words) in [
            (PlanStep::Tracepoints { address: 64, count: 5 }, [0, 64, 5]),
            (PlanStep::Provider { address: 64 }, [1, 64, 0]),
            (PlanStep::Constructor { address: 64 }, [2, 64, 0]),
            (PlanStep::TextEvents, [3, 0, 0]),
        ] {
            assert_eq!(step.encode(), words);
            assert_eq!(PlanStep::decode(words), Some(step));
        }
        assert_eq!(PlanStep::decode([4, 64, 0]), None);
    }
}
