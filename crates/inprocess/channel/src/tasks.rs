//! The hooks in tokio: what each place means, and the messages about tasks.
//!
//! A message's id is an [`Operation`]. For a task that exists, the body is the task's address, its id and the
//! hook's number. A poll or a cancellation adds how far its future's vtable is from the hooked function. A spawn
//! has the new id, and then a stack.

/// What happens at a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A task is polled.
    Poll = 0,
    /// It is dropped, unless it is running or has finished.
    Cancel = 1,
    /// It is woken.
    Wake = 2,
    /// The task that is being polled puts its wake off, as `yield_now` does.
    Yield = 3,
    /// The future of a `block_on` is woken.
    WakeBlockOn = 4,
    /// A register has just got a new task's id.
    Spawn = 5,
    /// A poll has returned. No hook has this operation.
    PollEnd = 6,
}

impl Operation {
    /// Returns `None` for an id that no operation has.
    #[inline(always)]
    pub fn from_id(id: u16) -> Option<Self> {
        use Operation::*;
        [Poll, Cancel, Wake, Yield, WakeBlockOn, Spawn, PollEnd].get(usize::from(id)).copied()
    }
}

/// What a stub's label says, beside [`crate::hooks::action::OPERATION`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hook {
    /// What happens there.
    pub operation: Operation,
    /// The recorder's number for the hooked function. For a spawn, the register's DWARF number.
    pub number: u16,
    /// If the future is a `Box<dyn Future>`, how many words after the task's id its vtable is. Otherwise 0.
    pub boxed_at: u8,
}

impl Hook {
    /// A label with these low bits is a task's. No [`crate::heap::Operation`] has them.
    pub const MARK: u32 = 7;
    /// The numbers are below this.
    pub const NUMBERS: usize = 1 << 15;

    /// Returns the low 24 bits of the label.
    pub fn encode(self) -> u32 {
        let Self { operation, number, boxed_at } = self;
        Self::MARK | (operation as u32) << 3 | u32::from(boxed_at) << 6 | u32::from(number) << 9
    }

    /// Returns `None` for the label of an allocator.
    #[inline(always)]
    pub fn decode(label: u32) -> Option<Self> {
        (label & Self::MARK == Self::MARK).then_some(())?;
        Some(Self {
            operation: Operation::from_id((label >> 3 & 7) as u16)?,
            number: ((label >> 9) as usize % Self::NUMBERS) as u16,
            boxed_at: (label >> 6 & 7) as u8,
        })
    }
}

/// The words of the header that each of tokio's tasks starts with.
pub mod header {
    /// The bits of [`super::state`].
    pub const STATE: usize = 0;
    /// The address of its [`super::vtable`].
    pub const VTABLE: usize = 2;
}

/// The bits of a task's state.
pub mod state {
    /// It is being polled or dropped.
    pub const RUNNING: usize = 1;
    /// Its future is gone.
    pub const COMPLETE: usize = 2;
    /// Its next turn drops it, and is no poll.
    pub const CANCELLED: usize = 32;
}

/// The words of a task's vtable. The recorder checks them in the file before it hooks anything.
pub mod vtable {
    /// The function that polls.
    pub const POLL: usize = 0;
    /// The one that hands a woken task to its scheduler.
    pub const SCHEDULE: usize = 1;
    /// The one that frees it.
    pub const DEALLOC: usize = 2;
    /// The one that drops it at its runtime's end.
    pub const SHUTDOWN: usize = 6;
    /// The offset in a task of what follows its future.
    pub const TRAILER_OFFSET: usize = 7;
    /// The offset of its scheduler.
    pub const SCHEDULER_OFFSET: usize = 8;
    /// The offset of its id.
    pub const ID_OFFSET: usize = 9;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heap;

    #[test]
    fn a_hook_survives_its_label_and_no_allocator_has_one() {
        let hook = Hook { operation: Operation::Spawn, number: 0x7fff, boxed_at: 4 };
        assert!(hook.encode() < 1 << 24);
        assert_eq!(Hook::decode(hook.encode() | 1 << 31), Some(hook));
        assert_eq!(Hook::decode(heap::Operation::Unmap.encode()), None);
    }
}
