//! Copies the memory that a system call's arguments point to.

use super::readable::{Readable, TextExtent};
use crate::writer::Message;
use core::mem::MaybeUninit;
use tracewright_channel::syscalls::{
    CallPlan, MAX_STRINGS, ReadPlan, end, length, piece_header, piece_size,
};

/// Two plain reads, and a list with its end.
const MAX_PIECES: usize = MAX_STRINGS + 3;

#[derive(Clone, Copy)]
struct Piece {
    address: usize,
    length: u16,
    argument: u8,
    end: u8,
}

/// Pieces that have been measured and found readable. It is large, so only what is used is written.
pub struct Pieces {
    all: [MaybeUninit<Piece>; MAX_PIECES],
    count: usize,
    pub memory: Readable,
    /// How many bytes [`Self::write`] will add to a message.
    pub size: usize,
    /// Whether any memory could not be read.
    pub has_fault: bool,
}

impl Pieces {
    #[inline(always)]
    pub fn new(stack_pointer: usize) -> Self {
        let all = [const { MaybeUninit::uninit() }; _];
        Self { all, count: 0, memory: Readable::new(stack_pointer), size: 0, has_fault: false }
    }

    /// Measures the reads that are planned for any of the moments in `when`.
    #[inline(always)]
    pub fn measure(&mut self, plan: &CallPlan, when: u8, arguments: &[u64; 6], result: i64) {
        for &read in plan.reads.iter().filter(|read| read.when() & when != 0) {
            self.has_fault |= self.measure_one(read, arguments, result).is_none();
        }
    }

    #[inline(never)]
    fn measure_one(&mut self, read: ReadPlan, arguments: &[u64; 6], result: i64) -> Option<()> {
        const NO_SUCH_FILE: i64 = -2;
        let argument = |index: usize| arguments.get(index).map_or(0, |&it| it as usize);
        let address = argument(read.argument().into());
        let next = argument(usize::from(read.argument()) + 1);
        // With these results, the kernel has read the call's strings.
        self.memory.is_trusted =
            read.length() == length::TEXT && result >= NO_SUCH_FILE && result != -1;
        let wanted = match read.length() {
            _ if address == 0 => return Some(()),
            length::TEXT => return self.add_text(read, address),
            length::STRINGS => return self.add_strings(read, address),
            length::NEXT => next,
            length::NEXT_IN_WORDS => 8 * (next & 0xffff),
            length::BEHIND_NEXT => self.memory.load(next, 4)? as usize,
            length::RESULT => next.min(result as usize),
            _ => usize::MAX,
        };
        let length = wanted.min(read.limit());
        self.memory.has(address, length).then(|| self.add(read, address, length, end::WHOLE))
    }

    fn add_text(&mut self, read: ReadPlan, address: usize) -> Option<()> {
        let TextExtent { length, is_whole } = self.memory.text(address, read.limit())?;
        let end = if is_whole { end::WHOLE } else { end::CUT };
        (is_whole || length == read.limit()).then(|| self.add(read, address, length, end))
    }

    fn add_strings(&mut self, read: ReadPlan, list: usize) -> Option<()> {
        for index in 0..MAX_STRINGS {
            let address = self.memory.load(list.wrapping_add(8 * index), 8)? as usize;
            if address == 0 {
                self.add(read, list, 0, end::OF_LIST);
                break;
            }
            self.add_text(read, address)?;
        }
        Some(())
    }

    fn add(&mut self, read: ReadPlan, address: usize, length: usize, end: u8) {
        if let Some(place) = self.all.get_mut(self.count) {
            place.write(Piece { address, length: length as u16, argument: read.argument(), end });
            self.count += 1;
            self.size += piece_size(length);
        }
    }

    #[inline(always)]
    pub fn write(&self, message: &mut Message) {
        for piece in self.all.iter().take(self.count) {
            // SAFETY: that many have been written.
            let Piece { address, length, argument, end } = unsafe { piece.assume_init() };
            message.put(&piece_header(argument, end, length));
            // SAFETY: the bytes were found readable.
            unsafe { message.copy(address as *const u8, length.into()) };
            message.put(&[0; 8][..(piece_size(length.into()) - 4 - usize::from(length)) % 8]);
        }
    }
}
