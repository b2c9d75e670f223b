//! Closer looks at where one function's control goes, for probes inside it and at its returns.

use crate::survey::ANYWHERE;
use crate::{Functions, Refusal, Survey};
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracewright_binary::Term;

const MOST_REACHED: usize = 64;
const END_BRANCH: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// Where an instruction sends control, on any machine.
pub(crate) enum Flow {
    Next,
    /// None through a pointer.
    Call(Option<u64>),
    Jump {
        target: u64,
        is_conditional: bool,
    },
    /// To some function.
    JumpByPointer,
    /// Within its own.
    JumpByTable,
    /// As for an [`Exit`].
    Return {
        pops: i64,
        condition: Option<Term>,
    },
}

impl Flow {
    pub fn falls_through(&self) -> bool {
        matches!(
            self,
            Self::Next
                | Self::Jump { is_conditional: true, .. }
                | Self::Return { condition: Some(_), .. }
        )
    }
}

pub(crate) struct Line {
    pub address: u64,
    pub next: u64,
    pub flow: Flow,
}

/// An instruction at which a call can be seen to end, without touching its return address.
#[derive(Clone, Default)]
pub struct Exit {
    pub address: u64,
    /// What to add to the stack pointer there, to have the entry's.
    pub pops: i64,
    /// If it may also go on: it ends only when this is not 0.
    pub condition: Option<Term>,
}

#[derive(Default)]
pub struct Exits {
    pub returns: Vec<Exit>,
    /// Where calls of it return to, if it may end elsewhere.
    pub after_calls: Vec<Exit>,
    /// Some calls end in code that is not known.
    pub is_partial: bool,
}

impl Survey {
    /// A function, and those that it may end by jumping to.
    pub fn reached_from(&self, function: usize) -> Vec<usize> {
        let mut reached = vec![function];
        let mut next = 0;
        while let Some(&piece) = reached.get(next).filter(|_| next < MOST_REACHED) {
            for other in &self.facts[piece].jumps {
                reached.extend((!reached.contains(other)).then_some(other));
            }
            next += 1;
        }
        reached
    }

    pub(crate) fn lines(&self, range: Range<u64>) -> Vec<Line> {
        match self.machine {
            Some(machine) => self.lines_of_words(machine, range),
            None => self.lines_of_x86(range),
        }
    }

    /// Where a breakpoint for that address goes. The kernel would single-step an `endbr64`.
    pub fn check_breakpoint(&self, functions: &Functions, address: u64) -> Result<u64, Refusal> {
        self.check_module()
            .or_else(|refusal| refusal.is_about_the_jump().then_some(()).ok_or(refusal))?;
        let function = functions.around(address).ok_or(Refusal::NoInstruction)?;
        let extent = functions.extent(function);
        match self.machine {
            _ if functions.all[function].is_thumb => Err(Refusal::Thumb),
            _ if self.lines(extent.clone()).iter().all(|line| line.address != address) => {
                Err(Refusal::NoInstruction)
            }
            Some(machine) if self.is_reserving(machine, extent, address) => Err(Refusal::Reserving),
            None if self.code(address).starts_with(&END_BRANCH) => Ok(address + 4),
            _ => Ok(address),
        }
    }

    pub fn is_branched_to(&self, address: u64) -> bool {
        !self.landings_in(address..address.saturating_add(1)).is_empty()
    }

    pub fn may_jump_by_pointer(&self, from: usize) -> bool {
        self.reached_from(from).iter().any(|&it| self.facts[it].has_indirect_jump)
    }

    pub fn may_jump(&self, from: usize, to: usize) -> bool {
        self.may_jump_by_pointer(from)
            || self.reached_from(from).iter().any(|&it| self.facts[it].jumps.contains(&to))
    }

    pub fn exits(&self, functions: &Functions, function: usize) -> Exits {
        let mut exits = Exits::default();
        let reached = self.reached_from(function);
        let (thumb, others): (Vec<_>, Vec<_>) =
            reached.iter().partition(|&&it| functions.all[it].is_thumb);
        let mut escapes = reached.len() > MOST_REACHED || !thumb.is_empty();
        for Line { address, flow, .. } in
            others.into_iter().flat_map(|piece| self.lines(functions.extent(piece)))
        {
            match flow {
                Flow::Return { pops, condition } => {
                    exits.returns.push(Exit { address, pops, condition })
                }
                Flow::Jump { target, .. } => {
                    escapes |= functions
                        .around(target)
                        .is_none_or(|it| !functions.extent(it).contains(&target))
                }
                Flow::JumpByPointer => escapes = true,
                _ => {}
            }
        }
        if escapes {
            let entry = functions.all[function].entry;
            let pops = if self.machine.is_some() { 0 } else { -8 };
            let after_calls = self.return_sites(functions).get(&entry).into_iter().flatten();
            exits.after_calls.extend(after_calls.map(|&address| Exit {
                address,
                pops,
                condition: None,
            }));
            let is_jumped_to = self.landings_in(entry..entry + 1).iter().any(|it| it.1 != ANYWHERE);
            exits.is_partial = functions.all[function].import.is_none() || is_jumped_to;
        }
        exits
    }

    /// If a loop goes back to the function's very start: the instructions that leave the function.
    pub fn loop_exits(&self, functions: &Functions, function: usize) -> Option<Vec<Exit>> {
        let extent = functions.extent(function);
        let entry = functions.all[function].entry;
        let has_loop = self.landings_in(entry..entry + 1).iter().any(|it| extent.contains(&it.1));
        let leaving = |Line { address, flow, .. }| match flow {
            Flow::Return { pops, condition } => Some(Exit { address, pops, condition }),
            Flow::Jump { target, .. } if extent.contains(&target) => None,
            Flow::Jump { .. } | Flow::JumpByPointer => Some(Exit { address, ..Exit::default() }),
            _ => None,
        };
        (has_loop && !self.facts[function].has_call)
            .then(|| self.lines(extent.clone()).into_iter().filter_map(leaving).collect())
    }

    /// For each address that is called, where those calls return to.
    pub(crate) fn return_sites(&self, functions: &Functions) -> &FxHashMap<u64, Vec<u64>> {
        self.return_sites.get_or_init(|| {
            let mut sites = FxHashMap::<_, Vec<_>>::default();
            let all = 0..functions.all.len();
            for extent in
                all.filter(|&it| !functions.all[it].is_thumb).map(|it| functions.extent(it))
            {
                for Line { next, flow, .. } in self.lines(extent.clone()) {
                    if let (Flow::Call(Some(target)), true) = (flow, extent.contains(&next)) {
                        sites.entry(target).or_default().push(next);
                    }
                }
            }
            sites
        })
    }
}
