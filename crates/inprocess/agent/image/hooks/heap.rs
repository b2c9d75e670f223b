//! Reports what allocators give out and take back, and the program's own anonymous mappings.
//!
//! Only a thread's outermost allocating call counts, since such functions call each other. Every
//! free is reported, and the recorder drops those of blocks that it does not know.

use super::sampled_blocks;
use crate::arch::hooks::{ARGUMENTS, Frame, RESULT, Vectors};
use crate::process::{self, Process};
use crate::stack::Stack;
use crate::thread::{self, EXTRA_STORAGE, HEAP_STORAGE, STORAGE_SIZE};
use crate::{arch, hooks};
use core::cell::Cell;
use core::ffi::CStr;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicU64};
use tracewright_channel::Setting;
use tracewright_channel::heap::{Operation, Step, sampling_gap};
use tracewright_channel::message::{HEADER_SIZE, Head, kind};

/// Where a [`ThreadHeap`] is in thread-local storage.
pub const OFFSET: usize = STORAGE_SIZE + EXTRA_STORAGE;

/// It differs for each recorder, so that a thread drops the countdown that it had under an earlier one.
pub static GENERATION: AtomicU32 = AtomicU32::new(0);
/// The mean bytes between samples, or 0 if every block is reported.
pub static INTERVAL: AtomicU64 = AtomicU64::new(0);
static RANDOM: AtomicU64 = AtomicU64::new(0);

/// All zeros is a thread that has allocated nothing.
#[repr(C)]
pub struct ThreadHeap {
    /// The stack pointer of the allocating call that the thread is in, or 0.
    pub inside: Cell<usize>,
    /// A block of at least this many bytes is sampled. A smaller one takes its size off.
    pub countdown: Cell<u64>,
    pub generation: Cell<u32>,
    /// The number of that call's [`Operation`].
    pub operation: Cell<u32>,
    pub size: Cell<u64>,
    /// Where the call puts the block's address, or else the old block if its end was reported.
    other: Cell<u64>,
}

const _: () = assert!(size_of::<ThreadHeap>() == HEAP_STORAGE);

#[inline(always)]
fn current() -> &'static ThreadHeap {
    // SAFETY: an agent that can hook has that storage, which starts as zeros.
    unsafe { &*((arch::thread_storage() + OFFSET) as *const ThreadHeap) }
}

pub fn start(process: &Process) {
    let header = process.channel.header();
    let interval = header.heap_interval.load(Relaxed);
    if header.has(Setting::Heap) {
        let can_sample = interval != 0 && sampled_blocks::prepare();
        sampled_blocks::IS_USED.store(can_sample, Relaxed);
        INTERVAL.store(interval, Relaxed);
        RANDOM.store(header.key.load(Relaxed) ^ process.clock.stamp(), Relaxed);
        GENERATION.fetch_add(1, Relaxed);
    }
}

/// An exception or a jump is leaving the calls that are below this stack pointer.
pub fn abandon_calls_below(stack_pointer: usize) {
    if current().inside.get() < stack_pointer {
        current().inside.set(0);
    }
}

#[inline(always)]
fn recorded() -> Option<&'static Process> {
    process::get().filter(|process| process.is_recorded())
}

/// Handles the entry of a function with that operation. Returns whether [`leave`] has to follow.
#[inline(always)]
pub fn enter(operation: u32, frame: &Frame, vectors: &Vectors) -> bool {
    const PRIVATE_AND_ANONYMOUS: u64 = 0x22;
    const SHARED_OR_STACK: u64 = 0x2_0001;
    const FIXED: u64 = 0x10;
    let Some(process) = recorded() else { return false };
    let state = current();
    let argument = |index: u8| {
        let register = ARGUMENTS.get(usize::from(index));
        register.and_then(|&it| frame.register(it, vectors)).unwrap_or(0)
    };
    let (size, other) = match Operation::decode(operation) {
        Operation::Free => {
            report_end(process, Step::Freeing, argument(0));
            return false;
        }
        Operation::Unmap => {
            send(process, Step::Unmapping, [argument(0), argument(1)], None);
            return false;
        }
        _ if state.inside.get() != 0 => return false,
        Operation::Allocate { size, count, old, place } => {
            let old = old.map(argument).filter(|&it| report_end(process, Step::Reallocating, it));
            let size = argument(size).saturating_mul(count.map_or(1, argument));
            (size, place.map(argument).or(old).unwrap_or(0))
        }
        Operation::Duplicate => (0, 0),
        Operation::Map => {
            let [address, size, access, flags] = [0, 1, 2, 3].map(argument);
            let sort = flags & (PRIVATE_AND_ANONYMOUS | SHARED_OR_STACK);
            // With no access, it only reserves addresses.
            if sort != PRIVATE_AND_ANONYMOUS || access as u32 == 0 {
                if flags & FIXED != 0 {
                    send(process, Step::Unmapping, [address, size], None);
                }
                return false;
            }
            (size, 0)
        }
        Operation::Remap => {
            send(process, Step::Remapping, [argument(0), argument(1)], None);
            (argument(2), 0)
        }
    };
    state.inside.set(frame.stack_pointer());
    state.operation.set(operation);
    state.size.set(size);
    state.other.set(other);
    true
}

