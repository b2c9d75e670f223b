//! What happened, when, and on which thread.

use crate::stored_enum::stored_enum;
use crate::{
    Allocation, Block, Counted, EventTypeId, LockId, ModuleId, PairId, StackId, State, Syscall,
    TaskStep, Wait, Waker,
};
use tracewright_abi::RuntimeAddress;
use tracewright_schema::Values;

/// A thread, by the ids that the kernel gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thread {
    /// The id of its process.
    pub pid: u32,
    /// Its own id, which equals `pid` for a main thread.
    pub tid: u32,
}

impl Thread {
    /// The main thread of a process.
    pub fn main_of(pid: u32) -> Self {
        Self { pid, tid: pid }
    }

    /// Whether it is its process's main thread.
    pub fn is_main(self) -> bool {
        self.pid == self.tid
    }
}

/// One thing that happened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record<'a> {
    /// Nanoseconds: the clock's reading when written, and from the recording's start when read.
    pub time: u64,
    /// The thread that it happened on.
    pub thread: Thread,
    /// What happened.
    pub body: Body<'a>,
}

/// The kinds of record, each with its data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Body<'a> {
    /// The thread used CPU time, or caused what a counter counts, at about this stack.
    Sample {
        /// The sampled stack.
        stack: StackId,
        /// The CPU time that the sample stands for, in nanoseconds. It is 0 for a counter that does
        /// not measure that.
        weight: u64,
        /// `None` unless a counter took the sample.
        counted: Option<Counted>,
    },
    /// A tracepoint fired, or a span or a function was entered.
    Event {
        /// The tracepoint or the function.
        event_type: EventTypeId,
        /// One value for each of the type's fields.
        values: Values<'a>,
        /// `None` unless stacks were recorded with events.
        stack: Option<StackId>,
    },
    /// A span or a call was left.
    Leave {
        /// The span's tracepoint, or the function.
        event_type: EventTypeId,
        /// The time since it was entered, in nanoseconds.
        duration: u64,
        /// It was left by an exception, a panic or a jump.
        unwound: bool,
        /// One word if its type has a result and it is known, and otherwise none.
        result: Values<'a>,
    },
    /// The thread was in a system call, up to this time.
    Syscall(Syscall<'a>),
    /// The thread got a block of memory.
    Allocation(Allocation),
    /// The thread gave up a block that is in the recording.
    Free(Block),
    /// How many of the process's bytes are in physical memory, other than shared memory.
    Resident {
        /// Those of its heap, its stacks, its own mappings and the data that it has changed.
        anonymous: u64,
        /// Those of mapped files, such as its code.
        files: u64,
    },
    /// The thread made this many more calls, from this time on.
    Calls {
        /// The function and its caller.
        pair: PairId,
        /// How many calls were made since the last such record.
        count: u64,
    },
    /// The thread waited for a lock, up to this time.
    Wait(Wait<'a>),
    /// The process took such locks this many more times.
    Acquired {
        /// The lock, or the group of locks from one stack.
        lock: LockId,
        /// How many times it was taken since the last such record.
        count: u64,
    },
    /// The thread was in that state up to this time.
    StateInterval {
        /// What the thread was doing.
        state: State,
        /// For how long, in nanoseconds.
        duration: u64,
        /// Where the thread was meanwhile.
        stack: StackId,
        /// What ended it, if it is a sleep and that was seen.
        waker: Option<Waker>,
    },
    /// The thread did something with an async task.
    Task(TaskStep),
    /// A new process or, when the parent has the same pid, a new thread.
    Fork {
        /// The thread that created it.
        parent: Thread,
    },
    /// The process began to run another program.
    Exec(Program<'a>),
    /// The process was already running when the recording began.
    Attach {
        /// `None` if the parent is not known.
        parent_pid: Option<u32>,
        /// What the process was running.
        program: Program<'a>,
    },
    /// The process ended.
    Exit {
        /// The status as a shell reports it. It is `None` unless the recorder was the parent.
        status: Option<u32>,
    },
    /// A thread ended, other than a main thread that took its process with it.
    ThreadExit,
    /// The thread was given a name.
    Rename {
        /// The new name.
        comm: &'a str,
    },
    /// The thread is in this cgroup from now on, as are the threads and processes that it starts.
    Cgroup {
        /// The cgroup's path from the root of its hierarchy.
        path: &'a str,
    },
    /// A module was mapped into the process.
    Load {
        /// The executable or library.
        module: ModuleId,
        /// Where its code was mapped.
        start: RuntimeAddress,
    },
    /// A module was unmapped.
    Unload {
        /// The library.
        module: ModuleId,
        /// Where its code had been mapped.
        start: RuntimeAddress,
    },
    /// Some data could not be recorded.
    Lost {
        /// How many items are missing.
        count: u64,
        /// What kind of items they were.
        source: LossSource,
        /// For how many nanoseconds before the record's time they may be missing. It is 0 if that is not known.
        duration: u64,
    },
}

impl Body<'_> {
    /// The CPU time of a sample that measures it.
    #[inline]
    pub fn cpu_time(self) -> Option<u64> {
        match self {
            Self::Sample { weight, counted, .. } if weight > 0 || counted.is_none() => Some(weight),
            _ => None,
        }
    }

    /// The record's stack, if it has one.
    pub fn stack(mut self) -> Option<StackId> {
        self.stack_mut().copied()
    }

    /// The record's stack, if it has one, so that it can be replaced.
    pub fn stack_mut(&mut self) -> Option<&mut StackId> {
        match self {
            Self::Sample { stack, .. }
            | Self::Wait(Wait { stack, .. })
            | Self::Allocation(Allocation { stack, .. })
            | Self::Task(TaskStep::Spawn { stack, .. })
            | Self::StateInterval { stack, .. } => Some(stack),
            Self::Event { stack, .. } | Self::Syscall(Syscall { stack, .. }) => stack.as_mut(),
            _ => None,
        }
    }
}

/// What a process runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Program<'a> {
    /// The kernel's short name for the process.
    pub comm: &'a str,
    /// The program's module, if it is known.
    pub executable: Option<ModuleId>,
    /// Each argument followed by a zero byte, or `None` if they could not be read.
    pub arguments: Option<&'a [u8]>,
}

impl Program<'_> {
    /// The arguments as separate strings, if they are known.
    pub fn argv(&self) -> Option<Vec<String>> {
        let arguments = String::from_utf8_lossy(self.arguments?);
        Some(arguments.split_terminator('\0').map(str::to_owned).collect())
    }
}

stored_enum! {
    /// The kind of data that was lost.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub enum LossSource {
        /// CPU samples.
        Samples = 0,
        /// Forks, execs, thread names and mappings.
        Processes = 1,
        /// Tracepoint events and calls.
        Events = 2,
        /// Context switches, at which a thread left a CPU or got one.
        Switches = 3,
        /// The stacks at context switches.
        SwitchStacks = 4,
        /// Hits of the kernel's tracepoints.
        KernelEvents = 5,
        /// The entries and returns of system calls that the kernel traced, and their stacks.
        Syscalls = 6,
        /// Wake-ups of sleeping threads, and the stacks of their wakers.
        WakeUps = 7,
    }
}

impl LossSource {
    /// What reports call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Samples => "samples",
            Self::Processes => "processes",
            Self::Events => "events",
            Self::Switches => "switches",
            Self::SwitchStacks => "stacks of switches",
            Self::KernelEvents => "kernel events",
            Self::Syscalls => "system calls",
            Self::WakeUps => "wake-ups",
        }
    }
}
