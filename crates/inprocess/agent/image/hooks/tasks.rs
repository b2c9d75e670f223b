//! Reports the spawns, polls and wakes of tokio's tasks.

use crate::arch::hooks::{Frame, Vectors};
use crate::process::{self, Process};
use crate::stack::Stack;
use crate::{emit, thread};
use tracewright_channel::message::{HEADER_SIZE, Head, kind};
use tracewright_channel::tasks::{Hook, Operation, header, state, vtable};

/// A task that the hooked function was given, and so holds a reference to.
#[derive(Clone, Copy)]
struct Task(*const usize);

impl Task {
    #[inline(always)]
    fn word(self, index: usize) -> usize {
        // SAFETY: the callers read only words inside the task, which is alive.
        unsafe { self.0.add(index).read_volatile() }
    }

    #[inline(always)]
    fn in_vtable(self, index: usize) -> usize {
        // SAFETY: the recorder has found each vtable of this module to have that word.
        unsafe { *(self.word(header::VTABLE) as *const usize).add(index) }
    }

    #[inline(always)]
    fn index_of_id(self) -> usize {
        self.in_vtable(vtable::ID_OFFSET) / size_of::<usize>()
    }

    #[inline(always)]
    fn identity(self, hook: Hook) -> [u64; 3] {
        [self.0 as u64, self.word(self.index_of_id()) as u64, hook.number.into()]
    }

    /// The body of a poll or a cancellation. The hooked function is that word of the vtable.
    #[inline(always)]
    fn with_future(self, hook: Hook, function: usize) -> [u64; 4] {
        let table = match hook.boxed_at {
            0 => self.word(header::VTABLE),
            words => self.word(self.index_of_id() + usize::from(words)),
        };
        let [address, id, number] = self.identity(hook);
        [address, id, number, table.wrapping_sub(self.in_vtable(function)) as u64]
    }
}

/// Handles the entry of a function with that label and that first argument. Returns whether [`leave`] has to
/// follow.
pub extern "C" fn enter(argument: usize, label: u32) -> bool {
    let Some(hook) = Hook::decode(label) else { return false };
    let task = Task(argument as *const usize);
    let has = |bits: usize| task.word(header::STATE) & bits != 0;
    match hook.operation {
        Operation::Poll | Operation::Cancel if has(state::RUNNING | state::COMPLETE) => {}
        Operation::Poll if has(state::CANCELLED) => {
            send(Operation::Cancel, task.with_future(hook, vtable::POLL));
        }
        Operation::Poll => {
            send(Operation::Poll, task.with_future(hook, vtable::POLL));
            return true;
        }
        Operation::Cancel => send(Operation::Cancel, task.with_future(hook, vtable::SHUTDOWN)),
        Operation::Wake if has(state::COMPLETE) => {}
        Operation::Wake => send(Operation::Wake, task.identity(hook)),
        operation => send(operation, []),
    }
    false
}

/// Handles the return of a poll. Its task may have been freed.
pub extern "C" fn leave() {
    send(Operation::PollEnd, []);
}

/// Handles the point at which a new task has got its id.
pub fn spawn(process: &'static Process, hook: Hook, frame: &Frame, vectors: &Vectors) {
    let id = frame.register(hook.number.into(), vectors).unwrap_or(0);
    let registers = frame.registers_at_entry();
    let mut stack = Stack::new(&registers, false);
    let head = Head::new(kind::TASK, Operation::Spawn as u16, HEADER_SIZE + 8);
    let thread = thread::current();
    thread.ensure_initialized(process);
    thread.write_with_stack(process, head, Some(&mut stack), |message, stack| {
        message.put_word(id);
        stack.into_iter().for_each(|stack| stack.write(message));
    });
}

#[inline(always)]
fn send<const COUNT: usize>(operation: Operation, words: [u64; COUNT]) {
    let word = |index: usize| words.get(index).copied().unwrap_or(0);
    if emit::write_words::<false>(kind::TASK, operation as u16, COUNT, word).is_none() {
        send_slowly(operation, words);
    }
}

#[cold]
fn send_slowly<const COUNT: usize>(operation: Operation, words: [u64; COUNT]) {
    let Some(process) = process::get().filter(|process| process.is_recorded()) else { return };
    let thread = thread::current();
    thread.ensure_initialized(process);
    let head = Head::new(kind::TASK, operation as u16, HEADER_SIZE + 8 * COUNT);
    thread.write_with_stack(process, head, None, |message, _| message.put_words(words));
}
