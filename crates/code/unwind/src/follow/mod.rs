//! Works out unwind rows from the code itself.
//!
//! Whichever way a function takes to its return, it must undo its frame. So we follow the code
//! there, and note what it does to the stack. A function that never returns is followed from its
//! prologue instead.

mod instruction;
mod state;
mod text;

pub(crate) use instruction::{Effect, Flow, Indexing, Instruction, Position, bits, signed};
pub(crate) use text::Text;

use crate::Section;
use crate::arch::Machine;
use crate::row::{Row, Rule};
use rustc_hash::FxHashMap;
use state::State;
use std::collections::VecDeque;
use std::ops::Range;

const MAX_INSTRUCTIONS: usize = 4000;

/// A row that was worked out by following the code to a return.
pub(crate) struct InferredRow {
    pub row: Row,
    /// Whether the row holds without assuming that a call returns, or what an indirect jump is for.
    pub is_certain: bool,
    /// Whether it takes an indirect jump for a tail call, which is the weakest of the assumptions.
    pub rests_on_jump: bool,
    /// The stack pointer at the path's first call, from its value at the start, if that is known.
    pub sp_at_call: Option<i64>,
}

/// What it takes to follow one architecture's code.
#[derive(Clone, Copy)]
pub(crate) struct InstructionSet {
    /// The register that a function returns through. Where calls push, it is the program counter.
    pub link: u16,
    /// Scratch registers in which a caller may hold its return address across a helper.
    pub kept_by_helpers: u64,
    pub decode: fn(&Text, Position) -> Option<Instruction>,
    /// The places before this one at which its function may start, nearest first.
    pub prologues: fn(&Text, Position) -> Vec<Position>,
    /// What a call has done to the stack by the time that its function starts.
    pub on_entry: &'static [Effect],
    /// What a return does to undo that.
    pub on_return: &'static [Effect],
}

impl InstructionSet {
    fn pushes_calls(&self) -> bool {
        !self.on_entry.is_empty()
    }
}

pub(crate) struct Follower<'a> {
    pub machine: &'a Machine,
    pub set: &'a InstructionSet,
    pub text: &'a Text<'a>,
    pub plt: &'a [Section],
}

#[derive(Clone)]
struct Path<'a> {
    at: Position,
    state: State<'a>,
    has_called: bool,
    sp_at_call: Option<i64>,
    /// No two paths so far have met with different stack pointers.
    is_steady: bool,
}

impl<'a> Follower<'a> {
    pub fn to_return(&self, start: Position, follows_call: bool) -> Option<InferredRow> {
        let pushes_calls = self.set.pushes_calls();
        let needs_flags = !follows_call && self.is_in_conditional_epilogue(start);
        let mut doubtful = None;
        let found = self.explore(self.path_from(start, follows_call), |path, flow| {
            let row = match flow? {
                Flow::Return(register) => path.state.row_on_leaving(register)?,
                _ => {
                    let mut state = path.state.clone();
                    state.apply(self.set.on_return);
                    state.row_on_leaving(self.set.link)?
                }
            };
            let was_saved = matches!(row.return_address, Rule::At(_));
            // Where calls push, nothing shows that an indirect jump has left the function.
            let rests_on_jump =
                matches!(flow, Some(Flow::Indirect)) && (pushes_calls || !was_saved);
            // What follows a call that never returns may be data, or another function's end.
            let is_in_doubt = path.has_called && was_saved
                || needs_flags
                || rests_on_jump
                || pushes_calls && !path.is_steady;
            let found = InferredRow {
                row,
                is_certain: !is_in_doubt,
                rests_on_jump,
                sp_at_call: path.sp_at_call,
            };
            if rests_on_jump {
                doubtful.get_or_insert(found);
                return None;
            }
            Some(found)
        });
        found.or(doubtful)
    }

    /// The rows that each likely start of the function leads to, from the nearest on.
    pub fn since_prologues(&self, end: Position) -> impl Iterator<Item = Row> {
        let Machine { sp, fp, .. } = *self.machine;
        // Code that pushes may do so in a loop, which only its frame pointer is safe from.
        let bases = if self.set.pushes_calls() { [fp, sp] } else { [sp, sp] };
        let starts = (self.set.prologues)(self.text, end).into_iter();
        let rows = starts.filter_map(move |start| {
            let mut first = self.path_from(start, false);
            first.state.apply(self.set.on_entry);
            self.explore(first, |path, flow| {
                let has_arrived = flow.is_none() && path.at.address == end.address;
                has_arrived.then(|| bases.map(|base| path.state.row_since_entry(base)))
            })
        });
        rows.flatten().flatten()
    }

