//! What comes with a stack beside its native frames: Python's frames, and further memory.
//!
//! BPF programs, the agent and `stacks` all write it as one stream of little-endian words. Each entry
//! starts with a word whose low byte is its [`tag`]. Bytes that follow an entry are padded to a word.

/// The kinds of entry.
pub mod tag {
    /// The frames of one interpreter's thread follow, innermost first. The next word is the address of
    /// the innermost `_PyCFrame`, or 0. The one after it is that of the innermost frame.
    pub const THREAD: u8 = 1;
    /// A frame. The second byte is its flag, and the high half is its position in its code. The next
    /// word is the key of that code.
    pub const FRAME: u8 = 2;
    /// The frames so far were called from C. The next word is an address in that call's native frame.
    pub const ENTRY: u8 = 3;
    /// The frames are over. The second byte is one of [`super::ending`].
    pub const END: u8 = 4;
    /// Defines a key, which is the next word. The high half is the code's first line. Three
    /// [parts](super::part_word) follow: its name, its file and its table of lines.
    pub const CODE: u8 = 5;
    /// Memory, whose address is the next word. The high half is how many bytes follow that.
    pub const MEMORY: u8 = 6;
}

/// Why a walk of Python's frames has ended.
pub mod ending {
    /// It has reached the outermost frame.
    pub const WHOLE: u8 = 0;
    /// A frame or its code could not be read.
    pub const TORN: u8 = 1;
    /// There are more than [`super::MAX_STEPS`] frames and threads.
    pub const TOO_DEEP: u8 = 2;
}

/// The most frames, threads and interpreters that one walk looks at.
pub const MAX_STEPS: usize = 8192;
/// The most bytes that are kept of a code's name, of its file's path and of its table of lines.
pub const PART_LIMITS: [usize; 3] = [1 << 10, 4 << 10, 12 << 10];
/// The size of the longest entry, in bytes.
pub const LONGEST_ENTRY: usize = 16 + 3 * 16 + PART_LIMITS[0] + PART_LIMITS[1] + PART_LIMITS[2];

/// Makes the first word of an entry.
#[inline]
pub const fn first_word(tag: u8, second_byte: u8, high_half: u32) -> u64 {
    (high_half as u64) << 32 | (second_byte as u64) << 8 | tag as u64
}

/// A part of a `CODE` entry is its object's address, this word, and `size` bytes. `width` is the size of
/// one character, or 0 if the object could not be read.
#[inline]
pub const fn part_word(width: u8, size: u32) -> u64 {
    first_word(width, 0, size)
}
