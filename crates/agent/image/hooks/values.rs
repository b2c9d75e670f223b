//! A call's arguments or result. A pointer may be anything, so a string is read only from pages
//! that the kernel has just found readable.

use super::counters;
use crate::arch::hooks::{Frame, Vectors};
use crate::lane::Message;
use crate::{arch, sys};
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::hooks::{MOST_ARGUMENTS, place};
use tracewright_channel::message::{NULL_WORD, span_word};

const SMALLEST_PAGE: usize = 4096;

#[derive(Default)]
pub struct Values {
    words: [u64; MOST_ARGUMENTS],
    texts: [&'static [u8]; MOST_ARGUMENTS],
    count: usize,
    text_size: usize,
}

impl Values {
    /// # Safety
    /// It is a capture, as [`tracewright_channel::hooks::Label`] describes.
    pub unsafe fn add_arguments(&mut self, capture: *const u8, frame: &Frame, vectors: &Vectors) {
        // SAFETY: the caller vouches for it.
        let arguments = unsafe {
            core::slice::from_raw_parts(capture.add(2).cast::<[u8; 2]>(), (*capture.add(1)).into())
        };
        for &[at, is_text] in arguments {
            let word = match at {
                place::STACK.. => {
                    let address = frame.stack_pointer() + 8 * usize::from(1 + at - place::STACK);
                    // SAFETY: the caller put the argument there, above its return address.
                    unsafe { *(address as *const u64) }
                }
                place::FLOAT.. => vectors[usize::from(at - place::FLOAT)][0],
                _ => frame.argument(at.into()),
            };
            self.add(word, is_text != 0);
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
        let index = self.count % MOST_ARGUMENTS;
        if is_text && word == 0 {
            word = NULL_WORD;
        } else if is_text {
            let (text, is_cut) = read_text(word as usize);
            word = span_word(self.text_size, text.len(), is_cut);
            (self.texts[index], self.text_size) = (text, self.text_size + text.len());
        }
        (self.words[index], self.count) = (word, index + 1);
    }

    pub fn size(&self) -> usize {
        8 * self.count + self.text_size.next_multiple_of(8)
    }

    pub fn write(&self, message: &mut Message) {
        self.words.iter().take(self.count).for_each(|&word| message.put_word(word));
        self.texts.iter().filter(|text| !text.is_empty()).for_each(|text| message.put(text));
    }
}

/// Also says whether it goes on, or may.
fn read_text(start: usize) -> (&'static [u8], bool) {
    let limit = counters().map_or(0, |counters| counters.string_size.load(Relaxed) as usize);
    let (mut length, mut has_ended) = (0, false);
    while !has_ended && length <= limit {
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
