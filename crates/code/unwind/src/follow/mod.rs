//! Works out unwind rows from the code itself, on machines with a link register.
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
use crate::arch::{Linked, Machine};
use crate::row::{Row, Rule};
use rustc_hash::FxHashSet;
use state::State;
use std::collections::VecDeque;

const MAX_INSTRUCTIONS: usize = 4000;

/// A row that was worked out by following the code to a return.
pub(crate) struct InferredRow {
    pub row: Row,
    /// Whether the row holds without assuming that a call returns, or what an indirect jump is for.
    pub is_certain: bool,
}

pub(crate) struct Follower<'a> {
    pub machine: &'a Machine,
    pub linked: &'a Linked,
    pub text: &'a Text<'a>,
    pub plt: &'a [Section],
}

#[derive(Clone)]
struct Path<'a> {
    at: Position,
    state: State<'a>,
    has_called: bool,
}

impl<'a> Follower<'a> {
    pub fn to_return(&self, start: Position, follows_call: bool) -> Option<InferredRow> {
        let needs_flags = !follows_call && self.is_in_conditional_epilogue(start);
        let mut doubtful = None;
        let found = self.explore(start, follows_call, |path, flow| {
            let register = match flow? {
                Flow::Return(register) => register,
                _ => self.linked.link,
            };
            let row = path.state.row_on_leaving(register)?;
            let was_saved = matches!(row.return_address, Rule::At(_));
            if matches!(flow, Some(Flow::Indirect)) && !was_saved {
                doubtful.get_or_insert(InferredRow { row, is_certain: false });
                return None;
            }
            // What follows a call that never returns may be data, or another function's end.
            Some(InferredRow { row, is_certain: !(path.has_called && was_saved || needs_flags) })
        });
        found.or(doubtful)
    }

    pub fn since_prologue(&self, end: Position) -> Option<Row> {
        (self.linked.prologues)(self.text, end).into_iter().find_map(|start| {
            self.explore(start, false, |path, flow| {
                let has_arrived = flow.is_none() && path.at.address == end.address;
                has_arrived.then(|| path.state.row_since_entry())?
            })
        })
    }

    /// The row for an instruction after which the link register has yet to be pushed.
    pub fn before_prologue(&self, start: Position) -> Option<Row> {
        let will_push = self.explore(start, false, |path, _| {
            let pushed =
                || Some(matches!(path.state.row_since_entry()?.return_address, Rule::At(..0)));
            path.has_called.then(|| pushed() == Some(true))
        });
        will_push?.then(|| Row::new(self.machine.sp, 0, Rule::In(self.linked.link)))
    }

    /// Walks the paths from `at`. It calls `visit` before each instruction, and again with the flow
    /// where a path leaves the function. Paths with fewer calls come first.
    fn explore<T>(
        &self,
        at: Position,
        has_called: bool,
        mut visit: impl FnMut(&Path, Option<Flow>) -> Option<T>,
    ) -> Option<T> {
        let mut state = State::new(self.machine, self.linked);
        if has_called {
            state.call();
        }
        let mut paths = VecDeque::from([Path { at, state, has_called }]);
        let mut seen = FxHashSet::default();
        while let Some(mut path) = paths.pop_front().filter(|_| seen.len() < MAX_INSTRUCTIONS) {
            if !seen.insert(path.at) {
                continue;
            } else if let Some(found) = visit(&path, None) {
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
            false => (self.linked.decode)(self.text, at),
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
