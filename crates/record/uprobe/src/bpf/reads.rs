//! Code that fills the snapshot entry at `Entry` from the program's memory at `Saved`.
//!
//! A uprobe calls only helpers for user memory, and those refuse the kernel's addresses.

use super::assembler::{Arithmetic::*, Assembler, Condition::*, Label, Operand};
use super::assembler::{Register::*, Width::*};
use super::helper::Helper;
use super::stack;
use tracewright_channel::snapshot::{ENTRY_SIZE, EntryInfo, entry_kind};

const SMALLEST_PAGE: usize = 4096;
const ABOUT: i16 = 8;
/// The helper always ends with a NUL, so it takes one more byte to tell a cut from an end.
pub const TEXT_SLACK: usize = 2;

/// Which helpers a program reads memory with.
#[derive(Clone, Copy)]
pub enum Reader {
    /// User memory, which is paged in if need be. The program has to be sleepable.
    PagingIn,
    /// User memory that is resident.
    Resident,
    /// The kernel's memory from this address on, and resident user memory below it.
    Split(u64),
}

/// What a read copies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Data {
    /// A fixed number of bytes.
    Bytes,
    /// A string, up to its NUL.
    Text,
}

impl Reader {
    /// Emits the call of the right helper for the address in `R3`.
    fn call(self, code: &mut Assembler, data: Data) {
        let (user, kernel) = match self {
            _ if data == Data::Text => (Helper::ProbeReadUserStr, Helper::ProbeReadKernelStr),
            Self::PagingIn => (Helper::CopyFromUser, Helper::ProbeReadKernel),
            Self::Resident | Self::Split(_) => (Helper::ProbeReadUser, Helper::ProbeReadKernel),
        };
        let Self::Split(kernel_start) = self else { return code.call(user) };
        let below = code.label();
        let done = code.label();
        code.set_wide(R4, kernel_start);
        code.jump_if(Below, R3, R4, below);
        code.call(kernel);
        code.jump(done);
        code.place(below);
        code.call(user);
        code.place(done);
    }
}

/// Emits code that stores what the entry holds.
pub fn describe(code: &mut Assembler, about: EntryInfo) {
    code.set_wide(R1, about.0);
    code.store(Eight, Entry, ABOUT, R1);
}

/// The same for a string whose length is in `R0`.
fn describe_text(code: &mut Assembler, entry_kind: u8, room: usize) {
    code.compute(ShiftLeft, R0, 8);
    code.set_wide(R1, EntryInfo::new(entry_kind, 0, room).0);
    code.compute(Or, R1, R0);
    code.store(Eight, Entry, ABOUT, R1);
}

fn fill(code: &mut Assembler, read: Reader, data: Data, length: impl Into<Operand>) {
    code.set(R2, length);
    code.set_sum(R1, Entry, ENTRY_SIZE as i32);
    code.set(R3, Saved);
    read.call(code, data);
}

/// Emits code that reads `length` bytes. After a fault, the helper has zeroed them.
pub fn bytes(code: &mut Assembler, read: Reader, length: usize, room: usize) {
    let done = code.label();
    describe(code, EntryInfo::new(entry_kind::MEMORY, length, room));
    fill(code, read, Data::Bytes, length as i32);
    code.jump_if(Equal, R0, 0, done);
    describe(code, EntryInfo::new(entry_kind::FAULT, length, room));
    code.place(done);
}

/// Emits code that reads a string of up to `limit` bytes. The helper for strings cannot page in. So
/// while it fails, one more page is touched, which never reaches a page beyond the string's end.
pub fn text(code: &mut Assembler, read: Reader, limit: usize, room: usize) {
    let [found, whole, unreadable, fault, done] = [(); 5].map(|()| code.label());
    let size = limit + TEXT_SLACK;
    let attempt = |code: &mut Assembler| {
        fill(code, read, Data::Text, size as i32);
        code.jump_if(AtLeastSigned, R0, 0, found);
    };
    attempt(code);
    for page in 0..=size.div_ceil(SMALLEST_PAGE) {
        touch(code, read, page, unreadable);
        attempt(code);
    }
    code.jump(fault);

    code.place(unreadable);
    let within_limit = code.label();
    code.load(Eight, R0, Frame, stack::READABLE_BYTES);
    code.jump_if(Equal, R0, 0, fault);
    code.jump_if(AtMost, R0, limit as i32, within_limit);
    code.set(R0, limit as i32);
    code.place(within_limit);
    code.set(R4, R0);
    describe_text(code, entry_kind::CUT_TEXT, room);
    fill(code, read, Data::Bytes, R4);
    code.jump_if(Equal, R0, 0, done);

    code.place(fault);
    describe(code, EntryInfo::new(entry_kind::FAULT, 1, room));
    code.jump(done);

    code.place(found);
    describe(code, EntryInfo::new(entry_kind::CUT_TEXT, limit, room));
    // The count includes the NUL, except that older kernels give 0 for an empty string.
    code.jump_if(Equal, R0, 0, whole);
    code.compute(Subtract, R0, 1);
    code.jump_if(Above, R0, limit as i32, done);
    code.place(whole);
    describe_text(code, entry_kind::TEXT, room);
    code.place(done);
}

/// Reads the string's first byte in one of its pages, and notes how many come before it.
fn touch(code: &mut Assembler, read: Reader, page: usize, unreadable: Label) {
    code.set(R3, Saved);
    if page > 0 {
        code.compute(And, R3, -(SMALLEST_PAGE as i32));
        code.compute(Add, R3, (page * SMALLEST_PAGE) as i32);
    }
    code.set(R1, R3);
    code.compute(Subtract, R1, Saved);
    code.store(Eight, Frame, stack::READABLE_BYTES, R1);
    code.set_sum(R1, Frame, stack::TOUCHED_BYTE);
    code.set(R2, 1);
    read.call(code, Data::Bytes);
    code.jump_if(NotEqual, R0, 0, unreadable);
}
