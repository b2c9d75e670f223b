//! Copies the registers and the whole stack of the code that a timer has interrupted.

use crate::process::Process;
use crate::stack::Extent;
use crate::thread::{self, SkippedTime, Thread};
use crate::writer::WhenFull;
use crate::{arch, python, sys};
use core::sync::atomic::Ordering::Relaxed;
use tracewright_channel::body::{SampleHeader, StackHeader};
use tracewright_channel::message::{DEEPEST_STACK, LONGEST_STACK, kind};

/// A thread copies at most one byte of stack for so many nanoseconds of its CPU time.
const NANOSECONDS_PER_BYTE: u64 = 16;
/// The most nanoseconds that overruns can add up to. A longer time means that the signal was
/// blocked, so it was spent elsewhere.
const MAX_WEIGHT: u64 = 100_000_000;
/// The words of a context that say where the alternate stack starts, and its size.
const ALTERNATE_STACK: [usize; 2] = [2, 4];

/// # Safety
/// `context` is a signal handler's third argument.
pub unsafe fn take(process: &'static Process, overruns: u32, context: *const usize) {
    let header = process.channel.header();
    let thread = thread::current();
    // SAFETY: each index is that of a word in a context.
    let word = |index: usize| unsafe { *context.add(index) };
    let pointer = word(arch::CONTEXT_STACK_POINTER);
    let [bottom, size] = ALTERNATE_STACK.map(word);
    // An allocation of a large frame moves the stack pointer before it touches anything.
    let above = |start: usize| match sys::is_readable(start & !7) {
        Some(true) => Extent::above(process, thread, start),
        _ => Extent::up_to(start, start),
    };
    let (inner, outer) = if pointer.wrapping_sub(bottom) < size {
        // SAFETY: the thread is running on that stack.
        let outer = unsafe { interrupted_by_handler(pointer, bottom, size) };
        (
            Extent::up_to(pointer, bottom + size).cut_to(LONGEST_STACK),
            outer.map(above).unwrap_or_default(),
        )
    } else {
        (above(pointer).cut_to(DEEPEST_STACK), Extent::default())
    };

    let period = header.sample_period.load(Relaxed);
    let length = inner.length + outer.length;
    let weight = period.saturating_mul(u64::from(overruns) + 1).min(MAX_WEIGHT.max(period));
    let Some(weight) = downsample(thread, weight, length) else { return };
    thread.ensure_initialized(process);
    let fits = length < process.channel.geometry().pool_size() / 4;
    let registers_size = 8 * arch::SAMPLED_REGISTER_MASK.count_ones() as usize;
    let frames = python::Frames::take(false);
    let extras_length = frames.as_ref().map_or(0, python::Frames::size);
    let size = SampleHeader::SIZE + extras_length + StackHeader::SIZE + registers_size + length;
    let when_full = if fits { WhenFull::Drop } else { WhenFull::WaitBriefly };
    let was_written = thread.try_write(process, kind::SAMPLE, size, when_full, |message| {
        let sample = SampleHeader {
            weight,
            outer_start: outer.start as u64,
            outer_length: outer.length as u64,
            extras_length: extras_length as u64,
        };
        message.put_words(sample.encode());
        frames.into_iter().for_each(|frames| frames.write(message));
        outer.write(message);
        let registers = arch::sampled_words().map(|index| word(index) as u64);
        let stack = inner.header(0, arch::SAMPLED_REGISTER_MASK);
        stack.encode().into_iter().chain(registers).for_each(|it| message.put_word(it));
        inner.write(message);
    });
    header.lost_samples.fetch_add((!was_written).into(), Relaxed);
}

/// Returns the sample's weight, or `None` to skip it. A deep stack is sampled less often, and each
/// of its samples then weighs that much more.
fn downsample(thread: &Thread, weight: u64, length: usize) -> Option<u64> {
    let cost = length as u64 * NANOSECONDS_PER_BYTE;
    let skipped = thread.skipped.get();
    if cost <= weight {
        return Some(weight);
    }
    let so_far = skipped.so_far + weight;
    if so_far < skipped.due_at {
        thread.skipped.set(SkippedTime { so_far, ..skipped });
        return None;
    }
    thread.skipped.set(SkippedTime { so_far: 0, due_at: cost });
    Some(so_far)
}

/// The stack pointer in the outermost context on an alternate stack. Each names that stack.
///
/// # Safety
/// The stack is mapped from `pointer` up.
unsafe fn interrupted_by_handler(pointer: usize, bottom: usize, size: usize) -> Option<usize> {
    const WORD: usize = size_of::<usize>();
    let last = (bottom + size).checked_sub(WORD * (arch::CONTEXT_STACK_POINTER + 1))? / WORD;
    (pointer.div_ceil(WORD)..=last).rev().find_map(|context| {
        // SAFETY: the word lies between `pointer` and the top.
        let word =
            |index: usize| unsafe { (((context + index) * WORD) as *const usize).read_volatile() };
        (ALTERNATE_STACK.map(word) == [bottom, size]).then(|| word(arch::CONTEXT_STACK_POINTER))
    })
}
