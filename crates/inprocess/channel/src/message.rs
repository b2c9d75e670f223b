//! What writers put in chunks. A message is a [`Head`], a stamp, and a body, padded to 8 bytes.
//! One that is larger than a chunk starts a fresh one, and goes on in the writer's next.

/// The head and the stamp.
pub const HEADER_SIZE: usize = 16;
/// Of each text, bytes or array field, at most this many bytes are kept.
pub const LONGEST_VALUE: usize = 64 << 10;
pub const MAX_FIELDS: usize = 32;
pub const LONGEST_STACK: usize = 1 << 20;
/// That of a sample. A stack pointer any further below a stack's top is on another stack.
pub const DEEPEST_STACK: usize = 64 << 20;
pub const LARGEST_MESSAGE: usize = DEEPEST_STACK + (4 << 20);

pub mod kind {
    /// A word for each field, and then the bytes that words point into; or an LTTng payload.
    pub const EVENT: u8 = 1;
    /// Words: the stack's length, whether it was cut, the call site's address or 0, a mask of
    /// registers in perf's numbering, and each register in it. Then the stack, and then the body of an `EVENT`.
    pub const EVENT_WITH_STACK: u8 = 2;
    /// Words: the stamp at which the span was entered, and whether it was unwound.
    pub const LEAVE: u8 = 3;
    /// Words: the parent's pid, whether `dlopen` is watched, and the length of what follows,
    /// which is each argument with its zero byte.
    pub const EXEC: u8 = 4;
    /// A word: the pid whose memory this process inherited.
    pub const FORK: u8 = 5;
    /// Words: a code segment's start, length and file offset, and the build id's length. Then the
    /// build id, and the path with a zero byte.
    pub const LOAD: u8 = 6;
    /// A word: an address in the module's code.
    pub const UNLOAD: u8 = 7;
    /// Words: a module's number, an `outcome`, where its stubs are, and its bias.
    pub const HOOKED: u8 = 8;
    /// Words: a thunk's address, and the return address that it stands for.
    pub const THUNK: u8 = 9;
    /// A word: the address of the return address. Then a stack if those are on, and any snapshot.
    /// All kinds from here to `POINT` start with a stack pointer.
    pub const CALL: u8 = 10;
    /// It ends when the call that jumped to it does.
    pub const TAIL_CALL: u8 = 11;
    /// Its end will not be seen.
    pub const UNTIMED_CALL: u8 = 12;
    /// Any snapshot follows.
    pub const RETURN: u8 = 13;
    /// An unwinder, whose stack pointer this is, has left the innermost timed call.
    pub const UNWIND: u8 = 14;
    /// A `longjmp` is going to this stack pointer.
    pub const JUMP: u8 = 15;
    /// As a `CALL`, with a point's number in place of a pair's.
    pub const POINT: u8 = 16;
    /// Its id is a [`crate::locks::step`].
    pub const WAITING: u8 = 17;
    /// Words: its weight, and the address and the length of the stack that a handler on an alternate
    /// one has interrupted. Then that stack, and then a stack as in an `EVENT_WITH_STACK`.
    pub const SAMPLE: u8 = 18;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head(pub u64);

impl Head {
    /// `id` is the tracepoint's place in the catalog. `size` counts the whole message.
    #[inline(always)]
    pub const fn new(kind: u8, id: u16, size: usize) -> Self {
        Self((size as u64) << 32 | (id as u64) << 16 | kind as u64)
    }

    /// In place of an id, a call has the number of its pair.
    #[inline(always)]
    pub const fn of_call(kind: u8, pair: u32, size: usize) -> Self {
        Self((size as u64) << 32 | (pair << 8) as u64 | kind as u64)
    }

    #[inline]
    pub fn pair(self) -> u32 {
        self.0 as u32 >> 8
    }

    #[inline]
    pub fn kind(self) -> u8 {
        self.0 as u8
    }

    #[inline]
    pub fn id(self) -> u16 {
        (self.0 >> 16) as u16
    }

    /// None if no message can have it.
    #[inline]
    pub fn size(self) -> Option<usize> {
        let size = (self.0 >> 32) as usize;
        ((HEADER_SIZE..=LARGEST_MESSAGE).contains(&size) && size.is_multiple_of(8)).then_some(size)
    }
}

/// The word of a field that points to bytes, as the recording has it.
pub fn bytes_field_word(offset: usize, length: usize, is_cut: bool) -> u64 {
    (offset as u64) << 32 | (length as u64) << 2 | u64::from(is_cut)
}

pub const NULL_WORD: u64 = 2;