/// Reports that a block is about to end, unless it is known not to be sampled. Returns whether it has.
#[inline(always)]
fn report_end(process: &'static Process, step: Step, address: u64) -> bool {
    let is_wanted = address != 0 && sampled_blocks::remove(address);
    if is_wanted {
        send(process, step, [address, 0], None);
    }
    is_wanted
}

/// Handles the return of the thread's outermost allocating call.
pub extern "C" fn leave(frame: &mut Frame, vectors: &Vectors) {
    const MAP_FAILED: u64 = u64::MAX;
    let state = current();
    let operation = Operation::decode(state.operation.get());
    let mut size = state.size.get();
    let other = state.other.get();
    let was_inside = state.inside.take() != 0;
    let Some(process) = recorded().filter(|_| was_inside) else { return };
    let mut address = frame.register(RESULT, vectors).unwrap_or(0);
    let step = match operation {
        Operation::Map if address == MAP_FAILED => return,
        Operation::Map => Step::Mapped,
        Operation::Remap if address == MAP_FAILED => Step::Kept,
        Operation::Remap => Step::Remapped,
        Operation::Allocate { place: Some(_), .. } if address as u32 != 0 => return,
        // Asked for no bytes, a `realloc` frees its block and may return null.
        Operation::Allocate { old: Some(_), .. } if address == 0 && size != 0 && other != 0 => {
            sampled_blocks::insert(other);
            Step::Kept
        }
        _ => {
            if let Operation::Allocate { place: Some(_), .. } = operation {
                // SAFETY: the allocator has just written it.
                address = unsafe { (other as *const u64).read_unaligned() };
            } else if operation == Operation::Duplicate && address != 0 {
                // SAFETY: the allocator has just copied a string there.
                size = unsafe { CStr::from_ptr(address as *const _) }.count_bytes() as u64 + 1;
            }
            if address == 0 || !is_sampled(process, state, size) {
                return;
            }
            sampled_blocks::insert(address);
            Step::Allocated
        }
    };
    // A function that is also timed returns through two thunks.
    let caller = hooks::real_return_address(hooks::real_return_address(frame.return_address));
    let registers = frame.registers_after_return(caller);
    let mut stack = Stack::new(&registers, true);
    stack.is_allocating = true;
    send(process, step, [address, size], step.has_stack().then_some(&mut stack));
}

/// Each byte is as likely to be sampled as any other, and a block of none counts as one.
#[inline(always)]
fn is_sampled(process: &Process, state: &ThreadHeap, size: u64) -> bool {
    let generation = GENERATION.load(Relaxed);
    if state.generation.replace(generation) != generation {
        state.countdown.set(next_gap(process));
    }
    let left = state.countdown.get().saturating_sub(size.max(1));
    state.countdown.set(if left == 0 { next_gap(process) } else { left });
    left == 0
}

/// It is 0 if every block is reported.
#[inline(always)]
fn next_gap(process: &Process) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let interval = INTERVAL.load(Relaxed);
    if interval == 0 {
        return 0;
    }
    // This is SplitMix64. The pid keeps a forked child from repeating its parent's numbers.
    let pid = u64::from(process.identity.pid.load(Relaxed));
    let mut bits = RANDOM.fetch_add(GOLDEN_RATIO, Relaxed) ^ pid << 40;
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    sampling_gap(bits ^ bits >> 31, interval)
}

#[inline(always)]
fn send(process: &'static Process, step: Step, words: [u64; 2], stack: Option<&mut Stack>) {
    let thread = thread::current();
    thread.ensure_initialized(process);
    // The cycle counter may otherwise be read before the load that got this address from another thread.
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it only waits.
    unsafe {
        core::arch::x86_64::_mm_lfence()
    };
    let head = Head::new(kind::HEAP, step as u16, HEADER_SIZE + size_of_val(&words));
    thread.write_with_stack(process, head, stack, |message, stack| {
        message.put_words(words);
        stack.into_iter().for_each(|stack| stack.write(message));
    });
}
