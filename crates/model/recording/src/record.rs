//! What happened, when, and on which thread.

use crate::stored_enum::stored_enum;
use crate::{EventTypeId, LockId, ModuleId, PairId, StackId, State, Wait};
use tracewright_abi::RuntimeAddress;
use tracewright_schema::Values;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
}

impl Thread {
    pub fn main_of(pid: u32) -> Self {
        Self { pid, tid: pid }
    }

    pub fn is_main(self) -> bool {
        self.pid == self.tid
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record<'a> {
    /// Nanoseconds: the clock's reading when written, and from the recording's start when read.
    pub time: u64,
    pub thread: Thread,
    pub body: Body<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Body<'a> {
    /// The thread spent `weight` nanoseconds on a CPU, at about this stack.
    Sample {
        stack: StackId,
        weight: u64,
    },
    /// A tracepoint fired, or a span or a function was entered.
    Event {
        event_type: EventTypeId,
        values: Values<'a>,
        stack: Option<StackId>,
    },
    /// A span or a call was left; `unwound` if by an exception, a panic or a jump.
    Leave {
        event_type: EventTypeId,
        duration: u64,
        unwound: bool,
        /// One word if its type has a result and it is known, and otherwise none.
        result: Values<'a>,
    },
    /// The thread made this many more calls, from this time on.
    Calls {
        pair: PairId,
        count: u64,
    },
    Wait(Wait<'a>),
    /// The process took such locks this many more times.
    Acquired {
        lock: LockId,
        count: u64,
    },
    /// The thread was in that state up to this time.
    Stretch {
        state: State,
        duration: u64,
        stack: StackId,
    },
    /// A new process or, when the parent has the same pid, a new thread.
    Fork {
        parent: Thread,
    },
    Exec(Program<'a>),
    /// The process was already running when the recording began.
    Attach {
        parent_pid: Option<u32>,
        program: Program<'a>,
    },
    /// The process ended. Its status, as a shell reports it, is known to its parent only.
    Exit {
        status: Option<u32>,
    },
    /// A thread ended, other than a main thread that took its process with it.
    ThreadExit,
    Rename {
        comm: &'a str,
    },
    Load {
        module: ModuleId,
        start: RuntimeAddress,
    },
    Unload {
        module: ModuleId,
        start: RuntimeAddress,
    },
    Lost {
        count: u64,
        source: LossSource,
    },
}

impl Body<'_> {
    pub fn stack(mut self) -> Option<StackId> {
        self.stack_mut().copied()
    }

    pub fn stack_mut(&mut self) -> Option<&mut StackId> {
        match self {
            Self::Sample { stack, .. }
            | Self::Wait(Wait { stack, .. })
            | Self::Stretch { stack, .. } => Some(stack),
            Self::Event { stack, .. } => stack.as_mut(),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Program<'a> {
    pub comm: &'a str,
    pub executable: Option<ModuleId>,
    /// Each argument followed by a zero byte.
    pub arguments: Option<&'a [u8]>,
}

impl Program<'_> {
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
    }
}

impl LossSource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Samples => "samples",
            Self::Processes => "processes",
            Self::Events => "events",
            Self::Switches => "switches",
            Self::SwitchStacks => "stacks of switches",
        }
    }
}
