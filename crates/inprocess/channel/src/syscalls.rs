//! What is to be taken at each system call, and the form in which it is sent.
//!
//! The agent and the kernel's BPF programs follow the same plans, and send the same steps. A step is
//! a [`StepHeader`], the six arguments if it has [`step::HAS_ARGUMENTS`], and then pieces of memory.
//! A piece has a [`piece_header`] and its bytes, and is padded to a multiple of 8.

/// How many plans an architecture has. The last is for all higher numbers too.
pub const ROWS: usize = 512;
/// The most bytes that one piece has.
pub const LONGEST_PIECE: usize = 4096;
/// The most strings that are read of one list.
pub const MAX_STRINGS: usize = 32;
/// In a stub's label, it stands for a call whose number is not known until it is made.
pub const ANY_NUMBER: u32 = 0xffff;

/// What to do at the calls with one number. All zeros means nothing.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CallPlan {
    /// A combination of [`flag`]s.
    pub flags: u64,
    /// The memory to copy. One that is all zeros copies none.
    pub reads: [ReadPlan; 3],
}

/// The bits of [`CallPlan::flags`].
pub mod flag {
    /// The call is traced.
    pub const TRACED: u64 = 1;
    /// Its entry has a stack.
    pub const WITH_STACK: u64 = 1 << 1;
    /// It may change which file a descriptor stands for.
    pub const CHANGES_FILES: u64 = 1 << 2;
    /// It is `fork`, or one of the three below.
    pub const FORKS: u64 = 1 << 3;
    /// It is `vfork`.
    pub const VFORK: u64 = 1 << 4;
    /// It is `clone`, whose first argument has its flags.
    pub const CLONE: u64 = 1 << 5;
    /// It is `clone3`, whose first argument points to its flags.
    pub const CLONE3: u64 = 1 << 6;
    /// It replaces the program.
    pub const EXECS: u64 = 1 << 7;
    /// It is `execve`, whose path and arguments are also on the new program's stack.
    pub const EXECVE: u64 = 1 << 8;
}

/// A copy of what one argument points to. From the lowest byte up, it has [`when`] it is made, the
/// argument's index, and its [`length`]. The upper half is the most bytes to copy.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct ReadPlan(pub u64);

/// When memory is copied.
pub mod when {
    /// At the entry, and again at the return if any could not be read then.
    pub const INPUT: u8 = 1;
    /// At a return without an error.
    pub const OUTPUT: u8 = 2;
}

/// What says how many bytes to copy.
pub mod length {
    /// There are always as many as the limit.
    pub const FIXED: u8 = 0;
    /// The next argument counts them.
    pub const NEXT: u8 = 1;
    /// The next argument counts elements of eight bytes.
    pub const NEXT_IN_WORDS: u8 = 2;
    /// The next argument points to their count, in 32 bits.
    pub const BEHIND_NEXT: u8 = 3;
    /// The result counts them, unless the next argument is less.
    pub const RESULT: u8 = 4;
    /// They end at a zero byte.
    pub const TEXT: u8 = 5;
    /// They are a list of strings, which each get a piece. Only a call's second read can be one.
    pub const STRINGS: u8 = 6;
}

impl ReadPlan {
    /// Packs its parts.
    pub fn new(when: u8, argument: u8, length: u8, limit: u16) -> Self {
        Self(u64::from(u32::from_le_bytes([when, argument, length, 0])) | u64::from(limit) << 32)
    }

    /// One of [`when`], or 0.
    pub fn when(self) -> u8 {
        self.0 as u8
    }

    /// The index of the argument that has the address.
    pub fn argument(self) -> u8 {
        (self.0 >> 8) as u8
    }

    /// One of [`length`].
    pub fn length(self) -> u8 {
        (self.0 >> 16) as u8
    }

    /// The most bytes to copy.
    pub fn limit(self) -> usize {
        LONGEST_PIECE.min((self.0 >> 32) as usize)
    }
}

/// The index of the plan for a call's number.
pub fn row_of(number: u32) -> usize {
    (number as usize).min(ROWS - 1)
}

/// The start of a step, which is a call's entry or its return.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct StepHeader {
    /// The call's number.
    pub number: u32,
    /// A combination of the bits in [`step`].
    pub flags: u32,
    /// The stack pointer, by which a return finds its entry.
    pub sp: u64,
    /// How many steps the thread has lost in all.
    pub losses: u32,
    /// How many of those may have changed a descriptor.
    pub lost_changes: u32,
    /// At a return, the result. At an entry from the kernel, the program counter.
    pub result_or_pc: u64,
}

/// The bits of [`StepHeader::flags`].
pub mod step {
    /// It is a return.
    pub const IS_RETURN: u32 = 1;
    /// The arguments follow: at an entry, or at a return whose entry the kernel has not seen.
    pub const HAS_ARGUMENTS: u32 = 1 << 1;
    /// The call has the convention of 32-bit programs, on a 64-bit machine.
    pub const IS_NARROW: u32 = 1 << 2;
    /// It is an attempt to start the launched command, which counts only if it succeeds.
    pub const IS_ATTEMPT: u32 = 1 << 3;
}

impl StepHeader {
    /// Gives the words that it has in memory.
    #[inline(always)]
    pub fn encode(self) -> [u64; 4] {
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let losses = pair(self.losses, self.lost_changes);
        [pair(self.number, self.flags), self.sp, losses, self.result_or_pc]
    }

    /// The inverse of [`Self::encode`].
    #[inline(always)]
    pub fn decode([call, sp, losses, result_or_pc]: [u64; 4]) -> Self {
        Self {
            number: call as u32,
            flags: (call >> 32) as u32,
            sp,
            losses: losses as u32,
            lost_changes: (losses >> 32) as u32,
            result_or_pc,
        }
    }
}

/// How a piece ends.
pub mod end {
    /// All that was wanted is there.
    pub const WHOLE: u8 = 0;
    /// The string is longer.
    pub const CUT: u8 = 1;
    /// It has no bytes, and says that a list has no more strings.
    pub const OF_LIST: u8 = 2;
}

/// The four bytes before a piece's own.
pub fn piece_header(argument: u8, end: u8, length: u16) -> [u8; 4] {
    let [low, high] = length.to_le_bytes();
    [argument, end, low, high]
}

/// The size of a piece with that many bytes of its own.
pub fn piece_size(length: usize) -> usize {
    (4 + length).next_multiple_of(8)
}
