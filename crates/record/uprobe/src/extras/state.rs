//! The variables of the functions that send extras, and the code that they all use.
//!
//! In each of them, `Context` points to the [`local`] words and `Record` to the [`State`].

use super::ProcessRow;
use crate::bpf::assembler::{Arithmetic::*, Assembler, Label, Register, Register::*, Width::*};
use crate::bpf::helper::Helper;
use crate::ring::Header;
use tracewright_channel::extras::{LONGEST_ENTRY, PART_LIMITS};
use tracewright_channel::python::{HASHED_BYTES, MAX_OBJECT_BYTES};

/// The stream is sent before an entry once it has this many bytes.
pub const FLUSH_SIZE: usize = 8 << 10;
/// No part of an entry starts this far into the stream. A mask shows the verifier that.
const START_LIMIT: usize = 16 << 10;
pub const STREAM_SIZE: usize = START_LIMIT + 16 + PART_LIMITS[2];
const _: () = assert!(FLUSH_SIZE + LONGEST_ENTRY - PART_LIMITS[2] < START_LIMIT);

/// The offsets of the words on the stack of the outermost function. Only there do pointers keep their types.
pub mod local {
    pub const STATE: i16 = 0;
    pub const CONTEXT: i16 = 8;
    pub const OUTPUTS: i16 = 16;
    pub const KEY: i16 = 24;
    pub const SIZE: i16 = 32;
}

/// Room for the start of an object, and for a word at any offset in that.
type Object = [u8; MAX_OBJECT_BYTES + 8];

#[repr(C)]
pub struct State {
    pub row: ProcessRow,
    /// An address in libc's record of the thread, or just above it.
    pub thread_pointer: u64,
    /// Receives a word that is read.
    pub word: u64,

    // The next interpreter, thread and frame to look at, or 0.
    pub interpreter: u64,
    pub thread: u64,
    pub frame: u64,
    pub innermost_frame: u64,
    pub has_frames: u64,
    pub ending: u64,
    // The last code object, and the last file.
    pub code: u64,
    pub key: u64,
    pub file: u64,
    pub file_hash: u64,
    // Where the data of a string or of `bytes` is.
    pub part_data: u64,
    pub part_size: u64,
    pub part_width: u64,
    pub hashed: [u8; HASHED_BYTES],
    pub frame_fields: Object,
    pub code_fields: Object,
    pub other_fields: Object,

    pub sp: u64,
    // The next page to look at, and the end of them.
    pub page: u64,
    pub top: u64,
    /// The kernel's own copy has the pages below this, unless it has stopped at one.
    pub copied_until: u64,

    /// How many bytes the stream has.
    pub used: u64,
    pub header: Header,
    pub stream: [u8; STREAM_SIZE],
}

/// The offset of a field of [`State`].
macro_rules! state {
    ($($field:ident).+) => {
        std::mem::offset_of!(crate::extras::state::State, $($field).+) as i16
    };
}
pub(super) use state;

/// Short runs of code. Those that call a helper clobber `R0` to `R5`.
pub trait StateCode {
    /// Sets `Context` and `Record` from the pointer to the local words.
    fn enter_function(&mut self, locals: Register);
    fn get(&mut self, to: Register, field: i16);
    fn put(&mut self, field: i16, from: Register);
    /// It clobbers `R0`.
    fn put_number(&mut self, field: i16, number: i32);
    /// Reads `R2` bytes of the program's at `R3` into a field. `R0` is 0 if it could, and otherwise the
    /// field is filled with zeros.
    fn read_into(&mut self, field: i16);
    /// Sets `R0` to the word at `R3`, or to 0 if that cannot be read.
    fn read_word(&mut self, helper: Helper);
    /// Points a register at the stream's end.
    fn stream_end(&mut self, to: Register);
    /// Adds those words to the stream. It clobbers `R0`.
    fn append(&mut self, words: &[Register]);
    /// Counts more bytes as used. It clobbers `R0`.
    fn advance(&mut self, bytes: Register);
    /// Calls a function until it returns 1, but at most so many times.
    fn repeat(&mut self, function: Label, limit: usize);
}

impl StateCode for Assembler {
    fn enter_function(&mut self, locals: Register) {
        self.set(Context, locals);
        self.load(Eight, Record, Context, local::STATE);
    }

    fn get(&mut self, to: Register, field: i16) {
        self.load(Eight, to, Record, field);
    }

    fn put(&mut self, field: i16, from: Register) {
        self.store(Eight, Record, field, from);
    }

    fn put_number(&mut self, field: i16, number: i32) {
        self.set(R0, number);
        self.put(field, R0);
    }

    fn read_into(&mut self, field: i16) {
        self.set_sum(R1, Record, field);
        self.call(Helper::ProbeReadUser);
    }

    fn read_word(&mut self, helper: Helper) {
        self.set_sum(R1, Record, state!(word));
        self.set(R2, 8);
        self.call(helper);
        self.get(R0, state!(word));
    }

    fn stream_end(&mut self, to: Register) {
        self.get(to, state!(used));
        self.compute(And, to, START_LIMIT as i32 - 8);
        self.compute(Add, to, Record);
        self.compute(Add, to, i32::from(state!(stream)));
    }

    fn append(&mut self, words: &[Register]) {
        self.stream_end(R0);
        (0..).step_by(8).zip(words).for_each(|(offset, &word)| self.store(Eight, R0, offset, word));
        self.get(R0, state!(used));
        self.compute(Add, R0, 8 * words.len() as i32);
        self.put(state!(used), R0);
    }

    fn advance(&mut self, bytes: Register) {
        self.get(R0, state!(used));
        self.compute(Add, R0, bytes);
        self.put(state!(used), R0);
    }

    fn repeat(&mut self, function: Label, limit: usize) {
        self.set(R1, limit as i32);
        self.set_function(R2, function);
        self.set(R3, Context);
        self.set(R4, 0);
        self.call(Helper::Loop);
    }
}
