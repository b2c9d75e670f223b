//! Makes room for probes inside a function.
//!
//! Some instructions move to the stubs. Each that can be reached from one that stays gets a jump,
//! over itself and the moved ones after it. If the few around each probe leave no room for that,
//! the whole function moves, so that only calls and computed jumps come back to it.

use super::ends_flow;
use super::padding::Padding;
use super::site::{LONG_JUMP, SHORT_JUMP, is_call, is_movable};
use crate::survey::ANYWHERE;
use crate::{Functions, Survey};
use iced_x86::{FlowControl, Instruction, Mnemonic, Register};
use std::ops::Range;
use tracewright_binary::Binary;

/// An instruction of the function, with what decides whether it can move.
struct Candidate {
    instruction: Instruction,
    can_move: bool,
    /// Whether control may come here from anywhere, and not only from known branches.
    is_open: bool,
    /// The indices of the branches in this function that lead here.
    sources: Vec<usize>,
}

pub struct Jump {
    pub address: u64,
    /// Where the long jump is, if there is room here only for a short one that leads to it.
    pub island: Option<u64>,
}

#[derive(Default)]
pub struct Layout {
    pub moved: Vec<Instruction>,
    pub jumps: Vec<Jump>,
}

impl Layout {
    pub fn holds(&self, address: u64) -> bool {
        self.moved.binary_search_by_key(&address, Instruction::ip).is_ok()
    }
}

pub struct Interior(Vec<Candidate>);

impl Interior {
    pub fn of(binary: &Binary, functions: &Functions, survey: &Survey, function: usize) -> Self {
        let range = survey.reach_of_x86(functions, function);
        let computed = survey.computed_targets(binary, functions, function);
        let instructions: Vec<_> = survey.decode(range).collect();
        let index_of = |address| instructions.binary_search_by_key(&address, Instruction::ip).ok();
        let mut candidates = Vec::new();
        let mut follows_gap = true;
        for &instruction in &instructions {
            let here = instruction.ip();
            let next = instruction.next_ip();
            let is_padding = survey.padding.holds(&(here..next));
            let sources =
                survey.edges_into(here..here + 1).iter().map(|edge| index_of(edge.source));
            let sources: Option<Vec<_>> = sources.collect();
            // glibc jumps over a `lock` prefix. What else points there is a table that was misread.
            let is_split = survey.edges_into(here + 1..next).iter().any(|it| it.source != ANYWHERE);
            // A thread waits or traps in these, where its own unwinder may be asked to start.
            let stays = matches!(instruction.mnemonic(), Mnemonic::Syscall | Mnemonic::Endbr64)
                || matches!(
                    instruction.flow_control(),
                    FlowControl::Interrupt | FlowControl::Exception
                );
            candidates.push(Candidate {
                instruction,
                can_move: is_movable(&instruction) && !(is_padding || is_split || stays),
                is_open: follows_gap || sources.is_none() || computed.binary_search(&here).is_ok(),
                sources: sources.unwrap_or_default(),
            });
            // An exception's landing pad follows one of these.
            follows_gap = is_padding || is_call(&instruction) || ends_flow(&instruction);
        }
        Self(candidates)
    }

    /// The instruction before which a probe at that address goes.
    pub fn probe_address(&self, address: u64) -> Option<u64> {
        let Candidate { instruction, .. } = &self.0[self.index_of(address)?];
        Some(if instruction.mnemonic() == Mnemonic::Endbr64 {
            instruction.next_ip()
        } else {
            address
        })
    }

    /// Whether the last instruction before that address that sets the stack pointer uses it as an
    /// ordinary register. Compilers only move it along, or restore it from a register or from memory.
    pub fn may_lack_stack(&self, address: u64) -> bool {
        use Mnemonic::*;
        let before = self.0[..self.index_of(address).unwrap_or(0)].iter().map(|it| it.instruction);
        let is_stack_pointer = |register: Register| register.full_register() == Register::RSP;
        let sets_it = |it: &Instruction| match it.mnemonic() {
            Cmp | Test | Push => false,
            Leave => true,
            Xchg => is_stack_pointer(it.op0_register()) || is_stack_pointer(it.op1_register()),
            _ => is_stack_pointer(it.op0_register()),
        };
        before.rev().find(sets_it).is_some_and(|it| match it.mnemonic() {
            Add | Sub | And | Lea | Leave | Pop => false,
            Mov => it.try_immediate(1).is_ok(),
            _ => true,
        })
    }

    /// The function's own branches to that address.
    pub fn branches_to(&self, address: u64) -> impl Iterator<Item = u64> {
        let sources = self.index_of(address).into_iter().flat_map(|place| &self.0[place].sources);
        sources.map(|&source| self.0[source].instruction.ip())
    }

