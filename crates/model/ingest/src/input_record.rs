//! What the converter takes in: the kernel's records, parsed, and what `/proc` and the agent add.

use crate::{Extras, ModuleFile, Planted, PythonCode, Timed};
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use tracewright_abi::{FileOffset, RuntimeAddress};
use tracewright_channel::rules::KnownFrame;
use tracewright_recording::{Counted, EventTypeId, LossSource, State, Thread};

/// One input of the [`crate::Converter`], from the kernel, `/proc` or the agent.
pub struct InputRecord {
    /// When it happened, in nanoseconds on the recording's clock.
    pub time: u64,
    /// The thread that it happened on. See [`InputRecord::has_thread`].
    pub thread: Thread,
    /// What happened.
    pub kind: Kind,
}

impl InputRecord {
    /// Whether `thread` is meaningful. Losses, wake-ups, cgroups' paths and definitions belong to no
    /// thread.
    pub fn has_thread(&self) -> bool {
        !matches!(
            self.kind,
            Kind::Lost { .. } | Kind::Woken { .. } | Kind::CgroupPath { .. } | Kind::PythonCodes(_)
        )
    }
}

impl Timed for InputRecord {
    #[inline]
    fn time(&self) -> u64 {
        self.time
    }

    fn stack_bytes(&self) -> usize {
        const OVERHEAD: usize = 512;
        match &self.kind {
            Kind::Event(event) => {
                OVERHEAD + event.user.held_bytes() + event.data.len() + 8 * event.words.len()
            }
            Kind::Spawn { user, .. } => OVERHEAD + user.held_bytes(),
            // Only the agent's samples hold their writers up.
            Kind::Sample(sample) if sample.is_agents => OVERHEAD + sample.user.held_bytes(),
            _ => 0,
        }
    }
}

/// The kinds of input record, each with its data.
pub enum Kind {
    /// A sample of the CPU clock, or of a counter.
    Sample(Box<Sample>),
    /// A sample of one of the kernel's tracepoints or probes.
    SampledEvent(Box<SampledEvent>),
    /// The same, while its raw bytes are still to be decoded. The converter passes over it.
    Tracepoint(Box<Sample>),
    /// An event that has a stack.
    Event(Box<StackedEvent>),
    /// The thread has spawned an async task.
    Spawn {
        /// The task's id.
        number: u64,
        /// The thread's stack.
        user: Box<UserState>,
    },
    /// The thread left a CPU and entered this state or, with `None`, got a CPU.
    Switch(Option<State>),
    /// That thread may run again, and now waits for a CPU. The record has no thread of its own.
    Woken {
        /// The thread that was woken.
        tid: u32,
    },
    /// The thread's stack just before it left a CPU.
    SwitchStack(Box<UserState>),
    /// Python's frames in this process may refer to these from now on.
    PythonCodes(Vec<PythonCode>),
    /// Executable memory was mapped.
    Map(Box<Mapping>),
    /// The module with code at this address is gone.
    Unmap(RuntimeAddress),
    /// The agent has installed a module's hooks.
    Planted(Planted),
    /// The agent has made a thunk, through which hooked calls from one place return.
    Thunk {
        /// Where the thunk's code begins.
        address: RuntimeAddress,
        /// The real return address that it stands for.
        return_address: RuntimeAddress,
    },
    /// The thread was created, in a new process unless its parent has the same pid.
    Fork {
        /// The thread that created it.
        parent: Thread,
    },
    /// The process began to run another program.
    Exec {
        /// The kernel's short name for the new program.
        comm: String,
    },
    /// The command line, read at some moment between this record's time and `read_by`.
    Arguments {
        /// Each argument followed by a zero byte.
        bytes: Vec<u8>,
        /// The time by which they had been read.
        read_by: u64,
    },
    /// The process was already running when the recording began.
    Attach {
        /// `None` if the parent is not known.
        parent_pid: Option<u32>,
        /// The kernel's short name for the process.
        comm: String,
        /// Each argument followed by a zero byte, or `None` if they could not be read.
        arguments: Option<Vec<u8>>,
    },
    /// The thread was given a name.
    Rename {
        /// The new name.
        comm: String,
    },
    /// The thread is in the cgroup with this id.
    InCgroup(CgroupId),
    /// A cgroup has this path. The record has no thread of its own.
    CgroupPath {
        /// The cgroup.
        id: CgroupId,
        /// Its path from the root of its hierarchy.
        path: String,
    },
    /// The thread ended.
    Exit,
    /// Some data could not be recorded.
    Lost {
        /// How many items are missing.
        count: u64,
        /// What kind of items they were.
        source: LossSource,
        /// For how many nanoseconds before the record's time they may be missing. It is 0 if that is not known.
        duration: u64,
    },
    /// The kernel stopped sampling for a while, as samples came too fast.
    Throttled,
}

/// The low half of the kernel's id for a cgroup, which is also that of its folder's inode number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CgroupId(pub u32);

