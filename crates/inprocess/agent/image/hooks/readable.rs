//! Finds out which of the program's memory can be read. A pointer may be anything, so memory is read
//! only from pages that the kernel has just found readable.

use crate::{arch, sys};

const SMALLEST_PAGE: usize = 4096;
/// Under seccomp the kernel cannot be asked, but memory this near the stack pointer is the stack.
const NEAR: usize = 256;

/// What is known during one hit.
pub struct Readable {
    /// The stack pointer's page, and the last other one that was found readable.
    pages: [usize; 2],
    stack_pointer: usize,
    /// Whether memory counts as readable when the kernel cannot be asked.
    pub is_trusted: bool,
}

/// How far a string could be read.
pub struct TextExtent {
    pub length: usize,
    /// Whether a zero byte follows that many.
    pub is_whole: bool,
}

impl Readable {
    #[inline(always)]
    pub fn new(stack_pointer: usize) -> Self {
        Self {
            pages: [stack_pointer / SMALLEST_PAGE, usize::MAX],
            stack_pointer,
            is_trusted: false,
        }
    }

    pub fn has(&mut self, start: usize, length: usize) -> bool {
        let Some(last) = start.checked_add(length.max(1) - 1) else { return false };
        let is_sure = self.is_trusted || start.abs_diff(self.stack_pointer).max(length) <= NEAR;
        (start / SMALLEST_PAGE..last / SMALLEST_PAGE + 1).all(|page| {
            let is_known = page == self.pages[0] || page == self.pages[1];
            let is_readable = is_known || sys::is_readable(page * SMALLEST_PAGE).unwrap_or(is_sure);
            if is_readable && !is_known {
                self.pages[1] = page;
            }
            is_readable
        })
    }

    /// Reads a number of 1 to 8 bytes.
    pub fn load(&mut self, first: usize, size: usize) -> Option<u64> {
        self.has(first, size).then_some(())?;
        // SAFETY: an aligned word lies in one page, which was found readable, and is read in one
        // piece.
        let [low, high] = [first, first + size - 1]
            .map(|at| unsafe { ((at & !7) as *const u64).read_volatile() });
        let word = ((u128::from(high) << 64 | u128::from(low)) >> (8 * (first % 8))) as u64;
        Some(word & u64::MAX >> (64 - 8 * size))
    }

    /// Measures up to `limit` bytes of a string. Returns `None` if not even its first can be read.
    pub fn text(&mut self, start: usize, limit: usize) -> Option<TextExtent> {
        let mut length = 0;
        while length <= limit && self.has(start.wrapping_add(length), 1) {
            let here = start + length;
            let most = (SMALLEST_PAGE - here % SMALLEST_PAGE).min(limit + 1 - length);
            // SAFETY: that much lies in the page that was found readable.
            let found = unsafe { arch::text_length(here as *const u8, most) };
            length += found;
            if found < most {
                return Some(TextExtent { length, is_whole: true });
            }
        }
        (length > 0).then_some(TextExtent { length: length.min(limit), is_whole: false })
    }
}
