//! The control flow of single functions, for probes inside them and at their returns.

use crate::survey::ANYWHERE;
use crate::{Functions, Refusal, Survey};
use rustc_hash::FxHashMap;
use std::ops::Range;
use tracewright_binary::Term;

/// The limit on how many functions are followed through jumps.
const MAX_REACHED: usize = 64;
const END_BRANCH: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];

/// Where an instruction sends control, on any machine.
pub(crate) enum Flow {
    Next,
    /// A call, with its target, or `None` for one through a pointer.
    Call(Option<u64>),
    Jump {
        target: u64,
        is_conditional: bool,
    },
    /// An indirect jump to another function.
    JumpByPointer,
    /// An indirect jump within the function, as for a `switch`.
    JumpByTable,
    /// A return. The fields are those of an [`Exit`].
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

/// An instruction of any machine, reduced to its control flow.
pub(crate) struct FlowInstruction {
    pub address: u64,
    pub next: u64,
    pub flow: Flow,
}

/// An instruction at which a call can be seen to end, without touching its return address.
#[derive(Clone, Default)]
pub struct Exit {
    /// The instruction's ELF address.
    pub address: u64,
    /// The bytes to add to the stack pointer there, to get its value at the function's entry.
    pub pops: i64,
    /// For a conditional return, a term that is not 0 when it is taken. Otherwise `None`.
    pub condition: Option<Term>,
}

/// The instructions at which the calls of one function end.
#[derive(Default)]
pub struct Exits {
    /// The returns of the function, and of those that it jumps to.
    pub returns: Vec<Exit>,
    /// The addresses to which direct calls of the function return. They are listed only if it may
    /// also end in code that is not known.
    pub after_calls: Vec<Exit>,
    /// Whether some calls may end without passing any of these.
    pub is_partial: bool,
}

impl Survey {
    /// The address after each atomic addition to the counter, with the DWARF number of the register that then has
    /// the old value. `slots` are the words that hold the counter's address.
    pub fn draws_from(
        &self,
        functions: &Functions,
        counter: u64,
        slots: &[u64],
    ) -> Vec<(u64, u16)> {
        match self.machine {
            Some(machine) => self.draws_of_words(machine, functions, &[slots, &[counter]].concat()),
            None => self.draws_of_x86(functions, counter, slots),
        }
    }

    /// The indices of a function, and of those that it may end by jumping to.
    pub fn reached_from(&self, function: usize) -> Vec<usize> {
        let mut reached = vec![function];
        let mut next = 0;
        while let Some(&piece) = reached.get(next).filter(|_| next < MAX_REACHED) {
            for other in &self.facts[piece].jumps {
                reached.extend((!reached.contains(other)).then_some(other));
            }
            next += 1;
        }
        reached
    }

    /// The indices of the functions that one calls or jumps to directly, in the order of its code.
    pub fn callees(&self, functions: &Functions, function: usize) -> Vec<usize> {
        let all = self.instructions(functions.extent(function)).into_iter();
        let targets = all.filter_map(|it| match it.flow {
            Flow::Call(Some(target)) | Flow::Jump { target, .. } => functions.starting_at(target),
            _ => None,
        });
        targets.filter(|&other| other != function).collect()
    }

    /// The addresses of a function's own instructions that always return.
    pub fn returns_of(&self, functions: &Functions, function: usize) -> Vec<u64> {
        let all = self.instructions(functions.extent(function)).into_iter();
        let returns = all.filter(|it| matches!(it.flow, Flow::Return { condition: None, .. }));
        returns.map(|it| it.address).collect()
    }

    pub(crate) fn instructions(&self, range: Range<u64>) -> Vec<FlowInstruction> {
        match self.machine {
            Some(machine) => self.instructions_of_words(machine, range),
            None => self.instructions_of_x86(range),
        }
    }

