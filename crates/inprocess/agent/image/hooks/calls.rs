//! The slow paths of hooks: points inside functions, and every entry and return that the assembly
//! does not handle.

use super::slots::{self, Slot, SlotKind, handling};
use super::snapshot::Snapshot;
use super::{callers, counters, heap, tasks};
use crate::arch::hooks::{Frame, RESUME_OFFSET, Vectors};
use crate::clock::Clock;
use crate::process::{self, Process, WaitResult};
use crate::stack::Stack;
use crate::thread::{self, Thread};
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use tracewright_channel::Setting;
use tracewright_channel::counters::{Caller, Counters, PAGE, Page, Pair};
use tracewright_channel::hooks::{Capture, Label, action};
use tracewright_channel::message::{HEADER_SIZE, Head, kind};
use tracewright_channel::snapshot::{ENTRY_SIZE, EntryInfo, WAITING, entry_kind};
use tracewright_channel::steps::Step;
use tracewright_channel::tasks::Hook;

/// The recorder's code for one probe, which leads to a hook and then runs the moved instructions.
#[derive(Clone, Copy)]
struct Stub {
    /// The address in the stub at which the hook goes on.
    resume: usize,
    label: Label,
}

impl Stub {
    fn resuming_at(resume: usize) -> Self {
        // SAFETY: a stub starts with its label, and lasts as long as its function.
        Self { resume, label: unsafe { *((resume - RESUME_OFFSET) as *const Label) } }
    }

    /// Returns the slot's stub, or `None` once its module has gone.
    fn of(slot: &Slot) -> Option<Self> {
        Some(slot.resume.load(Relaxed))
            .filter(|&resume| resume > RESUME_OFFSET)
            .map(Self::resuming_at)
    }

    fn number(self) -> u32 {
        self.label.function % Pair::MAX_FUNCTIONS
    }

    fn has(self, action: u32) -> bool {
        self.label.function & action != 0
    }

    fn task_hook(self) -> Option<Hook> {
        Hook::decode(self.label.function).filter(|_| self.has(action::OPERATION))
    }