    /// Whether the code at `start` is in `function`, or chooses among a few and jumps into that.
    pub fn soon_reaches(&self, start: Position, function: &Range<u64>) -> bool {
        const MAX_DISPATCH: usize = 64;
        let mut pending = VecDeque::from([start]);
        for _ in 0..MAX_DISPATCH {
            let Some(at) = pending.pop_front() else { break };
            if function.contains(&at.address) {
                return true;
            }
            let Some(instruction) = self.decode(at) else { continue };
            if let Flow::Branch(target) = instruction.flow {
                pending.push_back(target);
            }
            if instruction.is_conditional || matches!(instruction.flow, Flow::Next) {
                pending.push_back(instruction.next);
            }
        }
        false
    }

    /// The row for an instruction after which the link register has yet to be pushed.
    pub fn before_prologue(&self, start: Position) -> Option<Row> {
        let will_push = self.explore(self.path_from(start, false), |path, _| {
            let pushed = || {
                Some(matches!(
                    path.state.row_since_entry(self.machine.sp)?.return_address,
                    Rule::At(..0)
                ))
            };
            path.has_called.then(|| pushed() == Some(true))
        });
        will_push?.then(|| Row::new(self.machine.sp, 0, Rule::In(self.set.link)))
    }

    fn path_from(&self, at: Position, has_called: bool) -> Path<'a> {
        let mut state = State::new(self.machine, self.set);
        if has_called {
            state.call();
        }
        Path { at, state, has_called, sp_at_call: has_called.then_some(0), is_steady: true }
    }

    /// Walks the paths that go on from `first`. It calls `visit` before each instruction, and again with the flow
    /// where a path leaves the function. Paths with fewer calls come first.
    fn explore<T>(
        &self,
        first: Path<'a>,
        mut visit: impl FnMut(&Path, Option<Flow>) -> Option<T>,
    ) -> Option<T> {
        let mut paths = VecDeque::from([first]);
        let mut seen = FxHashMap::default();
        let mut is_steady = true;
        while let Some(mut path) = paths.pop_front().filter(|_| seen.len() < MAX_INSTRUCTIONS) {
            let sp = path.state.sp_offset();
            if let Some(earlier) = seen.insert(path.at, sp) {
                is_steady &= earlier == sp;
                continue;
            }
            path.is_steady = is_steady;
            if let Some(found) = visit(&path, None) {
                return Some(found);
            }
            let Some(instruction) = self.decode(path.at) else { continue };
            if instruction.is_conditional && !instruction.is_call() {
                paths.push_front(self.skip(path.clone(), &instruction));
                if matches!(instruction.flow, Flow::Next) {
                    continue;
                }
            }
            path.state.apply(&instruction.effects);
            match instruction.flow {
                Flow::Next => paths.push_front(Path { at: instruction.next, ..path }),
                Flow::Branch(at) => paths.push_front(Path { at, ..path }),
                Flow::Call => {
                    if !path.has_called {
                        path.sp_at_call = path.state.sp_offset();
                    }
                    path.state.call();
                    paths.push_back(Path { at: instruction.next, has_called: true, ..path });
                }
                leaves => match visit(&path, Some(leaves)) {
                    None => {}
                    found => return found,
                },
            }
        }
        None
    }

    fn decode(&self, at: Position) -> Option<Instruction> {
        match self.plt.iter().any(|plt| plt.offset_of(at.address).is_some()) {
            true => Some(Instruction { flow: Flow::TailCall, ..Instruction::new(at) }),
            false => (self.set.decode)(self.text, at),
        }
    }

    fn starts_epilogue(&self, instruction: &Instruction) -> bool {
        let moves_sp =
            |it: &Effect| matches!(*it, Effect::Add { target, .. } if target == self.machine.sp);
        matches!(instruction.flow, Flow::Next) && instruction.effects.iter().any(moves_sp)
    }

    /// Whether `at` follows a conditional part of an epilogue. Only the flags would tell whether
    /// that has run.
    fn is_in_conditional_epilogue(&self, at: Position) -> bool {
        self.decode(at.moved(-4)).is_some_and(|it| it.is_conditional && self.starts_epilogue(&it))
    }

    /// The path on which a condition fails. If that passes over part of an epilogue, it also
    /// passes over the rest, up to the jump that ends it.
    fn skip(&self, mut path: Path<'a>, instruction: &Instruction) -> Path<'a> {
        const MAX_EPILOGUE_INSTRUCTIONS: usize = 4;
        path.at = instruction.next;
        if self.starts_epilogue(instruction) {
            for _ in 0..MAX_EPILOGUE_INSTRUCTIONS {
                let Some(next) = self.decode(path.at).filter(|it| it.is_conditional) else { break };
                path.at = next.next;
                if !matches!(next.flow, Flow::Next) {
                    break;
                }
            }
        }
        path
    }
}
