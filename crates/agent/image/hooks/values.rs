//! A call's arguments or result. A pointer may be anything, so memory is read only from pages
//! that the kernel has just found readable.

use super::counters;
use crate::arch::hooks::{Frame, Vectors};
use crate::lane::Message;
use crate::{arch, sys};
use core::mem::MaybeUninit;
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::fetch::Fetch;
use tracewright_channel::hooks::{MOST_ARGUMENTS, place};
use tracewright_channel::message::{NULL_WORD, span_word};

const SMALLEST_PAGE: usize = 4096;

/// The arrays are left unwritten beyond their counts, as clearing them would take longer than the rest.
pub struct Values {
    words: [MaybeUninit<u64>; MOST_ARGUMENTS],
    texts: [MaybeUninit<&'static [u8]>; MOST_ARGUMENTS],
    count: usize,
    text_count: usize,
    text_size: usize,
}

impl Default for Values {
    #[inline(always)]
    fn default() -> Self {
        let (words, texts) =
            ([const { MaybeUninit::uninit() }; _], [const { MaybeUninit::uninit() }; _]);
        Self { words, texts, count: 0, text_count: 0, text_size: 0 }
    }
}

impl Values {
    /// # Safety
    /// It is a capture, as [`tracewright_channel::hooks::Label`] describes.
    pub unsafe fn add_arguments(&mut self, capture: *const u8, frame: &Frame, vectors: &Vectors) {
        // SAFETY: the caller vouches for it.
        let arguments = unsafe {
            core::slice::from_raw_parts(capture.add(2).cast::<[u8; 2]>(), (*capture.add(1)).into())
        };
        let argument = |at| match at {
            place::STACK.. => {
                let address = frame.stack_pointer() + 8 * usize::from(1 + at - place::STACK);
                // SAFETY: the caller put the argument there, above its return address.
                unsafe { *(address as *const u64) }
            }
            place::FLOAT.. => vectors[usize::from(at - place::FLOAT)][0],
            _ => frame.argument(at.into()),
        };
        arguments.iter().for_each(|&[at, is_text]| self.add(argument(at), is_text != 0));

        let count = arguments.as_ptr_range().end.cast::<u8>();
        // SAFETY: the count follows the arguments.
        for index in 0..unsafe { *count }.into() {
            // SAFETY: that many follow the count.
            let fetch = unsafe { count.add(1).cast::<Fetch>().add(index).read_unaligned() };
            let found = fetch.follow(argument(fetch.place), read_integer);
            self.add(found.err().map_or(0, |address| address.wrapping_add(1).max(1)), false);
            self.add(found.unwrap_or(0), false);
            if fetch.flags == Fetch::IS_TEXT {
                self.add(found.unwrap_or(0), true);
            }
        }
    }

    /// Both result registers, since a function that this one jumped to may have another type.
    ///
    /// # Safety
    /// As for [`Values::add_arguments`].
    pub unsafe fn add_result(&mut self, capture: *const u8, frame: &Frame, vectors: &Vectors) {
        self.add(frame.result(), false);
        self.add(vectors[0][0], false);
        // SAFETY: the caller vouches for it.
        if unsafe { *capture } != 0 {
            self.add(frame.result(), true);
        }
    }

    fn add(&mut self, mut word: u64, is_text: bool) {
        let Some(place) = self.words.get_mut(self.count) else { return };
        if is_text && word == 0 {
            word = NULL_WORD;
        } else if is_text {
            let (text, is_cut) = read_text(word as usize);
            word = span_word(self.text_size, text.len(), is_cut);
            self.texts[self.text_count % MOST_ARGUMENTS].write(text);
            (self.text_count, self.text_size) = (self.text_count + 1, self.text_size + text.len());
        }
        place.write(word);
        self.count += 1;
    }

    pub fn size(&self) -> usize {
        8 * self.count + self.text_size.next_multiple_of(8)
    }

    pub fn write(&self, message: &mut Message) {
        // SAFETY: `add` has written that many of each.
        unsafe {
            self.words
                .iter()
                .take(self.count)
                .for_each(|word| message.put_word(word.assume_init()));
            self.texts
                .iter()
                .take(self.text_count)
                .for_each(|text| message.put(text.assume_init()));
        }
    }
}

fn read_integer(address: u64, size: u8) -> Option<u64> {
    let (first, last) = (address as usize, (address as usize).checked_add(usize::from(size) - 1)?);
    let is_readable = |address: usize| sys::is_readable(address & !7) == Some(true);
    if !is_readable(first) || (first / SMALLEST_PAGE != last / SMALLEST_PAGE && !is_readable(last))
    {
        return None;
    }
    // SAFETY: the pages were found readable. An aligned word lies in one page, and is read in one piece.
    let [low, high] = [first, last].map(|at| unsafe { ((at & !7) as *const u64).read_volatile() });
    Some(((u128::from(high) << 64 | u128::from(low)) >> (8 * (first % 8))) as u64)
}

/// Also says whether it goes on, or may.
fn read_text(start: usize) -> (&'static [u8], bool) {
    let limit = counters().map_or(0, |counters| counters.string_size.load(Relaxed) as usize);
    let (mut length, mut has_ended) = (0, false);
    while !has_ended && length <= limit && limit > 0 {
        let here = start.wrapping_add(length);
        if sys::is_readable(here & !7) != Some(true) {
            break;
        }
        let most = (SMALLEST_PAGE - here % SMALLEST_PAGE).min(limit + 1 - length);
        // SAFETY: that much lies in the page that was found readable.
        let found = unsafe { arch::text_length(here as *const u8, most) };
        (length, has_ended) = (length + found, found < most);
    }
    // SAFETY: those bytes were just read.
    (unsafe { core::slice::from_raw_parts(start as *const u8, length.min(limit)) }, !has_ended)
}
