//! What the agent's replacement for LTTng-UST and the recorder send each other.
//!
//! A description in the catalog is a module's name or path, a zero byte, a marker from this module
//! or else a tracepoint's signature, a zero byte, and a payload. In a payload, numbers take 8 bytes
//! and texts end with a zero byte.

use core::sync::atomic::AtomicU64;

/// Marks the description of an LTTng event.
///
/// The payload is the event's name and its level. Then, for each field, come its name, its flags (1
/// if it is not written, 2 if filters do not see it) and its [`shape`].
pub const EVENT: &[u8] = b"lttng";
/// Marks a request for where a module's tracepoints and providers are.
///
/// The payload is the length of the module's build id in one byte, and that id. The answer takes
/// the place of a filter, and is a list of [`PlanStep`]s.
pub const PLAN: &[u8] = b"plan";

/// Markers of problems that the recorder turns into warnings.
pub mod problem {
    /// A provider was built for an unknown interface. The payload is its name, and that interface's
    /// version in digits.
    pub const VERSION: &[u8] = b"version";
    /// A call site and its provider disagree about the arguments. The payload is the event's name.
    pub const ARGUMENTS: &[u8] = b"arguments";
}

/// The first word of a field's type in a description. Each says what follows it.
pub mod shape {
    /// An integer or a float. Its size in bits, its alignment in bits and its [`super::flag`]s
    /// follow.
    pub const NUMBER: u64 = 0;
    /// A text that ends with a zero byte. Nothing follows.
    pub const STRING: u64 = 1;
    /// An enum. The count of its entries follows. Then, for each, come its first and last value, 1
    /// if those are automatic, and its label. Last is the `NUMBER` that holds it.
    pub const ENUM: u64 = 2;
    /// An array of a fixed length. Whether it is text, its length and its elements' `NUMBER`
    /// follow.
    pub const ARRAY: u64 = 3;
    /// An array whose length is in the field before it. Whether it is text and its elements'
    /// `NUMBER` follow.
    pub const SEQUENCE: u64 = 4;
    /// A type that the agent cannot describe. LTTng's number for it follows.
    pub const UNKNOWN: u64 = 5;
}

/// The bits that describe a [`shape::NUMBER`].
pub mod flag {
    /// It is a signed integer.
    pub const SIGNED: u64 = 1;
    /// Its bytes are not in this machine's order.
    pub const SWAPPED: u64 = 2;
    /// It is to be shown in hexadecimal.
    pub const HEX: u64 = 4;
    /// It is a floating-point number.
    pub const FLOAT: u64 = 8;
}

/// The first word of an encoded [`PlanStep`].
mod step {
    /// Registers a table of tracepoints.
    pub const TRACEPOINTS: u64 = 0;
    /// Registers a provider.
    pub const PROVIDER: u64 = 1;
    /// Runs one of LTTng's constructors.
    pub const CONSTRUCTOR: u64 = 2;
    /// Registers the events of `tracef` and `tracelog`.
    pub const TEXT_EVENTS: u64 = 3;
}

/// How many LTTng tracepoints one process can have.
pub const MAX_BINDINGS: usize = 1 << 16;
/// The [`Binding::id`] of a tracepoint that has no provider.
pub const UNBOUND: u64 = u64::MAX;

/// The list of a process's LTTng tracepoints, in the agent's own data.
///
/// An LTTng call site tests a word in the program's memory, so the recorder has to write there to
/// switch it. This says where.
#[repr(C)]
pub struct Directory {
    /// A copy of [`crate::Header::key`], which shows that the process belongs to this recording.
    pub key: AtomicU64,
    /// Not zero while modules are being unmapped. The agent sets this, and then waits while the
    /// header's `is_switching` is set. The recorder sets that, and then leaves the process alone
    /// while this is set. So it never writes to memory that has gone.
    pub is_unloading: AtomicU64,
    /// The address of an array of [`Binding`]s.
    pub bindings: AtomicU64,
    /// How many bindings there are.
    pub count: AtomicU64,
}

/// Which event in the catalog one LTTng tracepoint follows.
#[repr(C)]
pub struct Binding {
    /// The address of the 32-bit word that its call sites test.
    pub state: AtomicU64,
    /// The event's id in the catalog, or [`UNBOUND`].
    pub id: AtomicU64,
}

impl Directory {
    /// Returns a directory with no key and no bindings.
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
    /// Returns the step's number, the address and the count, with 0 for what the step lacks.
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
