//! What writers put in chunks. A message is a [`Head`], a timestamp and a body, padded to 8 bytes.
//! One that is larger than a chunk starts a fresh one, and goes on in the writer's next.
//!
//! A word is 8 bytes in the machine's order. [`crate::body`] gives names to the words of bodies.

/// The size of the head and the timestamp together, in bytes.
pub const HEADER_SIZE: usize = 16;
/// Of each text, bytes or array field, at most this many bytes are kept.
pub const LONGEST_VALUE: usize = 64 << 10;
/// The most fields that an event can have.
pub const MAX_FIELDS: usize = 32;
/// The most bytes of a stack that are copied for an event, a call or a wait.
pub const LONGEST_STACK: usize = 1 << 20;
/// The most bytes of a stack that are copied for a sample. A stack pointer that is any further
/// below a stack's top is taken to be on another stack.
pub const DEEPEST_STACK: usize = 64 << 20;
/// The most frames that the agent walks. It copies a deeper stack.
pub const MAX_WALKED_FRAMES: usize = 2048;
/// The greatest size of a message, in bytes.
pub const LARGEST_MESSAGE: usize = DEEPEST_STACK + (4 << 20);

/// The values of [`Head::kind`].
///
/// The body of each kind from `CALL` to `POINT` starts with a stack pointer.
pub mod kind {
    /// A tracepoint was hit. The body is a word for each field and then the bytes that words point
    /// into, or else an LTTng payload.
    pub const EVENT: u8 = 1;
    /// A [`crate::body::StackParts`] with what it announces, and then the body of an `EVENT`.
    pub const EVENT_WITH_STACK: u8 = 2;
    /// A span has ended. The body is a [`crate::body::Leave`].
    pub const LEAVE: u8 = 3;
    /// The agent has started in a new program. The body starts with a [`crate::body::Exec`].
    pub const EXEC: u8 = 4;
    /// The writer is in a new process. The body is a [`crate::body::Fork`].
    pub const FORK: u8 = 5;
    /// A module's code segment has been mapped. The body starts with a [`crate::body::Load`].
    pub const LOAD: u8 = 6;
    /// A module has been unmapped. The body is a [`crate::body::Unload`].
    pub const UNLOAD: u8 = 7;
    /// A plan of hooks has been carried out, or has failed. The body is a [`crate::body::Hooked`].
    pub const HOOKED: u8 = 8;
    /// A thunk has been given to a call site. The body is a [`crate::body::Thunk`].
    pub const THUNK: u8 = 9;
    /// A timed function was entered. The stack pointer is followed by a stack if those are on, and
    /// by any [`crate::snapshot`].
    pub const CALL: u8 = 10;
    /// As `CALL`, for a function that a timed one jumped to. The two end together.
    pub const TAIL_CALL: u8 = 11;
    /// As `CALL`, for a call whose return will not be seen.
    pub const UNTIMED_CALL: u8 = 12;
    /// A timed function has returned. The stack pointer is as at its entry, and any snapshot
    /// follows.
    pub const RETURN: u8 = 13;
    /// An unwinder has left the innermost timed call. The stack pointer is the unwinder's own.
    pub const UNWIND: u8 = 14;
    /// A `longjmp` is about to go to this stack pointer, and so leaves the calls below it.
    pub const JUMP: u8 = 15;
    /// A probe inside a function was hit. It is as `CALL`, with the point's number for the pair's.
    pub const POINT: u8 = 16;
    /// Something has happened to a lock, or a call may sleep. See [`crate::waits`].
    pub const WAITING: u8 = 17;
    /// A sampling timer has fired. The body starts with a [`crate::body::SampleHeader`].
    pub const SAMPLE: u8 = 18;
    /// A step of [`crate::syscalls`]. If its id is 1, a stack comes before it.
    pub const SYSCALL: u8 = 19;
    /// A step of [`crate::heap`].
    pub const HEAP: u8 = 20;
    /// A step of [`crate::tasks`].
    pub const TASK: u8 = 21;
}

/// A message's first word. The low byte is its [`kind`], and the high half is its size. Between
/// them is a 16-bit id or a 24-bit number of a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head(pub u64);

impl Head {
    /// `id` is the tracepoint's id in the catalog, the step of a wait, or 0. `size` is that of the
    /// whole message, in bytes.
    #[inline(always)]
    pub const fn new(kind: u8, id: u16, size: usize) -> Self {
        Self((size as u64) << 32 | (id as u64) << 16 | kind as u64)
    }

    /// Makes a head for the kinds from `CALL` to `POINT`, which have a pair's number for an id.
    #[inline(always)]
    pub const fn of_call(kind: u8, pair: u32, size: usize) -> Self {
        Self((size as u64) << 32 | (pair << 8) as u64 | kind as u64)
    }

    /// Returns the head of a message that has `bytes` more.
    #[inline(always)]
    pub fn grown_by(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add((bytes as u64) << 32))
    }

    /// Returns the number that was given to [`Self::of_call`].
    #[inline]
    pub fn pair(self) -> u32 {
        self.0 as u32 >> 8
    }

    /// Returns one of the [`kind`] constants, unless the program has overwritten the message.
    #[inline]
    pub fn kind(self) -> u8 {
        self.0 as u8
    }

    /// Returns the id that was given to [`Self::new`].
    #[inline]
    pub fn id(self) -> u16 {
        (self.0 >> 16) as u16
    }

    /// Returns the whole message's size in bytes, or `None` if no message can have that size.
    #[inline]
    pub fn size(self) -> Option<usize> {
        let size = (self.0 >> 32) as usize;
        ((HEADER_SIZE..=LARGEST_MESSAGE).contains(&size) && size.is_multiple_of(8)).then_some(size)
    }
}

/// Returns the word of a text, bytes or array field, in the form that the recording has too.
///
/// `offset` counts from the end of the event's words. `is_cut` says that the value was longer.
pub fn bytes_field_word(offset: usize, length: usize, is_cut: bool) -> u64 {
    (offset as u64) << 32 | (length as u64) << 2 | u64::from(is_cut)
}

/// The word of a text, bytes or array field whose pointer was null.
pub const NULL_WORD: u64 = 2;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_head_keeps_its_parts_apart() {
        let event = Head::new(kind::EVENT, u16::MAX, 24);
        assert_eq!((event.kind(), event.id(), event.size()), (kind::EVENT, u16::MAX, Some(24)));
        let call = Head::of_call(kind::CALL, 0xff_ffff, 32);
        assert_eq!((call.kind(), call.pair(), call.size()), (kind::CALL, 0xff_ffff, Some(32)));
    }

    #[test]
    fn impossible_sizes_are_refused() {
        for size in [0, HEADER_SIZE - 8, HEADER_SIZE + 4, LARGEST_MESSAGE + 8] {
            assert_eq!(Head::new(kind::EVENT, 0, size).size(), None, "{size}");
        }
    }
}