/// A sample whose stack is still to be unwound.
#[derive(Clone, Default)]
pub struct Sample {
    /// Nanoseconds, once the reader has worked them out from the event's period.
    pub weight: u64,
    /// The addresses of the kernel's frames, innermost first. It is empty for a sample in user
    /// space.
    pub kernel_chain: Vec<u64>,
    /// The user-space part of the stack.
    pub user: UserState,
    /// One of the agent's timers has taken it.
    pub is_agents: bool,
    /// `None` for a sample of the CPU clock. The reader works it out from the event's period.
    pub counted: Option<Counted>,
    /// The thread's cgroup, if the sample says.
    pub cgroup: Option<CgroupId>,
    /// The CPU gave the very instruction that caused it, with the registers from after that.
    pub is_precise: bool,
    /// The id and the total so far of each event in its group, if it has read them.
    pub readings: Vec<(u64, u64)>,
    /// A tracepoint's own bytes, if they are kept.
    pub raw: Vec<u8>,
}

/// A hit of one of the kernel's tracepoints or probes.
pub struct SampledEvent {
    /// The tracepoint.
    pub event_type: EventTypeId,
    /// One word for each field, as in `Values`.
    pub words: Vec<u64>,
    /// The strings and bytes that the words refer to.
    pub data: Vec<u8>,
    /// Whether a stack was recorded with it.
    pub has_stack: bool,
    /// That stack, and the cgroup.
    pub sample: Sample,
}

/// An event whose stack is still to be unwound, from its caller's return address.
pub struct StackedEvent {
    /// The tracepoint or the function.
    pub event_type: EventTypeId,
    /// One word for each field, as in `Values`.
    pub words: Vec<u64>,
    /// The strings and bytes that the words refer to.
    pub data: Vec<u8>,
    /// The registers and the copy of the stack.
    pub user: UserState,
    /// Frames inside this return address are the tracer's, and not the program's. None if the
    /// registers are those at a function's entry.
    pub call_site: Option<RuntimeAddress>,
}

/// What a sample holds of its thread's user-space stack.
#[derive(Clone, Default)]
pub enum UserState {
    /// The thread has no user-space side.
    #[default]
    Absent,
    /// The thread has a user-space stack, but it was not recorded.
    NotRecorded {
        /// The sampled instruction, if it is known and in user space.
        pc: Option<RuntimeAddress>,
    },
    /// The kernel's own walk along frame pointers, innermost first.
    Chain(Vec<u64>),
    /// The sampled instruction, and then each call that the CPU has seen no return from.
    Branches(Vec<u64>),
    /// A walk of the whole stack by rules that the recorder has taught, innermost first.
    Walked(Vec<KnownFrame>),
    /// Registers and a copy of the stack, to be unwound with tables.
    Copy {
        /// The thread was running 32-bit code.
        is_32_bit: bool,
        /// One value for each bit of `register_mask`, in perf's numbering.
        registers: Vec<u64>,
        /// A bit for each register that is present, in perf's numbering.
        register_mask: u64,
        /// Memory from the stack pointer up.
        stack: Vec<u8>,
        /// The copy stopped because it had filled the room it was given.
        hit_limit: bool,
    },
    /// One of the others, with more that was taken at the same moment.
    Extended(Box<(UserState, Extras)>),
}

impl UserState {
    /// Adds those, if there are any.
    pub fn with(self, extras: Extras) -> Self {
        match extras.has_python() || !extras.memory.is_empty() {
            true => Self::Extended(Box::new((self, extras))),
            false => self,
        }
    }

    /// The part that gives the native frames.
    pub fn native(&self) -> &Self {
        if let Self::Extended(both) = self { &both.0 } else { self }
    }

    pub(crate) fn native_mut(&mut self) -> &mut Self {
        match self {
            Self::Extended(both) => &mut both.0,
            native => native,
        }
    }

    pub(crate) fn extras(&self) -> Option<&Extras> {
        if let Self::Extended(both) = self { Some(&both.1) } else { None }
    }

    /// The size of its copy of the stack.
    pub fn copied_bytes(&self) -> usize {
        match self.native() {
            Self::Copy { stack, .. } => stack.len(),
            Self::Walked(frames) => size_of_val(&frames[..]),
            _ => 0,
        }
    }

    /// About how much memory all of it takes.
    pub fn held_bytes(&self) -> usize {
        self.copied_bytes() + self.extras().map_or(0, Extras::size)
    }
}

/// A range of executable memory.
pub struct Mapping {
    /// Its first address.
    pub start: RuntimeAddress,
    /// Its size in bytes.
    pub length: u64,
    /// Where it begins in its file.
    pub offset: FileOffset,
    /// Its file's path, or a name such as `[vdso]`.
    pub path: PathBuf,
    /// What tells its file from another at the same path.
    pub identity: Identity,
    /// Filled in by a [`crate::Finder`].
    pub backing: Backing,
}

/// How to tell the file that was mapped from another one at the same path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    /// The file has this GNU build id.
    BuildId(Vec<u8>),
    /// The file is this inode.
    Inode {
        /// The inode's number.
        number: u64,
        /// Tells apart the files that have had that number.
        generation: u64,
    },
    /// Only the path is known.
    Unknown,
}

/// Where a mapping's code can be read from.
#[derive(Clone)]
pub enum Backing {
    /// It has no file, as with code that a JIT compiler made.
    Anonymous,
    /// The file that was mapped.
    File(Arc<ModuleFile>),
    /// It is a jitdump, which a JIT compiler maps only to say where it lists its code.
    Jitdump(Arc<File>),
    /// Its file could not be read, for this cause.
    Unreadable(Arc<str>),
}
