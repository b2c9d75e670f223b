//! What ended a sleep.

use crate::wire::{Decoded, Input, Put, UNDEFINED};
use crate::{Definitions, StackId, Thread};

/// Who or what made a sleeping thread ready to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waker {
    /// A thread of the recording.
    Thread {
        /// That thread.
        thread: Thread,
        /// Where it was at that moment.
        stack: StackId,
    },
    /// A timer, a disk or the network.
    Interrupt,
    /// A process that was not recorded, or one of the kernel's threads.
    Outside,
}

// The numbers that stand for a `Waker` in a file.
const THREAD: u32 = 0;
const INTERRUPT: u32 = 1;
const OUTSIDE: u32 = 2;

impl Waker {
    /// What `print` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Thread { .. } => "thread",
            Self::Interrupt => "interrupt",
            Self::Outside => "outside",
        }
    }

    /// The thread and its stack, if it is one.
    pub fn thread(self) -> Option<(Thread, StackId)> {
        if let Self::Thread { thread, stack } = self { Some((thread, stack)) } else { None }
    }

    pub(crate) fn encode(self, out: &mut Vec<u8>) {
        let mut put = |numbers: &[u32]| numbers.iter().for_each(|&it| out.put_varint(it.into()));
        match self {
            Self::Thread { thread, stack } => put(&[THREAD, thread.pid, thread.tid, stack.0]),
            Self::Interrupt => put(&[INTERRUPT]),
            Self::Outside => put(&[OUTSIDE]),
        }
    }

    pub(crate) fn decode(input: &mut Input, defined: &Definitions) -> Decoded<Self> {
        Ok(match input.u32()? {
            THREAD => Self::Thread {
                thread: Thread { pid: input.u32()?, tid: input.u32()? },
                stack: StackId(input.index(defined.stacks.count())?),
            },
            INTERRUPT => Self::Interrupt,
            OUTSIDE => Self::Outside,
            _ => return Err(UNDEFINED),
        })
    }
}
