//! What waits in the pipeline until its turn in time has come.

use crate::agent::wait_message::WaitMessage;
use crate::agent::{CopiedStack, RecordStack, Study};
use crate::moment::Moment;
use tracewright_channel::heap::Step;
use tracewright_ingest::{InputRecord, Timed};
use tracewright_recording::StackId;

/// A decoded message. A source that needs the order of time adds its own type of message here.
pub enum Item {
    /// What the converter writes into the recording: samples, stacks, processes and mappings.
    Record(InputRecord),
    Hit(UprobeHit),
    /// One step in a wait for a lock, or in a call that may sleep.
    Wait(Box<WaitMessage>),
    /// A stack from which the agent is taught to walk others.
    Study(Box<Study>),
    Syscall(SyscallMessage),
    /// One or more, in time order. The item has the time of the first.
    HeapSteps(Vec<HeapStep>),
    HeapStack(HeapStack),
}

/// What the agent has seen at an allocator's function.
#[derive(Clone, Copy)]
pub struct HeapStep {
    pub at: Moment,
    pub step: Step,
    pub address: u64,
    pub size: u64,
    pub stack: StepStack,
}

impl HeapStep {
    /// Puts them in time order. It is quick where they consist of a few runs that are in order.
    pub fn sort(steps: &mut [Self]) {
        steps.sort_by_key(|step| step.at.time);
    }
}

#[derive(Clone, Copy)]
pub enum StepStack {
    None,
    Interned(StackId),
    /// It comes as the [`HeapStack`] with this number.
    Copied(u32),
}

/// The stack of a step, which has to wait for the mappings that came before it.
pub struct HeapStack {
    pub at: Moment,
    pub number: u32,
    pub copy: Box<CopiedStack>,
}

/// The entry or the return of a system call, from the agent.
pub struct SyscallMessage {
    pub at: Moment,
    /// As [`tracewright_channel::syscalls`] lays it out.
    pub step: Box<[u8]>,
    pub stack: Option<RecordStack>,
}

/// A hit at one of the kernel's uprobes. Only whoever planted it knows what it means.
pub struct UprobeHit {
    pub at: Moment,
    /// The probe's number.
    pub site: u32,
    /// The registers and the memory that it captured.
    pub snapshot: Vec<u8>,
}

impl Item {
    /// The process that it happened in. Losses and wake-ups belong to none, and heap steps to several.
    pub fn pid(&self) -> Option<u32> {
        match self {
            Self::Record(record) => record.has_thread().then_some(record.thread.pid),
            Self::Hit(hit) => Some(hit.at.thread.pid),
            Self::Wait(message) => Some(message.at.thread.pid),
            Self::Syscall(message) => Some(message.at.thread.pid),
            Self::Study(study) => Some(study.at.thread.pid),
            Self::HeapStack(stack) => Some(stack.at.thread.pid),
            Self::HeapSteps(_) => None,
        }
    }
}

impl Timed for Item {
    #[inline]
    fn time(&self) -> u64 {
        match self {
            Self::Record(record) => record.time,
            Self::Hit(hit) => hit.at.time,
            Self::Wait(message) => message.at.time,
            Self::Syscall(message) => message.at.time,
            Self::Study(study) => study.at.time,
            Self::HeapSteps(steps) => steps[0].at.time,
            Self::HeapStack(stack) => stack.at.time,
        }
    }

    fn stack_bytes(&self) -> usize {
        match self {
            Self::Record(record) => record.stack_bytes(),
            Self::Hit(hit) => hit.snapshot.len(),
            Self::Syscall(SyscallMessage { step, stack, .. }) => {
                let copied = if let Some(RecordStack::Copied(it)) = stack {
                    it.user.held_bytes()
                } else {
                    0
                };
                size_of::<Self>() + step.len() + copied
            }
            Self::Study(study) => study.copy.user.held_bytes(),
            Self::HeapSteps(_) => 0,
            Self::HeapStack(stack) => stack.copy.user.held_bytes(),
            Self::Wait(message) => {
                size_of::<WaitMessage>() + message.stack.as_ref().map_or(0, |it| it.held_bytes())
            }
        }
    }
}
