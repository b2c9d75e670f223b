//! Entries and returns, in every case that the hot paths leave out.

use super::slots::{self, Slot, task};
use super::values::Values;
use super::{callers, counters};
use crate::arch::hooks::{Frame, Vectors};
use crate::clock::Clock;
use crate::process::{self, Process};
use crate::stack::StackCopy;
use crate::thread::{self, Thread};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU64};
use tracewright_channel::Setting;
use tracewright_channel::counters::{Caller, Counters, PAGE, Page, Pair};
use tracewright_channel::hooks::{Label, RESUME_OFFSET, action};
use tracewright_channel::message::{HEADER_SIZE, Head, kind};

/// Returns may take the hot path: they carry no values, and stamps are cycle counts.
pub static RETURNS_ARE_PLAIN: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
struct Stub {
    resume: usize,
    label: Label,
}

impl Stub {
    fn resuming_at(resume: usize) -> Self {
        // SAFETY: a stub starts with its label, and lasts as long as its function.
        Self { resume, label: unsafe { *((resume - RESUME_OFFSET) as *const Label) } }
    }

    /// None once its module has gone.
    fn of(slot: &Slot) -> Option<Self> {
        Some(slot.resume.load(Relaxed))
            .filter(|&resume| resume > RESUME_OFFSET)
            .map(Self::resuming_at)
    }

    fn number(self) -> u32 {
        self.label.function % Pair::MOST_FUNCTIONS
    }

    fn has(self, action: u32) -> bool {
        self.label.function & action != 0
    }

    fn capture(self) -> Option<*const u8> {
        let distance = self.label.capture as usize;
        (distance != 0).then(|| (self.resume - RESUME_OFFSET - distance) as *const u8)
    }
}

pub extern "C" fn enter(frame: &mut Frame, vectors: &Vectors) {
    let (Some(process), Some(counters)) = (process::get(), counters()) else { return };
    let (stub, thread) = (Stub::resuming_at(frame.target), thread::current());
    let known = Slot::find(stub.resume, frame.return_address);
    if !process.is_recorded() {
        let slot = known.or_else(|| Slot::take(stub.resume, frame.return_address, false));
        return slot.into_iter().for_each(|slot| slot.publish(stub.resume, task::IGNORE.into()));
    }
    thread.introduce(process);
    let (pair, thunk) = match known {
        Some(slot) => (slot.head.load(Relaxed) >> 8, slot.thunk()),
        None => meet(process, counters, stub, frame.return_address),
    };
    if pair == 0 {
        return;
    }
    if stub.has(action::COUNT) {
        count(process, counters, thread, pair as usize);
    }
    if stub.has(action::ENTER) {
        let kind = entry_kind(stub, frame.return_address, thunk.is_some());
        write_entry(process, thread, (kind, pair), stub, frame, vectors);
        frame.target = thunk.unwrap_or(frame.target);
    }
}

fn entry_kind(stub: Stub, return_address: usize, has_thunk: bool) -> u8 {
    match Slot::of_thunk(return_address) {
        _ if has_thunk => kind::CALL,
        Some(_) if stub.has(action::RETURN) => kind::TAIL_CALL,
        _ => kind::UNTIMED_CALL,
    }
}