    /// Every instruction that can run just before the one at that address, if they are all known.
    pub fn leading_to(&self, address: u64) -> Option<Vec<u64>> {
        let place = self.index_of(address).filter(|&place| !self.0[place].is_open)?;
        let previous = self.0[place - 1].instruction.ip();
        Some(self.branches_to(address).chain([previous]).collect())
    }

    fn index_of(&self, address: u64) -> Option<usize> {
        self.0.binary_search_by_key(&address, |candidate| candidate.instruction.ip()).ok()
    }

    /// Moves as many of `wanted` as it can, and takes the padding that it uses.
    pub fn lay_out(&self, wanted: &[u64], padding: &mut Padding) -> Layout {
        let mut near = vec![false; self.0.len()];
        for place in wanted.iter().filter_map(|&address| self.index_of(address)) {
            near[self.window(place)].fill(true);
        }
        let count = |layout: &Layout| wanted.iter().filter(|&&it| layout.holds(it)).count();
        let mut best = self.fit(near, padding);
        if count(&best) < wanted.len() {
            let whole =
                self.fit(self.0.iter().map(|candidate| candidate.can_move).collect(), padding);
            best = if count(&whole) > count(&best) { whole } else { best };
        }
        for &Jump { address, island } in &best.jumps {
            let own = if island.is_some() { SHORT_JUMP } else { LONG_JUMP };
            let used =
                island.into_iter().flat_map(|at| at..at + LONG_JUMP).chain(address..address + own);
            used.for_each(|byte| padding.take(byte..byte + 1));
        }
        best
    }

    /// The instructions to move for a probe at this index: enough for a long jump, if the straight
    /// code around it has them.
    fn window(&self, place: usize) -> Range<usize> {
        let candidates = &self.0;
        let joins_previous = |next: usize| {
            candidates.get(next).is_some_and(|candidate| {
                candidate.can_move && !candidate.is_open && candidate.sources.is_empty()
            }) && candidates[next - 1].can_move
        };
        let mut first = place;
        let mut last = place;
        while candidates[last].instruction.next_ip() - candidates[first].instruction.ip()
            < LONG_JUMP
        {
            match () {
                _ if joins_previous(last + 1) => last += 1,
                _ if first > 0 && joins_previous(first) => first -= 1,
                _ => break,
            }
        }
        first..last + usize::from(candidates[place].can_move)
    }

    /// Each run of moved code that is entered only at its start, with its first instruction's
    /// index.
    fn runs(&self, moves: &[bool]) -> Vec<(usize, Range<u64>)> {
        let mut found = Vec::<(usize, Range<u64>)>::new();
        for (place, candidate) in self.0.iter().enumerate().filter(|&(place, _)| moves[place]) {
            let is_entered = candidate.is_open
                || !moves[place - 1]
                || candidate.sources.iter().any(|&it| !moves[it]);
            match found.last_mut().filter(|_| !is_entered) {
                Some((_, run)) => run.end = candidate.instruction.next_ip(),
                None => {
                    found.push((place, candidate.instruction.ip()..candidate.instruction.next_ip()))
                }
            }
        }
        found
    }

    /// Lays out the jumps for the instructions in `moves`, and leaves in place each that has no
    /// room for its jump.
    fn fit(&self, mut moves: Vec<bool>, padding: &Padding) -> Layout {
        let Some((first, last)) = self.0.first().zip(self.0.last()) else {
            return Layout::default();
        };
        loop {
            let mut free = padding.around(first.instruction.ip()..last.instruction.next_ip());
            let mut jumps = Vec::new();
            let mut short = Vec::new();
            let mut stuck = Vec::new();
            for (place, Range { start: address, end }) in self.runs(&moves) {
                let fits = |size: &u64| address + size <= end || free.holds(&(end..address + size));
                let Some(size) = [LONG_JUMP, SHORT_JUMP].into_iter().find(fits) else {
                    stuck.push(place);
                    continue;
                };
                free.take(end..address + size);
                free.add(address + size..end);
                match size {
                    LONG_JUMP => jumps.push(Jump { address, island: None }),
                    _ => short.push((place, address)),
                }
            }
            for (place, address) in short {
                match free.take_island(address) {
                    None => stuck.push(place),
                    island => jumps.push(Jump { address, island }),
                }
            }
            if stuck.is_empty() {
                let moved = self.0.iter().zip(moves).filter(|(_, moves)| *moves);
                return Layout {
                    moved: moved.map(|(candidate, _)| candidate.instruction).collect(),
                    jumps,
                };
            }
            stuck.into_iter().for_each(|place| moves[place] = false);
        }
    }
}