    /// Where a breakpoint for `address` goes, or why there cannot be one. It goes after an
    /// `endbr64`, which the kernel would single-step.
    pub fn check_breakpoint(&self, functions: &Functions, address: u64) -> Result<u64, Refusal> {
        self.check_module()
            .or_else(|refusal| refusal.allows_breakpoint().then_some(()).ok_or(refusal))?;
        let function = functions.around(address).ok_or(Refusal::NoInstruction)?;
        let extent = functions.extent(function);
        match self.machine {
            _ if functions.all[function].is_thumb => Err(Refusal::Thumb),
            _ if self.instructions(extent.clone()).iter().all(|line| line.address != address) => {
                Err(Refusal::NoInstruction)
            }
            Some(machine) if self.is_in_atomic_sequence(machine, extent, address) => {
                Err(Refusal::InAtomicSequence)
            }
            None if self.code(address).starts_with(&END_BRANCH) => Ok(address + 4),
            _ => Ok(address),
        }
    }

    /// Whether any branch, call or pointer may lead to `address`.
    pub fn is_branched_to(&self, address: u64) -> bool {
        !self.edges_into(address..address.saturating_add(1)).is_empty()
    }

    /// Whether the function, or one that it jumps to, has an indirect jump.
    pub fn may_jump_by_pointer(&self, from: usize) -> bool {
        self.reached_from(from).iter().any(|&it| self.facts[it].has_indirect_jump)
    }

    /// Whether the function `from` may reach `to` by jumps alone, as by a tail call.
    pub fn may_jump(&self, from: usize, to: usize) -> bool {
        self.may_jump_by_pointer(from)
            || self.reached_from(from).iter().any(|&it| self.facts[it].jumps.contains(&to))
    }

    /// Finds the instructions at which the calls of a function end.
    pub fn exits(&self, functions: &Functions, function: usize) -> Exits {
        let mut exits = Exits::default();
        let reached = self.reached_from(function);
        let (thumb, others): (Vec<_>, Vec<_>) =
            reached.iter().partition(|&&it| functions.all[it].is_thumb);
        let mut escapes = reached.len() > MAX_REACHED || !thumb.is_empty();
        for FlowInstruction { address, flow, .. } in
            others.into_iter().flat_map(|piece| self.instructions(functions.extent(piece)))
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
            let is_jumped_to =
                self.edges_into(entry..entry + 1).iter().any(|it| it.source != ANYWHERE);
            exits.is_partial = functions.all[function].import.is_none() || is_jumped_to;
        }
        exits
    }

    /// The instructions that leave a function whose very start is the head of a loop. It is `None`
    /// for any other function.
    pub fn loop_exits(&self, functions: &Functions, function: usize) -> Option<Vec<Exit>> {
        let extent = functions.extent(function);
        let entry = functions.all[function].entry;
        let has_loop =
            self.edges_into(entry..entry + 1).iter().any(|it| extent.contains(&it.source));
        let leaving = |FlowInstruction { address, flow, .. }| match flow {
            Flow::Return { pops, condition } => Some(Exit { address, pops, condition }),
            Flow::Jump { target, .. } if extent.contains(&target) => None,
            Flow::Jump { .. } | Flow::JumpByPointer => Some(Exit { address, ..Exit::default() }),
            _ => None,
        };
        (has_loop && !self.facts[function].has_call)
            .then(|| self.instructions(extent.clone()).into_iter().filter_map(leaving).collect())
    }

    /// Maps each address that is called to the addresses that those calls return to.
    pub(crate) fn return_sites(&self, functions: &Functions) -> &FxHashMap<u64, Vec<u64>> {
        self.return_sites.get_or_init(|| {
            let mut sites = FxHashMap::<_, Vec<_>>::default();
            let all = 0..functions.all.len();
            for extent in
                all.filter(|&it| !functions.all[it].is_thumb).map(|it| functions.extent(it))
            {
                for FlowInstruction { next, flow, .. } in self.instructions(extent.clone()) {
                    if let (Flow::Call(Some(target)), true) = (flow, extent.contains(&next)) {
                        sites.entry(target).or_default().push(next);
                    }
                }
            }
            sites
        })
    }
}