/// The first call of a function from a place. Gives the pair's number, or 0, and the thunk.
#[inline(never)]
fn meet(
    process: &'static Process,
    counters: &Counters,
    stub: Stub,
    return_address: usize,
) -> (u32, Option<usize>) {
    let header = process.channel.header();
    let module = callers::loaded().find(|module| module.code().contains(&return_address));
    let (caller, is_wanted) = match (Slot::of_thunk(return_address).and_then(Stub::of), module) {
        (Some(jumper), _) => (Caller::Tail(jumper.number()), jumper.has(action::IS_WANTED_CALLER)),
        (None, Some(module)) => {
            let address = u32::try_from(return_address.wrapping_sub(module.bias.load(Relaxed)));
            let place = |address| Caller::Module(module.number.load(Relaxed), address);
            (address.map_or(Caller::Unknown, place), module.is_wanted.load(Relaxed))
        }
        (None, None) => (Caller::Unknown, !header.has(Setting::SomeCallers)),
    };
    let pair =
        if is_wanted { counters.number_of(Pair::new(stub.number(), caller)) } else { Some(0) };
    let Some(pair) = pair else {
        counters.missed.fetch_add(1, Relaxed);
        return (0, None);
    };
    // Generated code may walk its own stack, and what is in no code is no return address.
    let wants_thunk = pair != 0 && stub.has(action::RETURN) && module.is_some();
    let take = |with_thunk| Slot::take(stub.resume, return_address, with_thunk);
    let timed = (wants_thunk && slots::has_thunks()).then(|| take(true)).flatten();
    counters.untimed.fetch_add((wants_thunk && timed.is_none()).into(), Relaxed);
    let Some(slot) = timed.or_else(|| take(false)) else { return (pair, None) };
    if let Some(thunk) = slot.thunk() {
        thread::current().announce(process, kind::THUNK, 16, |message| {
            [thunk, return_address].into_iter().for_each(|word| message.put_word(word as u64));
        });
    }
    let is_plain = stub.capture().is_none() && matches!(process.clock, Clock::Cycles);
    RETURNS_ARE_PLAIN.fetch_or(is_plain && timed.is_some(), Relaxed);
    let task = match (stub.has(action::COUNT), stub.has(action::ENTER)) {
        _ if pair == 0 => task::IGNORE,
        (true, false) => task::COUNT,
        (false, true) if is_plain && !header.has(Setting::WithStacks) => {
            entry_kind(stub, return_address, timed.is_some())
        }
        _ => task::SLOW,
    };
    slot.publish(stub.resume, pair << 8 | u32::from(task));
    (pair, slot.thunk())
}

fn count(process: &Process, counters: &'static Counters, thread: &Thread, pair: usize) {
    let take_page = |number: usize| {
        let owner = thread.owner.get();
        let (page, tenant) =
            counters.take_page(u64::from(owner.pid) << 32 | u64::from(owner.tid))?;
        tenant.stamp.store(thread.stamp(process), Relaxed);
        tenant.number.store(number as u32, Relaxed);
        tenant.is_foreign.store(process.is_foreign.load(Relaxed).into(), Relaxed);
        Some(page)
    };
    let own = || -> Option<&AtomicU64> {
        let pointers = thread.counters.get().or_else(|| take_page(PAGE))?;
        thread.counters.set(Some(pointers));
        let pointer = pointers.get(pair / PAGE)?;
        // SAFETY: only this function stores there, and only the addresses of pages.
        let page = unsafe { (pointer.load(Relaxed) as *const Page).as_ref() };
        let page = page.or_else(|| take_page(pair / PAGE))?;
        pointer.store(page.as_ptr() as u64, Relaxed);
        Some(&page[pair % PAGE])
    };
    if let Some(counter) = own().or(counters.shared.get(pair)) {
        counter.fetch_add(1, Relaxed);
    }
}

#[inline(never)]
fn write_entry(
    process: &'static Process,
    thread: &Thread,
    (kind, pair): (u8, u32),
    stub: Stub,
    frame: &Frame,
    vectors: &Vectors,
) {
    let registers = frame.registers_at_entry();
    let stack = process.channel.header().has(Setting::WithStacks);
    let stack = stack.then(|| StackCopy::measure(process, thread, &registers, 0));
    let mut values = Values::default();
    if let Some(capture) = stub.capture() {
        // SAFETY: the recorder wrote a capture there.
        unsafe { values.add_arguments(capture, frame, vectors) };
    }
    let size = HEADER_SIZE + 8 + stack.as_ref().map_or(0, StackCopy::size) + values.size();
    thread.write(process, Head::of_call(kind, pair, size), |message| {
        message.put_word(frame.stack_pointer() as u64);
        stack.iter().for_each(|stack| stack.write(message));
        values.write(message);
    });
}

pub extern "C" fn leave(frame: &mut Frame, vectors: &Vectors) {
    let Some(process) = process::get().filter(|process| process.is_recorded()) else { return };
    let (thread, mut values) = (thread::current(), Values::default());
    thread.introduce(process);
    if let Some(capture) =
        Slot::of_thunk(frame.return_address).and_then(Stub::of).and_then(Stub::capture)
    {
        // SAFETY: the recorder wrote a capture there.
        unsafe { values.add_result(capture, frame, vectors) };
    }
    let head = Head::of_call(kind::RETURN, 0, HEADER_SIZE + 8 + values.size());
    thread.write(process, head, |message| {
        message.put_word(frame.stack_pointer() as u64);
        values.write(message);
    });
}