    fn program(self, moment: Moment) -> FetchProgram {
        let distance = self.label.capture as usize;

        let place = (self.resume - RESUME_OFFSET - distance) as *const Capture;
        // SAFETY: the recorder wrote a capture there, with its steps after it.
        unsafe {
            let capture = if distance == 0 { Capture::default() } else { *place };
            let (skipped, count, waits) = match moment {
                Moment::Entry => (0, capture.entry_steps, capture.waits_at_entry),
                Moment::Return => {
                    (capture.entry_steps, capture.return_steps, capture.waits_at_return)
                }
            };
            let first = place.add(1).cast::<Step>().add(skipped.into());
            FetchProgram {
                steps: core::slice::from_raw_parts(first, count.into()),
                waits: waits != 0,
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Moment {
    Entry,
    Return,
}

/// What to capture at one moment of a call.
#[derive(Clone, Copy, Default)]
struct FetchProgram {
    steps: &'static [Step],
    /// Whether the thread then waits until the script has handled the hit.
    waits: bool,
}

impl FetchProgram {
    fn is_plain(self) -> bool {
        self.steps.is_empty() && !self.waits
    }
}

/// Returns `None` also in a child of `clone` whose thread pointer is 0, as Chromium's are.
fn process_of_caller() -> Option<&'static Process> {
    if crate::arch::thread_pointer() == 0 {
        process::count(|header| &header.without_thread_storage);
        return None;
    }
    process::get()
}

pub extern "C" fn hit_point(frame: &mut Frame, vectors: &Vectors) {
    let Some(process) = process_of_caller().filter(|process| process.is_recorded()) else { return };
    let stub = Stub::resuming_at(frame.target);
    if let Some(hook) = stub.task_hook() {
        return tasks::spawn(process, hook, frame, vectors);
    }
    #[cfg(not(target_arch = "powerpc64"))]
    if stub.has(action::SYSCALL_ENTRY) {
        return super::syscalls::enter(process, frame, vectors);
    } else if stub.has(action::SYSCALL_RETURN) {
        return super::syscalls::leave(process, stub.number(), frame, vectors);
    }
    let thread = thread::current();
    thread.ensure_initialized(process);
    write(process, thread, kind::POINT, stub.number(), stub.program(Moment::Entry), frame, vectors);
}

pub extern "C" fn enter(frame: &mut Frame, vectors: &Vectors) {
    let Some(process) = process_of_caller() else { return };
    let Some(counters) = counters() else { return };
    let stub = Stub::resuming_at(frame.target);
    #[cfg(not(target_arch = "x86_64"))]
    if stub.has(action::OPERATION) {
        return enter_operation(frame, vectors);
    }
    let thread = thread::current();
    let known = Slot::find(stub.resume, frame.return_address);
    #[cfg(waits)]
    if stub.has(action::LOCK) {
        let lock = frame.register(crate::arch::hooks::ARGUMENTS[0], vectors).unwrap_or(0);
        crate::waits::futex::note_slow_path(lock as usize, frame.return_address);
    }
    if !process.is_recorded() {
        let slot = known.or_else(|| Slot::take(stub.resume, frame.return_address, SlotKind::Plain));
        return slot
            .into_iter()
            .for_each(|slot| slot.publish(stub.resume, handling::IGNORE.into()));
    }
    thread.ensure_initialized(process);
    let (pair, thunk) = match known {
        Some(slot) => (slot.head.load(Relaxed) >> 8, slot.thunk()),
        None => add_slot(process, counters, stub, frame),
    };
    if pair == 0 {
        return;
    }
    if stub.has(action::COUNT) {
        count(process, counters, thread, pair as usize);
    }
    if stub.has(action::ENTER) {
        let kind = call_message_kind(stub, frame.return_address, thunk.is_some());
        write(process, thread, kind, pair, stub.program(Moment::Entry), frame, vectors);
        thunk.into_iter().for_each(|thunk| frame.return_through(thunk));
    }
}

/// An allocator's function is called from the agent's own frame, which sees it return.
#[cfg(target_arch = "x86_64")]
pub extern "C" fn enter_allocator(frame: &mut Frame, vectors: &Vectors) {
    if heap::enter(Stub::resuming_at(frame.target).number(), frame, vectors) {
        frame.return_to_heap_hook();
    }
}

/// An allocator's function or a poll returns through a thunk, as a timed function does.
#[cfg(not(target_arch = "x86_64"))]
fn enter_operation(frame: &mut Frame, vectors: &Vectors) {
    let stub = Stub::resuming_at(frame.target);
    let argument = frame.register(crate::arch::hooks::ARGUMENTS[0], vectors).unwrap_or(0);
    let wants_return = match stub.task_hook() {
        Some(_) => tasks::enter(argument as usize, stub.label.function),
        None => heap::enter(stub.number(), frame, vectors),
    };
    let Some(process) = process::get().filter(|_| wants_return) else { return };
    let add_slot = || {
        let slot = Slot::take(stub.resume, frame.return_address, SlotKind::WithThunk)?;
        slot.for_thunk.store(frame.word_for_thunk(), Relaxed);
        thread::current().ensure_initialized(process);
        slot.announce(process);
        slot.publish(stub.resume, handling::SLOW_ENTRY_AND_RETURN.into());
        Some(slot)
    };
    let slot = Slot::find(stub.resume, frame.return_address).or_else(add_slot);
    match slot.and_then(Slot::thunk).filter(|_| slots::has_thunks()) {
        Some(thunk) => frame.return_through(thunk),
        None => {
            heap::abandon_calls_below(usize::MAX);
            process.channel.header().lost_without_slot.fetch_add(1, Relaxed);
        }
    }
}

fn call_message_kind(stub: Stub, return_address: usize, has_thunk: bool) -> u8 {
    match Slot::of_thunk(return_address) {
        _ if has_thunk => kind::CALL,
        Some(_) if stub.has(action::RETURN) => kind::TAIL_CALL,
        _ => kind::UNTIMED_CALL,
    }
}

/// Handles the first call of a function from a place. Returns the pair's number, which is 0 if the
/// call is not recorded, and the thunk's address if it is timed.
#[inline(never)]
fn add_slot(
    process: &'static Process,
    counters: &Counters,
    stub: Stub,
    frame: &Frame,
) -> (u32, Option<usize>) {
    let header = process.channel.header();
    let return_address = frame.return_address;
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
    let take = |kind| Slot::take(stub.resume, return_address, kind);
    let timed = (wants_thunk && slots::has_thunks()).then(|| take(SlotKind::WithThunk)).flatten();
    counters.untimed.fetch_add((wants_thunk && timed.is_none()).into(), Relaxed);
    let Some(slot) = timed.or_else(|| take(SlotKind::Plain)) else { return (pair, None) };
    if slot.thunk().is_some() {
        slot.for_thunk.store(frame.word_for_thunk(), Relaxed);
        slot.announce(process);
    }
    let is_plain =
        |moment| stub.program(moment).is_plain() && matches!(process.clock, Clock::Cycles);
    let how = match (stub.has(action::COUNT), stub.has(action::ENTER)) {
        _ if stub.has(action::LOCK) => handling::SLOW_ENTRY_AND_RETURN,
        _ if pair == 0 => handling::IGNORE,
        (true, false) => handling::COUNT,
        _ if timed.is_some() && !is_plain(Moment::Return) => handling::SLOW_ENTRY_AND_RETURN,
        (false, true) if is_plain(Moment::Entry) && !header.has(Setting::WithStacks) => {
            call_message_kind(stub, return_address, timed.is_some())
        }
        _ => handling::SLOW,
    };
    slot.publish(stub.resume, pair << 8 | u32::from(how));
    (pair, slot.thunk())
}

fn count(process: &Process, counters: &'static Counters, thread: &Thread, pair: usize) {
    let take_page = |number: usize| {
        let owner = thread.owner.get();
        let (page, page_owner) =
            counters.take_page(u64::from(owner.pid) << 32 | u64::from(owner.tid))?;
        page_owner.stamp.store(thread.stamp(process), Relaxed);
        page_owner.number.store(number as u32, Relaxed);
        page_owner.is_foreign.store(process.is_foreign.load(Relaxed).into(), Relaxed);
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
fn write(
    process: &'static Process,
    thread: &Thread,
    kind: u8,
    number: u32,
    program: FetchProgram,
    frame: &Frame,
    vectors: &Vectors,
) {
    let registers = frame.registers_at_entry();
    let has_stack = kind != kind::RETURN && process.channel.header().has(Setting::WithStacks);
    let mut stack = Stack::new(&registers, false);
    let mut snapshot = Snapshot::empty();
    snapshot.take(program.steps, frame, vectors);
    let size = HEADER_SIZE + 8 + snapshot.size + if program.waits { ENTRY_SIZE } else { 0 };
    let head = Head::of_call(kind, number, size);
    thread.write_with_stack(process, head, has_stack.then_some(&mut stack), |message, stack| {
        message.put_word(frame.stack_pointer() as u64);
        stack.into_iter().for_each(|stack| stack.write(message));
        snapshot.write(message);
        if program.waits {
            [0, EntryInfo::new(entry_kind::REGISTER, WAITING.into(), 0).0]
                .into_iter()
                .for_each(|it| message.put_word(it));
        }
    });
    counters().filter(|_| program.waits).into_iter().for_each(|it| wait_for_script(process, it));
}

/// Waits until the script, which reads this thread's memory, has handled the hit.
fn wait_for_script(process: &Process, counters: &Counters) {
    let turn = counters.script_waits_begun.fetch_add(1, SeqCst);
    while let served = counters.script_waits_served.load(Acquire)
        && served.wrapping_sub(turn).cast_signed() <= 0
        && process.is_recorded()
    {
        if process.await_recorder(&counters.script_waits_served, served)
            == WaitResult::RecorderIsSuspended
        {
            return process::count(|header| &header.script_waits_abandoned);
        }
    }
}

pub extern "C" fn leave(frame: &mut Frame, vectors: &Vectors) {
    let Some(process) = process::get().filter(|process| process.is_recorded()) else { return };
    let stub = Slot::of_thunk(frame.return_address).and_then(Stub::of);
    #[cfg(not(target_arch = "x86_64"))]
    if stub.and_then(Stub::task_hook).is_some() {
        return tasks::leave();
    } else if stub.is_some_and(|stub| stub.has(action::OPERATION)) {
        return heap::leave(frame, vectors);
    }
    let thread = thread::current();
    thread.ensure_initialized(process);
    let program = stub.map_or(FetchProgram::default(), |stub| stub.program(Moment::Return));
    write(process, thread, kind::RETURN, 0, program, frame, vectors);
}
