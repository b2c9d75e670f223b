//! What the converter takes in: the kernel's records, parsed, and what `/proc` and the agent add.

use crate::{ModuleFile, Planted, Timed};
use std::path::PathBuf;
use std::sync::Arc;
use tracewright_abi::{FileOffset, RuntimeAddress};
use tracewright_recording::{EventTypeId, LossSource, State, Thread};

pub struct KernelRecord {
    pub time: u64,
    pub thread: Thread,
    pub kind: Kind,
}

impl KernelRecord {
    /// Losses and wake-ups happen on no thread of the program's.
    pub fn has_thread(&self) -> bool {
        !matches!(self.kind, Kind::Lost { .. } | Kind::Woken { .. })
    }
}

impl Timed for KernelRecord {
    #[inline]
    fn time(&self) -> u64 {
        self.time
    }

    fn stack_bytes(&self) -> usize {
        const OVERHEAD: usize = 512;
        match &self.kind {
            Kind::Event(event) => {
                OVERHEAD + event.user.copied_bytes() + event.data.len() + 8 * event.words.len()
            }
            // Only the agent's samples have an outer stack, and only those hold their writers up.
            Kind::Sample(sample) if let Some((_, outer)) = &sample.outer_stack => {
                OVERHEAD + sample.user.copied_bytes() + outer.len()
            }
            _ => 0,
        }
    }
}

pub enum Kind {
    Sample(Box<Sample>),
    Event(Box<StackedEvent>),
    /// The thread left a CPU for that state, or with none, got one.
    Switch(Option<State>),
    /// That thread may run again, and now waits for a CPU. The record has no thread of its own.
    Woken {
        tid: u32,
    },
    /// Its stack just before it left.
    SwitchStack(Box<UserState>),
    Map(Box<Mapping>),
    /// The module with code at this address is gone.
    Unmap(RuntimeAddress),
    Planted(Planted),
    Thunk {
        address: RuntimeAddress,
        return_address: RuntimeAddress,
    },
    Fork {
        parent: Thread,
    },
    Exec {
        comm: String,
    },
    /// The command line, read at some moment between this record's time and `read_by`.
    Arguments {
        bytes: Vec<u8>,
        read_by: u64,
    },
    Attach {
        parent_pid: Option<u32>,
        comm: String,
        arguments: Option<Vec<u8>>,
    },
    Rename {
        comm: String,
    },
    Exit,
    Lost {
        count: u64,
        source: LossSource,
    },
    Throttled,
}

#[derive(Default)]
pub struct Sample {
    /// Nanoseconds, once the reader has worked them out from the event's period.
    pub weight: u64,
    /// Innermost first.
    pub kernel_chain: Vec<u64>,
    pub user: UserState,
    /// From the agent: the address and the bytes of any stack that a handler on an alternate one has
    /// interrupted.
    pub outer_stack: Option<(u64, Vec<u8>)>,
}

/// An event whose stack is still to be unwound, from its caller's return address.
pub struct StackedEvent {
    pub event_type: EventTypeId,
    pub words: Vec<u64>,
    pub data: Vec<u8>,
    pub user: UserState,
    /// Frames inside this return address are the tracer's, and not the program's. None if the
    /// registers are those at a function's entry.
    pub call_site: Option<RuntimeAddress>,
}

/// What a sample holds of its thread's user-space stack.
#[derive(Default)]
pub enum UserState {
    /// The thread has no user-space side.
    #[default]
    Absent,
    NotRecorded {
        pc: Option<RuntimeAddress>,
    },
    /// The kernel's own walk along frame pointers, innermost first.
    Chain(Vec<u64>),
    Copy {
        is_32_bit: bool,
        /// One value for each bit of `register_mask`, in perf's numbering.
        registers: Vec<u64>,
        register_mask: u64,
        /// Memory from the stack pointer up.
        stack: Vec<u8>,
        /// The copy stopped because it had filled the room it was given.
        hit_limit: bool,
    },
}

impl UserState {
    /// The size of its copy of the stack.
    pub fn copied_bytes(&self) -> usize {
        if let Self::Copy { stack, .. } = self { stack.len() } else { 0 }
    }
}

/// A stretch of executable memory.
pub struct Mapping {
    pub start: RuntimeAddress,
    pub length: u64,
    pub offset: FileOffset,
    pub path: PathBuf,
    pub identity: Identity,
    /// Filled in by a [`crate::Finder`].
    pub backing: Backing,
}

/// How to tell the file that was mapped from another one at the same path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    BuildId(Vec<u8>),
    Inode { number: u64, generation: u64 },
    Unknown,
}

#[derive(Clone)]
pub enum Backing {
    Anonymous,
    File(Arc<ModuleFile>),
    /// With the cause.
    Unreadable(Arc<str>),
}
